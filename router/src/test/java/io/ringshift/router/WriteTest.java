package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import java.io.StringReader;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.sql.Types;
import java.util.Calendar;
import java.util.List;
import java.util.TimeZone;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Generated keys and batches, which must behave alike before and after the split. */
@ParameterizedClass
@EnumSource(names = {"UNSPLIT", "SPLIT"})
record WriteTest(DifferentialFixture.State state) {
    private static DifferentialFixture fixture;

    @BeforeParameterizedClassInvocation
    static void open(DifferentialFixture.State state) {
        fixture = new DifferentialFixture(state);
    }

    @AfterParameterizedClassInvocation
    static void close() {
        fixture.close();
    }

    @Test
    void returnsGeneratedIdsOfInsertedRows() throws SQLException {
        try (Connection connection = fixture.connectDriver();
                Statement statement = connection.createStatement()) {
            statement.executeUpdate(
                    "INSERT INTO orders (user_id, note) VALUES (7, 'keys'), (7, 'keys')",
                    Statement.RETURN_GENERATED_KEYS);
            List<String> keys = readRows(statement.getGeneratedKeys());

            assertThat(fixture.queryShards("SELECT id FROM orders%s WHERE note = 'keys' ORDER BY id"))
                    .containsExactly(
                            "s" + fixture.getShardIndex(7) + "|" + keys.get(0),
                            "s" + fixture.getShardIndex(7) + "|" + keys.get(1));
            executeSql(connection, "INSERT INTO orders (id, user_id) VALUES (5000, 8)");
            ResultSet last = statement.executeQuery("SELECT LAST_INSERT_ID()");
            assertThat(last.getMetaData().getColumnLabel(1)).isEqualTo("LAST_INSERT_ID()");
            assertThat(readRows(last)).containsExactly(keys.get(0));
        }
    }

    @Test
    void generatedIdCanBeShardKeyInSameTransaction() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            executeSql(
                    connection,
                    "BEGIN",
                    "INSERT INTO users (name) VALUES ('fresh')",
                    "INSERT INTO orders (user_id, note) VALUES (LAST_INSERT_ID(), 'fresh')",
                    "COMMIT");
        }
        assertThat(
                        fixture.queryShards(
                                "SELECT 1 FROM users%s u JOIN orders%s o USING (user_id) WHERE name = 'fresh' AND note = 'fresh'"))
                .hasSize(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "?rewriteBatchedStatements=true"})
    void batchReturnsGeneratedKeysInOrder(String options) throws SQLException {
        String note = "batch" + options.length();
        try (Connection connection = fixture.connectDriver(options);
                PreparedStatement insert = connection.prepareStatement(
                        "INSERT INTO orders (user_id, note) VALUES (?, ?)", new String[] {"id"})) {
            for (int user = 0; user < 60; user++) {
                insert.setInt(1, user);
                insert.setCharacterStream(2, new StringReader(note));
                insert.addBatch();
            }
            assertThat(insert.executeBatch()).hasSize(60).doesNotContain(Statement.EXECUTE_FAILED);
            List<String> keys = readRows(insert.getGeneratedKeys());
            assertThat(fixture.queryShards("SELECT user_id, id FROM orders%s WHERE note = '" + note + "'"))
                    .containsExactlyInAnyOrderElementsOf(IntStream.range(0, 60)
                            .mapToObj(user -> "s" + fixture.getShardIndex(user) + "|" + user + "|" + keys.get(user))
                            .toList());
        }
    }

    @Test
    void batchCopiesReusedBufferAndCalendar() throws SQLException {
        String query = "SELECT user_id, token, placed FROM orders%s WHERE note = 'reused'";
        try (Connection connection = fixture.connectDriver();
                Connection reference = fixture.connectReference()) {
            insertWithOneBuffer(connection);
            insertWithOneBuffer(reference);

            assertThat(fixture.queryShards(query))
                    .map(row -> row.substring("s0|".length()))
                    .contains("1|01|1970-01-01 01:00:00")
                    .containsExactlyInAnyOrderElementsOf(readRows(reference, query.formatted("")));
        }
    }

    private static void insertWithOneBuffer(Connection connection) throws SQLException {
        byte[] buffer = new byte[1];
        Calendar calendar = Calendar.getInstance(TimeZone.getTimeZone("UTC"));
        try (PreparedStatement insert = connection.prepareStatement(
                "INSERT INTO orders (user_id, token, placed, note) VALUES (?, ?, ?, 'reused')")) {
            for (int user = 1; user <= 5; user++) {
                buffer[0] = (byte) user;
                calendar.setTimeZone(TimeZone.getTimeZone("GMT+" + user));
                insert.setInt(1, user);
                switch (user) {
                    case 1 -> insert.setBytes(2, buffer);
                    case 2 -> insert.setObject(2, buffer);
                    case 3 -> insert.setObject(2, buffer, Types.BLOB);
                    default -> {} // The buffer is still bound.
                }
                insert.setTimestamp(3, new Timestamp(0), calendar);
                insert.addBatch();
            }
            insert.executeBatch();
        }
    }

    @Test
    void batchReportsFailedStatementIndex() throws SQLException {
        try (Connection connection = fixture.connectDriver();
                Statement batch = connection.createStatement()) {
            batch.addBatch("UPDATE users SET name = 'x' WHERE user_id = 1");
            batch.addBatch("INSERT INTO users (user_id) VALUES (2)");
            batch.addBatch("UPDATE coupons SET percent = 0 WHERE id < 4");
            batch.addBatch("UPDATE orders SET note = 'by id' WHERE id = 9");
            batch.addBatch("UPDATE users SET name = 'x' WHERE user_id = 3");
            assertThat(catchThrowableOfType(BatchUpdateException.class, batch::executeBatch)
                            .getUpdateCounts())
                    .containsExactly(1, Statement.EXECUTE_FAILED, 3, 1, 1);
        }
        assertThat(fixture.queryShards("SELECT user_id FROM users%s WHERE name = 'x'"))
                .hasSize(2);
    }

    @Test
    void keyHintRestrictsStatementToOneShardKey() throws SQLException {
        try (Connection connection = fixture.connectDriver()) {
            executeSql(connection, "/* ringshift key=2 */ UPDATE items SET sku = 'hinted' WHERE line = 0 OR line = 1");
        }
        assertThat(fixture.queryShards("SELECT DISTINCT user_id FROM items%s WHERE sku = 'hinted'"))
                .containsExactly("s" + fixture.getShardIndex(2) + "|2");
    }
}
