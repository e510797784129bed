package io.ringshift.migrator.job;

import com.google.common.base.Suppliers;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** The shards' table definitions, each read once per command, when first needed. */
public final class SchemaCache {
    private final AdminConnectionPool adminPool;
    private final Topology topology;
    private final Map<String, Supplier<CacheEntry>> entriesByShard = new ConcurrentHashMap<>();

    private record CacheEntry(DatabaseSchema schema, List<ReplicatedTable> tables) {}

    public SchemaCache(AdminConnectionPool adminPool, Topology topology) {
        this.adminPool = adminPool;
        this.topology = topology;
    }

    public DatabaseSchema getSchema(Shard shard) {
        return getEntry(shard).schema();
    }

    /** Returns every registered table. */
    public List<ReplicatedTable> getTables(Shard shard) {
        return getEntry(shard).tables();
    }

    /** Returns the tables that {@code stream} replicates, as its source shard defines them. */
    public List<ReplicatedTable> getTables(ReplicationStream stream) {
        return stream.isIdle()
                ? List.of()
                : getTables(stream.from()).stream()
                        .filter(stream::includesTable)
                        .toList();
    }

    private CacheEntry getEntry(Shard shard) {
        return entriesByShard
                .computeIfAbsent(
                        shard.name(),
                        name -> Suppliers.memoize(() -> {
                            DatabaseSchema schema = adminPool.call(shard, DatabaseSchema::read);
                            return new CacheEntry(schema, ReplicatedTable.getAll(topology, shard, schema));
                        }))
                .get();
    }
}
