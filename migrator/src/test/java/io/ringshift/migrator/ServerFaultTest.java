package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.migrator.RebalanceStatus.Phase;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.MysqlServer;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests MySQL crashes, failovers, binlog purges and write failures during a rebalance under a live workload. */
class ServerFaultTest {
    private static List<MysqlServer> servers;

    @BeforeAll
    static void startServers() {
        servers = FaultInjectionFixture.startDedicatedServers(2);
    }

    @AfterAll
    static void stopServers() {
        servers.forEach(MysqlServer::close);
    }

    @Test
    void resumesAfterTargetCrashFollowingVerification() throws Exception {
        crashServerAndResume(1, WorkflowEvent.CHECKED);
    }

    @Tag("long")
    @ParameterizedTest
    @CsvSource({"0, RANGE_COPIED", "1, RANGE_COPIED", "0, DRAINED", "1, DRAINED", "0, DECIDED", "1, DECIDED"})
    void resumesAfterServerCrash(int server, WorkflowEvent event) throws Exception {
        crashServerAndResume(server, event);
    }

    private static void crashServerAndResume(int server, WorkflowEvent event) throws Exception {
        try (FaultInjectionFixture fixture = new FaultInjectionFixture(servers, 1)) {
            Optional<RingshiftException> error;
            try {
                error = fixture.runWithFault(RebalanceCommand.APPLY, event, servers.get(server)::kill);
            } finally {
                servers.get(server).restart();
            }
            assertThat(error.orElseThrow()).hasMessageContainingAll("Shard s" + server, "rebalance resume");
            fixture.resumeTo(Phase.SWITCHED);
            RebalanceCommand.ROLLBACK.run(fixture.cluster.createRebalancer());
            fixture.completeRebalance();
        }
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void serverRestartInvalidatesVerification(int server) throws Exception {
        try (FaultInjectionFixture fixture = new FaultInjectionFixture(servers, 1)) {
            // Wait until the uptime is high enough for a restart to be detectable.
            await().atMost(FaultInjectionFixture.TIMEOUT).until(() -> {
                try (AdminConnection session = fixture.cluster.adminPool.openServer(
                        fixture.cluster.readTopology().getShard("s" + server))) {
                    return session.queryFirst("SHOW STATUS LIKE 'Uptime'", row -> row.getInt(2))
                                    .orElseThrow()
                            > 3;
                }
            });
            assertThat(fixture.runWithFault(RebalanceCommand.APPLY, WorkflowEvent.CHECKED, servers.get(server)::restart)
                            .orElseThrow())
                    .hasMessageContainingAll("Shard s" + server, "rebalance resume");
            assertThat(fixture.cluster.readTopology().isSplit()).isFalse();
            fixture.completeRebalance();
        }
    }

    @Test
    void sourceFailoverAfterVerificationRequiresRepair() throws Exception {
        failOver(0, WorkflowEvent.CHECKED);
    }

    @Tag("long")
    @ParameterizedTest
    @CsvSource({"0, RANGE_COPIED", "0, DRAINED", "1, CHECKED"})
    void recoversFromServerFailover(int server, WorkflowEvent event) throws Exception {
        failOver(server, event);
    }

    private static void failOver(int server, WorkflowEvent event) throws Exception {
        try (ReplicaServer replica = new ReplicaServer(servers.get(server));
                FaultInjectionFixture fixture = new FaultInjectionFixture(servers, 1)) {
            FaultyTcpProxy proxy = fixture.proxies.get(server);
            Optional<RingshiftException> error = fixture.runWithFault(RebalanceCommand.APPLY, event, () -> {
                proxy.refuseConnections();
                replica.promote();
                fixture.servers.set(server, replica.server);
                proxy.redirectTo(replica.server.port());
                proxy.clearFaults();
            });
            assertThat(error.orElseThrow()).hasMessageContaining("Shard s" + server);
            if (server == 0) {
                assertStopsUntilRepaired(fixture, "failover");
            } else {
                // Nothing was being replicated from the target yet, and the resumed job verifies every row on the
                // promoted replica.
                fixture.resumeTo(Phase.SWITCHED);
                fixture.completeRebalance();
            }
        }
    }

    @Test
    void cutoverRequiresRepairAfterSourceBinlogPurge() throws Exception {
        try (FaultInjectionFixture fixture = new FaultInjectionFixture(servers, 1)) {
            fixture.cluster.applyAndHold();
            purgeBinlogs(fixture, 0);
            assertThatThrownBy(() -> RebalanceCommand.SWITCH.run(fixture.cluster.createRebalancer()))
                    .hasMessageContaining("purged");
            assertStopsUntilRepaired(fixture, "purged");
        }
    }

    @Test
    @Tag("long")
    void rollbackRequiresRepairAfterTargetBinlogPurge() throws Exception {
        try (FaultInjectionFixture fixture = new FaultInjectionFixture(servers, 1)) {
            fixture.cluster.apply();
            purgeBinlogs(fixture, 1);
            assertThatThrownBy(() -> RebalanceCommand.ROLLBACK.run(fixture.cluster.createRebalancer()))
                    .hasMessageContainingAll("purged", "verify --repair");
            assertThat(fixture.cluster.createRebalancer().verify(null, true).rowsRepaired())
                    .isPositive();
            fixture.resumeTo(Phase.HELD);
            RebalanceCommand.ABORT.run(fixture.cluster.createRebalancer());
            fixture.assertNothingLost();
            assertThat(fixture.shop.getErrors()).isEmpty();
        }
    }

    private static void purgeBinlogs(FaultInjectionFixture fixture, int server) {
        fixture.shop.awaitOperations(20);
        fixture.cluster.execute(server, "FLUSH BINARY LOGS");
        // A file stays until the server has noticed that the last reader of it is gone.
        await().atMost(FaultInjectionFixture.TIMEOUT).until(() -> {
            List<String> logs = fixture.cluster.query(server, "SHOW BINARY LOGS");
            fixture.cluster.execute(
                    server, "PURGE BINARY LOGS TO '" + logs.get(logs.size() - 1).replaceAll("\\|.*", "") + "'");
            return logs.size() == 1;
        });
    }

    private static void assertStopsUntilRepaired(FaultInjectionFixture fixture, String cause) throws Exception {
        fixture.shop.awaitOperations(20);
        assertThatThrownBy(fixture.cluster.createRebalancer()::resume)
                .hasMessageContainingAll(cause, "verify --repair");
        assertThat(fixture.cluster.readTopology().isSplit()).isFalse();
        assertThat(fixture.cluster.createRebalancer().verify(null, true).isSuccessful())
                .isTrue();
        fixture.resumeTo(Phase.SWITCHED);
        fixture.completeRebalance();
    }

    @Test
    void resumesAfterTargetBecomesReadOnlyDuringCopy() throws Exception {
        makeTargetReadOnlyAndResume(WorkflowEvent.START_MARKED);
    }

    @Tag("long")
    @ParameterizedTest
    @EnumSource(names = {"CHECKED", "DRAINED"})
    void resumesAfterTargetBecomesReadOnly(WorkflowEvent event) throws Exception {
        makeTargetReadOnlyAndResume(event);
    }

    private static void makeTargetReadOnlyAndResume(WorkflowEvent event) throws Exception {
        try (FaultInjectionFixture fixture = new FaultInjectionFixture(servers, 1)) {
            try {
                assertThat(fixture.runWithFault(
                                        RebalanceCommand.APPLY,
                                        event,
                                        () -> fixture.cluster.execute(1, "SET GLOBAL super_read_only = ON"))
                                .orElseThrow())
                        .hasMessageContainingAll("Shard s1", "writable", "rebalance resume");
                assertThat(fixture.cluster.readTopology().isSplit()).isFalse();
                fixture.shop.awaitOperations(10);
            } finally {
                fixture.cluster.execute(1, "SET GLOBAL read_only = OFF");
            }
            fixture.completeRebalance();
            assertThat(fixture.shop.getErrors()).isEmpty();
        }
    }

    @Test
    @Tag("long")
    void resumesAfterTargetDiskFull() throws Exception {
        // All tables share one file that cannot grow, so InnoDB fails as it does on a full disk.
        try (MysqlServer small =
                        MysqlServer.start("--innodb-file-per-table=OFF", "--innodb-data-file-path=ibdata1:12M");
                FaultInjectionFixture fixture = new FaultInjectionFixture(List.of(servers.get(0), small), 1)) {
            Runnable fill = () -> {
                fixture.cluster.execute(
                        1, "CREATE TABLE ballast (n INT AUTO_INCREMENT PRIMARY KEY, b VARBINARY(4000))");
                for (int rows : new int[] {200, 1}) {
                    assertThatThrownBy(() -> {
                                for (int i = 0; i < 10_000; i++) {
                                    fixture.cluster.execute(
                                            1, TestCluster.buildFillSql("ballast", rows, "NULL, REPEAT('x', 4000)"));
                                }
                            })
                            .hasMessageContaining("is full");
                }
            };
            assertThat(fixture.runWithFault(RebalanceCommand.APPLY, WorkflowEvent.START_MARKED, fill)
                            .orElseThrow())
                    .hasMessageContainingAll("Shard s1", "disk space", "rebalance resume");
            fixture.cluster.execute(1, "DROP TABLE ballast");
            fixture.completeRebalance();
            assertThat(fixture.shop.getErrors()).isEmpty();
        }
    }
}
