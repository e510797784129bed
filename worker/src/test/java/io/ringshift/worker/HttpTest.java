package io.ringshift.worker;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.net.HostAndPort;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.ringshift.admin.WorkerRegistry;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.ZooKeeperTrust;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.worker.http.EndpointHandler;
import io.ringshift.worker.http.HttpAccessPolicy;
import io.ringshift.worker.http.HttpReply;
import io.ringshift.worker.http.HttpServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests a worker's HTTP API over plain sockets. */
class HttpTest {
    private static final String TOKEN = "0123456789abcdef";
    private static final String HEADERS = " HTTP/1.1\r\nHost: localhost\r\n";
    private static final String CLOSE_HEADER = "Connection: close\r\n\r\n";

    private static EmbeddedZooKeeper zooKeeper;
    private static RingStore store;
    private static IdTags tags;
    private static Worker worker;

    @BeforeAll
    static void startWorker() {
        zooKeeper = EmbeddedZooKeeper.start();
        store = RingStore.connect(zooKeeper.connectString(), "http");
        store.init();
        new ZooKeeperTrust(store).setGranted(true);
        tags = new IdTags(store);
        tags.create("segment", (1L << 53) + 1, 50, Long.MAX_VALUE);
        tags.createSlotted("slotted", 1, 50);
        tags.createSnowflake("snowflake", IdTags.DEFAULT_LEASE);
        tags.createDated("dated", IdTags.DEFAULT_LEASE);
        worker = startWorker(store, "127.0.0.1:0", null);
    }

    @AfterAll
    static void stopWorker() {
        worker.close();
        store.close();
        zooKeeper.close();
    }

    private static Worker startWorker(RingStore store, String address, String token) {
        HttpAccessPolicy access = new HttpAccessPolicy(HostAndPort.fromString(address), token);
        return Worker.start(
                store,
                new CredentialsProvider(Map.of()),
                new Worker.Settings(access, true, 1, relay -> {}),
                line -> {});
    }

    private static Socket connect(String to) throws IOException {
        URI url = URI.create(to);
        Socket socket = new Socket(url.getHost(), url.getPort());
        socket.setSoTimeout(30_000);
        return socket;
    }

    private static String sendRequest(Worker to, String text) {
        return sendRequest(to.getUrl(), text);
    }

    private static String sendRequest(String to, String text) {
        try (Socket socket = connect(to)) {
            socket.getOutputStream().write(text.getBytes(UTF_8));
            return new String(socket.getInputStream().readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static String sendGet(Worker from, String path) {
        return sendRequest(from, "GET " + path + HEADERS + CLOSE_HEADER);
    }

    @SuppressWarnings("unchecked")
    private static List<String> fetchIds(Worker from, String path) {
        String response = sendGet(from, path);
        assertThat(response).startsWith("HTTP/1.1 200").contains("cache-control: no-store");
        try {
            return (List<String>)
                    JSON.std.mapFrom(response.substring(response.indexOf('{'))).get("ids");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Test
    void idsAreStringsAndEncodeRequestedFields() {
        tags.create("large", (1L << 53) + 1, 10, Long.MAX_VALUE);

        assertThat(sendGet(worker, "/ids/large?count=2"))
                .endsWith("{\"tag\":\"large\",\"ids\":[\"9007199254740993\",\"9007199254740994\"]}");
        assertThat(fetchIds(worker, "/ids/slotted?key=42&count=3"))
                .map(id -> Long.parseLong(id) % 16384)
                .containsExactly(14337L, 14337L, 14337L);
        assertThat(Long.parseLong(fetchIds(worker, "/ids/slotted?key=Alice%40Example.com")
                                .get(0))
                        % 16384)
                .isEqualTo(1602);
        assertThat(Long.parseLong(fetchIds(worker, "/ids/slotted?slot=9").get(0)) % 16384)
                .isEqualTo(9);
        assertThat(fetchIds(worker, "/ids/dated?key=42&business=7").get(0)).matches("\\d{17}0714337\\d{8}");
        assertThat(fetchIds(worker, "/ids/snowflake?count=10000"))
                .map(Long::valueOf)
                .hasSize(10_000)
                .isSorted();
        assertThat(sendGet(worker, "/metrics"))
                .contains("ringshift_ids_issued_total{tag=\"large\"} 2.0", "ringshift_workers ");
    }

    @Test
    void twoWorkersNeverIssueTheSameId() {
        try (Worker other = startWorker(store, "127.0.0.1:0", null)) {
            for (String path : List.of("segment?", "slotted?slot=1&", "snowflake?", "dated?")) {
                List<String> all = ParallelTasks.map(
                                List.of(1, 2, 3, 4),
                                seed -> new Random(seed)
                                        .ints(15, 1, 80)
                                        .mapToObj(count -> {
                                            List<String> generatedIds = fetchIds(
                                                    seed % 2 == 0 ? worker : other, "/ids/" + path + "count=" + count);
                                            assertThat(generatedIds).hasSize(count);
                                            return generatedIds;
                                        })
                                        .flatMap(List::stream)
                                        .toList())
                        .stream()
                        .flatMap(List::stream)
                        .toList();

                assertThat(new HashSet<>(all)).hasSameSizeAs(all);
            }
        }
    }

    @ParameterizedTest
    @CsvSource({
        "/ids/nothing, 404, no ID sequence 'nothing'",
        "/ids/a%22b, 400, is not a valid tag",
        "/ids/../topology, 400, not a valid tag",
        "/ids, 400, not a valid tag",
        "/ids/segment?count=0, 400, from 1 to 10000",
        "/ids/segment?count=10001, 400, from 1 to 10000",
        "/ids/segment?count=1&count=2, 400, once",
        "/ids/segment?cuont=2, 400, Unknown parameter 'cuont'",
        "/ids/snowflake?key=1, 400, Unknown parameter 'key'",
        "/ids/slotted, 400, encode a slot",
        "/ids/slotted?key=1&slot=1, 400, not both",
        "/ids/slotted?slot=16384, 400, from 0 to 16383",
        "/ids/slotted?key=1&table=nothing, 400, nothing",
        "/ids/slotted?key=%ff, 400, not UTF-8",
        "/ids/slotted?key=%, 400, Invalid percent-encoding",
        "/ids/dated?business=100, 400, from 0 to 99",
        "/health/more, 404, Unknown path",
        "/, 404, Unknown path"
    })
    void invalidRequestReturnsStatusAndMessage(String path, int status, String message) {
        assertThat(sendGet(worker, path)).startsWith("HTTP/1.1 " + status).contains(message);
    }

    @Test
    void exhaustedTagReturnsConflict() {
        tags.create("short", 1, 2, 2);

        assertThat(fetchIds(worker, "/ids/short?count=2")).containsExactly("1", "2");
        assertThat(sendGet(worker, "/ids/short")).startsWith("HTTP/1.1 409").contains("reached its limit");
    }

    @Test
    void pipelinedResponsesPreserveRequestOrder() {
        tags.create("fresh", 7, 1, Long.MAX_VALUE);

        assertThat(sendRequest(
                        worker,
                        "POST /ids/fresh" + HEADERS + "\r\nGET /health" + HEADERS + "\r\nGET /ids/fresh" + HEADERS
                                + CLOSE_HEADER))
                .containsSubsequence("[\"7\"]", "\"ok\":true", "[\"8\"]");
    }

    @Test
    void aConnectionIsClosedWhenMoreThan32RequestsWaitOnIt() {
        HttpReply done = HttpReply.json(200, "{}");
        EndpointHandler slow = (subPath, query) ->
                new CompletableFuture<HttpReply>().completeOnTimeout(done, 300, TimeUnit.MILLISECONDS);
        EndpointHandler stuck = (subPath, query) -> new CompletableFuture<>();
        EndpointHandler quick = (subPath, query) -> CompletableFuture.completedFuture(done);
        HttpAccessPolicy access = new HttpAccessPolicy(HostAndPort.fromString("127.0.0.1:0"), null);
        try (HttpServer server = new HttpServer(
                access, Map.of("/slow", slow, "/stuck", stuck, "/quick", quick), new PrometheusRegistry())) {
            String next = "GET /quick" + HEADERS + "\r\n";
            String last = "GET /quick" + HEADERS + CLOSE_HEADER;

            assertThat(sendRequest(server.getUrl(), "GET /stuck" + HEADERS + "\r\n" + next.repeat(32) + last))
                    .isEmpty();
            String responses = sendRequest(server.getUrl(), "GET /slow" + HEADERS + "\r\n" + next.repeat(31) + last);
            assertThat(Pattern.compile("HTTP/1.1 200").matcher(responses).results())
                    .hasSize(33);
        }
    }

    @Test
    void rejectsOversizedOrMalformedRequestsWithoutReadingBody() {
        String large = "a".repeat(16_400);

        assertThat(sendGet(worker, "/" + large)).startsWith("HTTP/1.1 414");
        assertThat(sendRequest(worker, "GET /health" + HEADERS + "X: " + large + "\r\n\r\n"))
                .startsWith("HTTP/1.1 431");
        assertThat(sendRequest(worker, "POST /ids/segment" + HEADERS + "Content-Length: 9000000000\r\n\r\n"))
                .startsWith("HTTP/1.1 413");
        assertThat(sendRequest(worker, "POST /ids/segment" + HEADERS + "Transfer-Encoding: chunked\r\n\r\n"))
                .startsWith("HTTP/1.1 413");
        assertThat(sendRequest(worker, "DELETE /ids/segment" + HEADERS + "\r\n"))
                .startsWith("HTTP/1.1 405");
        assertThat(sendRequest(worker, "hello\r\n\r\n")).startsWith("HTTP/1.1 400");
    }

    @Test
    void withoutTokenAcceptsOnlyLocalNonBrowserRequests() {
        assertThat(sendRequest(worker, "GET /health HTTP/1.1\r\nHost: example.test:8470\r\n\r\n"))
                .startsWith("HTTP/1.1 403");
        assertThat(sendRequest(worker, "GET /health" + HEADERS + "Origin: null\r\n\r\n"))
                .startsWith("HTTP/1.1 403");
        assertThat(sendRequest(worker, "GET /health" + HEADERS + "Sec-Fetch-Site: cross-site\r\n\r\n"))
                .startsWith("HTTP/1.1 403");
        assertThat(sendRequest(worker, "GET /health HTTP/1.1\r\nHost: [::1]:8470\r\n" + CLOSE_HEADER))
                .startsWith("HTTP/1.1 200");
        assertThatThrownBy(() -> new HttpAccessPolicy(HostAndPort.fromString("0.0.0.0:0"), null))
                .hasMessageContaining("needs a token");
        assertThatThrownBy(() -> new HttpAccessPolicy(HostAndPort.fromString("127.0.0.1:0"), ""))
                .hasMessageContaining("16 to");
    }

    @Test
    void tokenIsRequiredOnEveryPath() {
        try (Worker securedWorker = startWorker(store, "127.0.0.1:0", TOKEN)) {
            for (String path : List.of("/health", "/metrics", "/ids/segment")) {
                String request = "GET " + path + HEADERS + "Authorization: ";
                assertThat(sendGet(securedWorker, path)).startsWith("HTTP/1.1 401");
                for (String invalidHeader :
                        List.of("Bearer", "Bearer " + TOKEN + "0", "Bearer " + TOKEN.substring(1), TOKEN)) {
                    assertThat(sendRequest(securedWorker, request + invalidHeader + "\r\n\r\n"))
                            .startsWith("HTTP/1.1 401")
                            .doesNotContain(TOKEN);
                }
                assertThat(sendRequest(securedWorker, request + "bearer " + TOKEN + "\r\n" + CLOSE_HEADER))
                        .startsWith("HTTP/1.1 200");
            }
        }
    }

    @Test
    void portInUseIsReportedAndRegistersNoWorker() {
        int before = new WorkerRegistry(store).listWorkers().size();

        assertThatThrownBy(() -> startWorker(store, URI.create(worker.getUrl()).getAuthority(), null))
                .hasMessageContaining("Cannot listen on 127.0.0.1:");
        assertThat(new WorkerRegistry(store).listWorkers().size()).isBetween(1, before);
    }

    @Test
    void readsWorkerNodeFromFirstRelease() {
        String stored = "{\"format\":1,\"process\":\"17@db\",\"rebalances\":true,\"syncs\":false}";

        assertThat(WorkerRegistry.WorkerInfo.fromJson(stored))
                .isEqualTo(new WorkerRegistry.WorkerInfo("17@db", true, false));
        assertThat(WorkerRegistry.WorkerInfo.fromJson(stored).toJson()).isEqualTo(stored);
    }

    @Test
    @Tag("long")
    void limitsConnectionsAndClosesIdleOnes() throws IOException {
        List<Socket> idleSockets = new ArrayList<>();
        try (Worker saturatedWorker = startWorker(store, "127.0.0.1:0", null)) {
            while (idleSockets.size() < HttpServer.MAX_CONNECTIONS) {
                idleSockets.add(connect(saturatedWorker.getUrl()));
            }
            idleSockets.get(0).getOutputStream().write("GET /hea".getBytes(UTF_8));

            assertThat(sendRequest(saturatedWorker, ""))
                    .startsWith("HTTP/1.1 503")
                    .contains("1024 connections");
            for (Socket socket : idleSockets) {
                socket.getInputStream().readAllBytes();
            }
            await().untilAsserted(() ->
                    assertThat(sendGet(saturatedWorker, "/health")).startsWith("HTTP/1.1 200"));
        } finally {
            for (Socket socket : idleSockets) {
                socket.close();
            }
        }
    }

    @Test
    @Tag("long")
    void zooKeeperOutageBlocksOnlyDependentRequests() {
        try (EmbeddedZooKeeper dedicatedZooKeeper = EmbeddedZooKeeper.start();
                RingStore outageStore = RingStore.connect(dedicatedZooKeeper.connectString(), "outage")) {
            outageStore.init();
            new ZooKeeperTrust(outageStore).setGranted(true);
            new IdTags(outageStore).create("few", 1, 1, Long.MAX_VALUE);
            new IdTags(outageStore).create("many", 1, 100_000, Long.MAX_VALUE);
            try (Worker outageWorker = startWorker(outageStore, "127.0.0.1:0", null)) {
                fetchIds(outageWorker, "/ids/few");
                fetchIds(outageWorker, "/ids/many");
                dedicatedZooKeeper.stop();

                CompletableFuture<String> stuck =
                        CompletableFuture.supplyAsync(() -> sendGet(outageWorker, "/ids/few?count=5"));
                for (int i = 0; i < 20; i++) {
                    fetchIds(outageWorker, "/ids/many");
                }
                assertThat(stuck).isNotDone();
                assertThat(stuck.join()).startsWith("HTTP/1.1 503").contains("ZooKeeper");
                await().atMost(Duration.ofSeconds(30))
                        .until(() -> sendGet(outageWorker, "/health").startsWith("HTTP/1.1 503"));
                assertThat(sendGet(outageWorker, "/metrics"))
                        .contains("ringshift_zookeeper_up 0.0")
                        .doesNotContain("\nringshift_topology_epoch");

                dedicatedZooKeeper.restart();
                await().atMost(Duration.ofSeconds(30))
                        .until(() -> sendGet(outageWorker, "/health").startsWith("HTTP/1.1 200"));
                assertThat(fetchIds(outageWorker, "/ids/few?count=5"))
                        .hasSize(5)
                        .doesNotContain("1");
                await().atMost(Duration.ofSeconds(30))
                        .until(() ->
                                new WorkerRegistry(outageStore).listWorkers().size() == 1);
            }
        }
    }
}
