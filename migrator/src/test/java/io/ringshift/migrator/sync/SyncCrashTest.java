package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static io.ringshift.migrator.sync.CutoverFixture.COLUMNS;
import static io.ringshift.migrator.sync.WriteBlockTest.assertBlocked;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Iterables;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.sandbox.crash.CrashHarness;
import io.ringshift.sandbox.crash.ServerState;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Kills the sync commands after their steps, and runs them again. */
class SyncCrashTest {
    /** A rerun waits this long for the killed run's freeze. */
    private static final Duration FREEZE_TIMEOUT = Duration.ofSeconds(2);

    private static final String FULL_BLOCK_STEP = "CREATE TRIGGER .*_ringshift_stop_\\w{8}_\\p{XDigit}";
    /** Steps that register a connection, raise a fencing token, or copy state, which the rerun does in any case. */
    private static final Pattern BOOKKEEPING_STEP = Pattern.compile(
            "(INTO|FROM) _ringshift_(connections|syncs|sync_jobs|marks)|ZooKeeper \\w+ \\S*/(runner|columns)-");

    private final CrashHarness harness = new CrashHarness(SharedServers.zooKeeper());

    @AfterEach
    void close() {
        harness.close();
    }

    private String getRelayedUrl(Db database) {
        return harness.getUrl(database.server(), database.name());
    }

    private void runRelayed(SyncFixture bed, Consumer<SyncService> command) {
        try (RingStore store = RingStore.connect(harness.getZooKeeperAddress(), bed.name)) {
            command.accept(new SyncService(store, bed.passwords, bed.listener));
        }
    }

    private static void runSwitch(SyncService syncs) {
        syncs.switchOver("job", true, FREEZE_TIMEOUT);
    }

    private static boolean matchesStep(String step, String regex) {
        return Pattern.compile(regex).matcher(step).find();
    }

    /** Kills {@code command} after the step at which {@code count} of its steps match {@code regex}. */
    private void killAfter(String regex, int count, SyncFixture bed, Consumer<SyncService> command)
            throws InterruptedException {
        List<String> steps = harness.killWhen(
                completed -> completed.stream()
                                .filter(step -> matchesStep(step, regex))
                                .count()
                        >= count,
                () -> runRelayed(bed, command));
        assertThat(Iterables.getLast(steps)).containsPattern(regex);
    }

    /** Leaves what the previous release left after a switch: swapped stored names, and a job that has switched. */
    private void switchWithoutRename(CutoverFixture cluster) throws InterruptedException {
        killAfter(FULL_BLOCK_STEP, 1, cluster.bed, SyncCrashTest::runSwitch);
        assertThat(cluster.bed.catchUp().phase()).isEqualTo(SyncStatus.Phase.SWITCHED);
        assertThat(cluster.bed.store.read().toJson()).startsWith("{\"format\":4");
    }

    @Test
    void rerunOfSwitchUnblocksWritesFirstAndReportsTheWholeBlockedTime() throws Exception {
        Duration downtime = Duration.ofMillis(1500);
        try (SyncFixture bed = new SyncFixture()) {
            Db source = bed.createDatabase(
                    "from", "CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 0)");
            Db target = bed.createDatabase("to");
            bed.createJob(getRelayedUrl(source), getRelayedUrl(target), "- source: t");
            killAfter(FULL_BLOCK_STEP, 3, bed, SyncCrashTest::runSwitch);
            assertBlocked(source, "t");
            Thread.sleep(downtime.toMillis());

            SyncStatus[] status = new SyncStatus[1];
            List<String> steps = harness.killWhen(
                    completed -> false,
                    () -> runRelayed(bed, syncs -> status[0] = syncs.switchOver("job", true, FREEZE_TIMEOUT)));

            assertThat(status[0].stepDurations().get("stop")).isGreaterThan(downtime);
            assertThat(steps.stream().takeWhile(step -> !step.contains("/columns-")))
                    .as("the steps before the job streams or compares anything")
                    .filteredOn(step -> step.contains("DROP /* ringshift */ TRIGGER"))
                    .hasSize(3);
            assertBlocked(source, "t");
            assertThat(target.queryRows("TABLE t")).containsExactly("1|0");
        }
    }

    @Test
    void rerunOfSwitchAfterTheTopologyWriteBlocksTheRetiredTables() throws Exception {
        try (CutoverFixture cluster = new CutoverFixture(this::getRelayedUrl).createJob()) {
            // The first write of the topology is the freeze, and the second the swap.
            killAfter(
                    "ZooKeeper \\w+ \\S*/topology",
                    2,
                    cluster.bed,
                    syncs -> syncs.switchOver("job", true, CutoverFixture.FREEZE_TIMEOUT));

            cluster.runSwitch();

            assertThatThrownBy(() -> cluster.executeInDriver("DELETE FROM counts_v2 WHERE id = 1"))
                    .hasMessageContaining("has moved this table");
            assertThat(cluster.findNewTables()).containsExactly("counts", "counts_1");
        }
    }

    @Test
    void changedJobFileIsRejectedAfterAKillAtTheSwap() throws Exception {
        try (CutoverFixture cluster = new CutoverFixture(this::getRelayedUrl).createJob()) {
            killAfter(
                    "ZooKeeper \\w+ \\S*/topology",
                    2,
                    cluster.bed,
                    syncs -> syncs.switchOver("job", true, CutoverFixture.FREEZE_TIMEOUT));
            String changedJob = "- {source: counts, target: counts_v2, select: 'SELECT id, owner, n FROM source'}";

            assertError(RingshiftException.Kind.REFUSED, () -> cluster.bed.createJob("cluster", "cluster", changedJob))
                    .contains("has switched");

            assertThat(cluster.bed.catchUp().phase()).isEqualTo(SyncStatus.Phase.SWITCHED);
            cluster.bed.createSyncService().rollback("job", CutoverFixture.FREEZE_TIMEOUT);
            assertThat(cluster.findNewTables()).containsExactly("counts_v2", "counts_v2_1");
        }
    }

    @Test
    void killBeforeTheSwapBlocksOnlyExternalWritersUntilTheJobRuns() throws Exception {
        try (CutoverFixture cluster = new CutoverFixture(this::getRelayedUrl).createJob()) {
            killAfter("CREATE TRIGGER", 6, cluster.bed, SyncCrashTest::runSwitch);

            assertBlocked(cluster.home, "counts");
            cluster.executeInDriver("UPDATE counts SET n = 5 WHERE id = 1");
            assertThatThrownBy(() -> CutoverFixture.dropTable(cluster.bed.createSyncService(), "counts"))
                    .hasMessageContaining("accepts writes");

            assertThat(cluster.bed.catchUp().phase()).isEqualTo(SyncStatus.Phase.FOLLOWING);
            assertThat(SyncFixture.queryRows(List.of(cluster.home, cluster.other), "SHOW TRIGGERS"))
                    .isEmpty();
            assertThat(cluster.readParts("counts_v2", COLUMNS)).contains("1|1|5");
        }
    }

    @Test
    void alignsTheNamesOfASwitchedJobWhileItStreams() throws Exception {
        try (CutoverFixture cluster = new CutoverFixture(this::getRelayedUrl).createJob()) {
            switchWithoutRename(cluster);
            assertThatThrownBy(() -> cluster.executeInDriver("DROP TABLE counts_v2"))
                    .hasMessageContaining("table align-names")
                    .hasMessageNotContaining("server");
            SyncFixture.BackgroundJob job = cluster.bed.startJob();
            try (RandomWriteWorkload traffic = new RandomWriteWorkload(
                    1,
                    cluster.bed::openDriverConnection,
                    random -> "INSERT INTO counts (owner, n) VALUES (" + random.nextInt(9) + ", 1)")) {
                traffic.awaitStatements(30);
                cluster.bed.createSyncService().alignNames(CutoverFixture.FREEZE_TIMEOUT);
                traffic.awaitStatements(30);
            }

            assertThat(cluster.findNewTables()).containsExactly("counts", "counts_1");
            assertThat(cluster.readParts("counts", "id")).doesNotHaveDuplicates();
            job.waitUntil(() -> assertThat(cluster.readParts("counts_v2", COLUMNS))
                    .isEqualTo(cluster.readParts("counts", COLUMNS)));
            job.close();
            cluster.bed.createSyncService().rollback("job", CutoverFixture.FREEZE_TIMEOUT);
            assertThat(cluster.findNewTables()).containsExactly("counts_v2", "counts_v2_1");
        }
    }

    @Test
    void switchKilledBetweenTwoShardsRenamesMatchesAnUninterruptedRun() throws Exception {
        harness.killAfterSelectedSteps(
                (steps, step) -> step - 1 == Iterables.indexOf(steps, each -> each.contains("RENAME TABLE")),
                () -> new WithinCluster("switch"));
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(strings = {"create", "run", "switch", "rollback", "repair", "remove", "align", "drop"})
    void eachStepWithinTheCluster(String command) throws Exception {
        harness.killAfterSelectedSteps(SyncCrashTest::isSelected, () -> new WithinCluster(command));
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(strings = {"create", "run", "switch", "rollback", "repair", "remove"})
    void eachStepBetweenServers(String command) throws Exception {
        harness.killAfterSelectedSteps(SyncCrashTest::isSelected, () -> new BetweenServers(command));
    }

    private static boolean isSelected(List<String> steps, int step) {
        return !BOOKKEEPING_STEP.matcher(steps.get(step - 1)).find();
    }

    /** One command on a job, in a state where the command has work to do. */
    private abstract class JobScenario implements CrashHarness.Scenario {
        final String command;

        JobScenario(String command) {
            this.command = command;
        }

        abstract SyncFixture getBed();

        abstract String getJobFile();

        abstract List<Db> getDatabases();

        /** Writes as an application does, to whichever tables are live. */
        abstract void writeRows() throws SQLException;

        void prepareJob(Db target, String targetTable) {
            SyncService syncs = getBed().createSyncService();
            if (!command.equals("create")) {
                syncs.create(SyncSpecParser.parse("job.yaml", getJobFile()));
            }
            if (List.of("switch", "repair", "align").contains(command)) {
                syncs.catchUp("job");
            }
            if (List.of("rollback", "remove", "drop").contains(command)) {
                runSwitch(syncs);
            }
            if (command.equals("repair")) {
                target.executeSql("UPDATE " + targetTable + " SET n = 99");
            }
            if (command.equals("drop")) {
                syncs.remove("job", false);
            }
        }

        @Override
        public void runCommand() {
            runRelayed(getBed(), syncs -> {
                switch (command) {
                    case "create" -> syncs.create(SyncSpecParser.parse("job.yaml", getJobFile()));
                    case "run" -> syncs.catchUp("job");
                    case "switch" -> runSwitch(syncs);
                    case "rollback" -> syncs.rollback("job", FREEZE_TIMEOUT);
                    case "repair" -> syncs.repair("job", false);
                    case "remove" -> syncs.remove("job", true);
                    case "align" -> syncs.alignNames(FREEZE_TIMEOUT);
                    case "drop" -> CutoverFixture.dropTable(syncs, "counts_v2");
                    default -> throw new IllegalArgumentException(command);
                }
            });
        }

        /** The state that the command left, and the state after the job has streamed the application's writes. */
        @Override
        public Map<String, String> readState() throws SQLException {
            SyncFixture bed = getBed();
            ServerState state = new ServerState();
            addDatabases(state, "before");
            // Whether the retired copy has the latest writes yet depends on when they were made.
            state.removeKeys("before\\d rows .*");
            List<SyncStatus> jobs = bed.createSyncService().listStatuses();
            Topology topology = bed.store.read();
            writeRows();
            if (!jobs.isEmpty()) {
                bed.catchUp();
            }
            addDatabases(state, "after");
            state.removeKeys("\\w+ rows _ringshift_.*");
            state.replaceAll("_ringshift_stop_\\w{8}", "_ringshift_stop_JOB");
            Map<String, String> entries = state.toMap();
            entries.put("phase", jobs.stream().map(SyncStatus::phase).toList().toString());
            entries.put(
                    "topology",
                    topology.toJson().replace(bed.name, "NAME").replaceAll("(?i)(epoch|cluster)\":[^,]+", "$1"));
            return entries;
        }

        private void addDatabases(ServerState state, String label) throws SQLException {
            for (int index = 0; index < getDatabases().size(); index++) {
                state.addDatabase(
                        label + index,
                        getBed().server,
                        getDatabases().get(index).name());
            }
        }
    }

    private final class WithinCluster extends JobScenario {
        private final CutoverFixture cluster = new CutoverFixture(SyncCrashTest.this::getRelayedUrl);
        private boolean hasWritten;

        WithinCluster(String command) throws InterruptedException {
            super(command);
            prepareJob(cluster.home, "counts_v2");
            if (command.equals("align")) {
                switchWithoutRename(cluster);
            }
        }

        @Override
        SyncFixture getBed() {
            return cluster.bed;
        }

        @Override
        String getJobFile() {
            return "name: job\nfrom: cluster\nto: cluster\ntables:\n  " + CutoverFixture.JOB;
        }

        @Override
        List<Db> getDatabases() {
            return List.of(cluster.home, cluster.other);
        }

        /** Applications on the driver continue without the operator. */
        @Override
        public void rerunCommand() throws SQLException {
            // The relays have cut the application's connections too, and its pool tests only those that are idle this
            // long.
            ParallelTasks.sleep(500);
            writeRows();
            runCommand();
        }

        @Override
        void writeRows() throws SQLException {
            if (!hasWritten) {
                hasWritten = true;
                cluster.executeInDriver(IntStream.rangeClosed(1, 6)
                        .mapToObj(id -> "UPDATE counts SET n = n + 1 WHERE id = " + id + " AND owner = " + id)
                        .toArray(String[]::new));
            }
        }

        @Override
        public void close() {
            cluster.close();
        }
    }

    private final class BetweenServers extends JobScenario {
        private final SyncFixture bed = new SyncFixture();
        private final Db source = bed.createDatabase(
                "from",
                "CREATE TABLE t_0 (id INT AUTO_INCREMENT PRIMARY KEY, owner INT NOT NULL, n INT NOT NULL, KEY (owner))",
                "CREATE TABLE t_1 LIKE t_0",
                CutoverFixture.buildInsert("t_0", 0),
                CutoverFixture.buildInsert("t_1", 1));
        private final Db target = bed.createDatabase("to");

        BetweenServers(String command) {
            super(command);
            prepareJob(target, "t");
        }

        @Override
        SyncFixture getBed() {
            return bed;
        }

        @Override
        String getJobFile() {
            return "name: job\nfrom: " + getRelayedUrl(source) + "\nto: " + getRelayedUrl(target)
                    + "\ntables:\n  - {source: t_*, target: t, modulo: id}";
        }

        @Override
        List<Db> getDatabases() {
            return List.of(source, target);
        }

        @Override
        void writeRows() {
            if (command.equals("switch")) {
                target.executeSql("UPDATE t SET n = n + 1");
            } else {
                source.executeSql("UPDATE t_0 SET n = n + 1");
            }
        }

        @Override
        public void close() {
            bed.close();
            bed.server.execute("", "DROP DATABASE " + source.name(), "DROP DATABASE " + target.name());
        }
    }
}
