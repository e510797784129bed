package io.ringshift.migrator;

import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.stream.RebalanceStreamCoordinator;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.ShadowReadConfig;
import io.ringshift.ring.ShadowReadStats;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/** Enables shadow reads on the target shards for a given duration, and sums the clients' results. */
final class ShadowReadCollector {
    private static final long POLL_MILLIS = 250;
    /** Time for clients to report their last samples. */
    private static final Duration FINAL_REPORT_DELAY = Duration.ofSeconds(1);
    /** Maximum wait for clients to finish comparing pending samples, while replication continues. */
    private static final Duration PENDING_SAMPLES_TIMEOUT = Duration.ofSeconds(60);

    private final RebalanceOwnership ownership;
    private final ClientRegistry clients;
    private final ProgressTracker progressTracker;
    private final Map<String, ShadowReadStats> statsByClient = new HashMap<>();

    ShadowReadCollector(RebalanceOwnership ownership, ClientRegistry clients, ProgressTracker progressTracker) {
        this.ownership = ownership;
        this.clients = clients;
        this.progressTracker = progressTracker;
    }

    ShadowReadStats run(RebalanceStreamCoordinator streams, double percent, Duration duration) {
        long fencingToken = ownership.getJob().fencingToken();
        progressTracker.beginStep("shadow", 0, 0);
        ownership.publish(draft -> draft.shadow(new ShadowReadConfig(
                fencingToken, (int) Math.round(percent * 10_000), System.currentTimeMillis() + duration.toMillis())));
        ShadowReadStats total = ShadowReadStats.empty(fencingToken);
        long endNanos = System.nanoTime() + duration.plus(FINAL_REPORT_DELAY).toNanos();
        while (endNanos + (total.pendingCount() > 0 ? PENDING_SAMPLES_TIMEOUT.toNanos() : 0) - System.nanoTime() > 0) {
            ParallelTasks.sleep(POLL_MILLIS);
            // Throws if a binlog streamer has failed, or if the job has been taken over.
            streams.catchUp();
            long previousCount = total.comparedCount();
            total = readStats(fencingToken);
            progressTracker.addRows(total.comparedCount() - previousCount);
        }
        ownership.publish(draft -> draft.shadow(null));
        return total;
    }

    /** Sums the clients' statistics. The last statistics of a disconnected client are retained. */
    private ShadowReadStats readStats(long fencingToken) {
        statsByClient.replaceAll((id, stats) -> stats.withPending(0));
        for (ClientStatus client : clients.readAll()) {
            ShadowReadStats stats = client.shadow();
            if (stats != null && stats.fencingToken() == fencingToken) {
                statsByClient.put(client.id(), stats);
            }
        }
        return statsByClient.values().stream().reduce(ShadowReadStats.empty(fencingToken), ShadowReadStats::plus);
    }
}
