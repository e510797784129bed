package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.migrator.RebalanceStatus.Phase;
import java.sql.Connection;
import java.sql.Statement;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Tests clients that delay a cutover. */
class ClientFaultTest {
    @Test
    void suspendedClientRoutesToNewOwnerAfterEviction() throws Exception {
        try (FaultInjectionFixture fixture = new FaultInjectionFixture()) {
            assertThat(fixture.runWithFault(
                            RebalanceCommand.APPLY,
                            WorkflowEvent.CHECKED,
                            () -> ShopProcess.sendSignal(fixture.shop.getPid(), "STOP")))
                    .isEmpty();
            assertThat(fixture.cluster.notices).anyMatch(notice -> notice.startsWith("Killing the connections"));
            // Once the old rows are deleted, a read from the previous owner cannot return a correct result.
            RebalanceCommand.CLEANUP.run(fixture.cluster.createRebalancer());
            ShopProcess.sendSignal(fixture.shop.getPid(), "CONT");
            fixture.shop.awaitOperations(30);
            fixture.assertNothingLost();
        }
    }

    @Tag("long")
    @ParameterizedTest
    @EnumSource(names = {"FENCED", "FROZEN"})
    void clientSuspendedDuringCutoverAndRollbackLosesNoWrites(WorkflowEvent event) throws Exception {
        try (FaultInjectionFixture fixture = new FaultInjectionFixture()) {
            assertThat(fixture.runWithFault(
                            RebalanceCommand.APPLY, event, () -> ShopProcess.sendSignal(fixture.shop.getPid(), "STOP")))
                    .isEmpty();
            RebalanceCommand.ROLLBACK.run(fixture.cluster.createRebalancer());
            ShopProcess.sendSignal(fixture.shop.getPid(), "CONT");
            fixture.shop.awaitOperations(30);
            fixture.completeRebalance();
        }
    }

    @Test
    void transactionOpenDuringFreezeDelaysCutoverAndIsReplicated() throws Exception {
        try (FaultInjectionFixture fixture = new FaultInjectionFixture();
                Connection longTransaction = fixture.cluster.openDriverConnection();
                Statement statement = longTransaction.createStatement()) {
            fixture.cluster.applyAndHold();
            String user = fixture.cluster.queryValue(1, "SELECT MAX(user_id) FROM orders");
            longTransaction.setAutoCommit(false);
            statement.executeUpdate("UPDATE orders SET version = 7 WHERE user_id = " + user);

            BackgroundCommand<RebalanceStatus> rebalance =
                    BackgroundCommand.run(() -> RebalanceCommand.SWITCH.run(fixture.cluster.createRebalancer()));
            await().atMost(FaultInjectionFixture.TIMEOUT)
                    .until(() -> fixture.cluster.notices.stream()
                            .anyMatch(notice -> notice.contains("a transaction was still open")));
            fixture.shop.awaitOperations(3);
            assertThat(fixture.cluster.readTopology().isSplit()).isFalse();
            statement.executeUpdate("UPDATE orders SET version = version + 1 WHERE user_id = " + user);
            longTransaction.commit();

            assertThat(rebalance.awaitResult().phase()).isEqualTo(Phase.SWITCHED);
            fixture.completeRebalance();
            assertThat(fixture.cluster.query(1, "SELECT version FROM orders WHERE user_id = " + user))
                    .containsExactly("8");
            assertThat(fixture.shop.getErrors()).isEmpty();
        }
    }
}
