package io.ringshift.connectors.mysql.pipeline;

import com.google.common.collect.Maps;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.row.RowCodec;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.Transform;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.KeyRangeSplitter;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Reads the current rows of a job's sources, transformed. */
public record SourceReader(MysqlEndpoint endpoint) {
    /** An application that moves a row from one source to another can have it in both for a moment. */
    static final int MAX_COLLISION_ATTEMPTS = 4;

    static final long COLLISION_RETRY_MILLIS = 250;

    private static final int MAX_CONCURRENT_TABLES = 4;
    private static final int MAX_CONCURRENT_RANGES = 2;

    /** Up to this row count, a table without an index on the target's key may be fully scanned. */
    private static final long MAX_SCANNED_ROWS = 100_000;

    /** A row, and the table that it comes from. */
    public record SourceRow(SourceTableInput input, PhysicalTable physicalTable, Row row) {}

    /** Passes every row to {@code chunks}, from several threads. */
    public void readAll(TableMapping mapping, Consumer<List<Row>> chunks) {
        ParallelTasks.runRoundRobin(
                mapping.getInputs().stream()
                        .map(input -> new InputSource(endpoint, mapping, input, null))
                        .toList(),
                MAX_CONCURRENT_RANGES,
                source -> {
                    Optional<KeyRangeSplitter.NumberedRange> step = source.claimChunk(Integer.MAX_VALUE);
                    step.ifPresent(next -> source.readRange(next.range(), chunks));
                    return step.isPresent();
                });
    }

    public List<Row> readFirstRows(TableMapping mapping, int count) {
        return select(mapping, mapping::createRowCodec, transform -> List.of("TRUE LIMIT " + count)).stream()
                .map(SourceRow::row)
                .limit(count)
                .toList();
    }

    /** Returns the source rows grouped by target key. Several rows for one key are a collision. */
    Map<RowKey, List<SourceRow>> find(TableMapping mapping, Collection<RowKey> keys) {
        return select(mapping, mapping::createRowCodec, matchKeys(mapping, keys)).stream()
                .collect(Collectors.groupingBy(found -> mapping.extractKey(mapping.requireConvertedText(found.row()))));
    }

    /**
     * Reads the source rows for {@code keys}, at least as recent as the binlogs. Fails if two rows have the same key.
     */
    public Map<RowKey, SourceRow> readCurrentRows(TableMapping mapping, Collection<RowKey> keys) {
        waitUntilLoggedRowsVisible(mapping);
        Map<RowKey, List<SourceRow>> found = new HashMap<>(find(mapping, keys));
        for (int attempt = 1; ; attempt++) {
            List<RowKey> collidingKeys = List.copyOf(
                    Maps.filterValues(found, rows -> rows.size() > 1).keySet());
            if (collidingKeys.isEmpty()) {
                return Maps.transformValues(found, rows -> rows.get(0));
            }
            if (attempt == MAX_COLLISION_ATTEMPTS) {
                RowKey key = Collections.min(collidingKeys);
                List<SourceRow> rows = Objects.requireNonNull(found.get(key));
                throw RingshiftException.failed(
                        ErrorCode.KEY_COLLISION,
                        "Two rows, in " + rows.get(0).physicalTable() + " and in "
                                + rows.get(1).physicalTable() + ", have the key "
                                + mapping.formatKey(key) + " of " + mapping.getName()
                                + ", and neither was overwritten. Change or delete one of them, or give the target"
                                + " a key that distinguishes them.");
            }
            ParallelTasks.sleep(COLLISION_RETRY_MILLIS);
            collidingKeys.forEach(found::remove);
            found.putAll(find(mapping, collidingKeys));
        }
    }

    Set<RowKey> findExistingKeys(TableMapping mapping, Collection<RowKey> keys) {
        RowCodec format = new RowCodec(mapping.getKeySqlBuilder().getColumns(), false);
        return select(mapping, connection -> format, matchKeys(mapping, keys)).stream()
                .map(found -> mapping.toKeyFromKeyRow(found.row()))
                .collect(Collectors.toSet());
    }

    private static Function<Transform, List<String>> matchKeys(TableMapping mapping, Collection<RowKey> keys) {
        return transform -> mapping.getKeySqlBuilder().buildMatchSql(keys, transform::getExpressionSql);
    }

    private List<SourceRow> select(
            TableMapping mapping,
            Function<AdminConnection, RowCodec> format,
            Function<Transform, List<String>> conditions) {
        return endpoint.retryOnTopologyChange(() -> {
            Queue<SourceRow> rows = new ConcurrentLinkedQueue<>();
            ParallelTasks.forEach(
                    mapping.getInputs().stream()
                            .flatMap(input -> input.logicalTable().getPhysicalTables().stream()
                                    .map(physicalTable -> Map.entry(input, physicalTable)))
                            .toList(),
                    MAX_CONCURRENT_TABLES,
                    each -> {
                        PhysicalTable physicalTable = each.getValue();
                        for (String condition : conditions.apply(each.getKey().transform())) {
                            rows.addAll(endpoint.callWithRetry(physicalTable.server(), connection -> {
                                RowCodec codec = format.apply(connection);
                                return connection.queryList(
                                        buildQuery(each.getKey(), codec, physicalTable, condition),
                                        row -> new SourceRow(each.getKey(), physicalTable, codec.read(row)));
                            }));
                        }
                    });
            return List.copyOf(rows);
        });
    }

    private static String buildQuery(
            SourceTableInput input, RowCodec format, PhysicalTable physicalTable, String condition) {
        String ownedCondition = physicalTable.buildSlotFilter("") + " AND " + condition;
        return input.transform().buildQuery(format, "", physicalTable.getQuotedName(), ownedCondition);
    }

    /**
     * Waits until every transaction in the binlogs of the sources of {@code mapping} is visible to reads, which lag the
     * binlog briefly.
     */
    public void waitUntilLoggedRowsVisible(TableMapping mapping) {
        endpoint.retryOnTopologyChange(() -> ParallelTasks.map(
                mapping.getInputs().stream()
                        .flatMap(input -> input.logicalTable().getPhysicalTables().stream())
                        .map(PhysicalTable::server)
                        .distinct()
                        .toList(),
                server -> endpoint.callWithRetry(server, connection -> {
                    JobMetadataTables.commitMarker(connection, server.name());
                    return true;
                })));
    }

    /** Rejects a large source table in which a lookup by the target's key, which verification needs, is a full scan. */
    public void requireIndexedKey(TableMapping mapping) {
        List<Row> sample = readFirstRows(mapping, 1);
        for (SourceTableInput input : mapping.getInputs()) {
            PhysicalTable physicalTable = input.getReferenceTable();
            if (sample.isEmpty() || input.getDefinition().estimatedRows() <= MAX_SCANNED_ROWS) {
                continue;
            }
            String condition = matchKeys(mapping, mapping.extractKeys(sample))
                    .apply(input.transform())
                    .get(0);
            String query = buildQuery(input, new RowCodec(mapping.getColumns(), false), physicalTable, condition);
            List<Long> scannedRowCounts = endpoint.call(
                    physicalTable.server(),
                    connection -> connection.queryList(
                            connection.getFlavor().getExplainSql() + query, row -> row.getLong("rows")));
            if (scannedRowCounts.stream().anyMatch(rowCount -> rowCount > MAX_SCANNED_ROWS)) {
                String keySql = mapping.getKeySqlBuilder().getColumns().stream()
                        .map(column ->
                                input.transform().getOutput(column.name()).sql())
                        .collect(Collectors.joining(", "));
                throw RingshiftException.refused(
                        ErrorCode.UNSUPPORTED_SCHEMA,
                        "No index of " + physicalTable + " supports a lookup by the key of " + mapping.getName()
                                + ", which is (" + keySql
                                + "). Add an index on that key, or include the source's key in the target's key.");
            }
        }
    }
}
