package io.ringshift.migrator;

import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * Operations that a {@link SlotCutover} needs from the job runner. The simulation implements them without binlogs or rows.
 */
public interface CutoverOperations {
    /** The topology as this runner last saw it. */
    Topology getTopology();

    RebalanceJob getJob();

    /** Publishes a change at the next epoch, if this is still the runner. */
    Topology publish(Consumer<TopologyBuilder> change);

    /** Adopts {@code newer} as the current topology, and fails if another process owns the job in it. */
    Topology adoptTopology(Topology newer);

    /** Applies what the owners have committed, and compares the rows that changed. Fails if any differ. */
    void catchUpAndVerify();

    /** Describes an external writer (one that bypasses the driver) detected on one of {@code shards}, if any. */
    Optional<String> findExternalWriter(Collection<String> shards);

    /** Commits a marker on each of the shards and applies up to it. Returns false if the deadline passes first. */
    boolean drain(Collection<String> shards, long deadlineNanos);

    /** Compares the last changed rows, and returns whether all match. The slots must be frozen and drained. */
    boolean verifyFrozenChanges();

    /** Fails if one of the shards is no longer the server whose rows were checked. */
    void requireSameServers(Collection<String> shards);

    /** Runs a decision while nothing is applied. Returns false, without deciding, if the deadline passes first. */
    boolean decideWhilePaused(long deadlineNanos, BooleanSupplier decision);

    Map<String, Long> readNextAutoIncrements(Shard shard, List<String> tables);
}
