package io.ringshift.connectors.mysql.endpoint;

import io.ringshift.connectors.mysql.row.LargeRowLimiter;
import io.ringshift.connectors.mysql.row.RowCodec;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.KeyRange;
import io.ringshift.mysql.KeyRangeSplitter;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowSource;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Reads a logical table in key ranges, from the physical tables that currently hold its rows. Thread-safe. */
public final class ChunkScanner {
    private static final long CHUNK_BYTES = 12 << 20;

    private final MysqlEndpoint endpoint;
    private final LogicalTable logicalTable;
    private final RowKeySqlBuilder keys;
    private final KeyRangeSplitter rangeSplitter;

    /** {@code after} is the key at which an earlier scan ended, if one did. */
    public ChunkScanner(MysqlEndpoint endpoint, LogicalTable logicalTable, @Nullable RowKey after) {
        this(endpoint, logicalTable, after, KeyRange.computeChunkRowCount(logicalTable.definition()));
    }

    /** With ranges of {@code chunkRowCount} rows over all physical tables. */
    public ChunkScanner(MysqlEndpoint endpoint, LogicalTable logicalTable, @Nullable RowKey after, int chunkRowCount) {
        this.endpoint = endpoint;
        this.logicalTable = logicalTable;
        this.keys = new RowKeySqlBuilder(logicalTable.definition());
        // Ranges are split on the first physical table; each other table is assumed to have as many rows per range.
        int rows = Math.max(1, chunkRowCount / logicalTable.getPhysicalTables().size());
        this.rangeSplitter = new KeyRangeSplitter(
                logicalTable.referenceTable().table(),
                keys,
                rows,
                after == null ? null : new KeyRangeSplitter.NumberedRange(-1, new KeyRange(null, after)));
    }

    /** Claims the next unassigned key range; returns empty after the last one. */
    public Optional<KeyRangeSplitter.NumberedRange> claimNextRange(int maxRows) {
        PhysicalTable first = logicalTable.getPhysicalTables().get(0);
        return endpoint.callWithRetry(
                first.server(), connection -> rangeSplitter.next(connection, first.table(), maxRows));
    }

    /** Makes the query for a format's columns. {@code table} has an index hint after it. */
    public interface Query {
        String buildSql(RowCodec format, String table, String condition);
    }

    /**
     * Passes the rows of {@code range} to {@code chunks} in batches of a few megabytes. If slot ownership changes
     * during the read, the rows are emitted again.
     */
    public void readRange(
            KeyRange range, Function<AdminConnection, RowCodec> format, Query query, Consumer<List<Row>> chunks) {
        endpoint.retryOnTopologyChange(() -> {
            Chunk chunk = new Chunk(chunks);
            for (PhysicalTable physicalTable : logicalTable.getPhysicalTables()) {
                // Servers before 8.0.19 can measure a JSON value only by its text form.
                boolean hasJsonTable = endpoint.call(
                        physicalTable.server(),
                        connection -> connection.getFlavor().hasJsonTable());
                LargeRowLimiter.read(
                        logicalTable.definition().columns().stream()
                                .map(column -> !hasJsonTable && column.getTypeFamily() == ColumnTypeFamily.JSON
                                        ? column.withUnicodeConversion()
                                        : column)
                                .toList(),
                        guard -> endpoint.call(physicalTable.server(), connection -> {
                            RowCodec rowFormat = format.apply(connection);
                            return rowFormat.stream(
                                    connection,
                                    query.buildSql(
                                            rowFormat,
                                            physicalTable.getQuotedName() + " " + keys.buildIndexHint(),
                                            range.toSql(keys) + " AND " + physicalTable.buildSlotFilter("") + " AND "
                                                    + guard),
                                    chunk::fill);
                        }),
                        chunk::discardTableRows);
                chunk.finishTable();
            }
            chunk.flush();
            return true;
        });
    }

    private static final class Chunk {
        private final Consumer<List<Row>> consumer;
        private List<Row> rows = new ArrayList<>();
        private long bytes;
        private int completedRowCount;

        Chunk(Consumer<List<Row>> consumer) {
            this.consumer = consumer;
        }

        boolean fill(RowSource source) {
            for (Row row = source.next(); row != null; row = source.next()) {
                rows.add(row);
                bytes += row.estimateBytes();
                if (bytes >= CHUNK_BYTES) {
                    flush();
                }
            }
            return true;
        }

        void finishTable() {
            completedRowCount = rows.size();
        }

        void discardTableRows() {
            rows.subList(completedRowCount, rows.size()).clear();
        }

        void flush() {
            List<Row> batch = rows;
            rows = new ArrayList<>();
            bytes = 0;
            completedRowCount = 0;
            if (!batch.isEmpty()) {
                consumer.accept(batch);
            }
        }
    }
}
