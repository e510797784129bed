package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.collect.ConcurrentHashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.util.concurrent.MoreExecutors;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.migrator.TpccTerminal.Outcome;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Runs TPC-C on three shards, with the driver's defaults, while a rebalance moves warehouses between them. */
@Tag("long")
class TpccTest {
    private static final int TRANSACTIONS_PER_PHASE = 300;

    private final TestCluster cluster = new TestCluster(TpccSchema.buildSetupSql());
    private final Multiset<Outcome> outcomes = ConcurrentHashMultiset.create();
    private final ExecutorService executor = Executors.newCachedThreadPool();
    private final List<Future<?>> terminals = new ArrayList<>();
    private volatile boolean stopped;

    @AfterEach
    void stopTerminals() {
        stopped = true;
        MoreExecutors.shutdownAndAwaitTermination(executor, Duration.ofMinutes(1));
        cluster.close();
    }

    @Test
    void consistencyConditionsHoldAfterCutoversAndRollback() throws Exception {
        cluster.getTableAdmin().addBroadcast("item");
        TpccSchema.WAREHOUSE_COLUMNS.forEach((table, column) -> cluster.shardBy(column, table));
        cluster.addShard().addShard().apply();
        cluster.endJob();
        List<List<String>> initialWarehouses = readWarehousesByShard();
        long initialPrepareCount = countPrepares();

        Random seeds = new Random(Long.getLong("seed", 1));
        for (int warehouse = 1; warehouse <= TpccSchema.WAREHOUSE_COUNT; warehouse++) {
            startTerminal(warehouse, seeds);
        }
        awaitTransactions();
        cluster.getShardAdmin().setWeight("s1", 3);
        // With the default eviction timeout: an eviction would roll back transactions with another SQLState.
        Rebalancer rebalancer = new Rebalancer(
                cluster.store,
                new CredentialsProvider(Map.of(
                        CredentialsProvider.DEFAULT_VARIABLE,
                        cluster.getServer(0).password())),
                new SilentJobListener());
        for (RebalanceCommand command : List.of(
                RebalanceCommand.APPLY, RebalanceCommand.ROLLBACK, RebalanceCommand.SWITCH, RebalanceCommand.CLEANUP)) {
            command.run(rebalancer);
            awaitTransactions();
        }
        awaitCondition(() -> outcomes.containsAll(EnumSet.range(Outcome.NEW_ORDER, Outcome.STOCK_LEVEL)));
        stopped = true;
        for (Future<?> terminal : terminals) {
            terminal.get();
        }
        System.out.println(outcomes + ", " + (countPrepares() - initialPrepareCount) + " prepared branches");

        assertThat(initialWarehouses).noneMatch(List::isEmpty);
        assertThat(readWarehousesByShard()).noneMatch(List::isEmpty).isNotEqualTo(initialWarehouses);
        assertThat(countPrepares()).isGreaterThan(initialPrepareCount);
        TpccSchema.WAREHOUSE_COLUMNS.forEach(cluster::assertEachRowOnItsOwner);
        auditServers();
    }

    private void startTerminal(int warehouse, Random seeds) {
        terminals.add(executor.submit(() -> {
            try (Connection connection = cluster.openDriverConnection()) {
                TpccTerminal terminal = new TpccTerminal(connection, warehouse);
                while (!stopped) {
                    terminal.runTransaction(seeds.nextLong(), outcomes::add);
                    ParallelTasks.sleep(50);
                }
            }
            return true;
        }));
    }

    private void awaitTransactions() throws Exception {
        int targetCount = outcomes.size() + TRANSACTIONS_PER_PHASE;
        awaitCondition(() -> outcomes.size() >= targetCount);
    }

    /** Throws the error of a terminal that has failed. */
    private void awaitCondition(BooleanSupplier condition) throws Exception {
        await().atMost(FaultInjectionFixture.TIMEOUT)
                .until(() -> condition.getAsBoolean() || terminals.stream().anyMatch(Future::isDone));
        for (Future<?> terminal : terminals) {
            if (terminal.isDone()) {
                terminal.get();
            }
        }
    }

    private List<List<String>> readWarehousesByShard() {
        return IntStream.range(0, 3)
                .mapToObj(shard -> cluster.query(shard, "SELECT w_id FROM warehouse ORDER BY 1"))
                .toList();
    }

    private long countPrepares() {
        return IntStream.range(0, 3)
                .mapToLong(shard -> Long.parseLong(cluster.queryValue(shard, "SHOW GLOBAL STATUS LIKE 'Com_xa_prepare'")
                        .replaceAll("\\D", "")))
                .sum();
    }

    private void auditServers() throws SQLException {
        String databaseName = SharedServers.uniqueName("audit");
        cluster.getServer(0).execute("", "CREATE DATABASE " + databaseName);
        try (Connection connection = cluster.getServer(0).connect(databaseName)) {
            TpccAudit audit = new TpccAudit(cluster, connection);
            assertThat(audit.findViolatedConditions()).isEmpty();
            AdminConnection database = audit.getDatabase();
            long initialCount = database.queryLong("SELECT COUNT(*) FROM customer");
            assertThat(database.queryLong("SELECT COUNT(*) FROM orders"))
                    .isEqualTo(initialCount + outcomes.count(Outcome.NEW_ORDER));
            assertThat(database.queryLong("SELECT COUNT(*) FROM history"))
                    .isEqualTo(initialCount + outcomes.count(Outcome.PAYMENT));

            // The audit must detect half of a remote payment, and half of a remote order line.
            database.update("UPDATE history SET h_c_w_id = h_w_id WHERE h_c_w_id <> h_w_id LIMIT 1");
            database.update("UPDATE stock SET s_remote_cnt = s_remote_cnt - 1 WHERE s_remote_cnt > 0 LIMIT 1");
            assertThat(audit.findViolatedConditions()).containsExactly("10", "stock");
        }
    }
}
