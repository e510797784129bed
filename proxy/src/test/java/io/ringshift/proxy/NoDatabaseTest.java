package io.ringshift.proxy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

/** A client that logs in without a default database. */
class NoDatabaseTest {
    private static @Nullable String queryValue(Statement statement, String sql) throws SQLException {
        try (ResultSet rows = statement.executeQuery(sql)) {
            assertThat(rows.next()).as(sql).isTrue();
            return rows.getString(1);
        }
    }

    @Test
    void onlyQualifiedNamesResolve() throws SQLException {
        try (ProxyFixture fixture = new ProxyFixture();
                Connection connection = DriverManager.getConnection(
                        "jdbc:mysql://127.0.0.1:" + fixture.getPort() + "/", fixture.user, fixture.password);
                Statement statement = connection.createStatement()) {
            String database = fixture.cluster.database;
            for (String sql : List.of(
                    "SELECT * FROM orders",
                    "DELETE FROM coupons",
                    "SHOW TABLES",
                    "DESCRIBE orders",
                    "DROP TABLE orders",
                    "CREATE TABLE notes (id INT)",
                    "LOCK TABLES orders READ",
                    "CALL refresh()")) {
                assertThatThrownBy(() -> statement.execute(sql), sql)
                        .isInstanceOfSatisfying(
                                SQLException.class,
                                error ->
                                        assertThat(error.getErrorCode()).as(sql).isEqualTo(1046));
            }
            assertThat(queryValue(statement, "SELECT DATABASE()")).isNull();
            assertThat(queryValue(statement, "SELECT COUNT(*) FROM " + database + ".orders"))
                    .isEqualTo("300");
            assertThat(queryValue(statement, "SHOW TABLES FROM " + database)).isEqualTo("accounts");
            assertThat(queryValue(statement, "SHOW CREATE TABLE " + database + ".orders"))
                    .isEqualTo("orders");

            connection.setCatalog(database);
            // Connector/J runs a statement in the database that it was created in.
            try (Statement next = connection.createStatement()) {
                assertThat(queryValue(next, "SELECT COUNT(*) FROM orders")).isEqualTo("300");
            }
        }
    }
}
