package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.textArgument;
import static io.ringshift.shell.cli.OptionSpec.textOption;

import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.outbox.DerivedTableMaintenance;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.ResultWriter;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.function.Supplier;

final class MirrorCommands {
    private static final OptionSpec<String> NAME =
            textArgument("NAME", "a sharded table").withValueHint(ClusterNameProvider.TABLES);
    private static final OptionSpec<String> KEY = textOption("--key", "COLUMN", "the second column to look up rows by")
            .required()
            .withValueHint(ClusterNameProvider.createColumnHint(NAME));
    private static final OptionSpec<String> AS =
            textOption("--as", "TABLE", "the mirror table's name (default NAME_by_COLUMN)");

    private MirrorCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of(
                                "table mirror",
                                "Create a mirror table: a copy of a table under a second shard key",
                                MirrorCommands::createMirror)
                        .accepting(NAME, KEY, AS)
                        .example("blocks --key blocked_id"),
                CommandSpec.of(
                                "table index",
                                "Create a lookup index, which routes lookups by another column to one shard",
                                MirrorCommands::createLookupIndex)
                        .accepting(NAME, KEY)
                        .example("users --key email"));
    }

    private static void createMirror(CommandInvocation call) {
        String name = call.find(AS).orElse(DerivedTableAdmin.getDefaultMirrorName(call.get(NAME), call.get(KEY)));
        registerDerivedTable(call, name, DerivedTableSpec.Kind.MIRROR)
                .writeLine(
                        "Table " + name + " is a mirror of " + call.get(NAME) + ", sharded by " + call.get(KEY) + ".");
    }

    private static void createLookupIndex(CommandInvocation call) {
        String name = DerivedTableAdmin.getIndexTableName(call.get(NAME), call.get(KEY));
        registerDerivedTable(call, name, DerivedTableSpec.Kind.INDEX)
                .writeLine("Lookups in " + call.get(NAME) + " by " + call.get(KEY)
                        + " are routed to the shards that store the rows.");
    }

    private static ResultWriter registerDerivedTable(CommandInvocation call, String name, DerivedTableSpec.Kind kind) {
        AtomicLong rowCount = new AtomicLong();
        LongConsumer progress = ProgressLine.createRowCounter(call.getStderr(), "backfill", rowCount);
        Supplier<DerivedTableMaintenance> startBackfill = () -> {
            call.setResumeHint("Run the command again to finish, or 'table remove " + name + "' to cancel.");
            return call.getDataSource(false).createDerivedTableMaintenance();
        };
        Topology topology = call.createService(DerivedTableAdmin::new)
                .createDerivedTable(call.get(NAME), name, call.get(KEY), kind, startBackfill, progress);
        return call.getOutput()
                .writeField("epoch", topology.getEpoch())
                .writeField("table", name)
                .writeField("rowsFilled", rowCount.get());
    }
}
