package io.ringshift.mysql;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Set;

/**
 * The MySQL role that holds the applications' write privileges. It is granted to their accounts but is not a default
 * role, so only the connections that activate it, the driver's, can write.
 */
public final class WriterRole {
    public static final String NAME = "ringshift_writer";

    /** ER_UNKNOWN_AUTHID and ER_ROLE_NOT_GRANTED. */
    private static final Set<Integer> NOT_GRANTED_ERRORS = Set.of(3523, 3530);

    private WriterRole() {}

    /** Adds the role to the active roles of {@code connection}, if its account has been granted the role. */
    static void activate(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery("SELECT CURRENT_ROLE()")) {
            row.next();
            String activeRoles = row.getString(1);
            statement.execute("SET ROLE " + (activeRoles.equals("NONE") ? "" : activeRoles + ",") + NAME);
        } catch (SQLException e) {
            if (!NOT_GRANTED_ERRORS.contains(e.getErrorCode())) {
                throw e;
            }
        }
    }
}
