package io.ringshift.admin.table;

import com.google.common.collect.ImmutableMap;
import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.outbox.OutboxTables;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.math.BigInteger;
import java.util.List;
import java.util.Map;

/** Creates the {@link OutboxTables} on the shards and registers them. */
final class OutboxInstaller {
    private static final Map<String, String> COLUMNS = ImmutableMap.of(
            OutboxTables.MESSAGES,
            "id BINARY(16) NOT NULL PRIMARY KEY, seq BIGINT NOT NULL AUTO_INCREMENT, slot SMALLINT NOT NULL,"
                    + " destination VARCHAR(255) NOT NULL, stream BIGINT NOT NULL, to_slot SMALLINT NOT NULL,"
                    + " to_key VARBINARY(3072) NOT NULL, body MEDIUMBLOB NOT NULL, sent BIGINT NOT NULL,"
                    + " state TINYINT NOT NULL DEFAULT 0, due BIGINT NOT NULL DEFAULT 0,"
                    + " attempts INT NOT NULL DEFAULT 0, error VARCHAR(1000) NOT NULL DEFAULT '',"
                    + " KEY seq (seq), KEY queue (destination, state, due, seq), KEY stream (stream, state)",
            OutboxTables.DEDUPLICATION_RECORDS,
            "id BINARY(16) NOT NULL PRIMARY KEY, slot SMALLINT NOT NULL, from_slot SMALLINT NOT NULL");
    private static final ShardKey KEY =
            new ShardKey("slot", KeyType.SLOT, BigInteger.ZERO, BigInteger.valueOf(SlotHash.COUNT - 1));

    private OutboxInstaller() {}

    /** Creates and registers the outbox tables, unless they are already registered. */
    static Topology install(RingStore store, AdminConnectionPool adminPool) {
        Topology topology = new TopologyPublisher(store, adminPool).awaitUnfrozen();
        if (OutboxTables.isInstalled(topology)) {
            return topology;
        }
        TableChange change = new TableChange(
                OutboxTables::isInstalled,
                current -> TableAdmin.requireNoJob(current, OutboxTables.MESSAGES),
                draft -> COLUMNS.keySet().forEach(table -> draft.put(new TableRule(table, KEY, null, List.of()))));
        change.requireApplicable(topology);
        createTables(adminPool, topology.getHomeShard(), true);
        ParallelTasks.forEach(topology.getRingShards(), shard -> createTables(adminPool, shard, false));
        return new QuiescedTopologyChange(store, adminPool).publish(topology, "The outbox cannot be set up", change);
    }

    private static void createTables(AdminConnectionPool adminPool, Shard shard, boolean unsharded) {
        adminPool.run(
                shard,
                session ->
                        COLUMNS.forEach((table, columns) -> session.update("CREATE /* ringshift */ TABLE IF NOT EXISTS "
                                + OutboxTables.getPhysicalName(table, shard, unsharded) + " (" + columns
                                + ") ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin COMMENT = 'format 1'")));
    }
}
