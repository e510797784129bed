package io.ringshift.worker.demo;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Checks that the demo's verification detects corrupt data. */
class DemoVerifierTest {
    private static final int CUSTOMERS = 10;
    private static final Topology ONE_OWNER =
            Topology.initial().next(draft -> draft.put(Shard.of("s0", "", 1)).put(Shard.of("s1", "", 1)));

    private static DemoDatabase createDatabase() {
        MysqlServer server = SharedServers.mysql(0);
        DemoDatabase database = new DemoDatabase(server.toString(), server::connect, SharedServers.uniqueName("audit"));
        database.createAndPopulate(CUSTOMERS);
        return database;
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            DELETE FROM orders WHERE id = 7                    | is missing
            UPDATE orders SET cents = cents + 1 WHERE id = 7   | matches no acknowledged order
            DELETE FROM order_items WHERE id = 7               | matches no acknowledged order
            INSERT INTO order_items VALUES (999, 1, 999, '')   | without their order
            DELETE FROM customers WHERE id = 7                 | 9 customers
            DELETE FROM countries LIMIT 1                      | each country
            """)
    void detectsCorruption(String corruptingSql, String expectedViolation) {
        DemoDatabase database = createDatabase();
        List<Order> expected = database.readOrders();
        assertThat(DemoVerifier.findViolations(expected, CUSTOMERS, ONE_OWNER, Map.of("s0", database)))
                .isEmpty();

        database.execute(database.database(), "SET foreign_key_checks = 0", corruptingSql);

        assertThat(DemoVerifier.findViolations(expected, CUSTOMERS, ONE_OWNER, Map.of("s0", database)))
                .anyMatch(violation -> violation.contains(expectedViolation));
    }

    @Test
    void detectsDuplicateRowsOnNonOwner() {
        DemoDatabase owner = createDatabase();

        assertThat(DemoVerifier.findViolations(
                        owner.readOrders(), CUSTOMERS, ONE_OWNER, Map.of("s0", owner, "s1", createDatabase())))
                .anyMatch(violation -> violation.matches("Order.* is on s1, which does not own it."));
    }
}
