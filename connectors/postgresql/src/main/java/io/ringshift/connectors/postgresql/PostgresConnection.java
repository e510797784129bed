package io.ringshift.connectors.postgresql;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.postgresql.PGConnection;

/** One connection. A parameter is a string, a number, or a {@code String[]} for an array of text. */
record PostgresConnection(Connection connection) {
    interface RowReader<T> {
        T read(ResultSet row) throws SQLException;
    }

    <T> List<T> queryList(String sql, RowReader<T> reader, Object... parameters) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql);
                ResultSet result = bind(statement, parameters).executeQuery()) {
            List<T> rows = new ArrayList<>();
            while (result.next()) {
                rows.add(reader.read(result));
            }
            return rows;
        }
    }

    /** Whether any row of the query has true in its first column. */
    boolean queryBoolean(String sql, Object... parameters) throws SQLException {
        return queryList(sql, row -> row.getBoolean(1), parameters).contains(true);
    }

    void execute(String sql, Object... parameters) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            bind(statement, parameters).execute();
        }
    }

    void executeAll(List<String> statements) throws SQLException {
        for (String sql : statements) {
            execute(sql);
        }
    }

    private static PreparedStatement bind(PreparedStatement statement, Object[] parameters) throws SQLException {
        for (int i = 0; i < parameters.length; i++) {
            statement.setObject(i + 1, parameters[i]);
        }
        return statement;
    }

    void copyIn(String sql, ByteArrayInputStream rows) throws SQLException {
        try {
            connection.unwrap(PGConnection.class).getCopyAPI().copyIn(sql, rows);
        } catch (IOException e) {
            throw new SQLException(e.getMessage(), "08006", e);
        }
    }
}
