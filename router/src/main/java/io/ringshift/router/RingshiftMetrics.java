package io.ringshift.router;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.ringshift.query.monitor.StatementEvent;
import io.ringshift.query.monitor.StatementMonitor;
import io.ringshift.query.transaction.TransactionOutcome;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;

/**
 * Times every statement of this process in the timer {@code ringshift.statements}, with the tags {@code cluster}, {@code
 * kind}, {@code shard}, {@code server} and {@code outcome}. Counts its transactions across shards in
 * {@code ringshift.transactions}. Only this class needs Micrometer.
 */
public final class RingshiftMetrics implements MeterBinder, AutoCloseable {
    private final List<Runnable> bindings = new CopyOnWriteArrayList<>();

    @Override
    public void bindTo(MeterRegistry registry) {
        for (TransactionOutcome outcome : TransactionOutcome.values()) {
            FunctionCounter.builder("ringshift.transactions", outcome, TransactionOutcome::getCount)
                    .description("Two-phase commits, and victims of deadlocks across shards")
                    .tag("outcome", outcome.name().toLowerCase(Locale.ROOT))
                    .register(registry);
        }
        Map<StatementEvent, Timer> timers = new ConcurrentHashMap<>();
        bindings.add(StatementMonitor.addListener(event -> timers.computeIfAbsent(
                        withoutDuration(event), tags -> createTimerBuilder(tags).register(registry))
                .record(event.durationNanos(), TimeUnit.NANOSECONDS)));
    }

    private static StatementEvent withoutDuration(StatementEvent event) {
        return new StatementEvent(event.cluster(), event.kind(), event.shard(), event.replica(), event.outcome(), 0);
    }

    private static Timer.Builder createTimerBuilder(StatementEvent tags) {
        return Timer.builder("ringshift.statements")
                .description("Statements and batches, including waits for a throttle rule, a connection pool"
                        + " or a cutover")
                .tag("cluster", tags.cluster())
                .tag("kind", tags.kind())
                .tag("shard", tags.shard())
                .tag("server", tags.replica() ? "replica" : "primary")
                .tag("outcome", tags.outcome());
    }

    /** Stops recording. */
    @Override
    public void close() {
        bindings.forEach(Runnable::run);
        bindings.clear();
    }
}
