package io.ringshift.migrator;

import io.ringshift.replication.job.JobStore;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Waits for a job that another process runs. */
final class RebalanceWaiter {
    private static final long POLL_MILLIS = 250;
    /** A runner's status znode is briefly absent during a takeover, and after its ZooKeeper session has expired. */
    private static final int MAX_POLLS_WITHOUT_RUNNER = 16;

    private final RingStore store;
    private final JobListener listener;
    private RebalanceStatus status = RebalanceStatusReader.NONE;
    private int pollsWithoutRunner;

    RebalanceWaiter(RingStore store, JobListener listener) {
        this.store = store;
        this.listener = listener;
    }

    /**
     * Waits until the job is neither running nor assigned to the workers, and fails if it has not reached its desired
     * state.
     */
    RebalanceStatus await(@Nullable Duration timeout) {
        if (JobStore.waitUntil(POLL_MILLIS, timeout, this::pollFinished)) {
            return status;
        }
        throw RingshiftException.failed(
                ErrorCode.TIMEOUT,
                "Timed out after " + Objects.requireNonNull(timeout).toMillis() + " ms: job " + status.job()
                        + " has not finished. It was not stopped; run 'rebalance wait' to continue waiting.");
    }

    private boolean pollFinished() {
        status = RebalanceStatusReader.read(store, true);
        Progress progress = status.progress();
        if (progress != null) {
            pollsWithoutRunner = 0;
            listener.onProgress(progress);
        } else if (status.finished()) {
            return true;
        } else if (status.paused()) {
            throw RingshiftException.failed(
                    ErrorCode.JOB_STATE_CONFLICT, "Job " + status.job() + " is paused. Run 'rebalance resume'.");
        } else if (status.detached()) {
            pollsWithoutRunner = 0;
            String reason = status.problem() == null ? "" : " " + status.problem();
            listener.onProgress(new Progress("wait", 0, 0, 0, Duration.ZERO, "no worker is running the job." + reason));
        } else if (++pollsWithoutRunner > MAX_POLLS_WITHOUT_RUNNER) {
            throw RingshiftException.failed(
                    ErrorCode.JOB_STATE_CONFLICT,
                    "Job " + status.job() + " has stopped. "
                            + Objects.requireNonNullElse(status.problem(), "Run 'rebalance resume'."));
        }
        return false;
    }
}
