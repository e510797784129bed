package io.ringshift.migrator.sync;

import io.ringshift.connectors.mysql.endpoint.LogicalTable;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.endpoint.StandaloneEndpoint;
import io.ringshift.connectors.mysql.pipeline.SourceReader;
import io.ringshift.connectors.mysql.pipeline.StartOffsetResolver;
import io.ringshift.connectors.mysql.pipeline.TableSink;
import io.ringshift.connectors.mysql.row.ValueNormalizer;
import io.ringshift.connectors.mysql.sink.MysqlSinkDatabase;
import io.ringshift.connectors.mysql.transform.OutputColumn;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.connectors.mysql.transform.Transform;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncState;
import io.ringshift.replication.job.TableSpec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.RingshiftException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Plans reverse replication from a job's target to its source, and rejects it if it would alter or misplace a row. */
final class ReverseReplicationPlanner {
    private static final long MIN_ID_RANGE = 100_000;

    private final MysqlEndpoint source;
    private final MysqlEndpoint.TableCatalog catalog;
    private final List<TargetTablePlan> tablePlans;

    private ReverseReplicationPlanner(MysqlEndpoint source, List<TargetTablePlan> tablePlans) {
        this.source = source;
        this.catalog = source.readCatalog();
        this.tablePlans = tablePlans;
    }

    /** What {@link SyncState#prepareReversal} stores. {@code startOffsets} is read once writes have stopped. */
    record ReverseReplication(
            List<TableSpec> tables,
            Supplier<List<SourceOffset>> startOffsets,
            List<String> inputs,
            Map<String, List<String>> columns) {
        static final ReverseReplication NONE = new ReverseReplication(List.of(), List::of, List.of(), Map.of());
    }

    /** {@code tablePlans} are those of the current direction. */
    static ReverseReplication plan(SyncOwnership ownership, SyncEndpoints endpoints, List<TargetTablePlan> tablePlans) {
        MysqlEndpoint target = endpoints.mysqlTarget();
        if (target == null) {
            throw RingshiftException.refused(
                    ErrorCode.ROLLBACK_UNSUPPORTED,
                    "Reverse replication from " + ownership.getState().getSpec().to()
                            + " is not supported: the target must be MySQL. Pass --no-rollback to switch irreversibly.");
        }
        return new ReverseReplicationPlanner(endpoints.source(), tablePlans).planFrom(target, ownership);
    }

    private ReverseReplication planFrom(MysqlEndpoint target, SyncOwnership ownership) {
        SyncState state = ownership.getState();
        boolean swapsNames = state.getSpec().isWithinCluster();
        UnaryOperator<List<TableSpec>> renamed = tables ->
                swapsNames ? tables.stream().map(TableSpec::withSwappedNames).toList() : tables;
        List<TableSpec> tables = state.isSwitched()
                ? renamed.apply(state.getSpec().tables())
                : tablePlans.stream().map(this::planReverseTable).toList();
        List<TargetTablePlan> reversePlans = TargetTablePlan.of(tables, target);
        SourceReader rows = new SourceReader(target);
        try (TableSink reverseSink = new MysqlSinkDatabase(source, target, state)) {
            List<TableMapping> mappings = reversePlans.stream()
                    .map(plan -> reverseSink.open(plan, false).getMapping())
                    .toList();
            for (int i = 0; !state.isSwitched() && i < reversePlans.size(); i++) {
                rows.requireIndexedKey(mappings.get(i));
                requireLossless(
                        tablePlans.get(i), reversePlans.get(i).inputs().get(0).transform());
            }
            Function<TargetTablePlan, String> name =
                    plan -> swapsNames ? plan.spec().source() : plan.name();
            return new ReverseReplication(
                    renamed.apply(tables),
                    new StartOffsetResolver(ownership, target, mappings).prepare(),
                    reversePlans.stream()
                            .flatMap(plan -> plan.inputs().stream()
                                    .map(input -> SourceTableInput.id(input.logicalTable(), name.apply(plan))))
                            .toList(),
                    reversePlans.stream().collect(Collectors.toMap(name, TargetTablePlan::getColumnNames)));
        }
    }

    private TableSpec planReverseTable(TargetTablePlan tablePlan) {
        TableSpec spec = tablePlan.spec();
        String pattern = spec.target() == null ? tablePlan.name() : spec.source();
        List<LogicalTable> oldTables = StandaloneEndpoint.sortByNumber(catalog.find(pattern));
        if (spec.archive() || oldTables.size() != tablePlan.inputs().size()) {
            throw createRejection(
                    tablePlan,
                    spec.archive() ? "it is an archive (skip: delete)." : "several entries of 'tables' write to it.");
        }
        Set<String> ids = oldTables.stream().map(LogicalTable::id).collect(Collectors.toSet());
        if (tablePlans.stream()
                        .filter(other -> other.inputs().stream()
                                .anyMatch(input ->
                                        ids.contains(input.logicalTable().id())))
                        .count()
                > 1) {
            throw createRejection(tablePlan, "its source table is also replicated to another table.");
        }
        requireNoIdRanges(tablePlan, oldTables);
        SourceTableInput first = tablePlan.inputs().get(0);
        return new TableSpec(
                tablePlan.name(),
                pattern,
                spec.reverse() == null ? deriveReverseSelect(tablePlan, first) : spec.reverse(),
                false,
                null,
                List.of(),
                null,
                oldTables.size() == 1 ? null : findModuloColumn(tablePlan, oldTables),
                first.transform().filter(),
                source instanceof StandaloneEndpoint
                        ? oldTables.stream().map(LogicalTable::id).toList()
                        : List.of());
    }

    /**
     * A reverse-replicated row raises its table's AUTO_INCREMENT counter, which would then enter another table's ID
     * range.
     */
    private void requireNoIdRanges(TargetTablePlan tablePlan, List<LogicalTable> tables) {
        List<Long> counters = tables.stream()
                .map(table -> table.definition().nextAutoIncrement())
                .sorted()
                .toList();
        long rows = tables.stream()
                .mapToLong(table -> table.definition().estimatedRows())
                .sum();
        boolean hasDisjointRanges = IntStream.range(1, counters.size())
                .allMatch(i -> counters.get(i) - counters.get(i - 1) > Math.max(MIN_ID_RANGE, rows / counters.size()));
        if (counters.size() > 1 && hasDisjointRanges) {
            throw createRejection(
                    tablePlan,
                    "its source tables use disjoint AUTO_INCREMENT ranges, which new rows would cause"
                            + " to overlap.");
        }
    }

    /** A renamed or widened column maps back directly. A dropped column keeps its old values. */
    private static String deriveReverseSelect(TargetTablePlan tablePlan, SourceTableInput input) {
        Transform transform = input.transform();
        List<String> items = new ArrayList<>();
        for (Column column : input.getDefinition().getWritableColumns()) {
            Optional<OutputColumn> passThroughColumn = transform.findOutputByOrigin(column.name());
            if (passThroughColumn.isEmpty() && transform.isUsedInExpression(column.name())) {
                throw createRejection(
                        tablePlan,
                        "the source column " + column.name()
                                + " is used only in an expression. Add a 'reverse' select to the entry that"
                                + " computes the source columns from the target columns, and run 'sync create'"
                                + " again.");
            }
            passThroughColumn.ifPresent(
                    output -> items.add(SqlQuoting.quote(output.name()) + " AS " + column.getQuotedName()));
        }
        return "SELECT " + String.join(", ", items) + " FROM source";
    }

    /** The column by whose remainder the old tables are split: the one that the job names, or else the only one that fits. */
    private String findModuloColumn(TargetTablePlan tablePlan, List<LogicalTable> tables) {
        String configuredColumn = tablePlan.spec().modulo();
        FixedShardingLayout layout =
                new FixedShardingLayout(tables.stream().map(LogicalTable::id).toList(), List.of());
        List<String> candidates = tables.get(0).definition().columns().stream()
                .filter(column -> column.getTypeFamily() == ColumnTypeFamily.INTEGER
                        && (configuredColumn == null || configuredColumn.equalsIgnoreCase(column.name())))
                .filter(column -> tables.stream()
                        .allMatch(table -> source.call(
                                        table.referenceTable().server(),
                                        connection -> connection.queryString("SELECT 1 FROM "
                                                + table.referenceTable().getQuotedName() + " WHERE ("
                                                + layout.buildOwnershipSql(table.id(), column.getQuotedName())
                                                + ") IS NOT TRUE LIMIT 1"))
                                .isEmpty()))
                .map(Column::name)
                .toList();
        if (candidates.size() != 1) {
            throw createRejection(
                    tablePlan,
                    candidates.isEmpty()
                            ? (configuredColumn == null
                                            ? "the remainder of no column determines"
                                            : "the remainder of " + configuredColumn + " does not determine")
                                    + " which of its " + tables.size() + " source tables stores a row."
                            : "its source tables could be sharded by " + String.join(" or by ", candidates)
                                    + ". Specify the column with 'modulo: COLUMN', and run 'sync create' again.");
        }
        return candidates.get(0);
    }

    /** Queries each source for a row that does not round-trip through the select and the reverse select. */
    private void requireLossless(TargetTablePlan tablePlan, Transform reverseTransform) {
        if (tablePlan.spec().reverse() == null) {
            return;
        }
        for (SourceTableInput input : tablePlan.inputs()) {
            RowKeySqlBuilder keys = new RowKeySqlBuilder(input.getDefinition());
            List<String> rows = source.queryEach(
                    input.logicalTable(),
                    (connection, table) -> connection.queryList(
                            buildRoundTripSql(input, table, reverseTransform),
                            row -> keys.formatKey(RowKey.parse(row.getString(1))) + " of " + table));
            if (!rows.isEmpty()) {
                throw createRejection(
                        tablePlan,
                        "the reverse select does not reproduce the row " + rows.get(0)
                                + " exactly. Correct the select or the row.");
            }
        }
    }

    /** Returns a query for the key of the first row of {@code table} that the round trip changes. */
    private static String buildRoundTripSql(SourceTableInput input, PhysicalTable table, Transform reverseTransform) {
        StringJoiner selectList = new StringJoiner(", ");
        input.transform()
                .outputs()
                .forEach(output -> selectList.add(output.sql() + " AS " + SqlQuoting.quote(output.name())));
        StringJoiner equalitySql = new StringJoiner(" AND ").add(reverseTransform.filter());
        for (OutputColumn output : reverseTransform.outputs()) {
            Column column = input.getDefinition().getColumn(output.name());
            String originalAlias = SqlQuoting.quote("_ringshift_" + selectList.length());
            selectList.add(column.getQuotedName() + " AS " + originalAlias);
            UnaryOperator<String> exact = value -> ValueNormalizer.isText(column)
                    ? "CAST(CONVERT(" + value + " USING utf8mb4) AS BINARY)"
                    : "(" + value + ")";
            equalitySql.add(exact.apply(output.sql()) + " <=> " + exact.apply(originalAlias));
        }
        String keySql = new RowKeySqlBuilder(input.getDefinition()).buildKeyTextSql(table.getQuotedName());
        return "SELECT CONVERT(_ringshift_key USING ascii) FROM (SELECT " + selectList + ", " + keySql
                + " AS _ringshift_key FROM " + table.getQuotedName() + " WHERE " + table.buildSlotFilter("") + " AND "
                + input.transform().filter() + ") AS source WHERE (" + equalitySql + ") IS NOT TRUE LIMIT 1";
    }

    private static RingshiftException createRejection(TargetTablePlan tablePlan, String reason) {
        return RingshiftException.refused(
                ErrorCode.ROLLBACK_UNSUPPORTED,
                "Reverse replication from " + tablePlan.name() + " is not possible: " + reason
                        + " Pass --no-rollback to switch irreversibly.");
    }
}
