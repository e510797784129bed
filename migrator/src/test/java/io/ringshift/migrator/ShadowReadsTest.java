package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.ShadowReadStats;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class ShadowReadsTest {
    @Test
    @Tag("long")
    void reportsOnlyPersistentlyDifferingReads() throws SQLException {
        try (TestCluster cluster = new TestCluster(
                        "CREATE TABLE t (k INT PRIMARY KEY, v INT, note TEXT)",
                        TestCluster.buildFillSql("t", 20, "n, 0, 'secret'"));
                Connection connection = cluster.shardBy("k", "t").openDriverConnection();
                Statement statement = connection.createStatement()) {
            assertThatThrownBy(() -> cluster.createRebalancer().runShadowReads(100, Duration.ZERO))
                    .hasMessageContaining("apply --hold");
            cluster.addShardAndDrainFirst().applyAndHold();
            cluster.execute(1, "UPDATE t SET note = 'damaged' WHERE k = 7");

            BackgroundCommand<ShadowReadStats> shadow =
                    BackgroundCommand.run(() -> cluster.createRebalancer().runShadowReads(100, Duration.ofSeconds(4)));
            for (int i = 0; !shadow.task().isDone(); i++) {
                // The copy of row 1 is always a little behind.
                statement.execute("UPDATE t SET v = v + 1 WHERE k = 1");
                statement.execute("SELECT v FROM t WHERE k = 1");
                statement.execute("SELECT v, RAND() FROM t WHERE k = 2");
                statement.execute("SELECT v FROM t WHERE k = 7");
                statement.execute("SELECT note FROM t WHERE k = " + (6 + i % 2));
                ParallelTasks.sleep(50);
            }

            ShadowReadStats stats = shadow.awaitResult();
            assertThat(stats.differences())
                    .containsExactly(new ClientStatus.Report(
                            "select note from t where k = ?", "returns different rows on s1 than on s0"));
            assertThat(stats.mismatchCount()).isPositive().isLessThan(stats.comparedCount());
            assertThat(cluster.readTopology().getShadowReadConfig()).isNull();
            assertThat(cluster.createRebalancer().getStatus().phase()).isEqualTo(RebalanceStatus.Phase.HELD);
        }
    }
}
