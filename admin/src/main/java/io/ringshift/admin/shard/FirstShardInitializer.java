package io.ringshift.admin.shard;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.DecisionTables;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.TlsPinning;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;

/** Initializes the first shard's database, and undoes that if publishing the shard fails. */
final class FirstShardInitializer {
    private final AdminConnectionPool adminPool;
    private final Shard shard;
    private boolean started;

    FirstShardInitializer(AdminConnectionPool adminPool, Shard shard) {
        this.adminPool = adminPool;
        this.shard = shard;
    }

    /**
     * Must run before the shard is published, because a client that reads the new topology needs the barrier's tables.
     */
    void initialize(Topology published) {
        started = true;
        adminPool.run(shard, session -> ShardTopologyTable.install(session, shard.name(), published));
    }

    void undoUnlessPublished(RingStore store, RuntimeException failure) {
        boolean isOutcomeUnknown =
                failure instanceof RingshiftException e && e.kind() == RingshiftException.Kind.UNKNOWN;
        if (!started || isOutcomeUnknown) {
            return;
        }
        try {
            if (!isPublished(store)) {
                adminPool.run(shard, this::undo);
            }
        } catch (RuntimeException e) {
            failure.addSuppressed(e);
        }
    }

    private boolean isPublished(RingStore store) {
        try {
            return store.read()
                    .findShard(shard.name())
                    .filter(found -> TlsPinning.matches(found.url(), shard.url()))
                    .isPresent();
        } catch (RingshiftException e) {
            // This process sent no change: that would have ended as an unknown outcome.
            return false;
        }
    }

    private void undo(AdminConnection session) {
        if (ShardTopologyTable.readIdentities(session).stream()
                .allMatch(identity -> identity.shard().equals(shard.name()))) {
            session.update("DROP /* ringshift */ TABLE IF EXISTS " + ShardTopologyTable.TABLE + ", "
                    + RegisteredConnection.TABLE + ", " + ShardIdCeilingStore.TABLE + ", " + DecisionTables.DECISIONS
                    + ", " + DecisionTables.COMMIT_GATE);
        } else {
            session.update("DELETE FROM " + ShardTopologyTable.TABLE + " WHERE shard = ?", shard.name());
        }
    }
}
