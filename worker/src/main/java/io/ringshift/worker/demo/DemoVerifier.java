package io.ringshift.worker.demo;

import io.ringshift.ring.KeyType;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Compares the acknowledged orders with the rows on the servers. */
public final class DemoVerifier {
    private DemoVerifier() {}

    /**
     * Returns the violations. The list is empty if every customer and every order in {@code expected} is unchanged on
     * its owning shard, and no other row exists.
     */
    public static List<String> findViolations(
            Collection<Order> expected, int customerCount, Topology topology, Map<String, DemoDatabase> databases) {
        List<String> violations = new ArrayList<>();
        Set<Order> missingOrders = new HashSet<>(expected);
        if (expected.stream().map(Order::id).distinct().count() != expected.size()) {
            violations.add("Two orders have the same ID.");
        }
        long customersSeen = 0;
        for (Map.Entry<String, DemoDatabase> entry : databases.entrySet()) {
            String shard = entry.getKey();
            DemoDatabase database = entry.getValue();
            long itemCount = 0;
            for (Order order : database.readOrders()) {
                itemCount += order.items();
                if (!isOwner(topology, shard, order.user())) {
                    violations.add(order + " is on " + shard + ", which does not own it.");
                } else if (!missingOrders.remove(order)) {
                    violations.add(order + " on " + shard + " matches no acknowledged order.");
                }
            }
            for (long customer : database.readCustomerIds()) {
                customersSeen++;
                if (!isOwner(topology, shard, customer)) {
                    violations.add("Customer " + customer + " is on " + shard + ", which does not own it.");
                }
            }
            if (database.countRows("order_items") != itemCount) {
                violations.add(shard + " has items without their order.");
            }
            if (database.countRows("countries") != DemoDatabase.COUNTRY_COUNT) {
                violations.add(shard + " does not have exactly one row for each country.");
            }
        }
        if (customersSeen != customerCount) {
            violations.add("The servers hold " + customersSeen + " customers, not " + customerCount + ".");
        }
        missingOrders.forEach(order -> violations.add(order + " is missing."));
        return violations;
    }

    private static boolean isOwner(Topology topology, String shard, long user) {
        return topology.getOwner(KeyType.slotOf(user)).name().equals(shard);
    }
}
