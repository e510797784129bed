package io.ringshift.migrator;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.recovery.ClusterExport;
import io.ringshift.admin.shard.PendingHomeChange;
import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.IdType;
import io.ringshift.idgen.SnowflakeId;
import io.ringshift.idgen.SnowflakeIds;
import io.ringshift.idgen.ZooKeeperTrust;
import io.ringshift.migrator.job.DesiredState;
import io.ringshift.migrator.job.RebalanceJobRecord;
import io.ringshift.migrator.job.RebalanceJobStore;
import io.ringshift.migrator.plan.PlanFile;
import io.ringshift.migrator.plan.RebalancePlan;
import io.ringshift.outbox.Address;
import io.ringshift.outbox.Outbox;
import io.ringshift.outbox.OutboxAdmin;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.SlotEncodedIdColumn;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.ring.VersionedJson;
import io.ringshift.router.RingshiftDriver;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/**
 * Later releases must read what earlier releases stored. A new format gets new samples; existing samples never change.
 */
class FormatsTest {
    private static final Path SAMPLES = Path.of("src/test/resources/formats/1");
    private static final IdTag TAG =
            new IdTag("invoices", 100, 10_000, Long.MAX_VALUE, 20_099, 10_000_000_000_099L, IdType.SEGMENT, 0);

    private final RingStore store =
            RingStore.connect(SharedServers.zooKeeper().connectString(), SharedServers.uniqueName("formats"));

    @AfterEach
    void close() {
        store.close();
    }

    private static String loadSample(String name) throws IOException {
        return Files.readString(SAMPLES.resolve(name + ".json"));
    }

    /** Reads a sample from its znode, after asserting that the same sample with a newer format version is rejected. */
    private <T> T read(String sample, String node, Supplier<T> reader) throws IOException {
        writeNode(node, loadSample(sample).replace("\"format\": 1", "\"format\": 99"));
        assertThatThrownBy(reader::get).hasMessageContainingAll("format 99", "Upgrade");
        writeNode(node, loadSample(sample));
        return reader.get();
    }

    private void writeNode(String node, String json) {
        store.call(zk ->
                zk.create().orSetData().creatingParentsIfNeeded().forPath(store.path(node), json.getBytes(UTF_8)));
    }

    @Test
    void readsTopology() throws IOException {
        Topology topology = read("topology", "topology", store::read);

        assertThat(topology.toJson())
                .isEqualTo(VersionedJson.read("", loadSample("topology"), 1, VersionedJson::toJson));
        assertThat(topology.getOwner(8500).getPhysicalName("orders")).isEqualTo("orders_1");
        assertThat(topology.getSwitchedMoves()).containsExactly(new SlotMove("s0", "s1", SlotSet.range(8192, 8999)));
        assertThat(topology.getTable("orders").autoId()).isEqualTo(new AutoIncrementColumn("id", 5001, Long.MAX_VALUE));
        assertThat(topology.getTable("orders").getIdTag()).isEqualTo("table.orders");
        assertThat(TableRule.broadcast("é").getIdTag()).isEqualTo("table..4a99557e4033c3539de2eb65472017ca");
    }

    @Test
    void readsTopologyWithFixedLayout() throws IOException {
        String json = Files.readString(SAMPLES.resolveSibling("2").resolve("topology.json"));
        Topology topology = Topology.fromJson(json);

        assertThat(topology.toJson()).isEqualTo(VersionedJson.read("", json, 2, VersionedJson::toJson));
        assertThat(topology.getTable("events").layout().findShard(BigInteger.valueOf(1000)))
                .isEqualTo("s1");
        assertThat(topology.getRingTables()).extracting(TableRule::name).containsExactly("countries", "orders");
    }

    @Test
    void readsTopologyWithSwappedNames() throws IOException {
        String json = Files.readString(SAMPLES.resolveSibling("4").resolve("topology.json"));
        Topology topology = Topology.fromJson(json);

        assertThat(topology.toJson()).isEqualTo(VersionedJson.read("", json, 4, VersionedJson::toJson));
        assertThat(topology.getShard("s1").getPhysicalName("orders")).isEqualTo("orders_v2_1");
        assertThat(topology.getTable("orders").getIdTag()).isEqualTo("table.orders_v2");
    }

    @Test
    void readsATopologyWithACollatedIndex() throws IOException {
        String json = Files.readString(SAMPLES.resolveSibling("5").resolve("topology-collated-index.json"));
        Topology topology = Topology.fromJson(json);

        assertThat(topology.toJson()).isEqualTo(VersionedJson.read("", json, 5, VersionedJson::toJson));
        assertThat(topology.getTable("_ringshift_index_8c9bf0c51bb8")
                        .requireShardKey()
                        .collation()
                        .findKeyBytes("Jose "))
                .asHexString()
                .isEqualTo("004A004F00530045");
    }

    @Test
    void readsTopologyWithOutbox() throws IOException {
        String json = Files.readString(SAMPLES.resolveSibling("3").resolve("topology.json"));
        Topology topology = Topology.fromJson(json);
        assertThat(topology.toJson()).isEqualTo(VersionedJson.read("", json, 3, VersionedJson::toJson));
        assertThat(topology.getTable("orders").slotId()).isEqualTo(new SlotEncodedIdColumn("id", 5001));
        assertThat(topology.getTable("orders").getIdTag()).isEqualTo("table.slot.orders");
        assertThat(topology.getTable(DerivedTableAdmin.getIndexTableName("orders", "SKU"))
                        .derivedTableSpec())
                .isEqualTo(new DerivedTableSpec(
                        DerivedTableSpec.Kind.INDEX, "orders", List.of("sku", "user_id", "id"), true));
    }

    @Test
    void readsIdTag() throws IOException {
        assertThat(read("tag", "ids/invoices", new IdTags(store)::list)).containsExactly(TAG);
    }

    @Test
    void readsSnowflakeTagAndWorker() throws IOException {
        IdTags tags = new IdTags(store);
        assertThat(read("snowflake-tag", "ids/events", tags::list))
                .containsExactly(new IdTag(
                        "events",
                        0,
                        300_000,
                        Long.MAX_VALUE,
                        1L << 62,
                        1L << 62,
                        IdType.SNOWFLAKE,
                        1_000_000_000_000L));
        writeNode("workers/events/0", loadSample("worker"));
        new ZooKeeperTrust(store).setGranted(true);
        try (SnowflakeIds ids = tags.openSnowflake("events")) {
            assertThat(SnowflakeId.decode(ids.next()).worker()).isEqualTo(1);
        }
    }

    @Test
    void readsAPendingHomeChange() throws IOException {
        assertThat(read("home-change", "home-change", () -> PendingHomeChange.read(store)))
                .contains(new PendingHomeChange(
                        "s0",
                        "s1",
                        List.of("notes"),
                        List.of("orders"),
                        List.of("countries"),
                        List.of("VIEW note_ids"),
                        12,
                        List.of("3036305396", "0")));
    }

    @Test
    void readsClientStatus() throws IOException {
        assertThat(read("client", "clients/c1", new ClientRegistry(store)::readAll))
                .containsExactly(new ClientStatus(
                        "c1",
                        "41@app0",
                        12,
                        11,
                        9,
                        "Access denied",
                        List.of(new ClientStatus.Report("SELECT ?", "no key")),
                        List.of("ringshift-6c0d"),
                        null,
                        false));
    }

    @Test
    void readsJobRecordAndRunnerStatus() throws IOException {
        RebalanceJobStore nodes = new RebalanceJobStore(store);
        RebalanceJobRecord record = read("job", "jobs/j", () -> nodes.read("j"));
        RunnerStatus runner = read(
                "runner",
                "runners/r",
                () -> RunnerStatus.fromJson(nodes.findRunner("r").orElseThrow()));

        assertThat(record.getDesiredState())
                .isEqualTo(new DesiredState(DesiredState.Kind.SWITCH, 12.5, Duration.ofMillis(250)));
        assertThat(RebalanceJobRecord.Metric.values())
                .extracting(record::get)
                .startsWith(8192L, 2500L, 2481L, 2480L, 0L, 31L, 900L, 40L, 120L, 0L);
        assertThat(runner.process()).isEqualTo("77@ops0");
        assertThat(runner.progress().rows()).isEqualTo(1200);
    }

    @Test
    void readsPlanAndExport() throws IOException {
        RebalancePlan plan = PlanFile.read(SAMPLES.resolve("plan.json"));
        ClusterExport export = ClusterExport.FILE.read(SAMPLES.resolve("export.json"));

        assertThat(plan.getMovedSlotCount()).isEqualTo(8193);
        assertThat(plan.getBytesAfter("s1")).isEqualTo(400_000);
        assertThat(export.tags()).containsExactly(TAG);
        assertThat(export.topology().toJson())
                .isEqualTo(Topology.fromJson(loadSample("topology")).toJson());
    }

    @Test
    void slotHashIsStable() {
        assertThat(List.of(
                        KeyType.INTEGER.slotOf("42"),
                        KeyType.INTEGER.slotOf("-7"),
                        KeyType.INTEGER.slotOf("18446744073709551615"),
                        KeyType.BINARY.slotOf("x'00ff10'"),
                        KeyType.TEXT.slotOf("alice@example.com"),
                        KeyType.FOLDED_TEXT.slotOf("Alice@Example.com ")))
                .containsExactly(14_337, 10_323, 6896, 11_377, 1602, 1602);
    }

    @Test
    void outboxTablesAndRelayNodeMatchSamples() throws IOException, SQLException {

        try (TestCluster cluster = new TestCluster("CREATE TABLE t (k INT PRIMARY KEY)")) {
            cluster.shardBy("k", "t");
            new DerivedTableAdmin(cluster.store, cluster.adminPool).installOutbox();
            assertThat(
                            cluster.query(
                                    0,
                                    "SELECT CONCAT(table_name, ': ', GROUP_CONCAT(column_name, ' ', column_type ORDER BY ordinal_position SEPARATOR ', ')) FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name RLIKE 'outbox|receipts' GROUP BY table_name"))
                    .containsExactlyInAnyOrderElementsOf(Files.readAllLines(SAMPLES.resolve("outbox.txt")));

            byte[] relay = loadSample("relay").getBytes(UTF_8);
            cluster.store.call(
                    zk -> zk.create().creatingParentsIfNeeded().forPath(cluster.store.path("relays/r"), relay));
            try (Connection connection = cluster.openDriverConnection()) {
                Outbox.send(connection, Address.HOME, "credit", Address.HOME, "");
                assertThat(new OutboxAdmin(connection).getQueueStats())
                        .singleElement()
                        .matches(queue -> queue.relays() == 1);
            } finally {
                RingshiftDriver.closeIdle();
            }
        }
    }

    @Test
    void readsBinlogOffsetWithGtidSet() throws IOException {
        String sample = Files.readString(SAMPLES.resolveSibling("2/binlog-offset.json"));
        BinlogOffset offset = BinlogOffset.fromJson(sample);

        assertThat(offset.position()).hasToString("binlog.000007:1542");
        assertThat(offset.gtidSet()).endsWith(":batch:1-1");
        assertThat(offset.toDocument().toJson()).isEqualToIgnoringWhitespace(sample);
    }

    @Test
    void readsBinlogOffsetWithPreparedBranch() throws IOException {
        String sample = Files.readString(SAMPLES.resolveSibling("3/binlog-offset.json"));
        BinlogOffset offset = BinlogOffset.fromJson(sample);

        assertThat(offset.position()).hasToString("binlog.000007:1542");
        assertThat(offset.preparedFrom()).hasToString("binlog.000006:980");
        assertThat(offset.toDocument().toJson()).isEqualToIgnoringWhitespace(sample);
    }

    @Test
    void shardMetadataTablesMatchSampleAndAreMigrated() throws IOException {
        try (TestCluster cluster = new TestCluster("CREATE TABLE t (k INT PRIMARY KEY)")) {
            cluster.shardBy("k", "t").addShard().applyAndHold();
            String tablesSql = "SELECT CONCAT(table_name, ': ', GROUP_CONCAT(column_name, ' ', column_type ORDER BY"
                    + " ordinal_position SEPARATOR ', ')) FROM information_schema.columns"
                    + " WHERE table_schema = DATABASE() AND table_name <> 't' GROUP BY table_name";
            List<String> currentTables = Files.readAllLines(SAMPLES.resolveSibling("3/tables.txt"));
            assertThat(cluster.query(1, tablesSql)).containsExactlyInAnyOrderElementsOf(currentTables);

            for (int shard : List.of(0, 1)) {
                cluster.execute(shard, "DROP TABLE _ringshift_decisions, _ringshift_commit_gate");
            }
            List<String> tablesWithoutXa = Files.readAllLines(SAMPLES.resolveSibling("2/tables.txt"));
            assertThat(cluster.query(1, tablesSql)).containsExactlyInAnyOrderElementsOf(tablesWithoutXa);
            for (int shard : List.of(0, 1)) {
                cluster.execute(shard, "ALTER TABLE _ringshift_streams DROP COLUMN document");
            }
            assertThat(cluster.query(1, tablesSql))
                    .containsExactlyInAnyOrderElementsOf(Files.readAllLines(SAMPLES.resolve("tables.txt")));
            cluster.executeThroughDriver(IntStream.range(0, 8)
                    .mapToObj(key -> "INSERT INTO t VALUES (" + key + ")")
                    .toArray(String[]::new));
            cluster.createRebalancer().switchSlots(TestCluster.LONG_FREEZE_TIMEOUT);
            cluster.createRebalancer().cleanup(false);

            assertThat(cluster.query(1, tablesSql)).containsExactlyInAnyOrderElementsOf(currentTables);
            assertThat(cluster.query(1, "TABLE t"))
                    .isNotEmpty()
                    .hasSize(8 - cluster.query(0, "TABLE t").size());
            assertThat(cluster.query(1, "SELECT format FROM _ringshift_shard")).containsExactly("1");
        }
    }
}
