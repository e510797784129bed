package io.ringshift.router;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Statement;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs an application with -Xmx128m. Large statements and results work or are rejected, and never exhaust the heap. */
class SmallHeapTest {
    private static DifferentialFixture twins;

    @TempDir
    Path temporaryDirectory;

    @BeforeAll
    static void createCluster() {
        twins = new DifferentialFixture(DifferentialFixture.State.SPLIT);
    }

    @AfterAll
    static void closeCluster() {
        twins.close();
    }

    @Test
    void inListOf300000ValuesWorksAndLongerStatementsAreRejected() throws Exception {
        assertThat(runApplication("in-list", temporaryDirectory)).containsExactly("300", "rejected", "rejected");
    }

    @Test
    void secondStatementAndCommitDuringStreamedResultKeepAllRows() throws Exception {
        assertThat(runApplication("stream", temporaryDirectory)).containsExactly("300", "300 rows, 180000000 bytes");
        assertThat(temporaryDirectory).isEmptyDirectory();
    }

    @Tag("long")
    @Test
    void gatheredRowsLargerThanTheHeapSpillAndTheResultIsStreamed() throws Exception {
        assertThat(runApplication("spill", temporaryDirectory)).containsExactly("300", "300 rows, 180000000 bytes");
        assertThat(temporaryDirectory).isEmptyDirectory();
    }

    @Tag("long")
    @Test
    void coordinatedWriteOfMoreRowsThanTheHeapHoldsSpills() throws Exception {
        twins.addShardedTable("documents", "user_id BIGINT PRIMARY KEY, body MEDIUMTEXT");
        assertThat(runApplication("write", temporaryDirectory)).containsExactly("", "300");
        assertThat(temporaryDirectory).isEmptyDirectory();
    }

    @Tag("long")
    @Test
    void unusableTemporaryDirectoryFailsTheResultAndNotTheTransaction() throws Exception {
        List<String> output = runApplication("stream", temporaryDirectory.resolve("missing"));
        assertThat(output).hasSize(2).startsWith("300");
        assertThat(output.get(1)).contains("java.io.tmpdir");
    }

    @Tag("long")
    @Test
    void everyStatementFormWorksUpToTheSizeAtWhichItIsRejected() throws Exception {
        List<String> output = runApplication("forms", temporaryDirectory);
        output.forEach(System.out::println);
        assertThat(output).hasSize(Application.FORMS.size()).allMatch(line -> line.startsWith("rejected at"));
    }

    private static List<String> runApplication(String scenario, Path temporaryDirectory) throws Exception {
        return ApplicationProcess.runJava(
                "-Xmx128m",
                "-XX:+ExitOnOutOfMemoryError",
                "-Djava.io.tmpdir=" + temporaryDirectory,
                "-cp",
                System.getProperty("java.class.path"),
                Application.class.getName(),
                scenario,
                twins.getUrl("?commit=best-effort"),
                SharedServers.mysql(0).user());
    }

    static final class Application {
        /** Each builds a statement of the given number of items. */
        static final List<IntFunction<String>> FORMS = List.of(
                count -> "SELECT COUNT(*) FROM orders WHERE user_id IN (" + join(count, ",", i -> "" + i) + ")",
                count -> "SELECT id FROM orders WHERE user_id IN (" + join(count, ",", i -> "?") + ") ORDER BY id",
                count -> "DELETE FROM accounts WHERE email IN (" + join(count, ",", i -> "'key" + i + "'") + ")",
                count -> "SELECT id FROM orders WHERE " + join(count, " OR ", i -> "user_id=" + i),
                count ->
                        "SELECT 1 FROM items WHERE (user_id, line) IN (" + join(count, ",", i -> "(" + i + ",0)") + ")",
                count -> "INSERT INTO orders (user_id) VALUES " + join(count, ",", i -> "(" + i + ")"),
                count -> "SELECT COUNT(*) FROM orders WHERE note = '" + "a".repeat(count * 20) + "'",
                count -> "SELECT COUNT(*) FROM orders WHERE note = '" + "€".repeat(count * 20) + "'");

        public static void main(String[] arguments) throws IOException, SQLException {
            String password = new String(System.in.readAllBytes(), UTF_8);
            try (Connection connection = DriverManager.getConnection(arguments[1], arguments[2], password)) {
                connection.setAutoCommit(false);
                switch (arguments[0]) {
                    case "in-list" -> {
                        System.out.println(execute(connection, FORMS.get(0).apply(300_000)));
                        System.out.println(execute(connection, FORMS.get(0).apply(900_000)));
                        System.out.println(execute(connection, FORMS.get(5).apply(400_000)));
                    }
                    case "write" -> {
                        System.out.println(execute(
                                connection, "INSERT INTO documents SELECT id, REPEAT('x', 500000) FROM orders"));
                        System.out.println(
                                execute(connection, "SELECT COUNT(*) FROM documents WHERE LENGTH(body) = 500000"));
                    }
                    case "stream" ->
                        readAcrossOtherStatements(
                                connection, "REPEAT(CHAR(65 + id % 26), 600000), NULLIF(id % 2, 0) FROM orders");
                    case "spill" ->
                        readAcrossOtherStatements(
                                connection,
                                "MAX(REPEAT(REPEAT(CHAR(65 + id % 26 USING ascii), 600), 1000)), NULLIF(id % 2, 0) FROM orders GROUP BY id");
                    default -> {
                        for (IntFunction<String> form : FORMS) {
                            int count = 25_000;
                            while (!execute(connection, form.apply(count)).equals("rejected")) {
                                connection.rollback();
                                count *= 2;
                            }
                            System.out.println("rejected at " + count + " items: " + form.apply(0));
                        }
                    }
                }
            }
            System.exit(0);
        }

        private static String join(int count, String separator, IntFunction<String> item) {
            return IntStream.rangeClosed(1, count)
                    .mapToObj(item)
                    .collect(
                            StringBuilder::new,
                            (text, next) -> text.append(separator).append(next),
                            StringBuilder::append)
                    .substring(count == 0 ? 0 : separator.length());
        }

        private static String execute(Connection connection, String sql) throws SQLException {
            try (PreparedStatement statement = connection.prepareStatement(sql)) {
                long parameterCount = sql.chars().filter(c -> c == '?').count();
                for (int i = 1; i <= parameterCount; i++) {
                    statement.setInt(i, i);
                }
                return statement.execute() && statement.getResultSet().next()
                        ? statement.getResultSet().getString(1)
                        : "";
            } catch (SQLFeatureNotSupportedException e) {
                if (!e.getMessage().contains("-Xmx")) {
                    throw e;
                }
                return "rejected";
            }
        }

        private static void readAcrossOtherStatements(Connection connection, String columnsAndTable)
                throws SQLException {
            try (Statement statement = connection.createStatement()) {
                ResultSet results = statement.executeQuery("SELECT id, " + columnsAndTable + " ORDER BY id");
                System.out.println(execute(connection, "SELECT COUNT(*) FROM orders"));
                connection.commit();
                int rowCount = 0;
                long byteCount = 0;
                try {
                    while (results.next()) {
                        int id = results.getInt(1);
                        byte[] value = results.getBytes(2);
                        boolean intact = id == rowCount + 1
                                && value[value.length - 1] == 65 + id % 26
                                && (results.getObject(3) == null) == (id % 2 == 0);
                        rowCount += intact ? 1 : 0;
                        byteCount += value.length;
                    }
                    System.out.println(rowCount + " rows, " + byteCount + " bytes");
                } catch (SQLException e) {
                    System.out.println(e.getMessage());
                }
            }
        }
    }
}
