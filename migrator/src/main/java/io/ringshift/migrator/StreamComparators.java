package io.ringshift.migrator;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.checksum.ChecksumComparator;
import io.ringshift.migrator.job.SchemaCache;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.mysql.RowKey;
import io.ringshift.verify.Verifier;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;

/** The comparator of each table of each of some replication streams. */
final class StreamComparators {
    private static final int MAX_RANGE_THREADS = 16;
    private static final int KEY_THREADS = 8;

    private final Map<TableId, ChecksumComparator> comparators = new LinkedHashMap<>();
    private final Verifier<RowKey> verifier;

    private record TableId(String from, String to, String table) {
        TableId(ReplicationStream stream, ReplicatedTable table) {
            this(stream.from().name(), stream.to().name(), table.getName());
        }
    }

    /**
     * @param catchUp returns once a stream's target has applied everything that its source had committed
     * @param copyRows copies rows again from their owner
     */
    StreamComparators(
            AdminConnectionPool adminPool,
            SchemaCache schemas,
            List<ReplicationStream> streams,
            Predicate<String> tableFilter,
            Consumer<ReplicationStream> catchUp,
            ReplicationStream.KeyConsumer copyRows) {
        for (ReplicationStream stream : streams) {
            schemas.getTables(stream).stream()
                    .filter(table -> tableFilter.test(table.getName()))
                    .forEach(table -> comparators.put(
                            new TableId(stream, table),
                            new ChecksumComparator(
                                    table.getName(),
                                    table.getDefinition(),
                                    table.buildSlotFilter(stream.slots()),
                                    table.toComparedTable(adminPool, stream.from()),
                                    table.toComparedTable(adminPool, stream.to()),
                                    () -> catchUp.accept(stream),
                                    keys -> copyRows.accept(stream, table, keys))));
        }
        this.verifier =
                new Verifier<>(comparators.values(), Math.min(MAX_RANGE_THREADS, streams.size() + 1), KEY_THREADS);
    }

    Verifier<RowKey> getVerifier() {
        return verifier;
    }

    /** Has the verifier compare {@code keys} again, if it compares {@code table} of {@code stream}. */
    void recordChanges(ReplicationStream stream, ReplicatedTable table, Collection<RowKey> keys) {
        ChecksumComparator comparator = comparators.get(new TableId(stream, table));
        if (comparator != null) {
            keys.forEach(key -> verifier.recordChange(comparator, key));
        }
    }
}
