package io.ringshift.admin.table;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.SingleShardFixture;
import io.ringshift.cluster.validation.TriggerGuard;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class LateTableTest {
    private final SingleShardFixture site = SingleShardFixture.createWithHomeShard();
    private final Shard other = site.splitSlots();

    @BeforeEach
    void createTable() {
        site.executeSql("CREATE TABLE t (k INT PRIMARY KEY, v INT, KEY (v))");
    }

    @AfterEach
    void close() {
        site.close();
    }

    private Topology add() {
        return site.tables.add("t", "k", true, List.of());
    }

    @Test
    void anEmptyTableIsCreatedOnEveryOwner() {
        site.executeSql(
                "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 1",
                "CREATE TABLE b (id INT PRIMARY KEY)");

        add();
        site.tables.addBroadcast("b");

        assertThat(site.store.read().getRingTables())
                .extracting(TableRule::name)
                .containsExactly("t", "b");
        assertThat(site.store.read().getFreeze()).isNull();
        assertThat(site.showCreateTable(other, "t")).isEqualTo(site.showCreateTable(site.home, "t"));
        assertThat(site.showCreateTable(other, "b")).isEqualTo(site.showCreateTable(site.home, "b"));
        assertThat(site.readTriggers(other))
                .isEqualTo(site.readTriggers(site.home))
                .hasSize(1)
                .allMatch(TriggerGuard::isGuarded);
        site.assertRejected(() -> site.tables.remove("t")).contains("slots to the home shard first");
    }

    @Test
    void rejectsNonEmptyTable() {
        site.executeSql("INSERT INTO t VALUES (1, 1)");

        site.assertRejected(this::add).contains("only an empty table");
        assertThat(site.queryColumn(other, "SHOW TABLES")).doesNotContain("t");
    }

    @Test
    void detectsRowInsertedAfterFirstCheckDuringFreeze() {
        site.executeSql("INSERT INTO t VALUES (1, 1)");
        PostSplitTableRegistration registration =
                new PostSplitTableRegistration(site.store, site.fleet, site.store.read(), TableRule.broadcast("t"));

        assertThatThrownBy(() -> registration.publish()).hasMessageContaining("has rows on shard s0");

        assertThat(site.store.read().getRingTables()).isEmpty();
        assertThat(site.store.read().getFreeze()).isNull();
        assertThat(site.queryColumn(other, "SHOW TABLES")).doesNotContain("t");
    }

    @Test
    void rejectsAndPreservesConflictingTable() {
        site.fleet.run(other, session -> session.update("CREATE TABLE t (k BIGINT PRIMARY KEY)"));

        site.assertRejected(this::add).contains("on shard s1 differs");
        assertThat(site.queryColumn(other, "SHOW TABLES")).contains("t");
    }

    @Test
    void rejectsTableThatWouldFailRebalancePreflight() {
        site.executeSql("CREATE TABLE p (id INT PRIMARY KEY)", "ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES p (id)");

        site.assertRejected(this::add).contains("references p, which exists only on the home shard");
    }

    @Test
    void rejectsKeyTypeChangeAfterSplit() {
        add();
        for (Shard shard : List.of(site.home, other)) {
            site.fleet.run(shard, session -> session.update("ALTER TABLE t MODIFY k VARBINARY(11)"));
        }

        site.assertRejected(this::add).contains("different slots");
    }
}
