package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.argument;
import static io.ringshift.shell.cli.OptionSpec.option;
import static io.ringshift.shell.cli.OptionSpec.textOption;

import io.ringshift.admin.KeyLocation;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardingSchemeComparison;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import io.ringshift.shell.render.RingRenderer;
import java.util.List;
import java.util.function.Consumer;

final class RingCommands {
    private static final OptionSpec<String> KEY =
            argument("KEY", "a value of the key column; write bytes as 0x00ff", key -> key);
    static final OptionSpec<String> TABLE =
            textOption("--table", "T", "the table whose key type applies").withValueHint(ClusterNameProvider.TABLES);
    private static final OptionSpec<Integer> FROM = createShardCountOption("--from", "N", "shards before");
    private static final OptionSpec<Integer> TO = createShardCountOption("--to", "M", "shards after");

    private RingCommands() {}

    private static OptionSpec<Integer> createShardCountOption(String name, String placeholder, String description) {
        return option(name, placeholder, description, OptionConverters.createIntParser(1, Topology.MAX_SHARDS))
                .required();
    }

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of("ring show", "Show which shard owns which slots", RingCommands::showRing),
                CommandSpec.of("ring locate", "Show a key's slot and shard", RingCommands::locateKey)
                        .accepting(KEY, TABLE)
                        .example("42 --table orders"),
                CommandSpec.of(
                                "ring simulate",
                                "Compare sharding schemes for a resize, offline",
                                RingCommands::simulateResize)
                        .accepting(FROM, TO)
                        .example("--from 3 --to 4"));
    }

    private static void showRing(CommandInvocation call) {
        Topology topology = call.getStore().read();
        ResultWriter out = call.getOutput().writeField("epoch", topology.getEpoch());
        out.writeArray("shards", topology.getShards(), shard -> toJsonFields(topology, shard));
        out.writeLine("Cluster " + call.getStore().cluster() + ", epoch " + topology.getEpoch());
        if (topology.getShards().isEmpty()) {
            out.writeLine("The cluster has no shards. Run 'shard add' to register a database.");
            return;
        }
        out.writeLine("\n" + RingRenderer.of(topology) + "\n");
        TablePrinter table = out.createTable("SYMBOL", "SHARD", "WEIGHT", "SLOTS", "SHARE", "URL");
        for (int i = 0; i < topology.getShards().size(); i++) {
            Shard shard = topology.getShards().get(i);
            table.addRow(
                    String.valueOf(RingRenderer.getSymbol(i)),
                    formatShardLabel(topology, shard),
                    shard.weight(),
                    shard.slots().size(),
                    TextFormatter.formatPercent(shard.slots().size() / (double) SlotHash.COUNT),
                    shard.url());
        }
        table.flush();
        RebalanceJob job = topology.getJob();
        if (job != null) {
            out.writeLine("\nA rebalance of "
                    + TextFormatter.formatCount(job.getSlots().size(), "slot")
                    + " is in progress; see 'rebalance status'.");
        }
    }

    static String formatShardLabel(Topology topology, Shard shard) {
        return shard.name() + (shard.equals(topology.getHomeShard()) ? " (home)" : "");
    }

    static JsonFields toJsonFields(Topology topology, Shard shard) {
        return JsonFields.of("name", shard.name())
                .and("weight", shard.weight())
                .and("slots", shard.slots().size())
                .and("ranges", shard.slots().toString())
                .and("home", shard.equals(topology.getHomeShard()))
                .and("url", shard.url())
                .and("suffix", shard.suffix());
    }

    private static void locateKey(CommandInvocation call) {
        KeyLocation location = KeyLocation.locate(call.getStore().read(), call.getOrNull(TABLE), call.get(KEY));
        String shard =
                "shard " + location.shard().name() + " (" + location.shard().url() + ")";
        ResultWriter out = call.getOutput()
                .writeField("slot", location.slot())
                .writeField("shard", location.shard().name());
        if (location.keyType() == null) {
            out.writeLine(shard + ", by the table's fixed layout");
        } else {
            out.writeField("keyType", location.keyType())
                    .writeLine("slot " + location.slot() + " on " + shard + ", for a key of type "
                            + TextFormatter.formatEnum(location.keyType()));
        }
    }

    private static void simulateResize(CommandInvocation call) {
        int from = call.get(FROM);
        int to = call.get(TO);
        List<ShardingSchemeComparison.SchemeResult> outcomes = ShardingSchemeComparison.run(from, to);
        double minMovedFraction = ShardingSchemeComparison.computeMinMovedFraction(from, to);
        ResultWriter out = call.getOutput()
                .writeField("from", from)
                .writeField("to", to)
                .writeField("leastMoved", minMovedFraction);
        out.writeLine("From " + TextFormatter.formatCount(from, "shard") + " to " + to + ", with the keys 1 to "
                + TextFormatter.formatNumber(ShardingSchemeComparison.KEY_COUNT) + ". At least "
                + TextFormatter.formatPercent(minMovedFraction) + " must move.\n");
        Consumer<Object> schemes = out.beginArray("schemes");
        TablePrinter table = out.createTable("SCHEME", "KEYS MOVED", "LARGEST SHARD ABOVE MEAN");
        for (ShardingSchemeComparison.SchemeResult outcome : outcomes) {
            schemes.accept(JsonFields.of("scheme", outcome.scheme())
                    .and("moved", outcome.moved())
                    .and("skew", outcome.skew()));
            table.addRow(
                    outcome.scheme(),
                    TextFormatter.formatPercent(outcome.moved()),
                    TextFormatter.formatPercent(outcome.skew()));
        }
        table.flush();
    }
}
