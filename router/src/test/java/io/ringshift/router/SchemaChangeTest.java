package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.List;
import org.junit.jupiter.api.Test;

class SchemaChangeTest {
    private static final String INDEX_EXISTS_SQL =
            "SELECT 1 FROM information_schema.statistics WHERE table_schema = DATABASE()"
                    + " AND table_name = 'orders%s' AND index_name = 'once' LIMIT 1";

    @Test
    void appliesDdlToAllShardsAndResumesAfterFailure() throws SQLException {
        try (DifferentialFixture fixture = new DifferentialFixture(DifferentialFixture.State.SPLIT);
                Connection connection = fixture.connectDriver();
                Connection other = fixture.connectDriver("?poolSize=3")) {
            executeSql(connection, "ALTER TABLE orders ADD COLUMN serial INT");
            assertThat(fixture.queryShards("SELECT COUNT(serial) FROM orders%s"))
                    .containsExactly("s0|0", "s1|0", "s2|0");
            await().ignoreExceptions()
                    .until(() -> readRows(other, "SELECT DISTINCT serial FROM orders")
                            .equals(List.of("null")));

            assertThatThrownBy(() -> executeSql(connection, "ALTER TABLE orders DROP COLUMN absent"))
                    .hasMessageStartingWith("Can't DROP");
            assertThat(fixture.store.read().getSchemaChange()).isNull();

            String unique = "CREATE UNIQUE INDEX once ON orders (user_id, serial)";
            try (Connection server = fixture.connectShard(1)) {
                executeSql(server, "UPDATE orders SET serial = 1");
                assertThatThrownBy(() -> executeSql(connection, unique))
                        .hasMessageContainingAll("Shard s1", "Duplicate", "Run it again to finish");
                assertThat(fixture.queryShards(INDEX_EXISTS_SQL)).containsExactly("s2|1");
                assertThatThrownBy(() -> executeSql(other, "ALTER TABLE users ADD COLUMN age INT"))
                        .isInstanceOf(SQLFeatureNotSupportedException.class)
                        .hasMessageContaining(unique);
                executeSql(other, "CREATE TABLE IF NOT EXISTS orders (id INT)");
                executeSql(server, "UPDATE orders SET serial = id", "ALTER TABLE orders COMMENT = 'mended'");
            }
            executeSql(other, unique);
            assertThat(fixture.queryShards(INDEX_EXISTS_SQL)).hasSize(3);
            assertThat(fixture.store.read().getSchemaChange()).isNull();

            for (String column : List.of("n SERIAL", "n BIGINT REFERENCES orders (id)")) {
                assertThatThrownBy(() -> executeSql(connection, "ALTER TABLE items ADD " + column))
                        .isInstanceOf(SQLFeatureNotSupportedException.class);
            }
            try (Connection home = fixture.connectShard(0)) {
                executeSql(
                        home,
                        "ALTER TABLE coupons ADD country CHAR(2), ADD FOREIGN KEY (country) REFERENCES countries (code)");
            }
            assertThatThrownBy(() -> executeSql(connection, "TRUNCATE countries"))
                    .hasMessageContaining("Cannot truncate");
            assertThat(fixture.queryShards("SELECT COUNT(*) FROM countries%s")).containsExactly("s0|3", "s1|3", "s2|3");

            assertThat(readRows(
                            connection.getMetaData().getTables(connection.getCatalog(), null, "%", new String[] {"TABLE"
                            })))
                    .extracting(row -> row.split("\\|", -1)[2])
                    .containsExactly("accounts", "countries", "coupons", "items", "orders", "users");
        }
    }

    @Test
    void rejectsDdlButAllowsNamedLocksDuringRebalance() throws SQLException {
        try (DifferentialFixture fixture = new DifferentialFixture(DifferentialFixture.State.MOVING);
                Connection connection = fixture.connectDriver("?poolSize=1")) {
            assertThatThrownBy(() -> executeSql(connection, "ALTER TABLE orders ADD COLUMN serial INT"))
                    .hasMessageContaining("during a rebalance");
            executeSql(connection, "ALTER TABLE coupons ADD COLUMN serial INT");

            String lock = "SELECT GET_LOCK('" + fixture.database + "', %d)";
            try (Connection holder = fixture.connectDriver("?poolSize=1")) {
                assertThat(readRows(holder, lock.formatted(0))).containsExactly("1");
                assertThat(readRows(connection, lock.formatted(0))).containsExactly("0");
            }
            assertThat(readRows(connection, lock.formatted(30))).containsExactly("1");
        }
    }
}
