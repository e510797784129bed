package io.ringshift.admin.recovery;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.WriterRole;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Optional;

/**
 * Reports the accounts that can write to a shard without the driver: those that have a write privilege directly, or
 * through a role that is active at login. Administrators, who can grant themselves any privilege, and the operator's own
 * account are left out.
 */
public final class WriteAccessCheck {
    /**
     * Starts at the holders of a write privilege, and follows role grants down to the accounts. {@code via_name} and
     * {@code via_host} name the role through which a grantee has the privilege, or the grantee itself.
     */
    private static final String DIRECT_WRITERS = """
            WITH RECURSIVE grantees (name, host, via_name, via_host) AS (
              SELECT User, Host, User, Host FROM mysql.user WHERE 'Y' IN (Insert_priv, Update_priv, Delete_priv)
              UNION SELECT User, Host, User, Host FROM mysql.db WHERE 'Y' IN (Insert_priv, Update_priv, Delete_priv)
                AND IF(@@partial_revokes, Db = DATABASE(), DATABASE() LIKE Db)
              UNION SELECT User, Host, User, Host FROM mysql.tables_priv
                WHERE Db = DATABASE() AND CONCAT(Table_priv, Column_priv) REGEXP 'Insert|Update|Delete'
              UNION SELECT e.TO_USER, e.TO_HOST, g.name, g.host
                FROM grantees g JOIN mysql.role_edges e ON e.FROM_USER = g.name AND e.FROM_HOST = g.host
              UNION SELECT d.USER, d.HOST, g.name, g.host
                FROM grantees g JOIN mysql.default_roles d ON d.DEFAULT_ROLE_USER = g.name AND d.DEFAULT_ROLE_HOST = g.host)
            SELECT DISTINCT CONCAT(g.name, '@', g.host) account
            FROM grantees g JOIN mysql.user u ON u.User = g.name AND u.Host = g.host
            WHERE @@activate_all_roles_on_login AND g.name <> '' AND LOCATE(g.name, @@mandatory_roles)
              OR u.account_locked = 'N' AND u.Create_user_priv = 'N' AND CONCAT(g.name, '@', g.host) <> CURRENT_USER()
                AND (@@activate_all_roles_on_login OR (g.name, g.host) = (g.via_name, g.via_host)
                  OR (g.name, g.host, g.via_name, g.via_host) IN
                    (SELECT USER, HOST, DEFAULT_ROLE_USER, DEFAULT_ROLE_HOST FROM mysql.default_roles))
            ORDER BY account""";

    private WriteAccessCheck() {}

    /** Returns a warning for each serving shard on which external writers are not known to be rejected. */
    public static List<String> findWarnings(AdminConnectionPool adminPool, Topology topology) {
        return ParallelTasks.map(topology.getServingShards(), shard -> findWarning(adminPool, shard)).stream()
                .flatMap(Optional::stream)
                .toList();
    }

    private static Optional<String> findWarning(AdminConnectionPool adminPool, Shard shard) {
        try {
            List<String> accounts =
                    adminPool.call(shard, session -> session.queryList(DIRECT_WRITERS, row -> row.getString(1)));
            return accounts.isEmpty()
                    ? Optional.empty()
                    : Optional.of(AdminConnectionPool.describe(shard) + " accepts writes that bypass the driver from "
                            + String.join(", ", accounts) + ". Move their write privileges to the role "
                            + WriterRole.NAME + ", and keep it inactive at login; see docs/servers.md.");
        } catch (MysqlException e) {
            return Optional.of("Cannot determine whether writes that bypass the driver are rejected. "
                    + e.getMessageWithoutRemedy()
                    + (e.is(ErrorCategory.PRIVILEGE)
                            ? " Give the operator the SELECT grants in docs/servers.md."
                            : ""));
        }
    }
}
