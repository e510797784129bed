package io.ringshift.shell.cli;

import com.google.common.base.Throwables;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.SandboxException;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.StderrPrinter;
import io.ringshift.shell.output.TerminalCapabilities;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.shell.core.command.Command;
import org.springframework.shell.core.command.CommandContext;
import org.springframework.shell.core.command.CommandRegistry;

/** Parses and runs commands and reports their outcome, identically for process arguments, batch files and the REPL. */
public final class CommandRunner implements AutoCloseable {
    /** Exit code of a process terminated by SIGPIPE. */
    private static final int SIGPIPE_EXIT_CODE = 141;

    final CommandCatalog catalog;
    final CommandRegistry registry = new CommandRegistry();
    final Map<String, String> environment;
    final StderrPrinter messages;
    final ResultWriter out;
    final SignalHandler signals;

    private final StdinReader stdinReader = new StdinReader();
    private @Nullable Repl repl;
    private @Nullable RingStore store;
    private boolean exited;
    private String resumeHint = "";

    private CommandRunner(
            CommandCatalog catalog,
            Map<String, String> environment,
            StderrPrinter messages,
            ResultWriter out,
            SignalHandler signals) {
        this.catalog = catalog;
        this.environment = environment;
        this.messages = messages;
        this.out = out;
        this.signals = signals;
        catalog.commands()
                .forEach(command -> registry.registerCommand(Command.builder()
                        .name(command.name())
                        .description(command.summary())
                        .execute((CommandContext context) -> {
                            CommandInvocation.run(this, new Arguments(context.parsedInput()), call -> {
                                AuditInterceptor.runAudited(command, call);
                                return true;
                            });
                        })));
    }

    /**
     * Runs the process arguments {@code words}, and returns the exit code. {@code activeJobsProvider} supplies the active jobs shown
     * in the prompt.
     */
    public static int main(
            List<CommandSpec> commands,
            Function<CommandInvocation, List<String>> activeJobsProvider,
            List<String> words) {
        System.setProperty(
                "org.slf4j.simpleLogger.defaultLogLevel",
                CommandLineParser.containsFlag(words, GlobalOptions.DEBUG) ? "info" : "off");
        try (CommandRunner runner = create(
                commands,
                System.getenv(),
                new FileOutputStream(FileDescriptor.out),
                new FileOutputStream(FileDescriptor.err))) {
            runner.signals.install();
            return runner.start(words, activeJobsProvider);
        } catch (ResultWriter.OutputClosedException e) {
            if (TerminalCapabilities.isStdoutPipe()) {
                return SIGPIPE_EXIT_CODE;
            }
            new StderrPrinter(System.err)
                    .printMessage("error: Cannot write to standard output: " + e.getMessage() + ". ["
                            + ErrorCode.IO_ERROR + "]");
            return 1;
        }
    }

    /** Creates a runner for {@code commands} and the built-in commands. It installs no signal handler. */
    public static CommandRunner create(
            List<CommandSpec> commands, Map<String, String> environment, OutputStream stdout, OutputStream stderr) {
        CommandCatalog catalog =
                new CommandCatalog(Stream.concat(commands.stream(), BuiltinCommands.createCommands().stream())
                        .toList());
        StderrPrinter messages = new StderrPrinter(stderr);
        return new CommandRunner(
                catalog, environment, messages, new ResultWriter(stdout, messages), new SignalHandler(messages));
    }

    private int start(List<String> words, Function<CommandInvocation, List<String>> activeJobsProvider) {
        try {
            Arguments globalArguments = CommandLineParser.parse(catalog, words);
            if (!globalArguments.getCommandName().isEmpty() || globalArguments.has(GlobalOptions.DRY_RUN)) {
                return signals.runInterruptibly(() -> runAll(List.of(new SourceLine(globalArguments))));
            }
            if (globalArguments.has(GlobalOptions.FILE) || !TerminalCapabilities.isStdinTerminal()) {
                Path file = globalArguments.find(GlobalOptions.FILE).orElse(BatchSource.STANDARD_INPUT);
                stdinReader.setUsedForCommands(file.equals(BatchSource.STANDARD_INPUT));
                return run(BatchSource.read(file), globalArguments, Variables.of(globalArguments));
            }
            repl = new Repl(this, globalArguments, activeJobsProvider);
            return repl.run();
        } catch (RingshiftException | SandboxException e) {
            return reportRejection(words, new SourceLine(Arguments.NONE), e);
        }
    }

    /** Runs one line within a command, and returns its exit code. */
    public int run(String line) {
        return runAll(List.of(new SourceLine(CommandLineParser.parse(catalog, ShellTokenizer.split(line)))));
    }

    /** Parses every line, then runs them up to the first that fails. */
    int run(BatchSource batch, Arguments outerArguments, Variables variables) {
        ParsedBatch script = ParsedBatch.parse(catalog, batch, outerArguments, variables);
        if (script.syntaxErrors.isEmpty()) {
            return signals.runInterruptibly(() -> runAll(script.getSourceLines()));
        }
        ParsedBatch.SyntaxError first = script.syntaxErrors.get(0);
        return reportRejection(List.of(first.text().split("\\s+")), first.sourceLine(), first.error());
    }

    /**
     * Reports an {@code error} raised before any command starts, as JSON if {@code --json} is inherited or appears in
     * {@code words}.
     */
    private int reportRejection(List<String> words, SourceLine sourceLine, RuntimeException error) {
        out.beginResult(sourceLine.arguments().has(GlobalOptions.JSON)
                || CommandLineParser.containsFlag(words, GlobalOptions.JSON));
        return reportFailure(error, ExitCodeMapper.of(error, 0, ""), sourceLine, "No command was run.");
    }

    private int runAll(List<SourceLine> lines) {
        for (SourceLine line : lines) {
            int code = executeLine(line);
            exited = code == 0 && line.arguments().getCommandName().equals(BuiltinCommands.EXIT);
            if (code != 0 || exited) {
                return code;
            }
        }
        return 0;
    }

    private int executeLine(SourceLine line) {
        Arguments arguments = line.arguments();
        out.beginResult(arguments.has(GlobalOptions.JSON));
        resumeHint = "";
        try {
            if (signals.getSignalExitCode() != 0) {
                throw RingshiftException.interrupted();
            }
            if (arguments.getCommandName().isEmpty()) {
                new DryRun(this).run(arguments);
            } else {
                Objects.requireNonNull(registry.getCommandByName(arguments.getCommandName()))
                        .execute(new CommandContext(arguments.input, registry, messages.getWriter(), stdinReader));
            }
        } catch (ResultWriter.OutputClosedException e) {
            throw e;
        } catch (Exception | OutOfMemoryError | StackOverflowError | LinkageError e) {
            ExitCodeMapper failure = ExitCodeMapper.of(e, signals.getSignalExitCode(), resumeHint);
            return reportFailure(
                    e,
                    store == null
                            ? failure
                            : CommandInvocation.run(
                                    this, arguments, call -> NameSuggester.addSuggestion(failure, call)),
                    line,
                    "The lines after it were not run.");
        }
        messages.clearProgress();
        out.endResult();
        return 0;
    }

    private int reportFailure(Throwable error, ExitCodeMapper failure, SourceLine line, String batchStatusMessage) {
        boolean inBatch = !line.source().isEmpty();
        JsonFields fields = JsonFields.of("code", failure.code()).and("kind", failure.kind());
        fields.and("message", failure.message())
                .and("line", inBatch ? line.number() : null)
                .and("errorCode", failure.errorCode().name());
        try {
            out.writeField("error", fields).endResult();
        } finally {
            messages.printMessage("error: " + failure.message() + " [" + failure.errorCode() + "]");
            if (inBatch) {
                messages.printMessage(
                        "Stopped at line " + line.number() + " of " + line.source() + ". " + batchStatusMessage);
            }
            if (line.arguments().has(GlobalOptions.DEBUG)) {
                messages.printMessage(SecretMasker.maskSecrets(Throwables.getStackTraceAsString(error)));
            }
        }
        return failure.code();
    }

    void setResumeHint(String resumeHint) {
        this.resumeHint = resumeHint;
    }

    boolean hasExited() {
        return exited;
    }

    boolean isInteractive() {
        return repl != null;
    }

    /** Returns the operator's answer, or empty if no terminal is available. */
    Optional<String> readAnswer(String question) {
        // An interrupt at a confirmation leaves nothing to resume.
        String suspendedHint = resumeHint;
        resumeHint = "";
        Optional<String> answer =
                repl != null ? Optional.of(repl.readAnswer(question)) : stdinReader.readAnswer(question, messages);
        resumeHint = suspendedHint;
        return answer;
    }

    Optional<ClusterAddress> findClusterAddress(Arguments line) {
        return ClusterAddress.find(line, environment, isInteractive());
    }

    /**
     * Returns the store for {@code target}, reusing the connection while consecutive commands address the same cluster.
     */
    RingStore getOrConnectStore(ClusterAddress target) {
        if (store == null
                || !store.address().equals(target.zooKeeper())
                || !store.cluster().equals(target.cluster())) {
            close();
            store = RingStore.connect(target.zooKeeper(), target.cluster(), target.getZooKeeperAccess(environment));
        }
        return store;
    }

    /** Creates a runner that resolves the cluster address as the REPL does, but has its own connection. */
    CommandRunner createBackgroundRunner(Repl repl) {
        CommandRunner runner = createNestedRunner(environment);
        runner.repl = repl;
        return runner;
    }

    CommandRunner createNestedRunner(Map<String, String> variables) {
        // If the outer command writes JSON, standard output is reserved for its document.
        ResultWriter target = new ResultWriter(
                new FileOutputStream(out.isJson() ? FileDescriptor.err : FileDescriptor.out), messages);
        return new CommandRunner(catalog, variables, messages, target, signals);
    }

    @Override
    public void close() {
        if (store != null) {
            store.close();
            store = null;
        }
    }
}
