package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static io.ringshift.ring.RingshiftException.Kind.FAILED;
import static io.ringshift.ring.RingshiftException.Kind.REFUSED;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.migrator.sync.SyncFixture.Db;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class SchemaChangesTest {
    private final SyncFixture fixture = new SyncFixture();
    private final Db from = fixture.createDatabase(
            "from",
            "CREATE TABLE t_0 (id INT PRIMARY KEY, a INT NOT NULL, b VARCHAR(9))",
            "CREATE TABLE t_1 LIKE t_0",
            "INSERT INTO t_0 VALUES (2, 20, 'two')",
            "INSERT INTO t_1 VALUES (1, 10, 'one')");
    private final Db to = fixture.createDatabase("to");

    @AfterEach
    void close() {
        fixture.close();
    }

    private void startJob(String select) {
        fixture.createJob(
                from.getUrl(), to.getUrl(), "- source: t_*\n  target: t\n  select: SELECT " + select + " FROM source");
        fixture.catchUp();
    }

    private void assertColumnsMatch(String columns) {
        assertThat(to.queryRows("SELECT " + columns + " FROM t"))
                .isEqualTo(from.queryRows("SELECT " + columns + " FROM t_0 UNION ALL SELECT " + columns + " FROM t_1"));
    }

    @Test
    void continuousSyncReplicatesAddedAndDroppedColumns() {
        startJob("*");
        SyncFixture.BackgroundJob job = fixture.startJob();
        from.executeSql(
                "ALTER TABLE t_0 ADD c INT NOT NULL DEFAULT 7 AFTER id, ADD INDEX (a)",
                "INSERT INTO t_0 VALUES (4, 8, 40, 'four')");
        job.waitUntil(() -> assertColumnsMatch("id, a, b"));
        from.executeSql(
                "ALTER TABLE t_1 ADD COLUMN c INT NOT NULL DEFAULT 7 FIRST",
                "INSERT INTO t_1 VALUES (9, 3, 30, 'three')");
        job.waitUntil(
                () -> assertThat(to.queryRows("SHOW COLUMNS FROM t LIKE 'c'")).isNotEmpty());
        job.waitUntil(() -> assertColumnsMatch("id, a, b, c"));
        from.executeSql(
                "ALTER TABLE t_0 DROP a", "ALTER TABLE t_1 DROP COLUMN a", "INSERT INTO t_1 VALUES (1, 5, 'five')");
        job.waitUntil(() -> assertColumnsMatch("id, b, c"));
        assertThat(to.queryRows("SELECT a FROM t")).containsExactly("10", "20", "30", "40", "null");
    }

    @Test
    void eventsLoggedWhileStoppedAreDecodedWithHistoricalSchema() {
        startJob("id, b");
        from.executeSql(
                "INSERT INTO t_0 VALUES (4, 40, 'four')",
                "ALTER TABLE t_0 ADD x VARCHAR(9) AFTER id, DROP a",
                "INSERT INTO t_0 VALUES (6, 'x', 'six')",
                "ALTER TABLE t_0 DROP x, ADD (y JSON, z DATE)",
                "INSERT INTO t_0 VALUES (8, 'eight', '[]', NULL)",
                "CREATE INDEX i ON t_0 (b)",
                "CREATE TABLE t_2 LIKE t_1",
                "INSERT INTO t_2 VALUES (9, 0, 'new table')");
        fixture.catchUp();
        assertThat(to.queryRows("TABLE t"))
                .containsExactly("1|one", "2|two", "4|four", "6|six", "8|eight", "9|new table");
    }

    @Test
    void ambiguousDdlStopsJobAndRepairResumesIt() {
        startJob("id, a");
        SyncFixture.BackgroundJob job = fixture.startJob();
        job.waitUntil(() -> assertThat(fixture.notices).anyMatch(notice -> notice.startsWith("Caught up")));
        from.executeSql(
                "ALTER TABLE t_0 RENAME COLUMN a TO n",
                "ALTER TABLE t_1 CHANGE a n BIGINT NOT NULL",
                "INSERT INTO t_0 VALUES (4, 40, '')");
        assertThat(job.awaitFailureMessage()).contains("RENAME COLUMN a TO n", "sync repair job");
        assertError(REFUSED, fixture::catchUp).contains("Unknown column 'a'");
        fixture.createJob(
                from.getUrl(), to.getUrl(), "- source: t_*\n  target: t\n  select: SELECT id, n AS a FROM source");
        assertThat(fixture.createSyncService().repair("job", false).isSuccessful())
                .isTrue();
        assertThat(to.queryRows("TABLE t")).containsExactly("1|10", "2|20", "4|40");

        from.executeSql("TRUNCATE t_0");
        assertError(FAILED, fixture::catchUp).contains("TRUNCATE", "sync repair job");
        assertThat(to.queryRows("TABLE t")).hasSize(3);
        fixture.createSyncService().repair("job", false);
        assertThat(to.queryRows("TABLE t")).containsExactly("1|10");
        assertThat(fixture.createSyncService().getStatus("job").rowsCopied()).isEqualTo(2);
    }

    @Test
    void unreadableBinlogIsSkippedOnlyOnRequest() {
        startJob("*");
        from.executeSql("SET binlog_row_image = MINIMAL", "UPDATE t_0 SET a = 21", "DELETE FROM t_1");
        assertError(FAILED, fixture::catchUp).contains("binlog_row_image", "--skip-log");
        assertThat(fixture.createSyncService().repair("job", true).rowsRepaired())
                .isEqualTo(2);
        assertColumnsMatch("*");
    }

    @Test
    void missingTableErrorWithoutSchemaChangeStopsJob() {
        startJob("*");
        to.executeSql("CREATE TRIGGER audit BEFORE INSERT ON _ringshift_syncs FOR EACH ROW DELETE FROM audit_log");

        assertThat(fixture.startJob().awaitFailureMessage()).contains("audit_log", "doesn't exist");
    }

    @Test
    void replicatesCascadeMissingFromBinlog() {
        from.executeSql(
                "CREATE TABLE parent (id INT PRIMARY KEY)",
                "INSERT INTO parent VALUES (20)",
                "ALTER TABLE t_0 ADD FOREIGN KEY (a) REFERENCES parent (id) ON DELETE CASCADE");
        startJob("*");
        from.executeSql("DELETE FROM parent");
        fixture.catchUp();
        assertThat(to.queryRows("TABLE t")).containsExactly("1|10|one");
    }
}
