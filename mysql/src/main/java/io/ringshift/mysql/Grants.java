package io.ringshift.mysql;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** An account's privileges on a server as a whole and on one database. Grants on single tables do not count. */
public final class Grants {
    private final Set<String> granted = new HashSet<>();
    private boolean hasRoles;

    private Grants(AdminConnection session, String showGrantsSql, String database) {
        boolean wildcards = !database.isEmpty()
                && (!session.getFlavor().hasPartialRevokes() || session.queryLong("SELECT @@partial_revokes") == 0);

        Set<String> global = new HashSet<>();
        for (String line : session.queryList(showGrantsSql, row -> row.getString(1))) {
            SqlTokens tokens = SqlTokens.of(line, "ANSI_QUOTES");
            int onIndex = tokens.indexOf("ON");
            hasRoles |= onIndex < 0;
            if (onIndex < 0 || !tokens.matchesAt(onIndex + 2, ".", "*")) {
                continue;
            }
            List<String> privileges = List.of(
                    line.substring(tokens.get(0).end(), tokens.get(onIndex).start())
                            .strip()
                            .split(", *"));
            SqlToken scope = tokens.get(onIndex + 1);
            if (scope.is("*")) {
                global.addAll(privileges);
            } else if (wildcards
                    ? matchesPattern(session, database, scope.getIdentifier())
                    : database.equals(scope.getIdentifier())) {
                if (tokens.get(0).is("REVOKE")) {
                    global.removeAll(privileges);
                } else {
                    privileges.forEach(privilege -> granted.add(privilege + " ON DATABASE"));
                }
            }
        }
        global.forEach(privilege -> granted.add(privilege + " ON SERVER"));
    }

    private static boolean matchesPattern(AdminConnection session, String database, String pattern) {
        String collation = session.queryLong("SELECT @@lower_case_table_names") == 0 ? "bin" : "general_ci";
        return session.queryLong("SELECT " + SqlQuoting.toStringLiteral(database) + " COLLATE utf8mb4_" + collation
                        + " LIKE " + SqlQuoting.toStringLiteral(pattern))
                == 1;
    }

    /** Reads the privileges of the current account, including its active roles. If {@code database} is empty, reads only global privileges. */
    public static Grants ofCurrentUser(AdminConnection session, String database) {
        return new Grants(session, "SHOW GRANTS", database);
    }

    /** Reads the privileges of {@code account}, which is quoted SQL, excluding its roles. */
    public static Grants of(AdminConnection session, String account, String database) {
        return new Grants(session, "SHOW GRANTS FOR " + account, database);
    }

    /** The session's own account as quoted SQL. */
    public static String readCurrentAccount(AdminConnection session) {
        return SqlQuoting.quoteAccount(
                session.queryString("SELECT CURRENT_USER()").orElseThrow());
    }

    public boolean hasRoles() {
        return hasRoles;
    }

    /** Whether any one of the privileges is held on the whole server. */
    public boolean hasGlobalPrivilege(String... privileges) {
        return granted.contains("ALL PRIVILEGES ON SERVER")
                || Stream.of(privileges).anyMatch(privilege -> granted.contains(privilege + " ON SERVER"));
    }

    public boolean hasDatabasePrivilege(String privilege) {
        return hasGlobalPrivilege(privilege)
                || granted.contains("ALL PRIVILEGES ON DATABASE")
                || granted.contains(privilege + " ON DATABASE");
    }
}
