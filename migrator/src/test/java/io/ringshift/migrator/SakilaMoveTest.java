package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.ringshift.sandbox.SharedServers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** MySQL's sample database, with its foreign keys, triggers, views and geometry, goes from one server to three. */
class SakilaMoveTest {
    private static final List<String> SHARDED = List.of("customer", "rental", "payment");
    private static final List<String> BROADCAST = List.of("address", "store", "staff", "inventory");

    @Test
    void everyValueIsUnchangedAndNewIdsDoNotCollide() throws SQLException {
        Path sakila = SharedData.getDirectory().resolve("sakila");
        assumeTrue(Files.isDirectory(sakila), "Skipped: " + sakila + " is absent");
        for (int server = 1; server < 3; server++) {
            SharedServers.mysql(server).execute("", "DROP DATABASE IF EXISTS sakila");
        }
        SharedServers.mysql(0).source(sakila.resolve("schema.sql"));
        SharedServers.mysql(0).source(sakila.resolve("data.sql"));
        try (TestCluster cluster =
                new TestCluster(SharedServers::mysql, SharedServers.zooKeeper().connectString(), "sakila")) {
            Map<String, List<String>> before = Stream.concat(SHARDED.stream(), BROADCAST.stream())
                    .collect(Collectors.toMap(table -> table, table -> cluster.dump(0, table)));
            SHARDED.forEach(table -> cluster.shardBy("customer_id", table));
            BROADCAST.forEach(cluster.getTableAdmin()::addBroadcast);

            cluster.addShard().addShard().apply();
            assertThat(cluster.createRebalancer().verify(null, false).isSuccessful())
                    .isTrue();
            cluster.createRebalancer().cleanup(false);

            for (String table : SHARDED) {
                assertThat(cluster.dumpAll(table)).as(table).isEqualTo(before.get(table));
                cluster.assertEachRowOnItsOwner(table, "customer_id");
            }
            for (int shard = 0; shard < 3; shard++) {
                assertThat(cluster.dump(shard, "customer")).hasSizeBetween(150, 250);
                for (String table : BROADCAST) {
                    assertThat(cluster.dump(shard, table)).as(table).isEqualTo(before.get(table));
                }
            }

            insertCustomersWithRentals(cluster, 30);
            for (String table : SHARDED) {
                assertThat(cluster.dumpAll(table).stream().map(row -> row.substring(0, row.indexOf('|'))))
                        .as("ids of " + table)
                        .hasSize(before.get(table).size() + 30)
                        .doesNotHaveDuplicates();
                cluster.assertEachRowOnItsOwner(table, "customer_id");
            }
            // Each shard's trigger has replaced the date that the application gave.
            for (int shard = 0; shard < 3; shard++) {
                assertThat(cluster.query(
                                shard, "SELECT YEAR(create_date) > 2020 FROM customer WHERE last_name = 'NEW'"))
                        .containsOnly("1");
            }
        }
    }

    private static void insertCustomersWithRentals(TestCluster cluster, int count) throws SQLException {
        try (Connection connection = cluster.openDriverConnection()) {
            connection.setAutoCommit(false);
            for (int i = 0; i < count; i++) {
                long customer = insert(
                        connection,
                        "INSERT INTO customer (store_id, first_name, last_name, address_id, create_date)"
                                + " VALUES (1, 'A', 'NEW', 5, '2000-01-01')");
                long rental = insert(
                        connection,
                        "INSERT INTO rental (rental_date, inventory_id, customer_id, staff_id)" + " VALUES (NOW(), 7, "
                                + customer + ", 1)");
                insert(
                        connection,
                        "INSERT INTO payment (customer_id, staff_id, rental_id, amount, payment_date)" + " VALUES ("
                                + customer + ", 1, " + rental + ", 2.99, NOW())");
                connection.commit();
            }
        }
    }

    private static long insert(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.executeUpdate(sql, Statement.RETURN_GENERATED_KEYS);
            ResultSet keys = statement.getGeneratedKeys();
            assertThat(keys.next()).isTrue();
            return keys.getLong(1);
        }
    }
}
