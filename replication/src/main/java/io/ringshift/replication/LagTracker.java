package io.ringshift.replication;

import java.time.Duration;
import java.util.OptionalLong;
import java.util.concurrent.TimeUnit;

/**
 * The replication lag of one {@link ChangeStream}: the age of the oldest commit that is not applied. It is computed when it is
 * read, so it grows while a large transaction is received or applied, and while the stream stalls.
 */
public final class LagTracker {
    /** A stream that is silent for this long has missed several heartbeats, so unseen commits may be waiting. */
    private static final long STALL_MICROS = TimeUnit.SECONDS.toMicros(2);

    /** Converts this JVM's monotonic clock to the server's wall clock, which stamps the commits. */
    private final long clockOffsetMicros;

    private OptionalLong oldestPendingCommitMicros = OptionalLong.empty();
    private long lastCommitMicros;
    private long lastEventMicros;

    /** How old the last transaction was on arrival. It estimates the backlog until a heartbeat shows that there is none. */
    private long arrivalDelayMicros;

    /** {@code serverMicros} is the current time on the source server's clock. */
    public LagTracker(long serverMicros) {
        this.clockOffsetMicros = serverMicros - TimeUnit.NANOSECONDS.toMicros(System.nanoTime());
        this.lastEventMicros = serverMicros;
    }

    private long getServerMicros() {
        return clockOffsetMicros + TimeUnit.NANOSECONDS.toMicros(System.nanoTime());
    }

    public synchronized void recordEvent(boolean isHeartbeat) {
        lastEventMicros = getServerMicros();
        if (isHeartbeat) {
            arrivalDelayMicros = 0;
        }
    }

    /** For the first event of a transaction that the server committed at {@code commitMicros}. */
    public synchronized void recordTransaction(long commitMicros) {
        lastEventMicros = getServerMicros();
        lastCommitMicros = commitMicros;
        arrivalDelayMicros = lastEventMicros - commitMicros;
        if (oldestPendingCommitMicros.isEmpty()) {
            oldestPendingCommitMicros = OptionalLong.of(commitMicros);
        }
    }

    /** After all events so far are applied. With {@code isTransactionOpen}, the rest of the last one is still to come. */
    public synchronized void recordFlush(boolean isTransactionOpen) {
        if (oldestPendingCommitMicros.isPresent()) {
            lastEventMicros = getServerMicros();
            oldestPendingCommitMicros = isTransactionOpen ? OptionalLong.of(lastCommitMicros) : OptionalLong.empty();
        }
    }

    /** After the stream has reached the end that the server's log had a moment ago. */
    synchronized void recordCatchUp(Duration waitTime) {
        arrivalDelayMicros = Math.min(arrivalDelayMicros, TimeUnit.MICROSECONDS.convert(waitTime));
    }

    synchronized Duration getLag() {
        long now = getServerMicros();
        long silenceMicros = now - lastEventMicros;
        long lagMicros = oldestPendingCommitMicros.isPresent()
                ? now - oldestPendingCommitMicros.getAsLong()
                : arrivalDelayMicros + (silenceMicros > STALL_MICROS ? silenceMicros : 0);
        return Duration.ofMillis(TimeUnit.MICROSECONDS.toMillis(Math.max(0, lagMicros)));
    }
}
