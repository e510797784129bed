package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.MysqlServer;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import java.time.Duration;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests sync with server versions other than the default test server's. */
@Tag("long")
class SyncVersionsTest {
    private static final String TABLE =
            "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9) UNIQUE, l VARCHAR(9) CHARSET latin1, f FLOAT, e ENUM('a', 'b'), at TIMESTAMP(3) NULL, j JSON, KEY (at))";
    private static final String SELECT = "SELECT id, s, UPPER(l) AS l, f, e, at, j FROM source WHERE id <> 3";
    private static final String READ =
            "SELECT id, s, UPPER(l), f * 1e0 = 16777215, e, CAST(at AS CHAR), CAST(j AS CHAR) FROM t WHERE id <> 3";

    private final SyncFixture fixture = new SyncFixture();

    @AfterEach
    void close() {
        fixture.close();
    }

    private void runSyncScenario(Db from, String to) {
        IntFunction<String> insert = id -> "INSERT INTO t VALUES (" + id + ", '😀" + id
                + "', 'é', 16777215, 'b', '2021-11-07 01:30:00.5', '{\"a\": [1, 2.5, \"x\"]}')";
        from.executeSql(TABLE, insert.apply(1), insert.apply(2), insert.apply(3));
        fixture.createJob(from.getUrl(), to, "- source: t\n  select: " + SELECT);
        fixture.catchUp();
        from.executeSql(
                insert.apply(4),
                "DELETE FROM t WHERE id = 1",
                "UPDATE t SET e = 'a', j = NULL WHERE id = 2",
                "ALTER TABLE t ADD x INT FIRST",
                "UPDATE t SET id = 5 WHERE id = 3");
        assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"5.7, 8.4", "8.0, 5.7", "9.6, 8.0", "8.4, 9.6"})
    void replicatesRowsBetweenVersions(String source, String target) {
        try (MysqlServer sourceServer =
                        MysqlServer.startVersion(source, "--gtid-mode=ON", "--enforce-gtid-consistency=ON");
                MysqlServer targetServer = MysqlServer.startVersion(target)) {
            Db from = fixture.createDatabase(sourceServer, "from");
            Db to = new Db(targetServer, "copy");
            runSyncScenario(from, to.getUrl());
            assertThat(to.queryRows(READ)).hasSize(3).isEqualTo(from.queryRows(READ));
        }
    }

    @Test
    void jsonFromMysql57KeepsItsTypes() {
        String insert = """
                INSERT INTO t VALUES (%1$d + 1, JSON_OBJECT('a', JSON_ARRAY(1.50, JSON_OBJECT('b', 1.5, 'c', JSON_ARRAY(1.5e0,
                  NULL))), 'd', DATE '2020-02-29', 'e', JSON_OBJECT('f', TIMESTAMP '2020-02-29 01:02:03', 'g', 'x'))),
                  (%1$d + 2, JSON_OBJECT('a', JSON_ARRAY(2.5))), (%1$d + 3, '{"a": [1, "x"]}'), (%1$d + 4, NULL),
                  (%1$d + 5, JSON_ARRAY(%2$s))""";
        String read = "SELECT id, CAST(j AS CHAR)"
                + Stream.of(".a[0]", ".a[1].b", ".a[1].c[0]", ".a[1].c[1]", ".d", ".e.f", ".e.g", "[0]", "[234]")
                        .map(path -> ", JSON_TYPE(JSON_EXTRACT(j, '$" + path + "'))")
                        .collect(Collectors.joining())
                + " FROM t";
        String values = "1, ".repeat(234) + "0.10";
        try (MysqlServer source = MysqlServer.startVersion("5.7")) {
            Db from = fixture.createDatabase(
                    source, "from", "CREATE TABLE t (id INT PRIMARY KEY, j JSON)", insert.formatted(0, values));
            Db to = fixture.referenceDatabase("to");
            fixture.createJob(from.getUrl(), to.getUrl(), "- source: t");
            fixture.catchUp();
            from.executeSql(insert.formatted(10, values));
            fixture.catchUp();
            assertThat(to.queryRows(read)).hasSize(10).isEqualTo(from.queryRows(read));

            from.executeSql("INSERT INTO t VALUES (99, JSON_ARRAY(" + "1, ".repeat(1000) + "0.10))");
            String message = assertError(RingshiftException.Kind.FAILED, fixture::catchUp)
                    .actual();
            String remedy = message.substring(message.indexOf("CAST"), message.indexOf(" in the job's file"));
            fixture.createJob(
                    from.getUrl(), to.getUrl(), "- {source: t, select: 'SELECT id, " + remedy + " FROM source'}");
            fixture.catchUp();
            assertThat(to.queryRows("SELECT JSON_LENGTH(j) FROM t WHERE id = 99"))
                    .containsExactly("1001");
        }
    }

    @Test
    void cutoverIsRejectedWhileBinaryCollationReplacesMissingOne() {
        try (MysqlServer target = MysqlServer.startVersion("5.7")) {
            Db from = fixture.createDatabase(
                    "from",
                    "CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(9), b VARCHAR(9))",
                    "INSERT INTO t VALUES (1, 'Ann', 'Bo')");
            Db to = new Db(target, "copy");
            Runnable runCutover =
                    () -> fixture.createSyncService().switchOver("job", false, SyncService.DEFAULT_FREEZE_TIMEOUT);
            fixture.createJob(from.getUrl(), to.getUrl(), "- source: t");
            assertError(RingshiftException.Kind.REFUSED, runCutover).contains("a (utf8mb4_0900_ai_ci), b (");

            to.executeSql("ALTER TABLE t MODIFY a VARCHAR(9) COLLATE utf8mb4_unicode_ci");
            fixture.createJob(
                    from.getUrl(),
                    to.getUrl(),
                    "- {source: t, select: 'SELECT id, a, b COLLATE utf8mb4_bin AS b FROM source'}");
            runCutover.run();
            assertThat(to.queryRows("SELECT id FROM t WHERE a = 'ann'")).containsExactly("1");
        }
    }

    @Test
    void supportsMariaDbTarget(@TempDir Path data) throws Exception {
        Path program = Path.of("/usr/sbin/mariadbd");
        assumeTrue(Files.exists(program), "Skipped: there is no " + program);
        int port;
        try (ServerSocket free = new ServerSocket(0)) {
            port = free.getLocalPort();
        }
        Process server = new ProcessBuilder(
                        program.toString(),
                        "--no-defaults",
                        "--user=" + System.getProperty("user.name"),
                        "--datadir=" + data,
                        "--socket=s",
                        "--bind-address=127.0.0.1",
                        "--port=" + port,
                        "--skip-grant-tables")
                .redirectErrorStream(true)
                .redirectOutput(data.resolve("log").toFile())
                .start();
        try {
            await().atMost(Duration.ofMinutes(1))
                    .until(() -> Files.readString(data.resolve("log")).contains("ready for connections"));
            Db from = fixture.createDatabase("from");
            runSyncScenario(from, "mysql://root@127.0.0.1:" + port + "/copy");
            try (Connection connection =
                            DriverManager.getConnection("jdbc:mysql://127.0.0.1:" + port + "/copy", "root", "");
                    Statement statement = connection.createStatement()) {
                statement.execute("SET time_zone = '+00:00', NAMES utf8mb4");
                assertThat(SyncFixture.queryRows(statement.executeQuery(READ)))
                        .hasSize(3)
                        .isEqualTo(from.queryRows(READ));
            }
        } finally {
            server.destroyForcibly().waitFor();
        }
    }
}
