package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.flag;
import static io.ringshift.shell.cli.OptionSpec.option;
import static io.ringshift.shell.cli.OptionSpec.textArgument;
import static io.ringshift.shell.cli.OptionSpec.textOption;

import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotEncodedIdColumn;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import java.math.BigInteger;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

final class TableCommands {
    private static final OptionSpec<String> NAME =
            textArgument("NAME", "the table").withValueHint(ClusterNameProvider.HOME_TABLES);
    private static final OptionSpec<String> KEY = textOption("--key", "COLUMN", "the shard key column")
            .withValueHint(ClusterNameProvider.createColumnHint(NAME));
    private static final OptionSpec<String> BROADCAST = flag("--broadcast", "keep a full copy on every shard");
    private static final OptionSpec<FixedShardingLayout> MODULO = option(
            "--modulo",
            "SHARD,...",
            "the table is already sharded, by key modulo over these shards",
            FixedShardingLayout::modulo);
    private static final OptionSpec<FixedShardingLayout> RANGE = option(
            "--range",
            "SHARD,BOUND,SHARD,...",
            "the table is already sharded by range; a bound is the next shard's first key",
            FixedShardingLayout::range);
    private static final OptionSpec<String> GUARD_TRIGGERS =
            flag("--guard-triggers", "rewrite its triggers so that they do not fire for rows that move");
    private static final OptionSpec<String> UNIQUE_PER_SHARD = textOption(
                    "--unique-per-shard", "INDEX", "accept that this unique key is enforced only within each shard")
            .repeatable();

    private static final OptionSpec<String> SLOT_ID = textOption(
                    "--slot-id",
                    "COLUMN",
                    "encode the slot in this column's new values, so that they route without the shard key")
            .withValueHint(ClusterNameProvider.createColumnHint(NAME));

    private TableCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of(
                                "table check",
                                "Show the issues that prevent sharding a table",
                                TableCommands::checkTable)
                        .accepting(NAME, KEY.required())
                        .example("orders --key user_id"),
                CommandSpec.of("table add", "Register a table as sharded or broadcast", TableCommands::addTable)
                        .accepting(NAME, KEY, BROADCAST, GUARD_TRIGGERS, UNIQUE_PER_SHARD, SLOT_ID, MODULO, RANGE)
                        .rule(TableCommands::requireOneKind)
                        .example("orders --key user_id"),
                CommandSpec.of(
                                "table remove",
                                "Unregister a table, which makes it an unsharded table of the home shard",
                                TableCommands::removeTable)
                        .accepting(NAME.withValueHint(ClusterNameProvider.TABLES))
                        .example("orders"),
                CommandSpec.of("table list", "List the registered tables", TableCommands::listTables));
    }

    private static void requireOneKind(Arguments args) {
        Arguments.rejectIf(
                args.has(KEY) == args.has(BROADCAST), "'table add' needs either --key COLUMN or --broadcast.");
        Arguments.rejectIf(
                args.has(BROADCAST) && (args.has(GUARD_TRIGGERS) || args.has(UNIQUE_PER_SHARD) || args.has(SLOT_ID)),
                "--guard-triggers, --unique-per-shard and --slot-id require --key. Remove them when"
                        + " using --broadcast.");
        long otherOptionCount = Stream.of(BROADCAST, GUARD_TRIGGERS, UNIQUE_PER_SHARD, SLOT_ID, MODULO, RANGE)
                .filter(args::has)
                .count();
        Arguments.rejectIf(
                findLayout(args).isPresent() && otherOptionCount > 1,
                "--modulo or --range can be combined only with --key.");
    }

    private static Optional<FixedShardingLayout> findLayout(Arguments args) {
        return args.find(MODULO).or(() -> args.find(RANGE));
    }

    private static void checkTable(CommandInvocation call) {
        String name = call.get(NAME);
        List<ValidationIssue> findings = call.createService(TableAdmin::new).check(name, call.get(KEY));
        boolean ok = findings.stream().noneMatch(finding -> finding.severity() == ValidationIssue.Severity.BLOCKS_ADD);
        ResultWriter out = call.getOutput().writeField("table", name).writeField("ok", ok);
        Consumer<Object> items = out.beginArray("findings");
        for (ValidationIssue finding : findings) {
            items.accept(JsonFields.of("severity", finding.severity())
                    .and("problem", finding.problem())
                    .and("remedy", finding.remedy()));
            String heading = switch (finding.severity()) {
                case BLOCKS_ADD -> "Before 'table add': ";
                case BLOCKS_MOVE -> "Before a rebalance: ";
                case INFORMATION -> "Note: ";
            };
            out.writeLine(heading + finding.problem() + "\n  " + finding.remedy());
        }
        if (!ok) {
            throw RingshiftException.refused(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    "The table " + name + " cannot be registered. Apply the fix listed with each finding.");
        }
        out.writeLine("The table " + name + " can be registered with the shard key " + call.get(KEY) + ".");
    }

    private static void addTable(CommandInvocation call) {
        String name = call.get(NAME);
        TableAdmin.Registration request = new TableAdmin.Registration(
                name,
                call.getOrNull(KEY),
                call.has(GUARD_TRIGGERS),
                call.getAll(UNIQUE_PER_SHARD),
                call.getOrNull(SLOT_ID),
                findLayout(call).orElse(null));
        Topology topology = call.createService(TableAdmin::new).register(request, call::confirm, call::printMessage);
        TableRule table = topology.getTable(name);
        call.getOutput()
                .writeField("epoch", topology.getEpoch())
                .writeField("table", toJsonFields(table))
                .writeLine("The table " + name + " is "
                        + (table.isSharded()
                                ? "sharded by " + table.requireShardKey().column() + describeLayout(table)
                                : "broadcast")
                        + ".");
    }

    private static String describeLayout(TableRule table) {
        FixedShardingLayout layout = table.layout();
        return layout == null
                ? ""
                : (layout.isModulo() ? ", modulo over " : ", in ranges over ")
                        + TextFormatter.formatCount(layout.shards().size(), "shard");
    }

    private static void removeTable(CommandInvocation call) {
        String name = call.get(NAME);
        TableAdmin.TableRemoval removal = call.createService(TableAdmin::new).remove(name, call::confirm);
        call.getOutput()
                .writeField("epoch", removal.topology().getEpoch())
                .writeField("removed", removal.rule() != null)
                .writeLine("The table " + name + describeRemoval(removal.rule()));
    }

    private static String describeRemoval(@Nullable TableRule rule) {
        if (rule == null || rule.isDerived()) {
            return rule == null ? " is not registered." : " was dropped.";
        }
        return " is no longer registered. No row has changed."
                + (rule.isRenamed()
                        ? " On the shards its name is " + rule.storedName() + ", not " + rule.name() + "."
                        : "");
    }

    private static void listTables(CommandInvocation call) {
        List<TableRule> rules = TableAdmin.getVisibleTables(call.getStore().read());
        call.getOutput().writeArray("tables", rules, TableCommands::toJsonFields);
        TablePrinter table = call.getOutput().createTable("TABLE", "KEY", "AUTO ID", "UNIQUE PER SHARD", "NOTE");
        for (TableRule rule : rules) {
            ShardKey key = rule.key();
            AutoIncrementColumn id = rule.autoId();
            table.addRow(
                    rule.name(),
                    key == null
                            ? "(broadcast)"
                            : key.column() + " (" + TextFormatter.formatEnum(key.type()) + ")" + describeLayout(rule),
                    id == null ? "" : id.column(),
                    String.join(", ", rule.uniquePerShard()),
                    Stream.of(rule.isRenamed() ? "stored as " + rule.storedName() : "", formatNote(rule))
                            .filter(note -> !note.isEmpty())
                            .collect(Collectors.joining("; ")));
        }
        table.flush();
    }

    private static String formatNote(TableRule rule) {
        SlotEncodedIdColumn id = rule.slotId();
        if (rule.isDerived()) {
            return TextFormatter.formatEnum(rule.requireDerivedTableSpec().kind()) + " of "
                    + rule.requireDerivedTableSpec().source()
                    + (rule.requireDerivedTableSpec().backfilled() ? "" : ", not backfilled");
        }
        return id != null
                ? id.column() + " encodes the slot from " + id.floor()
                : rule.isSharded() || rule.derivedTableSpec() != null ? "" : "read-only";
    }

    private static JsonFields toJsonFields(TableRule rule) {
        ShardKey key = rule.key();
        AutoIncrementColumn id = rule.autoId();
        FixedShardingLayout layout = rule.layout();
        DerivedTableSpec derivedTableSpec = rule.derivedTableSpec();
        return JsonFields.of("name", rule.name())
                .and("stored", rule.storedName())
                .and("broadcast", key == null)
                .and("key", key == null ? null : key.column())
                .and("keyType", key == null ? null : key.type())
                .and("autoId", id == null ? null : id.column())
                .and("uniquePerShard", rule.uniquePerShard())
                .and("slotId", rule.slotId() == null ? null : rule.slotId().column())
                .and(
                        "feed",
                        derivedTableSpec == null
                                ? null
                                : JsonFields.of("kind", derivedTableSpec.kind())
                                        .and("source", derivedTableSpec.source())
                                        .and("filled", derivedTableSpec.backfilled()))
                .and(
                        "layout",
                        layout == null
                                ? null
                                : JsonFields.of("shards", layout.shards())
                                        .and(
                                                "bounds",
                                                layout.bounds().stream()
                                                        .map(BigInteger::toString)
                                                        .toList()));
    }
}
