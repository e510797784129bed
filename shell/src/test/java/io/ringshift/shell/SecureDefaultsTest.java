package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SelfSignedCertificate;
import io.ringshift.sandbox.SharedServers;
import java.io.InputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.List;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** With default options, nothing that controls a cluster is exposed on a network. */
class SecureDefaultsTest {
    private static final String TOKEN = "0123456789abcdef";

    private ShellProcessFixture shell;

    @BeforeEach
    void createShell(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
    }

    private RingStore connect() {
        return RingStore.connect(SharedServers.zooKeeper().connectString(), shell.cluster);
    }

    @Test
    void createsAnOpenClusterBeyondLoopbackOnlyWithOpen() {
        // The shell takes this name for another machine; its JVM resolves it to the test's own ZooKeeper.
        Path hosts = shell.writeFile("hosts", "127.0.0.1 zk1.example localhost\n");
        shell.environment.put("JAVA_TOOL_OPTIONS", "-Djdk.net.hosts.file=" + hosts);
        shell.environment.computeIfPresent(
                "RINGSHIFT_ZK", (name, address) -> address.replace("127.0.0.1", "zk1.example"));

        try (RingStore store = connect()) {
            shell.run("cluster init").assertExitCode(4).assertStderrContains("--open");
            shell.run("cluster recover --url mysql://admin@127.0.0.1:1/shop")
                    .assertExitCode(4)
                    .assertStderrContains("--open");
            assertThat(store.exists()).isFalse();

            shell.run("cluster init --open").assertExitCode(0);
            assertThat(store.exists()).isTrue();
        }
    }

    @Test
    void requiresTlsOfAShardThatHasOfferedIt() {
        try (MysqlServer server = MysqlServer.start("--sync-binlog=0");
                RingStore store = connect()) {
            server.execute("", "CREATE DATABASE shop");
            shell.environment.put("RINGSHIFT_PASSWORD", server.password());
            String add = "shard add s0 --url " + server.url("shop") + "\n";
            shell.runWithInput("cluster init\n" + add + add, "-f", "-").assertExitCode(0);

            // A URL as release 0.1.0 stored it.
            store.update(current ->
                    current.next(draft -> draft.put(current.getHomeShard().withUrl(server.url("shop")))));
            String remedy = "shard set-url s0 " + server.url("shop");
            assertThat(shell.run("cluster check").assertExitCode(0).out()).contains(remedy);
            shell.run(remedy + " --yes").assertExitCode(0);

            server.execute("", "SET GLOBAL ssl_cert = 'missing'", "ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR");
            shell.run("cluster check").assertExitCode(1).assertStderrContains("SSL Connection required");
        }
    }

    @Test
    @Tag("long")
    void requiresTlsOfARecoveredShardAndOfASyncJobsServers() {
        try (MysqlServer server = MysqlServer.start("--sync-binlog=0");
                RingStore store = connect()) {
            server.execute(
                    "",
                    "CREATE DATABASE shop",
                    "CREATE DATABASE source",
                    "CREATE DATABASE target",
                    "CREATE TABLE source.t (id INT PRIMARY KEY)");
            InProcessShell setup = new InProcessShell();
            shell.environment.put("RINGSHIFT_PASSWORD", server.password());
            setup.environment.putAll(shell.environment);
            setup.runSuccessfully("cluster init");
            setup.runSuccessfully("shard add s0 --url " + server.url("shop"));
            // The shard's stored URL has no TLS option and no longer leads to its database.
            Topology stale = store.update(current ->
                    current.next(draft -> draft.put(current.getHomeShard().withUrl(server.url("absent")))));
            try (AdminConnectionPool adminPool = new AdminConnectionPool(new CredentialsProvider(shell.environment))) {
                adminPool.run(
                        Shard.of("s0", server.url("shop"), 1),
                        session -> ShardTopologyTable.storeIfNewer(session, "s0", stale));
            }
            store.call(zk -> zk.delete().deletingChildrenIfNeeded().forPath("/ringshift/" + shell.cluster) == null);

            setup.runSuccessfully("cluster recover --yes --url " + server.url("shop"));
            Path job = shell.writeFile(
                    "job.yaml",
                    "name: job\nfrom: " + server.url("source") + "\nto: " + server.url("target")
                            + "\ntables:\n  - source: t\n");
            setup.runSuccessfully("sync create " + job);
            setup.runSuccessfully("sync run job --until caught-up --yes");
            setup.runSuccessfully("sync create " + job);

            SyncState stored = new SyncJobStore(store).read("job");
            assertThat(List.of(
                            store.read().getHomeShard().url(),
                            stored.getSpec().from().toString(),
                            stored.getSpec().to().toString()))
                    .allSatisfy(url -> assertThat(url).endsWith("?sslMode=REQUIRED"));
            assertThat(stored.getPendingRepairCount()).isZero();
            server.execute("", "SET GLOBAL ssl_cert = 'missing'", "ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR");
            shell.run("cluster check").assertExitCode(1).assertStderrContains("SSL Connection required");
            shell.run("sync preview job.yaml").assertExitCode(4).assertStderrContains("SSL Connection required");
        }
    }

    @Test
    void workerServesTlsAndNeedsItBeyondLoopback() throws Exception {
        Path certificate = SelfSignedCertificate.create();
        Path key = certificate.resolveSibling("key.pem");
        Path otherKey = SelfSignedCertificate.create().resolveSibling("key.pem");
        shell.environment.put("RINGSHIFT_WORKER_TOKEN", TOKEN);
        try (RingStore store = connect()) {
            store.init();
        }

        shell.run("worker --listen 0.0.0.0:0").assertExitCode(2).assertStderrContains("needs TLS");
        String command = "worker --listen 127.0.0.1:0 --tls-cert " + certificate + " --tls-key ";
        shell.run(command + otherKey).assertExitCode(2).assertStderrContains("is not the key");
        try (ShellProcessFixture.RunningProcess worker = shell.start((command + key).split(" "))) {
            worker.awaitText("Ctrl-C stops it");
            String url = Pattern.compile("https://[\\d.]+:\\d+")
                    .matcher(worker.readScreen())
                    .results()
                    .findFirst()
                    .orElseThrow()
                    .group();
            HttpRequest request = HttpRequest.newBuilder(URI.create(url + "/metrics"))
                    .header("Authorization", "Bearer " + TOKEN)
                    .build();

            assertThat(createClient(certificate)
                            .send(request, HttpResponse.BodyHandlers.ofString())
                            .body())
                    .contains("ringshift_http_connections");
        }
    }

    private static HttpClient createClient(Path trustedCertificate) throws Exception {
        KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
        store.load(null, null);
        try (InputStream pem = Files.newInputStream(trustedCertificate)) {
            store.setCertificateEntry(
                    "worker", CertificateFactory.getInstance("X.509").generateCertificate(pem));
        }
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return HttpClient.newBuilder().sslContext(context).build();
    }

    @Test
    void rejectsABatchWithoutCommands() {
        shell.writeFile("empty.ringshift", "\uFEFF# only a comment\r\n\r\n");

        shell.run("-f empty.ringshift").assertExitCode(2).assertStderrContains("no command in empty.ringshift");
    }
}
