package io.ringshift.connectors.mysql.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import java.util.Optional;

/** The server keeps its binlog for at least an hour. Hosting services purge it by rules of their own. */
final class RetentionCheck {
    private static final long MIN_RETENTION_SECONDS = 3600;
    private static final String RDS_SETTING = "binlog retention hours";
    private static final String RDS_PROCEDURE = "mysql.rds_show_configuration";

    private RetentionCheck() {}

    static Optional<ValidationIssue> check(AdminConnection session, ServerVariables server) {
        if (isAmazonRds(session, server)) {
            return checkAmazonRds(session, server);
        }
        long seconds = server.getLong("binlog_expire_logs_seconds");
        if (isAzure(session, server)) {
            return Optional.of(ValidationIssue.blocksMove(
                            "binlog_expire_logs_seconds is " + seconds
                                    + ", and Azure purges the binlog after that time, even if it is 0.",
                            "Set that server parameter to 86400 or more in the Azure portal."))
                    .filter(finding -> seconds < MIN_RETENTION_SECONDS);
        }
        return Optional.of(ValidationIssue.blocksMove(
                        "The binary log is kept for only " + seconds + " seconds.",
                        "Retain it for longer than the rebalance takes: SET PERSIST "
                                + "binlog_expire_logs_seconds = 86400"))
                .filter(finding -> seconds > 0
                        && seconds < MIN_RETENTION_SECONDS
                        && !server.getVariable("binlog_expire_logs_auto_purge").equals("OFF"));
    }

    /** The variables count too, because an account sees no procedure on which it has no privilege. */
    private static boolean isAmazonRds(AdminConnection session, ServerVariables server) {
        return server.getVariable("basedir").contains("/rdsdbbin/")
                || !server.getVariable("aurora_version").isEmpty()
                || session.queryLong("SELECT COUNT(*) FROM information_schema.routines WHERE routine_schema = 'mysql'"
                                + " AND routine_name = 'rds_show_configuration'")
                        > 0;
    }

    private static boolean isAzure(AdminConnection session, ServerVariables server) {
        return !server.getVariable("aad_auth_only").isEmpty()
                || session.call(jdbc -> jdbc.getMetaData().getDatabaseProductVersion())
                        .contains("-azure");
    }

    /** RDS and Aurora ignore {@code binlog_expire_logs_seconds}. Their own setting is NULL by default, which keeps nothing. */
    private static Optional<ValidationIssue> checkAmazonRds(AdminConnection session, ServerVariables server) {
        long hours;
        try {
            hours = session
                    .queryList(
                            "CALL " + RDS_PROCEDURE,
                            row -> RDS_SETTING.equals(row.getString("name")) ? row.getLong("value") : 0L)
                    .stream()
                    .reduce(0L, Math::max);
        } catch (MysqlException e) {
            if (!e.is(ErrorCategory.PRIVILEGE)) {
                throw e;
            }
            return Optional.of(ValidationIssue.blocksMove(
                    "The account cannot read '" + RDS_SETTING + "' of Amazon RDS.",
                    "Run: GRANT EXECUTE ON PROCEDURE " + RDS_PROCEDURE + " TO " + server.account()));
        }
        return hours > 0
                ? Optional.empty()
                : Optional.of(ValidationIssue.blocksMove(
                        "'" + RDS_SETTING + "' is not set, so Amazon RDS purges the binlog as soon as it can.",
                        "Run: CALL mysql.rds_set_configuration('" + RDS_SETTING + "', 24)"));
    }
}
