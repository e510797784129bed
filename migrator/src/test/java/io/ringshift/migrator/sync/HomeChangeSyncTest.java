package io.ringshift.migrator.sync;

import static io.ringshift.migrator.sync.WriteBlockTest.assertBlocked;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.table.TableAdmin;
import io.ringshift.migrator.backup.SyncRecovery;
import io.ringshift.migrator.homeshard.HomeShardMigration;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.replication.job.JobSnapshot;
import io.ringshift.replication.job.SyncJobStore;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A change of the home shard preserves what sync jobs have stored on it. */
class HomeChangeSyncTest {
    private final SyncFixture bed = new SyncFixture();
    private final Db oldHome = bed.createDatabase(
            "s0",
            "CREATE TABLE orders (id INT PRIMARY KEY, n INT)",
            "CREATE TABLE legacy (id INT PRIMARY KEY, n INT)",
            "INSERT INTO legacy VALUES (1, 0)");
    private final Db newHome = bed.createDatabase("s1");
    private final Db target = bed.createDatabase("to");

    @BeforeEach
    void addShards() {
        bed.addShard("s0", oldHome);
        new TableAdmin(bed.store, bed.fleet).add("orders", "id", true, List.of());
        bed.addShard("s1", newHome);
        bed.rebalance();
        bed.createRebalancer().cleanup(false);
    }

    @AfterEach
    void closeCluster() {
        bed.close();
    }

    private void setHome(String shard) {
        new HomeShardMigration(bed.store, bed.fleet).run(shard, Duration.ofSeconds(10), tables -> {});
    }

    @Test
    void retiredUndeclaredTableStaysWriteBlocked() {
        bed.createJob("cluster", target.getUrl(), "- source: legacy");
        bed.createSyncService().switchOver("job", true, CutoverFixture.FREEZE_TIMEOUT);

        setHome("s1");
        assertBlocked(newHome, "legacy");

        // The renamed table on s0 still has the original triggers, whose names must not be reused.
        setHome("s0");
        assertBlocked(oldHome, "legacy");

        bed.createSyncService().remove("job", true);
        oldHome.executeSql("INSERT INTO legacy VALUES (2, 0)");
        assertThat(oldHome.queryRows("TABLE legacy")).containsExactly("1|0", "2|0");
    }

    @Test
    void rollbackUnblocksTheTableOnTheNewHome() {
        bed.createJob("cluster", target.getUrl(), "- source: legacy");
        bed.createSyncService().switchOver("job", true, CutoverFixture.FREEZE_TIMEOUT);
        setHome("s1");
        target.executeSql("INSERT INTO legacy VALUES (2, 0)");

        bed.createSyncService().rollback("job", CutoverFixture.FREEZE_TIMEOUT);

        newHome.executeSql("INSERT INTO legacy VALUES (3, 0)");
        assertThat(newHome.queryRows("TABLE legacy")).containsExactly("1|0", "2|0", "3|0");
    }

    @Test
    void writeBlockThatARebalanceCopiedIsCopiedAgainFromTheNewHome() {
        bed.createJob("cluster", target.getUrl(), "- source: orders");
        bed.createSyncService().switchOver("job", false, CutoverFixture.FREEZE_TIMEOUT);
        bed.addShard("s2", bed.createDatabase("s2"));
        bed.rebalance();
        bed.createRebalancer().cleanup(false);
        setHome("s2");
        Db addedShard = bed.createDatabase("s3");
        bed.addShard("s3", addedShard);

        bed.rebalance();

        assertThat(addedShard.queryRows("SHOW TRIGGERS LIKE 'orders'")).hasSize(3);
    }

    @Test
    void jobIsRecoverableFromTheNewHome() {
        bed.createJob("cluster", target.getUrl(), "- source: legacy");

        setHome("s1");

        oldHome.executeSql("DROP TABLE _ringshift_sync_jobs");
        new SyncJobStore(bed.store).remove("job");
        assertThat(new SyncRecovery(bed.store, bed.fleet)
                        .createPlan(List.of(), List.of())
                        .jobs())
                .extracting(JobSnapshot::getName)
                .containsExactly("job");
    }
}
