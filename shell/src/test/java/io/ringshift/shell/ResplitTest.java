package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs examples/resplit through the shell, from two MySQL 5.7 servers. */
class ResplitTest {
    private static final Path EXAMPLE = Path.of("../examples/resplit");
    private static final String OLD_ROW =
            "SELECT CONCAT_WS('|', id, uid, CONCAT(city, ', ', street), total) FROM orders_%02d";

    @TempDir
    Path directory;

    /** Acknowledged writes: each order's total in cents, by order id. */
    private final Map<Long, Integer> acknowledged = new ConcurrentHashMap<>();

    @Test
    @Tag("long")
    void migratesSixteenTablesToRingAndRollsBack() throws Exception {
        try (MysqlServer first = MysqlServer.startVersion("5.7");
                MysqlServer second = MysqlServer.startVersion("5.7")) {
            List<MysqlServer> legacyServers = List.of(first, second);
            MysqlServer ring = SharedServers.mysql(0);
            ShellProcessFixture shell = new ShellProcessFixture(directory);
            shell.environment.put("RINGSHIFT_PASSWORD", ring.password());
            String job = Files.readString(EXAMPLE.resolve("orders.yaml"));
            String batch = Files.readString(EXAMPLE.resolve("resplit.ringshift"));
            for (int i = 0; i < 2; i++) {
                legacyServers
                        .get(i)
                        .source(shell.writeFile(
                                "old.sql",
                                "SET NAMES utf8mb4; CREATE DATABASE legacy CHARSET utf8mb4; USE legacy;\n"
                                        + Files.readString(EXAMPLE.resolve("old.sql")) + "CALL make_orders(" + 8 * i
                                        + ");"));
                job = job.replace(
                        "mysql://admin@old" + i + ":3306/legacy",
                        legacyServers.get(i).url("legacy"));
            }
            ring.execute("", "CREATE DATABASE " + shell.cluster + "_0 CHARSET utf8mb4");
            for (int i = 0; i < 3; i++) {
                batch = batch.replace("mysql://admin@db" + i + ":3306/shop", ring.url(shell.cluster + "_" + i));
            }
            shell.writeFile("resplit.ringshift", batch);
            shell.writeFile("orders.yaml", job);
            shell.writeFile("typo.yaml", job.replace("    target:", "    taget:"));
            shell.run("sync create typo.yaml").assertExitCode(2).assertStderrContains("typo.yaml, line 6", "taget");

            Future<String> oldApplication = startWriter(random -> {
                int id = 1 + random.nextInt(3000);
                int cents = random.nextInt(100_000);
                try (Connection connection = legacyServers.get(id % 16 / 8).connect("legacy");
                        Statement statement = connection.createStatement()) {
                    statement.execute(
                            "INSERT INTO orders_%02d VALUES (%d, %d, 'Bodø', 'Ny vei', %d / 100) ON DUPLICATE KEY UPDATE uid = VALUES(uid), total = VALUES(total)"
                                    .formatted(id % 16, id, random.nextInt(97), cents));
                }
                acknowledged.put((long) id, cents);
            });
            assertThat(shell.run("--yes -f resplit.ringshift").assertExitCode(0).out())
                    .contains("'Oslo, Storgata", "no difference", "switched");
            assertThat(oldApplication.get(10, TimeUnit.SECONDS))
                    .contains("The sync job orders-v2 has moved this table");
            assertThat(acknowledged).hasSizeGreaterThan(50);
            assertSameRows(legacyServers, ring, shell.cluster);
            assertThat(
                            queryRows(
                                    ring,
                                    shell.cluster + "_1",
                                    "SELECT column_type FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'orders' AND column_name = 'id'"))
                    .containsExactly("bigint");

            try (Connection driver = DriverManager.getConnection(
                            "jdbc:ringshift://" + shell.environment.get("RINGSHIFT_ZK") + "/" + shell.cluster,
                            ring.user(),
                            ring.password());
                    Statement statement = driver.createStatement()) {
                int before = acknowledged.size();
                Future<String> newApplication = startWriter(random -> {
                    int cents = random.nextInt(100_000);
                    statement.execute(
                            "INSERT INTO orders (user_id, address, total) VALUES (" + random.nextInt(97)
                                    + ", 'Ålesund, Kaia 1, bak', " + cents + " / 100)",
                            Statement.RETURN_GENERATED_KEYS);
                    ResultSet keys = statement.getGeneratedKeys();
                    keys.next();
                    assertThat(acknowledged.put(keys.getLong(1), cents)).isNull();
                });
                await().until(() -> acknowledged.size() > before + 20 || newApplication.isDone());
                assertThat(shell.run("sync rollback orders-v2 --yes --json")
                                .assertExitCode(0)
                                .parseJson())
                        .containsEntry("phase", "following");
                assertThat(newApplication.get(10, TimeUnit.SECONDS)).contains("has moved this table");
            }
            assertSameRows(legacyServers, ring, shell.cluster);
            first.execute("legacy", "DELETE FROM orders_00 WHERE id = 16");
            ring.execute(
                    shell.cluster + "_0",
                    "SET @ringshift_mover = 1",
                    "UPDATE orders SET total = total + 1 WHERE id <> 16 LIMIT 1");
            assertThat(shell.run("sync verify orders-v2 --json")
                            .assertExitCode(3)
                            .assertStderrContains("sync repair orders-v2")
                            .getJsonList("differences"))
                    .hasSize(1);
            assertThat(shell.runWithInput(
                                    "sync repair orders-v2\nsync status\nsync remove orders-v2\nsync status", "--yes")
                            .assertExitCode(0)
                            .out())
                    .contains("Copied 1 row", "following", "There is no sync job.");
        }
    }

    private interface Write {
        void run(Random random) throws SQLException;
    }

    /** Runs {@code write} in a loop until a statement fails, and returns the error message. */
    private static Future<String> startWriter(Write write) {
        FutureTask<String> task = new FutureTask<>(() -> {
            Random random = new Random(1);
            try {
                while (true) {
                    write.run(random);
                    Thread.sleep(10);
                }
            } catch (SQLException e) {
                return e.getMessage();
            }
        });
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return task;
    }

    private void assertSameRows(List<MysqlServer> legacyServers, MysqlServer ring, String cluster) throws SQLException {
        List<String> before = new ArrayList<>();
        for (int table = 0; table < 16; table++) {
            before.addAll(queryRows(
                    legacyServers.get(table / 8), "legacy", OLD_ROW.formatted(table) + " WHERE id % 16 = " + table));
        }
        List<String> after = new ArrayList<>();
        for (int shard = 0; shard < 3; shard++) {
            List<String> shardRows = queryRows(
                    ring, cluster + "_" + shard, "SELECT CONCAT_WS('|', id, user_id, address, total) FROM orders");
            assertThat(shardRows).isNotEmpty();
            after.addAll(shardRows);
        }
        assertThat(after.stream().sorted().toList())
                .hasSizeGreaterThanOrEqualTo(2000)
                .isEqualTo(before.stream().sorted().toList());
        assertThat(after.stream()
                        .map(row -> row.split("\\|"))
                        .collect(Collectors.toMap(
                                row -> Long.valueOf(row[0]), row -> Integer.valueOf(row[3].replace(".", "")))))
                .containsAllEntriesOf(acknowledged);
    }

    private static List<String> queryRows(MysqlServer server, String database, String query) throws SQLException {
        try (Connection connection = server.connect(database);
                ResultSet result = connection.createStatement().executeQuery(query)) {
            List<String> rows = new ArrayList<>();
            while (result.next()) {
                rows.add(result.getString(1));
            }
            return rows;
        }
    }
}
