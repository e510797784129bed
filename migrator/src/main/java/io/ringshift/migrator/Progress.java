package io.ringshift.migrator;

import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Snapshot of a job's progress.
 *
 * @param step the current step, such as "copy", "index", "follow", "verify", "switch" or "clean"
 * @param rows the number of rows processed in this step
 * @param expectedRows an estimate of this step's total, or 0 if there is none
 * @param lag the replication lag of the copy
 * @param waitReason why the job is blocked or throttled; null if it is not
 */
public record Progress(
        String step,
        long rows,
        long expectedRows,
        long rowsPerSecond,
        Duration lag,
        @Nullable String waitReason) {
    public Optional<Duration> estimateRemainingTime() {
        return rowsPerSecond > 0 && expectedRows > rows
                ? Optional.of(Duration.ofSeconds((expectedRows - rows) / rowsPerSecond))
                : Optional.empty();
    }
}
