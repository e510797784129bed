package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import com.google.common.collect.Streams;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.google.common.util.concurrent.Futures;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.migrator.sync.SyncService;
import io.ringshift.migrator.sync.SyncSpecParser;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.KafkaBroker;
import io.ringshift.sandbox.MysqlServer;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;

/** Times a sync job to Kafka against Debezium's embedded engine, each in a new JVM, on the same servers and rows. */
final class KafkaBench {
    private static final int ROWS_PER_COMMIT = 100;
    private static final List<String> TABLES = List.of("orders", "kinds");

    /** Debezium's properties. Its producer also uses the same batching and acknowledgement settings as ringshift's. */
    private static final String DEBEZIUM = """
            name=bench
            connector.class=io.debezium.connector.mysql.MySqlConnector
            topic.prefix=%1$s
            offset.storage.file.filename=%2$s/%1$s.offsets
            schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory
            schema.history.internal.file.filename=%2$s/%1$s.history
            schema.history.internal.store.only.captured.tables.ddl=true
            database.hostname=%3$s
            database.port=%4$d
            database.user=%5$s
            database.server.id=5400
            database.include.list=shop
            table.include.list=shop.orders,shop.kinds
            include.schema.changes=false
            converter.schemas.enable=false
            decimal.handling.mode=string
            snapshot.locking.mode=none
            snapshot.max.threads=1
            max.batch.size=2048
            max.queue.size=8192
            poll.interval.ms=5
            offset.flush.interval.ms=1000
            record.processing.threads=1
            extended.headers.enabled=false
            statistics.metrics.enabled=false
            """;

    /** One sample value per column type, for comparing ringshift's JSON encoding with Debezium's. */
    private static final Map<String, String> TYPE_SAMPLES = ImmutableMap.<String, String>builder()
            .put("TINYINT(1)", "1")
            .put("INT UNSIGNED", "4294967295")
            .put("INT(5) ZEROFILL", "7")
            .put("BIGINT UNSIGNED", "9223372036854775807")
            .put("DECIMAL(30, 10)", "-0.0000000100")
            .put("DECIMAL(6, 2) ZEROFILL", "0.5")
            .put("FLOAT", "1.1")
            .put("FLOAT(7, 2)", "2.5")
            .put("DOUBLE", "0.30000000000000004")
            .put("BIT(1)", "1")
            .put("BIT(12)", "258")
            .put("YEAR", "2155")
            .put("DATE", "'1969-12-31'")
            .put("DATE NULL", "'0000-00-00'")
            .put("DATE NOT NULL", "'0000-00-00'")
            .put("TIME", "'-838:59:59'")
            .put("TIME(6)", "'01:02:03.000004'")
            .put("DATETIME", "'2018-06-20 06:37:03'")
            .put("DATETIME(3)", "'1969-12-31 23:59:59.5'")
            .put("DATETIME(6)", "'2018-06-20 06:37:03.000001'")
            .put("DATETIME NOT NULL", "'0000-00-00'")
            .put("TIMESTAMP NULL", "'2018-06-20 06:37:00'")
            .put("TIMESTAMP(6) NULL", "'2018-06-20 06:37:03.5'")
            .put("TIMESTAMP(3) NULL", "'2018-06-20 06:37:00'")
            .put("CHAR(5) CHARSET latin1", "'é'")
            .put("TEXT", "'\"a\"\\n😀'")
            .put("ENUM('a', 'b')", "'b'")
            .put("SET('a', 'b', 'c')", "'a,c'")
            .put("BINARY(4)", "x'ab'")
            .put("BLOB", "x'00ff10'")
            .put("JSON", "'[1]'")
            .put("POINT", "ST_GeomFromText('POINT(1 2.5)')")
            .put("GEOMETRY", "ST_GeomFromText('LINESTRING(1 2, 3 4)', 3857)")
            .buildOrThrow();

    private final PrintStream out;
    private final int rows;
    private final int repeats;
    private final String debeziumOptions;
    private final Optional<String> profile;
    private final Map<String, List<Double>> ratios = new LinkedHashMap<>();

    private enum Tool {
        RINGSHIFT,
        DEBEZIUM
    }

    /** State shared by both tools in one round. */
    private record RoundContext(
            BenchEnvironment environment, KafkaBroker broker, String peerClassPath, Path tempDirectory) {
        String getTopicPrefix(Tool tool) {
            return environment.getClusterName() + "-" + tool.name().toLowerCase(Locale.ROOT);
        }

        /** Debezium puts the database after its prefix. */
        String getTopicName(Tool tool, String table) {
            return getTopicPrefix(tool) + "." + BenchServer.DATABASE + "." + table;
        }
    }

    KafkaBench(BenchOptions options, PrintStream out) {
        this.out = out;
        this.rows = options.readInt("--rows", 1_000_000, 1000, 100_000_000) / 1000 * 1000;
        this.repeats = options.readInt("--repeats", 3, 1, 100);
        this.debeziumOptions = options.readString("--debezium").orElse("").replace(',', '\n');
        this.profile = options.readString("--profile");
        options.requireAllRead();
    }

    void run() throws IOException {
        Path tempDirectory = Files.createTempDirectory("ringshift-bench-");
        String peerClassPath = ClassPaths.buildPeerClassPath("debezium", tempDirectory);
        try (BenchEnvironment environment = new BenchEnvironment(RebalanceLayout.ALL, true, false);
                KafkaBroker broker = KafkaBroker.start();
                Admin admin = Admin.create(Map.of("bootstrap.servers", broker.address()))) {
            out.println(environment.describe());
            out.printf(Locale.ROOT, "%,d rows; then %,d changes, %d per commit%n%n", rows, rows / 2, ROWS_PER_COMMIT);
            out.printf("%-22s%14s%14s%14s%14s%n", "", "records/s", "process s", "CPU s", "bytes/record");
            for (int round = 0; round < repeats; round++) {
                List<Tool> tools = BenchStatistics.rotateForRound(List.of(Tool.values()), round);
                runRound(new RoundContext(environment, broker, peerClassPath, tempDirectory), admin, tools);
            }
            out.printf("%nBoth wrote the same keys, operations and rows. ringshift's speedup over Debezium:%n");
            ratios.forEach((step, stepRatios) ->
                    out.printf("%-36s%s%n", step, BenchStatistics.formatMedianAndRange("%.2f", stepRatios)));
        } finally {
            MoreFiles.deleteRecursively(tempDirectory, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }

    private void runRound(RoundContext context, Admin admin, List<Tool> tools) throws IOException {
        AdminConnection source = context.environment().getSource().connection();
        context.environment().populateSources(List.of(SyntheticTable.orders("orders", rows)), 1);
        context.environment().resetCluster();
        source.update(Streams.mapWithIndex(TYPE_SAMPLES.keySet().stream(), (type, i) -> "c" + i + " " + type)
                .collect(Collectors.joining(", ", "CREATE TABLE kinds (id INT PRIMARY KEY, ", ")")));
        insertTypeSampleRow(source, 1);
        List<String> topics = tools.stream()
                .flatMap(tool -> TABLES.stream().map(table -> context.getTopicName(tool, table)))
                .toList();
        Futures.getUnchecked(admin.createTopics(topics.stream()
                        .map(topic -> new NewTopic(topic, 1, (short) 1)
                                .configs(Map.of("message.timestamp.type", "LogAppendTime")))
                        .toList())
                .all());
        compareTools(context, tools, "snapshot", 0, rows);
        insertTypeSampleRow(source, 2);
        compareTools(context, tools, "streaming", rows, applyChanges(source));

        Futures.getUnchecked(admin.deleteTopics(topics).all());
    }

    private static void insertTypeSampleRow(AdminConnection source, int id) {
        source.update("INSERT IGNORE INTO kinds VALUES (" + id + ", " + String.join(", ", TYPE_SAMPLES.values()) + ")");
    }

    /** Of each five commits, three update rows, one inserts and one deletes. Returns the records that they make. */
    private int applyChanges(AdminConnection source) {
        for (int id = 0; id < rows / 2; id += ROWS_PER_COMMIT) {
            String range = " WHERE id > " + id + " AND id <= " + (id + ROWS_PER_COMMIT);
            source.update(
                    switch (id / ROWS_PER_COMMIT % 5) {
                        case 0 ->
                            "INSERT INTO orders SELECT id + " + rows
                                    + ", user_id, status, amount, sku, note, created_at, updated_at FROM orders"
                                    + range;
                        case 1 -> "DELETE FROM orders" + range;
                        default -> "UPDATE orders SET amount = amount + 1" + range;
                    });
        }
        return rows / 2 + rows / 10;
    }

    private void compareTools(RoundContext context, List<Tool> tools, String step, int skippedRecords, int records)
            throws IOException {
        Map<Tool, TimeUsage> costs = new EnumMap<>(Tool.class);
        Map<Tool, TopicReader.Summary> summaries = new EnumMap<>(Tool.class);
        for (Tool tool : tools) {
            TimeUsage cost = runTool(context, tool, step, records + 1);
            TopicReader.Summary topic = TopicReader.summarizeTopic(
                    context.broker().address(), context.getTopicName(tool, "orders"), skippedRecords);
            if (topic.records() != records) {
                throw RingshiftException.failed(
                        ErrorCode.VERIFICATION_FAILED,
                        context.getTopicName(tool, "orders") + " received " + topic.records() + " records; expected "
                                + records + ".");
            }
            out.printf(
                    Locale.ROOT,
                    "%-11s%-11s%,14.0f%14.1f%14.1f%14d%n",
                    step,
                    tool.name().toLowerCase(Locale.ROOT),
                    records / topic.seconds(),
                    cost.wallSeconds(),
                    cost.toolCpuSeconds(),
                    topic.bytes() / records);
            costs.put(tool, cost);
            summaries.put(tool, topic);
        }
        requireSameTypeEncoding(context);
        if (summaries.values().stream()
                        .map(TopicReader.Summary::checksum)
                        .distinct()
                        .count()
                > 1) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED, "The two topics differ after the " + step + ".");
        }
        recordRatio(step + ", first to last record", Maps.transformValues(summaries, TopicReader.Summary::seconds));
        recordRatio(step + ", whole process", Maps.transformValues(costs, TimeUsage::wallSeconds));
    }

    private void recordRatio(String label, Map<Tool, Double> seconds) {
        ratios.computeIfAbsent(label, unused -> new ArrayList<>())
                .add(Objects.requireNonNull(seconds.get(Tool.DEBEZIUM))
                        / Objects.requireNonNull(seconds.get(Tool.RINGSHIFT)));
    }

    private static void requireSameTypeEncoding(RoundContext context) {
        List<Map<?, ?>> ringshiftRows =
                TopicReader.readAfterImages(context.broker().address(), context.getTopicName(Tool.RINGSHIFT, "kinds"));
        List<Map<?, ?>> debeziumRows =
                TopicReader.readAfterImages(context.broker().address(), context.getTopicName(Tool.DEBEZIUM, "kinds"));
        if (ringshiftRows.isEmpty() || !ringshiftRows.equals(debeziumRows)) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    "The type encodings of ringshift and Debezium differ:\n" + ringshiftRows + "\n" + debeziumRows);
        }
    }

    private TimeUsage runTool(RoundContext context, Tool tool, String step, int records) throws IOException {
        BenchEnvironment environment = context.environment();
        MysqlServer mysql = environment.getSource().mysql();
        ProcessBuilder jvm = tool == Tool.RINGSHIFT
                ? Subprocesses.createJvmBuilder(
                        environment,
                        KafkaBench.class.getName(),
                        environment.getZooKeeperAddress(),
                        environment.getClusterName(),
                        "name: job\nfrom: " + mysql.url(BenchServer.DATABASE) + "\nto: kafka://"
                                + context.broker().address() + "/" + context.getTopicPrefix(tool) + "."
                                + BenchServer.DATABASE
                                + "\ntables: [{source: orders}, {source: kinds}]")
                : Subprocesses.createJvmBuilder(
                        context.peerClassPath(),
                        environment,
                        "io.ringshift.bench.debezium.Engine",
                        context.broker().address(),
                        String.valueOf(records),
                        DEBEZIUM.formatted(
                                        context.getTopicPrefix(tool),
                                        context.tempDirectory(),
                                        mysql.host(),
                                        mysql.port(),
                                        mysql.user())
                                + debeziumOptions);
        profile.ifPresent(directory -> jvm.command()
                .add(
                        1,
                        "-XX:StartFlightRecording=settings=profile,filename="
                                + Path.of(directory, context.getTopicPrefix(tool) + "-" + step + ".jfr")));
        TimeUsage start = environment.readClocks(TimeUsage.getExitedChildrenCpuSeconds());
        Process process = jvm.start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8).strip();
        if (Subprocesses.waitForExit(process) != 0) {
            throw RingshiftException.failed(
                    ErrorCode.INTERNAL_ERROR, context.getTopicPrefix(tool) + " failed. " + output);
        }
        return environment.readClocks(TimeUsage.getExitedChildrenCpuSeconds()).minus(start);
    }

    public static void main(String[] arguments) {
        try (RingStore store = RingStore.connect(arguments[0], arguments[1])) {
            SyncService syncs = new SyncService(
                    store, new CredentialsProvider(System.getenv()), new BenchEnvironment.NoOpJobListener());
            if (syncs.listStatuses().isEmpty()) {
                syncs.create(SyncSpecParser.parse("job.yaml", arguments[2]));
            }
            syncs.catchUp("job");
        }
    }
}
