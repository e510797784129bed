package io.ringshift.shell;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.net.HostAndPort;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.idgen.IdTags;
import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.Progress;
import io.ringshift.migrator.RebalanceStatus;
import io.ringshift.migrator.Rebalancer;
import io.ringshift.migrator.VerificationFailedException;
import io.ringshift.migrator.sync.SyncService;
import io.ringshift.migrator.sync.SyncSpecParser;
import io.ringshift.migrator.sync.SyncStatus;
import io.ringshift.outbox.Address;
import io.ringshift.outbox.Outbox;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.router.RingshiftDriver;
import io.ringshift.sandbox.KafkaBroker;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.worker.Worker;
import io.ringshift.worker.http.HttpAccessPolicy;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URLConnection;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class WorkerTest {
    private static final String TOKEN = "0123456789abcdef";

    private final List<ShellProcessFixture.RunningProcess> workers = new ArrayList<>();
    private ShellProcessFixture shell;
    private ShopDatabaseFixture shop;
    private RingStore store;
    private CredentialsProvider passwords;
    private Rebalancer rebalancer;
    private SyncService syncs;
    private String archive;

    @BeforeEach
    void setUpCluster(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
        shop = new ShopDatabaseFixture(shell).initializeCluster(2);
        store = RingStore.connect(SharedServers.zooKeeper().connectString(), shell.cluster);
        passwords = new CredentialsProvider(shell.environment);
        JobListener noOpListener = new JobListener() {
            @Override
            public void onProgress(Progress progress) {}

            @Override
            public void onNotice(String message) {}
        };
        rebalancer = new Rebalancer(store, passwords, noOpListener);
        syncs = new SyncService(store, passwords, noOpListener);
        archive = SharedServers.uniqueName("archive");
        shop.getServer(1).execute("", "CREATE DATABASE " + archive);
        syncs.create(SyncSpecParser.parse(
                "job",
                "name: copy\nfrom: cluster\nto: " + shop.getServer(1).url(archive)
                        + "\ntables:\n  - source: orders\n"));
    }

    @AfterEach
    void tearDownCluster() {
        workers.forEach(ShellProcessFixture.RunningProcess::close);
        store.close();
    }

    private static boolean isOutage(RuntimeException error) {
        return error instanceof RingshiftException known && SyncService.isOutage(known);
    }

    private static ConditionFactory awaitWithTimeout() {
        return await().atMost(ShellProcessFixture.TIMEOUT);
    }

    private List<String> readArchivedOrders() {
        return shop.queryColumn(1, "SELECT CONCAT_WS(' ', id, user_id, total) FROM " + archive + ".orders").stream()
                .sorted()
                .toList();
    }

    @Test
    @Tag("long")
    void rebalanceAndSyncJobsFailOverAfterWorkersAreKilled() throws Exception {
        sendMessages("rename", "nobody");
        shell.writeFile("token", "\uFEFF" + TOKEN + "\r\n");
        for (int i = 0; i < 3; i++) {
            workers.add(shell.start(
                    "worker",
                    "--listen",
                    "127.0.0.1:0",
                    "--token-file",
                    "token",
                    "--handler",
                    "rename=UPDATE customers SET name = :body WHERE id = :key"));
        }
        workers.forEach(worker -> worker.awaitText("listening on"));
        List<String> expected;
        try (OrderWorkload workload = new OrderWorkload(shell, shop)) {
            String detachCommands = "rebalance apply --detach --budget 5s --yes\nsync run copy --detach --yes\n";
            shell.runWithInput("rebalance throttle --rows 100\n" + detachCommands + detachCommands)
                    .assertExitCode(0)
                    .assertStderrContains("The job is assigned to the workers. 'rebalance wait'");

            awaitWithTimeout()
                    .until(() -> rebalancer.getStatus().rowsCopied() > 0
                            && rebalancer.getStatus().runner() != null
                            && syncs.getStatus("copy").runner() != null
                            && syncs.getStatus("copy").phase() != SyncStatus.Phase.CREATED);
            assertThat(rebalancer.getStatus().phase()).isEqualTo(RebalanceStatus.Phase.COPYING);
            assertThat(syncs.getStatus("copy").phase()).isEqualTo(SyncStatus.Phase.COPYING);
            List<ShellProcessFixture.RunningProcess> workersToKill = List.of(
                    findWorker(rebalancer.getStatus().runner()),
                    findWorker(syncs.getStatus("copy").runner().process()));
            workersToKill.forEach(ShellProcessFixture.RunningProcess::close);

            assertThat(shell.runWithInput("rebalance throttle --reset\nrebalance wait\n")
                            .assertExitCode(0)
                            .out())
                    .contains("8,192 of 8,192 switched");
            workload.awaitWrites(20);
            expected = workload.stop();
        }
        awaitWithTimeout().ignoreExceptions().until(() -> readArchivedOrders().equals(expected));
        ShellProcessFixture.RunningProcess remainingWorker =
                findWorker(syncs.getStatus("copy").runner().process());
        rebalancer.cleanup(false);
        assertThat(shop.readOrdersAndAssertOwnership())
                .map(order -> order.replaceFirst("( \\S+){2}$", ""))
                .isEqualTo(expected);
        assertThat(shop.queryColumn(1, "SELECT name FROM customers WHERE id = 42"))
                .containsExactly("rename");

        new IdTags(store).create("invoices", 5, 10, 100);
        assertThat(fetchPath(remainingWorker, "/ids/invoices")).contains("[\"5\"]");
        String metrics = fetchPath(remainingWorker, "/metrics");
        assertThat(metrics)
                .contains(
                        "ringshift_rebalance_switched_slots 8192.0",
                        "ringshift_sync_lag_seconds{sync=\"copy\"}",
                        "ringshift_worker_jobs{kind=\"sync\"} 1.0",
                        "ringshift_outbox_messages{destination=\"nobody\",state=\"ready\"} 1.0",
                        "ringshift_ids_issued_total{tag=\"invoices\"} 1.0",
                        "ringshift_http_requests_total{code=\"200\",route=\"/ids\"} 1.0");

        remainingWorker.sendSignal("TERM");
        remainingWorker.awaitExit().assertExitCode(0).assertStderrContains("Released to the other workers");
        assertThat(syncs.getStatus("copy").detached()).isTrue();
        shell.requireAcceptedByPromtool(metrics);
    }

    private Connection connectAsApplication() throws SQLException {
        return DriverManager.getConnection(
                "jdbc:ringshift://" + store.address() + "/" + shell.cluster,
                shop.getServer(0).user(),
                shop.getServer(0).password());
    }

    private void sendMessages(String... handlers) throws SQLException {
        try (Connection connection = connectAsApplication()) {
            for (String handler : handlers) {
                Outbox.send(connection, Address.of("customers", 1), handler, Address.of("customers", 42), handler);
            }
        } finally {
            RingshiftDriver.closeIdle();
        }
    }

    private ShellProcessFixture.RunningProcess findWorker(String process) {
        return workers.stream()
                .filter(worker -> process.startsWith(worker.process().pid() + "@"))
                .findFirst()
                .orElseThrow();
    }

    private static String fetchPath(ShellProcessFixture.RunningProcess worker, String path) throws IOException {
        String url = worker.readScreen().replaceFirst("(?s).*listening on (\\S+)\\. .*", "$1");
        URLConnection connection = URI.create(url + path).toURL().openConnection();
        connection.setRequestProperty("Authorization", "Bearer " + TOKEN);
        try (InputStream body = connection.getInputStream()) {
            return new String(body.readAllBytes(), UTF_8);
        }
    }

    @Test
    void workerResumesOnlyDetachedRebalance() {
        rebalancer.apply(rebalancer.createPlan(), true, CutoverOptions.DEFAULT);
        assertThat(rebalancer.resumeAsWorker(WorkerTest::isOutage))
                .as("never handed over")
                .isFalse();

        CutoverOptions longTimeoutOptions = new CutoverOptions(100, Duration.ofSeconds(5), false);
        assertThat(rebalancer.withDetach().switchSlots(longTimeoutOptions).detached())
                .isTrue();
        assertThat(rebalancer.pause().detached()).isFalse();
        assertThat(rebalancer.resumeAsWorker(WorkerTest::isOutage)).as("paused").isFalse();

        String corruptingSql = "UPDATE orders SET total = total + 1 ORDER BY id LIMIT 1";
        shop.getServer(1).execute(shop.database, "SET sql_log_bin = 0", corruptingSql);
        rebalancer.withDetach().resume();
        assertThatThrownBy(() -> rebalancer.resumeAsWorker(WorkerTest::isOutage))
                .isInstanceOf(VerificationFailedException.class);
        assertThat(rebalancer.resumeAsWorker(WorkerTest::isOutage))
                .as("stopped for good")
                .isFalse();
        assertThat(rebalancer.getStatus().problem()).contains("differ");

        rebalancer.verify(null, true);
        assertThat(rebalancer.resumeAsWorker(WorkerTest::isOutage))
                .as("repaired, and not handed over again")
                .isFalse();
        rebalancer.withDetach().resume();
        assertThat(rebalancer.resumeAsWorker(WorkerTest::isOutage)).isTrue();
        assertThat(rebalancer.getStatus().finished()).isTrue();
        assertThat(shop.readTopology().getUnswitchedMoves()).isEmpty();
        assertThat(rebalancer.resumeAsWorker(WorkerTest::isOutage))
                .as("finished")
                .isFalse();
    }

    private Worker startWorker() {
        HttpAccessPolicy access = new HttpAccessPolicy(HostAndPort.fromString("127.0.0.1:0"), null);
        return Worker.start(store, passwords, new Worker.Settings(access, true, 1, null), line -> {});
    }

    @Test
    @Tag("long")
    @SuppressWarnings("try")
    void syncJobStaysDetachedUntilPausedOrFailed() {
        shell.run("sync run copy --detach --yes").assertExitCode(4).assertStderrContains("No worker is running");
        shop.getServer(1).execute("", "CREATE DATABASE " + shop.database);
        try (Worker worker = startWorker()) {
            assertStaysIdle();
            syncs.detach("copy");
            awaitWithTimeout().until(() -> syncs.getStatus("copy").phase() == SyncStatus.Phase.FOLLOWING);

            assertThat(syncs.verify("copy").isSuccessful()).isTrue();
            shop.getServer(0).execute(shop.database, "DELETE FROM orders WHERE id > 10");
            awaitWithTimeout().until(() -> readArchivedOrders().size() == 10);

            shell.run("sync pause copy").assertExitCode(0);
            assertStaysIdle();

            try (ShellProcessFixture.RunningProcess foregroundRun = shell.start("sync", "run", "copy")) {
                foregroundRun.awaitText("Caught up");
                syncs.detach("copy");
                assertThat(foregroundRun.awaitExit().assertExitCode(0).out()).contains("detached to workers");
            }
            awaitWithTimeout().until(() -> syncs.getStatus("copy").runner() != null);

            shop.getServer(0).execute(shop.database, "TRUNCATE orders");
            awaitWithTimeout().until(() -> !syncs.getStatus("copy").detached());
            assertThat(syncs.getStatus("copy").problem()).contains("TRUNCATE");
            assertStaysIdle();
        }
    }

    @Test
    @Tag("long")
    void workerUsesZooKeeperLoginForJobsAndRelay() {
        shell.environment.put("RINGSHIFT_ZK_LOGIN", "ops:" + TOKEN + TOKEN);
        shell.run("cluster secure --yes").assertExitCode(0);
        workers.add(shell.start("worker", "--listen", "127.0.0.1:0"));
        workers.get(0).awaitText("listening on");

        assertThat(workers.get(0).readScreen()).contains("relay: Delivering");
        assertThat(shell.runWithInput("rebalance apply --detach --budget 5s --yes\nrebalance wait --timeout 2m\n")
                        .assertExitCode(0)
                        .out())
                .contains("8,192 of 8,192 switched");
    }

    @Test
    @Tag("long")
    void workerRelaysMessagesFromEveryShardToKafka() throws Exception {
        shell.runWithInput("rebalance apply --budget 5s --yes\nrebalance cleanup --yes\n")
                .assertExitCode(0);
        try (KafkaBroker broker = KafkaBroker.start()) {
            Map<String, Object> settings = Map.of("bootstrap.servers", broker.address());
            try (Admin admin = Admin.create(settings)) {
                admin.createTopics(List.of(new NewTopic("events", 1, (short) 1)))
                        .all()
                        .get();
            }
            String pendingMessagesSql = "SELECT destination FROM _ringshift_outbox";
            ListMultimap<String, String> sent = publishRecords("before");
            assertThat(shop.queryColumn(0, pendingMessagesSql)).isNotEmpty();
            assertThat(shop.queryColumn(1, pendingMessagesSql)).isNotEmpty();

            ShellProcessFixture.RunningProcess worker =
                    shell.start("worker", "--listen", "127.0.0.1:0", "--kafka", broker.address());
            workers.add(worker);
            worker.awaitText("listening on");
            sent.putAll(publishRecords("after"));
            awaitWithTimeout()
                    .until(() -> shop.queryColumn(0, pendingMessagesSql).isEmpty()
                            && shop.queryColumn(1, pendingMessagesSql).isEmpty());

            assertThat(readRecords("events", settings)).isEqualTo(sent);
            awaitWithTimeout()
                    .untilAsserted(() -> assertThat(fetchPath(worker, "/metrics"))
                            .contains("ringshift_outbox_delivered_total 120.0"));
            worker.sendSignal("TERM");
            worker.awaitExit().assertExitCode(0);
        }
    }

    /** Three records for each of twenty keys. */
    private ListMultimap<String, String> publishRecords(String prefix) throws SQLException {
        ListMultimap<String, String> sent = ArrayListMultimap.create();
        try (Connection connection = connectAsApplication()) {
            for (int n = 0; n < 60; n++) {
                int customer = 1 + n % 20;
                Outbox.publish(
                        connection,
                        Address.of("customers", customer),
                        "events",
                        "c" + customer,
                        (prefix + n).getBytes(UTF_8));
                sent.put("c" + customer, prefix + n);
            }
        } finally {
            RingshiftDriver.closeIdle();
        }
        return sent;
    }

    private static ListMultimap<String, String> readRecords(String topic, Map<String, Object> settings) {
        ListMultimap<String, String> records = ArrayListMultimap.create();
        try (KafkaConsumer<String, String> consumer =
                new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            TopicPartition partition = new TopicPartition(topic, 0);
            consumer.assign(List.of(partition));
            consumer.seekToBeginning(List.of(partition));
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            while (consumer.position(partition) < end) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> records.put(record.key(), record.value()));
            }
        }
        return records;
    }

    private void assertStaysIdle() {
        awaitWithTimeout().until(() -> syncs.getStatus("copy").runner() == null);
        long fencingToken = new SyncJobStore(store).read("copy").getFencingToken();
        syncs.resumeAsWorker("copy", WorkerTest::isOutage);
        ParallelTasks.sleep(3000);
        assertThat(new SyncJobStore(store).read("copy").getFencingToken()).isEqualTo(fencingToken);
    }

    @Test
    @Tag("long")
    @SuppressWarnings("try")
    void workersRetryUntilServerRestarts() {
        syncs.detach("copy");
        rebalancer
                .withDetach()
                .apply(rebalancer.createPlan(), false, new CutoverOptions(100, Duration.ofSeconds(5), false));
        shop.getServer(1).kill();
        try (Worker worker = startWorker()) {
            try {
                awaitWithTimeout()
                        .until(() -> rebalancer.getStatus().problem() != null
                                && syncs.getStatus("copy").problem() != null);
                assertThat(rebalancer.getStatus().detached()).isTrue();
                assertThat(syncs.getStatus("copy").detached()).isTrue();
            } finally {
                shop.getServer(1).restart();
            }

            assertThat(rebalancer.await(ShellProcessFixture.TIMEOUT).phase()).isEqualTo(RebalanceStatus.Phase.SWITCHED);
            awaitWithTimeout()
                    .ignoreExceptions()
                    .until(() -> readArchivedOrders().size() == 10_000);
        }
    }
}
