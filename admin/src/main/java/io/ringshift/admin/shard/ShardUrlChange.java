package io.ringshift.admin.shard;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.BarrierCommands;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Consumer;

/** Changes a shard's URL to another address of the same server, or to a replacement server. No row moves. */
final class ShardUrlChange implements QuiescedTopologyChange.Change {
    private final RingStore store;
    private final AdminConnectionPool adminPool;
    private final Topology validatedTopology;
    private final Shard oldShard;
    private final Shard newShard;
    private Topology baseTopology;

    ShardUrlChange(RingStore store, AdminConnectionPool adminPool, Topology validatedTopology, Shard newShard) {
        this.store = store;
        this.adminPool = adminPool;
        this.validatedTopology = validatedTopology;
        this.baseTopology = validatedTopology;
        this.oldShard = validatedTopology.getShard(newShard.name());
        this.newShard = newShard;
    }

    Topology run(Consumer<String> confirmation) {
        boolean isOldUrlInUse = ValidationIssue.callRejectingOnError(() -> validateAndCheckOldUrlInUse(confirmation));
        if (isOldUrlInUse) {
            // A client closes the connections that it made by the old URL, so none may be in use.
            return new QuiescedTopologyChange(
                            store, adminPool, shard -> shard.name().equals(oldShard.name()) ? newShard : shard)
                    .publish(validatedTopology, "Shard " + oldShard.name() + "'s URL was not changed", this);
        }
        return new TopologyPublisher(store, adminPool).update(current -> {
            if (isAppliedIn(current)) {
                return current;
            }
            requireApplicable(current);
            return current.next(this::apply);
        });
    }

    /** Returns whether applications are still using the old URL. */
    private boolean validateAndCheckOldUrlInUse(Consumer<String> confirmation) {
        try (AdminConnection server = ServerVersion.openSupportedServer(adminPool, newShard)) {
            if (!validatedTopology.getServingShards().contains(oldShard)) {
                ShardIdentityValidator.requireUnclaimed(adminPool, validatedTopology, newShard, server);
                return false;
            }
            adminPool.run(newShard, this::requireSameShard);
            Optional<Shard> reachableOldShard = findReachableOldShard();
            if (reachableOldShard.isEmpty()) {
                confirmation.accept(AdminConnectionPool.describe(oldShard) + " is unreachable. Applications will use "
                        + newShard.url()
                        + " instead, and lose any write that did not reach it. The old server must never"
                        + " accept writes again.");
                return false;
            }
            return adminPool.call(reachableOldShard.get(), session -> {
                if (isSameServer(session, server)
                        && ShardIdentityValidator.getDatabaseName(oldShard)
                                .equals(ShardIdentityValidator.getDatabaseName(newShard))) {
                    return !oldShard.url().equals(newShard.url());
                }
                adminPool.run(newShard, successor -> FailoverValidator.requireSafeFailover(session, successor));
                // The old server's clients would keep reading stale rows. They cannot reconnect, because registration
                // is a write.
                RegisteredConnection.evict(
                        session, BarrierCommands.of(session, oldShard.name()).listLive());
                return false;
            });
        }
    }

    private void requireSameShard(AdminConnection session) {
        Topology storedTopology = ShardIdentityValidator.requireShardIdentity(session, validatedTopology, newShard);
        ShardIdentityValidator.requireWritable(session);
        // The topology with the freeze is the last that a shard is guaranteed to store during a cutover.
        if (storedTopology.getFreeze() == null
                && !storedTopology.findShard(oldShard.name()).map(Shard::slots).equals(Optional.of(oldShard.slots()))) {
            throw RingshiftException.refused(
                    ErrorCode.REPLICA_BEHIND,
                    session.getServerLabel() + " is a copy from before slots last moved to or from"
                            + " that shard. Use a server that has all of the shard's writes.");
        }
    }

    /**
     * Returns the shard at its old URL, with the old account or else the new one; empty if its server or database no
     * longer exists.
     */
    private Optional<Shard> findReachableOldShard() {
        Shard withNewAccount =
                newShard.withUrl(newShard.url().substring(0, newShard.url().indexOf('@'))
                        + oldShard.url().substring(oldShard.url().indexOf('@')));
        List<String> accessErrors = new ArrayList<>();
        for (Shard candidate : List.of(oldShard, withNewAccount)) {
            // Use a new connection: a pooled one may be broken although the server is running.
            try (AdminConnectionPool freshPool = adminPool.withInitializer((shard, session) -> {})) {
                freshPool.run(candidate, session -> {});
                return Optional.of(candidate);
            } catch (MysqlException e) {
                if (accessErrors.isEmpty() && (e.is(ErrorCategory.CONNECTION) || e.is(ErrorCategory.NO_DATABASE))) {
                    return Optional.empty();
                }
                accessErrors.add(e.getMessage());
            } catch (RingshiftException noPassword) {
                accessErrors.add(noPassword.getMessage());
            }
        }
        throw RingshiftException.refused(
                ErrorCode.FAILOVER_UNSAFE,
                "The old server cannot be checked, and may still accept writes. Stop it, or grant"
                        + " the account access. "
                        + accessErrors.get(0));
    }

    /** By a lock, because a server that was cloned from a disk has its original's {@code server_uuid}. */
    private static boolean isSameServer(AdminConnection one, AdminConnection other) {
        String lock = "ringshift-" + UUID.randomUUID();
        other.queryLong("SELECT GET_LOCK(?, 0)", lock);
        return one.queryLong("SELECT IS_FREE_LOCK(?)", lock) == 0;
    }

    @Override
    public boolean isAppliedIn(Topology topology) {
        Shard currentShard = topology.getShard(oldShard.name());
        return currentShard.equals(currentShard.withLocationOf(newShard));
    }

    @Override
    public void requireApplicable(Topology current) {
        Shard currentShard = current.getShard(oldShard.name());
        if (!currentShard.url().equals(oldShard.url())
                || current.getLayoutEpoch() != validatedTopology.getLayoutEpoch()) {
            throw RingshiftException.refused(
                    ErrorCode.CONCURRENT_CHANGE,
                    "Shard " + oldShard.name() + " changed while it was being checked. Try again.");
        }
        baseTopology = current;
    }

    @Override
    public void apply(TopologyBuilder draft) {
        draft.put(baseTopology.getShard(oldShard.name()).withLocationOf(newShard));
        RebalanceJob job = baseTopology.getJob();
        if (job != null
                && (job.getShardNames().contains(oldShard.name())
                        || baseTopology.getHomeShard().name().equals(oldShard.name()))) {
            // The runner's progress and verification results apply to the old server.
            draft.fenceRunner();
        }
    }
}
