package io.ringshift.shell.output;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.OutputStream;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Prints permanent messages and transient progress lines to standard error. Thread-safe. */
public final class StderrPrinter {
    private static final Duration REDRAW_INTERVAL = Duration.ofMillis(100);
    private static final Duration REPEAT_INTERVAL = Duration.ofSeconds(3);
    private static final String ERASE_TO_LINE_END = "\033[K";
    private static final String ERASE_BELOW = "\033[J";
    private static final String WRAP_OFF = "\033[?7l";
    private static final String WRAP_ON = "\033[?7h";

    private final PrintWriter writer;
    private @Nullable Boolean canRedraw;
    private int drawnLineCount;
    private String step = "";
    private long lastShownNanos;

    public StderrPrinter(OutputStream target) {
        this.writer = new PrintWriter(target, true, UTF_8);
    }

    public synchronized void printMessage(String message) {
        clearProgress();
        writer.println(TextFormatter.escapeControlsKeepingLines(message));
    }

    /** Redraws the progress line on a terminal. Elsewhere it prints a line for each new step and every few seconds. */
    public void showProgress(String step, String line) {
        showProgress(step, line, () -> List.of(line));
    }

    /** Shows progress as the lines of {@code view} on a terminal, and as {@code line} elsewhere. */
    public synchronized void showProgress(String step, String line, Supplier<List<String>> view) {
        if (canRedraw == null) {
            canRedraw = TerminalCapabilities.canRedraw();
        }
        long now = System.nanoTime();
        if (step.equals(this.step)
                && now - lastShownNanos < (canRedraw ? REDRAW_INTERVAL : REPEAT_INTERVAL).toNanos()) {
            return;
        }
        this.step = step;
        lastShownNanos = now;
        if (canRedraw) {
            List<String> lines =
                    view.get().stream().map(TextFormatter::escapeControls).toList();
            // Disable line wrapping, so that a line wider than the terminal leaves no residue at each redraw.
            writer.append(formatCursorReset()
                            + WRAP_OFF
                            + String.join(ERASE_TO_LINE_END + "\n", lines)
                            + ERASE_BELOW
                            + WRAP_ON)
                    .flush();
            drawnLineCount = lines.size();
        } else {
            printMessage(line);
        }
    }

    public synchronized void clearProgress() {
        if (drawnLineCount > 0) {
            writer.append(formatCursorReset() + ERASE_BELOW).flush();
            drawnLineCount = 0;
        }
    }

    private String formatCursorReset() {
        return drawnLineCount > 1 ? "\r\033[" + (drawnLineCount - 1) + "A" : "\r";
    }

    public PrintWriter getWriter() {
        return writer;
    }
}
