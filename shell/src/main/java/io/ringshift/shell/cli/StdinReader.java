package io.ringshift.shell.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.ring.ParallelTasks;
import io.ringshift.shell.output.StderrPrinter;
import io.ringshift.shell.output.TerminalCapabilities;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Optional;
import org.springframework.shell.core.InputReader;

/** Reads confirmations from standard input outside the REPL. */
final class StdinReader implements InputReader {
    private final BufferedReader reader = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    private boolean usedForCommands;

    /** Sets whether standard input supplies the commands, and therefore cannot supply confirmations. */
    void setUsedForCommands(boolean usedForCommands) {
        this.usedForCommands = usedForCommands;
    }

    Optional<String> readAnswer(String question, StderrPrinter messages) {
        if (usedForCommands || !TerminalCapabilities.isStdinTerminal()) {
            return Optional.empty();
        }
        messages.getWriter().append(question).flush();
        return Optional.of(readInput());
    }

    /** Reads on another thread, because an interrupt does not end a read. */
    @Override
    public String readInput() {
        return ParallelTasks.map(
                        List.of(reader), lines -> lines.lines().findFirst().orElse(""))
                .get(0);
    }
}
