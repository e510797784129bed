package io.ringshift.router;

import io.ringshift.sandbox.MysqlServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** Sets global variables, and restores them when it is closed. */
public final class GlobalSettings implements AutoCloseable {
    private final Connection connection;
    private final List<String> variables = new ArrayList<>();

    public GlobalSettings(MysqlServer server) throws SQLException {
        this.connection = server.connect("");
    }

    public void set(String... assignments) throws SQLException {
        for (String assignment : assignments) {
            String variable = assignment.substring(0, assignment.indexOf(' '));
            DifferentialFixture.executeSql(
                    connection, "SET @saved_" + variable + " = @@global." + variable, "SET GLOBAL " + assignment);
            variables.add(variable);
        }
    }

    @Override
    public void close() throws SQLException {
        try (connection) {
            for (String variable : variables) {
                DifferentialFixture.executeSql(connection, "SET GLOBAL " + variable + " = @saved_" + variable);
            }
        }
    }
}
