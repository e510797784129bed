package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static io.ringshift.migrator.sync.CutoverFixture.COLUMNS;
import static io.ringshift.migrator.sync.CutoverFixture.FREEZE_TIMEOUT;
import static io.ringshift.migrator.sync.CutoverFixture.ROW_COUNT;
import static io.ringshift.migrator.sync.WriteBlockTest.assertBlocked;
import static io.ringshift.ring.RingshiftException.Kind.FAILED;
import static io.ringshift.ring.RingshiftException.Kind.REFUSED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.recovery.ClusterHealthCheck;
import io.ringshift.migrator.sync.SyncFixture.Db;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A cutover within the cluster ends with physical table names that equal the logical names. */
class PhysicalNamesTest {
    private final CutoverFixture cluster = new CutoverFixture().createJob();
    private final SyncFixture bed = cluster.bed;
    private final AtomicLong statementCount = new AtomicLong();

    @AfterEach
    void close() {
        cluster.close();
    }

    /** Each statement adds 1 to the sum of {@code n}. The key of both tables is given, so it goes to one shard. */
    private RandomWriteWorkload startTraffic() {
        return new RandomWriteWorkload(1, bed::openDriverConnection, random -> {
            long id = 1 + statementCount.getAndIncrement() % ROW_COUNT;
            return "UPDATE counts SET n = n + 1 WHERE id = " + id + " AND owner = " + id;
        });
    }

    private void assertNoWriteLost() {
        assertThat(cluster.readParts("counts", "n").stream().mapToLong(Long::parseLong))
                .hasSize(ROW_COUNT)
                .satisfies(values -> assertThat(
                                values.stream().mapToLong(value -> value).sum())
                        .isEqualTo(statementCount.get()));
    }

    private void assertRetiredCopyIsCurrentAndBlocked() {
        assertThat(cluster.readParts("counts_v2", COLUMNS)).isEqualTo(cluster.readParts("counts", COLUMNS));
        assertBlocked(cluster.home, "counts_v2");
        assertBlocked(cluster.other, "counts_v2_1");
    }

    @Test
    void switchAndRollbackRenameTheTablesUnderWrites() throws Exception {
        try (RandomWriteWorkload traffic = startTraffic()) {
            traffic.awaitStatements(20);
            cluster.runSwitch();
            assertThat(cluster.findNewTables()).containsExactly("counts", "counts_1");
            traffic.awaitStatements(40);
        }
        assertNoWriteLost();
        assertThat(bed.store.read().getStoredNames()).isEmpty();
        assertThat(ClusterHealthCheck.checkShards(bed.store, bed.fleet, bed.store.read()))
                .extracting(ClusterHealthCheck.Report::problem)
                .containsOnlyNulls();
        assertThatThrownBy(() -> cluster.executeInDriver("DROP TABLE counts_v2"))
                .hasMessageContaining("'table drop counts_v2'")
                .hasMessageNotContaining("server");
        assertThat(bed.catchUp().stepDurations())
                .as("no full comparison is needed")
                .doesNotContainKey("verify");
        assertRetiredCopyIsCurrentAndBlocked();

        try (RandomWriteWorkload traffic = startTraffic()) {
            traffic.awaitStatements(20);
            bed.createSyncService().rollback("job", FREEZE_TIMEOUT);
            traffic.awaitStatements(40);
        }
        assertThat(cluster.findNewTables()).containsExactly("counts_v2", "counts_v2_1");
        assertNoWriteLost();
        bed.catchUp();
        assertRetiredCopyIsCurrentAndBlocked();
        assertThat(SyncFixture.queryRows(List.of(cluster.home, cluster.other), "SHOW TABLES LIKE '%rename%'"))
                .isEmpty();
    }

    @Test
    void applicationsContinueWhileOnlySomeShardsAreRenamed() throws Exception {
        bed.catchUp();
        try (RandomWriteWorkload traffic = startTraffic()) {
            try (Connection backup = bed.server.connect(cluster.other.name())) {
                backup.setAutoCommit(false);
                backup.createStatement().execute("SELECT 1 FROM counts_v2_1");
                assertError(FAILED, cluster::runSwitch)
                        .contains("Cannot rename", "Blocked by connection", "table align-names");
            }
            assertThat(cluster.findNewTables()).containsExactly("counts", "counts_v2_1");
            traffic.awaitStatements(40);
            assertThat(cluster.executeInDriver("SELECT SUM(is_new) FROM counts"))
                    .containsExactly("" + ROW_COUNT);
            assertThatThrownBy(() -> cluster.executeInDriver("ALTER TABLE counts ADD COLUMN note INT"))
                    .hasMessageContaining("table align-names");
            assertError(REFUSED, () -> bed.createRebalancer().verify(null, true))
                    .contains("table align-names");

            // A runner of the job needs the physical names, and so finishes the rename.
            bed.catchUp();
            traffic.awaitStatements(40);
        }
        assertThat(cluster.findNewTables()).containsExactly("counts", "counts_1");
        assertNoWriteLost();
        bed.catchUp();
        assertRetiredCopyIsCurrentAndBlocked();
    }

    @Test
    void anotherJobOnTheTableFollowsItsName() throws SQLException {
        Db copy = bed.createDatabase("copy");
        bed.createSyncService()
                .create(SyncSpecParser.parse(
                        "copy.yaml",
                        "name: copy\nfrom: cluster\nto: " + copy.getUrl()
                                + "\ntables:\n  - {source: counts, select: 'SELECT id, owner, n FROM source'}"));
        bed.createSyncService().catchUp("copy");

        cluster.runSwitch();
        cluster.executeInDriver("UPDATE counts SET n = 7 WHERE id = 3 AND owner = 3");
        bed.createSyncService().rollback("job", FREEZE_TIMEOUT);
        cluster.executeInDriver("UPDATE counts SET n = 8 WHERE id = 4 AND owner = 4");
        bed.createSyncService().catchUp("copy");

        assertThat(copy.queryRows("TABLE counts"))
                .contains("3|3|7", "4|4|8")
                .isEqualTo(cluster.readParts("counts", COLUMNS));
    }

    @Test
    void dropsOnlyARetiredTableThatNoJobUses() throws SQLException {
        cluster.runSwitch();
        assertError(REFUSED, () -> CutoverFixture.dropTable(bed.createSyncService(), "counts_v2"))
                .contains("'sync remove job'");
        bed.createJob("cluster", "cluster", CutoverFixture.JOB);
        bed.createSyncService().remove("job", false);
        assertError(REFUSED, () -> CutoverFixture.dropTable(bed.createSyncService(), "counts"))
                .contains("accepts writes");
        assertError(REFUSED, () -> CutoverFixture.dropTable(bed.createSyncService(), "counts_v2_1"))
                .contains("one shard's part");

        assertThat(CutoverFixture.dropTable(bed.createSyncService(), "counts_v2"))
                .isTrue();

        assertThat(SyncFixture.queryRows(List.of(cluster.home, cluster.other), "SHOW TABLES LIKE 'counts%'"))
                .containsExactly("counts", "counts_1");
        assertThat(bed.store.read().findRegisteredTable("counts_v2")).isEmpty();
        assertThat(cluster.executeInDriver("SELECT SUM(is_new) FROM counts")).containsExactly("" + ROW_COUNT);
        assertThat(CutoverFixture.dropTable(bed.createSyncService(), "counts_v2"))
                .isFalse();
    }

    @Test
    void rejectsASwitchWhileAnotherJobWithinTheClusterUsesTheTable() {
        bed.createSyncService()
                .create(
                        SyncSpecParser.parse(
                                "second.yaml",
                                "name: second\nfrom: cluster\nto: cluster\ntables:\n  - {source: counts, target: counts_v3, key: n}"));
        assertError(REFUSED, cluster::runSwitch).contains("'sync remove second'");

        bed.createSyncService().remove("second", false);
        assertThat(cluster.runSwitch().phase()).isEqualTo(SyncStatus.Phase.SWITCHED);
    }
}
