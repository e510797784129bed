package io.ringshift.worker;

import io.prometheus.metrics.core.metrics.CounterWithCallback;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import io.prometheus.metrics.core.metrics.Histogram;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.ringshift.proxy.ConnectionState;
import io.ringshift.proxy.ProxyCounters;
import io.ringshift.proxy.ProxyServer;
import io.ringshift.query.monitor.StatementMonitor;
import io.ringshift.query.transaction.TransactionOutcome;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/** The Prometheus metrics of a proxy. */
final class ProxyMetrics {
    private static final String PREFIX = "ringshift_proxy_";
    private static final Map<ProxyCounters.Event, String> LOGIN_RESULTS = Map.of(
            ProxyCounters.Event.LOGIN_ACCEPTED, "accepted",
            ProxyCounters.Event.LOGIN_DENIED, "denied",
            ProxyCounters.Event.LOGIN_TIMED_OUT, "timed_out",
            ProxyCounters.Event.CONNECTION_REFUSED, "too_many_connections");

    private ProxyMetrics() {}

    /** Returns the action that stops the recording of statements. */
    static Runnable register(PrometheusRegistry registry, ProxyServer proxy) {
        GaugeWithCallback.builder()
                .name(PREFIX + "connections")
                .help("Open client connections.")
                .labelNames("state")
                .callback(gauge -> {
                    Map<ConnectionState, Long> counts = proxy.countConnections();
                    for (ConnectionState state : ConnectionState.values()) {
                        gauge.call((double) counts.getOrDefault(state, 0L), toLabel(state));
                    }
                })
                .register(registry);
        GaugeWithCallback.builder()
                .name(PREFIX + "zookeeper_up")
                .help("Whether the last read of the topology has succeeded.")
                .callback(gauge -> gauge.call(proxy.isZooKeeperAvailable() ? 1 : 0))
                .register(registry);
        GaugeWithCallback.builder()
                .name(PREFIX + "reserved_bytes")
                .help("Memory that large packets, prepared statements and cursors have reserved.")
                .callback(gauge -> gauge.call((double) ProxyServer.getReservedBytes()))
                .register(registry);
        CounterWithCallback.builder()
                .name(PREFIX + "logins_total")
                .help("Login attempts.")
                .labelNames("result")
                .callback(counter -> LOGIN_RESULTS.forEach((event, result) ->
                        counter.call((double) proxy.getCounters().getCount(event), result)))
                .register(registry);
        CounterWithCallback.builder()
                .name(PREFIX + "transactions_total")
                .help("Two-phase commits, and victims of deadlocks across shards.")
                .labelNames("outcome")
                .callback(counter -> Stream.of(TransactionOutcome.values())
                        .forEach(outcome -> counter.call((double) outcome.getCount(), toLabel(outcome))))
                .register(registry);
        Histogram durations = Histogram.builder()
                .name(PREFIX + "statement_duration_seconds")
                .help("Statements, including waits for a throttle rule, a connection pool or a cutover.")
                .labelNames("kind", "shard", "outcome")
                .classicOnly()
                .classicUpperBounds(0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 10)
                .withoutExemplars()
                .register(registry);
        return StatementMonitor.addListener(event -> durations
                .labelValues(event.kind(), event.shard(), event.outcome())
                .observe(event.durationNanos() / 1e9));
    }

    private static String toLabel(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }
}
