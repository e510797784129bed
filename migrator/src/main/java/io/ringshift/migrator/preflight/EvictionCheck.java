package io.ringshift.migrator.preflight;

import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.preflight.ServerVariables;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import java.util.List;
import java.util.Optional;

/** The account can kill every registered connection, as it must when a client is unresponsive. */
final class EvictionCheck {
    private EvictionCheck() {}

    /** Selects the shard's database in {@code session}. */
    static Optional<ValidationIssue> check(AdminConnection session, ServerVariables server) {
        if (!server.hasDatabase() || server.grants().hasGlobalPrivilege("SYSTEM_USER")) {
            return Optional.empty();
        }
        return listConnections(session, server).stream()
                .filter(RegisteredConnection::isSystemUser)
                .findFirst()
                .map(connection -> ValidationIssue.blocksMove(
                        "The account of connection " + connection.connectionId() + " (client " + connection.client()
                                + ") has SYSTEM_USER, so only an account with that privilege can evict it.",
                        "Connect the client with an account that lacks it, or run: GRANT SYSTEM_USER ON *.* TO "
                                + server.account()));
    }

    private static List<RegisteredConnection> listConnections(AdminConnection session, ServerVariables server) {
        try {
            session.update("USE " + SqlQuoting.quote(server.getDatabase()));
            return RegisteredConnection.listLive(session, server.shard().name());
        } catch (MysqlException e) {
            // A new shard has no registrations yet, and PrivilegeCheck reports a missing privilege.
            if (e.is(ErrorCategory.NO_TABLE) || e.is(ErrorCategory.PRIVILEGE)) {
                return List.of();
            }
            throw e;
        }
    }
}
