package io.ringshift.connectors.mysql.throttle;

/**
 * Decides when to pause a job, so that the applications on one server keep a fraction of their throughput. Measures
 * their baseline rate while the job is paused. Idle or unaffected applications cause no pauses, except for a short
 * periodic probe.
 */
final class DutyCycleController {
    /** Below this many statements per second, noise exceeds the job's effect. */
    private static final double MIN_RATE = 200;

    /** A job that finishes before the first probe is never paused. */
    private static final double FIRST_PROBE_SECONDS = 3;

    private static final double PROBE_INTERVAL_SECONDS = 20;

    /** The time allowed for in-flight batches to finish, and the duration of the probe that follows. */
    private static final double DRAIN_SECONDS = 0.45;

    /** Guarantees that the job runs for at least a fifth of the time. */
    private static final double MAX_PAUSE_TO_WORK_RATIO = 4;

    /** The maximum throughput deficit to compensate, in seconds of baseline traffic. */
    private static final double MAX_DEFICIT_SECONDS = 5;

    private double baselineRate;
    private double secondsUntilProbe = FIRST_PROBE_SECONDS;
    private double pausedSeconds;
    private double probeSeconds;
    private double probeStatements;
    private double pauseAllowanceSeconds;
    private double seconds;
    private double statements;

    /**
     * Records the applications' statement count for the last interval, and returns whether to pause the job in the
     * next.
     *
     * @param isPaused whether the job was paused in the last interval
     * @param keptFraction the fraction of their baseline rate that the applications are to keep
     */
    boolean shouldPause(double statementCount, double elapsedSeconds, boolean isPaused, double keptFraction) {
        pausedSeconds = isPaused ? pausedSeconds + elapsedSeconds : 0;
        pauseAllowanceSeconds = Math.min(
                MAX_DEFICIT_SECONDS * MAX_PAUSE_TO_WORK_RATIO,
                pauseAllowanceSeconds + (isPaused ? -elapsedSeconds : elapsedSeconds * MAX_PAUSE_TO_WORK_RATIO));
        secondsUntilProbe -= elapsedSeconds;
        updateBaseline(statementCount, elapsedSeconds);
        seconds += elapsedSeconds;
        statements += statementCount;
        if (baselineRate > 0) {
            // Carry over only the deficit. A surplus is capped too.
            double deficit = Math.max(
                    -baselineRate / 2,
                    Math.min(MAX_DEFICIT_SECONDS * baselineRate, keptFraction * baselineRate * seconds - statements));
            seconds = 0;
            statements = -deficit;
        }
        boolean isBusy = statementCount / elapsedSeconds >= MIN_RATE;
        return pauseAllowanceSeconds > 0
                && (secondsUntilProbe <= 0 ? isBusy : baselineRate >= MIN_RATE && statements < 0);
    }

    private void updateBaseline(double statementCount, double elapsedSeconds) {
        boolean isDrained = pausedSeconds - elapsedSeconds >= DRAIN_SECONDS;
        probeSeconds = isDrained ? probeSeconds + elapsedSeconds : 0;
        probeStatements = isDrained ? probeStatements + statementCount : 0;
        if (probeSeconds >= DRAIN_SECONDS) {
            baselineRate = probeStatements / probeSeconds;
            secondsUntilProbe = PROBE_INTERVAL_SECONDS;
        }
    }
}
