package io.ringshift.migrator;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;

/**
 * Options of a cutover.
 *
 * @param percent the total percentage of the job's slots to be cut over
 * @param freezeTimeout the maximum time that one attempt may freeze them
 * @param ignoreExternalWriters confirms that the detected external writers have stopped
 */
public record CutoverOptions(double percent, Duration freezeTimeout, boolean ignoreExternalWriters) {
    public static final CutoverOptions DEFAULT = new CutoverOptions(100, Duration.ofMillis(250), false);

    public CutoverOptions {
        if (!(percent >= 0.1 && percent <= 100)) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT, "--percent must be a number from 0.1 to 100 (was " + percent + ").");
        }
        if (freezeTimeout.toMillis() < 10 || freezeTimeout.toMillis() > 30_000) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "--budget must be a duration from 10ms to 30s (was " + freezeTimeout.toMillis() + "ms).");
        }
    }
}
