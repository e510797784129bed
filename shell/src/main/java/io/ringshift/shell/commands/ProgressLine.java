package io.ringshift.shell.commands;

import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.Progress;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.StderrPrinter;
import io.ringshift.shell.output.TextFormatter;
import java.util.StringJoiner;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;

/** Prints a job's progress on one line: step, rows, percent, rate, lag, remaining time and wait reason. */
record ProgressLine(StderrPrinter messages) implements JobListener {
    @Override
    public void onProgress(Progress progress) {
        messages.showProgress(progress.step(), formatLine(progress));
    }

    @Override
    public void onNotice(String message) {
        messages.printMessage(message);
    }

    static String formatLine(Progress progress) {
        return formatMetrics(progress)
                + (progress.waitReason() == null ? "" : " (waiting: " + progress.waitReason() + ")");
    }

    /** Capped at 99, because the total row count is an estimate. */
    static long getPercent(Progress progress) {
        return progress.expectedRows() > 0 ? Math.min(99, progress.rows() * 100 / progress.expectedRows()) : 0;
    }

    static String formatMetrics(Progress progress) {
        if (progress.rows() == 0
                && progress.expectedRows() == 0
                && progress.lag().isZero()) {
            return progress.step() + "...";
        }
        StringJoiner parts = new StringJoiner(", ", progress.step() + ": ", "");
        parts.add(TextFormatter.formatCount(progress.rows(), "row"));
        if (progress.expectedRows() > 0) {
            parts.add(getPercent(progress) + "%");
        }
        if (progress.rowsPerSecond() > 0) {
            parts.add(TextFormatter.formatNumber(progress.rowsPerSecond()) + " rows/s");
        }
        parts.add("lag " + TextFormatter.formatDuration(progress.lag()));
        progress.estimateRemainingTime()
                .ifPresent(left ->
                        parts.add(left.isZero() ? "under 1s left" : TextFormatter.formatDuration(left) + " left"));
        return parts.toString();
    }

    static JsonFields toJsonFields(Progress progress) {
        return JsonFields.of("step", progress.step())
                .and("rows", progress.rows())
                .and("expectedRows", progress.expectedRows())
                .and("rowsPerSecond", progress.rowsPerSecond())
                .and("lagMillis", progress.lag().toMillis())
                .and("waiting", progress.waitReason());
    }

    /** Returns a consumer that adds each batch's row count to {@code total}, and shows that as the progress of {@code step}. */
    static LongConsumer createRowCounter(StderrPrinter messages, String step, AtomicLong total) {
        return count ->
                messages.showProgress(step, step + ": " + TextFormatter.formatCount(total.addAndGet(count), "row"));
    }
}
