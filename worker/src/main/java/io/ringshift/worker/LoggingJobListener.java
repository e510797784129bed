package io.ringshift.worker;

import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.Progress;
import java.util.function.Consumer;

/** Logs a job's notices and step changes, prefixed with the job's name. */
final class LoggingJobListener implements JobListener {
    private final String job;
    private final Consumer<String> log;
    private String step = "start";

    LoggingJobListener(String job, Consumer<String> log) {
        this.job = job;
        this.log = log;
    }

    @Override
    public synchronized void onProgress(Progress progress) {
        if (!progress.step().equals(step)) {
            step = progress.step();
            onNotice(step);
        }
    }

    @Override
    public void onNotice(String message) {
        log.accept(job + ": " + message);
    }
}
