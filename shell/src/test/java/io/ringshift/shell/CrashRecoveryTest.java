package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import com.google.common.collect.Maps;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.sandbox.crash.CrashHarness;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.BiPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/**
 * A command that is killed after any of its steps, and run again, leaves what an uninterrupted run leaves.
 * {@code -Dcrash.commands=REGEX} selects the commands of the long test.
 */
class CrashRecoveryTest {
    private static final int THREAD_COUNT = 3;
    private static final String LOGIN = "USE_LOGIN";
    private static final String WIPE = "WIPE_ZOOKEEPER";

    private static final List<String> ONE_SHARD = List.of(
            "0: CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL, sku INT, KEY (sku))",
            "0: INSERT INTO orders VALUES (1, 1, 10), (2, 2, 20), (3, 4, 30), (4, 7, 40)",
            "cluster init",
            "shard add s0 --url URL0");
    private static final List<String> DECLARED = concat(ONE_SHARD, "table add orders --key user_id");
    private static final List<String> PLANNED = concat(DECLARED, "shard add s1 --url URL1");
    private static final List<String> HELD = concat(PLANNED, "rebalance apply --hold");
    private static final List<String> SWITCHED = concat(PLANNED, "rebalance apply");
    private static final List<String> SPLIT = concat(SWITCHED, "rebalance cleanup");
    private static final List<String> SECURED = concat(DECLARED, LOGIN, "cluster secure --application APPLICATION");
    private static final String[] HOME_OBJECTS = {
        "0: CREATE TABLE regions (id INT PRIMARY KEY, notes INT)",
        "0: INSERT INTO regions VALUES (1, 0)",
        "0: CREATE TABLE notes (id INT AUTO_INCREMENT PRIMARY KEY, region INT, FOREIGN KEY (region) REFERENCES regions (id))",
        "0: CREATE TRIGGER counted AFTER INSERT ON notes FOR EACH ROW UPDATE regions SET notes = notes + 1",
        "0: INSERT INTO notes VALUES (5, 1)",
        "0: CREATE VIEW note_ids AS SELECT id FROM notes"
    };
    private static final Case SET_HOME = new Case("shard set-home s1 --budget 20s", concat(SPLIT, HOME_OBJECTS));
    private static final Case INIT_SECURED = new Case("cluster init", List.of(LOGIN));
    /** It has by far the most steps, so they are shared out among the threads. */
    private static final Case APPLY = new Case("rebalance apply", PLANNED);

    @TempDir
    Path directory;

    /** A command, and the {@code setUp} lines for {@link RelayedCluster#runAll} that precede it. */
    record Case(String command, List<String> setUp) {
        @Override
        public String toString() {
            return command;
        }
    }

    private static List<String> concat(List<String> first, String... rest) {
        return Stream.concat(first.stream(), Stream.of(rest)).toList();
    }

    static Stream<Case> listCases() {
        String countries = "0: CREATE TABLE countries (code CHAR(2) PRIMARY KEY)";
        String parts = "CREATE TABLE parts (id INT PRIMARY KEY)";
        return Stream.of(
                        new Case("cluster init", List.of()),
                        INIT_SECURED,
                        new Case("cluster secure --application APPLICATION", concat(DECLARED, LOGIN)),
                        new Case("cluster open", SECURED),
                        new Case("cluster recover --url URL0", concat(SPLIT, "id create invoices", WIPE)),
                        new Case("shard add s0 --url URL0", List.of("cluster init", "id create invoices")),
                        new Case("shard add s1 --url URL1", DECLARED),
                        new Case("shard weight s1 3", PLANNED),
                        new Case("shard remove s1", PLANNED),
                        new Case("shard set-url s1 ALIAS1", SPLIT),
                        SET_HOME,
                        new Case(
                                "shard set-home s1 --budget 30s",
                                concat(
                                        PLANNED,
                                        countries,
                                        "0: INSERT INTO countries VALUES ('fr')",
                                        "table add countries --broadcast",
                                        "shard weight s0 0",
                                        "rebalance apply",
                                        "rebalance cleanup")),
                        new Case("table add orders --key user_id", ONE_SHARD),
                        new Case("table add orders --key user_id --slot-id id", ONE_SHARD),
                        new Case(
                                "table add orders --key user_id --guard-triggers",
                                concat(
                                        ONE_SHARD,
                                        "0: CREATE TRIGGER one BEFORE INSERT ON orders FOR EACH ROW SET NEW.sku = 1",
                                        "0: CREATE TRIGGER two BEFORE INSERT ON orders FOR EACH ROW SET NEW.sku = 2")),
                        new Case("table add countries --broadcast", concat(ONE_SHARD, countries)),
                        new Case(
                                "table add parts --key id --modulo s0,s1",
                                concat(
                                        ONE_SHARD,
                                        "shard add s1 --url URL1",
                                        "0: " + parts,
                                        "CREATE_DATABASE1",
                                        "1: " + parts)),
                        new Case(
                                "table add late --key id",
                                concat(
                                        SPLIT,
                                        "0: CREATE TABLE late (id INT AUTO_INCREMENT PRIMARY KEY, n INT, KEY (n))")),
                        new Case("table remove orders", DECLARED),
                        new Case(
                                "table remove countries",
                                concat(ONE_SHARD, countries, "table add countries --broadcast")),
                        new Case("table remove by_sku", concat(DECLARED, "table mirror orders --key sku --as by_sku")),
                        new Case("table alter orders \"ADD COLUMN note INT\"", SPLIT),
                        new Case("table mirror orders --key sku --as by_sku", DECLARED),
                        new Case("table index orders --key sku", DECLARED),
                        new Case("outbox init", SPLIT),
                        new Case("id create invoices", ONE_SHARD),
                        new Case("id advance invoices 5000000000000", concat(ONE_SHARD, "id create invoices")),
                        new Case("id record", concat(ONE_SHARD, "id create invoices", "0: DELETE FROM _ringshift_ids")),
                        APPLY,
                        new Case("rebalance switch", HELD),
                        new Case("rebalance rollback", SWITCHED),
                        new Case("rebalance abort", HELD),
                        new Case("rebalance cleanup", SWITCHED))
                .filter(testCase -> testCase.command().matches(System.getProperty("crash.commands", ".*")));
    }

    /** The cases overlap, because a command spends much of its time waiting for the servers. */
    @Tag("long")
    @TestFactory
    Stream<DynamicTest> commandFinishesAfterKillAtEachStep() {
        ExecutorService threads = Executors.newFixedThreadPool(THREAD_COUNT);
        List<DynamicTest> tests = new ArrayList<>();
        listCases().forEach(testCase -> {
            int partCount = testCase.equals(APPLY) ? THREAD_COUNT : 1;
            IntStream.range(0, partCount).forEach(part -> {
                Future<List<String>> result =
                        threads.submit(() -> killAfterSteps(testCase, (steps, step) -> step % partCount == part));
                tests.add(dynamicTest(
                        testCase.command(), () -> assertThat(result.get()).isNotEmpty()));
            });
        });
        threads.shutdown();
        return tests.stream();
    }

    @Test
    void securedInitFinishesAfterKillAtEachStep() throws Exception {
        assertThat(killAfterSteps(INIT_SECURED, (steps, step) -> true)).anyMatch(step -> step.contains("setACL"));
    }

    @Test
    void setHomeRetiresTheOldTablesAfterKillAtItsLastSteps() throws Exception {
        assertThat(killAfterSteps(SET_HOME, (steps, step) -> step > steps.size() - 7))
                .anyMatch(step -> step.contains("RENAME"));
    }

    /** Kills the command after each step that {@code selector} accepts, except those of the audit trail. */
    private List<String> killAfterSteps(Case testCase, BiPredicate<List<String>, Integer> selector) throws Exception {
        try (CrashHarness harness = new CrashHarness(SharedServers.zooKeeper());
                RelayedCluster template = createTemplate(harness, testCase);
                RingStore store = template.connectStore()) {
            return harness.killAfterSelectedSteps(
                    (steps, step) -> !steps.get(step - 1).contains("/audit") && selector.test(steps, step), () -> {
                        RelayedCluster cluster = new RelayedCluster(harness, directory);
                        cluster.shell.environment.putAll(
                                Maps.filterKeys(template.shell.environment, "RINGSHIFT_ZK_LOGIN"::equals));
                        ClusterCopy.copyCluster(store, template, cluster);
                        return new ShellScenario(cluster, store, expandLine(cluster, testCase.command()));
                    });
        }
    }

    private RelayedCluster createTemplate(CrashHarness harness, Case testCase) {
        RelayedCluster cluster = new RelayedCluster(harness, directory);
        for (String line : testCase.setUp()) {
            switch (line) {
                case LOGIN -> cluster.shell.environment.put("RINGSHIFT_ZK_LOGIN", "operator:" + "o".repeat(24));
                case WIPE -> cluster.deleteZnodes();
                case "CREATE_DATABASE1" -> RelayedCluster.getServer(1).execute("", "CREATE DATABASE " + cluster.name);
                default -> cluster.runAll(List.of(expandLine(cluster, line)));
            }
        }
        return cluster;
    }

    @BeforeEach
    void writeLoginFile() throws IOException {
        Files.writeString(directory.resolve("application"), "application:" + "a".repeat(24));
    }

    private String expandLine(RelayedCluster cluster, String line) {
        return cluster.expandUrls(
                line.replace("APPLICATION", directory.resolve("application").toString())
                        .replace("ALIAS1", cluster.expandUrls("URL1").replace("127.0.0.1", "localhost")));
    }

    private record ShellScenario(RelayedCluster cluster, RingStore store, String command)
            implements CrashHarness.Scenario {
        @Override
        public void runCommand() {
            cluster.runAll(List.of(command));
        }

        @Override
        public void rerunCommand() {
            ShellProcessFixture.Result result = cluster.shell.run(command + " --yes");
            // Once an ALTER has no step left, to repeat it is a new statement, which fails as it does on MySQL.
            if (!result.err().contains("Duplicate column name 'note'")) {
                assertThat(result.code()).as(result.err()).isZero();
            }
        }

        @Override
        public Map<String, String> readState() throws SQLException {
            return cluster.readServerState(store).toMap();
        }

        @Override
        public void close() {
            cluster.close();
        }
    }
}
