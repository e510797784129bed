package io.ringshift.admin.shard;

import io.ringshift.admin.Removal;
import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.admin.TransactionAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.idgen.IdTags;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.TlsPinning;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.function.Consumer;

/** Adds and removes shards, and changes their weights and URLs. Each method returns the resulting topology. */
public record ShardAdmin(RingStore store, AdminConnectionPool adminPool) {
    private TopologyPublisher getPublisher() {
        return new TopologyPublisher(store, adminPool);
    }

    /**
     * Adds a shard. The first becomes home and owns every slot; a later one owns none, and nothing is created on it.
     * Adding a shard again, at the same URL and suffix, sets its weight and password source.
     */
    public Topology add(Shard requested) {
        Topology topology = publish(requested);
        if (topology.getShards().size() == 1) {
            recordTags();
        }
        return topology;
    }

    private void recordTags() {
        new IdTags(store, ShardIdCeilingStore.of(store, adminPool)).recordAll();
    }

    private Topology publish(Shard requested) {
        MysqlUrl endpoint = parseUrl(requested.url());
        Shard shard = requested.withUrl(requested.url().strip()).withSlots(SlotSet.NONE);
        FirstShardInitializer initializer = new FirstShardInitializer(adminPool, shard);
        try {
            return ValidationIssue.callRejectingOnError(() -> getPublisher().update(current -> {
                Shard existing = current.findShard(shard.name()).orElse(null);
                if (existing != null) {
                    return updateExistingShard(current, existing, shard);
                }
                // Validates the shard before any server is contacted.
                current.next(draft -> draft.put(shard));
                try (AdminConnection server = ServerVersion.openSupportedServer(adminPool, shard)) {
                    ShardIdentityValidator.requireUnclaimed(adminPool, current, shard, server);
                    if (current.getShards().isEmpty()) {
                        if (!ShardIdentityValidator.databaseExists(server, shard)) {
                            throw RingshiftException.refused(
                                    ErrorCode.DATABASE_NOT_FOUND,
                                    server.getServerLabel() + " has no database " + endpoint.database()
                                            + " that this account can see. The first shard requires an existing database:"
                                            + " check the name and the grants, or create it.");
                        }
                        initializer.initialize(current);
                    }
                }
                return current.next(draft -> draft.put(shard.withUrl(TlsPinning.pinIfOffered(shard.url()))));
            }));
        } catch (RuntimeException e) {
            initializer.undoUnlessPublished(store, e);
            throw e;
        }
    }

    private Topology updateExistingShard(Topology current, Shard existing, Shard shard) {
        if (!(parseUrl(existing.url()).equals(parseUrl(shard.url())) || TlsPinning.matches(existing.url(), shard.url()))
                || !existing.suffix().equals(shard.suffix())) {
            throw RingshiftException.refused(
                    ErrorCode.SHARD_CONFLICT,
                    "Shard " + existing.name() + " already exists, at " + existing.url()
                            + (existing.suffix().isEmpty() ? "" : " with the suffix " + existing.suffix())
                            + ". Choose another name, or change its URL with 'shard set-url'.");
        }
        Shard updated = shard.withUrl(existing.url()).withSlots(existing.slots());
        if (updated.equals(existing)) {
            return current;
        }
        adminPool.openServer(updated).close();
        return current.next(draft -> draft.put(updated));
    }

    private static MysqlUrl parseUrl(String url) {
        try {
            return MysqlUrl.parse(url);
        } catch (IllegalArgumentException e) {
            throw RingshiftException.usage(ErrorCode.INVALID_ARGUMENT, String.valueOf(e.getMessage()));
        }
    }

    /** Sets the share of the slots that the next rebalance gives a shard. */
    public Topology setWeight(String name, int weight) {
        return getPublisher().update(current -> {
            Shard shard = current.getShard(name);
            return shard.weight() == weight ? current : current.next(draft -> draft.put(shard.withWeight(weight)));
        });
    }

    /**
     * Sets a shard's URL to that of {@code target}, and also its password source if {@code target} has one.
     *
     * @param confirmation receives a description of what cannot be validated because the old server is unreachable, and
     *     throws to abort
     */
    public Topology setUrl(Shard target, Consumer<String> confirmation) {
        parseUrl(target.url());
        Topology current = getPublisher().awaitUnfrozen();
        Shard oldShard = current.getShard(target.name());
        boolean hasPasswordSource = target.passwordEnv() != null || target.passwordFile() != null;
        Shard newShard = pinTls(
                oldShard,
                (hasPasswordSource ? oldShard.withLocationOf(target) : oldShard)
                        .withUrl(target.url().strip()));
        Topology result = newShard.equals(oldShard)
                ? getPublisher().propagateAndAwait(current)
                : new ShardUrlChange(store, adminPool, current, newShard).run(confirmation);
        // A failover can have dropped the newest ceilings.
        recordTags();
        return result;
    }

    /** A shard whose URL required TLS continues to require it, unless the new URL has an explicit sslMode. */
    private Shard pinTls(Shard oldShard, Shard newShard) {
        if (!TlsPinning.isRequired(oldShard.url())) {
            ValidationIssue.callRejectingOnError(() -> ServerVersion.openSupportedServer(adminPool, newShard))
                    .close();
        }
        return newShard.withUrl(TlsPinning.pinReplacement(oldShard.url(), newShard.url()));
    }

    private boolean isReachable(Shard shard) {
        try {
            adminPool.openServer(shard).close();
            return true;
        } catch (MysqlException e) {
            return false;
        }
    }

    /** Removes an empty shard from the topology. Its database is not changed. */
    public Removal remove(String name) {
        boolean existed = store.read().findShard(name).isPresent();
        Topology updated = getPublisher().update(current -> {
            Shard shard = current.findShard(name).orElse(null);
            if (shard == null) {
                return current;
            }
            RebalanceJob job = current.getJob();
            if (shard.equals(current.getHomeShard())) {
                throw RingshiftException.refused(
                        ErrorCode.SHARD_IN_USE,
                        "Shard " + name
                                + " is the home shard: it holds the unsharded tables, so it cannot be removed. Give"
                                + " that role to another shard with 'shard set-home'.");
            }
            if (job != null && job.getShardNames().contains(name)) {
                throw RingshiftException.refused(
                        ErrorCode.JOB_IN_PROGRESS,
                        "Shard " + name + " is part of a rebalance. End the rebalance first, with"
                                + " 'rebalance cleanup' or 'rebalance abort'.");
            }
            if (!shard.slots().isEmpty()) {
                throw RingshiftException.refused(
                        ErrorCode.SHARD_IN_USE,
                        "Shard " + name + " owns " + shard.slots().size() + " slots. Empty it"
                                + " first: 'shard weight " + name + " 0', 'rebalance apply' and 'rebalance cleanup'.");
            }
            if (current.getServingShards().contains(shard)) {
                throw RingshiftException.refused(
                        ErrorCode.SHARD_IN_USE,
                        "Shard " + name
                                + " has a part of a table with a fixed layout. Run 'table remove' on that table first.");
            }
            PendingHomeChange.read(store)
                    .filter(change -> change.from().equals(name) && isReachable(shard))
                    .ifPresent(change -> {
                        throw RingshiftException.refused(ErrorCode.JOB_IN_PROGRESS, change.describe());
                    });
            new TransactionAdmin(store, adminPool).requireNoDecisionsOn(shard, current);
            // It may be the only one that has a tag's ceiling.
            recordTags();
            return current.next(draft -> draft.removeShard(name));
        });
        return new Removal(updated, existed);
    }
}
