package io.ringshift.cluster;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The connections to one server, which all of its shards share. It keeps the idle ones, and closes them after {@link
 * #IDLE_TIMEOUT}. A caller holds a permit of {@link #getQuota} from {@link #take} until {@link #put} or {@link #remove}.
 *
 * @param <C> the type of connection
 */
final class ServerPool<C> {
    static final Duration IDLE_TIMEOUT = Duration.ofSeconds(20);

    private static final long SWEEP_INTERVAL_MILLIS = 5000;

    private final Settings<C> settings;
    private final ConnectionBudget.Quota quota;
    /** The most recently used first, so that a surplus stays idle and expires. */
    private final Deque<IdleConnection<C>> idle = new ArrayDeque<>();

    private int shardCount;
    private int openCount;
    private boolean sweepScheduled;

    /**
     * What the pools of one client or tool have in common.
     *
     * @param size the limit for a server with one shard. Each further shard adds one, since a statement on all shards
     *     needs a connection for each.
     * @param minIdle how many connections outlast the idle timeout
     * @param closer closes an idle connection
     */
    record Settings<C>(int size, int minIdle, Scheduler scheduler, Scheduler.Worker sweeper, Consumer<C> closer) {}

    record IdleConnection<C>(C connection, long sinceNanos) {}

    ServerPool(Settings<C> settings) {
        this.settings = settings;
        this.quota = new ConnectionBudget.Quota(settings.size());
    }

    ConnectionBudget.Quota getQuota() {
        return quota;
    }

    /** Adds {@code delta} to the number of shards that use this pool, and returns the new number. */
    synchronized int adjustShardCount(int delta) {
        shardCount += delta;
        quota.setLimit(settings.size() + Math.max(0, shardCount - 1));
        return shardCount;
    }

    /** Returns the limit divided by the number of shards. */
    synchronized int getSharePerShard() {
        return quota.getLimit() / Math.max(1, shardCount);
    }

    /**
     * Takes the most recently used idle connection that {@code isReady} accepts. If there is none and the server has its
     * limit, takes the least recently used one, which the caller adapts or replaces.
     *
     * @return null if the caller must open a connection, which is counted from now on
     */
    synchronized @Nullable IdleConnection<C> take(Predicate<C> isReady) {
        for (Iterator<IdleConnection<C>> candidates = idle.iterator(); candidates.hasNext(); ) {
            IdleConnection<C> candidate = candidates.next();
            if (isReady.test(candidate.connection())) {
                candidates.remove();
                return candidate;
            }
        }
        if (openCount >= quota.getLimit() && !idle.isEmpty()) {
            return idle.removeLast();
        }
        openCount++;
        return null;
    }

    /** Makes {@code connection} idle, or closes it if the server has more than its limit and the reserve. */
    void put(C connection) {
        synchronized (this) {
            if (openCount <= quota.getLimit() + ConnectionBudget.RESERVE) {
                idle.addFirst(
                        new IdleConnection<>(connection, settings.scheduler().nanoTime()));
                scheduleSweep();
                return;
            }
            openCount--;
        }
        settings.closer().accept(connection);
    }

    /** Counts an open connection again, after {@link #remove}. */
    synchronized void add() {
        openCount++;
    }

    /** Stops counting a connection that the caller has closed, has failed to open, or has pinned. */
    synchronized void remove() {
        openCount--;
    }

    /** Closes the idle connections that {@code filter} accepts. */
    void closeIdle(Predicate<C> filter) {
        List<C> removed = new ArrayList<>();
        synchronized (this) {
            idle.removeIf(each -> filter.test(each.connection()) && removed.add(each.connection()));
            openCount -= removed.size();
        }
        removed.forEach(settings.closer());
    }

    private void scheduleSweep() {
        if (!sweepScheduled && idle.size() > settings.minIdle()) {
            sweepScheduled = true;
            settings.sweeper().schedule(SWEEP_INTERVAL_MILLIS, this::closeExpired);
        }
    }

    private void closeExpired() {
        List<C> expired = new ArrayList<>();
        synchronized (this) {
            long cutoffNanos = settings.scheduler().nanoTime() - IDLE_TIMEOUT.toNanos();
            while (idle.size() > settings.minIdle() && idle.getLast().sinceNanos() - cutoffNanos <= 0) {
                expired.add(idle.removeLast().connection());
            }
            openCount -= expired.size();
            sweepScheduled = false;
            scheduleSweep();
        }
        expired.forEach(settings.closer());
    }
}
