package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static io.ringshift.ring.RingshiftException.Kind.REFUSED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.sandbox.MysqlServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** After a cutover between servers, exactly one side accepts writes, also if the two share a database. */
class WriteBlockTest {
    private static final String CREATE_SOURCE = "CREATE TABLE legacy (id INT PRIMARY KEY, n INT NOT NULL)";
    private static final String FILL_SOURCE = "INSERT INTO legacy VALUES (1, 0), (2, 0), (3, 0), (4, 0)";

    static void assertBlocked(Db database, String table) {
        for (String sql : List.of("INSERT INTO %s () VALUES ()", "UPDATE %s SET n = n + 1", "DELETE FROM %s")) {
            assertThatThrownBy(() -> database.executeSql(sql.formatted(table)), "%s on %s", sql, table)
                    .hasStackTraceContaining("has moved this table");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void sourceInTheDatabaseOfAShardRejectsWritesAfterSwitch(boolean isHome) throws SQLException {
        try (CutoverFixture cluster = new CutoverFixture()) {
            Db source = (isHome ? cluster.home : cluster.other).executeSql(CREATE_SOURCE, FILL_SOURCE);
            cluster.bed.createJob(source.getUrl(), "cluster", "- {source: legacy, target: moved, key: id}");

            cluster.runSwitch();
            assertBlocked(source, "legacy");
            cluster.executeInDriver("INSERT INTO moved VALUES (5, 5)");

            cluster.bed.createSyncService().rollback("job", CutoverFixture.FREEZE_TIMEOUT);
            assertBlocked(cluster.home, "moved");
            assertBlocked(cluster.other, "moved_1");
            source.executeSql("INSERT INTO legacy VALUES (6, 6)");
            assertThat(source.queryRows("SELECT id FROM legacy WHERE n > 0")).containsExactly("5", "6");
        }
    }

    @Test
    void rejectsASourceThatIsAnotherShardsPartOfTheTarget() {
        try (CutoverFixture cluster = new CutoverFixture()) {
            assertError(
                            REFUSED,
                            () -> cluster.bed.createJob(
                                    cluster.other.getUrl(), "cluster", "- {source: counts_v2_1, target: counts_v2}"))
                    .contains("one of the job's own sources");
        }
    }

    @Test
    void repeatedSwitchRestoresAMissingBlockAndReportsIt() {
        try (SyncFixture bed = new SyncFixture()) {
            Db source = bed.createDatabase("from", CREATE_SOURCE, FILL_SOURCE);
            Db target = bed.createDatabase("to");
            bed.createJob(source.getUrl(), target.getUrl(), "- source: legacy");
            bed.createSyncService().switchOver("job", false, SyncService.DEFAULT_FREEZE_TIMEOUT);
            source.executeSql("DROP TRIGGER "
                    + source.queryRows(
                                    "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()")
                            .get(0));

            bed.createSyncService().switchOver("job", false, SyncService.DEFAULT_FREEZE_TIMEOUT);

            assertBlocked(source, "legacy");
            assertThat(bed.notices).anyMatch(notice -> notice.contains("legacy accepted writes"));
            target.executeSql("INSERT INTO legacy VALUES (5, 5)");
        }
    }

    /** The insert is invisible until the cutover waits for its metadata lock, so all of it arrives in the drain. */
    @Test
    @Tag("long")
    void cutoverAbortsAndUnblocksSourceIfTooManyKeysChanged() throws Exception {
        int bulkRowCount = 500_001;
        String summarySql = "SELECT COUNT(*), SUM(id), SUM(n) FROM legacy";
        try (SyncFixture bed = new SyncFixture()) {
            Db source = bed.createDatabase("from", CREATE_SOURCE, FILL_SOURCE);
            Db target = bed.createDatabase("to");
            bed.createJob(source.getUrl(), target.getUrl(), "- source: legacy");
            SyncService syncs = bed.createSyncService();
            syncs.catchUp("job");
            try (Connection bulkWriter = bed.server.connect(source.name());
                    Statement statement = bulkWriter.createStatement()) {
                statement.execute("SET cte_max_recursion_depth = " + bulkRowCount);
                bulkWriter.setAutoCommit(false);
                statement.execute("INSERT INTO legacy WITH RECURSIVE ids AS (SELECT 1 AS id UNION ALL SELECT id + 1"
                        + " FROM ids WHERE id < " + bulkRowCount + ") SELECT id + 10, 1 FROM ids");
                try (SyncFixture.BackgroundJob cutover = new SyncFixture.BackgroundJob(
                        () -> syncs.switchOver("job", true, SyncService.DEFAULT_FREEZE_TIMEOUT))) {
                    cutover.waitUntil(
                            () -> assertThat(syncs.getStatus("job").phase()).isEqualTo(SyncStatus.Phase.SWITCHING));
                    bulkWriter.commit();

                    assertThat(cutover.awaitFailureMessage()).startsWith("Cutover aborted: a bulk write changed");
                }
            }
            assertThat(syncs.getStatus("job").phase()).isEqualTo(SyncStatus.Phase.FOLLOWING);
            assertThat(source.queryRows("SHOW TRIGGERS")).isEmpty();
            source.executeSql("INSERT INTO legacy VALUES (5, 5)");

            syncs.switchOver("job", true, SyncService.DEFAULT_FREEZE_TIMEOUT);

            assertBlocked(source, "legacy");
            assertThat(target.queryRows(summarySql))
                    .isEqualTo(source.queryRows(summarySql))
                    .allMatch(row -> row.startsWith(bulkRowCount + 5 + "|"));
        }
    }

    @Test
    @Tag("long")
    void rejectsASourceThatAppliesAnotherServersBinlog() {
        try (SyncFixture bed = new SyncFixture();
                MysqlServer replica = MysqlServer.start()) {
            Db source = bed.createDatabase(replica, "from", CREATE_SOURCE, FILL_SOURCE);
            source.executeSql(
                    "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '" + bed.server.host() + "', SOURCE_PORT = "
                            + bed.server.port(),
                    "START REPLICA SQL_THREAD");
            bed.createJob(source.getUrl(), bed.createDatabase("to").getUrl(), "- source: legacy");

            assertError(
                            REFUSED,
                            () -> bed.createSyncService().switchOver("job", true, SyncService.DEFAULT_FREEZE_TIMEOUT))
                    .contains("is a replica", "STOP REPLICA");
            assertThat(source.queryRows("SHOW TRIGGERS")).isEmpty();

            source.executeSql("STOP REPLICA");
            bed.createSyncService().switchOver("job", true, SyncService.DEFAULT_FREEZE_TIMEOUT);
            assertBlocked(source, "legacy");
        }
    }
}
