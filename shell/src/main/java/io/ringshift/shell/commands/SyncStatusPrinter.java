package io.ringshift.shell.commands;

import io.ringshift.migrator.RunnerStatus;
import io.ringshift.migrator.sync.SyncStatus;
import io.ringshift.migrator.sync.TablePreview;
import io.ringshift.replication.job.EndpointConfig;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import java.time.Duration;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Prints a sync job's preview rows, its status and the suggested next command. */
final class SyncStatusPrinter {
    private SyncStatusPrinter() {}

    static void printReport(ResultWriter out, SyncSpec spec, List<TablePreview> previews) {
        Consumer<Object> tables = out.writeField("job", spec.name()).beginArray("tables");
        for (TablePreview preview : previews) {
            tables.accept(JsonFields.of("table", preview.table())
                    .and("sources", preview.sources())
                    .and("columns", preview.columns())
                    .and("types", preview.types())
                    .and("rows", preview.rows()));
            int otherSourceCount = preview.sources().size() - 1;
            out.writeLine(preview.table() + ", from " + preview.sources().get(0)
                    + (otherSourceCount == 0
                            ? ""
                            : " and " + TextFormatter.formatCount(otherSourceCount, "other table"))
                    + ":");
            TablePrinter table =
                    out.createTable(preview.columns().toArray(String[]::new)).indented();
            table.addRow(preview.types());
            preview.rows().forEach(table::addRow);
            table.flush();
        }
    }

    static void printReport(ResultWriter out, List<SyncStatus> jobs) {
        Consumer<Object> items = out.beginArray("jobs");
        if (jobs.isEmpty()) {
            out.writeLine("There is no sync job.");
            return;
        }
        TablePrinter table = out.createTable("JOB", "PHASE", "COPIED", "TO", "STATUS");
        for (SyncStatus job : jobs) {
            RunnerStatus runner = job.runner();
            JsonFields fields = JsonFields.of("job", job.spec().name());
            writeFields(job, fields::and);
            items.accept(fields);
            table.addRow(
                    job.spec().name(),
                    TextFormatter.formatEnum(job.phase())
                            + RebalanceStatusPrinter.formatRunMode(job.paused(), job.detached()),
                    job.rowsCopied(),
                    job.spec().to().toString(),
                    runner != null
                            ? ProgressLine.formatLine(runner.progress())
                            : job.problem() != null ? "stopped by an error" : "not running");
        }
        table.flush();
    }

    static void printReport(CommandInvocation call, SyncStatus job) {
        ResultWriter out = call.getOutput().writeField("job", job.spec().name());
        writeFields(job, out::writeField);
        RunnerStatus runner = job.runner();
        TablePrinter table = out.createTable("Job", job.spec().name());
        table.addRow(
                "Phase",
                TextFormatter.formatEnum(job.phase())
                        + RebalanceStatusPrinter.formatRunMode(job.paused(), job.detached()));
        table.addRow("From", job.spec().from().toString());
        table.addRow("To", job.spec().to().toString());
        table.addRow(
                "Rows",
                TextFormatter.formatNumber(job.rowsCopied()) + " copied"
                        + (job.spec().twoWay() ? ", " + TextFormatter.formatCount(job.conflicts(), "conflict") : ""));
        if (!job.stepDurations().isEmpty()) {
            table.addRow(
                    "Time",
                    Stream.of("copy", "follow", "verify", "stop")
                            .filter(job.stepDurations()::containsKey)
                            .map(step -> step + " " + TextFormatter.formatDuration(getStepDuration(job, step)))
                            .collect(Collectors.joining(", ")));
        }
        if (runner != null) {
            table.addRow("Run by", runner.process());
            table.addRow("Progress", ProgressLine.formatLine(runner.progress()));
        }
        if (job.problem() != null) {
            table.addRow("Stopped by", job.problem());
        }
        table.flush();
        if (runner == null) {
            call.printMessage(describeNextStep(job).replace("NAME", job.spec().name()));
        }
    }

    private static void writeFields(SyncStatus job, BiConsumer<String, @Nullable Object> field) {
        RunnerStatus runner = job.runner();
        field.accept("phase", job.phase());
        field.accept("paused", job.paused());
        field.accept("detached", job.detached());
        field.accept("from", job.spec().from().toString());
        field.accept("to", job.spec().to().toString());
        field.accept("rowsCopied", job.rowsCopied());
        field.accept("conflicts", job.conflicts());
        field.accept(
                "positions",
                job.positions().entrySet().stream()
                        .map(log -> JsonFields.of("server", log.getKey()).and("position", log.getValue()))
                        .toList());

        field.accept(
                "seconds",
                JsonFields.of("copy", RebalanceStatusPrinter.toSeconds(getStepDuration(job, "copy")))
                        .and("follow", RebalanceStatusPrinter.toSeconds(getStepDuration(job, "follow")))
                        .and("verify", RebalanceStatusPrinter.toSeconds(getStepDuration(job, "verify")))
                        .and("stop", RebalanceStatusPrinter.toSeconds(getStepDuration(job, "stop"))));
        field.accept("runner", runner == null ? null : runner.process());
        field.accept("progress", runner == null ? null : ProgressLine.toJsonFields(runner.progress()));
        field.accept("problem", job.problem());
    }

    private static Duration getStepDuration(SyncStatus job, String step) {
        return job.stepDurations().getOrDefault(step, Duration.ZERO);
    }

    private static String describeNextStep(SyncStatus job) {
        if (job.detached() && job.phase() != SyncStatus.Phase.SWITCHING) {
            return "The job is assigned to the workers. 'sync status NAME' shows which worker runs it,"
                    + " and 'sync pause NAME' pauses it.";
        }
        return switch (job.phase()) {
            case CREATED, COPYING -> "Next: 'sync run NAME' copies the rows and replicates changes.";
            case FOLLOWING ->
                "Replication is not running; 'sync run NAME' resumes it."
                        + (job.spec().twoWay() || job.spec().to().kind() == EndpointConfig.Kind.KAFKA
                                ? ""
                                : " 'sync switch NAME' cuts over to the target.");
            case SWITCHING ->
                "Writes may be blocked. 'sync switch NAME' switches them to the target, and 'sync"
                        + " rollback NAME' to the source.";
            case SWITCHED ->
                "The target now accepts the writes. 'sync run NAME' runs the reverse replication for"
                        + " 'sync rollback NAME'; 'sync remove NAME' ends it.";
            case FINISHED -> "The target now accepts the writes. 'sync remove NAME' removes the job.";
        };
    }
}
