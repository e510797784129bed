package io.ringshift.migrator.sync;

import com.google.common.base.Stopwatch;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.RunnerStatus;
import io.ringshift.migrator.backup.JobBackup;
import io.ringshift.replication.job.EndpointRole;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.RingStore;
import java.time.Duration;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * The resources of one sync command.
 *
 * @param stepDurations the total duration of each step so far
 */
record SyncSession(
        RingStore store,
        CredentialsProvider passwords,
        AdminConnectionPool adminPool,
        JobListener listener,
        Map<String, Duration> stepDurations)
        implements AutoCloseable {
    /** {@code onAcquire} runs atomically with the acquisition, and may throw or modify the state. */
    SyncOwnership acquireJob(String name, Consumer<SyncState> onAcquire) {
        SyncOwnership ownership = new SyncJobStore(store)
                .acquire(name, RunnerStatus.createInitial().toJson(), onAcquire);
        try {
            reconcileWithTopology(ownership.getState());
            return ownership;
        } catch (RuntimeException e) {
            ownership.tryRelease();
            throw e;
        }
    }

    /** Waits for the end of any freeze first, because the last runner may still commit it. */
    void reconcileWithTopology(SyncState state) {
        state.reconcileWithTopology(new TopologyPublisher(store, adminPool)::awaitUnfrozen);
    }

    MysqlEndpoint createEndpoint(SyncSpec spec, EndpointRole role) {
        return MysqlEndpoint.of(role.getConfig(spec), role.getLabel(), store, adminPool);
    }

    JobBackup createBackup(String name) {
        return new JobBackup(store, adminPool, name, this::sendNotice);
    }

    void sendNotice(String message) {
        listener.onNotice(message);
    }

    <T> T callTimed(String step, Supplier<T> work) {
        Stopwatch stopwatch = Stopwatch.createStarted();
        try {
            return work.get();
        } finally {
            addTime(step, stopwatch.elapsed());
        }
    }

    void runTimed(String step, Runnable work) {
        callTimed(step, () -> {
            work.run();
            return true;
        });
    }

    void addTime(String step, Duration time) {
        if (!time.isZero()) {
            stepDurations.merge(step, time, Duration::plus);
        }
    }

    @Override
    public void close() {
        adminPool.close();
    }
}
