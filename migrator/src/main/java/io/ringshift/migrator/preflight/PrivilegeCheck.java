package io.ringshift.migrator.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.preflight.ServerVariables;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Grants;
import io.ringshift.mysql.SqlQuoting;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Checks that the operator's account has all privileges that a rebalance and its rollback require. */
final class PrivilegeCheck {
    /** Without TRIGGER the server hides triggers, and without EXECUTE the routines that they call. */
    private static final List<String> DATABASE_PRIVILEGES = List.of(
            "SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER", "REFERENCES", "TRIGGER", "EXECUTE");

    private PrivilegeCheck() {}

    static List<ValidationIssue> check(AdminConnection session, ServerVariables server) {
        Grants grants = server.grants();
        List<String> missingGlobal = new ArrayList<>();
        if (!grants.hasGlobalPrivilege("REPLICATION CLIENT", "SUPER")) {
            missingGlobal.add("REPLICATION CLIENT");
        }
        Stream.of("REPLICATION SLAVE", "XA_RECOVER_ADMIN")
                .filter(privilege -> !grants.hasGlobalPrivilege(privilege))
                .forEach(missingGlobal::add);
        if (!grants.hasGlobalPrivilege("CONNECTION_ADMIN", "SUPER") && !hasRdsKillProcedure(session)) {
            missingGlobal.add("CONNECTION_ADMIN");
        }
        List<String> missingOnDatabase = DATABASE_PRIVILEGES.stream()
                .filter(privilege -> !grants.hasDatabasePrivilege(privilege))
                .toList();
        return Stream.concat(
                        reportMissingPrivileges(server, missingGlobal, "*.*"),
                        reportMissingPrivileges(
                                server, missingOnDatabase, SqlQuoting.quote(server.getDatabase()) + ".*"))
                .toList();
    }

    private static boolean hasRdsKillProcedure(AdminConnection session) {
        return session.queryLong("SELECT COUNT(*) FROM information_schema.routines"
                        + " WHERE routine_schema = 'mysql' AND routine_name = 'rds_kill'")
                > 0;
    }

    private static Stream<ValidationIssue> reportMissingPrivileges(
            ServerVariables server, List<String> privileges, String scope) {
        return privileges.isEmpty()
                ? Stream.empty()
                : Stream.of(ValidationIssue.blocksMove(
                        "The account lacks privileges.",
                        "Run: GRANT " + String.join(", ", privileges) + " ON " + scope + " TO " + server.account()));
    }
}
