package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.readRows;

import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotBalancedPlanner;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/**
 * A split cluster whose three shards share the home server: s1 has a database of its own, and s2 has the suffix
 * {@code _b} in the home database. Another server has the reference, a database with the same name and objects.
 */
final class SchemaFixture implements AutoCloseable {
    /** The placeholder {@code %s} is the suffix. */
    private static final List<String> DEFINITIONS = List.of(
            "CREATE TABLE countries%s (code CHAR(2) PRIMARY KEY, label VARCHAR(20))",
            "CREATE TABLE users%s (user_id BIGINT PRIMARY KEY, country CHAR(2), name VARCHAR(20) DEFAULT 'é`users`',"
                    + " KEY by_country (country), CONSTRAINT in_country%s FOREIGN KEY (country) REFERENCES countries%s (code))",
            "CREATE TABLE orders%s (id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL,"
                    + " amount INT CHECK (amount >= 0), UNIQUE KEY once_a (user_id, amount),"
                    + " FOREIGN KEY (user_id) REFERENCES users%s (user_id)) COMMENT 'ENGINE=x'",
            "CREATE TRIGGER round_up%s BEFORE INSERT ON orders%s FOR EACH ROW"
                    + " IF @ringshift_mover IS NULL THEN SET NEW.amount = IFNULL(NEW.amount, 0); END IF",
            "CREATE TABLE coupons (id INT PRIMARY KEY, CONSTRAINT positive_a CHECK (id > 0))",
            "CREATE TABLE accounts%s (user_id BIGINT PRIMARY KEY, credit INT)",
            "CREATE TABLE wallets%s (user_id BIGINT PRIMARY KEY, coins INT)");

    final String database = SharedServers.uniqueName("logical");
    final String shardDatabase = SharedServers.uniqueName("part");
    final RingStore store = RingStore.connect(SharedServers.zooKeeper().connectString(), database);
    final AdminConnectionPool adminPool = DifferentialFixture.createAdminPool();
    private final MysqlServer server = SharedServers.mysql(0);

    SchemaFixture(String homeSuffix) {
        createSchema(SharedServers.mysql(1), "");
        createSchema(server, homeSuffix);
        server.execute("", "CREATE DATABASE " + shardDatabase);
        store.init();
        new ShardAdmin(store, adminPool)
                .add(new Shard("s0", server.url(database), 1, homeSuffix, null, null, SlotSet.NONE));
        store.update(current -> current.next(draft -> draft.put(Shard.of("s1", server.url(shardDatabase), 1))
                .put(new Shard("s2", server.url(database), 1, "_b", null, null, SlotSet.NONE))));
        Topology split = store.update(current -> current.next(
                draft -> SlotBalancedPlanner.plan(current.getShards()).forEach(draft::apply)));
        for (Shard shard : split.getShards()) {
            adminPool.run(shard, session -> ShardTopologyTable.install(session, shard.name(), split));
        }
        TableAdmin tables = new TableAdmin(store, adminPool);
        tables.addBroadcast("countries");
        List.of("users", "orders", "accounts", "wallets")
                .forEach(table -> tables.add(table, "user_id", false, List.of()));
        DerivedTableAdmin derivedTables = new DerivedTableAdmin(store, adminPool);
        derivedTables.installOutbox();
        derivedTables.enableBroadcastWrites("countries");
    }

    private void createSchema(MysqlServer target, String suffix) {
        target.execute("", "CREATE DATABASE " + database);
        target.execute(
                database,
                DEFINITIONS.stream().map(sql -> sql.replace("%s", suffix)).toArray(String[]::new));
    }

    AnswerComparison openComparison() throws SQLException {
        return new AnswerComparison(connectDriver(""), SharedServers.mysql(1).connect(database));
    }

    Connection connectDriver(String options) throws SQLException {
        return DriverManager.getConnection(getUrl() + options, server.user(), server.password());
    }

    String getUrl() {
        return "jdbc:ringshift://" + store.address() + "/" + database;
    }

    /** Reads the server directly, and returns the rows of all shards. {@code %s} is the suffix. */
    List<String> queryShards(String sql) throws SQLException {
        List<String> rows = new ArrayList<>();
        for (Shard shard : store.read().getShards()) {
            try (Connection connection =
                    server.connect(MysqlUrl.parse(shard.url()).database())) {
                rows.addAll(readRows(connection, sql.replace("%s", shard.suffix())));
            }
        }
        return rows;
    }

    @Override
    public void close() {
        RingshiftDriver.closeIdle();
        adminPool.close();
        store.close();
    }
}
