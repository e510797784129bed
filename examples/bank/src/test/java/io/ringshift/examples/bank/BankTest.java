package io.ringshift.examples.bank;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.util.concurrent.MoreExecutors;
import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.Progress;
import io.ringshift.migrator.RebalanceStatus;
import io.ringshift.migrator.Rebalancer;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Runs transfers while senders and relays are killed and paused, during a rebalance and its rollback. */
class BankTest {
    private static final long SEED = Long.getLong("seed", 1);
    private static final CutoverOptions ALL = new CutoverOptions(100, Duration.ofSeconds(1), false);
    private static final int HOT_ACCOUNTS = 6;
    private static final String MESSAGE_COUNT_SQL = "SELECT COUNT(*) FROM _ringshift_outbox";
    private static final String DEDUPLICATION_COUNT_SQL = "SELECT COUNT(*) FROM _ringshift_receipts";
    private static final String DELIVERY_COUNT_SQL = "SELECT COUNT(*) FROM entries WHERE kind <> 'debit'";

    private final String name = SharedServers.uniqueName("bank");
    private final Path log = Path.of("target", name + ".log");
    private final CredentialsProvider passwords = new CredentialsProvider(
            Map.of(CredentialsProvider.DEFAULT_VARIABLE, getServer(0).password()));
    private final RingStore store = RingStore.connect(SharedServers.zooKeeper().connectString(), name);
    private final AdminConnectionPool fleet = new AdminConnectionPool(passwords);
    private final Rebalancer rebalancer =
            new Rebalancer(store, passwords, new NoOpJobListener(), Duration.ofSeconds(2));
    private final ExecutorService executor = Executors.newCachedThreadPool();
    private final Random seeds = new Random(SEED);
    private final List<FaultInjectedProcess> senders = new ArrayList<>();
    private final List<FaultInjectedProcess> relays = new ArrayList<>();
    private final List<Future<Boolean>> running = new ArrayList<>();
    private final Map<Transfer, String> responses = new ConcurrentHashMap<>();
    private volatile boolean keepSending = true;

    @AfterEach
    void close() {
        keepSending = false;
        MoreExecutors.shutdownAndAwaitTermination(executor, Duration.ofSeconds(30));
        getProcesses().forEach(FaultInjectedProcess::close);
        fleet.close();
        store.close();
    }

    @Test
    void totalBalanceIsConservedDuringRebalanceAndRollback() throws Exception {
        setUpCluster();
        startProcesses(1, 2);
        waitForDeliveries(30);

        runWithFaults(
                this::rebalance,
                FaultInjectedProcess.Fault.KILL,
                FaultInjectedProcess.Fault.KILL,
                FaultInjectedProcess.Fault.PAUSE);
        waitForDeliveries(100);
        runWithFaults(
                this::rollBack,
                FaultInjectedProcess.Fault.PAUSE,
                FaultInjectedProcess.Fault.PAUSE,
                FaultInjectedProcess.Fault.KILL);

        stopSending();
        // One server owns all slots again, so a single count is a consistent snapshot.
        waitUntil(() -> sumOverShards(MESSAGE_COUNT_SQL) == 0);
        verifyAccounts();
    }

    @Test
    @Tag("long")
    @Timeout(value = 15, unit = TimeUnit.MINUTES)
    void totalBalanceIsConservedUnderRandomFaults() throws Exception {
        setUpCluster();
        startProcesses(2, 3);
        getProcesses()
                .forEach(process -> running.add(executor.submit(() -> {
                    process.injectRandomFaults(() -> keepSending);
                    return true;
                })));

        runStep("one shard", () -> {});
        runStep("rebalance", this::rebalance);
        runStep("rollback", this::rollBack);
        runStep(
                "second switch",
                () -> assertThat(rebalancer.switchSlots(ALL).phase()).isEqualTo(RebalanceStatus.Phase.SWITCHED));
        runStep("clean-up", () -> assertThat(rebalancer.cleanup(false).phase()).isEqualTo(RebalanceStatus.Phase.DONE));
        waitUntil(() -> Stream.of(senders, relays)
                .allMatch(kind -> countFaults(kind).elementSet().size() == FaultInjectedProcess.Fault.values().length));
        long deliveryCount = sumOverShards(DELIVERY_COUNT_SQL);
        assertThat(sumOverShards(DEDUPLICATION_COUNT_SQL))
                .as("receipts, which are purged on the way")
                .isLessThan(deliveryCount);

        stopSending();
        // With no deduplication record left, no message can be in transit from a shard not yet counted to one already
        // counted.
        waitUntil(() -> sumOverShards(MESSAGE_COUNT_SQL)
                        + sumOverShards(DEDUPLICATION_COUNT_SQL)
                        + sumOverShards(MESSAGE_COUNT_SQL)
                == 0);
        verifyAccounts();
    }

    private void rebalance() {
        assertThat(rebalancer.apply(rebalancer.createPlan(), false, ALL).phase())
                .isEqualTo(RebalanceStatus.Phase.SWITCHED);
        assertThat(store.read().getOwners()).hasSize(3);
    }

    private void rollBack() {
        assertThat(rebalancer.rollback(ALL).slotsSwitched()).isZero();
    }

    private void stopSending() throws Exception {
        // Few transfers are too large for their account, and a quick move can end before the first.
        waitUntil(() -> responses.containsValue("refused"));
        keepSending = false;
        for (Future<Boolean> task : running) {
            task.get();
        }
    }

    private void verifyAccounts() throws InterruptedException {
        for (FaultInjectedProcess process : getProcesses().toList()) {
            process.getProcess().kill();
        }
        BankVerifier verifier = new BankVerifier();
        store.read()
                .getOwners()
                .forEach(shard -> fleet.run(shard, session -> verifier.readShard(session, shard.slots())));
        verifier.verifyAll(responses);
        assertThat(sumOverShards(MESSAGE_COUNT_SQL)).isZero();
        assertThat(responses.values()).contains("sent", "refused", "unanswered");
    }

    private void setUpCluster() throws IOException {
        getServer(0).execute("", "CREATE DATABASE " + name);
        getServer(0).execute(name, Files.readString(Path.of("bank.sql")).strip().split(";\n", -1));
        store.init();
        ShardAdmin shards = new ShardAdmin(store, fleet);
        shards.add(Shard.of("s0", getServer(0).url(name), 1));
        TableAdmin tables = new TableAdmin(store, fleet);
        tables.add("accounts", "id", false, List.of());
        tables.add("entries", "account_id", false, List.of());
        new DerivedTableAdmin(store, fleet).installOutbox();
        List.of(1, 2)
                .forEach(shard ->
                        shards.add(Shard.of("s" + shard, getServer(shard).url(name), 1)));
    }

    private void startProcesses(int senderCount, int relayCount) throws Exception {
        List<Future<FaultInjectedProcess>> newSenders = startProcesses(senderCount, "transfer");
        for (Future<FaultInjectedProcess> relay : startProcesses(relayCount, "relay", "1")) {
            relays.add(relay.get());
        }
        for (Future<FaultInjectedProcess> sender : newSenders) {
            senders.add(sender.get());
        }
        for (FaultInjectedProcess sender : senders) {
            Random random = new Random(seeds.nextLong());
            running.add(executor.submit(() -> sendTransfers(sender, random)));
        }
    }

    private List<Future<FaultInjectedProcess>> startProcesses(int count, String... arguments) {
        Map<String, String> environment = Map.of(
                "BANK_URL", "jdbc:ringshift://" + store.address() + "/" + name,
                "BANK_USER", getServer(0).user(),
                "BANK_PASSWORD", getServer(0).password());
        return seeds.longs(count)
                .mapToObj(seed -> executor.submit(() ->
                        new FaultInjectedProcess(() -> new BankProcess(environment, log, List.of(arguments)), seed)))
                .toList();
    }

    private boolean sendTransfers(FaultInjectedProcess sender, Random random) throws InterruptedException {
        for (int n = 0; keepSending; n++) {
            BankProcess program = sender.getProcess();
            Transfer transfer = new Transfer(
                    senders.indexOf(sender) + "-" + n,
                    pickAccount(random),
                    pickAccount(random) + (random.nextInt(10) == 0 ? BankVerifier.ACCOUNT_COUNT : 0),
                    1 + random.nextInt(random.nextInt(50) == 0 ? 400_000 : 1000));
            Optional<String> response = program.sendRequest(transfer.text());
            responses.put(transfer, response.orElse("unanswered"));
            do {
                Thread.sleep(5);
            } while (response.isEmpty() && program == sender.getProcess() && keepSending);
        }
        return true;
    }

    /** A few accounts have most of the traffic, so that several messages between two of them wait at once. */
    private static long pickAccount(Random random) {
        return 1L + random.nextInt(random.nextInt(3) == 0 ? BankVerifier.ACCOUNT_COUNT : HOT_ACCOUNTS);
    }

    /**
     * Runs {@code work}, and within its first second injects one of {@code faults} into each process, senders first.
     */
    private void runWithFaults(Runnable work, FaultInjectedProcess.Fault... faults) throws Exception {
        List<Future<Boolean>> injections = new ArrayList<>();
        for (FaultInjectedProcess process : getProcesses().toList()) {
            FaultInjectedProcess.Fault fault = faults[injections.size()];
            int delay = seeds.nextInt(1000);
            injections.add(executor.submit(() -> {
                Thread.sleep(delay);
                process.injectFault(fault);
                return true;
            }));
        }
        work.run();
        for (Future<Boolean> injection : injections) {
            injection.get();
        }
    }

    private void waitForDeliveries(int additionalCount) {
        long before = sumOverShards(DELIVERY_COUNT_SQL);
        waitUntil(() -> sumOverShards(DELIVERY_COUNT_SQL) >= before + additionalCount);
    }

    /**
     * Runs {@code work} right after a relay fault. Returns once senders and relays have each had another fault and
     * transfers are still being delivered.
     */
    private void runStep(String title, Runnable work) {
        int initialFaultCount = countFaults(relays).size();
        waitUntil(() -> countFaults(relays).size() > initialFaultCount);
        int senderFaultCount = countFaults(senders).size();
        int relayFaultCount = countFaults(relays).size();
        work.run();
        waitForDeliveries(300);
        waitUntil(() -> countFaults(senders).size() > senderFaultCount
                && countFaults(relays).size() > relayFaultCount);
        System.out.printf(
                "Seed %d, after %s: senders %s, relays %s, transfers %s, %d waiting%n",
                SEED,
                title,
                countFaults(senders),
                countFaults(relays),
                HashMultiset.create(responses.values()),
                sumOverShards(MESSAGE_COUNT_SQL));
    }

    private void waitUntil(Callable<Boolean> condition) {
        await("the bank; see " + log.toAbsolutePath())
                .atMost(Duration.ofMinutes(3))
                .until(() -> {
                    for (Future<Boolean> task : running) {
                        if (task.isDone()) {
                            task.get();
                        }
                    }
                    return condition.call();
                });
    }

    private Stream<FaultInjectedProcess> getProcesses() {
        return Stream.concat(senders.stream(), relays.stream());
    }

    private static Multiset<FaultInjectedProcess.Fault> countFaults(List<FaultInjectedProcess> processes) {
        Multiset<FaultInjectedProcess.Fault> all = HashMultiset.create();
        processes.forEach(process -> all.addAll(process.injectedFaults));
        return all;
    }

    /** Over the servers that own slots, each read directly. */
    private long sumOverShards(String countSql) {
        return store.read().getOwners().stream()
                .mapToLong(shard -> fleet.call(shard, session -> session.queryLong(countSql)))
                .sum();
    }

    private static MysqlServer getServer(int shard) {
        return SharedServers.mysql(shard);
    }

    private static final class NoOpJobListener implements JobListener {
        @Override
        public void onProgress(Progress progress) {}

        @Override
        public void onNotice(String message) {}
    }
}
