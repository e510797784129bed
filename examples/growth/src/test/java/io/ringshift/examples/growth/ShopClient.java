package io.ringshift.examples.growth;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.Stream;

/** HTTP client for all customers of one country. Tracks the expected value of every response and row. */
final class ShopClient {
    private static final Map<String, BigDecimal> PRICES = new TreeMap<>(
            Map.of("cup", new BigDecimal("7.50"), "kettle", new BigDecimal("39.90"), "tea", new BigDecimal("4.25")));
    private static final List<String> TAGS = List.of("gifts", "letters", "offers");
    private static final int PAGE_SIZE = 4;

    private final String country;
    private final Random random;
    private final List<Long> customers = new ArrayList<>();
    /** Oldest first. */
    private final List<PlacedOrder> orders = new ArrayList<>();

    record Item(String sku, long quantity) {}

    record Order(long id, String customer, String status, int version, List<Item> lines) {}

    record Page(long total, List<Order> orders) {}

    private record PlacedOrder(long customer, Order order) {}

    ShopClient(String country) {
        this.country = country;
        this.random = new Random(country.hashCode());
    }

    /** Makes every kind of request. */
    void runRound(ExampleAppProcess shop) throws Exception {
        Object newCustomer = Map.of("name", getCustomerName(customers.size()), "country", country, "tags", TAGS);
        customers.add(shop.sendRequest("POST", "/customers", newCustomer, 200).asLong());
        placeOrder(shop);
        placeOrder(shop);
        advanceOrderStatus(shop);
        cancelOrder(shop);
        verifyReads(shop);
    }

    private String getCustomerName(int customer) {
        return "Zoë " + country + customer;
    }

    private void placeOrder(ExampleAppProcess shop) throws Exception {
        int customerIndex = random.nextInt(customers.size());
        List<Item> lines = PRICES.keySet().stream()
                .skip(random.nextInt(3))
                .map(sku -> new Item(sku, 1 + random.nextInt(5)))
                .toList();
        long id = shop.sendRequest("POST", "/customers/" + customers.get(customerIndex) + "/orders", lines, 200)
                .asLong();
        orders.add(new PlacedOrder(
                customers.get(customerIndex), new Order(id, getCustomerName(customerIndex), "new", 0, lines)));
    }

    private void advanceOrderStatus(ExampleAppProcess shop) throws Exception {
        int index = random.nextInt(orders.size());
        Order old = orders.get(index).order();
        String status = old.status().equals("paid") ? "sent" : "paid";
        String path = "/orders/" + old.id() + "/status";
        shop.sendRequest("PUT", path, Map.of("status", status, "version", old.version()), 200);
        shop.sendRequest("PUT", path, Map.of("status", "stale", "version", old.version()), 409);
        orders.set(
                index,
                new PlacedOrder(
                        orders.get(index).customer(),
                        new Order(old.id(), old.customer(), status, old.version() + 1, old.lines())));
    }

    private void cancelOrder(ExampleAppProcess shop) throws Exception {
        String path = "/orders/"
                + orders.remove(random.nextInt(orders.size())).order().id();
        shop.sendRequest("DELETE", path, null, 200);
        shop.sendRequest("GET", path, null, 404);
    }

    private void verifyReads(ExampleAppProcess shop) throws Exception {
        PlacedOrder sampleOrder = orders.get(random.nextInt(orders.size()));
        assertResponse(shop, "/orders/" + sampleOrder.order().id(), sampleOrder.order());
        assertResponse(
                shop,
                "/customers/" + sampleOrder.customer() + "/orders",
                getOrders(sampleOrder.customer()).toList());

        int page = random.nextInt(3);
        assertResponse(
                shop,
                "/orders?country=" + country + "&page=" + page + "&size=" + PAGE_SIZE,
                new Page(
                        orders.size(),
                        Lists.reverse(orders).stream()
                                .map(PlacedOrder::order)
                                .skip((long) page * PAGE_SIZE)
                                .limit(PAGE_SIZE)
                                .toList()));

        Map<String, Long> sold = new TreeMap<>();
        orders.stream()
                .map(PlacedOrder::order)
                .filter(order -> order.status().equals("paid"))
                .flatMap(order -> order.lines().stream())
                .forEach(line -> sold.merge(line.sku(), line.quantity(), Long::sum));
        assertResponse(
                shop,
                "/sales?status=paid&country=" + country,
                sold.entrySet().stream()
                        .map(sale -> new Item(sale.getKey(), sale.getValue()))
                        .toList());
    }

    private static void assertResponse(ExampleAppProcess shop, String path, Object expectedBody) throws Exception {
        // Through text, so that an int and a long of one value are equal.
        Object expected = ExampleAppProcess.JSON.readTree(ExampleAppProcess.JSON.writeValueAsString(expectedBody));
        assertThat((Object) shop.sendRequest("GET", path, null, 200)).as(path).isEqualTo(expected);
    }

    private Stream<Order> getOrders(long customer) {
        return orders.stream().filter(placed -> placed.customer() == customer).map(PlacedOrder::order);
    }

    /** Each row that the shop must hold: its shard key, its table and its values. */
    List<String> getExpectedRows() {
        List<String> rows = new ArrayList<>();
        for (long customer : customers) {
            BigDecimal spent = new BigDecimal("0.00");
            for (Order order : getOrders(customer).toList()) {
                rows.add(customer + "|orders|" + order.id() + "|" + order.status() + "|" + order.version());
                for (Item line : order.lines()) {
                    rows.add(customer + "|order_lines|" + order.id() + "|" + line.sku() + "|" + line.quantity());
                    spent = spent.add(PRICES.get(line.sku()).multiply(BigDecimal.valueOf(line.quantity())));
                }
            }
            rows.add(customer + "|customers|" + getCustomerName(customers.indexOf(customer)) + "|" + spent);
            TAGS.forEach(tag -> rows.add(customer + "|customer_tags|" + tag));
        }
        return rows;
    }
}
