package io.ringshift.migrator;

/** Events between the steps of a job, in order. A job can be resumed after a crash at or between any of them. */
public enum WorkflowEvent {
    /** The topology names this runner, and its fencing token is not yet on the shards. */
    TAKEN,
    FENCED,
    ANNOUNCED,
    START_MARKED,
    RANGE_COPIED,
    COPIED,
    INDEXED,
    CAUGHT_UP,
    CHECKED,
    /** Every client buffers its queries on the slots. */
    FROZEN,
    DRAINED,
    /** Only the compare-and-set that reassigns the slots remains. */
    DECIDING,
    /** ZooKeeper has the outcome, and the shards do not. */
    DECIDED,
    CLEANING,
    BATCH_DELETED,
    CLEANED,
    ENDED
}
