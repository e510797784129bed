package io.ringshift.migrator;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.connectors.mysql.throttle.ThrottleConfig;
import io.ringshift.migrator.AtomicBankProcess.Event;
import io.ringshift.migrator.AtomicBankProcess.Role;
import io.ringshift.sandbox.SelfSignedCertificate;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.IntPredicate;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Runs the shop and the bank behind two proxies, each in both protocols. One proxy is killed or paused at a step of a
 * cutover or of a two-phase commit, and stays so until slots have changed their owner.
 */
@Tag("long")
class ProxyFaultTest {
    private static final ShopProcess.Size SHOP_SIZE = new ShopProcess.Size(4, 1200, 100);
    private static final IntPredicate HEALTHY_WORKERS = worker -> worker % 2 == 0;
    private static final String HEALTHY_BANK = "healthy";
    private static final String FAULTY_BANK = "faulty";

    private final BankHistory history = new BankHistory(System.out::println);
    private final List<RestartableJvm> banks = new ArrayList<>();
    private ProxyProcess healthyProxy;
    private ProxyProcess faultyProxy;
    private FaultInjectionFixture fixture;
    private ProxyFault fault;

    private enum ProxyFault {
        KILL,
        PAUSE
    }

    @AfterEach
    void stopEverything() throws IOException {
        banks.forEach(RestartableJvm::close);
        healthyProxy.close();
        faultyProxy.close();
        fixture.close();
    }

    @Test
    void killedProxyLosesNoWriteAndFailsOnlyItsClients() throws Exception {
        runRebalance(ProxyFault.KILL);
    }

    @Test
    void pausedProxyLosesNoWriteAndFailsOnlyItsClients() throws Exception {
        runRebalance(ProxyFault.PAUSE);
    }

    private void runRebalance(ProxyFault injectedFault) throws Exception {
        fault = injectedFault;
        fixture = new FaultInjectionFixture(
                List.of(SharedServers.mysql(0), SharedServers.mysql(1)), this::startApplications);
        TestCluster cluster = fixture.cluster;
        cluster.createRebalancer().updateThrottleConfig(limits -> limits.withKeptPercent(ThrottleConfig.OFF));
        cluster.applyAndHold();

        runWithFaultAt(WorkflowEvent.FROZEN, RebalanceCommand.SWITCH, 50);
        recoverProxy();

        // The branch is prepared, and the transaction has no decision.
        injectFaultAt("XA PREPARE", true);
        RebalanceCommand.SWITCH.run(cluster.createRebalancer(), 75);
        recoverProxy();

        // The transaction is committed, and its branch stays prepared.
        injectFaultAt("XA COMMIT", false);
        RebalanceCommand.ROLLBACK.run(cluster.createRebalancer());
        assertThat(cluster.readTopology().getSwitchedMoves()).isEmpty();
        recoverProxy();

        RebalanceCommand.SWITCH.run(cluster.createRebalancer(), 50);
        runWithFaultAt(WorkflowEvent.FENCED, RebalanceCommand.ROLLBACK, 100);
        RebalanceCommand.SWITCH.run(cluster.createRebalancer());
        // Once the old rows are deleted, a read from the previous owner cannot return a correct result.
        RebalanceCommand.CLEANUP.run(cluster.createRebalancer());
        recoverProxy();

        assertThat(cluster.readTopology().getOwners()).hasSize(2);
        fixture.assertNothingLost();
        assertThat(fixture.shop.getErrors(HEALTHY_WORKERS)).isEmpty();
        assertThat(fixture.shop.getErrors(HEALTHY_WORKERS.negate())).isNotEmpty();
        assertThat(history.countEvents(HEALTHY_BANK, Event.ERROR))
                .as("errors of the healthy proxy's bank")
                .isZero();
        banks.forEach(RestartableJvm::kill);
        for (int shard : List.of(0, 1)) {
            await().atMost(FaultInjectionFixture.TIMEOUT)
                    .until(() -> cluster.query(shard, "XA RECOVER").isEmpty());
        }
        System.out.println(history.verifyServers(cluster));
    }

    private ShopProcess startApplications(TestCluster cluster) {
        cluster.execute(0, AtomicBankProcess.SCHEMA);
        cluster.shardBy("account_id", "accounts").shardBy("account_id", "ledger");
        FaultInjectionFixture.prepareShop(cluster, SHOP_SIZE, 2);
        Path certificate = SelfSignedCertificate.create();
        healthyProxy = new ProxyProcess(cluster, certificate, false, System.out::println);
        faultyProxy = new ProxyProcess(cluster, certificate, true, System.out::println);
        healthyProxy.awaitStart();
        faultyProxy.awaitStart();
        startBank(cluster, HEALTHY_BANK, healthyProxy);
        startBank(cluster, FAULTY_BANK, faultyProxy);
        String binary = "?useServerPrepStmts=true";
        return new ShopProcess(
                cluster,
                1,
                SHOP_SIZE,
                List.of(
                        healthyProxy.getUrl(),
                        faultyProxy.getUrl(),
                        healthyProxy.getUrl() + binary,
                        faultyProxy.getUrl() + binary));
    }

    private void startBank(TestCluster cluster, String name, ProxyProcess proxy) {
        int processNumber = banks.size() + 1;
        banks.add(new RestartableJvm(
                () -> AtomicBankProcess.createBuilder(
                        cluster, proxy.getUrl(), Role.DEADLOCK_FREE_CLIENT, processNumber, 1),
                line -> history.recordLine(name, line)));
    }

    private void injectFault() {
        if (fault == ProxyFault.KILL) {
            faultyProxy.jvm.kill();
        } else {
            faultyProxy.jvm.sendSignal("STOP");
        }
    }

    private void runWithFaultAt(WorkflowEvent event, RebalanceCommand command, double percent) {
        AtomicBoolean injected = new AtomicBoolean();
        command.run(
                fixture.createRebalancerWithFaultAt(event, () -> {
                    injectFault();
                    injected.set(true);
                }),
                percent);
        assertThat(injected).as("%s reached %s", command, event).isTrue();
    }

    /** Injects the fault once the faulty proxy has sent {@code statement}, which reaches its server if {@code isDelivered}. */
    private void injectFaultAt(String statement, boolean isDelivered) throws Exception {
        CompletableFuture<Boolean> injected = new CompletableFuture<>();
        fixture.proxies.get(1).interceptNextRequest(FaultyTcpProxy.Party.MARKED_PROXY, statement, () -> {
            injectFault();
            injected.complete(true);
            return isDelivered;
        });
        injected.get(FaultInjectionFixture.TIMEOUT.toSeconds(), SECONDS);
    }

    /** Requires progress of the healthy proxy's clients, then ends the fault, and requires progress of all. */
    private void recoverProxy() {
        fixture.shop.awaitOperations(5, HEALTHY_WORKERS);
        history.awaitProgress(HEALTHY_BANK);
        if (fault == ProxyFault.KILL) {
            faultyProxy.jvm.start();
            faultyProxy.awaitStart();
        } else {
            faultyProxy.jvm.sendSignal("CONT");
        }
        fixture.shop.awaitOperations(10, HEALTHY_WORKERS.negate());
        history.awaitProgress(FAULTY_BANK);
        fixture.shop.assertNoWrongRead();
    }
}
