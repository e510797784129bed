package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** The database of examples/shop.sql on the first shared server, under a name of its own. */
final class ShopDatabaseFixture {
    static final Path EXAMPLES = Path.of("../examples").toAbsolutePath();

    final String database = SharedServers.uniqueName("shop");

    private final ShellProcessFixture shell;
    private final MysqlServer home;

    ShopDatabaseFixture(ShellProcessFixture shell) {
        this(shell, SharedServers.mysql(0));
    }

    ShopDatabaseFixture(ShellProcessFixture shell, MysqlServer home) {
        this.shell = shell;
        this.home = home;
        shell.environment.put("RINGSHIFT_PASSWORD", home.password());
        home.source(shell.writeFile(
                "shop.sql",
                ShellProcessFixture.readFile(EXAMPLES.resolve("shop.sql")).replace(" shop;", " " + database + ";")));
    }

    MysqlServer getServer(int index) {
        return index == 0 ? home : SharedServers.mysql(index);
    }

    String getUrl(int index) {
        return getServer(index).url(database);
    }

    /** Initializes the cluster, registers the tables, and adds empty shards until there are {@code shardCount} in total. */
    ShopDatabaseFixture initializeCluster(int shardCount) {
        StringBuilder lines = new StringBuilder("cluster init\n");
        for (int i = 0; i < shardCount; i++) {
            lines.append("shard add s" + i + " --url " + getUrl(i) + "\n");
        }
        lines.append("table add countries --broadcast\ntable add customers --key id\ntable add orders --key user_id\n");
        shell.runWithInput(lines.toString()).assertExitCode(0);
        return this;
    }

    Topology readTopology() {
        try (RingStore store = RingStore.connect(SharedServers.zooKeeper().connectString(), shell.cluster)) {
            return store.read();
        }
    }

    boolean existsOn(int index) {
        return !queryColumn(index, "", "SHOW DATABASES LIKE '" + database + "'").isEmpty();
    }

    /** The connections in this database that meet a condition on the process list. */
    List<String> findConnectionIds(int index, String condition) {
        return queryColumn(
                index,
                "",
                "SELECT id FROM performance_schema.processlist WHERE db = '" + database + "' AND " + condition);
    }

    void awaitStatement(int index, String condition) {
        await().atMost(ShellProcessFixture.TIMEOUT)
                .until(() -> !findConnectionIds(index, condition).isEmpty());
    }

    List<String> queryColumn(int index, String sql) {
        return queryColumn(index, database, sql);
    }

    private List<String> queryColumn(int index, String databaseName, String sql) {
        try (Connection connection = getServer(index).connect(databaseName)) {
            return AdminConnection.wrap("The test's server", connection).queryList(sql, row -> row.getString(1));
        } catch (SQLException e) {
            throw new AssertionError(e);
        }
    }

    /** Reads the orders directly from all shards, and asserts that each is on its owning shard. */
    List<String> readOrdersAndAssertOwnership() {
        Topology topology = readTopology();
        List<String> orders = new ArrayList<>();
        for (int i = 0; i < topology.getShards().size(); i++) {
            if (!topology.getShards().get(i).slots().isEmpty()) {
                assertThat(queryColumn(i, "SELECT DISTINCT user_id FROM orders"))
                        .map(user ->
                                topology.getOwner(KeyType.INTEGER.slotOf(user)).name())
                        .containsOnly("s" + i);
                orders.addAll(queryColumn(i, "SELECT CONCAT_WS(' ', id, user_id, total, placed_at) FROM orders"));
            }
        }
        return orders.stream().sorted().toList();
    }
}
