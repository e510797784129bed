package io.ringshift.connectors.mysql.sink;

import com.google.common.base.CharMatcher;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.ringshift.connectors.mysql.endpoint.ChunkScanner;
import io.ringshift.connectors.mysql.endpoint.FencedMysqlWriter;
import io.ringshift.connectors.mysql.endpoint.LogicalTable;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.pipeline.DigestScan;
import io.ringshift.connectors.mysql.pipeline.SinkTable;
import io.ringshift.connectors.mysql.row.RowCodec;
import io.ringshift.connectors.mysql.row.RowWriter;
import io.ringshift.connectors.mysql.row.ValueNormalizer;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.connectors.mysql.transform.TransformQuery;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.Index;
import io.ringshift.mysql.KeyRange;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowRejectedException;
import io.ringshift.replication.RowSource;
import io.ringshift.ring.RingshiftException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A MySQL target table, on one server or sharded across several. */
public final class MysqlSinkTable implements SinkTable {

    /** Errors for a value: NULL where none is allowed, bad JSON or geometry, a failed CHECK, no partition. */
    private static final Set<Integer> INVALID_VALUE_ERROR_CODES =
            Set.of(1048, 1264, 1292, 1366, 1406, 1416, 1526, 3140, 3141, 3157, 3643, 3819, 3854, 3988);

    private final MysqlEndpoint endpoint;
    private final FencedMysqlWriter writer;
    private final LogicalTable logicalTable;
    private final List<MysqlColumnBinding> bindings;
    private final TableMapping mapping;
    private final RowCodec format;
    private final RowKeySqlBuilder keys;
    private final RowCodec keyFormat;

    /** The key, and then the columns that the job does not write. */
    private final RowCodec unmappedFormat;

    /** Index of the sharding column in a row; -1 if there is none. */
    private final int shardKeyIndex;

    /** SQL predicate that selects the rows within the job's scope. */
    private final String scopeFilter;

    MysqlSinkTable(
            MysqlEndpoint endpoint, FencedMysqlWriter writer, LogicalTable logicalTable, TargetTablePlan tablePlan) {
        TableDefinition table = logicalTable.definition();
        this.endpoint = endpoint;
        this.writer = writer;
        this.logicalTable = logicalTable;
        this.bindings = tablePlan.outputs().stream()
                .filter(output -> !table.getColumn(output.name()).isGenerated())
                .map(output -> MysqlColumnBinding.of(
                        tablePlan,
                        output.type(),
                        table.getColumn(output.name()),
                        ValueNormalizer.isText(output.type())
                                && output.name().equalsIgnoreCase(logicalTable.shardingColumn())))
                .toList();
        this.mapping = new TableMapping(
                tablePlan,
                bindings.stream().map(MysqlColumnBinding::from).toList(),
                table.findIdentityIndex().orElseThrow().getColumnNames(),
                true);
        this.format = new RowCodec(bindings.stream().map(MysqlColumnBinding::to).toList(), false);
        this.keys = new RowKeySqlBuilder(table)
                .mapColumns(column ->
                        bindings.get(mapping.indexOfColumn(column.name())).to());
        this.keyFormat = new RowCodec(keys.getColumns(), false);
        this.unmappedFormat = new RowCodec(
                Stream.concat(
                                keys.getColumns().stream(),
                                table.getWritableColumns().stream()
                                        .filter(column -> mapping.indexOfColumn(column.name()) < 0))
                        .toList(),
                false);
        this.shardKeyIndex = logicalTable.shardingColumn() == null
                ? -1
                : mapping.indexOfColumn(
                        tablePlan.getOutput(logicalTable.shardingColumn()).name());
        this.scopeFilter = Objects.requireNonNullElse(tablePlan.spec().reverseFilter(), TransformQuery.NO_FILTER);
    }

    @Override
    public TableMapping getMapping() {
        return mapping;
    }

    @Override
    public boolean isEmpty() {
        return select(keyFormat, List.of("TRUE"), " LIMIT 1").isEmpty();
    }

    @Override
    public void insertRows(List<Row> rows) {
        endpoint.retryOnTopologyChange(() -> {
            Map<PhysicalTable, List<Row>> rowsByTable =
                    groupRowsByTable(logicalTable.placement().get(), rows);
            write(
                    rowsByTable.keySet(),
                    (physicalTable, connection) -> createRowWriter(physicalTable, connection)
                            .bulkInsert(RowSource.of(rowsByTable.getOrDefault(physicalTable, List.of()))));
            return true;
        });
        // Servers cannot enforce key uniqueness across shards. Of two rows with the same key, the writer of the later
        // one reads both.
        if (!logicalTable.hasGloballyUniqueKey()
                && !mapping.isOneToOne()
                && findExistingKeys(mapping.extractKeys(rows)).size() > rows.size()) {
            throw RowRejectedException.ofDuplicateKey();
        }
    }

    @Override
    public void applyChanges(Collection<RowKey> deleted, List<Row> rows, Set<RowKey> relocatedKeys) {
        endpoint.retryOnTopologyChange(() -> {
            LogicalTable.Placement placement = logicalTable.placement().get();
            Map<PhysicalTable, List<Row>> rowsByTable = groupRowsByTable(placement, rows);
            Set<RowKey> keysToRelocate = logicalTable.hasGloballyUniqueKey() ? Set.of() : relocatedKeys;
            Map<RowKey, Row> preservedValues =
                    readUnmappedValues(rows, Sets.union(keysToRelocate, Set.copyOf(deleted)));
            write(
                    deleted.isEmpty() && keysToRelocate.isEmpty()
                            ? rowsByTable.keySet()
                            : Stream.concat(placement.physicalTables().stream(), placement.copies().stream())
                                    .toList(),
                    (physicalTable, connection) -> {
                        List<Row> tableRows = rowsByTable.getOrDefault(physicalTable, List.of());
                        Set<RowKey> tableKeys = keysToRelocate.isEmpty() && preservedValues.isEmpty()
                                ? Set.of()
                                : Set.copyOf(mapping.extractKeys(tableRows));
                        Set<RowKey> keysToDelete = new HashSet<>(Sets.difference(keysToRelocate, tableKeys));
                        keysToDelete.addAll(deleted);
                        if (keys.getColumns().stream().anyMatch(ValueNormalizer::isText)) {
                            // Under the column's collation, another row's key can compare equal to one of these.
                            keysToDelete.retainAll(findExistingKeysIn(connection, physicalTable, keysToDelete));
                        }
                        keys.delete(connection, physicalTable.table(), keysToDelete, physicalTable.buildSlotFilter(""));
                        Set<RowKey> reinsertedKeys =
                                new HashSet<>(Sets.intersection(preservedValues.keySet(), tableKeys));
                        reinsertedKeys.removeAll(findExistingKeysIn(connection, physicalTable, reinsertedKeys));
                        createRowWriter(physicalTable, connection).upsertByBinaryKey(RowSource.of(tableRows));
                        reinsertedKeys.forEach(key -> restoreUnmappedValues(
                                connection, physicalTable, key, Objects.requireNonNull(preservedValues.get(key))));
                    });
            return true;
        });
    }

    private Set<RowKey> findExistingKeysIn(
            AdminConnection connection, PhysicalTable physicalTable, Collection<RowKey> requestedKeys) {
        return Set.copyOf(toKeys(select(connection, physicalTable, keyFormat, keys.buildMatchSql(requestedKeys), "")));
    }

    /** Reads the unmapped columns (those that the job does not write) of rows that may be deleted and reinserted. */
    private Map<RowKey, Row> readUnmappedValues(List<Row> rows, Set<RowKey> keysToPreserve) {
        if (unmappedFormat.getColumns().size() == keys.getColumns().size() || keysToPreserve.isEmpty()) {
            return Map.of();
        }
        List<RowKey> preservedKeys = mapping.extractKeys(rows).stream()
                .filter(keysToPreserve::contains)
                .toList();
        return select(unmappedFormat, keys.buildMatchSql(preservedKeys), "").stream()
                .collect(Collectors.toMap(mapping::toKeyFromKeyRow, row -> row, (one, other) -> one));
    }

    private void restoreUnmappedValues(
            AdminConnection connection, PhysicalTable physicalTable, RowKey key, Row values) {
        List<Column> columns = unmappedFormat.getColumns();
        // Naming every column keeps ON UPDATE CURRENT_TIMESTAMP from changing one.
        connection.update("UPDATE " + physicalTable.getQuotedName() + " SET "
                + IntStream.range(keys.getColumns().size(), columns.size())
                        .mapToObj(i -> columns.get(i).getQuotedName() + " = "
                                + columns.get(i).toLiteral(values.getValue(i)))
                        .collect(Collectors.joining(", "))
                + format.getColumns().stream()
                        .map(column -> ", " + column.getQuotedName() + " = " + column.getQuotedName())
                        .collect(Collectors.joining())
                + " WHERE " + keys.buildMatchSql(key));
    }

    /**
     * Locks the rows with the keys in {@code locked}, and writes the result of {@code decide} in the same transaction.
     * A null row is deleted. With {@code deleteBeforeInsert}, every other returned row is deleted and reinserted. Requires a single
     * physical table.
     */
    public void readModifyWrite(
            List<RowKey> locked,
            boolean deleteBeforeInsert,
            BiFunction<AdminConnection, Map<RowKey, Row>, Map<RowKey, @Nullable Row>> decide) {
        write(logicalTable.getPhysicalTables(), (physicalTable, connection) -> {
            Map<RowKey, Row> currentRows = Maps.uniqueIndex(
                    select(connection, physicalTable, format, keys.buildMatchSql(locked), " FOR UPDATE"),
                    mapping::extractKey);
            List<RowKey> deleted = new ArrayList<>();
            List<Row> replaced = new ArrayList<>();
            List<Row> added = new ArrayList<>();
            new TreeMap<>(decide.apply(connection, currentRows)).forEach((key, row) -> {
                if (currentRows.containsKey(key) && (row == null || deleteBeforeInsert)) {
                    deleted.add(key);
                }
                if (row != null) {
                    requireValidRow(row);
                    // An absent key is not locked, and only a plain INSERT detects a concurrently inserted row.
                    (currentRows.containsKey(key) && !deleteBeforeInsert ? replaced : added).add(row);
                }
            });
            keys.delete(connection, physicalTable.table(), deleted, "TRUE");
            createRowWriter(physicalTable, connection).upsertByBinaryKey(RowSource.of(replaced));
            createRowWriter(physicalTable, connection).insert(RowSource.of(added));
        });
    }

    private void requireValidRow(Row row) {
        for (int i = 0; i < bindings.size(); i++) {
            bindings.get(i).requireValidValue(row.getValue(i));
        }
    }

    private Map<PhysicalTable, List<Row>> groupRowsByTable(LogicalTable.Placement placement, List<Row> rows) {
        // Keyed by identity, because hashing a physical table hashes its slot set.
        IdentityHashMap<PhysicalTable, List<Row>> rowsByTable = new IdentityHashMap<>();
        for (Row row : rows) {
            requireValidRow(row);
            rowsByTable
                    .computeIfAbsent(resolvePhysicalTable(placement, row), physicalTable -> new ArrayList<>())
                    .add(row);
        }

        placement.copies().forEach(copy -> rowsByTable.put(copy, rows));
        return rowsByTable;
    }

    private PhysicalTable resolvePhysicalTable(LogicalTable.Placement placement, Row row) {
        if (shardKeyIndex < 0) {
            return placement.physicalTables().get(0);
        }
        byte[] value = row.getValue(shardKeyIndex);
        if (value == null) {
            throw RowRejectedException.ofInvalidValue("its shard key " + logicalTable.shardingColumn() + " is NULL");
        }
        try {
            return placement.tableResolver().apply(mapping.normalizeValue(shardKeyIndex, value));
        } catch (RingshiftException routingError) {
            throw RowRejectedException.ofInvalidValue(CharMatcher.is('.').trimTrailingFrom(routingError.getMessage()));
        }
    }

    private RowWriter createRowWriter(PhysicalTable physicalTable, AdminConnection connection) {
        return new RowWriter(
                connection,
                format,
                keys,
                physicalTable.table(),
                physicalTable.buildSlotFilter(physicalTable.getQuotedName() + "."),
                RowRejectedException::ofInvalidValue);
    }

    private void write(Collection<PhysicalTable> physicalTables, BiConsumer<PhysicalTable, AdminConnection> work) {
        try {
            writer.write(physicalTables, work);

        } catch (MysqlException e) {
            throw INVALID_VALUE_ERROR_CODES.contains(e.getSqlException().getErrorCode())
                    ? RowRejectedException.ofInvalidValue(CharMatcher.is('.')
                            .trimTrailingFrom(String.valueOf(e.getSqlException().getMessage())))
                    : e;
        }
    }

    @Override
    public boolean isRelocated(Row before, Row after) {
        return shardKeyIndex >= 0 && !Arrays.equals(before.getValue(shardKeyIndex), after.getValue(shardKeyIndex));
    }

    @Override
    public List<Row> readRows(Collection<RowKey> requestedKeys) {
        return select(format, keys.buildMatchSql(requestedKeys), "");
    }

    @Override
    public List<RowKey> findExistingKeys(Collection<RowKey> requestedKeys) {
        return toKeys(select(keyFormat, keys.buildMatchSql(requestedKeys), ""));
    }

    @Override
    public List<RowKey> findOutOfScopeKeys(Collection<RowKey> requestedKeys) {
        return scopeFilter.equals(TransformQuery.NO_FILTER)
                ? List.of()
                : toKeys(select(keyFormat, keys.buildMatchSql(requestedKeys), " AND " + scopeFilter + " IS NOT TRUE"));
    }

    @Override
    public List<RowKey> findConflictingKeys(Row row) {
        List<String> conditions = logicalTable.definition().indexes().stream()
                .filter(index -> index.unique()
                        && index.getColumnNames().stream().allMatch(column -> mapping.indexOfColumn(column) >= 0))
                .map(index -> index.parts().stream()
                        .map(part -> buildEqualitySql(part, row))
                        .collect(Collectors.joining(" AND ")))
                .toList();
        return toKeys(endpoint.retryOnTopologyChange(() -> {
            PhysicalTable table = resolvePhysicalTable(logicalTable.placement().get(), row);
            return endpoint.callWithRetry(
                    table.server(), connection -> select(connection, table, keyFormat, conditions, ""));
        }));
    }

    private String buildEqualitySql(Index.Part part, Row row) {
        int position = mapping.indexOfColumn(part.column());
        Column column = format.getColumns().get(position);
        String value = column.toLiteral(row.getValue(position));
        return part.prefix() == 0
                ? column.getQuotedName() + " = " + value
                : "LEFT(" + column.getQuotedName() + ", " + part.prefix() + ") = LEFT(" + value + ", " + part.prefix()
                        + ")";
    }

    @Override
    public void forEachKey(Consumer<List<RowKey>> consumer) {
        ChunkScanner scanner = new ChunkScanner(endpoint, logicalTable, null);
        Stream.generate(() -> scanner.claimNextRange(Integer.MAX_VALUE))
                .takeWhile(Optional::isPresent)
                .forEach(step -> readKeys(step.orElseThrow().range(), consumer));
    }

    @Override
    public Optional<DigestScan> startDigestScan(MysqlEndpoint source) {
        List<Column> columns = format.getColumns().stream()
                .map(column -> logicalTable.definition().getColumn(column.name()))
                .toList();
        return DigestScan.start(
                mapping,
                source,
                new DigestScan.DigestedTable(endpoint, logicalTable, columns, scopeFilter),
                this::readKeys);
    }

    private void readKeys(KeyRange range, Consumer<List<RowKey>> consumer) {
        new ChunkScanner(endpoint, logicalTable, null)
                .readRange(
                        range,
                        connection -> keyFormat,
                        (rowFormat, table, condition) -> "SELECT " + rowFormat.buildSelectList() + " FROM " + table
                                + " WHERE " + condition + " AND " + scopeFilter,
                        rows -> consumer.accept(toKeys(rows)));
    }

    private List<RowKey> toKeys(List<Row> keyRows) {
        return keyRows.stream().map(mapping::toKeyFromKeyRow).toList();
    }

    private List<Row> select(RowCodec rowFormat, List<String> conditions, String sqlSuffix) {
        return conditions.isEmpty()
                ? List.of()
                : endpoint.queryEach(
                        logicalTable,
                        (connection, table) -> select(connection, table, rowFormat, conditions, sqlSuffix));
    }

    private static List<Row> select(
            AdminConnection connection,
            PhysicalTable physicalTable,
            RowCodec rowFormat,
            List<String> conditions,
            String sqlSuffix) {
        String prefix = "SELECT " + rowFormat.buildSelectList() + " FROM " + physicalTable.getQuotedName() + " WHERE ";
        List<Row> rows = new ArrayList<>();
        for (String condition : conditions) {
            rows.addAll(connection.queryList(
                    prefix + condition + " AND " + physicalTable.buildSlotFilter("") + sqlSuffix, rowFormat::read));
        }
        return rows;
    }
}
