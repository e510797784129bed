package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class TwoWayTest {
    private final SyncFixture fixture = new SyncFixture();
    private final Db a = fixture.createDatabase(
            "a",
            "CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, u INT UNIQUE)",
            "INSERT INTO t VALUES (1, 0, NULL), (2, 0, NULL), (3, 0, NULL), (4, 0, NULL)");
    private final Db b = fixture.createDatabase("b");

    @BeforeEach
    void startJob() {
        fixture.createTwoWayJob(a, b);
        fixture.catchUp();
    }

    @AfterEach
    void close() {
        fixture.close();
    }

    private RandomWriteWorkload startWorkload(Db database, long seed, Function<Random, String> statementGenerator) {
        return new RandomWriteWorkload(seed, () -> database.server().connect(database.name()), statementGenerator);
    }

    @Test
    void metadataTablesMatchTheFormatSample() throws IOException {
        assertThat(a.queryRows("SELECT CONCAT(table_name, ': ', GROUP_CONCAT(column_name, ' ', column_type ORDER BY"
                        + " ordinal_position SEPARATOR ', ')) FROM information_schema.columns"
                        + " WHERE table_schema = DATABASE() GROUP BY table_name"))
                .containsAll(Files.readAllLines(Path.of("src/test/resources/formats/sync/1/tables.txt")));
    }

    @Test
    void writesToDifferentRowsReplicateOnceWithoutLooping() throws Exception {
        AtomicInteger writeCountA = new AtomicInteger();
        AtomicInteger writeCountB = new AtomicInteger();
        try (RandomWriteWorkload first = startWorkload(
                        a,
                        1,
                        random -> "UPDATE t SET n = n + SIGN(" + writeCountA.incrementAndGet() + ") WHERE id = 1");
                RandomWriteWorkload second = startWorkload(
                        b,
                        2,
                        random -> "UPDATE t SET n = n + SIGN(" + writeCountB.incrementAndGet() + ") WHERE id = 2")) {
            for (int run = 0; run < 2; run++) {
                SyncFixture.BackgroundJob job = fixture.startJob();
                first.awaitStatements(100);
                second.awaitStatements(50);
                job.close();
            }
            assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
        }
        fixture.catchUp();
        assertThat(a.queryRows("SELECT id, n FROM t WHERE id < 3"))
                .containsExactly("1|" + writeCountA, "2|" + writeCountB);
        assertThat(b.queryRows("TABLE t")).isEqualTo(a.queryRows("TABLE t"));
        assertThat(a.queryRows("TABLE _ringshift_conflicts")).isEmpty();

        String writes = "SELECT SUM(writes) FROM _ringshift_echoes";
        List<String> before = SyncFixture.queryRows(List.of(a, b), writes);
        fixture.catchUp();
        assertThat(SyncFixture.queryRows(List.of(a, b), writes)).isEqualTo(before);
    }

    @Test
    void sourceWinsConflictsAndLosingRowsAreRecorded() {
        a.executeSql(
                "UPDATE t SET n = 10 WHERE id IN (1, 2)",
                "DELETE FROM t WHERE id = 3",
                "INSERT INTO t VALUES (5, 10, NULL), (6, 10, 77)");
        b.executeSql(
                "UPDATE t SET n = 20 WHERE id IN (1, 3, 4)",
                "DELETE FROM t WHERE id = 2",
                "INSERT INTO t VALUES (5, 20, NULL), (7, 20, 77)");
        assertThat(fixture.catchUp().conflicts()).isEqualTo(5);
        assertThat(b.queryRows("TABLE t"))
                .isEqualTo(a.queryRows("TABLE t"))
                .containsExactly("1|10|null", "2|10|null", "4|20|null", "5|10|null", "6|10|77");
        assertThat(a.queryRows("SELECT row_key, lost_row FROM _ringshift_conflicts"))
                .containsExactly(
                        "id=1|`id` = 1, `n` = 20, `u` = NULL",
                        "id=2|null",
                        "id=3|`id` = 3, `n` = 20, `u` = NULL",
                        "id=5|`id` = 5, `n` = 20, `u` = NULL",
                        "id=7|`id` = 7, `n` = 20, `u` = 77");
        assertThat(fixture.notices)
                .filteredOn(notice -> notice.startsWith("Conflict"))
                .hasSize(5);
    }

    @Test
    void changeIsNotReappliedWhenStoredOffsetIsStale() {
        String path = fixture.store.path("syncs/job");
        byte[] staleState = fixture.store.call(zk -> zk.getData().forPath(path));
        b.executeSql("INSERT INTO t VALUES (9, 0, NULL)");
        fixture.catchUp();
        a.executeSql("DELETE FROM t WHERE id = 9");
        fixture.store.call(zk -> zk.setData().forPath(path, staleState));
        fixture.catchUp();
        assertThat(SyncFixture.queryRows(List.of(a, b), "SELECT id FROM t WHERE id = 9"))
                .isEmpty();
    }

    @Test
    void endpointsConvergeAfterConflictingWrites() throws Exception {
        Function<Random, String> conflictingWrites = random -> switch (random.nextInt(4)) {
            case 0 -> "DELETE FROM t WHERE id = " + random.nextInt(6);
            case 1 -> "INSERT IGNORE INTO t VALUES (" + random.nextInt(6) + ", 0, NULL)";
            case 2 -> "UPDATE IGNORE t SET u = " + random.nextInt(4) + " WHERE id = " + random.nextInt(6);
            default -> "UPDATE t SET n = 1 - n WHERE id = " + random.nextInt(6);
        };
        SyncFixture.BackgroundJob job = fixture.startJob();
        try (RandomWriteWorkload first = startWorkload(a, 3, conflictingWrites);
                RandomWriteWorkload second = startWorkload(b, 4, conflictingWrites)) {
            job.waitUntil(
                    () -> assertThat(a.queryRows("TABLE _ringshift_conflicts")).hasSizeGreaterThan(30));
            first.awaitStatements(50);
            second.awaitStatements(50);
        }
        job.waitUntil(() -> assertThat(b.queryRows("TABLE t")).isEqualTo(a.queryRows("TABLE t")));
        assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
    }

    @Test
    void repairThatSkipsTheBinlogKeepsTheTargetRowsThatItReplaces() {
        b.executeSql("INSERT INTO t VALUES (9, 9, NULL)", "UPDATE t SET n = 5 WHERE id = 1");
        fixture.createSyncService().repair("job", true);

        assertThat(b.queryRows("TABLE t")).isEqualTo(a.queryRows("TABLE t"));
        assertThat(a.queryRows("SELECT lost_row FROM _ringshift_conflicts"))
                .containsExactly("`id` = 1, `n` = 5, `u` = NULL", "`id` = 9, `n` = 9, `u` = NULL");
    }

    @Test
    void serversThatGenerateTheSameIdsAreRejected() {
        MysqlServer other = SharedServers.mysql(1);
        a.executeSql("CREATE TABLE generated_ids (id INT AUTO_INCREMENT PRIMARY KEY)");
        Db target = fixture.createDatabase(other, "c");
        Runnable createJob = () -> fixture.createSyncService()
                .create(SyncSpecParser.parse(
                        "job.yaml",
                        "{name: ids, from: '" + a.getUrl() + "', to: '" + target.getUrl()
                                + "', two-way: true, tables: [{source: generated_ids}]}"));
        assertError(RingshiftException.Kind.REFUSED, createJob).contains("generated_ids", "auto_increment_offset = 2");

        try {
            a.executeSql("SET GLOBAL auto_increment_increment = 2");
            target.executeSql("SET GLOBAL auto_increment_increment = 2, GLOBAL auto_increment_offset = 2");
            createJob.run();
            fixture.createSyncService().catchUp("ids");
            List.of(a, target).forEach(database -> database.executeSql("INSERT INTO generated_ids VALUES ()"));
            fixture.createSyncService().catchUp("ids");
        } finally {
            List.of(a, target)
                    .forEach(database -> database.executeSql(
                            "SET GLOBAL auto_increment_increment = 1, GLOBAL auto_increment_offset = 1"));
        }
        assertThat(SyncFixture.queryRows(List.of(a, target), "TABLE generated_ids"))
                .containsExactly("1", "1", "2", "2");
    }
}
