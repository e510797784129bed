package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.durationOption;
import static io.ringshift.shell.cli.OptionSpec.fileOption;
import static io.ringshift.shell.cli.OptionSpec.flag;
import static io.ringshift.shell.cli.OptionSpec.option;
import static io.ringshift.shell.commands.WorkerCommand.DETACH;

import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.RebalanceStatus;
import io.ringshift.migrator.Rebalancer;
import io.ringshift.migrator.VerificationFailedException;
import io.ringshift.migrator.plan.PlanFile;
import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotMove;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.cli.ValueHint;
import io.ringshift.shell.output.TextFormatter;
import io.ringshift.worker.operation.RebalanceOperations;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

final class RebalanceCommands {
    private static final OptionSpec<Path> PLAN = fileOption(
                    "--plan", "a plan saved by 'rebalance plan --out' (default: a new plan)")
            .withValueHint(ValueHint.InputFile.validatedBy(PlanFile::read));
    private static final OptionSpec<String> HOLD = flag("--hold", "stop when the job is ready for cutover");
    private static final OptionSpec<Duration> FREEZE_TIMEOUT =
            createFreezeTimeoutOption(CutoverOptions.DEFAULT.freezeTimeout());
    private static final OptionSpec<Double> PERCENT = option(
                    "--percent",
                    "P",
                    "the cumulative percentage of the job's slots to switch",
                    OptionConverters::parsePercent)
            .withDefault("100");
    private static final OptionSpec<String> IGNORE_EXTERNAL_WRITERS = flag(
            "--ignore-outside-writers",
            "confirm that the detected external writers, which bypass the driver, have stopped");
    private static final OptionSpec<Duration> NEW_FREEZE_TIMEOUT =
            durationOption("--budget", "a new freeze timeout for the job's cutover attempts");
    private static final OptionSpec<Duration> TIMEOUT =
            durationOption("--timeout", "fail after this time; the job continues");

    private RebalanceCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                PlanCommand.getCommandSpec(),
                CommandSpec.of(
                                "rebalance apply",
                                "Run a rebalance: preflight checks, copy, binlog streaming, verification and cutover",
                                RebalanceCommands::applyPlan)
                        .accepting(PLAN, HOLD, FREEZE_TIMEOUT, DETACH)
                        .rule(RebalanceCommands::parseCutoverOptions)
                        .example("--plan grow.json --hold"),
                CommandSpec.of("rebalance status", "Show the status of the rebalance", RebalanceCommands::printStatus),
                CommandSpec.of(
                                "rebalance resume",
                                "Take over the job and resume its last requested operation",
                                RebalanceCommands::resumeJob)
                        .accepting(NEW_FREEZE_TIMEOUT, DETACH)
                        .rule(RebalanceCommands::getNewFreezeTimeout)
                        .example("--detach"),
                CommandSpec.of(
                        "rebalance pause",
                        "Pause the job, in whichever process runs it, until it is resumed",
                        call -> RebalanceStatusPrinter.printReport(
                                call, createRebalancer(call).pause())),
                CommandSpec.of(
                                "rebalance wait",
                                "Wait for a job that another process runs, and show its progress",
                                RebalanceCommands::waitForJob)
                        .accepting(TIMEOUT)
                        .example("--timeout 2h"),
                ThrottleCommand.getCommandSpec(),
                ShadowCommand.getCommandSpec(),
                CommandSpec.of(
                                "rebalance switch",
                                "Cut over the slots of a job that is ready for cutover",
                                RebalanceCommands::switchSlots)
                        .accepting(PERCENT, FREEZE_TIMEOUT, IGNORE_EXTERNAL_WRITERS, DETACH)
                        .rule(RebalanceCommands::parseCutoverOptions)
                        .example("--percent 10 --budget 500ms"),
                CommandSpec.of(
                                "rebalance rollback",
                                "Roll back the cutover, keeping the writes made since",
                                RebalanceCommands::rollbackJob)
                        .accepting(FREEZE_TIMEOUT, IGNORE_EXTERNAL_WRITERS, DETACH)
                        .rule(RebalanceCommands::parseCutoverOptions)
                        .example("--budget 500ms"),
                CommandSpec.of(
                        "rebalance abort",
                        "Abort a job that has no switched slots, and delete its copies",
                        RebalanceCommands::abortJob),
                CommandSpec.of(
                                "rebalance cleanup",
                                "Delete the moved rows from their previous owners after cutover",
                                RebalanceCommands::cleanupJob)
                        .accepting(IGNORE_EXTERNAL_WRITERS)
                        .example("--yes"),
                ReportCommand.getCommandSpec(),
                VerifyCommand.getCommandSpec());
    }

    static OptionSpec<Duration> createFreezeTimeoutOption(Duration defaultValue) {
        return durationOption("--budget", "freeze timeout: the maximum time that one attempt may block clients")
                .withDefault(defaultValue.toMillis() + "ms");
    }

    private static CutoverOptions parseCutoverOptions(Arguments args) {
        Arguments.rejectIf(
                args.has(DETACH) && args.has(IGNORE_EXTERNAL_WRITERS),
                "--ignore-outside-writers cannot be combined with --detach, because a worker may run"
                        + " the cutover later. Remove --detach.");
        return new CutoverOptions(args.get(PERCENT), args.get(FREEZE_TIMEOUT), args.has(IGNORE_EXTERNAL_WRITERS));
    }

    static Rebalancer createRebalancer(CommandInvocation call) {
        call.getOutput().flush();
        return new Rebalancer(
                call.getStore(), call.getPasswords(), new RebalanceProgressView(call.getStderr(), call.getStore()));
    }

    /** Runs {@code work}, and prints the differences if it fails a verification. */
    static <T> T reportDifferences(CommandInvocation call, Supplier<T> work) {
        try {
            return work.get();
        } catch (VerificationFailedException e) {
            RebalanceStatusPrinter.printReport(call.getOutput(), e.getResult());
            throw new RingshiftException(
                    RingshiftException.Kind.DIFFERS, ErrorCode.VERIFICATION_FAILED, String.valueOf(e.getMessage()), e);
        }
    }

    /** Returns the new freeze timeout, validated like a cutover's, or null if the option is absent. */
    private static @Nullable Duration getNewFreezeTimeout(Arguments args) {
        return args.find(NEW_FREEZE_TIMEOUT)
                .map(freezeTimeout -> new CutoverOptions(100, freezeTimeout, false).freezeTimeout())
                .orElse(null);
    }

    private static void resumeJob(CommandInvocation call) {
        runJobCommand(call, operations -> operations.resume(getNewFreezeTimeout(call)));
    }

    private static void printStatus(CommandInvocation call) {
        RebalanceStatusPrinter.printReport(call, createRebalancer(call).getStatus());
    }

    private static void waitForJob(CommandInvocation call) {
        RebalanceStatusPrinter.printReport(
                call, reportDifferences(call, () -> createRebalancer(call).await(call.getOrNull(TIMEOUT))));
    }

    static RebalanceOperations createOperations(CommandInvocation call) {
        return new RebalanceOperations(call.getStore(), createRebalancer(call), call.has(DETACH));
    }

    private static void runJobCommand(CommandInvocation call, Function<RebalanceOperations, RebalanceStatus> work) {
        call.setResumeHint("'rebalance status' shows the job's status, and 'rebalance resume' resumes it.");
        RebalanceStatusPrinter.printReport(call, reportDifferences(call, () -> work.apply(createOperations(call))));
    }

    private static void applyPlan(CommandInvocation call) {
        RebalancePlan savedPlan = call.find(PLAN).map(PlanFile::read).orElse(null);
        String effect = "\nThis copies and verifies the rows, and "
                + (call.has(HOLD) ? "stops before the cutover." : "then cuts the application over to the new shards.")
                + " It deletes nothing.";
        runJobCommand(
                call,
                operations -> operations.apply(
                        savedPlan,
                        call.has(HOLD),
                        parseCutoverOptions(call),
                        plan -> call.confirm(PlanCommand.formatPlan(plan) + effect)));
    }

    private static void switchSlots(CommandInvocation call) {
        CutoverOptions options = parseCutoverOptions(call);
        String limit = options.percent() < 100
                ? ", until " + TextFormatter.formatPercent(options.percent() / 100) + " of the job is switched"
                : "";
        runJobCommand(
                call,
                operations -> operations.switchSlots(
                        options, confirmMoves(call, "This verifies both copies, and switches ", limit + ".")));
    }

    private static void rollbackJob(CommandInvocation call) {
        Consumer<List<SlotMove>> confirmation = confirmMoves(
                call, "This copies the writes made since the cutover, verifies both copies, and switches back: ", ".");
        runJobCommand(call, operations -> operations.rollback(parseCutoverOptions(call), confirmation));
    }

    private static void abortJob(CommandInvocation call) {
        Consumer<List<SlotMove>> confirmation = confirmMoves(
                call, "This aborts the job and deletes the copies that it made: ", ". The original rows are kept.");
        runJobCommand(call, operations -> operations.abort(confirmation));
    }

    private static void cleanupJob(CommandInvocation call) {
        Consumer<List<SlotMove>> confirmation = confirmMoves(
                call,
                "This deletes the moved rows from their previous owners: ",
                ". Rollback is not possible afterwards.");
        runJobCommand(call, operations -> operations.cleanup(call.has(IGNORE_EXTERNAL_WRITERS), confirmation));
    }

    /** Returns a confirmation that lists the moves between {@code prefix} and {@code suffix}. */
    private static Consumer<List<SlotMove>> confirmMoves(CommandInvocation call, String prefix, String suffix) {
        return moves -> call.confirm(moves.stream()
                .map(move -> TextFormatter.formatCount(move.slots().size(), "slot") + " from " + move.from() + " to "
                        + move.to())
                .collect(Collectors.joining(", ", prefix, suffix)));
    }
}
