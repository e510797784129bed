package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.fileOption;

import com.google.common.hash.Hashing;
import io.ringshift.migrator.RebalanceStatus;
import io.ringshift.migrator.plan.PlanFile;
import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.cli.ValueHint;
import io.ringshift.shell.output.TextFormatter;
import io.ringshift.shell.render.HtmlReport;
import io.ringshift.shell.render.RingDiff;
import io.ringshift.worker.operation.RebalanceOperations;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;

/** {@code rebalance report}. */
final class ReportCommand {
    private static final OptionSpec<Path> OUT =
            fileOption("--out", "the HTML file to write").required().withValueHint(new ValueHint.OutputFile());
    private static final OptionSpec<Path> PLAN = fileOption(
                    "--plan", "report on this saved plan (default: the current or last job)")
            .withValueHint(ValueHint.InputFile.validatedBy(PlanFile::read));

    private static final int MOVE_TEXT_COLUMN_COUNT = 2;

    private ReportCommand() {}

    static CommandSpec getCommandSpec() {
        return CommandSpec.of("rebalance report", "Write a plan or a job as one HTML page", ReportCommand::run)
                .accepting(OUT, PLAN)
                .example("--plan grow.json --out grow.html");
    }

    private static void run(CommandInvocation call) {
        Path file = call.get(OUT);
        HtmlReport report =
                call.find(PLAN).map(plan -> buildPlanReport(plan, file)).orElseGet(() -> buildJobReport(call));
        try {
            Files.writeString(file, report.toHtml());
        } catch (IOException e) {
            throw RingshiftException.usage(
                    ErrorCode.IO_ERROR,
                    "The report cannot be written to " + file + ". Specify a file in an existing, writable directory.");
        }
        call.getOutput().writeField("file", file.toString()).writeLine("Wrote " + file + ".");
    }

    private static HtmlReport buildPlanReport(Path file, Path reportFile) {
        RebalancePlan plan = PlanFile.read(file);
        String digest;
        try {
            if (Files.exists(reportFile) && Files.isSameFile(file, reportFile)) {
                throw RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT,
                        "The report would overwrite its plan. Pass a different file to --out.");
            }
            digest = Hashing.sha256().hashBytes(Files.readAllBytes(file)).toString();
        } catch (IOException e) {
            throw RingshiftException.usage(
                    ErrorCode.IO_ERROR, "The plan file " + file + " cannot be read. Check that it still exists.");
        }
        HtmlReport report = new HtmlReport(plan.whatIf() ? "Rebalance plan (what-if)" : "Rebalance plan")
                .addParagraph(PlanCommand.formatSummary(plan))
                .addRingDiff(RingDiff.of(plan), "After");
        if (!plan.steps().isEmpty()) {
            report.addHeading("Moves")
                    .addTable(
                            PlanCommand.buildMoveRows(plan, "From", "To", "Slots", "Rows", "Size", "Time"),
                            MOVE_TEXT_COLUMN_COUNT);
        }
        return report.addHeading("The plan")
                .addProperties(List.of(
                        List.of("File", String.valueOf(file.getFileName())),
                        List.of("SHA-256", digest),
                        List.of("Cluster ID", plan.clusterId()),
                        List.of("Balanced by", plan.isByBytes() ? "bytes" : "slots"),
                        List.of("Tables", String.join(", ", plan.tables())),
                        createTimestampRow()))
                .addHeading("Applying the plan")
                .addParagraph("'rebalance apply --plan' copies and verifies the rows while the application runs, and"
                        + " cuts over only if both copies match. It rejects the plan if the layout has changed."
                        + " Nothing is deleted before 'rebalance cleanup'; until then, 'rebalance rollback'"
                        + " reverts the cutover and keeps the writes made since.");
    }

    private static HtmlReport buildJobReport(CommandInvocation call) {
        RebalanceOperations.JobReport job =
                RebalanceCommands.createOperations(call).readJobReport();
        Topology topology = job.topology();
        RebalanceStatus status = job.status();
        List<SlotMove> moves = job.moves();
        List<List<String>> statusRows = new ArrayList<>(RebalanceStatusPrinter.buildStatusRows(status));
        // These durations cover only the last command, and would be mistaken for those of the whole job.
        statusRows.removeIf(statusRow -> statusRow.get(0).equals(RebalanceStatusPrinter.TIME_LABEL));
        statusRows.add(List.of("Cluster", call.getStore().cluster() + ", epoch " + topology.getEpoch()));
        statusRows.add(List.of("Cluster ID", topology.getClusterId()));
        statusRows.add(createTimestampRow());
        HtmlReport report =
                new HtmlReport("Rebalance " + status.job() + ": " + TextFormatter.formatEnum(status.phase()));
        if (moves.isEmpty()) {
            report.addParagraph("The job's record does not include its slot moves, so the ring is not drawn.");
        } else {
            List<List<String>> rows = new ArrayList<>(List.of(List.of("From", "To", "Slots")));
            moves.forEach(move -> rows.add(List.of(
                    move.from(),
                    move.to(),
                    TextFormatter.formatNumber(move.slots().size()))));
            report.addParagraph(TextFormatter.formatNumber(status.slotsSwitched()) + " of the job's "
                            + TextFormatter.formatCount(status.slots(), "slot") + " are on their new shards.")
                    .addRingDiff(
                            RingDiff.of(topology.getShards(), moves),
                            status.slotsSwitched() == status.slots() ? "After" : "Planned")
                    .addHeading("Moves")
                    .addTable(rows, MOVE_TEXT_COLUMN_COUNT);
        }
        return report.addHeading("The job").addProperties(statusRows);
    }

    private static List<String> createTimestampRow() {
        return List.of(
                "Report written", Instant.now().truncatedTo(ChronoUnit.SECONDS).toString());
    }
}
