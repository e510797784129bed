package io.ringshift.shell.cli;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.output.TerminalCapabilities;
import io.ringshift.shell.output.TextFormatter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import org.jline.reader.EndOfFileException;
import org.jline.reader.LineReader;
import org.jline.reader.LineReaderBuilder;
import org.jline.reader.UserInterruptException;
import org.jline.reader.impl.DefaultHighlighter;
import org.jline.reader.impl.DefaultParser;
import org.jline.reader.impl.history.DefaultHistory;
import org.jline.terminal.Terminal;
import org.jline.terminal.TerminalBuilder;
import org.jline.utils.AttributedStringBuilder;
import org.jline.utils.AttributedStyle;
import org.springframework.shell.jline.CommandHighlighter;

/** The interactive shell loop. JLine only edits the line; the runner parses it like any other input. */
final class Repl {
    private static final List<String> COLOR_STYLES = List.of(
            LineReader.COMPLETION_STYLE_STARTING,
            LineReader.COMPLETION_STYLE_DESCRIPTION,
            LineReader.COMPLETION_STYLE_LIST_STARTING,
            LineReader.COMPLETION_STYLE_LIST_DESCRIPTION,
            LineReader.COMPLETION_STYLE_LIST_BACKGROUND);

    private final CommandRunner runner;
    private final Arguments globalArguments;
    private final Function<CommandInvocation, List<String>> activeJobsProvider;
    private final Terminal terminal;
    private final AsyncClusterReader clusterReader;
    private volatile boolean readingInput;

    /** {@code activeJobsProvider} returns a short description of each active job in the cluster. */
    Repl(
            CommandRunner runner,
            Arguments globalArguments,
            Function<CommandInvocation, List<String>> activeJobsProvider) {
        this.runner = runner;
        this.globalArguments = globalArguments;
        this.activeJobsProvider = activeJobsProvider;
        this.clusterReader = new AsyncClusterReader(runner.createBackgroundRunner(this));
        try {
            terminal = TerminalBuilder.builder()
                    .system(true)
                    .systemOutput(TerminalBuilder.SystemOutput.SysErrOrSysOut)
                    .dumb(true)
                    .build();
        } catch (IOException e) {
            throw RingshiftException.failed(
                    ErrorCode.IO_ERROR, "Cannot use the terminal: " + e.getMessage() + ". Use -f FILE.", e);
        }
        terminal.handle(Terminal.Signal.INT, signal -> {
            if (!readingInput) {
                runner.signals.handleSignal(SignalHandler.INTERRUPTED);
            }
        });
    }

    int run() {
        Variables variables = Variables.of(globalArguments);
        LineReader reader = createCommandReader();
        runner.messages.printMessage("'help' lists the commands, Tab completes, and Ctrl-D exits.");
        while (!runner.hasExited()) {
            try {
                readingInput = true;
                String text = reader.readLine(formatPrompt());
                readingInput = false;
                runner.run(MultilineInputParser.toBatchSource(text), globalArguments, variables);
            } catch (UserInterruptException e) {
                continue;
            } catch (EndOfFileException e) {
                break;
            }
            if (runner.signals.getSignalExitCode() == SignalHandler.TERMINATED) {
                return SignalHandler.TERMINATED;
            }
        }
        return 0;
    }

    private String formatPrompt() {
        AttributedStringBuilder label = new AttributedStringBuilder().append("ringshift");
        runner.findClusterAddress(globalArguments).ifPresent(target -> {
            appendColored(label, target.formatLabel(), AttributedStyle.CYAN);
            List<String> activeJobs = clusterReader
                    .readWithTimeout(globalArguments, activeJobsProvider)
                    .orElse(List.of("?"));
            if (!activeJobs.isEmpty()) {
                appendColored(label, "(" + String.join(", ", activeJobs) + ")", AttributedStyle.YELLOW);
            }
        });
        return label.append("> ").toAnsi(terminal);
    }

    private static void appendColored(AttributedStringBuilder label, String text, int color) {
        // JLine would expand a percent sign.
        label.append(' ')
                .append(
                        TextFormatter.escapeControls(text).replace("%", "%%"),
                        TerminalCapabilities.isColorDisabled()
                                ? AttributedStyle.DEFAULT
                                : AttributedStyle.DEFAULT.foreground(color));
    }

    private Collection<String> lookUpNames(ValueHint.ClusterObject objectHint, Arguments line) {
        return clusterReader
                .readWithTimeout(line.inheritGlobalOptions(globalArguments), objectHint.names())
                .orElse(List.of());
    }

    String readAnswer(String question) {
        try {
            return createReaderBuilder().build().readLine(question);
        } catch (UserInterruptException e) {
            throw RingshiftException.interrupted();
        } catch (EndOfFileException e) {
            return "";
        }
    }

    private LineReaderBuilder createReaderBuilder() {
        return LineReaderBuilder.builder()
                .terminal(terminal)
                .parser(new DefaultParser().escapeChars(null))
                .option(LineReader.Option.DISABLE_EVENT_EXPANSION, true)
                .option(LineReader.Option.INSERT_TAB, false);
    }

    private LineReader createCommandReader() {
        LineReaderBuilder builder = createReaderBuilder()
                .parser(new MultilineInputParser())
                .variable(LineReader.SECONDARY_PROMPT_PATTERN, "    -> ")
                .option(LineReader.Option.CASE_INSENSITIVE, true)
                // Typo matching would replace the name of a nonexistent shard with that of an existing one.
                .option(LineReader.Option.COMPLETE_MATCHER_TYPO, false)
                .completer(new CommandCompleter(runner.catalog, this::lookUpNames))
                .highlighter(
                        TerminalCapabilities.isColorDisabled()
                                ? new DefaultHighlighter()
                                : new CommandHighlighter(runner.registry))
                .history(new DefaultHistory() {
                    @Override
                    protected boolean matchPatterns(String patterns, String line) {
                        return !isSafeForHistory(line);
                    }
                });
        if (TerminalCapabilities.isColorDisabled()) {
            COLOR_STYLES.forEach(style -> builder.variable(style, "fg:default"));
        }
        Path file = OptionConverters.getHomeDirectory().resolve(".ringshift_history");
        try {
            if (!Files.exists(file)) {
                Files.createFile(
                        file, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
            }
            builder.variable(LineReader.HISTORY_FILE, file);
        } catch (IOException e) {
            runner.messages.printMessage("Cannot create " + file + ", so the command history will not be saved.");
        }
        return builder.build();
    }

    /** A line that does not even begin like a command may be a password, pasted into the wrong window. */
    private boolean isSafeForHistory(String line) {
        String first = line.strip().split("\\s", 2)[0].toLowerCase(Locale.ROOT);
        boolean command = MultilineInputParser.isQuery(line)
                || runner.catalog.find(first).isPresent()
                || !runner.catalog.findByGroup(first).isEmpty()
                || GlobalOptions.ALL.stream().anyMatch(option -> first.startsWith(option.name()));
        return command && !SecretMasker.mayContainSecret(line);
    }
}
