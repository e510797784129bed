package io.ringshift.shell.commands;

import io.ringshift.migrator.Progress;
import io.ringshift.migrator.RebalanceStatus;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import io.ringshift.verify.RowDifference;
import io.ringshift.verify.VerificationResult;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** Prints a rebalance's status, its verification result, and the operator's next step. */
final class RebalanceStatusPrinter {
    static final String TIME_LABEL = "Time";

    private RebalanceStatusPrinter() {}

    static void printReport(CommandInvocation call, RebalanceStatus status) {
        writeFields(call.getOutput(), status);
        if (status.job() == null) {
            call.getOutput().writeLine("There is no rebalance.");
        } else {
            TablePrinter.print(call.getOutput()::writeLine, buildStatusRows(status));
        }
        call.printMessage(getNextStepHint(status));
    }

    private static void writeFields(ResultWriter out, RebalanceStatus status) {
        RebalanceStatus.StepDurations durations = status.stepDurations();
        Progress progress = status.progress();
        out.writeField("job", status.job())
                .writeField("phase", status.phase())
                .writeField("paused", status.paused())
                .writeField("detached", status.detached())
                .writeField("finished", status.finished())
                .writeField("slots", status.slots())
                .writeField("slotsSwitched", status.slotsSwitched())
                .writeField("rowsCopied", status.rowsCopied())
                .writeField("rowsChecked", status.rowsChecked())
                .writeField("rowsDeleted", status.rowsDeleted())
                .writeField("longestFreezeMillis", status.maxFreezeMillis())
                .writeField(
                        "seconds",
                        JsonFields.of("copy", toSeconds(durations.copy()))
                                .and("follow", toSeconds(durations.follow()))
                                .and("verify", toSeconds(durations.verify())))
                .writeField("runner", status.runner())
                .writeField("progress", progress == null ? null : ProgressLine.toJsonFields(progress))
                .writeField("problem", status.problem());
    }

    /** Returns the first sentence of the error for a failed {@code verification}. */
    static String describeDifferences(VerificationResult verification) {
        int count = verification.differences().size();
        return "Found " + TextFormatter.formatCount(count, "difference") + ".";
    }

    static double toSeconds(Duration time) {
        return time.toMillis() / 1000.0;
    }

    /** Pairs of a name and a value. */
    static List<List<String>> buildStatusRows(RebalanceStatus status) {
        RebalanceStatus.StepDurations durations = status.stepDurations();
        List<List<String>> rows = new ArrayList<>();
        rows.add(List.of("Job", String.valueOf(status.job())));
        rows.add(List.of(
                "Phase", TextFormatter.formatEnum(status.phase()) + formatRunMode(status.paused(), status.detached())));
        rows.add(List.of(
                "Slots",
                TextFormatter.formatNumber(status.slotsSwitched()) + " of " + TextFormatter.formatNumber(status.slots())
                        + " switched"));
        rows.add(List.of(
                "Rows",
                TextFormatter.formatNumber(status.rowsCopied()) + " copied, "
                        + TextFormatter.formatNumber(status.rowsChecked()) + " verified, "
                        + TextFormatter.formatNumber(status.rowsDeleted()) + " deleted"));
        rows.add(List.of("Longest freeze", TextFormatter.formatDuration(Duration.ofMillis(status.maxFreezeMillis()))));
        if (!durations.equals(RebalanceStatus.StepDurations.ZERO)) {
            rows.add(List.of(
                    TIME_LABEL,
                    "copy " + TextFormatter.formatDuration(durations.copy()) + ", follow "
                            + TextFormatter.formatDuration(durations.follow()) + ", verify "
                            + TextFormatter.formatDuration(durations.verify())));
        }
        if (status.runner() != null) {
            rows.add(List.of("Run by", status.runner()));
        }
        if (status.progress() != null) {
            rows.add(List.of("Progress", ProgressLine.formatLine(status.progress())));
        }
        if (status.problem() != null) {
            rows.add(List.of("Stopped by", status.problem()));
        }
        return rows;
    }

    static String formatRunMode(boolean paused, boolean detached) {
        return paused ? ", paused" : detached ? ", detached to workers" : "";
    }

    private static String getNextStepHint(RebalanceStatus status) {
        if (status.detached()) {
            return "The job is assigned to the workers. 'rebalance wait' waits for it, and 'rebalance"
                    + " pause' pauses it.";
        }
        if (status.runner() != null) {
            return "Another process is running the job. If it has crashed or is unresponsive,"
                    + " 'rebalance resume' takes over.";
        }
        if (status.paused()) {
            return "Next: 'rebalance resume' resumes the job.";
        }
        return switch (status.phase()) {
            case NONE, ABORTED -> "Next: 'rebalance plan' shows what would move.";
            case COPYING -> "Next: 'rebalance resume' resumes the job, or 'rebalance abort' deletes the copies.";
            case HELD ->
                "Next: 'rebalance switch' runs the cutover, or "
                        + (status.slotsSwitched() == 0
                                ? "'rebalance abort' deletes the copies."
                                : "'rebalance rollback' rolls back the switched slots.");
            case SWITCHED ->
                "Next: 'verify' compares both copies, and 'rebalance cleanup' deletes the old rows."
                        + " Until then, 'rebalance rollback' reverts the cutover.";
            case CLEANING -> "Next: 'rebalance cleanup' deletes the remaining old rows.";
            case DONE -> "The rebalance is complete. 'ring show' shows the layout.";
        };
    }

    static void printReport(ResultWriter out, VerificationResult verification) {
        out.writeField("ok", verification.isSuccessful())
                .writeField("rowsChecked", verification.rowsChecked())
                .writeField("rowsRepaired", verification.rowsRepaired());
        Consumer<Object> items = out.beginArray("differences");
        if (verification.rowsRepaired() > 0) {
            out.writeLine("Copied " + TextFormatter.formatCount(verification.rowsRepaired(), "row")
                    + " again from the owner.");
        }
        if (verification.isSuccessful()) {
            out.writeLine(
                    "Verified " + TextFormatter.formatCount(verification.rowsChecked(), "row") + ": no difference.");
            return;
        }
        TablePrinter table = out.createTable("TABLE", "KEY", "KIND", "SHARD");
        for (RowDifference row : verification.differences()) {
            items.accept(JsonFields.of("table", row.table())
                    .and("key", row.key())
                    .and("kind", row.kind())
                    .and("shard", row.shard()));
            table.addRow(row.table(), row.key(), row.kind(), row.shard());
        }
        table.flush();
        if (verification.differences().size() >= RowDifference.MAX_REPORTED) {
            out.writeLine("Verification stops at " + RowDifference.MAX_REPORTED + " differences; there may be more.");
        }
    }
}
