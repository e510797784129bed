package io.ringshift.connectors.mysql.preflight;

import com.google.common.base.Splitter;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import java.util.Optional;

/** Checks that no binlog filter excludes the shard's database. */
public final class BinlogFilterCheck {
    private BinlogFilterCheck() {}

    public static Optional<ValidationIssue> check(AdminConnection session, ServerVariables server) {
        if (!server.grants().hasGlobalPrivilege("REPLICATION CLIENT", "SUPER")) {
            return Optional.empty();
        }
        return session.queryFirst(
                        session.getFlavor().getBinlogStatusSql(),
                        row -> isFilteredOut(server, row.getString("Binlog_Do_DB"), row.getString("Binlog_Ignore_DB")))
                .filter(filteredOut -> filteredOut)
                .map(filteredOut -> ValidationIssue.blocksMove(
                        "binlog-do-db or binlog-ignore-db excludes the database " + server.getDatabase()
                                + " from the binary log.",
                        "Restart the server without that filter."));
    }

    /** The server looks at the ignored databases only if no database is listed to be logged. */
    private static boolean isFilteredOut(ServerVariables server, String logged, String ignored) {
        return logged.isEmpty() ? containsDatabase(server, ignored) : !containsDatabase(server, logged);
    }

    private static boolean containsDatabase(ServerVariables server, String databases) {
        boolean isCaseInsensitive = server.getLong("lower_case_table_names") != 0;
        return Splitter.on(',')
                .splitToStream(databases)
                .anyMatch(listed -> isCaseInsensitive
                        ? listed.equalsIgnoreCase(server.getDatabase())
                        : listed.equals(server.getDatabase()));
    }
}
