package io.ringshift.query.monitor;

import com.google.common.base.CharMatcher;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Logs slow statements, and notifies listeners of every statement. */
public final class StatementMonitor {
    private static final Logger SLOW_LOG = LoggerFactory.getLogger("io.ringshift.slow");
    private static final Set<String> KINDS = Set.of("SELECT", "INSERT", "REPLACE", "UPDATE", "DELETE");
    private static final List<Consumer<StatementEvent>> LISTENERS = new CopyOnWriteArrayList<>();

    private final String cluster;
    private final long slowThresholdNanos;

    /** A {@code slowThreshold} of zero logs nothing. */
    public StatementMonitor(String cluster, Duration slowThreshold) {
        this.cluster = cluster;
        this.slowThresholdNanos = slowThreshold.isZero() ? Long.MAX_VALUE : slowThreshold.toNanos();
    }

    /**
     * Registers {@code listener} for the statements of every cluster in this process. It is called on the executing
     * thread. Returns an action that unregisters it.
     */
    public static Runnable addListener(Consumer<StatementEvent> listener) {
        LISTENERS.add(listener);
        return () -> LISTENERS.remove(listener);
    }

    public void recordExecution(
            TokenizedStatement text, String shard, boolean replica, @Nullable Exception failure, long durationNanos) {
        String outcome =
                failure == null ? "ok" : failure instanceof UnsupportedStatementException ? "refused" : "failed";
        if (durationNanos >= slowThresholdNanos) {
            SLOW_LOG.warn(
                    "{} ms, {}, shard {}{}, fingerprint {}: {}",
                    Duration.ofNanos(durationNanos).toMillis(),
                    outcome,
                    shard,
                    replica ? " by replica" : "",
                    text.getFingerprint().id(),
                    CharMatcher.javaIsoControl()
                            .replaceFrom(text.getFingerprint().text(), ' '));
        }
        if (!LISTENERS.isEmpty()) {
            String kind = text.isQuery()
                    ? "select"
                    : KINDS.contains(text.getVerb()) ? text.getVerb().toLowerCase(Locale.ROOT) : "other";
            StatementEvent event = new StatementEvent(cluster, kind, shard, replica, outcome, durationNanos);
            LISTENERS.forEach(listener -> listener.accept(event));
        }
    }
}
