package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.durationOption;
import static io.ringshift.shell.cli.OptionSpec.option;

import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.ShadowReadStats;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TextFormatter;
import java.time.Duration;
import java.util.function.Consumer;

final class ShadowCommand {
    private static final OptionSpec<Double> PERCENT = option(
                    "--percent", "P", "the percentage of reads to repeat", OptionConverters::parsePercent)
            .required();
    private static final OptionSpec<Duration> DURATION =
            durationOption("--for", "the duration of sampling").withDefault("60s");

    private ShadowCommand() {}

    static CommandSpec getCommandSpec() {
        return CommandSpec.of(
                        "rebalance shadow",
                        "Run shadow reads on the new shards, and report mismatches",
                        ShadowCommand::run)
                .accepting(PERCENT, DURATION)
                .rule(args -> {
                    if (args.get(PERCENT) < 0.0001 || args.get(PERCENT) > 100) {
                        throw RingshiftException.usage(
                                ErrorCode.INVALID_ARGUMENT,
                                "--percent must be from 0.0001 to 100 (was " + args.get(PERCENT) + ").");
                    }
                })
                .example("--percent 5 --for 10m");
    }

    private static void run(CommandInvocation call) {
        call.setResumeHint("Shadow reads continue until --for elapses or another command takes over the job.");
        ShadowReadStats stats = RebalanceCommands.reportDifferences(
                call,
                () -> RebalanceCommands.createRebalancer(call).runShadowReads(call.get(PERCENT), call.get(DURATION)));
        long readCount = Math.max(1, stats.comparedCount());
        ResultWriter out = call.getOutput()
                .writeField("compared", stats.comparedCount())
                .writeField("differed", stats.mismatchCount())
                .writeField(
                        "meanMicros",
                        JsonFields.of("owner", stats.ownerMicros() / readCount)
                                .and("target", stats.targetMicros() / readCount));
        out.writeLine(
                stats.comparedCount() == 0
                        ? "No client sampled a single-key read of a slot that is pending cutover. Raise"
                                + " --percent or --for."
                        : "Compared " + TextFormatter.formatCount(stats.comparedCount(), "read") + ", and "
                                + TextFormatter.formatNumber(stats.mismatchCount()) + " differed. Mean latency: "
                                + TextFormatter.formatNumber(stats.ownerMicros() / readCount)
                                + " us on the current owner and "
                                + TextFormatter.formatNumber(stats.targetMicros() / readCount)
                                + " us on the new shard.");
        Consumer<Object> items = out.beginArray("differences");
        for (ClientStatus.Report difference : stats.differences()) {
            items.accept(StatementReportCommands.toJsonFields(difference));
            out.writeLine("  " + difference.statement() + "\n    " + difference.reason());
        }
        if (stats.mismatchCount() > 0) {
            throw RingshiftException.differs(
                    ErrorCode.VERIFICATION_FAILED,
                    "Some reads differ on the new shards. Run 'verify' to compare the rows; if they"
                            + " match, compare the servers' settings and grants, and look for LIMIT without ORDER BY.");
        }
    }
}
