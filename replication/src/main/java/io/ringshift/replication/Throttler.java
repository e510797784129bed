package io.ringshift.replication;

import io.ringshift.ring.ParallelTasks;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Delays a job's threads between transactions, so that they never wait while holding a row lock. */
public final class Throttler implements AutoCloseable {
    private static final long LOAD_INTERVAL_MILLIS = 1000;
    private static final long QUERY_RATE_INTERVAL_MILLIS = 250;

    private static final long POLL_MILLIS = 20;

    /** A batch must end soon after a throttle pause begins. */
    private static final int MAX_ROWS_WITH_DUTY_CYCLE = 10_000;
    /** Each batch is limited to this fraction of the per-second rate, to avoid bursts. */
    private static final int BATCHES_PER_SECOND = 4;
    /** How long the last reason is reported, since the job runs briefly between two waits. */
    private static final long REASON_RETENTION_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final LoadMonitor loadMonitor;
    private final TokenBucket rowBucket = new TokenBucket(System::nanoTime);
    private final TokenBucket byteBucket = new TokenBucket(System::nanoTime);
    private volatile LoadMonitor.RateLimits limits = new LoadMonitor.RateLimits(0, 0);
    private volatile Optional<String> overloadReason = Optional.empty();
    private volatile Optional<String> pauseReason = Optional.empty();
    private volatile boolean hasDutyCycle;
    private volatile @Nullable LastWait lastWait;

    private record LastWait(String reason, long atNanos) {}

    public Throttler(LoadMonitor loadMonitor) {
        this.loadMonitor = loadMonitor;
    }

    /** Takes the first samples, and has {@code scheduler} repeat each task at its interval in milliseconds. */
    public void startSampling(BiConsumer<Long, Runnable> scheduler) {
        readLimits();
        readLoad();
        scheduler.accept(LOAD_INTERVAL_MILLIS, this::readLimits);
        scheduler.accept(LOAD_INTERVAL_MILLIS, this::readLoad);
        scheduler.accept(QUERY_RATE_INTERVAL_MILLIS, this::readTraffic);
    }

    private void readLimits() {
        LoadMonitor.RateLimits currentLimits = loadMonitor.readLimits();
        limits = currentLimits;
        rowBucket.setRate(currentLimits.rowsPerSecond());
        byteBucket.setRate(currentLimits.bytesPerSecond());
    }

    private void readLoad() {
        overloadReason = loadMonitor.findOverload();
    }

    private void readTraffic() {
        // A long-running statement, such as an index build, is not paused.
        boolean isPaused = findWaitReason(TimeUnit.MILLISECONDS.toNanos(QUERY_RATE_INTERVAL_MILLIS))
                .isPresent();
        pauseReason = loadMonitor.findPauseReason(isPaused && pauseReason.isPresent());
        hasDutyCycle |= pauseReason.isPresent();
    }

    /** Returns the maximum row count of the next batch, for rows of about {@code rowBytes} each. */
    public int getMaxBatchRows(long rowBytes) {
        LoadMonitor.RateLimits currentLimits = limits;
        long perSecond = Math.min(
                currentLimits.rowsPerSecond() == 0 ? Integer.MAX_VALUE : currentLimits.rowsPerSecond(),
                currentLimits.bytesPerSecond() == 0 || rowBytes == 0
                        ? Integer.MAX_VALUE
                        : currentLimits.bytesPerSecond() / rowBytes);
        return (int) Math.max(
                1,
                Math.min(hasDutyCycle ? MAX_ROWS_WITH_DUTY_CYCLE : Integer.MAX_VALUE, perSecond / BATCHES_PER_SECOND));
    }

    /** Waits until the rate limits allow another batch and no server is overloaded. */
    public void acquireBatchPermit() {
        waitWhile(() -> overloadReason.or(this::findExceededRate).or(() -> pauseReason));
    }

    public void recordUsage(long rowsWritten, long bytesSent) {
        rowBucket.consume(rowsWritten);
        byteBucket.consume(bytesSent);
    }

    /** Waits until no server is overloaded and no pause is active. For work that the rate limits do not cover. */
    public void waitUntilUnthrottled() {
        waitWhile(() -> overloadReason.or(() -> pauseReason));
    }

    /**
     * Waits only for an overloaded server, while {@code mayWait} is true. For binlog streaming, which would never catch
     * up if paused.
     */
    public void waitUntilUnthrottled(BooleanSupplier mayWait) {
        waitWhile(() -> overloadReason.filter(reason -> mayWait.getAsBoolean()));
    }

    private Optional<String> findExceededRate() {
        if (rowBucket.isOverdrawn()) {
            return Optional.of(String.format(Locale.ROOT, "The limit is %,d rows a second", limits.rowsPerSecond()));
        }
        return byteBucket.isOverdrawn()
                ? Optional.of(String.format(Locale.ROOT, "The limit is %,d bytes a second", limits.bytesPerSecond()))
                : Optional.empty();
    }

    private void waitWhile(Supplier<Optional<String>> reasons) {
        for (Optional<String> reason = reasons.get(); reason.isPresent(); reason = reasons.get()) {
            lastWait = new LastWait(reason.get(), System.nanoTime());
            ParallelTasks.sleep(POLL_MILLIS);
        }
    }

    /** Why the job is waiting, if it is. */
    public Optional<String> getThrottleReason() {
        return findWaitReason(REASON_RETENTION_NANOS);
    }

    private Optional<String> findWaitReason(long maxAgeNanos) {
        return Optional.ofNullable(lastWait)
                .filter(last -> System.nanoTime() - last.atNanos() < maxAgeNanos)
                .map(LastWait::reason);
    }

    @Override
    public void close() {
        loadMonitor.close();
    }
}
