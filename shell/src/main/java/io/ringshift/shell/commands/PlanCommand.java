package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.fileOption;
import static io.ringshift.shell.cli.OptionSpec.option;

import io.ringshift.migrator.plan.PlanFile;
import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.ring.NameValidator;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotHash;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.cli.ValueHint;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TerminalCapabilities;
import io.ringshift.shell.output.TextFormatter;
import io.ringshift.shell.render.RingDiff;
import io.ringshift.shell.render.RingRenderer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.StringJoiner;

final class PlanCommand {
    private static final OptionSpec<Map.Entry<String, Integer>> ADD = option(
                    "--add",
                    "NAME[:W]",
                    "simulate adding this shard, with weight W (default 1)",
                    PlanCommand::parseWeightedShard)
            .repeatable();
    private static final OptionSpec<String> REMOVE = option(
                    "--remove", "NAME", "simulate draining this shard", OptionConverters.createNameParser("shard"))
            .withValueHint(ClusterNameProvider.SHARDS)
            .repeatable();
    private static final OptionSpec<Boolean> BY_BYTES = option(
                    "--by", "slots|bytes", "what to balance; bytes reads every sharded row", PlanCommand::isBytes)
            .withDefault("slots")
            .withChoices("slots", "bytes");
    private static final OptionSpec<Path> OUT =
            fileOption("--out", "save the plan for 'rebalance apply --plan'").withValueHint(new ValueHint.OutputFile());

    private static final int WIDE_TERMINAL_COLUMNS = 80;
    private static final int LONG_BAR_WIDTH = 16;
    private static final int SHORT_BAR_WIDTH = 6;

    private PlanCommand() {}

    static CommandSpec getCommandSpec() {
        return CommandSpec.of(
                        "rebalance plan", "Show the planned slot moves without changing anything", PlanCommand::run)
                .accepting(ADD, REMOVE, BY_BYTES, OUT)
                .rule(args -> args.getMap(ADD, "shard"))
                .example("--add s3:2 --out grow.json");
    }

    private static boolean isBytes(String value) {
        OptionConverters.requireMatch(value, "(?i)slots|bytes", "Expected 'slots' or 'bytes'.");
        return value.equalsIgnoreCase("bytes");
    }

    private static Map.Entry<String, Integer> parseWeightedShard(String value) {
        String[] parts = value.split(":", 2);
        return Map.entry(
                NameValidator.requireValid("shard", parts[0]),
                parts.length == 1
                        ? 1
                        : OptionConverters.createIntParser(0, Shard.MAX_WEIGHT).apply(parts[1]));
    }

    private static void run(CommandInvocation call) {
        RebalancePlan plan = RebalanceCommands.createOperations(call)
                .createPlan(call.getAdminPool(), call.getMap(ADD, "shard"), call.getAll(REMOVE), call.get(BY_BYTES));
        Optional<Path> file = call.find(OUT);
        file.ifPresent(path -> PlanFile.write(path, plan));
        call.getOutput()
                .writeField("movedSlots", plan.getMovedSlotCount())
                .writeArray("moves", plan.steps(), PlanCommand::toJsonFields)
                .writeArray("shards", plan.getBalances(), balance -> toJsonFields(plan, balance))
                .writeField("whatIf", plan.whatIf())
                .writeLine(formatPlan(plan));
        if (plan.whatIf()) {
            call.printMessage("This is a what-if plan. Run 'shard add' and 'shard weight' to make these changes.");
        } else if (plan.isByBytes() && !plan.steps().isEmpty() && file.isEmpty()) {
            call.printMessage("Next: save it with --out FILE, and apply it with 'rebalance apply --plan FILE'.");
        } else if (!plan.steps().isEmpty()) {
            call.printMessage("Next: 'rebalance apply"
                    + file.map(path -> " --plan " + path).orElse("") + "' applies the plan.");
        }
    }

    private static JsonFields toJsonFields(RebalancePlan.Step step) {
        return JsonFields.of("from", step.move().from())
                .and("to", step.move().to())
                .and("slots", step.move().slots().size())
                .and("rows", step.rows())
                .and("bytes", step.bytes())
                .and("seconds", step.seconds());
    }

    private static JsonFields toJsonFields(RebalancePlan plan, RebalancePlan.Balance balance) {
        JsonFields fields = JsonFields.of("name", balance.shard())
                .and("weight", balance.weight())
                .and("slotsBefore", balance.slotsBefore())
                .and("slotsAfter", balance.slotsAfter());
        return plan.isByBytes()
                ? fields.and("bytesBefore", plan.getBytesBefore(balance.shard()))
                        .and("bytesAfter", plan.getBytesAfter(balance.shard()))
                : fields;
    }

    static String formatPlan(RebalancePlan plan) {
        if (plan.steps().isEmpty()) {
            return formatSummary(plan);
        }
        StringJoiner lines = new StringJoiner("\n");
        TablePrinter.print(lines::add, buildMoveRows(plan, "FROM", "TO", "SLOTS", "ROWS", "SIZE", "TIME"));
        RingDiff ringDiff = RingDiff.of(plan);
        lines.add("\n" + RingRenderer.of(ringDiff) + "\n");
        TablePrinter balances = new TablePrinter(lines::add, "SYMBOL", "SHARD", "WEIGHT", "BEFORE", "", "AFTER", "");
        double maxShare = ringDiff.getMaxShare();
        int barWidth = TerminalCapabilities.getColumnCount() < WIDE_TERMINAL_COLUMNS ? SHORT_BAR_WIDTH : LONG_BAR_WIDTH;
        for (int i = 0; i < ringDiff.shardDiffs().size(); i++) {
            RingDiff.ShardDiff part = ringDiff.shardDiffs().get(i);
            balances.addRow(
                    String.valueOf(RingRenderer.getSymbol(i)),
                    part.shard(),
                    part.weight(),
                    part.before().amount(),
                    TextFormatter.formatBar(part.before().share() / maxShare, barWidth),
                    part.after().amount(),
                    TextFormatter.formatBar(part.after().share() / maxShare, barWidth));
        }
        balances.flush();
        return lines.add("\n" + formatSummary(plan)).toString();
    }

    /** The headings, and a row for each move. */
    static List<List<String>> buildMoveRows(RebalancePlan plan, String... headings) {
        List<List<String>> rows = new ArrayList<>(List.of(List.of(headings)));
        for (RebalancePlan.Step step : plan.steps()) {
            rows.add(List.of(
                    step.move().from(),
                    step.move().to(),
                    TextFormatter.formatNumber(step.move().slots().size()),
                    TextFormatter.formatNumber(step.rows()),
                    TextFormatter.formatBytes(step.bytes()),
                    TextFormatter.formatDuration(Duration.ofSeconds(step.seconds()))));
        }
        return rows;
    }

    static String formatSummary(RebalancePlan plan) {
        if (plan.steps().isEmpty()) {
            return plan.isByBytes()
                    ? "Nothing to move: no slot move would improve the balance by size."
                    : "Nothing to move: every shard has its share of the slots.";
        }
        return TextFormatter.formatNumber(plan.getMovedSlotCount()) + " of "
                + TextFormatter.formatNumber(SlotHash.COUNT) + " slots move ("
                + TextFormatter.formatPercent(plan.getMovedSlotCount() / (double) SlotHash.COUNT)
                + "). Rows, sizes and times are estimates.";
    }
}
