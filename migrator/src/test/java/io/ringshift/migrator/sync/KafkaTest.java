package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static io.ringshift.ring.RingshiftException.Kind.FAILED;
import static io.ringshift.ring.RingshiftException.Kind.REFUSED;
import static io.ringshift.ring.RingshiftException.Kind.USAGE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.table.TableAdmin;
import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.TransferWorkload;
import io.ringshift.migrator.XaBranches;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.sandbox.KafkaBroker;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.verify.VerificationResult;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests sync jobs against a real Kafka broker, by consuming their topics. */
class KafkaTest {
    private static final String TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)";

    private static KafkaBroker broker;
    private static Admin admin;
    private final SyncFixture fixture = new SyncFixture();

    @BeforeAll
    static void startBroker() {
        broker = KafkaBroker.start();
        admin = Admin.create(Map.of("bootstrap.servers", broker.address()));
    }

    @AfterAll
    static void stopBroker() {
        admin.close();
        broker.close();
    }

    @AfterEach
    void close() {
        fixture.close();
    }

    private String getKafkaUrl() {
        return "kafka://" + broker.address() + "/" + fixture.name;
    }

    private String getTopicName(String table) {
        return fixture.name + "." + table;
    }

    private List<ConsumedRecord> consumeRecords(String table) {
        return ConsumedRecord.from(broker.address(), getTopicName(table));
    }

    /** Returns the topic's records as text, with double quotes removed. */
    private List<String> readEventHistory(String table) {
        return consumeRecords(table).stream()
                .map(record -> record.toString().replace("\"", ""))
                .toList();
    }

    private List<String> readMaterializedRows(String table) {
        return ConsumedRecord.getLatestRows(consumeRecords(table));
    }

    private void createTopic(String table, int partitions, Map<String, String> settings) throws Exception {
        admin.createTopics(List.of(new NewTopic(getTopicName(table), partitions, (short) 1).configs(settings)))
                .all()
                .get();
    }

    private static String buildFillSql(String table, int rows, String values) {
        return "INSERT /*+ SET_VAR(cte_max_recursion_depth = 1000000) */ INTO " + table
                + " WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < " + rows + ") SELECT "
                + values + " FROM s";
    }

    @Test
    void changesUseDebeziumEnvelope() {
        Db from = fixture.createDatabase(
                "from",
                "CREATE TABLE t (id INT PRIMARY KEY, v INT, code CHAR(1) UNIQUE)",
                "INSERT INTO t VALUES (1, 1, 'a'), (2, -1, 'b')");
        fixture.createJob(from.getUrl(), getKafkaUrl(), """
                - {source: t, select: 'SELECT id, v FROM source WHERE v > 0'}
                - {source: t, target: archive, skip: [delete], primary-key: [code], select: 'SELECT code, v FROM source'}
                """);
        fixture.catchUp();
        from.executeSql(
                "UPDATE t SET v = 2 WHERE id = 1",
                "UPDATE t SET v = 5 WHERE id = 2",
                "UPDATE t SET id = 3 WHERE id = 1",
                "UPDATE t SET v = 0 WHERE id = 2",
                "DELETE FROM t WHERE id = 3");
        fixture.catchUp();

        assertThat(readEventHistory("t"))
                .containsExactly(
                        "{id:1} r - 1|1",
                        "{id:1} u 1|1 1|2",
                        "{id:2} c - 2|5",
                        "{id:1} d 1|2 -",
                        "{id:1} tombstone",
                        "{id:3} c - 3|2",
                        "{id:2} d 2|5 -",
                        "{id:2} tombstone",
                        "{id:3} d 3|2 -",
                        "{id:3} tombstone");
        ConsumedRecord update = consumeRecords("t").get(1);
        assertThat(update.parseEnvelope())
                .containsOnlyKeys("before", "after", "source", "transaction", "op", "ts_ms", "ts_us", "ts_ns");
        assertThat(update.value()).contains("\"db\":\"" + from.name() + "\",\"table\":\"t\"", "\"snapshot\":\"false\"");
        assertThat((Long) update.getObject("source").get("ts_ms"))
                .isCloseTo(System.currentTimeMillis(), within(600_000L));
        assertThat(readMaterializedRows("archive")).containsExactly("a|2", "b|0");
        assertThat(readEventHistory("archive")).first().isEqualTo("{code:a} r - a|1");
        assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
    }

    @Test
    void xaBranchesAreSentOnceInCommitOrder() {
        Db from = fixture.createDatabase("from", TABLE, "INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, 0)");
        try (XaBranches branches = new XaBranches()) {
            XaBranches.Branch beforeStart = branches.prepare(
                    from.server(), from.name(), "UPDATE t SET v = 1 WHERE id = 1", "UPDATE t SET v = 2 WHERE id = 1");
            fixture.createJob(from.getUrl(), getKafkaUrl(), "- source: t");
            fixture.catchUp();
            XaBranches.Branch committed =
                    branches.prepare(from.server(), from.name(), "UPDATE t SET v = 1 WHERE id = 2");
            XaBranches.Branch rolledBack =
                    branches.prepare(from.server(), from.name(), "UPDATE t SET v = 1 WHERE id = 3");
            from.executeSql("UPDATE t SET v = 1 WHERE id = 4");
            fixture.catchUp();
            SyncJobStore jobStore = new SyncJobStore(fixture.store);
            Map<String, SourceOffset> earlierOffsets = jobStore.read("job").getOffsets();
            committed.commit();
            rolledBack.rollBack();
            beforeStart.commit();
            fixture.catchUp();
            SyncOwnership ownership = jobStore.acquire("job", "{}", state -> {});
            earlierOffsets.values().forEach(ownership.getState()::putOffset);
            ownership.release();
            fixture.catchUp();
        }

        assertThat(readEventHistory("t").stream().skip(4))
                .containsExactly("{id:4} u 4|0 4|1", "{id:2} u 2|0 2|1", "{id:1} u 1|0 1|1", "{id:1} u 1|1 1|2");
    }

    @Test
    @Tag("long")
    void atomicTransfersAreSentOnceWhileShardJoins() {
        fixture.createShardedAccounts();
        TransferWorkload transfers = new TransferWorkload(fixture::openDriverConnection);
        try (transfers) {
            transfers.awaitCommits(20);
            fixture.createJob("cluster", getKafkaUrl(), "- source: accounts");
            fixture.catchUp();
            SyncFixture.BackgroundJob job = fixture.startJob();
            fixture.addShard("s2", fixture.createDatabase("s2"));
            fixture.rebalance();
            transfers.awaitCommits(50);
            job.close();
            transfers.awaitCommits(50);
        }
        fixture.catchUp();

        assertThat(readMaterializedRows("accounts")).isEqualTo(transfers.getExpectedRows());
        Map<String, String> lastRows = new HashMap<>();
        for (ConsumedRecord record : consumeRecords("accounts")) {
            String previousRow = lastRows.put(record.key(), record.formatRow("after"));
            if (previousRow != null && record.getOperation().equals("u")) {
                assertThat(record.formatRow("before"))
                        .as("the version before %s", record)
                        .isEqualTo(previousRow);
            }
        }
    }

    @Test
    void jobRecoveredFromAnOldBackupSendsEachChangeOnce() {
        Db from = fixture.createDatabase("from", TABLE, "INSERT INTO t VALUES (1, 1)");
        fixture.createJob(from.getUrl(), getKafkaUrl(), "- source: t");
        fixture.catchUp();
        from.executeSql("CREATE TABLE _old AS TABLE _ringshift_sync_jobs", "UPDATE t SET v = 2");
        fixture.catchUp();
        from.executeSql("REPLACE INTO _ringshift_sync_jobs TABLE _old", "UPDATE t SET v = 3");
        fixture.loseAndRecoverJob(from);
        fixture.catchUp();

        assertThat(readEventHistory("t")).containsExactly("{id:1} r - 1|1", "{id:1} u 1|1 1|2", "{id:1} u 1|2 1|3");
    }

    @Test
    void timestampsHaveTheDigitsOfTheirColumn() {
        String insert = "INSERT INTO t VALUES ('%1$s.5', '%1$s', '%1$s', '%1$s.12')";
        Db from = fixture.createDatabase(
                "from",
                "CREATE TABLE t (k TIMESTAMP(3) PRIMARY KEY, a TIMESTAMP, b TIMESTAMP(3), c TIMESTAMP(6))",
                "SET time_zone = '+00:00'",
                insert.formatted("2020-01-10 00:00:00"));
        fixture.createJob(from.getUrl(), getKafkaUrl(), "- source: t");
        fixture.catchUp();
        from.executeSql("SET time_zone = '+00:00'", insert.formatted("2021-01-10 00:00:00"));
        fixture.catchUp();

        String expected = "{k:%1$s.5Z} {k:%1$s.500Z,a:%1$sZ,b:%1$s.000Z,c:%1$s.120000Z}";
        assertThat(consumeRecords("t"))
                .extracting(record -> (record.key() + " " + record.getRawAfter()).replace("\"", ""))
                .containsExactly(expected.formatted("2020-01-10T00:00:00"), expected.formatted("2021-01-10T00:00:00"));
    }

    @Test
    void edgeCaseValuesMatchBetweenSnapshotAndBinlog() throws IOException {
        Db from = fixture.createEdgeCaseDatabase();
        // The second is only a choice of columns, whose values the server does not see again.
        fixture.createJob(from.getUrl(), getKafkaUrl(), """
                - source: hard_values
                - source: hard_values
                  target: projected
                  select: SELECT k, n, padded, raw, big, medium, bits, exact, single, dbl, y, t, d, dt, ts, `select`, made FROM source
                """);
        fixture.catchUp();
        from.executeSql("CALL add_hard_values(2)");
        fixture.catchUp();

        for (String table : List.of("hard_values", "projected")) {
            List<String> rows = consumeRecords(table).stream()
                    .map(record -> record.getRawAfter().replaceFirst("\"k\":\\d,", ""))
                    .toList();
            assertThat(rows).hasSize(6);
            assertThat(rows.subList(3, 6)).isEqualTo(rows.subList(0, 3));
        }
        List<ConsumedRecord> all = consumeRecords("hard_values");
        assertThat(all.get(0).getRawAfter())
                .contains(
                        "\"padded\":\"qwAAAA==\",\"raw\":\"AAkKDVxO/w==\",\"big\":18446744073709551615,\"medium\":16777215,\"bits\":\"AQAAAAAAAIA=\"",
                        "\"exact\":\"-0.000000000000000000000000000001\",\"single\":1.6777215E7,\"dbl\":0.30000000000000004",
                        "\"y\":0,\"t\":-1,\"d\":null,\"dt\":null,\"ts\":null,\"western\":\"é€\u008d\",\"chinese\":\"昞\"",
                        "\"select\":\"tab\\tline\\nslash\\\\ 😀\",\"choice\":\"2\"",
                        "\\\"price\\\": 1.10",
                        "\"made\":981173106000,\"hidden\":7,\"twice\":2");
        assertThat(all.get(1).getRawAfter())
                .contains("\"y\":2155,\"t\":-3020399000000,\"d\":null,\"dt\":-12219724799999999,\"ts\":\"2021-11-07T");
    }

    /** After a crash, the offsets in ZooKeeper lag behind, here by several transactions. */
    @Test
    void replayedBinlogEventsAreNotResent() {
        Db from = fixture.createDatabase("from", TABLE, "INSERT INTO t VALUES (1, 0), (2, 0)");
        fixture.createJob(from.getUrl(), getKafkaUrl(), "- source: t");
        fixture.catchUp();
        SyncJobStore jobStore = new SyncJobStore(fixture.store);
        Map<String, SourceOffset> earlierOffsets = jobStore.read("job").getOffsets();
        from.executeSql(
                "UPDATE t SET v = 1",
                "SET binlog_transaction_compression = ON",
                "BEGIN",
                "UPDATE t SET v = 2",
                "UPDATE t SET v = 3",
                "COMMIT");
        fixture.catchUp();
        SyncOwnership ownership = jobStore.acquire("job", "{}", state -> {});
        earlierOffsets.values().forEach(ownership.getState()::putOffset);
        ownership.release();
        from.executeSql("UPDATE t SET v = 4");
        fixture.catchUp();

        assertThat(consumeRecords("t"))
                .map(record -> record.formatRow("after"))
                .containsExactly("1|0", "2|0", "1|1", "2|1", "1|2", "2|2", "1|3", "2|3", "1|4", "2|4");
        // Later releases must read this.
        String id = jobStore.read("job").getId();
        List<String> offsetRecords = ConsumedRecord.from(broker.address(), fixture.name + "-ringshift").stream()
                .map(record -> record.key().replace(id, "ID") + " "
                        + record.value().replaceAll(":\"[^\"]*\"", ":TEXT").replaceAll("\\d{3,}", "N"))
                .toList();
        assertThat(offsetRecords)
                .startsWith(
                        "ID/topic/" + getTopicName("t") + " {\"format\":1,\"topic\":TEXT,\"id\":TEXT,\"partitions\":1}")
                .endsWith(
                        "ID/server/source1 {\"format\":1,\"at\":{\"server\":TEXT,\"file\":TEXT,\"offset\":N},\"count\":2}");
    }

    @Test
    void perKeyOrderIsPreservedFromSnapshotToStream() throws Exception {
        Db from = fixture.createDatabase("from", TABLE, buildFillSql("t", 6000, "n, 0"), "ANALYZE TABLE t");
        createTopic("t", 3, Map.of());
        fixture.createJob(from.getUrl(), getKafkaUrl(), "- source: t");
        try (RandomWriteWorkload workload = new RandomWriteWorkload(
                3,
                () -> from.server().connect(from.name()),
                random -> "UPDATE t SET v = v + 1 WHERE id IN ("
                        + random.ints(20, 1, 300).mapToObj(n -> "" + 20 * n).collect(Collectors.joining(",")) + ")")) {
            workload.awaitStatements(5);
            fixture.catchUp();
            admin.createPartitions(Map.of(getTopicName("t"), NewPartitions.increaseTo(4)))
                    .all()
                    .get();
            assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
        }
        fixture.catchUp();

        List<ConsumedRecord> records = consumeRecords("t");
        assertThat(ConsumedRecord.getLatestRows(records)).isEqualTo(from.queryRows("TABLE t"));
        assertVersionsIncrease(records);
    }

    /** Each write raises a row's {@code v} by one, so a change that is lost or repeated shows too. */
    private static void assertVersionsIncrease(List<ConsumedRecord> records) {
        Map<String, Integer> versions = new HashMap<>();
        for (ConsumedRecord record : records) {
            if (record.value() != null) {
                boolean update = record.getOperation().equals("u");
                int version = (Integer) record.getObject(record.getOperation().equals("d") ? "before" : "after")
                        .get("v");
                Integer last = versions.put(record.key(), record.getOperation().equals("d") ? -1 : version);
                assertThat(last == null || version == last + (update ? 1 : 0))
                        .as("%s after version %s", record, last)
                        .isTrue();
            }
        }
        assertThat(records).map(ConsumedRecord::getOperation).contains("r", "u");
    }

    @Test
    void duplicateKeyStopsJobButRowMayMoveBetweenSources() {
        Db a = fixture.createDatabase("a", TABLE, "INSERT INTO t VALUES (1, 10), (2, 20)");
        Db b = fixture.createDatabase("b", TABLE, "INSERT INTO t VALUES (2, 21)");
        fixture.createJob("[" + a.getUrl() + ", " + b.getUrl() + "]", getKafkaUrl(), "- source: t");
        assertError(FAILED, fixture::catchUp).contains("id=2", "neither was overwritten");
        assertThat(readEventHistory("t")).noneMatch(record -> record.startsWith("{id:2}"));
        b.executeSql("UPDATE t SET id = 3");
        fixture.catchUp();
        assertThat(readMaterializedRows("t")).containsExactly("1|10", "2|20", "3|21");

        b.executeSql("INSERT INTO t VALUES (1, 99)");
        assertError(FAILED, fixture::catchUp).contains("id=1", "neither was overwritten");
        b.executeSql("DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (2, 22)");
        a.executeSql("DELETE FROM t WHERE id = 2");
        fixture.catchUp();

        assertThat(readMaterializedRows("t")).containsExactly("1|10", "2|22", "3|21");
        assertThat(readEventHistory("t")).noneMatch(record -> record.contains("99"));
    }

    @Test
    void detectsDuplicatesOfKeyWithoutUniqueIndex() {
        Db from = fixture.createDatabase("from", TABLE, "INSERT INTO t VALUES (1, 10), (2, 20)");
        fixture.createJob(from.getUrl(), getKafkaUrl(), "- {source: t, primary-key: [v]}");
        fixture.catchUp();
        from.executeSql("INSERT INTO t VALUES (3, 10)");
        assertError(FAILED, fixture::catchUp).contains("v=10", "neither was overwritten");
        from.executeSql("DELETE FROM t WHERE id = 3", "UPDATE t SET v = 21 WHERE id = 2");
        fixture.catchUp();
        assertThat(readMaterializedRows("t")).containsExactly("1|10", "2|21");
    }

    @Test
    void repairsCascadesAndDdlMissingFromRowEvents() {
        Db from = fixture.createDatabase(
                "from",
                "CREATE TABLE parent (id INT PRIMARY KEY)",
                "CREATE TABLE t (id INT PRIMARY KEY, v INT, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)",
                "INSERT INTO parent VALUES (1), (2), (3)",
                "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)");
        fixture.createJob(from.getUrl(), getKafkaUrl(), "- source: t");
        SyncFixture.BackgroundJob job = fixture.startJob();
        job.waitUntil(() -> assertThat(fixture.notices).anyMatch(notice -> notice.startsWith("Caught up")));
        from.executeSql("DELETE FROM parent WHERE id = 1");
        job.waitUntil(() -> assertThat(readEventHistory("t")).endsWith("{id:1} d 1 -", "{id:1} tombstone"));
        from.executeSql("ALTER TABLE t ADD w INT DEFAULT 7");
        job.waitUntil(() -> assertThat(readMaterializedRows("t")).containsExactly("2|2|7", "3|3|7"));
        from.executeSql("ALTER TABLE t DROP v");
        job.waitUntil(() -> assertThat(readMaterializedRows("t")).containsExactly("2|7", "3|7"));

        from.executeSql("TRUNCATE t", "INSERT INTO t VALUES (3, 8)");
        assertThat(job.awaitFailureMessage()).contains("'sync repair job'");
        assertThat(fixture.createSyncService().repair("job", false).isSuccessful())
                .isTrue();
        assertThat(readMaterializedRows("t")).containsExactly("3|8");
    }

    @Test
    void verifyReportsCorruptRowsAndRepairFixesThem() throws Exception {
        Db from = fixture.createDatabase("from", TABLE, "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)");
        fixture.createJob(from.getUrl(), getKafkaUrl(), "- source: t");
        fixture.catchUp();
        try (KafkaProducer<String, String> producer = new KafkaProducer<>(
                Map.of("bootstrap.servers", broker.address()), new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>(getTopicName("t"), "{\"id\":1}", null))
                    .get();
            producer.send(new ProducerRecord<>(getTopicName("t"), "{\"id\":2}", "no JSON"))
                    .get();
            producer.send(new ProducerRecord<>(getTopicName("t"), "{\"id\":9}", "{\"after\":{\"id\":9,\"v\":9}}"))
                    .get();
        }
        assertThat(fixture.createSyncService().verify("job").differences())
                .extracting(row -> row.key() + " " + row.kind())
                .containsExactlyInAnyOrder("id=1 MISSING", "id=2 CHANGED", "{\"id\":9} EXTRA");
        assertThat(fixture.createSyncService().repair("job", true).rowsRepaired())
                .isEqualTo(3);
        assertThat(readMaterializedRows("t")).isEqualTo(from.queryRows("TABLE t"));

        fixture.createSyncService().remove("job", false);
        assertError(REFUSED, () -> fixture.createJob(from.getUrl(), getKafkaUrl(), "- source: t"))
                .contains(getTopicName("t"), "has records");
    }

    @Test
    void oversizedRecordStopsJobAndReportsItsKey() throws Exception {
        Db from = fixture.createDatabase(
                "from",
                "CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMTEXT)",
                buildFillSql("t", 300, "n, REPEAT('x', IF(n = 200, 1500000, 900))"));
        createTopic("t", 1, Map.of("max.message.bytes", "50000"));
        fixture.createJob(from.getUrl(), getKafkaUrl(), "- source: t");
        assertError(FAILED, fixture::catchUp).contains("The row {\"id\":200}", "max.message.bytes");
        admin.incrementalAlterConfigs(Map.of(
                        new ConfigResource(ConfigResource.Type.TOPIC, getTopicName("t")),
                        List.of(new AlterConfigOp(
                                new ConfigEntry("max.message.bytes", "2000000"), AlterConfigOp.OpType.SET))))
                .all()
                .get();
        fixture.catchUp();
        assertThat(readMaterializedRows("t")).isEqualTo(from.queryRows("TABLE t"));
    }

    @Test
    void clientPropertiesAreAppliedAndNeverPrinted(@TempDir Path tempDirectory) throws IOException {
        Db from = fixture.createDatabase("from", TABLE);
        Path file = tempDirectory.resolve("kafka.properties");
        Runnable create = () -> fixture.createJob(from.getUrl(), getKafkaUrl() + "\nto-config: " + file, "- source: t");
        assertError(USAGE, create).contains(file.toString(), "cannot be read");
        Files.writeString(file, "\uFEFFcompression.type = zip\r\n");
        assertError(USAGE, create).contains("compression.type");
        Files.writeString(
                file,
                "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config=some.Module required password=open sesame;");
        assertError(USAGE, create).contains("sasl.jaas.config").doesNotContain("sesame");
        Files.writeString(file, "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN");
        assertError(USAGE, create).contains("sasl.jaas.config is missing");
        Files.writeString(file, "acks=0 \r\ngroup.id=mine\r\ncompression.type=gzip \r\nssl.key.password=sesame\r\n");
        create.run();
        from.executeSql("INSERT INTO t VALUES (1, 1)");
        fixture.catchUp();
        assertThat(readMaterializedRows("t")).containsExactly("1|1");
        assertThat(fixture.store
                        .readText(zk -> zk.getData().forPath(fixture.store.path("syncs/job")))
                        .orElseThrow())
                .doesNotContain("sesame");
    }

    /**
     * An id of {@code orders} can exist on two shards and one of {@code users} cannot, so they use different code
     * paths.
     */
    @Test
    @Tag("long")
    void clusterStreamSurvivesProcessKillPauseAndRebalance() throws Exception {
        Db home = fixture.createDatabase(
                "s0",
                "CREATE TABLE users (id INT PRIMARY KEY, v INT)",
                buildFillSql("users", 3000, "n, 0"),
                "CREATE TABLE orders (id INT PRIMARY KEY, user_id INT NOT NULL, v INT)",
                buildFillSql("orders", 3000, "n, n % 500, 0"));
        List<Db> shards =
                List.of(home, fixture.createDatabase(SharedServers.mysql(1), "s1"), fixture.createDatabase("s2"));
        fixture.addShard("s0", home);
        TableAdmin tableAdmin = new TableAdmin(fixture.store, fixture.fleet);
        tableAdmin.add("users", "id", false, List.of());
        tableAdmin.add("orders", "user_id", false, List.of("PRIMARY"));
        createTopic("users", 3, Map.of());
        createTopic("orders", 3, Map.of());
        fixture.createJob("cluster", getKafkaUrl(), "- source: users\n- source: orders");
        fixture.createRebalancer().updateThrottleConfig(limits -> limits.withRates(300, 0));
        AtomicInteger ids = new AtomicInteger(3000);
        Function<Random, String> writes = random -> {
            int id = 1 + random.nextInt(random.nextBoolean() ? 30 : ids.get());
            return switch (random.nextInt(10)) {
                case 0 -> "INSERT INTO orders VALUES (" + ids.incrementAndGet() + ", " + ids.get() % 500 + ", 0)";
                case 1 -> "DELETE FROM orders WHERE id = " + (id + 30) + " AND user_id = " + (id + 30) % 500;
                case 2, 3, 4, 5 -> "UPDATE orders SET v = v + 1 WHERE id = " + id + " AND user_id = " + id % 500;
                default -> "UPDATE users SET v = v + 1 WHERE id = " + id;
            };
        };
        try (RandomWriteWorkload workload = new RandomWriteWorkload(5, fixture::openDriverConnection, writes)) {
            try (JobProcess job = new JobProcess(fixture)) {
                job.waitUntil(() -> assertThat(
                                new SyncJobStore(fixture.store).read("job").getRowsCopied())
                        .isPositive());
                job.kill();
                assertThat(job.readOutput()).doesNotContain("Caught up");
            }
            // The copy goes on slowly, while slots move to a second shard.
            try (JobProcess job = new JobProcess(fixture)) {
                fixture.addShard("s1", shards.get(1));
                fixture.rebalance();
                fixture.createRebalancer().updateThrottleConfig(limits -> limits.withRates(0, 0));
                job.awaitNotice("Caught up");
                workload.awaitStatements(200);
                job.kill();
            }
            // A complete rebalance runs while no process owns the sync job.
            fixture.createRebalancer().cleanup(false);
            fixture.addShard("s2", shards.get(2));
            workload.awaitStatements(200);
            fixture.rebalance();
            workload.awaitStatements(200);
            try (JobProcess paused = new JobProcess(fixture)) {
                paused.awaitNotice("Caught up");
                workload.awaitStatements(100);
                paused.pause();
                workload.awaitStatements(100);
                try (JobProcess next = new JobProcess(fixture)) {
                    next.awaitNotice("Caught up");
                    paused.resume();
                    paused.awaitNotice("was taken over by another process");
                    fixture.createRebalancer().rollback(CutoverOptions.DEFAULT);
                    workload.awaitStatements(200);
                    next.kill();
                }
            }
        }
        fixture.catchUp();
        fixture.createRebalancer().abort();

        for (String table : List.of("users", "orders")) {
            List<ConsumedRecord> records = consumeRecords(table);
            assertThat(ConsumedRecord.getLatestRows(records))
                    .isEqualTo(SyncFixture.queryRows(shards.subList(0, 2), "TABLE " + table));
            assertThat(records)
                    .filteredOn(record -> record.getOperation().equals("u"))
                    .map(record -> (Object) record.getObject("source").get("server"))
                    .containsOnly("s0", "s1", "s2");
            assertVersionsIncrease(records);
            // No repair has hidden a fault.
            assertThat(records)
                    .noneMatch(record ->
                            record.getOperation().equals("d") && record.value().contains("\"snapshot\":\"true\""));
        }
        assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
    }

    @Test
    @Tag("long")
    void killDuringLargeTransactionSendsNoDuplicates() throws Exception {
        int rows = 150_000;
        Db from = fixture.createDatabase("from", TABLE, buildFillSql("t", rows, "n, 0"), "ANALYZE TABLE t");
        fixture.createJob(from.getUrl(), getKafkaUrl(), "- source: t");
        fixture.catchUp();
        from.executeSql("UPDATE t SET v = 1");
        TopicPartition partition = new TopicPartition(getTopicName("t"), 0);
        try (JobProcess job = new JobProcess(fixture)) {
            job.waitUntil(() -> assertThat(admin.listOffsets(Map.of(partition, OffsetSpec.latest()))
                            .partitionResult(partition)
                            .get()
                            .offset())
                    .isGreaterThan(rows + 55_000));
            job.kill();
        }
        assertThat(fixture.createSyncService().verify("job")).isEqualTo(new VerificationResult(rows, List.of(), 0));

        List<ConsumedRecord> records = consumeRecords("t");
        assertThat(records.size()).isEqualTo(2 * rows);
        assertVersionsIncrease(records);
    }

    @Test
    @Tag("long")
    void continuousSyncSurvivesBrokerOutageAndRefillsDeletedTopic(@TempDir Path tempDirectory) throws Exception {
        Db from = fixture.createDatabase("from", TABLE, "INSERT INTO t VALUES (1, 0)");
        Path file = Files.writeString(
                tempDirectory.resolve("kafka.properties"),
                "max.block.ms=4000\nrequest.timeout.ms=4000\ndefault.api.timeout.ms=4000");
        fixture.createJob(from.getUrl(), getKafkaUrl() + "\nto-config: " + file, "- source: t");
        try (SyncFixture.BackgroundJob job = fixture.startJob()) {
            job.waitUntil(() -> assertThat(fixture.notices).anyMatch(notice -> notice.startsWith("Caught up")));
            broker.kill();
            try {
                from.executeSql("UPDATE t SET v = 1");
                job.waitUntil(() -> assertThat(fixture.notices)
                        .filteredOn(notice -> notice.matches("Kafka at .* Retrying."))
                        .hasSizeGreaterThan(1));
            } finally {
                broker.restart();
            }
            from.executeSql("UPDATE t SET v = 2");
            job.waitUntil(() -> assertThat(readEventHistory("t"))
                    .containsExactly("{id:1} r - 1|0", "{id:1} u 1|0 1|1", "{id:1} u 1|1 1|2"));
        }
        admin.deleteTopics(List.of(getTopicName("t"))).all().get();
        await().until(() -> !admin.listTopics().names().get().contains(getTopicName("t")));
        fixture.catchUp();
        assertThat(readEventHistory("t")).containsExactly("{id:1} r - 1|2");
    }
}
