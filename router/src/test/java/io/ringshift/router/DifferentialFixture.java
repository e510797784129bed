package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.EpochBarrier;
import io.ringshift.cluster.FreezeAttempt;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotBalancedPlanner;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.stream.LongStream;

/**
 * A cluster, and an unsharded reference database with the same rows. Shard s2 shares a server with s1, and has a
 * suffix.
 */
public class DifferentialFixture implements AutoCloseable {
    public static final List<String> SHARDED_TABLES = List.of("users", "orders", "items", "accounts");
    public static final int USER_COUNT = 40;
    public static final int ORDER_COUNT = 300;

    private static final Map<String, String> KEYS =
            Map.of("users", "user_id", "orders", "user_id", "items", "user_id", "accounts", "LOWER(email)");
    private static final Map<String, String> TABLES = Map.of(
            "countries", "code CHAR(2) PRIMARY KEY, label VARCHAR(20)",
            "users",
                    "user_id BIGINT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(30), country CHAR(2), born DATE,"
                            + " city VARCHAR(20) CHARACTER SET latin1, nick VARCHAR(10) COLLATE utf8mb4_unicode_ci, friend BIGINT",
            "orders",
                    "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, amount DECIMAL(10, 2),"
                            + " status ENUM('new', 'paid', 'sent', 'lost') NOT NULL DEFAULT 'new', weight DOUBLE, ratio FLOAT,"
                            + " placed DATETIME(3), seen TIMESTAMP NULL, took TIME, token VARBINARY(8), flags BIT(3), doc JSON,"
                            + " note TEXT, KEY by_user (user_id)",
            "items",
                    "user_id BIGINT, order_id BIGINT, line TINYINT UNSIGNED, sku VARCHAR(12) COLLATE utf8mb4_bin, quantity INT,"
                            + " PRIMARY KEY (user_id, order_id, line)",
            "accounts", "email VARCHAR(40) PRIMARY KEY, credit INT");

    public enum State {
        UNSPLIT,
        SPLIT,
        /** Each shard also has stale copies of the rows that it does not own. */
        MOVING,
        /** The tables with a user_id are sharded by modulo, and the others are unsharded. */
        FIXED
    }

    public final String cluster = SharedServers.uniqueName("driver");
    public final String database = SharedServers.uniqueName("sharded");
    public final String referenceDatabase = SharedServers.uniqueName("single");
    public final RingStore store = RingStore.connect(SharedServers.zooKeeper().connectString(), cluster);

    public DifferentialFixture(State state) {
        this(state, false);
    }

    public DifferentialFixture(State state, boolean outbox) {
        createSchema(0, referenceDatabase, "", true);
        createSchema(0, database, "", true);
        store.init();
        try (AdminConnectionPool fleet = createAdminPool()) {
            new ShardAdmin(store, fleet).add(Shard.of("s0", getServer(0).url(database), 1));
            TableAdmin tables = new TableAdmin(store, fleet);
            if (state == State.FIXED) {
                registerFixedLayout(tables);
                return;
            }
            tables.addBroadcast("countries");
            SHARDED_TABLES.forEach(
                    table -> tables.add(table, table.equals("accounts") ? "email" : "user_id", false, List.of()));
            if (state != State.UNSPLIT) {
                splitCluster(fleet, state, outbox);
            }
        }
    }

    private static MysqlServer getServer(int shard) {
        return SharedServers.mysql(Math.min(shard, 1));
    }

    public static AdminConnectionPool createAdminPool() {
        return new AdminConnectionPool(new CredentialsProvider(
                Map.of(CredentialsProvider.DEFAULT_VARIABLE, getServer(0).password())));
    }

    private void registerFixedLayout(TableAdmin tables) {
        addShards();
        for (String table : List.of("users", "orders", "items")) {
            for (int shard = 0; shard < 3; shard++) {
                getServer(shard)
                        .execute(
                                database,
                                "DELETE FROM " + table + (shard == 2 ? "_b" : "") + " WHERE user_id % 3 <> " + shard);
            }
            tables.addFixed(table, "user_id", FixedShardingLayout.modulo("s0,s1,s2"));
        }
    }

    private void addShards() {
        createSchema(1, database, "", false);
        createSchema(2, database, "_b", false);
        store.update(current ->
                current.next(draft -> draft.put(Shard.of("s1", getServer(1).url(database), 1))
                        .put(new Shard("s2", getServer(2).url(database), 1, "_b", null, null, SlotSet.NONE))));
    }

    private void splitCluster(AdminConnectionPool fleet, State state, boolean outbox) {
        addShards();
        List<SlotMove> moves = SlotBalancedPlanner.plan(store.read().getShards());
        Topology split = store.update(current -> current.next(draft -> {
            moves.forEach(draft::apply);
            current.getRingTables().stream()
                    .filter(table -> table.autoId() != null)
                    .forEach(table -> draft.put(table.withAutoId(table.autoId().withFloor(1_000_000))));
        }));
        for (Shard shard : split.getShards()) {
            fleet.run(shard, session -> {
                ShardTopologyTable.install(session, shard.name(), split);
                for (String table : SHARDED_TABLES) {
                    String unownedCondition = " WHERE NOT "
                            + shard.slots()
                                    .buildContainsSql(
                                            "(CRC32(" + KEYS.get(table) + ") * 2654435761 % 4294967296 DIV 262144)");
                    if (state == State.SPLIT) {
                        session.update("DELETE FROM " + shard.getPhysicalName(table) + unownedCondition);
                    } else if (table.equals("orders")) {
                        session.update(
                                "UPDATE " + shard.getPhysicalName(table) + " SET amount = -1" + unownedCondition);
                    }
                }
            });
        }
        if (outbox) {
            new DerivedTableAdmin(store, fleet).installOutbox();
        }
        if (state == State.MOVING) {
            store.update(current -> current.next(draft ->
                    draft.job(new RebalanceJob("job", RebalanceJob.Stage.COPYING, moves, List.of(), "nobody", 0))));
        }
    }

    private static void createSchema(int shard, String database, String suffix, boolean home) {
        getServer(shard).execute("", "CREATE DATABASE IF NOT EXISTS " + database + " COLLATE utf8mb4_0900_ai_ci");
        List<String> sql = new ArrayList<>();
        TABLES.forEach((name, columns) -> sql.add("CREATE TABLE " + name + suffix + " (" + columns + ")"));
        sql.add("INSERT INTO countries" + suffix + " VALUES ('de', 'Germany'), ('fr', 'France'), ('jp', 'Japan')");
        sql.add(
                buildFillSql(
                        "users" + suffix,
                        USER_COUNT,
                        "n, ELT(1 + n % 9, 'Ann', 'ann', 'Änn', 'Bob', 'bob ', 'Zoë', '', '😀'),"
                                + " ELT(1 + n % 5, 'de', 'fr', 'jp', 'xx'), '1990-01-01' + INTERVAL n * 397 % 9000 DAY,"
                                + " ELT(1 + n % 6, 'Åre', 'Zug', 'Köln', 'aalst', 'Évry'), ELT(1 + n % 7, 'a', 'a ', 'a\\t', 'ß', 'ss', 'B'), NULLIF(n * 7 % 41, 0)"));
        sql.add(buildFillSql(
                "orders" + suffix,
                ORDER_COUNT,
                "n, 1 + n * n % 37, IF(n % 17, n * 7919 % 50000 / 100 - 20, NULL), 1 + n * 3 % 7 % 4,"
                        + " n * 31 % 40 / 4 - 2, 1 + n * 13 % 50 / 1e7, '2024-01-01' + INTERVAL n * 104729 % 500000 SECOND + INTERVAL n * 1000 MICROSECOND,"
                        + " IF(n % 11, FROM_UNIXTIME(1700000000 + n * 7 % 90 * 3600), NULL), SEC_TO_TIME(n * 9973 % 800000 - 400000),"
                        + " UNHEX(LEFT(SHA2(n % 60, 256), n % 4 * 2)), n % 8, CONCAT('{\"n\": ', n % 5, ', \"s\": \"é', n % 3, '\"}'),"
                        + " IF(n % 4, CONCAT('it''s \"', n % 13, '\" \\\\ ?'), NULL)"));
        sql.add(
                buildFillSql(
                        "items" + suffix,
                        450,
                        "1 + POW(1 + n % 250, 2) % 37, 1 + n % 250, n DIV 250, CONCAT(ELT(1 + n % 3, 'a', 'A', 'é'), n % 7), n % 9 - 1"));
        sql.add(buildFillSql("accounts" + suffix, 20, "CONCAT('User', n, '@example.com'), n"));
        if (home) {
            sql.add("CREATE TABLE coupons (id INT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT, percent INT)");
            sql.add(buildFillSql("coupons", 12, "n, n * 3, n"));
            sql.add(
                    "CREATE VIEW paid (id, buyer, amount) AS SELECT id, user_id, amount FROM orders WHERE status = 'paid'");
            sql.add(
                    "CREATE VIEW spent AS SELECT u.user_id, u.city, SUM(p.amount) AS total FROM users u JOIN paid p ON p.buyer = u.user_id GROUP BY u.user_id");
        }
        getServer(shard).execute(database, sql.toArray(String[]::new));
    }

    /** Adds an empty table that is sharded by {@code user_id} to a split cluster, and to the reference database. */
    public void addShardedTable(String name, String columns) {
        for (String schema : List.of(database, referenceDatabase)) {
            getServer(0).execute(schema, "CREATE TABLE " + name + " (" + columns + ")");
        }
        try (AdminConnectionPool fleet = createAdminPool()) {
            new TableAdmin(store, fleet).add(name, "user_id", false, List.of());
        }
    }

    /** Fills a table of {@link #addShardedTable} on the servers. {@code values} is a select list over the row number n. */
    public void fillTable(String name, int count, String values) {
        fillTable(name, "", count, values);
    }

    public void fillTable(String name, String columnList, int count, String values) {
        getServer(0).execute(referenceDatabase, buildFillSql(name + columnList, count, values));
        for (Shard shard : store.read().getShards()) {
            String table = shard.getPhysicalName(name);
            getServer(shard.name().charAt(1) - '0')
                    .execute(
                            database,
                            buildFillSql(table + columnList, count, values),
                            "DELETE FROM " + table + " WHERE NOT "
                                    + shard.slots().buildContainsSql(KeyType.INTEGER.buildSlotSql("user_id")));
        }
    }

    public static String buildFillSql(String table, int count, String values) {
        return "INSERT /*+ SET_VAR(cte_max_recursion_depth = 10M) */ INTO " + table
                + " WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < " + count
                + ") SELECT " + values + " FROM numbers";
    }

    /** Creates an account with the password {@code secret} that may only read and write rows, and returns its name. */
    public String createApplicationUser() {
        String user = SharedServers.uniqueName("app");
        for (int server = 0; server < 2; server++) {
            getServer(server)
                    .execute(
                            "",
                            "CREATE USER " + user + " IDENTIFIED BY 'secret'",
                            "GRANT SELECT, INSERT, UPDATE, DELETE ON " + database + ".* TO " + user);
        }
        return user;
    }

    public String getUrl(String options) {
        return "jdbc:ringshift://" + store.address() + "/" + cluster + options;
    }

    public Connection connectDriver(String options) throws SQLException {
        return DriverManager.getConnection(
                getUrl(options), getServer(0).user(), getServer(0).password());
    }

    public Connection connectDriver() throws SQLException {
        return connectDriver("");
    }

    public Connection connectReference() throws SQLException {
        return getServer(0).connect(referenceDatabase);
    }

    /** {@code options} are Connector/J's, as {@link #connectDriver(String)} takes them. */
    public Connection connectReference(String options) throws SQLException {
        return DriverManager.getConnection(
                "jdbc:mysql://" + getServer(0) + "/" + referenceDatabase + options,
                getServer(0).user(),
                getServer(0).password());
    }

    public Connection connectShard(int shard) throws SQLException {
        return getServer(shard).connect(database);
    }

    public int getShardIndex(long user) {
        return store.read().getOwner(KeyType.slotOf(user)).name().charAt(1) - '0';
    }

    /** A user whose rows are on that shard. */
    public long findUserOnShard(int shard) {
        return LongStream.rangeClosed(1, USER_COUNT)
                .filter(user -> getShardIndex(user) == shard)
                .findFirst()
                .orElseThrow();
    }

    /**
     * Cuts the slot of {@code user} over to another shard, with that user's row. Returns false, and moves
     * nothing, if a client does not acknowledge the freeze within {@code freezeTimeout}.
     */
    boolean tryMoveUser(long user, int target, Duration freezeTimeout) {
        int source = getShardIndex(user);
        SlotMove move = new SlotMove("s" + source, "s" + target, SlotSet.of(KeyType.slotOf(user)));
        try (AdminConnectionPool fleet = createAdminPool();
                FreezeAttempt attempt = FreezeAttempt.open(store, store.read(), move.slots(), freezeTimeout)
                        .orElseThrow()) {
            EpochBarrier barrier = new EpochBarrier(store, fleet, Duration.ofMinutes(1), notice -> {});
            if (!attempt.awaitClients(barrier, List.of(move.from(), move.to())).hasPassed()) {
                return false;
            }
            getServer(source)
                    .execute(database, "DELETE FROM users" + (source == 2 ? "_b" : "") + " WHERE user_id = " + user);
            getServer(target)
                    .execute(
                            database,
                            "INSERT INTO users" + (target == 2 ? "_b" : "") + " (user_id) VALUES (" + user + ")");
            attempt.commit(draft -> draft.apply(move));
            return true;
        }
    }

    /** Reads the servers directly. Each row of the answer starts with its shard; {@code %s} is the suffix. */
    public List<String> queryShards(String sql) throws SQLException {
        List<String> rows = new ArrayList<>();
        for (Shard shard : store.read().getShards()) {
            try (Connection connection = connectShard(shard.name().charAt(1) - '0')) {
                readRows(connection, sql.replace("%s", shard.suffix()))
                        .forEach(row -> rows.add(shard.name() + "|" + row));
            }
        }
        return rows;
    }

    public static List<String> readRows(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            return readRows(statement.executeQuery(sql));
        }
    }

    public static List<String> readRows(ResultSet results) throws SQLException {
        List<String> rows = new ArrayList<>();
        while (results.next()) {
            StringJoiner row = new StringJoiner("|");
            for (int i = 1; i <= results.getMetaData().getColumnCount(); i++) {
                row.add(
                        results.getMetaData().getColumnClassName(i).equals("[B") && results.getBytes(i) != null
                                ? HexFormat.of().formatHex(results.getBytes(i))
                                : results.getString(i));
            }
            rows.add(row.toString());
        }
        return rows;
    }

    public void assertRejected(String sql, String expectedMessage) throws SQLException {
        try (Connection driver = connectDriver()) {
            assertThatThrownBy(() -> executeSql(driver, sql))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining(expectedMessage);
        }
    }

    public static void executeSql(Connection connection, String... sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            for (String each : sql) {
                statement.execute(each);
            }
        }
    }

    @Override
    public void close() {
        RingshiftDriver.closeIdle();
        store.close();
    }
}
