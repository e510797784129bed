package io.ringshift.replication;

import com.google.common.collect.Maps;
import io.ringshift.ring.ParallelTasks;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/**
 * Runs one {@link ChangeStream} for each partition of a job's source. A subclass opens the streams.
 *
 * @param <S> the connector's stream
 */
public abstract class StreamCoordinator<S extends ChangeStream<?, ?>> implements AutoCloseable {
    /** Sorted, so that all callers pause the streams in the same order. */
    protected final Map<String, S> streams = new ConcurrentSkipListMap<>();

    /** Returns a deadline ten years ahead, for waits without a timeout. */
    private static long getFarFutureDeadlineNanos() {
        return System.nanoTime() + TimeUnit.DAYS.toNanos(3650);
    }

    /** Returns the streams of those of {@code partitions} that have one. */
    protected List<S> getStreams(Collection<String> partitions) {
        return List.copyOf(Maps.filterKeys(streams, partitions::contains).values());
    }

    /** Waits until the sink has everything that the source had committed. */
    public void catchUp() {
        ParallelTasks.forEach(streams.values(), this::catchUpStream);
    }

    protected void catchUpStream(S stream) {
        catchUp(stream, getFarFutureDeadlineNanos());
    }

    /** Returns false if {@code deadlineNanos} passes first. A stream that was removed concurrently had caught up. */
    protected boolean catchUp(S stream, long deadlineNanos) {
        try {
            return stream.catchUp(false, deadlineNanos);
        } catch (RuntimeException e) {
            if (streams.containsValue(stream)) {
                throw e;
            }
            return true;
        }
    }

    /** Commits a marker on each of {@code partitions} and applies up to it. Returns false if the deadline passes first. */
    public boolean drain(Collection<String> partitions, long deadlineNanos) {
        return !ParallelTasks.map(getStreams(partitions), stream -> stream.catchUp(true, deadlineNanos))
                .contains(false);
    }

    /** Runs {@code work} while {@code selected} apply nothing. Returns false without running it if the deadline passes first. */
    protected boolean callWhilePaused(Collection<S> selected, long deadlineNanos, BooleanSupplier work) {
        List<S> paused = new ArrayList<>();
        try {
            for (S stream : selected) {
                if (!stream.tryPause(deadlineNanos)) {
                    return false;
                }
                paused.add(stream);
            }
            return work.getAsBoolean();
        } finally {
            paused.forEach(ChangeStream::resume);
        }
    }

    /** Runs {@code work} between two batches of {@code stream}, without a timeout. */
    protected void runWhilePaused(S stream, Runnable work) {
        callWhilePaused(List.of(stream), getFarFutureDeadlineNanos(), () -> {
            work.run();
            return true;
        });
    }

    /** Runs {@code work} while changes are applied in fewer batches. */
    public <T> T callWithLongFlushInterval(Supplier<T> work) {
        streams.values().forEach(stream -> stream.setLongFlushInterval(true));
        try {
            return work.get();
        } finally {
            streams.values().forEach(stream -> stream.setLongFlushInterval(false));
        }
    }

    public Duration getLag() {
        return streams.values().stream()
                .map(ChangeStream::getLag)
                .max(Comparator.naturalOrder())
                .orElse(Duration.ZERO);
    }

    @Override
    public void close() {
        streams.values().forEach(ChangeStream::close);
    }
}
