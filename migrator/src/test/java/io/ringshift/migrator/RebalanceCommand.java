package io.ringshift.migrator;

/** An operator's command on a rebalance job. Each can be retried after a failure. */
enum RebalanceCommand {
    HOLD,
    APPLY,
    RESUME,
    SWITCH,
    ROLLBACK,
    ABORT,
    CLEANUP;

    /** Uses a long freeze timeout, so that a cutover also succeeds on a busy machine. */
    RebalanceStatus run(Rebalancer rebalancer, double percent) {
        CutoverOptions options = new CutoverOptions(percent, TestCluster.LONG_FREEZE_TIMEOUT.freezeTimeout(), false);
        return switch (this) {
            case HOLD, APPLY -> rebalancer.apply(rebalancer.createPlan(), this == HOLD, options);
            case RESUME -> rebalancer.resume();
            case SWITCH -> rebalancer.switchSlots(options);
            case ROLLBACK -> rebalancer.rollback(options);
            case ABORT -> rebalancer.abort();
            case CLEANUP -> rebalancer.cleanup(false);
        };
    }

    RebalanceStatus run(Rebalancer rebalancer) {
        return run(rebalancer, 100);
    }
}
