package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.base.Stopwatch;
import com.google.common.collect.Multiset;
import com.google.common.collect.TreeMultiset;
import com.google.common.util.concurrent.MoreExecutors;
import io.ringshift.connectors.mysql.throttle.ThrottleConfig;
import io.ringshift.migrator.AtomicBankProcess.Event;
import io.ringshift.migrator.AtomicBankProcess.Role;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SelfSignedCertificate;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Runs two-account transactions on three shards during random rebalances, while processes and servers are killed and
 * paused. The seed determines the faults, but not the timing of threads. docs/testing.md has the command for 200 faults.
 */
@Tag("long")
class AtomicBankTest {
    private static final long SEED = Long.getLong("seed", 1);
    private static final int FAULT_COUNT = Integer.getInteger("faults", 20);
    private static final int FAULTS_PER_CHECKPOINT = 10;
    private static final int MAX_FAULT_INTERVAL_MILLIS = 4000;

    /** Outlasts a ZooKeeper session. */
    private static final int LONG_PAUSE_MILLIS = 13_000;

    private static final Duration RESOLUTION_TIMEOUT = Duration.ofSeconds(30);
    private static final List<String> CLIENTS = List.of("client0", "client1");
    private static final List<String> PROXIES = List.of("proxy0", "proxy1");
    private static final String RESOLVER = "resolver";
    private static final String JOB_RUNNER = "job-runner";
    private static final List<String> SERVERS = List.of("s0", "s1", "s2");

    /** With MySQL's default durability, without which a killed server loses commits. */
    private final List<MysqlServer> servers = MysqlServer.start(SERVERS.size());

    private final EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
    private final TestCluster cluster =
            new TestCluster(servers::get, zooKeeper.connectString(), "bank", AtomicBankProcess.SCHEMA);
    private final Stopwatch stopwatch = Stopwatch.createStarted();
    private final BankHistory history = new BankHistory(this::log);
    private final Random random = new Random(SEED);
    private final ExecutorService executor = Executors.newCachedThreadPool();
    private final Map<String, RestartableJvm> processes = new HashMap<>();
    private final AtomicInteger processCount = new AtomicInteger();
    private final AtomicInteger cutoverCount = new AtomicInteger();
    private final AtomicInteger rollbackCount = new AtomicInteger();
    private final Multiset<String> faultCounts = TreeMultiset.create();

    /** The last fault of each target. Faults overlap only if their targets differ. */
    private final Map<String, CompletableFuture<Void>> faults = new HashMap<>();

    @AfterEach
    void stopEverything() {
        MoreExecutors.shutdownAndAwaitTermination(executor, Duration.ofMinutes(1));
        processes.values().forEach(RestartableJvm::close);
        cluster.close();
        zooKeeper.close();
        servers.forEach(MysqlServer::close);
    }

    @Test
    void keepsItsTotalUnderRandomFaultsDuringRebalances() {
        runBank(false);
    }

    /** Each client connects to a proxy of its own, and faults hit that instead of the client. */
    @Test
    void keepsItsTotalBehindTwoProxies() {
        runBank(true);
    }

    private void runBank(boolean usesProxies) {
        cluster.shardBy("account_id", "accounts")
                .shardBy("account_id", "ledger")
                .addShard()
                .addShard()
                .apply();
        cluster.endJob();
        // Otherwise the job is throttled whenever a fault reduces the clients' throughput.
        cluster.createRebalancer().updateThrottleConfig(limits -> limits.withKeptPercent(ThrottleConfig.OFF));
        for (int i = 0; i < CLIENTS.size(); i++) {
            String url = usesProxies ? startProxy(PROXIES.get(i)) : cluster.getDriverUrl();
            processes.put(CLIENTS.get(i), startProcess(CLIENTS.get(i), url, Role.CLIENT));
        }
        processes.put(RESOLVER, startProcess(RESOLVER, Role.RESOLVER));
        processes.put(JOB_RUNNER, startProcess(JOB_RUNNER, Role.JOB_RUNNER));
        CompletableFuture<Void> stopSignal = new CompletableFuture<>();
        executor.execute(() -> countCutovers(stopSignal));
        try {
            CLIENTS.forEach(history::awaitProgress);
            for (int injectedCount = 0; injectedCount < FAULT_COUNT; injectedCount += FAULTS_PER_CHECKPOINT) {
                runFaults(Math.min(FAULTS_PER_CHECKPOINT, FAULT_COUNT - injectedCount));
            }
            history.awaitCondition("a cutover and a rollback", () -> cutoverCount.get() > 0 && rollbackCount.get() > 0);
        } finally {
            stopSignal.complete(null);
        }

        processes.get(JOB_RUNNER).kill();
        cluster.createRebalancer().resume();
        cluster.endJob();
        CLIENTS.forEach(client -> processes.get(client).kill());
        await().atMost(RESOLUTION_TIMEOUT)
                .untilAsserted(() -> assertThat(listPreparedBranches()).isEmpty());
        log(String.format(
                Locale.ROOT,
                "Exact total after %s; %d snapshots, %d cutovers and %d rollbacks. Faults: %s",
                history.verifyServers(cluster),
                CLIENTS.stream()
                        .mapToInt(client -> history.countEvents(client, Event.SNAPSHOT))
                        .sum(),
                cutoverCount.get(),
                rollbackCount.get(),
                faultCounts));
    }

    private void log(String message) {
        System.out.printf(Locale.ROOT, "%7.1f %s%n", stopwatch.elapsed().toMillis() / 1e3, message);
    }

    /** Returns its JDBC URL. */
    private String startProxy(String name) {
        ProxyProcess proxy = new ProxyProcess(cluster, SelfSignedCertificate.create(), false, this::log);
        processes.put(name, proxy.jvm);
        return proxy.getUrl();
    }

    private RestartableJvm startProcess(String name, Role role) {
        return startProcess(name, cluster.getDriverUrl(), role);
    }

    private RestartableJvm startProcess(String name, String url, Role role) {
        return new RestartableJvm(
                () -> AtomicBankProcess.createBuilder(cluster, url, role, processCount.incrementAndGet(), SEED),
                line -> history.recordLine(name, line));
    }

    /** Polls the topology, because a job runner can be killed before it reports a cutover. */
    private void countCutovers(CompletableFuture<Void> stopSignal) {
        for (int previous = 0; !stopSignal.isDone(); ParallelTasks.sleep(100)) {
            Topology topology = cluster.readTopology();
            int switched = SlotMove.collectSlots(topology.getSwitchedMoves()).size();
            if (switched > previous) {
                log("cutover " + cutoverCount.incrementAndGet());
            } else if (switched < previous
                    && topology.getJob() != null
                    && topology.getJob().stage() == RebalanceJob.Stage.FOLLOWING) {
                log("rollback " + rollbackCount.incrementAndGet());
            }
            previous = switched;
        }
    }

    /** Injects {@code count} faults, and requires that the clients, the resolvers and the job all recover from them. */
    private void runFaults(int count) {
        int switchCount = cutoverCount.get() + rollbackCount.get();
        for (int i = 0; i < count; i++) {
            // Cutovers are short, so a random time would seldom hit one.
            history.awaitCutoverStep(random.nextInt(MAX_FAULT_INTERVAL_MILLIS));
            scheduleFault();
        }
        faults.values().forEach(CompletableFuture::join);
        List<String> inDoubt = listPreparedBranches();
        await().atMost(RESOLUTION_TIMEOUT)
                .untilAsserted(() -> assertThat(listPreparedBranches()).noneMatch(inDoubt::contains));
        CLIENTS.forEach(history::awaitProgress);
        history.awaitCondition("a cutover or a rollback", () -> cutoverCount.get() + rollbackCount.get() > switchCount);
        log("recovered from " + faultCounts.size() + " faults");
    }

    private void scheduleFault() {
        List<String> coordinators = processes.keySet().containsAll(PROXIES) ? PROXIES : CLIENTS;
        List<String> candidates = List.of(coordinators, List.of(RESOLVER), List.of(JOB_RUNNER), SERVERS)
                .get(random.nextInt(4));
        String target = candidates.get(random.nextInt(candidates.size()));
        boolean kills = random.nextBoolean();
        int pauseMillis = random.nextInt(8) == 0 ? LONG_PAUSE_MILLIS : 200 + random.nextInt(4500);
        faultCounts.add((kills ? "kill " : "pause ") + target);
        Runnable fault = () -> {
            log(kills ? "kill " + target : "pause " + target + " for " + pauseMillis + " ms");
            if (kills) {
                killAndRestart(target);
            } else {
                pause(target, pauseMillis);
            }
        };
        faults.put(
                target,
                faults.getOrDefault(target, CompletableFuture.completedFuture(null))
                        .thenRunAsync(fault, executor));
    }

    private void killAndRestart(String target) {
        if (SERVERS.contains(target)) {
            MysqlServer server = servers.get(SERVERS.indexOf(target));
            server.kill();
            server.restart();
        } else {
            processes.get(target).kill();
            processes.get(target).start();
        }
    }

    private void pause(String target, int millis) {
        if (SERVERS.contains(target)) {
            MysqlServer server = servers.get(SERVERS.indexOf(target));
            server.suspendProcess();
            ParallelTasks.sleep(millis);
            server.resumeProcess();
            return;
        }
        processes.get(target).sendSignal("STOP");
        // Another runner takes the job over, so that the paused one continues with a stale fencing token.
        try (RestartableJvm successor = target.equals(JOB_RUNNER) && millis == LONG_PAUSE_MILLIS
                ? startProcess("successor", Role.JOB_RUNNER)
                : null) {
            ParallelTasks.sleep(millis);
            processes.get(target).sendSignal("CONT");
            if (successor != null) {
                ParallelTasks.sleep(1000);
                successor.kill();
            }
        }
    }

    private List<String> listPreparedBranches() {
        return IntStream.range(0, servers.size())
                .boxed()
                .flatMap(server -> cluster.query(server, "XA RECOVER").stream())
                .toList();
    }
}
