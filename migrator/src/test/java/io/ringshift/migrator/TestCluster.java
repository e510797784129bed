package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.migrator.homeshard.HomeShardMigration;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** A cluster of its own on real servers. Shard sN is on server N, and everything is read with plain JDBC. */
final class TestCluster implements AutoCloseable {
    /** For tests that write straight to a server, as an application without the driver would. */
    static final CutoverOptions IGNORE_EXTERNAL_WRITERS = new CutoverOptions(100, Duration.ofSeconds(2), true);

    static final CutoverOptions LONG_FREEZE_TIMEOUT = new CutoverOptions(100, Duration.ofSeconds(2), false);

    final String name = SharedServers.uniqueName("move");
    final String database;
    final String zooKeeper;
    final RingStore store;
    final List<String> notices = new CopyOnWriteArrayList<>();
    private final IntFunction<MysqlServer> servers;
    private final UnaryOperator<String> urlCustomizer;
    private final CredentialsProvider credentialsProvider;
    final AdminConnectionPool adminPool;
    private int shardCount;

    /** Creates an empty database, runs {@code schema} in it, and adopts it as s0. */
    TestCluster(String... schema) {
        this(SharedServers::mysql, SharedServers.zooKeeper().connectString(), SharedServers.uniqueName("shop"), schema);
    }

    TestCluster(IntFunction<MysqlServer> servers, String zooKeeper, String database, String... schema) {
        this(servers, url -> url, zooKeeper, database, schema);
    }

    /** {@code urlCustomizer} gives each shard's URL another account or options. */
    TestCluster(
            IntFunction<MysqlServer> servers,
            UnaryOperator<String> urlCustomizer,
            String zooKeeper,
            String database,
            String... schema) {
        this.servers = servers;
        this.urlCustomizer = urlCustomizer;
        this.zooKeeper = zooKeeper;
        this.database = database;
        this.store = RingStore.connect(zooKeeper, name);
        this.credentialsProvider = new CredentialsProvider(
                Map.of(CredentialsProvider.DEFAULT_VARIABLE, getServer(0).password()));
        this.adminPool = new AdminConnectionPool(credentialsProvider);
        getServer(0).execute("", "CREATE DATABASE IF NOT EXISTS " + database);
        execute(0, schema);
        store.init();
        addShard();
    }

    MysqlServer getServer(int shard) {
        return servers.apply(shard);
    }

    TestCluster addShard() {
        getShardAdmin()
                .add(Shard.of(
                        "s" + shardCount,
                        urlCustomizer.apply(getServer(shardCount).url(database)),
                        1));
        shardCount++;
        return this;
    }

    /** Adds s1, and makes the next rebalance move everything to it. */
    TestCluster addShardAndDrainFirst() {
        addShard();
        getShardAdmin().setWeight("s0", 0);
        return this;
    }

    ShardAdmin getShardAdmin() {
        return new ShardAdmin(store, adminPool);
    }

    Topology setHome(String shard) {
        return new HomeShardMigration(store, adminPool).run(shard, Duration.ofSeconds(10), tables -> {});
    }

    TableAdmin getTableAdmin() {
        return new TableAdmin(store, adminPool);
    }

    TestCluster shardBy(String key, String table, String... uniquePerShard) {
        getTableAdmin().add(table, key, true, List.of(uniquePerShard));
        return this;
    }

    /**
     * Inflates the home shard's row size estimate for {@code table}, so that a chunk has about {@code rows} rows.
     * Requires STATS_AUTO_RECALC = 0.
     */
    void forceChunkSize(int rows, String table) {
        execute(
                0,
                "UPDATE mysql.innodb_table_stats SET n_rows = " + rows + ", clustered_index_size = 1024"
                        + " WHERE database_name = DATABASE() AND SUBSTRING_INDEX(table_name, '#', 1) = '" + table + "'",
                "FLUSH LOCAL TABLES " + table);
    }

    static String readVersion(MysqlServer server) {
        try (Connection connection = server.connect("")) {
            return connection.getMetaData().getDatabaseProductVersion();
        } catch (SQLException e) {
            throw new AssertionError(e);
        }
    }

    Topology readTopology() {
        return store.read();
    }

    Rebalancer createRebalancer() {
        return createRebalancer(progress -> {});
    }

    Rebalancer createRebalancer(Consumer<Progress> onProgress) {
        return createRebalancer(onProgress, event -> {});
    }

    Rebalancer createRebalancer(Consumer<Progress> onProgress, Consumer<WorkflowEvent> eventListener) {
        JobListener listener = new JobListener() {
            @Override
            public void onEvent(WorkflowEvent event) {
                eventListener.accept(event);
            }

            @Override
            public void onProgress(Progress progress) {
                onProgress.accept(progress);
            }

            @Override
            public void onNotice(String message) {
                notices.add(message);
            }
        };
        return new Rebalancer(store, credentialsProvider, listener, Duration.ofSeconds(3));
    }

    /** Returns a rebalancer that runs {@code action} once, synchronously, when {@code step} begins. */
    Rebalancer createRebalancerWithStepHook(String step, Runnable action) {
        AtomicBoolean done = new AtomicBoolean();
        return createRebalancer(progress -> {
            if (progress.step().equals(step) && !done.getAndSet(true)) {
                action.run();
            }
        });
    }

    RebalanceStatus applyAndHold() {
        return createRebalancer().apply(createRebalancer().createPlan(), true, LONG_FREEZE_TIMEOUT);
    }

    RebalanceStatus apply() {
        return createRebalancer().apply(createRebalancer().createPlan(), false, LONG_FREEZE_TIMEOUT);
    }

    /** Completes the rebalance if it has switched any slot, and otherwise aborts it. */
    void endJob() {
        if (!readTopology().getSwitchedMoves().isEmpty()) {
            RebalanceCommand.SWITCH.run(createRebalancer());
            RebalanceCommand.CLEANUP.run(createRebalancer());
        }
        RebalanceCommand.ABORT.run(createRebalancer());
    }

    String getDriverUrl() {
        return "jdbc:ringshift://" + zooKeeper + "/" + name;
    }

    Connection openDriverConnection() throws SQLException {
        return openDriverConnection("");
    }

    Connection openDriverConnection(String options) throws SQLException {
        return DriverManager.getConnection(
                getDriverUrl() + options, getServer(0).user(), getServer(0).password());
    }

    void executeThroughDriver(String... sql) {
        executeThroughDriverWithOptions("", sql);
    }

    void executeThroughDriverWithOptions(String options, String... sql) {
        try (Connection connection = openDriverConnection(options);
                Statement statement = connection.createStatement()) {
            for (String each : sql) {
                statement.execute(each);
            }
        } catch (SQLException e) {
            throw new AssertionError(e);
        }
    }

    void execute(int shard, String... sql) {
        getServer(shard).execute(database, sql);
    }

    /** Purges all but the current binlog file. A file cannot be purged until the server notices that its last reader has disconnected. */
    void purgeBinlogs(int shard) {
        await().until(() -> {
            List<String> logs = query(shard, "SHOW BINARY LOGS");
            execute(shard, "PURGE BINARY LOGS TO '" + logs.get(logs.size() - 1).replaceAll("\\|.*", "") + "'");
            return logs.size() == 1;
        });
    }

    /** Each row's columns, joined by '|'. */
    List<String> query(int shard, String sql) {
        try (Connection connection = getServer(shard).connect(database);
                Statement statement = connection.createStatement()) {
            statement.execute("SET time_zone = '+00:00'");
            return readRows(statement.executeQuery(sql));
        } catch (SQLException e) {
            throw new AssertionError(e);
        }
    }

    static List<String> readRows(ResultSet result) throws SQLException {
        List<String> rows = new ArrayList<>();
        while (result.next()) {
            List<String> values = new ArrayList<>();
            for (int i = 1; i <= result.getMetaData().getColumnCount(); i++) {
                values.add(result.getString(i));
            }
            rows.add(String.join("|", values));
        }
        return rows;
    }

    String queryValue(int shard, String sql) {
        return query(shard, sql).get(0);
    }

    /** Every value of a table, in a form that shows each stored bit, in a fixed order. */
    List<String> dump(int shard, String table) {
        return dump(shard, table, "TRUE");
    }

    List<String> dump(int shard, String table, String condition) {
        String columns = query(
                        0,
                        "SELECT data_type, column_name FROM information_schema.columns WHERE table_schema = DATABASE()"
                                + " AND table_name = '" + table + "' ORDER BY ordinal_position")
                .stream()
                .map(column -> buildLosslessExpression(
                        column.split("\\|", 2)[0], "`" + column.split("\\|", 2)[1].replace("`", "``") + "`"))
                .collect(Collectors.joining(", "));
        return query(shard, "SELECT " + columns + " FROM `" + table + "` WHERE " + condition).stream()
                .sorted()
                .toList();
    }

    private static String buildLosslessExpression(String type, String column) {
        return switch (type) {
            case "float", "double" -> "CONCAT(JSON_ARRAY(CAST(" + column + " AS DOUBLE)))";
            case "enum", "set" -> "CONCAT(CAST(" + column + " AS UNSIGNED))";
            // The size of the binary form tells a date or blob from a string that looks like one.
            case "json" -> "CONCAT(" + column + ", ' ', JSON_STORAGE_SIZE(JSON_EXTRACT(" + column + ", '$')))";
            default ->
                type.matches(".*(int|decimal|date|time|stamp|year)") && !type.contains("point")
                        ? "CONCAT(" + column + ")"
                        : "IF(LENGTH(" + column + ") > 200, SHA2(" + column + ", 224), HEX(CAST(" + column
                                + " AS BINARY)))";
        };
    }

    /** The rows of all shards together. */
    List<String> dumpAll(String table) {
        return readTopology().getOwners().stream()
                .flatMap(shard -> dump(getShardIndex(shard), table).stream())
                .sorted()
                .toList();
    }

    /** Computes slots by the documented formula, in the server. */
    void assertEachRowOnItsOwner(String table, String key) {
        Topology topology = readTopology();
        for (Shard shard : topology.getOwners()) {
            assertThat(query(
                            getShardIndex(shard),
                            "SELECT DISTINCT (CRC32(" + key + ") * 2654435761 % 4294967296) DIV 262144 FROM " + table))
                    .as("slots of %s on %s", table, shard.name())
                    .allMatch(slot -> shard.slots().contains(Integer.parseInt(slot)));
        }
    }

    static int getShardIndex(Shard shard) {
        return Integer.parseInt(shard.name().substring(1));
    }

    /** SQL that inserts {@code count} rows whose values are expressions of {@code n}, counted from 1. */
    static String buildFillSql(String table, int count, String values) {
        return "INSERT /*+ SET_VAR(cte_max_recursion_depth = 10M) */ INTO " + table
                + " WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL" + " SELECT n + 1 FROM numbers WHERE n < " + count
                + ") SELECT " + values + " FROM numbers";
    }

    @Override
    public void close() {
        adminPool.close();
        store.close();
    }
}
