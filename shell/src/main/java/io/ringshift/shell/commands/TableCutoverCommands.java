package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.textArgument;

import io.ringshift.migrator.sync.SyncService;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The commands for the tables that a cutover leaves behind. */
final class TableCutoverCommands {
    private static final OptionSpec<String> NAME =
            textArgument("NAME", "the retired table").withValueHint(ClusterNameProvider.HOME_TABLES);
    private static final OptionSpec<Duration> FREEZE_TIMEOUT =
            RebalanceCommands.createFreezeTimeoutOption(SyncService.DEFAULT_FREEZE_TIMEOUT);

    private TableCutoverCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of(
                                "table align-names",
                                "Rename tables on the shards to the names that applications use",
                                TableCutoverCommands::alignNames)
                        .accepting(FREEZE_TIMEOUT)
                        .example("--budget 2s"),
                CommandSpec.of(
                                "table drop",
                                "Drop a table that a cutover has retired, on every shard",
                                TableCutoverCommands::dropTable)
                        .accepting(NAME)
                        .example("orders_v2"));
    }

    private static void alignNames(CommandInvocation call) {
        Map<String, String> storedNames = SyncCommands.createOperations(call).alignNames(call.get(FREEZE_TIMEOUT));
        call.getOutput()
                .writeArray(
                        "renamed",
                        storedNames.entrySet(),
                        names -> JsonFields.of("from", names.getValue()).and("to", names.getKey()))
                .writeLine("Every table has the same name on the shards as in the driver.");
    }

    private static void dropTable(CommandInvocation call) {
        String name = call.get(NAME);
        boolean dropped = SyncCommands.createSyncService(call)
                .dropRetiredTable(
                        name,
                        table -> call.confirm("This permanently drops the retired table " + name + " ("
                                + table.parts().stream()
                                        .map(part -> part.table() + " on "
                                                + part.shard().name())
                                        .collect(Collectors.joining(", "))
                                + "), with any rows and columns that its sync job did not copy."));
        call.getOutput()
                .writeField("table", name)
                .writeField("dropped", dropped)
                .writeLine(dropped ? "Dropped the table " + name + "." : "There is no table " + name + ".");
    }
}
