package io.ringshift.shell.commands;

import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.mysql.Credentials;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandRunner;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import io.ringshift.worker.demo.DemoDatabase;
import io.ringshift.worker.demo.DemoVerifier;
import io.ringshift.worker.demo.DemoWorkload;
import io.ringshift.worker.demo.Order;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Scales a demo database from one server to three under a live workload, using ordinary shell commands. */
final class DemoCommand {
    private static final int SERVER_COUNT = 3;
    private static final int CUSTOMER_COUNT = 10_000;
    private static final int WARMUP_ORDER_COUNT = 100;
    private static final String DATABASE = "shop";
    private static final String CLUSTER = "default";

    private final CommandInvocation call;
    private final CommandRunner runner;
    private final String zooKeeper;
    private final List<MysqlServer> servers;
    private final Map<String, DemoDatabase> databases = new LinkedHashMap<>();

    private DemoCommand(CommandInvocation call, CommandRunner runner, String zooKeeper, List<MysqlServer> servers) {
        this.call = call;
        this.runner = runner;
        this.zooKeeper = zooKeeper;
        this.servers = servers;
        servers.forEach(server ->
                databases.put("s" + databases.size(), new DemoDatabase(server.toString(), server::connect, DATABASE)));
    }

    static void run(CommandInvocation call) {
        call.printMessage("Starting ZooKeeper and " + SERVER_COUNT + " temporary MySQL servers.");
        List<MysqlServer> servers = MysqlServer.start(SERVER_COUNT);
        try (EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
                CommandRunner runner = call.createNestedRunner(Map.of(
                        "RINGSHIFT_ZK",
                        zooKeeper.connectString(),
                        CredentialsProvider.DEFAULT_VARIABLE,
                        servers.get(0).password()))) {
            new DemoCommand(call, runner, zooKeeper.connectString(), servers).runScenario();
        } finally {
            // Clear the interrupt flag, which would otherwise abort the cleanup.
            Thread.interrupted();
            servers.forEach(MysqlServer::close);
            call.getStderr().printMessage("Stopped the temporary servers and deleted their data.");
        }
    }

    private void runScenario() {
        List<Order> expected = new ArrayList<>(createDatabase());
        initializeCluster();
        String url = "jdbc:ringshift://" + zooKeeper + "/" + CLUSTER;
        printHeading("3. The application connects to " + url + ", and " + DemoWorkload.THREAD_COUNT
                + " threads place orders");
        Credentials login =
                new Credentials(servers.get(0).user(), servers.get(0).password());
        try (DemoWorkload workload = new DemoWorkload(url, login, CUSTOMER_COUNT)) {
            workload.awaitOrders(WARMUP_ORDER_COUNT);
            runCommand("cluster check");
            // Reset the maximum latency to exclude the first statements, which load the driver and open its
            // connections.
            workload.getAndResetMaxLatency();
            int ordersBefore = workload.getAcknowledgedOrders().size();
            scaleOut();
            int ordersDuringRebalance = workload.getAcknowledgedOrders().size() - ordersBefore;
            workload.awaitOrders(WARMUP_ORDER_COUNT);
            workload.stop();
            expected.addAll(workload.getAcknowledgedOrders());
            verifyOrders(expected);
            printSummary(expected.size(), ordersDuringRebalance, workload.getAndResetMaxLatency());
        }
    }

    private List<Order> createDatabase() {
        printHeading("1. A shop on one MySQL server");
        DemoDatabase home = Objects.requireNonNull(databases.get("s0"));
        home.createAndPopulate(CUSTOMER_COUNT);
        List<Order> orders = home.readOrders();
        printLine(TextFormatter.formatCount(home.countRows("customers"), "customer") + ", "
                + TextFormatter.formatCount(orders.size(), "order") + " and "
                + TextFormatter.formatCount(home.countRows("order_items"), "order item") + " on " + home.address()
                + ".");
        return orders;
    }

    private void initializeCluster() {
        printHeading("2. Register the existing database as the first shard");
        runCommand("cluster init");
        runCommand("shard add s0 --url " + servers.get(0).url(DATABASE));
        runCommand("table add countries --broadcast");
        runCommand("table add customers --key id");
        runCommand("table add orders --key user_id");
        runCommand("table add order_items --key user_id");
    }

    private void scaleOut() {
        printHeading("4. Scale out to three servers under load");
        for (int i = 1; i < servers.size(); i++) {
            runCommand("shard add s" + i + " --url " + servers.get(i).url(DATABASE));
        }
        runCommand("rebalance plan");
        runCommand("rebalance apply --yes");
        runCommand("verify");
        runCommand("rebalance cleanup --yes");
        runCommand("ring show");
    }

    private void verifyOrders(List<Order> expected) {
        printHeading("5. Verify: read each server directly, bypassing ringshift");
        TablePrinter table = new TablePrinter(this::printLine, "SHARD", "SERVER", "CUSTOMERS", "ORDERS", "ORDER ITEMS");
        databases.forEach((name, database) -> table.addRow(
                name,
                database.address(),
                database.countRows("customers"),
                database.countRows("orders"),
                database.countRows("order_items")));
        table.flush();
        try (RingStore store = RingStore.connect(zooKeeper, CLUSTER)) {
            List<String> violations = DemoVerifier.findViolations(expected, CUSTOMER_COUNT, store.read(), databases);
            if (!violations.isEmpty()) {
                throw RingshiftException.differs(
                        ErrorCode.VERIFICATION_FAILED,
                        "Verification failed with " + TextFormatter.formatCount(violations.size(), "violation")
                                + ". The first: " + violations.get(0));
            }
        }
    }

    private void printSummary(int orderCount, int ordersDuringRebalance, Duration maxLatency) {
        printLine("\nAll " + TextFormatter.formatCount(orderCount, "order")
                + " are stored exactly once, unchanged, each on the server that owns it.");
        printLine("During the rebalance, the application placed "
                + TextFormatter.formatCount(ordersDuringRebalance, "order")
                + " and read each back, with no error and no stale read.");
        printLine(
                "Its maximum latency to place or read an order was " + TextFormatter.formatDuration(maxLatency) + ".");
        call.getOutput()
                .writeField("ok", true)
                .writeField("orders", orderCount)
                .writeField("ordersWhileGrowing", ordersDuringRebalance)
                .writeField("longestWaitMillis", maxLatency.toMillis());
    }

    private void runCommand(String command) {
        ParallelTasks.throwIfInterrupted();
        printLine("\nringshift> " + command);
        if (runner.run(command) != 0) {
            throw RingshiftException.failed(ErrorCode.INTERNAL_ERROR, "The demo failed at '" + command + "'.");
        }
    }

    private void printHeading(String title) {
        ParallelTasks.throwIfInterrupted();
        printLine("\n== " + title);
    }

    private void printLine(String line) {
        if (call.getOutput().isJson()) {
            call.printMessage(line);
        } else {
            call.getOutput().writeLine(line);
            call.getOutput().flush();
        }
    }
}
