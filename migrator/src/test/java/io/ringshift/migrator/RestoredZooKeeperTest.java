package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.idgen.ColumnIds;
import io.ringshift.idgen.DatedIds;
import io.ringshift.idgen.DatedNumber;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.SegmentIds;
import io.ringshift.idgen.SnowflakeId;
import io.ringshift.idgen.SnowflakeIds;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.TableRule;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** ZooKeeper's ID nodes go back to an earlier state, while the topology stays the same. */
class RestoredZooKeeperTest {
    private final TestCluster cluster =
            new TestCluster("CREATE TABLE t (id BIGINT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL)");
    private final IdTags tags = new IdTags(cluster.store, ShardIdCeilingStore.of(cluster.store, cluster.adminPool));

    @AfterEach
    void closeCluster() {
        cluster.close();
    }

    /** Returns the action that restores the tags as they are now, with no worker number leased. */
    private Runnable backUpTags() {
        RingStore store = cluster.store;
        Map<String, byte[]> backup = new HashMap<>();
        for (String tag : store.children("ids")) {
            String path = store.path("ids/" + tag);
            backup.put(path, store.call(zk -> zk.getData().forPath(path)));
        }
        return () -> store.call(zk -> {
            for (String node : List.of("ids", "workers")) {
                zk.delete().quietly().deletingChildrenIfNeeded().forPath(store.path(node));
            }
            for (Map.Entry<String, byte[]> node : backup.entrySet()) {
                zk.create().creatingParentsIfNeeded().forPath(node.getKey(), node.getValue());
            }
            return true;
        });
    }

    @Test
    void countersContinueAboveEveryLostRange() {
        tags.create("segment", 1, 100, Long.MAX_VALUE);
        tags.createSlotted("slotted", 1, 100);
        Runnable restore = backUpTags();
        tags.create("created-later", 1, 100, Long.MAX_VALUE);
        tags.open("segment").next();
        tags.open("created-later").next();
        tags.openSlotted("slotted").nextInSlot(0);

        restore.run();
        tags.create("created-later", 1, 100, Long.MAX_VALUE);

        assertThat(tags.open("segment").next()).isGreaterThan(100);
        assertThat(tags.open("created-later").next()).isGreaterThan(100);
        assertThat(tags.openSlotted("slotted").nextInSlot(0) >> 14).isGreaterThan(100);
    }

    @Test
    void leasedWorkerNumberIsNotLeasedAgain() {
        tags.createSnowflake("snowflake", IdTags.DEFAULT_LEASE);
        tags.createDated("dated", IdTags.DEFAULT_LEASE);
        Runnable restore = backUpTags();
        try (SnowflakeIds running = tags.openSnowflake("snowflake");
                DatedIds runningDated = tags.openDated("dated")) {
            restore.run();
            try (SnowflakeIds started = tags.openSnowflake("snowflake");
                    DatedIds startedDated = tags.openDated("dated")) {
                assertThat(SnowflakeId.decode(started.next()).worker())
                        .isNotEqualTo(SnowflakeId.decode(running.next()).worker());
                assertThat(DatedNumber.decode(startedDated.nextInSlot(0, 0)).worker())
                        .isNotEqualTo(DatedNumber.decode(runningDated.nextInSlot(0, 0))
                                .worker());
            }
        }
    }

    @Test
    void driverRepeatsNeitherGeneratedNorImportedIds() {
        cluster.shardBy("k", "t").addShard().apply();
        cluster.createRebalancer().cleanup(false);
        int keyOnHome = KeysTest.findKeyOnShard(cluster, "s0");
        cluster.executeThroughDriverWithOptions("?connectTimeout=20001", "INSERT INTO t (k) VALUES (42)");
        Runnable restore = backUpTags();
        cluster.executeThroughDriverWithOptions(
                "?connectTimeout=20002", "INSERT INTO t (k) VALUES (42)", "INSERT INTO t VALUES (20001, 42)");

        restore.run();
        cluster.executeThroughDriverWithOptions(
                "?connectTimeout=20003", "INSERT INTO t (k) VALUES (" + keyOnHome + ")");

        assertThat(Long.parseLong(cluster.queryValue(0, "SELECT id FROM t"))).isGreaterThan(20_001);
    }

    @Test
    void twoShardsThatEachMissTheOthersClaimsRepeatNoId() {
        cluster.shardBy("k", "t").addShard().apply();
        tags.create("segment", 1, 100, Long.MAX_VALUE);
        tags.createSnowflake("snowflake", IdTags.DEFAULT_LEASE);
        Runnable restore = backUpTags();
        List<Long> ids = new ArrayList<>();
        List<SnowflakeIds> sources = new ArrayList<>();

        for (int failingShard : List.of(1, 0)) {
            cluster.execute(failingShard, "RENAME TABLE _ringshift_ids TO unavailable");
            try (SegmentIds segment = tags.open("segment")) {
                LongStream.generate(segment::next).limit(300).forEach(ids::add);
            }
            sources.add(tags.openSnowflake("snowflake"));
            cluster.execute(failingShard, "RENAME TABLE unavailable TO _ringshift_ids");
            restore.run();
        }
        List<Integer> workers = sources.stream()
                .map(source -> SnowflakeId.decode(source.next()).worker())
                .toList();
        sources.forEach(SnowflakeIds::close);

        assertThat(workers).doesNotHaveDuplicates();
        assertThat(ids).hasSize(600).doesNotHaveDuplicates();
    }

    @Test
    @Tag("long")
    void runningSnowflakeSourceChangesToAWorkerNumberOfTheRemainingShard() {
        cluster.shardBy("k", "t").addShard().apply();
        tags.createSnowflake("snowflake", Duration.ofSeconds(2));
        try (SnowflakeIds source = tags.openSnowflake("snowflake")) {
            long firstId = source.next();
            assertThat(SnowflakeId.decode(firstId).worker()).isZero();

            cluster.execute(1, "RENAME TABLE _ringshift_ids TO unavailable");

            await().atMost(Duration.ofSeconds(20))
                    .until(() -> SnowflakeId.decode(source.next()).worker() == 1);
            assertThat(source.next()).isGreaterThan(firstId);
        }
    }

    @Test
    @Tag("long")
    void oneOfTwoShardsReleasesNoIdForExplicitUse() {
        cluster.shardBy("k", "t").addShard().apply();
        cluster.execute(1, "RENAME TABLE _ringshift_ids TO unavailable");
        TableRule table = cluster.readTopology().getTable("t");
        long generatedId;
        try (ColumnIds generator = ColumnIds.open(tags, table)) {
            generatedId = generator.generateId(0);
            generator.endStatement();
        }

        try (ColumnIds importer = ColumnIds.open(tags, table);
                SegmentIds external = tags.open(table.getIdTag())) {
            assertThat(importer.awaitRelease(List.of(generatedId + 1), Duration.ZERO))
                    .containsExactly(generatedId + 1);
            assertThatThrownBy(() -> importer.skipPast(1_000_000)).hasMessageContaining("1 of 2 shards responded");
            assertThatThrownBy(external::next).hasMessageContaining("only one of two shards responded");
        }
    }

    @Test
    void processWithNoLedgerIssuesNothingByDefault() {
        IdTags withoutLedger = new IdTags(cluster.store);
        withoutLedger.create("segment", 1, 100, Long.MAX_VALUE);
        withoutLedger.createSnowflake("snowflake", IdTags.DEFAULT_LEASE);

        assertThatThrownBy(() -> withoutLedger.open("segment").next()).hasMessageContaining("id trust-zookeeper");
        assertThatThrownBy(() -> withoutLedger.openSnowflake("snowflake")).hasMessageContaining("id trust-zookeeper");
        assertThat(tags.open("segment").next()).isEqualTo(1);
    }
}
