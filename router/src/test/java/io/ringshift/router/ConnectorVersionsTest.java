package io.ringshift.router;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.SharedServers;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs an application on other versions of Connector/J, which the Maven profile {@code long} copies to {@code target}. */
@Tag("long")
class ConnectorVersionsTest {
    @ParameterizedTest
    @ValueSource(strings = {"9.0.0", "26.10.0"})
    void driverWorksOnLowestAndHighestSupportedVersion(String version) throws Exception {
        try (DifferentialFixture twins = new DifferentialFixture(DifferentialFixture.State.SPLIT)) {
            List<String> output = runApplication(version, twins.getUrl(""));
            List<String> insertedIds =
                    twins.queryShards("SELECT id FROM orders%s WHERE note = 'committed' ORDER BY id").stream()
                            .map(row -> row.substring(row.indexOf('|') + 1))
                            .toList();
            assertThat(insertedIds).hasSize(2);
            assertThat(twins.queryShards("SELECT id FROM orders%s WHERE note = 'rolled back'"))
                    .isEmpty();
            assertThat(output)
                    .containsExactly(
                            "point [2]",
                            "point [3]",
                            "merged [300, 299, 298]",
                            "streamed 300",
                            "keys " + insertedIds,
                            "primary key [user_id]",
                            "column users.name");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = "8.4.0")
    void unsupportedVersionFailsAtConnect(String version) throws Exception {
        String url = "jdbc:ringshift://" + SharedServers.zooKeeper().connectString() + "/absent";
        assertThat(runApplication(version, url)).singleElement().asString().contains("08001", version, "9.0 to 26.10");
    }

    private static List<String> runApplication(String version, String url) throws Exception {
        Path testClasses = Path.of(Application.class
                .getProtectionDomain()
                .getCodeSource()
                .getLocation()
                .toURI());
        Path jar = testClasses.resolveSibling("connector-j").resolve("mysql-connector-j-" + version + ".jar");
        assertThat(jar).as("the jar that 'mvn -Plong' copies").exists();
        String classPath = Stream.concat(
                        Stream.of(jar.toString()),
                        Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                                .filter(entry -> !entry.contains("mysql-connector-j")))
                .collect(Collectors.joining(File.pathSeparator));
        return ApplicationProcess.runJava(
                "-cp",
                classPath,
                Application.class.getName(),
                url,
                SharedServers.mysql(0).user());
    }

    static final class Application {
        public static void main(String[] arguments) throws IOException {
            String password = new String(System.in.readAllBytes(), UTF_8);
            try (Connection connection = DriverManager.getConnection(arguments[0], arguments[1], password)) {
                runQueries(connection);
                runTransactions(connection);
                readMetadata(connection);
            } catch (SQLException e) {
                System.out.println(e.getSQLState() + " " + e.getMessage());
            }
        }

        private static void runQueries(Connection connection) throws SQLException {
            try (PreparedStatement point = connection.prepareStatement("SELECT user_id FROM users WHERE user_id = ?");
                    Statement statement = connection.createStatement()) {
                for (int key = 2; key <= 3; key++) {
                    point.setInt(1, key);
                    System.out.println("point " + readColumn(point.executeQuery(), 1));
                }
                System.out.println("merged "
                        + readColumn(statement.executeQuery("SELECT id FROM orders ORDER BY id DESC LIMIT 3"), 1));
                statement.setFetchSize(Integer.MIN_VALUE);
                System.out.println("streamed "
                        + readColumn(statement.executeQuery("SELECT id FROM orders ORDER BY id"), 1)
                                .size());
            }
        }

        private static void runTransactions(Connection connection) throws SQLException {
            connection.setAutoCommit(false);
            insertBatch(connection, "rolled back");
            connection.rollback();
            System.out.println("keys " + insertBatch(connection, "committed"));
            connection.commit();
        }

        private static List<String> insertBatch(Connection connection, String note) throws SQLException {
            try (PreparedStatement insert = connection.prepareStatement(
                    "INSERT INTO orders (user_id, note) VALUES (2, ?)", Statement.RETURN_GENERATED_KEYS)) {
                insert.setString(1, note);
                insert.addBatch();
                insert.addBatch();
                insert.executeBatch();
                return readColumn(insert.getGeneratedKeys(), 1);
            }
        }

        private static void readMetadata(Connection connection) throws SQLException {
            System.out.println("primary key "
                    + readColumn(connection.getMetaData().getPrimaryKeys(connection.getCatalog(), null, "users"), 4));
            try (Statement statement = connection.createStatement();
                    ResultSet rows = statement.executeQuery("SELECT name FROM users WHERE user_id = 2")) {
                System.out.println("column " + rows.getMetaData().getTableName(1) + "."
                        + rows.getMetaData().getColumnName(1));
            }
        }

        private static List<String> readColumn(ResultSet rows, int columnIndex) throws SQLException {
            List<String> values = new ArrayList<>();
            while (rows.next()) {
                values.add(rows.getString(columnIndex));
            }
            return values;
        }
    }
}
