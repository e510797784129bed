package io.ringshift.admin;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.BarrierCommands;
import io.ringshift.cluster.EpochBarrier;
import io.ringshift.cluster.FreezeAttempt;
import io.ringshift.cluster.Scheduler;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.cluster.TopologyService;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * Publishes a topology change while no client has an open transaction.
 *
 * <ol>
 *   <li>Raise a barrier without a freeze, to evict unresponsive clients.
 *   <li>Freeze all slots, and wait for the clients' acknowledgements.
 *   <li>Run {@link Change#runWhileFrozen}, and commit the change.
 *   <li>If the freeze timed out, retry from step 2, up to {@link #MAX_ATTEMPTS} attempts in total.
 * </ol>
 */
public final class QuiescedTopologyChange {
    public static final Duration DEFAULT_FREEZE_TIMEOUT = Duration.ofSeconds(1);

    private static final int MAX_ATTEMPTS = 5;
    private static final long RETRY_DELAY_MILLIS = 250;

    private final RingStore store;
    private final AdminConnectionPool adminPool;
    private final UnaryOperator<Shard> addressResolver;
    private final TopologyPublisher publisher;
    private final EpochBarrier barrier;

    /** A topology change and its accompanying actions. */
    public interface Change {
        boolean isAppliedIn(Topology topology);

        /** Whether an earlier attempt of this change explains the layout epoch of {@code topology}. */
        default boolean isPartlyAppliedIn(Topology topology) {
            return false;
        }

        /** Throws if the change cannot be applied to {@code current}. */
        default void requireApplicable(Topology current) {}

        /**
         * Runs while the clients buffer queries. If it exceeds the freeze timeout, the clients resume and the change is
         * not applied.
         */
        default void runWhileQuiesced() {}

        /** {@link #runWhileQuiesced}, for a change that needs the freeze itself. */
        default void runWhileFrozen(FreezeAttempt freezeAttempt) {
            runWhileQuiesced();
        }

        /** Undoes {@link #runWhileQuiesced} after an aborted attempt. */
        default void undoAbortedAttempt() {}

        void apply(TopologyBuilder draft);

        /** Receives the duration of each attempt's freeze. */
        default void recordFreezeTime(Duration freezeTime) {}
    }

    public QuiescedTopologyChange(RingStore store, AdminConnectionPool adminPool) {
        this(store, adminPool, shard -> shard);
    }

    /** {@code addressResolver} returns the URL and account with which to connect to a shard. */
    public QuiescedTopologyChange(
            RingStore store, AdminConnectionPool adminPool, UnaryOperator<Shard> addressResolver) {
        this.store = store;
        this.adminPool = adminPool;
        this.addressResolver = addressResolver;
        this.publisher = new TopologyPublisher(store, adminPool);
        BarrierCommands.Provider commandsProvider = new BarrierCommands.Provider() {
            @Override
            public <T> T call(Shard shard, Function<BarrierCommands, T> action) {
                return BarrierCommands.Provider.of(adminPool).call(addressResolver.apply(shard), action);
            }
        };
        this.barrier = new EpochBarrier(
                TopologyService.of(store),
                commandsProvider,
                Scheduler.system(),
                EpochBarrier.DEFAULT_EVICTION_TIMEOUT,
                notice -> {});
    }

    /** Publishes {@code change} with {@link #DEFAULT_FREEZE_TIMEOUT}. */
    public Topology publish(Topology validatedTopology, String errorPrefix, Change change) {
        return publish(validatedTopology, DEFAULT_FREEZE_TIMEOUT, errorPrefix, change);
    }

    /**
     * Returns a topology in which {@code change} is applied.
     *
     * @param validatedTopology the topology for which the change was prepared
     * @param errorPrefix the prefix of an error message, such as "The table t cannot be registered"
     */
    public Topology publish(Topology validatedTopology, Duration freezeTimeout, String errorPrefix, Change change) {
        List<String> shards =
                validatedTopology.getServingShards().stream().map(Shard::name).toList();
        adminPool.run(
                addressResolver.apply(validatedTopology.getHomeShard()),
                home -> ShardTopologyTable.requireNotAhead(
                        home,
                        store,
                        ShardIdentityValidator.requireShardIdentity(
                                home, validatedTopology, validatedTopology.getHomeShard())));
        // A readiness check evicts unresponsive clients, which would make the freeze time out.
        barrier.awaitAcknowledgements(validatedTopology, shards);
        String abortReason = "the topology kept changing. Try again.";
        for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
            Topology current = publisher.awaitUnfrozen();
            if (change.isAppliedIn(current)) {
                return publisher.propagateAndAwait(current);
            }
            change.requireApplicable(current);
            if (current.getLayoutEpoch() != validatedTopology.getLayoutEpoch() && !change.isPartlyAppliedIn(current)) {
                throw RingshiftException.refused(
                        ErrorCode.CONCURRENT_CHANGE,
                        errorPrefix + ", because the layout changed concurrently. Try again.");
            }
            Optional<FreezeAttempt> opened = FreezeAttempt.open(store, current, SlotSet.ALL, freezeTimeout);
            if (opened.isPresent()) {
                try (FreezeAttempt freezeAttempt = opened.get()) {
                    List<String> pendingClients =
                            freezeAttempt.awaitClients(barrier, shards).pendingClients();
                    if (pendingClients.isEmpty()) {
                        change.runWhileFrozen(freezeAttempt);
                        Topology committed = freezeAttempt.commit(change::apply);
                        change.recordFreezeTime(freezeAttempt.getElapsed());
                        if (change.isAppliedIn(committed)) {
                            return publisher.propagateAndAwait(committed);
                        }
                        change.undoAbortedAttempt();
                        abortReason =
                                "it took " + freezeAttempt.getElapsed().toMillis() + " ms, and the freeze timeout is "
                                        + freezeTimeout.toMillis()
                                        + " ms. Try again, with a higher --budget if the command has one.";
                    } else {
                        change.recordFreezeTime(freezeAttempt.getElapsed());
                        abortReason = "a transaction or statement remained open in " + String.join(", ", pendingClients)
                                + ". Try again when no long transaction is running.";
                    }
                }
            }
            ParallelTasks.sleep(RETRY_DELAY_MILLIS);
        }
        throw RingshiftException.refused(ErrorCode.CUTOVER_ABORTED, errorPrefix + ", because " + abortReason);
    }
}
