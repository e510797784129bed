package io.ringshift.admin.recovery;

import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.idgen.IdTag;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.TlsPinning;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * The topology copies and ID tags collected from a cluster's shards.
 *
 * @param newest the newest topology found
 * @param copies the stored state of each of its shards that could be read
 */
record ShardTopologyScan(Topology newest, List<ShardCopy> copies) {
    /**
     * Orders by layout epoch first: an interrupted recovery has raised epochs, and a cutover may have been stored
     * since.
     */
    static final Comparator<Topology> BY_RECENCY =
            Comparator.comparingLong(Topology::getLayoutEpoch).thenComparingLong(Topology::getEpoch);

    /** {@code shard} has the URL at which it was found. */
    record ShardCopy(Shard shard, Topology storedTopology, List<IdTag> tags) {}

    /**
     * Traverses the shards' copies from {@code knownTopology} to the newest topology. Any starting point reaches it, because a
     * shard that loses its slots has stored the job that names their next owners.
     *
     * @param alternativeAddresses alternative addresses for shards that are not at their own URLs
     */
    static ShardTopologyScan scanShards(
            AdminConnectionPool adminPool, Topology knownTopology, List<Shard> alternativeAddresses) {
        Map<String, String> problems = new ConcurrentHashMap<>();
        List<ShardCopy> copies = ParallelTasks.map(
                        knownTopology.getShards(),
                        shard -> findCopy(adminPool, knownTopology, shard, alternativeAddresses, problems))
                .stream()
                .flatMap(Optional::stream)
                .toList();
        Optional<Topology> newer = copies.stream()
                .map(ShardCopy::storedTopology)
                .max(BY_RECENCY)
                .filter(storedTopology -> BY_RECENCY.compare(storedTopology, knownTopology) > 0);
        if (newer.isPresent()) {
            return scanShards(adminPool, newer.get(), alternativeAddresses);
        }
        ValidationIssue.throwIfAny(
                ErrorCode.SERVER_UNAVAILABLE,
                "The cluster cannot be recovered without every shard that may own slots.",
                getRequiredShards(knownTopology)
                        .filter(name -> copies.stream()
                                .noneMatch(copy -> copy.shard().name().equals(name)))
                        .map(name -> ValidationIssue.blocksMove(
                                problems.getOrDefault(name, ""),
                                "If the shard is on another server now, add that with --url."))
                        .toList());
        return new ShardTopologyScan(knownTopology, copies);
    }

    /** During a freeze, a cutover may have been committed that only its target shard has stored. */
    private static Stream<String> getRequiredShards(Topology topology) {
        RebalanceJob job = topology.getJob();
        return Stream.concat(
                topology.getServingShards().stream().map(Shard::name),
                job == null || topology.getFreeze() == null ? Stream.empty() : job.getShardNames().stream());
    }

    private static Optional<ShardCopy> findCopy(
            AdminConnectionPool adminPool,
            Topology knownTopology,
            Shard shard,
            List<Shard> alternativeAddresses,
            Map<String, String> problems) {
        List<Shard> addresses = new ArrayList<>(List.of(shard));
        alternativeAddresses.stream()
                .filter(address -> address.name().equals(shard.name()))
                .forEach(address -> addresses.add(
                        shard.withLocationOf(address).withUrl(TlsPinning.pinReplacement(shard.url(), address.url()))));
        for (Shard address : addresses) {
            try {
                return Optional.of(adminPool.call(address, session -> readCopy(session, knownTopology, address)));
            } catch (MysqlException | RingshiftException e) {
                problems.merge(shard.name(), String.valueOf(e.getMessage()), (first, next) -> first + " " + next);
            }
        }
        return Optional.empty();
    }

    private static ShardCopy readCopy(AdminConnection session, Topology knownTopology, Shard shard) {
        Topology storedTopology = ShardIdentityValidator.requireShardIdentity(session, knownTopology, shard);
        ShardIdentityValidator.requireWritable(session);
        return new ShardCopy(
                shard, storedTopology, ShardIdCeilingStore.readTags(session, knownTopology.getClusterId()));
    }

    /**
     * Returns the shards in the database at the operator-supplied address {@code address}, with their topology copies.
     */
    static List<ShardCopy> readCopiesAt(AdminConnectionPool adminPool, Shard address) {
        List<ShardCopy> copies = adminPool.call(
                address,
                session -> ShardTopologyTable.readIdentities(session).stream()
                        .map(identity -> new ShardCopy(
                                Shard.of(identity.shard(), address.url(), 0).withLocationOf(address),
                                ShardTopologyTable.readTopology(session, identity.shard()),
                                List.of()))
                        .toList());
        if (copies.isEmpty()) {
            throw RingshiftException.refused(
                    ErrorCode.SHARD_IDENTITY_MISMATCH,
                    "The database at " + address.url()
                            + " is not initialized as a shard. Pass the URL of a shard that owns slots.");
        }
        return copies;
    }

    List<Shard> getShards() {
        return copies.stream().map(ShardCopy::shard).toList();
    }

    /** Returns the highest epoch of {@code newest} and the copies. */
    long getMaxEpoch() {
        return copies.stream()
                .mapToLong(copy -> copy.storedTopology().getEpoch())
                .reduce(newest.getEpoch(), Math::max);
    }

    /** The shards that were found at another URL than the topology has. */
    List<Shard> getRelocatedShards() {
        return getShards().stream()
                .filter(shard -> !shard.equals(newest.getShard(shard.name())))
                .toList();
    }
}
