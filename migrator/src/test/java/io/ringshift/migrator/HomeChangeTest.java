package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.recovery.ClusterHealthCheck;
import io.ringshift.migrator.homeshard.HomeShardMigration;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class HomeChangeTest {
    private final TestCluster cluster = new TestCluster(
            "CREATE TABLE orders (id INT PRIMARY KEY, user_id INT NOT NULL)",
            "CREATE TABLE regions (id INT PRIMARY KEY)",
            "INSERT INTO regions VALUES (1)",
            "CREATE TABLE countries (code CHAR(2) PRIMARY KEY, region INT)",
            "INSERT INTO countries VALUES ('fr', 1)",
            "CREATE TABLE notes (id INT AUTO_INCREMENT PRIMARY KEY, n INT, region INT, body JSON,"
                    + " FOREIGN KEY (region) REFERENCES regions (id))",
            TestCluster.buildFillSql("notes", 3000, "n, -n, 1, JSON_OBJECT('at', DATE '2020-01-02', 'é', n)"),
            "CREATE TABLE counts (id INT AUTO_INCREMENT PRIMARY KEY, notes INT)",
            "INSERT INTO counts VALUES (1, 0), (900, 0)",
            "DELETE FROM counts WHERE id = 900",
            "CREATE TRIGGER counted AFTER INSERT ON notes FOR EACH ROW UPDATE counts SET notes = notes + 1",
            "CREATE FUNCTION twice (n INT) RETURNS INT DETERMINISTIC RETURN 2 * n",
            "CREATE VIEW z_inner AS SELECT twice(notes) AS n FROM counts",
            "CREATE VIEW a_outer AS SELECT n, 'é' AS mark FROM z_inner");

    @BeforeEach
    void splitCluster() {
        cluster.shardBy("id", "orders").getTableAdmin().addBroadcast("countries");
        cluster.addShard().apply();
        cluster.createRebalancer().cleanup(false);
    }

    @AfterEach
    void close() {
        cluster.close();
    }

    @Test
    void migratesUnshardedObjectsUnderWriteLoad() throws Exception {
        List<String> old = cluster.dump(0, "notes");
        AtomicInteger written = new AtomicInteger();
        AtomicBoolean stop = new AtomicBoolean();
        CompletableFuture<Void> writer = CompletableFuture.runAsync(() -> {
            try (Connection connection = cluster.openDriverConnection();
                    Statement statement = connection.createStatement()) {
                while (!stop.get()) {
                    statement.execute("INSERT INTO notes (n, region) VALUES (" + written.get() + ", 1)");
                    written.incrementAndGet();
                    Thread.sleep(3);
                }
            } catch (SQLException | InterruptedException e) {
                throw new AssertionError(e);
            }
        });
        await().until(() -> written.get() > 20 || writer.isDone());

        long epoch = cluster.setHome("s1").getEpoch();

        int before = written.get();
        await().until(() -> written.get() > before + 20 || writer.isDone());
        stop.set(true);
        writer.get();
        assertThat(cluster.queryValue(1, "SELECT COUNT(*), COUNT(DISTINCT n) FROM notes WHERE n >= 0"))
                .isEqualTo(written + "|" + written);
        assertThat(cluster.queryValue(1, "SELECT * FROM a_outer")).isEqualTo(2 * written.get() + "|é");
        assertThatThrownBy(() -> cluster.execute(1, "DELETE FROM regions")).hasStackTraceContaining("foreign key");
        assertThat(cluster.queryValue(1, "SHOW CREATE TABLE counts")).contains("AUTO_INCREMENT=901");
        assertThatThrownBy(() -> cluster.execute(0, "DELETE FROM notes")).hasStackTraceContaining("doesn't exist");
        assertThat(ClusterHealthCheck.checkShards(cluster.store, cluster.adminPool, cluster.readTopology()))
                .allMatch(report -> report.problem() == null);
        assertThat(cluster.setHome("s1").getEpoch()).isEqualTo(epoch);

        // The dump takes the columns from s0.
        cluster.execute(0, "RENAME TABLE _ringshift_old_" + epoch + "_notes TO notes");
        assertThat(cluster.dump(1, "notes", "n < 0")).isEqualTo(old);
    }

    @Test
    void rejectedHomeChangeLeavesTargetUnchanged() {
        List<String> tables = cluster.query(1, "SHOW TABLES");
        cluster.execute(
                0,
                "CREATE TABLE clicks (n INT)",
                "CREATE TRIGGER loud BEFORE INSERT ON countries FOR EACH ROW SET NEW.code = UPPER(NEW.code)",
                "ALTER TABLE countries ADD CONSTRAINT within FOREIGN KEY (region) REFERENCES regions (id)",
                "CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DO SELECT 1");
        cluster.execute(1, "CREATE TABLE notes (id INT PRIMARY KEY)");

        assertThatThrownBy(() -> cluster.setHome("s1"))
                .hasMessageContainingAll(
                        "clicks", "loud", "Empty that shard", "nightly", "RENAME TABLE `notes` TO `notes_old`");

        cluster.execute(
                0,
                "DROP TABLE clicks",
                "DROP TRIGGER loud",
                "ALTER TABLE countries DROP FOREIGN KEY within",
                "DROP EVENT nightly");
        cluster.execute(1, "DROP TABLE notes");
        assertThatThrownBy(() -> new HomeShardMigration(cluster.store, cluster.adminPool)
                        .run(
                                "s1",
                                Duration.ofSeconds(10),
                                copied -> cluster.execute(0, "CREATE TABLE late (id INT PRIMARY KEY)")))
                .hasMessageContaining("dropped during the copy");
        cluster.execute(1, "UPDATE countries SET region = 2");

        assertThatThrownBy(() -> cluster.setHome("s1")).hasMessageContaining("verify --repair");

        assertThat(cluster.query(1, "SHOW TABLES")).isEqualTo(tables);
        assertThat(cluster.query(1, "SHOW FUNCTION STATUS WHERE db = DATABASE()"))
                .isEmpty();
        assertThat(cluster.readTopology().getHomeShard().name()).isEqualTo("s0");
        assertThat(cluster.readTopology().getFreeze()).isNull();
    }

    @Test
    void undoesTimedOutAttemptsAndAddsBroadcastForeignKey() throws SQLException {
        cluster.getShardAdmin().setWeight("s0", 0);
        cluster.apply();
        cluster.createRebalancer().cleanup(false);
        cluster.execute(0, "ALTER TABLE countries ADD CONSTRAINT within FOREIGN KEY (region) REFERENCES regions (id)");
        String countries = cluster.queryValue(1, "SHOW CREATE TABLE countries");

        // A client aborts each freeze once its timeout has passed.
        try (Connection client = cluster.openDriverConnection()) {
            assertThatThrownBy(() -> new HomeShardMigration(cluster.store, cluster.adminPool)
                            .run("s1", Duration.ofMillis(10), tables -> {}))
                    .hasMessageContaining("cannot become the home shard");
            assertThat(client.isClosed()).isFalse();
        }
        assertThat(cluster.queryValue(1, "SHOW CREATE TABLE countries"))
                .doesNotContain("FOREIGN KEY")
                .isNotEmpty();
        assertThat(cluster.query(1, "SHOW TABLES LIKE 'notes'")).isEmpty();

        cluster.setHome("s1");

        assertThat(cluster.queryValue(1, "SHOW CREATE TABLE countries"))
                .isNotEqualTo(countries)
                .contains("REFERENCES `regions`");
        assertThat(cluster.queryValue(1, "SELECT notes FROM counts")).isEqualTo("0");

        cluster.getShardAdmin().setWeight("s0", 1);
        cluster.apply();
        assertThat(cluster.query(0, "SELECT * FROM countries")).containsExactly("fr|1");
    }
}
