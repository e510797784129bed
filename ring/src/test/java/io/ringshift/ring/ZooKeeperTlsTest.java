package io.ringshift.ring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.zookeeper.server.ZooKeeperServerMain;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The server has a JVM of its own, since its TLS settings are system properties that a client would also read. */
class ZooKeeperTlsTest {
    private static final ZooKeeperLogin LOGIN = ZooKeeperLogin.parse("ops:" + "s".repeat(24), "test");

    private final List<Process> processes = new ArrayList<>();

    @TempDir
    Path directory;

    @Test
    void verifiesCaAndHostnameAndPresentsClientCertificate() throws Exception {
        for (String name : List.of("localhost", "client")) {
            String openssl = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=@"
                    + " -addext subjectAltName=DNS:@ -keyout @.key -out @.crt && cat @.key @.crt >@.pem";
            assertThat(start("sh", "-c", openssl.replace("@", name)).waitFor()).isZero();
        }
        Files.writeString(
                directory.resolve("saved.crt"),
                "\uFEFF" + Files.readString(directory.resolve("localhost.crt")).replace("\n", "\r\n"));
        String wrongHostAddress = startServer("client");
        String address = startServer("localhost");
        await().atMost(Duration.ofSeconds(40)).ignoreExceptions().until(() -> init(address, "saved.crt", "client.pem"));

        // Side by side, since each takes the whole time limit to fail.
        List<CompletableFuture<Void>> rejections = List.of(
                assertRejectedAsync(address, "client.crt", "client.pem"),
                assertRejectedAsync(wrongHostAddress, "client.crt", "client.pem"),
                assertRejectedAsync(address, "localhost.crt", null));
        assertThatThrownBy(() -> RingStore.connect(address, "tls")).hasMessageContaining("does not respond");
        rejections.forEach(CompletableFuture::join);
        assertThat(init(address, "localhost.crt", "client.pem")).isFalse();
        assertThatThrownBy(() -> init(address, "absent.crt", null)).hasMessageContaining("absent.crt");
    }

    /** Returns once the server listens, with the certificate for that name. */
    private String startServer(String name) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        int port;
        try (ServerSocket free = new ServerSocket(0, 0, loopback)) {
            port = free.getLocalPort();
        }
        Files.writeString(directory.resolve(name + ".cfg"), """
                dataDir=./%d
                admin.enableServer=false
                secureClientPortAddress=127.0.0.1
                secureClientPort=%d
                serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
                ssl.keyStore.location=%s.pem
                ssl.trustStore.location=client.crt
                ssl.trustStore.type=PEM
                """.formatted(port, port, name));
        start(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-cp",
                System.getProperty("java.class.path"),
                ZooKeeperServerMain.class.getName(),
                "./" + name + ".cfg");
        await().atMost(Duration.ofSeconds(40))
                .ignoreExceptions()
                .untilAsserted(() -> new Socket(loopback, port).close());
        return "localhost:" + port;
    }

    @AfterEach
    void stop() throws InterruptedException {
        for (Process process : processes) {
            process.destroyForcibly().waitFor();
        }
    }

    private CompletableFuture<Void> assertRejectedAsync(String address, String ca, String key) {
        return CompletableFuture.runAsync(
                () -> assertThatThrownBy(() -> init(address, ca, key)).hasMessageContaining("With TLS"),
                task -> new Thread(task).start());
    }

    private boolean init(String address, String ca, String key) {
        ZooKeeperAccess access = new ZooKeeperAccess(
                LOGIN,
                directory.resolve(ca).toString(),
                key == null ? null : directory.resolve(key).toString());
        try (RingStore store = RingStore.connect(address, "tls", access)) {
            return store.init();
        }
    }

    private Process start(String... command) throws Exception {
        Process process = new ProcessBuilder(command)
                .directory(directory.toFile())
                .redirectErrorStream(true)
                .redirectOutput(directory.resolve("log").toFile())
                .start();
        processes.add(process);
        return process;
    }
}
