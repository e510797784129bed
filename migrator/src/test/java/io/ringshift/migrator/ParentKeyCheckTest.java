package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.ring.KeyType;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ParentKeyCheckTest {
    private static int findKeyOn(TestCluster cluster, String shard, int after) {
        return IntStream.range(after + 1, 1000)
                .filter(key -> cluster.readTopology()
                        .getOwner(KeyType.slotOf(key))
                        .name()
                        .equals(shard))
                .findFirst()
                .orElseThrow();
    }

    @Test
    void verifyNamesChildRowsWhoseParentHasAnotherKey() {
        try (TestCluster cluster = new TestCluster(
                "CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL)",
                "CREATE TABLE items (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, order_id INT,"
                        + " FOREIGN KEY (order_id) REFERENCES orders (id))",
                TestCluster.buildFillSql("orders", 50, "n, n"),
                TestCluster.buildFillSql("items", 50, "n, n, n"))) {
            cluster.shardBy("k", "orders").shardBy("k", "items").addShard().apply();
            cluster.createRebalancer().cleanup(false);
            assertThat(cluster.createRebalancer().verify(null, false).differences())
                    .isEmpty();

            int key = findKeyOn(cluster, "s0", 0);
            cluster.execute(
                    0,
                    "SET foreign_key_checks = 0",
                    "INSERT INTO items VALUES (101, %1$d, %2$d), (102, %1$d, %3$d), (103, %1$d, 999), (104, %1$d, NULL)"
                            .formatted(key, findKeyOn(cluster, "s0", key), findKeyOn(cluster, "s1", 0)));

            assertThat(cluster.createRebalancer().verify(null, false).differences())
                    .map(row -> row.table() + " " + row.key() + " " + row.kind() + " " + row.shard())
                    .containsExactlyInAnyOrder("items id=101 PARENT_KEY s0", "items id=102 PARENT_KEY s0");
        }
    }
}
