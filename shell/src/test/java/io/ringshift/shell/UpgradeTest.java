package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.shell.ShellProcessFixture.Result;
import io.ringshift.shell.ShellProcessFixture.RunningProcess;
import java.io.File;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Upgrades a cluster from release 0.1.0 by the steps of CHANGELOG.md, while an application on that release's driver
 * writes. Both releases run as processes, and the results are read directly from the servers.
 */
@Tag("long")
class UpgradeTest {
    private static final String OLD_COMMIT = "7c9980f";
    private static final String COLUMNS =
            " (id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, token BIGINT NOT NULL, KEY (user_id))";
    private static final String ROW = "CONCAT_WS(' ', id, user_id, token)";
    private static final int IDS_PER_CALL = 200;
    private static final List<String> NEXT_ID_ARGUMENTS =
            List.of("segment", "slotted --key 42", "snowflake", "dated --key 42");

    private final List<MysqlServer> servers = List.of(SharedServers.mysql(0), SharedServers.mysql(1));
    private final String database = SharedServers.uniqueName("upgrade");
    private final String legacyDatabase = database + "_legacy";
    private final Map<String, List<Object>> idsByTag = new HashMap<>();
    private ShellProcessFixture oldShell;
    private ShellProcessFixture newShell;

    @Test
    void newShellFinishesTheOldReleasesJobsWhileTheOldDriverWrites(
            @TempDir Path directory, @TempDir Path buildDirectory) throws Exception {
        newShell = new ShellProcessFixture(directory);
        newShell.environment.put("RINGSHIFT_PASSWORD", servers.get(0).password());
        Path testClasses = Path.of(
                getClass().getProtectionDomain().getCodeSource().getLocation().toURI());
        oldShell = newShell.withClassPath(
                ReleaseBuild.getClassPath(OLD_COMMIT, buildDirectory) + File.pathSeparator + testClasses);

        createShardedCluster();
        List<String> acknowledgedWrites = new ArrayList<>();
        try (RunningProcess oldApplication = startApplication(oldShell, 1)) {
            awaitWrites(oldApplication);
            leaveUnfinishedWork(oldApplication);

            finishRebalance(oldApplication);
            requireTls(oldApplication);
            finishSyncJobs(oldApplication);
            try (RunningProcess newApplication = startApplication(newShell, 1_000_000)) {
                awaitWrites(newApplication);
                generateIds(oldShell);
                generateIds(newShell);
                awaitWrites(oldApplication);
                acknowledgedWrites.addAll(stopApplication(oldApplication));
                acknowledgedWrites.addAll(stopApplication(newApplication));
            }
        }
        relayMessages();
        assertThat(runBatch(newShell, "verify\ncluster check\n").out())
                .doesNotContain("shard set-url", "table align-names");

        assertWritesExistOnceOnTheirOwners(acknowledgedWrites);
        assertThat(idsByTag)
                .hasSize(NEXT_ID_ARGUMENTS.size())
                .allSatisfy((tag, ids) -> assertThat(ids)
                        .as("the IDs of the tag %s", tag)
                        .hasSize(4 * IDS_PER_CALL)
                        .doesNotHaveDuplicates());
    }

    /** The old release allows a cutover within the cluster only after the first rebalance. */
    private void createShardedCluster() {
        servers.get(0).execute("", "CREATE DATABASE " + database);
        servers.get(0)
                .execute(
                        database,
                        "CREATE TABLE orders" + COLUMNS,
                        "CREATE TABLE payments" + COLUMNS,
                        "CREATE TABLE credits" + COLUMNS);
        servers.get(1).execute("", "CREATE DATABASE " + legacyDatabase);
        servers.get(1).execute(legacyDatabase, "CREATE TABLE invoices" + COLUMNS);
        oldShell.writeFile("payments.yaml", """
                name: payments
                from: cluster
                to: cluster
                tables:
                  - {source: payments, target: payments_v2, key: user_id}
                """);
        oldShell.writeFile("invoices.yaml", """
                name: invoices
                from: %s
                to: cluster
                tables:
                  - {source: invoices, key: user_id}
                """.formatted(servers.get(1).url(legacyDatabase)));
        runBatch(oldShell, """
                cluster init
                shard add s0 --url %s
                shard add s1 --url %s
                table add orders --key user_id --slot-id id
                table add payments --key id
                table add credits --key user_id
                outbox init
                rebalance apply --budget 5s
                rebalance cleanup
                id create segment
                id create slotted --type slotted
                id create snowflake --type snowflake
                id create dated --type dated
                """.formatted(
                        servers.get(0).url(database), servers.get(1).url(database)));
    }

    /** Leaves a switched sync job, a running one, a held rebalance, used ID tags and waiting messages. */
    private void leaveUnfinishedWork(RunningProcess application) throws SQLException {
        runBatch(oldShell, """
                sync create payments.yaml
                sync switch payments --budget 5s
                sync create invoices.yaml
                sync run invoices --until caught-up
                """);
        try (RunningProcess syncRunner = oldShell.start("sync", "run", "invoices")) {
            runBatch(oldShell, "shard weight s1 3\nrebalance apply --hold\n");
            generateIds(oldShell);
            int invoiceCount =
                    queryColumn(1, legacyDatabase, "SELECT id FROM invoices").size();
            await().atMost(ShellProcessFixture.TIMEOUT)
                    .failFast(() -> assertRunning(syncRunner))
                    .until(() -> queryAllShards("SELECT DISTINCT token FROM invoices").stream()
                                    .distinct()
                                    .count()
                            > invoiceCount);
        }
        awaitWrites(application);
        assertThat(queryAllShards("SELECT token FROM payments_v2")).isNotEmpty();
        assertThat(queryAllShards("SELECT seq FROM _ringshift_outbox")).isNotEmpty();
        assertThat(queryAllShards("SELECT token FROM credits")).isEmpty();
    }

    private void finishRebalance(RunningProcess application) throws SQLException {
        assertThat(newShell.run("ring show --json").assertExitCode(0).getJsonList("shards"))
                .extracting("slots")
                .containsExactly(8192, 8192);
        generateIds(newShell);
        runBatch(
                newShell,
                "sync run invoices --until caught-up\nsync run payments --until caught-up\nrebalance switch --budget 5s\n");
        awaitWrites(application);
        relayMessages();
        assertThat(queryAllShards("SELECT token FROM credits")).isNotEmpty();
        runBatch(newShell, "rebalance cleanup\n");
    }

    /** Runs the {@code shard set-url} commands that {@code cluster check} prints, if the servers offer TLS. */
    private void requireTls(RunningProcess application) {
        Pattern.compile("'(shard set-url [^']+)'")
                .matcher(runBatch(newShell, "cluster check\n").out())
                .results()
                .forEach(command -> runBatch(newShell, command.group(1) + "\n"));
        awaitWrites(application);
    }

    /** Repeating the cutover of {@code payments} renames its tables on the shards, which a rebalance would prevent. */
    private void finishSyncJobs(RunningProcess application) {
        runBatch(newShell, "sync switch payments --budget 5s\nsync verify payments\nsync switch invoices\n");
        newShell.writeFile(UpgradeApplication.CUTOVER_MARKER.toString(), "");
        awaitWrites(application);
        runBatch(newShell, "sync remove invoices\nsync remove payments\ntable align-names\ntable drop payments_v2\n");
    }

    /** The handler is not idempotent: a message that takes effect twice inserts two rows. */
    private void relayMessages() {
        runBatch(
                newShell,
                "outbox relay --once --handler 'credit=INSERT INTO credits (user_id, token) VALUES (:key, :body)'\n");
    }

    private void generateIds(ShellProcessFixture shell) {
        StringBuilder batch = new StringBuilder();
        NEXT_ID_ARGUMENTS.forEach(
                arguments -> batch.append("id next " + arguments + " --json --count " + IDS_PER_CALL + "\n"));
        for (Map<String, Object> document : runBatch(shell, batch.toString()).parseJsonDocuments()) {
            idsByTag.computeIfAbsent((String) document.get("tag"), tag -> new ArrayList<>())
                    .addAll((List<?>) document.get("ids"));
        }
    }

    private static Result runBatch(ShellProcessFixture shell, String commands) {
        return shell.runWithInput(commands, "--yes").assertExitCode(0);
    }

    private RunningProcess startApplication(ShellProcessFixture shell, long firstToken) {
        MysqlServer legacyServer = servers.get(1);
        return shell.startMainClass(
                UpgradeApplication.class,
                "jdbc:ringshift://" + SharedServers.zooKeeper().connectString() + "/" + shell.cluster,
                "jdbc:mysql://" + legacyServer.host() + ":" + legacyServer.port() + "/" + legacyDatabase,
                legacyServer.user(),
                Long.toString(firstToken));
    }

    private static void assertRunning(RunningProcess running) {
        assertThat(running.process().isAlive())
                .as(() -> "whether the process is running, after\n" + ShellProcessFixture.readFile(running.err()))
                .isTrue();
    }

    private static void awaitWrites(RunningProcess application) {
        long expectedCount = countWrites(application) + 30;
        await().atMost(ShellProcessFixture.TIMEOUT)
                .failFast(() -> assertRunning(application))
                .until(() -> countWrites(application) >= expectedCount);
    }

    private static long countWrites(RunningProcess application) {
        return ShellProcessFixture.readFile(application.out()).lines().count();
    }

    /** Returns the application's acknowledged writes. */
    private static List<String> stopApplication(RunningProcess application) {
        assertRunning(application);
        application.typeKeys("\n");
        Result result = application.awaitExit();
        assertThat(result.code()).as("the exit code, after%n%s", result.err()).isZero();
        return result.out().lines().toList();
    }

    private void assertWritesExistOnceOnTheirOwners(List<String> acknowledgedWrites) throws SQLException {
        for (String table : List.of("orders", "payments", "invoices")) {
            List<String> expectedRows = acknowledgedWrites.stream()
                    .filter(write -> write.startsWith(table + " "))
                    .map(write -> write.substring(table.length() + 1))
                    .toList();
            assertThat(queryAllShards("SELECT " + ROW + " FROM " + table))
                    .as("the rows of %s", table)
                    .containsExactlyInAnyOrderElementsOf(expectedRows);
        }
        List<String> expectedCredits = queryAllShards("SELECT " + ROW + " FROM orders").stream()
                .map(order -> order.split(" "))
                .map(order -> UpgradeApplication.getRecipient(Long.parseLong(order[1])) + " " + order[2])
                .toList();
        assertThat(queryAllShards("SELECT CONCAT_WS(' ', user_id, token) FROM credits"))
                .containsExactlyInAnyOrderElementsOf(expectedCredits);
        assertThat(queryAllShards("SELECT seq FROM _ringshift_outbox")).isEmpty();
        assertThat(queryAllShards("SHOW TABLES LIKE 'payments%'")).containsExactly("payments", "payments");

        List<Map<String, Object>> shards =
                newShell.run("ring show --json").assertExitCode(0).getJsonList("shards");
        assertThat(shards).extracting("slots").containsExactly(4096, 12_288);
        for (String table : List.of("orders", "payments", "invoices", "credits")) {
            assertThat(queryAllShards("SELECT id FROM " + table))
                    .as("the IDs of %s", table)
                    .doesNotHaveDuplicates();
            for (int index = 0; index < shards.size(); index++) {
                String ranges = (String) shards.get(index).get("ranges");
                assertThat(queryColumn(
                                index,
                                database,
                                "SELECT (CRC32(user_id) * 2654435761 % 4294967296) >> 18 FROM " + table))
                        .as("the slots of %s on s%d, which owns %s", table, index, ranges)
                        .isNotEmpty()
                        .allMatch(slot -> containsSlot(ranges, Integer.parseInt(slot)));
            }
        }
    }

    /** {@code ranges} has the form {@code 77,8192-16383}. */
    private static boolean containsSlot(String ranges, int slot) {
        return Stream.of(ranges.split(","))
                .map(range -> range.split("-"))
                .anyMatch(bounds ->
                        Integer.parseInt(bounds[0]) <= slot && slot <= Integer.parseInt(bounds[bounds.length - 1]));
    }

    private List<String> queryAllShards(String sql) throws SQLException {
        List<String> values = queryColumn(0, database, sql);
        values.addAll(queryColumn(1, database, sql));
        return values;
    }

    private List<String> queryColumn(int serverIndex, String databaseName, String sql) throws SQLException {
        try (Connection connection = servers.get(serverIndex).connect(databaseName);
                ResultSet rows = connection.createStatement().executeQuery(sql)) {
            List<String> values = new ArrayList<>();
            while (rows.next()) {
                values.add(rows.getString(1));
            }
            return values;
        }
    }
}
