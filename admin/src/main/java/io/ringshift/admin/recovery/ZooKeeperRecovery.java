package io.ringshift.admin.recovery;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.IdTags;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Rebuilds a cluster's ZooKeeper state from the shards, while applications run. It can be repeated after an
 * interruption.
 *
 * <ol>
 *   <li>Scan the shards for the newest topology and the ID tags' ceilings.
 *   <li>Store that topology on every shard with a much higher epoch, by compare-and-set; scan again on a conflict.
 *   <li>Restore the ID tags in ZooKeeper.
 *   <li>Restore the topology in ZooKeeper, without its freeze and runner.
 *   <li>Store the published topology on the shards.
 * </ol>
 */
public record ZooKeeperRecovery(RingStore store, AdminConnectionPool adminPool) {
    /** Clients may have epochs that no shard has stored, and they ignore any topology with a lower epoch. */
    private static final long EPOCH_INCREMENT = 1_000_000;

    /**
     * What a recovery stores.
     *
     * @param wasDataLost false if ZooKeeper is up to date with the shards, in which case nothing is stored
     * @param relocatedShards the shards whose URL changes
     */
    public record RecoveryResult(
            boolean wasDataLost, Topology topology, List<IdTag> tags, List<Shard> relocatedShards) {}

    /**
     * Finds the newest topology and the ID tags' ceilings, and stores them.
     *
     * @param seedShards shard addresses; only their URLs and password sources are used
     * @param nextIds restart IDs by tag name, which override the ceilings
     * @param confirmation receives the result before anything changes, and throws to abort
     */
    public RecoveryResult run(
            List<Shard> seedShards,
            @Nullable ClusterExport export,
            Map<String, Long> nextIds,
            Consumer<RecoveryResult> confirmation) {
        Optional<Topology> zooKeeperTopology = store.find();
        List<ShardTopologyScan.ShardCopy> seedCopies = ValidationIssue.callRejectingOnError(() -> seedShards.stream()
                .flatMap(seedShard -> ShardTopologyScan.readCopiesAt(adminPool, seedShard).stream())
                .toList());
        List<Shard> alternativeAddresses =
                seedCopies.stream().map(ShardTopologyScan.ShardCopy::shard).toList();
        ShardTopologyScan scan = ShardTopologyScan.scanShards(
                adminPool, chooseInitialTopology(seedCopies, export, zooKeeperTopology), alternativeAddresses);
        IdTags tags = new IdTags(store, ShardIdCeilingStore.of(store, adminPool));
        if (zooKeeperTopology.isPresent()
                && isCurrent(zooKeeperTopology.get(), scan)
                && !IdTagCheck.needsRecovery(store, adminPool, scan)) {
            return new RecoveryResult(false, propagateToShards(scan), tags.recordAll(), List.of());
        }
        confirmation.accept(new RecoveryResult(
                true, scan.newest(), computeRecoveredTags(scan, export, nextIds), scan.getRelocatedShards()));

        Topology fencingTopology = buildFencingTopology(scan);
        while (!storeFencingTopology(scan, fencingTopology)) {
            scan = ShardTopologyScan.scanShards(adminPool, scan.newest(), alternativeAddresses);
            fencingTopology = buildFencingTopology(scan);
        }
        // Restore the tags first: once a topology exists, drivers would recreate the missing tags.
        computeRecoveredTags(scan, export, nextIds).forEach(tags::restore);
        Topology rebuilt = fencingTopology.next(draft -> draft.freeze(null).fenceRunner());
        if (!store.restore(zooKeeperTopology, rebuilt)) {
            throw RingshiftException.failed(
                    ErrorCode.CONCURRENT_CHANGE, "The cluster in ZooKeeper changed during the recovery. Run it again.");
        }
        return new RecoveryResult(true, propagateToShards(scan), tags.recordAll(), scan.getRelocatedShards());
    }

    private Topology chooseInitialTopology(
            List<ShardTopologyScan.ShardCopy> seedCopies,
            @Nullable ClusterExport export,
            Optional<Topology> zooKeeperTopology) {
        List<Topology> candidates = new ArrayList<>();
        seedCopies.forEach(copy -> candidates.add(copy.storedTopology()));
        if (export != null) {
            candidates.add(export.topology());
        }
        if (candidates.stream().map(Topology::getClusterId).distinct().count() > 1) {
            throw RingshiftException.refused(
                    ErrorCode.CONFLICTING_OPTIONS,
                    "The specified shards and export belong to different clusters. Pass --url and --from"
                            + " values of a single cluster.");
        }
        // A cluster with no shard is what 'cluster init' leaves in a wiped ZooKeeper, and is replaced.
        zooKeeperTopology.filter(topology -> !topology.getShards().isEmpty()).ifPresent(topology -> {
            if (candidates.stream().anyMatch(other -> !other.getClusterId().equals(topology.getClusterId()))) {
                throw RingshiftException.refused(
                        ErrorCode.CLUSTER_EXISTS,
                        "ZooKeeper has another cluster under the name '" + store.cluster()
                                + "'. Check --zk and --cluster.");
            }
            candidates.add(topology);
        });
        return candidates.stream()
                .max(ShardTopologyScan.BY_RECENCY)
                .orElseThrow(() -> RingshiftException.usage(
                        ErrorCode.CONFLICTING_OPTIONS,
                        "Specify the cluster to recover: --url with any of its shards, or --from with an export."));
    }

    private boolean isCurrent(Topology zooKeeperTopology, ShardTopologyScan scan) {
        // Read again, because a running job may have stored a newer topology on the shards since.
        return zooKeeperTopology.getClusterId().equals(scan.newest().getClusterId())
                && store.read().getEpoch() >= scan.getMaxEpoch();
    }

    private List<IdTag> computeRecoveredTags(
            ShardTopologyScan scan, @Nullable ClusterExport export, Map<String, Long> nextIds) {
        return IdTagRecovery.computeRestartValues(
                new IdTags(store),
                Stream.concat(
                                scan.copies().stream().flatMap(copy -> copy.tags().stream()),
                                export == null ? Stream.empty() : export.tags().stream())
                        .toList(),
                nextIds);
    }

    /** It keeps any freeze, so that no client uses those slots until every shard has it. */
    private static Topology buildFencingTopology(ShardTopologyScan scan) {
        long epoch = scan.getMaxEpoch() + EPOCH_INCREMENT;
        return scan.newest().withEpoch(epoch, draft -> scan.getRelocatedShards().forEach(draft::put));
    }

    /**
     * A client may have seen a cutover that no shard has stored, and stores it on the new owner before using that
     * shard. Either the client's write comes first, and this returns false; or the client reads {@code fencingTopology}, and
     * discards the cutover.
     */
    private boolean storeFencingTopology(ShardTopologyScan scan, Topology fencingTopology) {
        return !ParallelTasks.map(
                        scan.copies(),
                        copy -> adminPool.call(
                                copy.shard(),
                                session -> ShardTopologyTable.compareAndSet(
                                        session, copy.shard().name(), copy.storedTopology(), fencingTopology)))
                .contains(false);
    }

    private Topology propagateToShards(ShardTopologyScan scan) {
        Topology published = store.read();
        adminPool.runInParallel(
                scan.getShards(),
                (session, shard) -> ShardTopologyTable.storeIfNewer(session, shard.name(), published));
        return published;
    }
}
