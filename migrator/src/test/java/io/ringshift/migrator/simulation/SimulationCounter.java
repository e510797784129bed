package io.ringshift.migrator.simulation;

/** Counters of simulated events, which show that the runs cover the hard cases. */
enum SimulationCounter {
    STATEMENTS,
    JOBS,
    CUTOVERS,
    ROLLBACKS,
    FREEZES_ABORTED_BY_THE_RUNNER,
    FREEZES_CLEARED_BY_A_CLIENT,
    TAKEOVERS_FROM_A_LIVE_RUNNER,
    CONNECTIONS_KILLED,
    COMMITS_TIMED_OUT,
    FAILOVERS
}
