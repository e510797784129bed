package io.ringshift.outbox;

import com.google.common.cache.CacheBuilder;
import com.google.common.cache.CacheLoader;
import com.google.common.cache.LoadingCache;
import io.ringshift.cluster.RoutingScope;
import java.sql.Connection;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;

/** Reads the messages that triggers have enqueued on a transaction's connections, page by page. */
final class TriggerMessageReader {
    static final int PAGE_SIZE = 1000;

    /** The last sequence number that each server connection's earlier transactions have enqueued in each outbox table. */
    private static final LoadingCache<Connection, Map<OutboxTableKey, SequenceOffset>> SHARED_OFFSETS =
            CacheBuilder.newBuilder().weakKeys().build(CacheLoader.from(() -> new ConcurrentHashMap<>()));

    /** Reads at a commit, and so moves the offsets from which each connection's next transaction starts. */
    static final TriggerMessageReader FINAL = new TriggerMessageReader(SHARED_OFFSETS::getUnchecked);

    private final Function<Connection, Map<OutboxTableKey, SequenceOffset>> offsetsByConnection;

    /** One connection serves all the shards of its server, and each of their tables has its own sequence. */
    private record OutboxTableKey(String shard, boolean home) {}

    /** Valid for one epoch, because a slot move may recreate the table. */
    private record SequenceOffset(long epoch, long seq) {}

    @FunctionalInterface
    interface PageConsumer {
        /** {@code table} is the derived table that {@code messages} are for. */
        void accept(OutboxSqlExecutor.ShardContext source, String table, List<OutboxRecord> messages);
    }

    private TriggerMessageReader(Function<Connection, Map<OutboxTableKey, SequenceOffset>> offsetsByConnection) {
        this.offsetsByConnection = offsetsByConnection;
    }

    /** Returns a reader with offsets of its own, so that {@link #FINAL} reads the same messages again. */
    static TriggerMessageReader createProvisional() {
        Map<Connection, Map<OutboxTableKey, SequenceOffset>> offsets = new HashMap<>();
        return new TriggerMessageReader(connection ->
                offsets.computeIfAbsent(connection, key -> new HashMap<>(SHARED_OFFSETS.getUnchecked(key))));
    }

    /** {@code written} has the scopes that the transaction has written: slots, unsharded tables, or both. */
    void readNew(OutboxSqlExecutor transaction, List<RoutingScope> written, PageConsumer consumer) {
        for (RoutingScope scope : written) {
            transaction.run(scope, true, context -> readShard(context, scope, consumer));
        }
    }

    private void readShard(OutboxSqlExecutor.ShardContext context, RoutingScope scope, PageConsumer consumer) {
        OutboxTableKey outboxTable = new OutboxTableKey(context.getShard().name(), scope.equals(RoutingScope.HOME));
        Map<OutboxTableKey, SequenceOffset> offsets =
                offsetsByConnection.apply(context.shardConnection().connection());
        long epoch = context.topology().getEpoch();
        SequenceOffset offset = offsets.get(outboxTable);
        long seq = offset != null && offset.epoch() == epoch ? offset.seq() : 0;
        LongSummaryStatistics seqStats;
        do {
            Map<String, List<OutboxRecord>> page = OutboxTable.readTriggerMessages(context, scope, seq, PAGE_SIZE);
            page.forEach((destination, messages) -> OutboxTables.parseTableName(destination)
                    .ifPresent(table -> consumer.accept(context, table, messages)));
            seqStats = page.values().stream()
                    .flatMap(List::stream)
                    .mapToLong(OutboxRecord::seq)
                    .summaryStatistics();
            seq = Math.max(seq, seqStats.getMax());
        } while (seqStats.getCount() == PAGE_SIZE);
        // Under a filter, the transaction may come to the same connection again for other slots.
        if (context.shardConnection().filter() == null) {
            offsets.put(outboxTable, new SequenceOffset(epoch, seq));
        }
    }
}
