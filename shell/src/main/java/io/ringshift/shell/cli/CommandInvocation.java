package io.ringshift.shell.cli;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.StderrPrinter;
import io.ringshift.worker.operation.ToolDataSource;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The arguments of one command, with its output streams and its connections, which are opened on first use. */
public final class CommandInvocation extends Arguments {
    private final CommandRunner runner;
    private @Nullable AdminConnectionPool adminPool;
    private @Nullable ToolDataSource dataSource;

    private CommandInvocation(CommandRunner runner, Arguments arguments) {
        super(arguments.input);
        this.runner = runner;
    }

    /** Runs {@code work} with a new invocation, and then closes its connections to the shards. */
    static <T> T run(CommandRunner runner, Arguments arguments, Function<CommandInvocation, T> work) {
        CommandInvocation call = new CommandInvocation(runner, arguments);
        try {
            return work.apply(call);
        } finally {
            Optional.ofNullable(call.adminPool).ifPresent(AdminConnectionPool::close);
            Optional.ofNullable(call.dataSource).ifPresent(ToolDataSource::close);
        }
    }

    public ResultWriter getOutput() {
        return runner.out;
    }

    /** Returns the standard error printer, for use by other threads and for progress. */
    public StderrPrinter getStderr() {
        return runner.messages;
    }

    /** Prints a {@code message} that is not part of the result, such as the next step, to standard error. */
    public void printMessage(String message) {
        runner.out.flush();
        runner.messages.printMessage(message);
    }

    /** Connects on first use. The runner closes it. */
    public RingStore getStore() {
        return runner.getOrConnectStore(requireClusterAddress());
    }

    public CredentialsProvider getPasswords() {
        return requireClusterAddress().loadPasswords(runner.environment);
    }

    /** Returns the pool of admin connections to the shards. */
    public AdminConnectionPool getAdminPool() {
        if (adminPool == null) {
            adminPool = new AdminConnectionPool(getPasswords());
        }
        return adminPool;
    }

    /** Creates a service on this invocation's connections. */
    public <S> S createService(BiFunction<RingStore, AdminConnectionPool, S> constructor) {
        return constructor.apply(getStore(), getAdminPool());
    }

    /** Returns the data source of the JDBC driver. Only the first call's {@code bestEffort} applies. */
    public ToolDataSource getDataSource(boolean bestEffort) {
        if (dataSource == null) {
            dataSource = new ToolDataSource(getStore(), getPasswords(), bestEffort);
        }
        return dataSource;
    }

    private ClusterAddress requireClusterAddress() {
        return runner.findClusterAddress(this)
                .orElseThrow(() -> ClusterAddress.createMissingAddressError(this, isInteractive()));
    }

    public boolean isInteractive() {
        return runner.isInteractive();
    }

    /** Prints {@code description}, and throws unless the operator confirms or has given {@code --yes}. */
    public void confirm(String description) {
        printMessage(description);
        if (has(GlobalOptions.YES)) {
            return;
        }
        String answer = runner.readAnswer("Continue? [y/N] ")
                .orElseThrow(() -> RingshiftException.refused(
                        ErrorCode.CONFIRMATION_REQUIRED,
                        "'" + getCommandName()
                                + "' changes data and requires confirmation, but no terminal is available. Nothing was changed."
                                + " Add --yes to confirm."));
        if (!answer.strip().matches("(?i)y|yes")) {
            throw RingshiftException.refused(
                    ErrorCode.CONFIRMATION_REQUIRED, "The command was not confirmed, so nothing was changed.");
        }
    }

    /** Sets the hint that is appended to the error message if the command later fails or is interrupted. */
    public void setResumeHint(String resumeHint) {
        runner.setResumeHint(resumeHint);
    }

    /**
     * Creates a runner for nested commands. It inherits none of this invocation's options, and sees only the variables
     * in {@code environment}.
     */
    public CommandRunner createNestedRunner(Map<String, String> environment) {
        return runner.createNestedRunner(environment);
    }

    RingshiftException.Kind classifyError(Throwable error) {
        return ExitCodeMapper.of(error, runner.signals.getSignalExitCode(), "").kind();
    }

    CommandCatalog getCatalog() {
        return runner.catalog;
    }
}
