package io.ringshift.shell.output;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Suppliers;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jline.terminal.impl.exec.ExecTerminalProvider;
import org.jline.terminal.spi.SystemStream;

/** Detects terminal capabilities for each standard stream, which java.io.Console cannot do. */
public final class TerminalCapabilities {
    private static final int S_IFMT = 0xF000;
    private static final int S_IFIFO = 0x1000;
    private static final int S_IFSOCK = 0xC000;

    private static final Supplier<Boolean> IS_STDOUT_TERMINAL =
            Suppliers.memoize(() -> isTerminal(SystemStream.Output));

    private TerminalCapabilities() {}

    /** Returns the current terminal width of standard output, or Integer.MAX_VALUE for a pipe or file. */
    public static int getColumnCount() {
        return IS_STDOUT_TERMINAL.get() ? queryTerminalWidth() : Integer.MAX_VALUE;
    }

    /** Runs {@code stty size}, because JLine reports a size only for a terminal that it controls. */
    private static int queryTerminalWidth() {
        try (InputStream size = new ProcessBuilder("stty", "size")
                .redirectInput(new File("/dev/tty"))
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start()
                .getInputStream()) {
            Matcher columns = Pattern.compile("\\d+ ([1-9]\\d{0,4})").matcher(new String(size.readAllBytes(), UTF_8));
            return columns.lookingAt() ? Integer.parseInt(columns.group(1)) : Integer.MAX_VALUE;
        } catch (IOException e) {
            return Integer.MAX_VALUE;
        }
    }

    public static boolean isStdinTerminal() {
        return isTerminal(SystemStream.Input);
    }

    static boolean canRedraw() {
        return !"dumb".equals(System.getenv("TERM")) && !isColorDisabled() && isTerminal(SystemStream.Error);
    }

    /** Whether the user has asked for no colour and no redrawing. */
    public static boolean isColorDisabled() {
        return !System.getenv().getOrDefault("NO_COLOR", "").isEmpty();
    }

    private static boolean isTerminal(SystemStream stream) {
        return new ExecTerminalProvider().isPosixSystemStream(stream);
    }

    /** Whether standard output is a pipe or a socket. Java does not report errno, but a write to those fails only with EPIPE. */
    public static boolean isStdoutPipe() {
        try {
            int fileType = (int) Files.getAttribute(Path.of("/dev/fd/1"), "unix:mode") & S_IFMT;
            return fileType == S_IFIFO || fileType == S_IFSOCK;
        } catch (IOException | UnsupportedOperationException e) {
            return false;
        }
    }
}
