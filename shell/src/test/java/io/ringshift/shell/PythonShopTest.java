package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.jr.ob.JSON;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.shell.ShellProcessFixture.RunningProcess;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs examples/python on one server, and then through {@code ringshift proxy} while the shop grows to three shards. */
@Tag("long")
class PythonShopTest {
    private static final String PYTHON = "/usr/bin/python3";
    private static final HttpClient HTTP = HttpClient.newHttpClient();

    /** The ID, customer and total of each order. */
    private final List<String> expectedOrders = new ArrayList<>();

    private final AtomicInteger roundCount = new AtomicInteger();
    private volatile boolean stopping;
    private ShellProcessFixture shell;

    @Test
    void servesRequestsDuringScaleOut(@TempDir Path directory) throws Exception {
        shell = new ShellProcessFixture(directory);
        assertThat(shell.runShellScript(PYTHON + " -c 'import pymysql, cryptography'")
                        .code())
                .as("Install PyMySQL with: apt-get install python3-pymysql python3-cryptography")
                .isZero();
        ShopDatabaseFixture shop = new ShopDatabaseFixture(shell);
        createAccount(shop);
        expectedOrders.addAll(shop.queryColumn(0, "SELECT CONCAT_WS(' ', id, user_id, total) FROM orders"));
        serveDuring(shop.getServer(0).port(), List.of());

        shop.initializeCluster(3);
        try (RunningProcess proxy = shell.start("proxy", "--listen", "127.0.0.1:0")) {
            serveDuring(
                    awaitPort(proxy),
                    List.of(
                            "rebalance apply --hold --yes",
                            "rebalance switch --percent 50 --yes",
                            "rebalance switch --yes",
                            "rebalance cleanup --yes"));
        }

        assertThat(shop.readTopology().getOwners()).hasSize(3);
        assertThat(shop.readOrdersAndAssertOwnership().stream()
                        .map(order -> order.replaceFirst("( [^ ]+){2}$", ""))
                        .sorted()
                        .toList())
                .isEqualTo(expectedOrders.stream().sorted().toList());
    }

    private void createAccount(ShopDatabaseFixture shop) {
        String user = SharedServers.uniqueName("shop");
        for (int server = 0; server < 3; server++) {
            shop.getServer(server)
                    .execute(
                            "",
                            "CREATE USER " + user + " IDENTIFIED BY 'secret'",
                            "GRANT SELECT, INSERT, UPDATE, DELETE ON " + shop.database + ".* TO " + user,
                            "GRANT PROCESS, XA_RECOVER_ADMIN ON *.* TO " + user,
                            "GRANT SELECT ON performance_schema.* TO " + user);
        }
        shell.environment.putAll(Map.of(
                "SHOP_DB_NAME",
                shop.database,
                "SHOP_DB_USER",
                user,
                "SHOP_DB_PASSWORD",
                "secret",
                "SHOP_HTTP_PORT",
                "0"));
    }

    private static int awaitPort(RunningProcess process) {
        process.awaitText("127.0.0.1:");
        return Pattern.compile("127\\.0\\.0\\.1:(\\d+)")
                .matcher(process.readScreen())
                .results()
                .map(match -> Integer.valueOf(match.group(1)))
                .findFirst()
                .orElseThrow();
    }

    /** Starts the shop on {@code databasePort}, and sends it requests before, during and after the shell's {@code commands}. */
    private void serveDuring(int databasePort, List<String> commands) throws Exception {
        shell.environment.put("SHOP_DB_PORT", String.valueOf(databasePort));
        try (RunningProcess application = shell.startProgram(
                PYTHON, ShopDatabaseFixture.EXAMPLES.resolve("python/shop.py").toString())) {
            URI address = URI.create("http://127.0.0.1:" + awaitPort(application));
            stopping = false;
            FutureTask<Void> client = new FutureTask<>(() -> {
                while (!stopping) {
                    runRound(address);
                }
                return null;
            });
            new Thread(client, "shop-client").start();
            try {
                awaitRounds(client);
                for (String command : commands) {
                    shell.run(command).assertExitCode(0);
                    awaitRounds(client);
                }
            } finally {
                stopping = true;
                client.get();
            }
        }
    }

    private void awaitRounds(FutureTask<Void> client) {
        int targetCount = roundCount.get() + 3;
        await().atMost(ShellProcessFixture.TIMEOUT).until(() -> client.isDone() || roundCount.get() >= targetCount);
    }

    /** Sends every kind of request. The orders of one request belong to two customers, who are often on two shards. */
    private void runRound(URI shop) throws IOException, InterruptedException {
        Object customer = sendRequest(shop, "/customers", Map.of("name", "Zoë 日本", "country", "DE"), 200);
        int otherCustomer = 1 + roundCount.get() % 1000;
        Map<String, Object> order = Map.of("customer", customer, "total", "9.50");
        List<?> ids = (List<?>)
                sendRequest(shop, "/orders", List.of(order, Map.of("customer", otherCustomer, "total", "1.25")), 200);
        expectedOrders.add(ids.get(0) + " " + customer + " 9.50");
        expectedOrders.add(ids.get(1) + " " + otherCustomer + " 1.25");
        sendRequest(shop, "/orders", List.of(order, Map.of("customer", -1, "total", "1.00")), 400);

        assertThat(sendRequest(shop, "/customers/" + customer, null, 200))
                .isEqualTo(Map.of(
                        "name",
                        "Zoë 日本",
                        "country",
                        "DE",
                        "orders",
                        List.of(Map.of("id", ids.get(0), "total", "9.50"))));
        assertThat(((List<?>) sendRequest(shop, "/sales", null, 200))
                        .stream()
                                .mapToInt(country -> (Integer) ((Map<?, ?>) country).get("orders"))
                                .sum())
                .isEqualTo(expectedOrders.size());
        roundCount.incrementAndGet();
    }

    /** Sends a GET if {@code body} is null, and otherwise a POST. Returns the parsed response. */
    private static Object sendRequest(URI shop, String path, Object body, int expectedStatus)
            throws IOException, InterruptedException {
        HttpRequest.Builder request = HttpRequest.newBuilder(shop.resolve(path)).timeout(ShellProcessFixture.TIMEOUT);
        if (body != null) {
            request.POST(HttpRequest.BodyPublishers.ofString(JSON.std.asString(body)));
        }
        HttpResponse<String> response = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
        assertThat(response.statusCode()).as("%s: %s", path, response.body()).isEqualTo(expectedStatus);
        return JSON.std.anyFrom(response.body());
    }
}
