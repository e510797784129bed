package io.ringshift.migrator.simulation;

/** The injectable faults. Each run picks a subset. */
enum Fault {
    RUNNER_PAUSED(false),
    RUNNER_KILLED(false),
    RUNNER_PARTITIONED(false),
    SECOND_RUNNER(false),
    CLIENT_PAUSED(true),
    CLIENT_KILLED(true),
    CLIENT_PARTITIONED(true),
    ZOOKEEPER_DOWN(true),
    CONNECTIONS_RESET(true),
    FAILOVER(true),
    COMMIT_TIMES_OUT(true),
    MESSAGES_DELAYED(true);

    /** Whether an application may get an error through it. */
    final boolean affectsApplications;

    Fault(boolean affectsApplications) {
        this.affectsApplications = affectsApplications;
    }
}
