package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.argument;
import static io.ringshift.shell.cli.OptionSpec.flag;

import io.ringshift.admin.ClusterAdmin;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.StatementReports;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TextFormatter;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** Lists and dismisses the reports of statements that would fail after the first cutover. */
final class StatementReportCommands {
    private static final OptionSpec<String> ID = argument(
                    "ID", "a report ID, as listed by 'cluster check'", StatementReportCommands::parseId)
            .optional();
    private static final OptionSpec<String> ALL = flag("--all", "dismiss every report");

    private StatementReportCommands() {}

    static CommandSpec createDismissCommand() {
        return CommandSpec.of(
                        "cluster dismiss",
                        "Dismiss reports of statements that would fail after the first cutover, or read a whole table",
                        StatementReportCommands::dismissReports)
                .accepting(ID, ALL)
                .rejectIf(args -> args.has(ID) == args.has(ALL), "'cluster dismiss' needs either an ID or --all.")
                .example("3fa81c07");
    }

    private static String parseId(String text) {
        if (!text.matches("[0-9a-f]{8}")) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT, "A report's ID is 8 hex digits. 'cluster check' lists the reports.");
        }
        return text;
    }

    static JsonFields toJsonFields(ClientStatus.Report report) {
        return JsonFields.of("statement", report.statement()).and("reason", report.reason());
    }

    /** Writes the reports as part of {@code cluster check}. */
    static void showReports(ResultWriter out, StatementReports.Listing reports) {
        out.writeField("reportsTruncated", reports.truncated());
        Consumer<Object> items = out.beginArray("reports");
        for (StatementReports.Entry entry : reports.entries()) {
            ClientStatus.Report report = entry.report();
            items.accept(JsonFields.of("id", entry.getId())
                    .and("process", entry.process())
                    .and("statement", report.statement())
                    .and("reason", report.reason()));
            out.writeLine("FAIL  Report " + entry.getId() + " from " + entry.process()
                    + ": would fail after the first cutover: " + report.statement() + "\n        " + report.reason());
        }
        if (reports.truncated()) {
            out.writeLine("FAIL  Reports beyond the first " + StatementReports.MAX_REPORTS + " were dropped.");
        }
    }

    private static void dismissReports(CommandInvocation call) {
        Consumer<List<StatementReports.Entry>> confirmation = selected -> call.confirm(
                selected.stream()
                                .map(entry ->
                                        entry.getId() + "  " + entry.report().statement() + "\n")
                                .collect(Collectors.joining())
                        + "An application that still runs a statement that failed the check gets an error after the first cutover.");
        ClusterAdmin.Dismissal dismissal =
                new ClusterAdmin(call.getStore()).dismissReports(call.getOrNull(ID), confirmation);
        call.getOutput()
                .writeField("dismissed", dismissal.dismissedCount())
                .writeLine("Dismissed " + TextFormatter.formatCount(dismissal.dismissedCount(), "report") + ".");
        for (ClientStatus client : dismissal.clientsWithUnstoredReports()) {
            call.printMessage("The client " + client.process()
                    + " has not stored its reports, so they remain until it is restarted.");
        }
    }
}
