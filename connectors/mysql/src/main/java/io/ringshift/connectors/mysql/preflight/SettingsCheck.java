package io.ringshift.connectors.mysql.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Checks that a server is writable, and logs every row change in commit order with sufficient retention. */
public final class SettingsCheck {

    private SettingsCheck() {}

    public static List<ValidationIssue> check(AdminConnection session, ServerVariables server) {
        List<ValidationIssue> issues = new ArrayList<>();
        if (!server.isOn("log_bin")) {
            issues.add(ValidationIssue.blocksMove(
                    "The binary log is off (log_bin), so writes during the job cannot be replicated.",
                    "Restart the server without skip-log-bin."));
        }
        if (!List.of("ROW", "").contains(server.getVariable("binlog_format"))) {
            issues.add(ValidationIssue.blocksMove(
                    "binlog_format is " + server.getVariable("binlog_format") + ".",
                    "Run SET PERSIST binlog_format = ROW, and reconnect the applications."));
        }
        if (!server.isOn("binlog_order_commits")) {
            issues.add(ValidationIssue.blocksMove(
                    "binlog_order_commits is OFF.", "Run: SET PERSIST binlog_order_commits = ON"));
        }
        RetentionCheck.check(session, server).ifPresent(issues::add);
        Stream.of("innodb_read_only", "super_read_only", "read_only")
                .filter(server::isOn)
                .findFirst()
                .ifPresent(variable -> issues.add(ValidationIssue.blocksMove(
                        "The server is read-only (" + variable + ").",
                        "Point the shard at the primary, or make it writable.")));
        return issues;
    }
}
