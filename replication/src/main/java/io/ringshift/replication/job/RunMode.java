package io.ringshift.replication.job;

/** Which process runs a job between the commands that acquire it. The constant names are persisted. */
public enum RunMode {
    /** The operator's command, if there is one. */
    OPERATOR,
    WORKERS,
    /** The job is paused. */
    NOBODY
}
