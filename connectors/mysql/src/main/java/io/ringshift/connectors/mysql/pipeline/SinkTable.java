package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowRejectedException;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/** One table of a {@link TableSink}. Rows and keys use the column layout of its mapping. Thread-safe. */
public interface SinkTable {
    TableMapping getMapping();

    boolean isEmpty();

    /**
     * Bulk-inserts rows whose keys are not in the table.
     *
     * @throws RowRejectedException if a row is invalid, or its key already exists
     */
    void insertRows(List<Row> rows);

    /**
     * Deletes the keys in {@code deleted}, then upserts {@code rows}, in one transaction per server.
     *
     * @param relocatedKeys the keys of the rows that may now belong to a different physical table
     * @throws RowRejectedException if a value is invalid, or a row violates a unique key of a row with a different key
     */
    void applyChanges(Collection<RowKey> deleted, List<Row> rows, Set<RowKey> relocatedKeys);

    /** Whether {@code before} and {@code after} belong to different physical tables. */
    default boolean isRelocated(Row before, Row after) {
        return false;
    }

    List<Row> readRows(Collection<RowKey> keys);

    /** Returns the subset of {@code keys} that exist in the table. */
    List<RowKey> findExistingKeys(Collection<RowKey> keys);

    /** Returns the subset of {@code keys} whose rows the job did not write and must not modify. */
    default List<RowKey> findOutOfScopeKeys(Collection<RowKey> keys) {
        return List.of();
    }

    /** The keys of the rows that share a unique value with {@code row}. */
    List<RowKey> findConflictingKeys(Row row);

    /** Passes the keys of all rows in the job's scope to {@code keys}, in batches, without holding a lock. */
    void forEachKey(Consumer<List<RowKey>> keys);

    /** Starts a comparison by digests, if this table's server can hash its rows exactly as {@code source} does. */
    default Optional<DigestScan> startDigestScan(MysqlEndpoint source) {
        return Optional.empty();
    }
}
