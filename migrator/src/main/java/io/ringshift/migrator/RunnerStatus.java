package io.ringshift.migrator;

import io.ringshift.replication.job.JobRunner;
import io.ringshift.ring.VersionedJson;
import java.time.Duration;

/** Status that a job runner publishes to other machines while it runs. */
public record RunnerStatus(String process, Progress progress) {

    private static final int FORMAT = 1;

    /** This process, before its first step. */
    public static RunnerStatus createInitial() {
        return new RunnerStatus(JobRunner.THIS_PROCESS, new Progress("start", 0, 0, 0, Duration.ZERO, null));
    }

    public String toJson() {
        return VersionedJson.ofFormat(FORMAT)
                .put("process", process)
                .put("step", progress.step())
                .put("rows", progress.rows())
                .put("expectedRows", progress.expectedRows())
                .put("rowsPerSecond", progress.rowsPerSecond())
                .put("lagMillis", progress.lag().toMillis())
                .put("waiting", progress.waitReason())
                .toJson();
    }

    public static RunnerStatus fromJson(String json) {
        return VersionedJson.read(
                "The runner status",
                json,
                FORMAT,
                status -> new RunnerStatus(
                        status.getString("process"),
                        new Progress(
                                status.getString("step"),
                                status.getLong("rows"),
                                status.getLong("expectedRows"),
                                status.getLong("rowsPerSecond"),
                                Duration.ofMillis(status.getLong("lagMillis")),
                                status.getOptionalString("waiting"))));
    }
}
