package io.ringshift.query.schema;

import io.ringshift.cluster.ClusterClient;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.JdbcBackend;
import io.ringshift.query.result.QueryException;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads and caches what {@link InformationSchemaRewriter} needs from the servers. It uses no pooled connection, because
 * the calling session may hold a pool's last one. Thread-safe.
 */
public final class ServerMetadata {
    /** The columns of {@code information_schema.TABLES} that cover all shards. */
    static final List<String> STATISTICS =
            List.of("AUTO_INCREMENT", "TABLE_ROWS", "DATA_LENGTH", "INDEX_LENGTH", "DATA_FREE");

    /** This one is the shards' maximum, and the others are sums. */
    static final int AUTO_INCREMENT_INDEX = 0;

    private static final Logger LOG = LoggerFactory.getLogger(ServerMetadata.class);
    private static final Duration STATISTICS_LIFETIME = Duration.ofSeconds(10);
    private static final Duration COLUMNS_LIFETIME = Duration.ofMinutes(10);

    private final JdbcBackend backend;
    private final ClusterClient client;
    private final ReentrantLock statisticsLock = new ReentrantLock();
    private volatile @Nullable Entry<List<String>> viewColumns;
    private @Nullable Entry<List<Long>> statistics;

    /** {@code epoch} is the topology's, which DDL and a new server address advance. */
    private record Entry<T>(Map<String, T> values, long epoch, long readNanos) {
        boolean isValid(Topology topology, Duration lifetime) {
            return epoch == topology.getEpoch() && System.nanoTime() - readNanos < lifetime.toNanos();
        }
    }

    public ServerMetadata(JdbcBackend backend, ClusterClient client) {
        this.backend = backend;
        this.client = client;
    }

    /** Returns the column names of the {@code information_schema} view with the upper-case name {@code view}, if it exists. */
    List<String> getViewColumns(String view) throws QueryException {
        Topology topology = client.getTopology();
        Entry<List<String>> entry = viewColumns;
        if (entry == null || !entry.isValid(topology, COLUMNS_LIFETIME)) {
            Map<String, List<String>> columns = new HashMap<>();
            backend.queryHome(
                            topology.getHomeShard(),
                            home -> home.queryTextRows(
                                    "SELECT UPPER(table_name), column_name FROM information_schema.columns"
                                            + " WHERE table_schema = 'information_schema' ORDER BY ordinal_position"))
                    .forEach(row -> columns.computeIfAbsent(row.get(0), name -> new ArrayList<>())
                            .add(row.get(1)));
            entry = new Entry<>(columns, topology.getEpoch(), System.nanoTime());
            viewColumns = entry;
        }
        return entry.values().getOrDefault(view, List.of());
    }

    /** Returns the {@link #STATISTICS} of each sharded table over all shards but the home shard, by logical name. */
    Map<String, List<Long>> getOtherShardStatistics() {
        statisticsLock.lock();
        try {
            Topology topology = client.getTopology();
            if (statistics == null || !statistics.isValid(topology, STATISTICS_LIFETIME)) {
                Map<String, List<Long>> totals = new TreeMap<>();
                List<Shard> otherShards =
                        topology.getServingShards().stream().skip(1).toList();
                ParallelTasks.map(otherShards, shard -> readStatistics(shard, topology))
                        .forEach(tables -> tables.forEach(
                                (table, values) -> totals.merge(table, values, ServerMetadata::combineStatistics)));
                statistics = new Entry<>(totals, topology.getEpoch(), System.nanoTime());
            }
            return statistics.values();
        } finally {
            statisticsLock.unlock();
        }
    }

    private static List<Long> combineStatistics(List<Long> first, List<Long> second) {
        return IntStream.range(0, first.size())
                .mapToObj(i -> i == AUTO_INCREMENT_INDEX
                        ? Math.max(first.get(i), second.get(i))
                        : first.get(i) + second.get(i))
                .toList();
    }

    /** An unavailable shard is left out, so that the schema can still be listed. */
    private Map<String, List<Long>> readStatistics(Shard shard, Topology topology) {
        Map<String, String> logicalByPhysical = new HashMap<>();
        for (TableRule rule : topology.getAllTables()) {
            boolean isBeingRenamed = rule.isRenamed() && topology.getPendingRename() != null;
            if (rule.isSharded()
                    && !isBeingRenamed
                    && topology.getShardsForTable(rule).contains(shard)) {
                logicalByPhysical.put(shard.getPhysicalName(rule.name()), rule.name());
            }
        }
        String columns = STATISTICS.stream()
                .map(column -> "LEAST(IFNULL(" + column + ", 0), " + Long.MAX_VALUE + ")")
                .collect(Collectors.joining(", "));
        try (BackendConnection connection = backend.connect(shard)) {
            return connection
                    .queryRows("SELECT table_name, " + columns
                            + " FROM information_schema.tables WHERE table_schema = DATABASE()")
                    .stream()
                    .filter(row -> logicalByPhysical.containsKey(row.get(0)))
                    .collect(Collectors.toMap(
                            row -> logicalByPhysical.getOrDefault(row.get(0), ""),
                            row -> row.stream().skip(1).map(Long::valueOf).toList()));
        } catch (QueryException e) {
            LOG.warn("Table statistics omit shard {}: {}", shard.name(), e.getMessage());
            return Map.of();
        }
    }
}
