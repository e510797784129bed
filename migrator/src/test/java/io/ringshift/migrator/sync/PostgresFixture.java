package io.ringshift.migrator.sync;

import io.ringshift.sandbox.PostgresServer;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;

/** A PostgreSQL database that tests access directly, bypassing ringshift. */
record PostgresFixture(PostgresServer server, String name, Path passwordFile) {
    static PostgresFixture create(String... statements) {
        return create(SharedServers.postgres(), "").executeSql(statements);
    }

    static PostgresFixture create(PostgresServer server, String options) {
        try {
            Path file = Files.writeString(Files.createTempFile("password", null), server.password());
            file.toFile().deleteOnExit();
            String name = SharedServers.uniqueName("to");
            new PostgresFixture(server, "postgres", file).executeSql("CREATE DATABASE " + name + " " + options);
            return new PostgresFixture(server, name, file);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** What follows "to:" in a job's file. */
    String getTargetConfig() {
        return getTargetConfig("");
    }

    String getTargetConfig(String options) {
        return server.url(name) + options + "\nto-password-file: " + passwordFile;
    }

    Connection connect() throws SQLException {
        return server.connect(name);
    }

    PostgresFixture executeSql(String... statements) {
        try (Connection connection = connect();
                Statement statement = connection.createStatement()) {
            for (String sql : statements) {
                statement.execute(sql);
            }
            return this;
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Each row as its values with '|' between them, sorted. */
    List<String> queryRows(String query) {
        try (Connection connection = connect();
                Statement statement = connection.createStatement()) {
            statement.execute("SET TimeZone = 'UTC'; SET extra_float_digits = 3");
            return SyncFixture.queryRows(statement.executeQuery(query));
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }
}
