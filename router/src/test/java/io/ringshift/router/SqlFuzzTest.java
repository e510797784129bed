package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Throwables;
import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.router.jdbc.RoutedConnection;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Wrapper;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Seeded fuzzing: no unchecked exception occurs in the driver, and an accepted statement has one server's effect. */
class SqlFuzzTest {
    /** Each sharded table's rows, without the ids that the driver generates. */
    private static final String SHARDED_ROWS = "SELECT CONCAT_WS(',', 'orders', user_id, weight, amount) FROM orders%s"
            + " UNION ALL SELECT CONCAT_WS(',', 'items', user_id, order_id, line, quantity) FROM items%s"
            + " UNION ALL SELECT CONCAT_WS(',', 'users', born, friend) FROM users%s";

    private static final String BROADCAST_ROWS = "SELECT code, label FROM countries%s ORDER BY code";
    private static final List<Connection> SHARDS = new ArrayList<>();
    private static DifferentialFixture twins;

    /** The first input for each kind of failure. */
    private final Map<String, String> failures = new TreeMap<>();

    @BeforeAll
    static void createCluster() throws SQLException {
        twins = new DifferentialFixture(DifferentialFixture.State.SPLIT);
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            new DerivedTableAdmin(twins.store, fleet).enableBroadcastWrites("countries");
        }
        for (int shard = 0; shard < 3; shard++) {
            SHARDS.add(twins.connectShard(shard));
            // Each statement is inspected on the servers before it is rolled back.
            SHARDS.get(shard).setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
            shrinkTables(SHARDS.get(shard), getSuffix(shard));
        }
        try (Connection single = twins.connectReference()) {
            shrinkTables(single, "");
        }
    }

    private static void shrinkTables(Connection server, String suffix) throws SQLException {
        executeSql(
                server,
                "DELETE FROM orders" + suffix + " WHERE id > 16",
                "DELETE FROM items" + suffix + " WHERE order_id > 10",
                "DELETE FROM users" + suffix + " WHERE user_id > 12");
    }

    private static String getSuffix(int shard) {
        return shard == 2 ? "_b" : "";
    }

    @AfterAll
    static void closeCluster() throws SQLException {
        for (Connection shard : SHARDS) {
            shard.close();
        }
        twins.close();
    }

    @AfterEach
    void assertNoFailures() {
        assertThat(failures.entrySet().stream()
                        .limit(40)
                        .map(failure -> failure.getKey() + "\n    " + failure.getValue())
                        .collect(Collectors.joining("\n")))
                .isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "?commit=single-key"})
    void acceptedStatementsMatchOneServer(String options) throws SQLException {
        compareWithOneServer(options, 1 + options.length(), 400);
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(strings = {"", "?commit=single-key"})
    void manyAcceptedStatementsMatchOneServer(String options) throws SQLException {
        compareWithOneServer(options, Long.getLong("seed", 100) + options.length(), 3000);
    }

    @Test
    void planningThrowsOnlySqlExceptions() throws SQLException {
        planMutations(3, 2000);
    }

    @Tag("long")
    @Test
    void planningManyMutationsThrowsOnlySqlExceptions() throws SQLException {
        planMutations(Long.getLong("seed", 100), 15_000);
    }

    private void planMutations(long seed, int count) throws SQLException {
        SqlFuzzer fuzzer = new SqlFuzzer(seed);
        RandomSql queries = new RandomSql(seed);
        int plannedCount = 0;
        try (Connection connection = twins.connectDriver()) {
            for (int i = 0; i < count; i++) {
                String sql = fuzzer.mutate(
                        i % 2 == 0
                                ? queries.generateCase()
                                        .sql()
                                        .replaceAll("([(,)])", " $1 ")
                                        .replace(" (", "(")
                                : fuzzer.generate(i % 8 == 1 ? "other" : "data"));
                try {
                    connection.unwrap(RoutedConnection.class).explain(sql);
                    plannedCount++;
                } catch (SQLException | RuntimeException e) {
                    recordIfUnchecked(e, sql);
                }
            }
        }
        assertThat(plannedCount).isGreaterThan(count / 10);
    }

    private void compareWithOneServer(String options, long seed, int count) throws SQLException {
        SqlFuzzer fuzzer = new SqlFuzzer(seed);
        List<String> initialRows = readShardedRows();
        List<String> initialCopy = readCopy(0);
        int comparedCount = 0;
        int changedCount = 0;
        try (Connection cluster = twins.connectDriver(options);
                Connection single = twins.connectReference()) {
            cluster.setAutoCommit(false);
            single.setAutoCommit(false);
            for (int i = 0; i < count; i++) {
                String sql = i % 2 == 0 ? fuzzer.generate("data") : fuzzer.mutate(fuzzer.generate("data"));
                List<String> actual = tryExecute(cluster, sql);
                List<String> expected = actual == null ? null : tryExecute(single, sql);
                comparedCount += expected == null ? 0 : 1;
                if (expected != null && !actual.equals(expected)) {
                    failures.put(sql, "returned " + actual + ", expected " + expected);
                } else if (expected != null && !sql.startsWith("SELECT")) {
                    List<String> shardedRows = readShardedRows();
                    changedCount += shardedRows.equals(initialRows) ? 0 : 1;
                    if (!shardedRows.equals(sort(readRows(single, SHARDED_ROWS.replace("%s", ""))))) {
                        failures.put(sql, "the sharded tables differ from one server's");
                    }
                    // A broadcast write changes home's copy, from which the others are fed after the commit.
                    if (!readCopy(0).equals(readRows(single, BROADCAST_ROWS.formatted("")))
                            || !readCopy(1).equals(initialCopy)
                            || !readCopy(2).equals(initialCopy)) {
                        failures.put(sql, "a copy of the broadcast table was written directly");
                    }
                }
                cluster.rollback();
                single.rollback();
            }
        }
        System.out.printf(
                "seed %d: %d statements, %d compared, %d changed rows%n", seed, count, comparedCount, changedCount);
        assertThat(comparedCount).isGreaterThan(count / 5);
        assertThat(changedCount).isGreaterThan(count / 50);
        assertThat(readShardedRows()).isEqualTo(initialRows);
    }

    /** Returns the sorted rows, the update count of a write, or null after an error. */
    private List<String> tryExecute(Connection connection, String sql) {
        try (Statement statement = connection.createStatement()) {
            return statement.execute(sql)
                    ? sort(readRows(statement.getResultSet()))
                    : List.of("updated " + statement.getUpdateCount());
        } catch (SQLException | RuntimeException e) {
            recordIfUnchecked(e, sql);
            return null;
        }
    }

    private static List<String> readShardedRows() throws SQLException {
        List<String> all = new ArrayList<>();
        for (int shard = 0; shard < SHARDS.size(); shard++) {
            all.addAll(readRows(SHARDS.get(shard), SHARDED_ROWS.replace("%s", getSuffix(shard))));
        }
        return sort(all);
    }

    private static List<String> readCopy(int shard) throws SQLException {
        return readRows(SHARDS.get(shard), BROADCAST_ROWS.formatted(getSuffix(shard)));
    }

    private static List<String> sort(List<String> rows) {
        return rows.stream().sorted().toList();
    }

    /** An unchecked exception of the driver counts even if it was wrapped. Connector/J wraps its own by design. */
    private void recordIfUnchecked(Throwable thrown, String input) {
        Throwable root = Throwables.getRootCause(thrown);
        boolean isWrappedBug = !(root instanceof SQLException)
                && thrown.getStackTrace()[0].getClassName().startsWith("io.ringshift");
        if (!(thrown instanceof SQLException) || isWrappedBug) {
            failures.putIfAbsent(
                    root.getClass() + " at "
                            + Arrays.stream(root.getStackTrace())
                                    .filter(frame -> !frame.getClassName().startsWith("java"))
                                    .limit(2)
                                    .toList(),
                    input);
        }
    }

    @ParameterizedTest
    @ValueSource(
            classes = {
                Connection.class,
                Statement.class,
                PreparedStatement.class,
                ResultSet.class,
                ResultSetMetaData.class,
                DatabaseMetaData.class
            })
    void jdbcMethodsThrowOnlySqlExceptionsForInvalidArguments(Class<?> type) throws Exception {
        try (Connection longLivedConnection = twins.connectDriver()) {
            for (Method method : type.getMethods()) {
                // JDBC specifies a NullPointerException for the first two, and result metadata inherits the last from
                // Connector/J.
                if (method.getName().startsWith("enquote")
                        || method.getName().equals("isSimpleIdentifier")
                        || (method.getDeclaringClass() == Wrapper.class && type == ResultSetMetaData.class)) {
                    continue;
                }
                for (int number : new int[] {-1, 1}) {
                    try (Connection connection = twins.connectDriver()) {
                        Object target = createTarget(connection, type);
                        Object[] arguments = Stream.of(method.getParameterTypes())
                                .map(parameter -> createArgument(parameter, number))
                                .toArray();
                        invoke(method, target, arguments);
                    }
                }
            }
            assertThat(readRows(longLivedConnection, "SELECT COUNT(*) FROM users"))
                    .containsExactly("12");
        }
    }

    private void invoke(Method method, Object target, Object[] arguments) throws IllegalAccessException {
        try {
            method.invoke(target, arguments);
        } catch (InvocationTargetException e) {
            recordIfUnchecked(e.getCause(), method + " " + Arrays.toString(arguments));
        }
    }

    private static Object createTarget(Connection connection, Class<?> type) throws SQLException {
        if (type == ResultSet.class || type == ResultSetMetaData.class) {
            ResultSet results = connection.createStatement().executeQuery("SELECT name FROM users WHERE user_id = 2");
            results.next();
            return type == ResultSet.class ? results : results.getMetaData();
        }
        return Map.of(
                        Connection.class,
                        connection,
                        Statement.class,
                        connection.createStatement(),
                        PreparedStatement.class,
                        connection.prepareStatement("SELECT ?"),
                        DatabaseMetaData.class,
                        connection.getMetaData())
                .get(type);
    }

    private static Object createArgument(Class<?> type, int number) {
        if (type == int.class || type == long.class) {
            return number;
        }
        return type.isPrimitive() ? Array.get(Array.newInstance(type, 1), 0) : null;
    }
}
