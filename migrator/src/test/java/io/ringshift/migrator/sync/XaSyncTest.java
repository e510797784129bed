package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.migrator.TransferWorkload;
import io.ringshift.migrator.XaBranches;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.sandbox.MysqlServer;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;

/** Tests sync jobs whose sources commit XA branches. */
class XaSyncTest {
    private static final String[] SCHEMA = {
        "CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, 0)"
    };

    private final SyncFixture fixture = new SyncFixture();
    private final XaBranches branches = new XaBranches();

    @AfterEach
    void close() {
        branches.close();
        fixture.close();
    }

    private XaBranches.Branch prepareUpdate(Db database, int id) {
        return branches.prepare(database.server(), database.name(), "UPDATE t SET v = v + 1 WHERE id = " + id);
    }

    @Test
    void branchPreparedBeforeStartOutlivesSchemaChangeOfAnotherTable() {
        Db from = fixture.createDatabase("from", SCHEMA).executeSql("CREATE TABLE u LIKE t");
        Db to = fixture.referenceDatabase("to");
        XaBranches.Branch beforeStart = prepareUpdate(from, 1);
        fixture.createJob(from.getUrl(), to.getUrl(), "- source: t\n- source: u");
        fixture.catchUp();
        XaBranches.Branch afterStart = prepareUpdate(from, 2);
        prepareUpdate(from, 3).rollBack();
        from.executeSql("ALTER TABLE u ADD w INT");
        // The stream relies on this lock to decode a branch with the columns at its commit.
        assertThatThrownBy(() -> from.executeSql("SET lock_wait_timeout = 1", "ALTER TABLE t ADD w INT"))
                .hasStackTraceContaining("Lock wait timeout");
        afterStart.commit();
        beforeStart.commit();
        from.executeSql("ALTER TABLE t ADD w INT FIRST");

        fixture.catchUp();

        assertThat(to.queryRows("SELECT id, v FROM t")).containsExactly("1|1", "2|1", "3|0", "4|0");
    }

    @Test
    @Tag("long")
    @EnabledIf("io.ringshift.sandbox.PostgresServer#isAvailable")
    void jobKilledBetweenPrepareAndOutcomeAppliesOnlyTheCommit() throws IOException {
        Db from = fixture.createDatabase("from", SCHEMA);
        PostgresFixture to = PostgresFixture.create();
        fixture.createJob(from.getUrl(), to.getTargetConfig(), "- source: t");
        fixture.catchUp();
        XaBranches.Branch committed = prepareUpdate(from, 1);
        XaBranches.Branch rolledBack = prepareUpdate(from, 2);
        from.executeSql("UPDATE t SET v = 1 WHERE id = 3");
        try (JobProcess job = new JobProcess(fixture)) {
            job.waitUntil(() -> assertThat(new SyncJobStore(fixture.store)
                            .read("job")
                            .getOffsets()
                            .values())
                    .allMatch(offset -> BinlogOffset.from(offset).preparedFrom() != null));
            job.waitUntil(() -> assertThat(to.queryRows("TABLE t")).containsExactly("1|0", "2|0", "3|1", "4|0"));
            job.kill();
        }
        committed.commit();
        rolledBack.rollBack();

        fixture.catchUp();

        assertThat(to.queryRows("TABLE t")).containsExactly("1|1", "2|0", "3|1", "4|0");
    }

    @Test
    @Tag("long")
    void twoWayJobAppliesBranchThatCommitsAfterLaterTransactions() {
        Db a = fixture.createDatabase("a", SCHEMA);
        Db b = fixture.createDatabase("b");
        fixture.createTwoWayJob(a, b);
        fixture.catchUp();
        List<XaBranches.Branch> prepared = List.of(prepareUpdate(a, 1), prepareUpdate(b, 2));
        a.executeSql("UPDATE t SET v = 3 WHERE id = 3");
        b.executeSql("UPDATE t SET v = 4 WHERE id = 4");
        fixture.catchUp();
        prepared.forEach(XaBranches.Branch::commit);

        assertThat(fixture.catchUp().conflicts()).isZero();

        assertThat(a.queryRows("TABLE t"))
                .containsExactly("1|1", "2|1", "3|3", "4|4")
                .isEqualTo(b.queryRows("TABLE t"));
    }

    @Test
    @Tag("long")
    void cutoverIsRejectedWhileBranchOutlivesServerRestart() {
        try (MysqlServer server = MysqlServer.start("--gtid-mode=ON", "--enforce-gtid-consistency=ON");
                XaBranches serverBranches = new XaBranches()) {
            Db from = fixture.createDatabase(server, "from", SCHEMA);
            Db to = fixture.referenceDatabase("to");
            fixture.createJob(from.getUrl(), to.getUrl(), "- source: t");
            fixture.catchUp();
            XaBranches.Branch branch = serverBranches.prepare(server, from.name(), "UPDATE t SET v = 1 WHERE id = 1");
            fixture.catchUp();
            server.kill();
            server.restart();

            assertThatThrownBy(() -> fixture.createSyncService().switchOver("job", true, Duration.ofSeconds(5)))
                    .hasMessageContaining("prepared XA transaction");
            from.executeSql("UPDATE t SET v = 2 WHERE id = 2");
            branch.commit();
            fixture.catchUp();
            assertThat(to.queryRows("TABLE t")).containsExactly("1|1", "2|2", "3|0", "4|0");

            fixture.createSyncService().switchOver("job", true, Duration.ofSeconds(5));
            prepareUpdate(to, 3).commit();
            fixture.catchUp();
            assertThat(from.queryRows("TABLE t")).containsExactly("1|1", "2|2", "3|1", "4|0");
        }
    }

    @Test
    @Tag("long")
    void clusterTransfersReachTargetThroughRestartsAndCutover() {
        fixture.createShardedAccounts();
        Db to = fixture.referenceDatabase("to");
        TransferWorkload transfers = new TransferWorkload(fixture::openDriverConnection);
        try (transfers) {
            transfers.awaitCommits(20);
            fixture.createJob("cluster", to.getUrl(), "- source: accounts");
            for (int run = 0; run < 3; run++) {
                fixture.catchUp();
                transfers.awaitCommits(50);
            }
            assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
            fixture.createSyncService().switchOver("job", true, Duration.ofSeconds(5));
            transfers.awaitFailure("has moved this table");
        }

        assertThat(to.queryRows("TABLE accounts")).isEqualTo(transfers.getExpectedRows());
    }

    @Test
    @Tag("long")
    void cutoverBlocksWritesInFreezeAfterLockTimeout() throws SQLException {
        fixture.createShardedAccounts();
        Db to = fixture.referenceDatabase("to");
        fixture.createJob("cluster", to.getUrl(), "- source: accounts");
        fixture.catchUp();
        try (Connection connection = fixture.openDriverConnection();
                Statement statement = connection.createStatement()) {
            connection.setAutoCommit(false);
            statement.executeUpdate("UPDATE accounts SET balance = 1");
            CompletableFuture<SyncStatus> cutover = CompletableFuture.supplyAsync(
                    () -> fixture.createSyncService().switchOver("job", true, Duration.ofSeconds(5)));
            await().atMost(Duration.ofSeconds(60))
                    .until(() -> cutover.isDone() || fixture.store.read().getFreeze() != null);
            connection.commit();

            assertThat(cutover.join().phase()).isEqualTo(SyncStatus.Phase.SWITCHED);
            assertThatThrownBy(() -> statement.executeUpdate("UPDATE accounts SET balance = 2"))
                    .hasMessageContaining("has moved this table");
        }
        assertThat(to.queryRows("SELECT DISTINCT balance FROM accounts")).containsExactly("1");
    }

    @Test
    @Tag("long")
    void serverThatMayLogCommitsOutOfOrderStopsTheJobOnlyForItsTables() {
        try (MysqlServer server = MysqlServer.startVersion("5.7")) {
            Db from = fixture.createDatabase(server, "from", SCHEMA).executeSql("CREATE TABLE u LIKE t");
            Db to = fixture.referenceDatabase("to");
            fixture.createJob(from.getUrl(), to.getUrl(), "- source: t");
            fixture.catchUp();
            from.executeSql(
                    "XA START 'a'", "INSERT INTO u VALUES (1, 1)", "XA END 'a'", "XA PREPARE 'a'", "XA COMMIT 'a'");
            fixture.catchUp();
            from.executeSql("XA START 'b'", "UPDATE t SET v = 1", "XA END 'b'", "XA PREPARE 'b'", "XA COMMIT 'b'");
            assertThatThrownBy(fixture::catchUp).hasMessageContaining("Before MySQL 8.0.30");
            assertThat(to.queryRows("SELECT SUM(v) FROM t")).containsExactly("0");
        }
    }
}
