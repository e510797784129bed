package io.ringshift.shell;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("long")
class ProxyCommandTest {
    private static final String TOKEN = "0123456789abcdef";

    private ShellProcessFixture shell;
    private ShopDatabaseFixture shop;

    @BeforeEach
    void setUpCluster(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
        shop = new ShopDatabaseFixture(shell).initializeCluster(1);
        shell.environment.remove("RINGSHIFT_PASSWORD");
    }

    @Test
    void rejectsInvalidOptions() throws IOException {
        shell.run("proxy --listen 0.0.0.0:0").assertExitCode(2).assertStderrContains("needs TLS", "--tls-cert");
        shell.run("proxy --driver-options allowLoadLocalInfile=true")
                .assertExitCode(2)
                .assertStderrContains("Unknown option", "poolSize");
        shell.run("proxy --listen 127.0.0.1:0 --http 0.0.0.0:0").assertExitCode(2);
        try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            ShellProcessFixture.Result result = shell.run("proxy --listen 127.0.0.1:" + taken.getLocalPort());
            assertThat(result.code()).isNotZero();
            result.assertStderrContains("Cannot listen on 127.0.0.1:" + taken.getLocalPort(), "--listen");
        }
    }

    @Test
    void servesClientsAndMetricsAndDrainsOnSigterm() throws Exception {
        shell.writeFile("token", TOKEN);
        String metrics;
        try (ShellProcessFixture.RunningProcess proxy = shell.start(("proxy --listen 127.0.0.1:0 --http 127.0.0.1:0"
                        + " --token-file token --max-user-connections 1 --driver-options slowStatement=200ms")
                .split(" "))) {
            proxy.awaitText("Ctrl-C");
            String address = proxy.readScreen().replaceFirst("(?s).*listening on (\\S+) and .*", "$1");
            String httpUrl = proxy.readScreen().replaceFirst("(?s).* and (http\\S+)\\. .*", "$1");
            try (Connection connection = connect(address);
                    Statement statement = connection.createStatement()) {
                assertThatThrownBy(() -> connect(address)).hasMessageContaining("--max-user-connections");
                statement.execute("SELECT SLEEP(0.3) AS slow_marker");
                statement.execute("BEGIN");
                statement.execute("UPDATE customers SET name = 'drained' WHERE id = 42");

                assertThat(fetch(httpUrl + "/health", TOKEN)).startsWith("200 ").contains("\"ok\":true");
                assertThat(fetch(httpUrl + "/metrics", "wrong")).startsWith("401 ");
                await().atMost(ShellProcessFixture.TIMEOUT)
                        .until(() -> fetch(httpUrl + "/metrics", TOKEN)
                                .contains("ringshift_proxy_connections{state=\"idle_in_transaction\"} 1.0"));
                metrics = fetch(httpUrl + "/metrics", TOKEN).substring("200 ".length());

                proxy.sendSignal("TERM");
                await().atMost(ShellProcessFixture.TIMEOUT)
                        .until(() -> fetch(httpUrl + "/health", TOKEN).startsWith("503 "));
                statement.execute("COMMIT");
            }
            ShellProcessFixture.Result result =
                    proxy.awaitExit().assertExitCode(0).assertStderrContains("io.ringshift.slow", "slow_marker");
            assertThat(result.out()).isEqualTo("The proxy has stopped.\n");
            assertThat(result.err()).doesNotContain(shop.getServer(0).password());
        }
        assertThat(shop.queryColumn(0, "SELECT name FROM customers WHERE id = 42"))
                .containsExactly("drained");
        assertThat(metrics)
                .contains(
                        "ringshift_proxy_logins_total{result=\"accepted\"} 1.0",
                        "ringshift_proxy_logins_total{result=\"denied\"} 1.0",
                        "ringshift_proxy_statement_duration_seconds_count{kind=",
                        "ringshift_proxy_transactions_total{outcome=",
                        "ringshift_proxy_reserved_bytes 0.0",
                        "ringshift_proxy_zookeeper_up 1.0");
        shell.requireAcceptedByPromtool(metrics);
    }

    private Connection connect(String address) throws SQLException {
        return DriverManager.getConnection(
                "jdbc:mysql://" + address + "/" + shop.database + "?sslMode=REQUIRED",
                shop.getServer(0).user(),
                shop.getServer(0).password());
    }

    /** Returns the status code and the body. */
    private static String fetch(String url, String token) throws IOException {
        HttpURLConnection connection =
                (HttpURLConnection) URI.create(url).toURL().openConnection();
        connection.setRequestProperty("Authorization", "Bearer " + token);
        int status = connection.getResponseCode();
        try (InputStream body = status < 400 ? connection.getInputStream() : connection.getErrorStream()) {
            return status + " " + new String(body.readAllBytes(), UTF_8);
        }
    }
}
