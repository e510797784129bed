package io.ringshift.cluster;

import io.ringshift.ring.RingStore;
import io.ringshift.ring.SlotFreeze;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.time.Duration;
import java.util.Collection;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * One attempt to change the topology while clients buffer their queries on frozen slots. Commit and abort are each a
 * compare-and-set at the freeze's epoch, so exactly one succeeds, whichever processes attempt them. Closing aborts an
 * uncommitted attempt.
 */
public final class FreezeAttempt implements AutoCloseable {
    private final TopologyService store;
    private final Scheduler scheduler;
    private Topology frozen;
    private final long startedNanos;
    private final long deadlineNanos;
    private boolean completed;

    private FreezeAttempt(
            TopologyService store, Scheduler scheduler, Topology frozen, long startedNanos, Duration freezeTimeout) {
        this.store = store;
        this.scheduler = scheduler;
        this.frozen = frozen;
        this.startedNanos = startedNanos;
        this.deadlineNanos = startedNanos + freezeTimeout.toNanos();
    }

    /** Publishes a freeze, or returns nothing if {@code current} is no longer the stored topology. */
    public static Optional<FreezeAttempt> open(
            RingStore store, Topology current, SlotSet slots, Duration freezeTimeout) {
        return open(TopologyService.of(store), Scheduler.system(), current, slots, freezeTimeout);
    }

    static Optional<FreezeAttempt> open(
            TopologyService store, Scheduler scheduler, Topology current, SlotSet slots, Duration freezeTimeout) {
        Topology frozen = current.next(draft -> draft.freeze(new SlotFreeze(slots, freezeTimeout.toMillis())));
        long started = scheduler.nanoTime();
        return store.compareAndSet(frozen)
                ? Optional.of(new FreezeAttempt(store, scheduler, frozen, started, freezeTimeout))
                : Optional.empty();
    }

    /**
     * Waits, at most until the freeze timeout, for the clients of {@code shards} to finish their work on the frozen
     * slots.
     */
    public EpochBarrier.Outcome awaitClients(EpochBarrier barrier, Collection<String> shards) {
        return barrier.awaitAcknowledgementsUntil(frozen, shards, deadlineNanos);
    }

    /**
     * Publishes {@code change} and keeps the freeze. Returns nothing if the freeze has been lifted; {@link #commit} then
     * has no effect either.
     */
    public Optional<Topology> amendTopology(Consumer<TopologyBuilder> change) {
        Topology amended = frozen.next(change);
        if (!store.compareAndSet(amended)) {
            return Optional.empty();
        }
        frozen = amended;
        return Optional.of(amended);
    }

    public long getDeadlineNanos() {
        return deadlineNanos;
    }

    public Duration getElapsed() {
        return Duration.ofNanos(scheduler.nanoTime() - startedNanos);
    }

    /**
     * Clears the freeze and applies {@code change} atomically, unless the freeze was already aborted, and returns the
     * resulting topology. The caller must check that topology for its change: after a lost reply, nothing else shows
     * the outcome.
     */
    public Topology commit(Consumer<TopologyBuilder> change) {
        Topology next = frozen.next(draft -> change.accept(draft.freeze(null)));
        completed = true;
        return store.compareAndSet(next) ? next : store.read();
    }

    /** Clears the freeze if it is still active, and returns the resulting topology. */
    public Topology abort() {
        return commit(draft -> {});
    }

    @Override
    public void close() {
        if (!completed) {
            abort();
        }
    }
}
