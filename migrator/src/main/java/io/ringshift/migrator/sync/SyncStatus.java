package io.ringshift.migrator.sync;

import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.migrator.RunnerStatus;
import io.ringshift.replication.job.RunMode;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.replication.job.SyncState;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The status of a sync job.
 *
 * @param detached whether workers keep it streaming
 * @param runner the process that runs it, if any
 * @param stepDurations the duration of each step of the command that returned this status
 */
public record SyncStatus(
        SyncSpec spec,
        Phase phase,
        boolean paused,
        boolean detached,
        long rowsCopied,
        long conflicts,
        Map<String, String> positions,
        @Nullable RunnerStatus runner,
        @Nullable String problem,
        Map<String, Duration> stepDurations) {
    /** The job's lifecycle phase. */
    public enum Phase {
        CREATED,
        COPYING,
        FOLLOWING,
        /** A switch or rollback has begun to stop writes, and has not ended. */
        SWITCHING,
        /** Applications use the target, and reverse replication is active. */
        SWITCHED,
        /** Applications use the target, and rollback is not possible. */
        FINISHED
    }

    static SyncStatus of(SyncState state, @Nullable RunnerStatus runner, Map<String, Duration> stepDurations) {
        Map<String, String> positions = new LinkedHashMap<>();
        for (SourceOffset offset : state.getOffsets().values()) {
            positions.put(
                    offset.server().url(), BinlogOffset.from(offset).position().toString());
        }
        return new SyncStatus(
                state.getSpec(),
                getPhase(state),
                state.getRunMode() == RunMode.NOBODY,
                state.getRunMode() == RunMode.WORKERS && getPhase(state) != Phase.FINISHED,
                state.getRowsCopied(),
                state.getConflictCount(),
                positions,
                runner,
                state.getLastError(),
                Map.copyOf(stepDurations));
    }

    private static Phase getPhase(SyncState state) {
        if (state.isCutoverInProgress()) {
            return Phase.SWITCHING;
        }
        if (state.isSwitched()) {
            return state.isFinished() ? Phase.FINISHED : Phase.SWITCHED;
        }
        if (!state.hasStarted()) {
            return Phase.CREATED;
        }
        return state.isSnapshotComplete() ? Phase.FOLLOWING : Phase.COPYING;
    }
}
