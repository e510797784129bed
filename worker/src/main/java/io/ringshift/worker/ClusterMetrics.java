package io.ringshift.worker;

import io.prometheus.metrics.core.metrics.CounterWithCallback;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.ringshift.migrator.RebalanceStatus;
import io.ringshift.migrator.sync.SyncStatus;
import io.ringshift.outbox.OutboxAdmin;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;

/**
 * Exports cluster metrics from the latest snapshot, so a scrape never blocks on a server. Stale metrics are omitted.
 */
record ClusterMetrics(PrometheusRegistry registry, Supplier<ClusterSnapshot> snapshotSupplier) {

    void registerClusterMetrics() {
        registerGauge(
                "zookeeper_up",
                "Whether this worker has read the cluster in the last 10 seconds.",
                out -> out.call(toGaugeValue(snapshotSupplier.get().isFresh())));
        registerSnapshotGauge(
                "topology_epoch",
                "The topology's version.",
                (snapshot, out) -> out.call((double) snapshot.topology().getEpoch()));
        registerSnapshotGauge("workers", "Running workers.", (snapshot, out) -> out.call(snapshot.workerCount()));
        registerSnapshotGauge(
                "shard_slots",
                "Slots that a shard owns.",
                (snapshot, out) -> snapshot.topology()
                        .getShards()
                        .forEach(shard -> out.call(shard.slots().size(), shard.name())),
                "shard");
    }

    void registerRebalanceMetrics() {
        registerSnapshotGauge(
                "rebalance_phase",
                "1 for the phase of the current or last rebalance.",
                (snapshot, out) -> {
                    for (RebalanceStatus.Phase phase : RebalanceStatus.Phase.values()) {
                        out.call(toGaugeValue(snapshot.rebalance().phase() == phase), toLabel(phase));
                    }
                },
                "phase");
        registerRebalanceGauge(
                "running", "Whether a process runs the rebalance.", job -> toGaugeValue(job.runner() != null));
        registerRebalanceGauge(
                "detached", "Whether the rebalance is detached to workers.", job -> toGaugeValue(job.detached()));
        registerRebalanceGauge(
                "stopped", "Whether an error has stopped the rebalance.", job -> toGaugeValue(job.problem() != null));
        registerRebalanceGauge("slots", "Slots that the rebalance moves.", RebalanceStatus::slots);
        registerRebalanceGauge(
                "switched_slots", "Slots that the rebalance has switched.", RebalanceStatus::slotsSwitched);
        registerRebalanceGauge("copied_rows", "Rows that the rebalance has copied.", job -> (double) job.rowsCopied());
        registerRebalanceGauge(
                "longest_freeze_seconds", "Maximum freeze duration of a cutover.", job -> job.maxFreezeMillis() / 1e3);
        registerSnapshotGauge(
                "rebalance_lag_seconds",
                "Replication lag of a running rebalance.",
                (snapshot, out) -> Optional.ofNullable(snapshot.rebalance().progress())
                        .ifPresent(progress -> out.call(toSeconds(progress.lag()))));
    }

    void registerSyncMetrics() {
        registerSnapshotGauge(
                "sync_phase",
                "1 for the phase of a sync job.",
                (snapshot, out) ->
                        snapshot.syncs().forEach(job -> out.call(1, job.spec().name(), toLabel(job.phase()))),
                "sync",
                "phase");
        registerSyncGauge("running", "Whether a process runs a sync job.", job -> toGaugeValue(job.runner() != null));
        registerSyncGauge(
                "detached", "Whether a sync job is detached to workers.", job -> toGaugeValue(job.detached()));
        registerSyncGauge(
                "stopped",
                "Whether an error has stopped a sync job.",
                job -> toGaugeValue(job.problem() != null && job.runner() == null));
        registerSyncGauge("copied_rows", "Rows that a sync job has copied.", job -> (double) job.rowsCopied());
        registerSyncGauge("conflicts", "Conflicts that a two-way job has resolved.", job -> (double) job.conflicts());
        registerSnapshotGauge(
                "sync_lag_seconds",
                "Replication lag of a running sync job.",
                (snapshot, out) -> snapshot.syncs()
                        .forEach(job -> Optional.ofNullable(job.runner())
                                .ifPresent(runner -> out.call(
                                        toSeconds(runner.progress().lag()),
                                        job.spec().name()))),
                "sync");
    }

    void registerTransactionMetrics(TransactionRecovery recovery) {
        registerGauge(
                "transactions_in_doubt",
                "Transactions that have been prepared for a second or more.",
                out -> out.call(recovery.getOverdueCount()));
        CounterWithCallback.builder()
                .name("ringshift_transactions_settled_total")
                .help("In-doubt transactions that this worker has seen end.")
                .callback(out -> out.call((double) recovery.getSettledCount()))
                .register(registry);
    }

    void registerOutboxMetrics(RelaySupervisor relaySupervisor) {
        CounterWithCallback.builder()
                .name("ringshift_outbox_delivered_total")
                .help("Messages that this worker has delivered.")
                .callback(out -> out.call((double) relaySupervisor.getDeliveredCount()))
                .register(registry);
        registerGauge(
                "outbox_up",
                "Whether this worker has counted the backlog in the last minute.",
                out -> out.call(toGaugeValue(relaySupervisor.getBacklog().isPresent())));
        Supplier<List<OutboxAdmin.QueueStats>> queues =
                () -> relaySupervisor.getBacklog().orElse(List.of());
        registerGauge(
                "outbox_messages",
                "Undelivered messages.",
                out -> queues.get()
                        .forEach(queue -> Map.of(
                                        "ready",
                                        queue.ready(),
                                        "retrying",
                                        queue.retrying(),
                                        "held",
                                        queue.held(),
                                        "dead",
                                        queue.dead())
                                .forEach((state, count) -> out.call(count.doubleValue(), queue.destination(), state))),
                "destination",
                "state");
        registerGauge(
                "outbox_oldest_age_seconds",
                "Age of the oldest pending message.",
                out -> queues.get().forEach(queue -> out.call(toSeconds(queue.oldest()), queue.destination())),
                "destination");
    }

    private void registerRebalanceGauge(String name, String help, ToDoubleFunction<RebalanceStatus> value) {
        registerSnapshotGauge(
                "rebalance_" + name, help, (snapshot, out) -> out.call(value.applyAsDouble(snapshot.rebalance())));
    }

    /** Uses the label {@code sync}, because Prometheus reserves {@code job}. */
    private void registerSyncGauge(String name, String help, ToDoubleFunction<SyncStatus> value) {
        registerSnapshotGauge(
                "sync_" + name,
                help,
                (snapshot, out) -> snapshot.syncs()
                        .forEach(job ->
                                out.call(value.applyAsDouble(job), job.spec().name())),
                "sync");
    }

    private void registerSnapshotGauge(
            String name,
            String help,
            BiConsumer<ClusterSnapshot, GaugeWithCallback.Callback> values,
            String... labels) {
        registerGauge(
                name,
                help,
                out -> Optional.of(snapshotSupplier.get())
                        .filter(ClusterSnapshot::isFresh)
                        .ifPresent(snapshot -> values.accept(snapshot, out)),
                labels);
    }

    private void registerGauge(
            String name, String help, Consumer<GaugeWithCallback.Callback> values, String... labels) {
        GaugeWithCallback.builder()
                .name("ringshift_" + name)
                .help(help)
                .labelNames(labels)
                .callback(values)
                .register(registry);
    }

    private static double toGaugeValue(boolean condition) {
        return condition ? 1 : 0;
    }

    private static double toSeconds(Duration time) {
        return time.toMillis() / 1e3;
    }

    private static String toLabel(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }
}
