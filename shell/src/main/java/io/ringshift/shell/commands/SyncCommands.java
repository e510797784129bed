package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.argument;
import static io.ringshift.shell.cli.OptionSpec.durationOption;
import static io.ringshift.shell.cli.OptionSpec.flag;
import static io.ringshift.shell.cli.OptionSpec.option;
import static io.ringshift.shell.cli.OptionSpec.textArgument;

import io.ringshift.migrator.VerificationFailedException;
import io.ringshift.migrator.sync.SyncService;
import io.ringshift.migrator.sync.SyncSpecParser;
import io.ringshift.migrator.sync.SyncStatus;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.cli.ValueHint;
import io.ringshift.verify.VerificationResult;
import io.ringshift.worker.operation.SyncOperations;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;

final class SyncCommands {
    private static final OptionSpec<Path> FILE = argument("FILE", "the job, in YAML", OptionConverters::parsePath)
            .withValueHint(new ValueHint.InputFile(
                    file -> List.of(SyncSpecParser.read(file).name())));
    private static final OptionSpec<String> NAME =
            textArgument("NAME", "the job").withValueHint(ClusterNameProvider.SYNC_JOBS);

    private static final OptionSpec<String> UNTIL = option(
                    "--until",
                    "caught-up",
                    "return once the target has caught up",
                    value -> OptionConverters.requireMatch(
                            value, "(?i)caught-up", "The only supported value is caught-up."))
            .withChoices("caught-up");
    private static final OptionSpec<String> SKIP_LOG =
            flag("--skip-log", "stream from the current binlog position, skipping an unreadable binlog");
    private static final OptionSpec<String> NO_ROLLBACK =
            flag("--no-rollback", "cut over irreversibly, without reverse replication");
    private static final OptionSpec<String> REOPEN =
            flag("--reopen", "unblock writes to the tables that the job has write-blocked");
    private static final OptionSpec<Duration> FREEZE_TIMEOUT = durationOption(
                    "--budget",
                    "freeze timeout within the cluster: the maximum time that one attempt may block clients")
            .withDefault(SyncService.DEFAULT_FREEZE_TIMEOUT.toMillis() + "ms");

    private SyncCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of("sync preview", "Validate a job file, and show its first rows", SyncCommands::previewJob)
                        .accepting(FILE)
                        .example("orders.yaml"),
                CommandSpec.of(
                                "sync create",
                                "Create a sync job, or update the job of the same name",
                                SyncCommands::createJob)
                        .accepting(FILE)
                        .example("orders.yaml"),
                CommandSpec.of("sync run", "Copy a job's rows and replicate their changes", SyncCommands::runJob)
                        .accepting(NAME, UNTIL, WorkerCommand.DETACH)
                        .rejectIf(
                                args -> args.has(UNTIL) && args.has(WorkerCommand.DETACH),
                                "Workers replicate until the job is paused. Pass --until or --detach, not both.")
                        .example("orders-v2 --until caught-up"),
                CommandSpec.of(
                                "sync pause",
                                "Pause replication, in whichever process runs it, until the job is run again",
                                call -> SyncStatusPrinter.printReport(
                                        call, createSyncService(call).pause(call.get(NAME))))
                        .accepting(NAME)
                        .example("orders-v2"),
                CommandSpec.of("sync status", "Show the status of one sync job, or of all", SyncCommands::showStatus)
                        .accepting(NAME.optional())
                        .example("orders-v2"),
                CommandSpec.of(
                                "sync verify",
                                "Compare every row with its source, while writes continue",
                                call -> reportVerification(
                                        call, createSyncService(call).verify(call.get(NAME))))
                        .accepting(NAME)
                        .example("orders-v2"),
                CommandSpec.of(
                                "sync repair",
                                "Resume a job after an error, and copy the rows that differ again",
                                SyncCommands::repairJob)
                        .accepting(NAME, SKIP_LOG)
                        .example("orders-v2"),
                CommandSpec.of(
                                "sync switch",
                                "Verify the target, and cut over: block writes to the source",
                                SyncCommands::runCutover)
                        .accepting(NAME, NO_ROLLBACK, FREEZE_TIMEOUT)
                        .example("orders-v2"),
                CommandSpec.of(
                                "sync rollback",
                                "Roll back the cutover, keeping the writes made since",
                                SyncCommands::runRollback)
                        .accepting(NAME, FREEZE_TIMEOUT)
                        .example("orders-v2"),
                CommandSpec.of("sync remove", "Remove a sync job without deleting any rows", SyncCommands::removeJob)
                        .accepting(NAME, REOPEN)
                        .example("orders-v2"));
    }

    static SyncService createSyncService(CommandInvocation call) {
        call.getOutput().flush();
        return new SyncService(call.getStore(), call.getPasswords(), new ProgressLine(call.getStderr()));
    }

    private static void previewJob(CommandInvocation call) {
        SyncSpec spec = SyncSpecParser.read(call.get(FILE));
        SyncStatusPrinter.printReport(
                call.getOutput(), spec, createSyncService(call).preview(spec));
    }

    private static void createJob(CommandInvocation call) {
        SyncSpec spec = SyncSpecParser.read(call.get(FILE));
        SyncStatusPrinter.printReport(
                call.getOutput(), spec, createSyncService(call).create(spec));
        call.printMessage(
                "The job is stored. Next: 'sync run " + spec.name() + "' copies the rows and replicates changes.");
    }

    static SyncOperations createOperations(CommandInvocation call) {
        return new SyncOperations(call.getStore(), createSyncService(call), call::confirm);
    }

    private static void runJob(CommandInvocation call) {
        SyncOperations operations = createOperations(call);
        SyncStatusPrinter.printReport(
                call,
                call.has(WorkerCommand.DETACH)
                        ? operations.detach(call.get(NAME))
                        : operations.run(call.get(NAME), call.has(UNTIL)));
    }

    private static void showStatus(CommandInvocation call) {
        SyncService service = createSyncService(call);
        if (call.has(NAME)) {
            SyncStatusPrinter.printReport(call, service.getStatus(call.get(NAME)));
        } else {
            SyncStatusPrinter.printReport(call.getOutput(), service.listStatuses());
        }
    }

    private static void repairJob(CommandInvocation call) {
        reportVerification(call, createOperations(call).repair(call.get(NAME), call.has(SKIP_LOG)));
    }

    private static void reportVerification(CommandInvocation call, VerificationResult verification) {
        RebalanceStatusPrinter.printReport(call.getOutput(), verification);
        if (!verification.isSuccessful()) {
            throw createMismatchError(call, RebalanceStatusPrinter.describeDifferences(verification));
        }
    }

    private static RingshiftException createMismatchError(CommandInvocation call, String finding) {
        return RingshiftException.differs(
                ErrorCode.VERIFICATION_FAILED,
                finding + " Identify the writer of these rows; 'sync repair " + call.get(NAME)
                        + "' then copies them again from their source.");
    }

    private static void runCutover(CommandInvocation call) {
        runDirectionChange(
                call,
                operations -> operations.switchOver(call.get(NAME), !call.has(NO_ROLLBACK), call.get(FREEZE_TIMEOUT)));
    }

    private static void runRollback(CommandInvocation call) {
        runDirectionChange(call, operations -> operations.rollback(call.get(NAME), call.get(FREEZE_TIMEOUT)));
    }

    private static void runDirectionChange(CommandInvocation call, Function<SyncOperations, SyncStatus> operation) {
        try {
            SyncStatusPrinter.printReport(call, operation.apply(createOperations(call)));
        } catch (VerificationFailedException e) {
            RebalanceStatusPrinter.printReport(call.getOutput(), e.getResult());
            throw createMismatchError(call, "The source and the target differ, so nothing was switched.");
        }
    }

    private static void removeJob(CommandInvocation call) {
        boolean exists = createOperations(call).remove(call.get(NAME), call.has(REOPEN));
        call.getOutput()
                .writeField("job", call.get(NAME))
                .writeField("removed", exists)
                .writeLine(
                        exists
                                ? "Removed the sync job " + call.get(NAME) + "."
                                : "There is no sync job " + call.get(NAME) + ".");
    }
}
