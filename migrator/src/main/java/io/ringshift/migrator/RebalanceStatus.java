package io.ringshift.migrator;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Status of the active rebalance job, or else of the most recent one.
 *
 * @param job the job ID; null if the cluster has never had a job
 * @param paused whether the operator has paused it
 * @param detached whether it is assigned to the workers, and they have neither finished nor abandoned it
 * @param finished whether no process is running it, and it has reached its desired state
 * @param runner the process that is running it, if any
 * @param progress the last progress that this process reported
 * @param rowsChecked the number of rows that the last successful verification compared
 * @param rowsDeleted the number of rows that the clean-up or abort has deleted
 * @param maxFreezeMillis the maximum freeze duration of any cutover of this job
 * @param stepDurations step durations of the command that returned this; for a plain status, of the last command that ran the
 *     job
 * @param problem why the job last stopped; cleared when it is resumed
 */
public record RebalanceStatus(
        @Nullable String job,
        Phase phase,
        boolean paused,
        boolean detached,
        boolean finished,
        int slots,
        int slotsSwitched,
        @Nullable String runner,
        @Nullable Progress progress,
        long rowsCopied,
        long rowsChecked,
        long rowsDeleted,
        long maxFreezeMillis,
        StepDurations stepDurations,
        @Nullable String problem) {

    /** Lifecycle phase of a job. */
    public enum Phase {
        /** The cluster has never had a job, or a plan moved nothing. */
        NONE,
        COPYING,
        /** Copied; some or all slots are ready for cutover. */
        HELD,
        /** Every slot is on its new shard, and the old rows wait for the clean-up. */
        SWITCHED,
        CLEANING,
        DONE,
        ABORTED
    }

    /** Time by step. Copying includes building indexes. */
    public record StepDurations(Duration copy, Duration follow, Duration verify) {
        public static final StepDurations ZERO = new StepDurations(Duration.ZERO, Duration.ZERO, Duration.ZERO);
    }
}
