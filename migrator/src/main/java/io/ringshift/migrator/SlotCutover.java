package io.ringshift.migrator;

import com.google.common.collect.Maps;
import io.ringshift.cluster.EpochBarrier;
import io.ringshift.cluster.FreezeAttempt;
import io.ringshift.cluster.Scheduler;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Reassigns a set of slots to their new owners. A rollback is the same protocol with the moves reversed.
 *
 * <ol>
 *   <li>Check that the clients are ready, through a barrier that freezes nothing.
 *   <li>Catch up and verify until little work remains.
 *   <li>Freeze the slots, and wait for every client to acknowledge.
 *   <li>Drain the binlogs, and verify the last changed rows.
 *   <li>Commit the new owners by compare-and-set, or abort the freeze if its timeout has expired.
 *   <li>Store the resulting epoch on the shards. After an abort, back off and retry from step 1.
 * </ol>
 */
public final class SlotCutover {
    private static final Duration RETRY_TIMEOUT = Duration.ofMinutes(5);
    private static final long MAX_BACKOFF_MILLIS = 8000;
    private static final int MAX_CATCH_UP_ROUNDS = 10;

    private final CutoverOperations operations;
    private final EpochBarrier barrier;
    private final Scheduler scheduler;
    private final List<SlotMove> moves;
    private final Duration freezeTimeout;
    private final Consumer<List<ClientStatus>> reportCheck;
    private final Set<String> sources = new TreeSet<>();
    private final Set<String> shards = new TreeSet<>();

    /** {@code reportCheck} throws if the given clients, or earlier ones, have run a statement that a split would break */
    public SlotCutover(
            CutoverOperations operations,
            EpochBarrier barrier,
            List<SlotMove> moves,
            Duration freezeTimeout,
            Consumer<List<ClientStatus>> reportCheck) {
        this.reportCheck = reportCheck;
        this.operations = operations;
        this.barrier = barrier;
        this.scheduler = barrier.getScheduler();
        this.moves = moves;
        this.freezeTimeout = freezeTimeout;
        moves.forEach(move -> sources.add(move.from()));
        moves.forEach(move -> shards.addAll(List.of(move.from(), move.to())));
    }

    /** Retries until the cutover commits. {@code freezeDurationListener} receives the freeze duration of each attempt. */
    public void run(Consumer<Duration> freezeDurationListener, Consumer<String> notices) {
        long startNanos = scheduler.nanoTime();
        long backoffMillis = freezeTimeout.toMillis();
        while (true) {
            checkClientsReady();
            catchUpBeforeFreeze();
            String abortReason = attemptCutover(freezeDurationListener);
            // A client that is disconnected from ZooKeeper reads the outcome of the freeze from the shards.
            barrier.storeTopologyOnShards(operations.getTopology(), shards);
            if (abortReason == null) {
                return;
            }
            requireTimeToRetry(startNanos, abortReason);
            notices.accept("Cutover attempt aborted: " + abortReason + ". Retrying in " + backoffMillis + " ms.");
            scheduler.sleep(backoffMillis);
            backoffMillis = Math.min(2 * backoffMillis, MAX_BACKOFF_MILLIS);
        }
    }

    private void requireTimeToRetry(long startNanos, String abortReason) {
        if (scheduler.nanoTime() - startNanos > RETRY_TIMEOUT.toNanos()) {
            throw RingshiftException.failed(
                    ErrorCode.CUTOVER_ABORTED,
                    "Cutover failed: no attempt in " + RETRY_TIMEOUT.toMinutes()
                            + " minutes completed within --budget (" + freezeTimeout.toMillis()
                            + " ms). Last attempt: " + abortReason
                            + ". Shorten the application's transactions, or allow a longer freeze with 'rebalance resume --budget TIME'.");
        }
    }

    /**
     * Raises a non-blocking barrier: evicts unresponsive clients, and checks that the others can connect to the target
     * shards.
     */
    private void checkClientsReady() {
        Topology published = operations.publish(draft -> draft.freeze(null));
        List<ClientStatus> clients = barrier.awaitAcknowledgements(
                published, shards, client -> client.probedEpoch() >= published.getEpoch());
        requireSupportedStatements(clients);
        for (ClientStatus client : clients) {
            if (client.probeError() != null && !isRollback()) {
                throw RingshiftException.refused(
                        ErrorCode.CLIENT_NOT_READY,
                        "The client " + client.process() + " cannot use a target shard of the cutover. "
                                + client.probeError() + " Grant its account the same privileges on that shard.");
            }
        }
    }

    private boolean isRollback() {
        return moves.stream()
                .noneMatch(move -> operations.getJob().moves().stream()
                        .anyMatch(planned -> planned.from().equals(move.from())
                                && planned.to().equals(move.to())));
    }

    private void requireSupportedStatements(List<ClientStatus> clients) {
        if (!operations.getTopology().isSplit()) {
            reportCheck.accept(clients);
        }
    }

    /** Leaves as little as possible to apply and to check under the freeze. */
    private void catchUpBeforeFreeze() {
        for (int round = 0; round < MAX_CATCH_UP_ROUNDS; round++) {
            long startNanos = scheduler.nanoTime();
            operations.catchUpAndVerify();
            requireNoExternalWriter();
            if (scheduler.nanoTime() - startNanos < freezeTimeout.toNanos() / 4) {
                return;
            }
        }
    }

    private void requireNoExternalWriter() {
        operations.findExternalWriter(sources).ifPresent(externalWriter -> {
            throw RingshiftException.refused(
                    ErrorCode.EXTERNAL_WRITER,
                    "An external writer bypasses the ringshift driver, and would continue writing to "
                            + "the old shard: " + externalWriter
                            + ". Stop it or move it to the driver, then switch with"
                            + " --ignore-outside-writers.");
        });
    }

    /** Returns null if the cutover committed, and otherwise the reason for the abort. */
    private @Nullable String attemptCutover(Consumer<Duration> freezeDurationListener) {
        Topology before = operations.getTopology();
        // The first cutover also moves AUTO_INCREMENT generation from the server to the driver, which requires all
        // transactions on the server to have ended.
        SlotSet frozenSlots = before.isSplit() ? SlotMove.collectSlots(moves) : SlotSet.ALL;
        Optional<FreezeAttempt> opened = barrier.freeze(before, frozenSlots, freezeTimeout);
        if (opened.isEmpty()) {
            return "the topology changed";
        }
        FreezeAttempt freezeAttempt = opened.get();
        try (freezeAttempt) {
            String abortReason = cutOverWhileFrozen(before, freezeAttempt);
            if (abortReason != null) {
                operations.adoptTopology(freezeAttempt.abort());
            }
            return abortReason;
        } finally {
            freezeDurationListener.accept(freezeAttempt.getElapsed());
        }
    }

    private @Nullable String cutOverWhileFrozen(Topology before, FreezeAttempt freezeAttempt) {
        EpochBarrier.Outcome clients = freezeAttempt.awaitClients(barrier, shards);
        if (!clients.hasPassed()) {
            return "a transaction was still open in " + String.join(", ", clients.pendingClients());
        }
        requireSupportedStatements(clients.statuses());
        if (!operations.drain(getShardsToDrain(before), freezeAttempt.getDeadlineNanos())) {
            return "the last changes were not applied in time";
        }
        if (!operations.verifyFrozenChanges()) {
            return "a row that had just been written differed";
        }
        // A target that has failed over may lack rows that were checked on its predecessor.
        operations.requireSameServers(shards);
        Map<String, Long> idFloors = before.isSplit() ? Map.of() : readNextIds(before);
        return operations.decideWhilePaused(
                        freezeAttempt.getDeadlineNanos(), () -> commitCutover(freezeAttempt, idFloors))
                ? null
                : "freeze exceeded --budget (" + freezeTimeout.toMillis() + " ms)";
    }

    /**
     * Returns the source shards, plus the home shard if a target is new: a new shard serves its broadcast copies as
     * soon as it owns a slot, from whichever source.
     */
    private Set<String> getShardsToDrain(Topology topology) {
        Set<String> shardsToDrain = new TreeSet<>(sources);
        RebalanceJob job = operations.getJob();
        if (moves.stream().anyMatch(move -> job.newShards().contains(move.to()))) {
            shardsToDrain.add(topology.getHomeShard().name());
        }
        return shardsToDrain;
    }

    private boolean commitCutover(FreezeAttempt freezeAttempt, Map<String, Long> idFloors) {
        requireNoExternalWriter();
        Topology after = operations.adoptTopology(freezeAttempt.commit(draft -> {
            moves.forEach(draft::apply);
            idFloors.forEach(draft::raiseFloor);
        }));
        return moves.stream()
                .allMatch(move ->
                        move.slots().minus(after.getShard(move.to()).slots()).isEmpty());
    }

    /** Returns the next unallocated AUTO_INCREMENT value of each table whose IDs the driver will generate. */
    private Map<String, Long> readNextIds(Topology topology) {
        Shard home = topology.getHomeShard();
        List<String> tables = topology.getRingTables().stream()
                .filter(rule -> rule.autoId() != null)
                .map(TableRule::name)
                .toList();
        Map<String, Long> next = operations.readNextAutoIncrements(
                home, tables.stream().map(home::getPhysicalName).toList());
        return Maps.toMap(tables, table -> next.getOrDefault(home.getPhysicalName(table), 0L));
    }
}
