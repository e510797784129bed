package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.argument;
import static io.ringshift.shell.cli.OptionSpec.flag;
import static io.ringshift.shell.cli.OptionSpec.textArgument;

import io.ringshift.admin.table.TableAdmin;
import io.ringshift.query.execute.ExplainResult;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import io.ringshift.worker.operation.SqlOperations;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Statements through the driver, with each shard's own account. */
final class SqlCommands {

    private static final OptionSpec<String> STATEMENT =
            argument("STATEMENT", "one SQL statement, in quotes", Function.identity());
    private static final OptionSpec<String> BEST_EFFORT =
            flag("--best-effort", "allow a write to several shard keys, which may commit on only some shards");

    private static final OptionSpec<String> TABLE =
            textArgument("NAME", "the table").withValueHint(ClusterNameProvider.HOME_TABLES);
    private static final OptionSpec<String> CHANGE = argument(
                    "CHANGE", "the clause after ALTER TABLE NAME, in quotes", Function.<String>identity())
            .optional();
    private static final OptionSpec<String> ABANDON =
            flag("--abandon", "abandon a schema change that was applied on only some shards");

    private SqlCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of("table alter", "Alter a table on every shard", SqlCommands::alterTable)
                        .accepting(TABLE, CHANGE, ABANDON)
                        .rejectIf(
                                args -> args.has(CHANGE) == args.has(ABANDON),
                                "'table alter' needs either a change in quotes or --abandon.")
                        .example("orders \"ADD COLUMN note TEXT\""),
                CommandSpec.of("sql", "Run a statement through the driver", SqlCommands::runSql)
                        .accepting(STATEMENT, BEST_EFFORT)
                        .example("\"SELECT COUNT(*) FROM orders\""),
                CommandSpec.of("explain", "Show how the driver would route a statement", SqlCommands::explainStatement)
                        .accepting(STATEMENT, BEST_EFFORT)
                        .example("\"SELECT * FROM orders WHERE user_id = 42\""));
    }

    private static void alterTable(CommandInvocation call) {
        String table = call.get(TABLE);
        if (call.has(ABANDON)) {
            abandonSchemaChange(call, table);
            return;
        }
        SqlOperations.Alteration done = createOperations(call)
                .alterTable(
                        table,
                        call.get(CHANGE),
                        planned -> call.confirm(
                                (planned.isResumed() ? "This resumes the pending schema change on " : "This runs on ")
                                        + TextFormatter.formatCount(planned.shardCount(), "shard") + ", sequentially: "
                                        + planned.sql()));
        call.getOutput()
                .writeField("table", table)
                .writeField("shards", done.shardCount())
                .writeLine("The table " + table + " was altered on "
                        + TextFormatter.formatCount(done.shardCount(), "shard") + ".");
    }

    private static void abandonSchemaChange(CommandInvocation call, String table) {
        boolean isPending = call.createService(TableAdmin::new).abandonSchemaChange(table, call::confirm);
        call.getOutput()
                .writeField("table", table)
                .writeField("abandoned", isPending)
                .writeLine(
                        isPending
                                ? "The schema change was abandoned."
                                : "No schema change of " + table + " is pending.");
    }

    private static SqlOperations createOperations(CommandInvocation call) {
        return new SqlOperations(call.getStore(), call.getDataSource(call.has(BEST_EFFORT)));
    }

    private static void runSql(CommandInvocation call) {
        ResultWriter out = call.getOutput();
        createOperations(call).execute(call.get(STATEMENT), new SqlOperations.ResultListener() {
            private Consumer<Object> items = item -> {};
            private TablePrinter table = out.createTable();

            @Override
            public void onColumns(List<String> labels) {
                items = out.writeField("columns", labels).beginArray("rows");
                table = out.createTable(labels.toArray(String[]::new));
            }

            @Override
            @SuppressWarnings("NullAway") // It does not read the annotation of a type argument from a class file.
            public void onRow(List<@Nullable String> values) {
                if (out.isJson()) {
                    items.accept(values);
                } else {
                    table.addRow(values.stream()
                            .map(value -> value == null ? "NULL" : value)
                            .toList());
                }
            }

            @Override
            public void onEndOfRows() {
                table.flush();
            }

            @Override
            public void onUpdateCount(long rowCount) {
                out.writeField("updated", rowCount).writeLine(TextFormatter.formatCount(rowCount, "row") + " updated.");
            }

            @Override
            public void onWarning(String message) {
                call.printMessage("Warning: " + message);
            }
        });
    }

    private static void explainStatement(CommandInvocation call) {
        ExplainResult route = createOperations(call).explain(call.get(STATEMENT));
        ResultWriter out = call.getOutput()
                .writeField("slots", route.slots())
                .writeField("fingerprint", route.fingerprint().id())
                .writeField("warnings", route.warnings());
        out.writeLine(
                route.parts().isEmpty()
                        ? "The driver applies this statement to its connection state, and sends it to no shard."
                        : (route.slots() == 0 ? "No sharded table" : TextFormatter.formatCount(route.slots(), "slot"))
                                + ", fingerprint " + route.fingerprint().id() + ":");
        Consumer<Object> items = out.beginArray("shards");
        for (ExplainResult.Part part : route.parts()) {
            items.accept(JsonFields.of("shard", part.shard()).and("sql", part.sql()));
            out.writeLine("  " + part.shard() + "  " + part.sql());
        }
        route.warnings().forEach(warning -> out.writeLine("warn  " + warning));
    }
}
