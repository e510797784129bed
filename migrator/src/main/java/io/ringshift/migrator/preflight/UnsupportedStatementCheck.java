package io.ringshift.migrator.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.ring.StatementReports;
import java.util.ArrayList;
import java.util.List;

/**
 * Checks that no client has reported a statement that is unsupported after the first cutover, unless an operator has
 * dismissed the report.
 */
public final class UnsupportedStatementCheck {
    private static final int MAX_LISTED_REPORTS = 20;

    private UnsupportedStatementCheck() {}

    public static void requireNone(StatementReports.Listing reports) {
        ValidationIssue.throwIfAny("The first cutover cannot run yet.", check(reports));
    }

    static List<ValidationIssue> check(StatementReports.Listing reports) {
        List<ValidationIssue> issues = new ArrayList<>();
        reports.entries().stream()
                .limit(MAX_LISTED_REPORTS)
                .forEach(entry -> issues.add(ValidationIssue.blocksMove(
                        "The client " + entry.process()
                                + " sent a statement that is unsupported after the first cutover: "
                                + entry.report().statement() + " ("
                                + entry.report().reason() + ").",
                        "Change it, restart the client, and run 'cluster dismiss " + entry.getId() + "'.")));
        if (reports.entries().size() > MAX_LISTED_REPORTS) {
            issues.add(ValidationIssue.blocksMove(
                    "Clients report " + (reports.entries().size() - MAX_LISTED_REPORTS) + " more such statements.",
                    "'cluster check' lists them."));
        }
        if (reports.truncated()) {
            issues.add(ValidationIssue.blocksMove(
                    "Clients reported more than " + StatementReports.MAX_REPORTS
                            + " statements; the rest were dropped.",
                    "Fix the listed ones, run 'cluster dismiss --all', and let the application report the rest."));
        }
        return issues;
    }
}
