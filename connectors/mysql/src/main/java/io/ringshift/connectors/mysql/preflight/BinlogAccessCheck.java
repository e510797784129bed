package io.ringshift.connectors.mysql.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Credentials;
import io.ringshift.ring.Shard;
import java.util.ArrayList;
import java.util.List;

/**
 * Checks that an account can read full row images from a server's binlog. A sync job requires them, since it cannot
 * re-read old row versions.
 */
public final class BinlogAccessCheck {
    private BinlogAccessCheck() {}

    public static void requireBinlogAccess(AdminConnection session, Shard shard, Credentials credentials) {
        ServerVariables server = ServerVariables.read(session, shard);
        List<ValidationIssue> issues = new ArrayList<>(SettingsCheck.check(session, server));
        BinlogFilterCheck.check(session, server).ifPresent(issues::add);
        if (!server.getVariable("binlog_row_image").equals("FULL")) {
            issues.add(ValidationIssue.blocksMove(
                    "binlog_row_image is " + server.getVariable("binlog_row_image") + ".",
                    "Set it to FULL, and reconnect the applications."));
        }
        if (!server.getVariable("binlog_row_value_options").isEmpty()) {
            issues.add(ValidationIssue.blocksMove(
                    "binlog_row_value_options is " + server.getVariable("binlog_row_value_options") + ".",
                    "Set it to '', and reconnect the applications."));
        }
        if (!server.grants().hasGlobalPrivilege("REPLICATION SLAVE")
                || !server.grants().hasGlobalPrivilege("REPLICATION CLIENT", "SUPER")) {
            issues.add(ValidationIssue.blocksMove(
                    "The account cannot read the binary log.",
                    "Run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + server.account()));
        }
        if (issues.isEmpty()) {
            BinlogStreamCheck.check(session, server, credentials).ifPresent(issues::add);
        }
        ValidationIssue.throwIfAny(session.getServerLabel() + " cannot be used as a replication source.", issues);
    }
}
