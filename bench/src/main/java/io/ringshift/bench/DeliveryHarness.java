package io.ringshift.bench;

import com.google.common.collect.Lists;
import com.zaxxer.hikari.HikariDataSource;
import io.ringshift.mysql.MysqlException;
import io.ringshift.outbox.OutboxTables;
import io.ringshift.outbox.Relay;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;

/** Enqueues credits, delivers them in one delivery mode, and verifies the result. */
final class DeliveryHarness implements AutoCloseable {
    private static final long TIMEOUT_NANOS = TimeUnit.MINUTES.toNanos(5);

    private final BenchEnvironment environment;
    private final AccountsFixture accounts;
    private final Poller poller;
    private final HikariDataSource pool;
    /** Pool that allows one transaction to send from many shard keys; used only to fill the outbox faster. */
    private final HikariDataSource enqueuePool;

    enum DeliveryMode {
        POLLER("poller"),
        PAGE_POLLER("poller, deleting by page"),
        /**
         * No messages or deduplication records: the upper bound for any mode that executes one statement per message.
         */
        EFFECTS("effects only"),
        HANDLER("relay, Handler"),
        BATCH("relay, Handler.Batch");

        final String title;

        DeliveryMode(String title) {
            this.title = title;
        }

        boolean usesPoller() {
            return this == POLLER || this == PAGE_POLLER;
        }
    }

    DeliveryHarness(BenchEnvironment environment, AccountsFixture accounts) throws SQLException {
        this.environment = environment;
        this.accounts = accounts;
        this.poller = new Poller(environment, accounts);
        this.pool = createPool(environment, "rewriteBatchedStatements=true");
        this.enqueuePool = createPool(environment, "commit=best-effort");
    }

    private static HikariDataSource createPool(BenchEnvironment environment, String option) {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(environment.getDriverUrl() + "?" + option);
        pool.setUsername(environment.getSource().mysql().user());
        pool.setPassword(environment.getSource().mysql().password());
        return pool;
    }

    /** Counts the deduplication records: one per message that a relay delivered in the last hour. */
    long countDeduplicationRecords() {
        return accounts.countRows(OutboxTables.DEDUPLICATION_RECORDS);
    }

    void seedDeduplicationRecords(int count) {
        accounts.seedDeduplicationRecords(count);
    }

    void truncateDeduplicationRecords() {
        environment
                .getServers()
                .forEach(server -> server.connection().update("TRUNCATE " + OutboxTables.DEDUPLICATION_RECORDS));
    }

    /** Fills the outbox, and returns the delivery rate in messages per second. */
    double measureThroughput(DeliveryMode mode, Credit.Effect effect, int count) throws SQLException {
        List<Credit> credits = accounts.generateCredits(count);
        long nanos = switch (mode) {
            case POLLER, PAGE_POLLER -> {
                poller.enqueueCredits(credits);
                yield measureNanos(() -> poller.drain(effect, mode == DeliveryMode.PAGE_POLLER));
            }
            case EFFECTS -> measureNanos(() -> poller.applyEffectsOnly(effect, credits));
            case HANDLER, BATCH -> {
                enqueueCredits(credits, effect);
                long startNanos = System.nanoTime();
                try (Relay relay = startRelay(mode, effect)) {
                    awaitDelivered(relay, count);
                    yield System.nanoTime() - startNanos;
                }
            }
        };
        verifyDelivered(mode, effect, credits);
        return count * 1e9 / (double) nanos;
    }

    private static long measureNanos(Runnable work) {
        long startNanos = System.nanoTime();
        work.run();
        return System.nanoTime() - startNanos;
    }

    /** The milliseconds from commit to effect, with a relay that runs while they are sent. */
    List<Double> measureLatencies(int count, int perSecond) throws SQLException {
        List<Credit> credits = accounts.generateCredits(count);
        try (Relay relay = startRelay(DeliveryMode.HANDLER, Credit.Effect.INSERT)) {
            List<Double> millis =
                    new DeliveryLatencyProbe(environment, accounts).measureLatencies(pool, credits, perSecond);
            awaitDelivered(relay, count);
            verifyDelivered(DeliveryMode.HANDLER, Credit.Effect.INSERT, credits);
            return millis;
        }
    }

    private void enqueueCredits(List<Credit> credits, Credit.Effect effect) {
        ParallelTasks.forEach(
                credits.stream()
                        .collect(Collectors.groupingBy(credit -> accounts.getShardIndex(credit.from())))
                        .values(),
                shardCredits -> {
                    try (Connection connection = enqueuePool.getConnection()) {
                        connection.setAutoCommit(false);
                        for (List<Credit> batch : Lists.partition(shardCredits, 1000)) {
                            for (Credit credit : batch) {
                                credit.send(connection, effect);
                            }
                            connection.commit();
                        }
                    } catch (SQLException e) {
                        throw new MysqlException("The sender", e);
                    }
                });
    }

    private Relay startRelay(DeliveryMode mode, Credit.Effect effect) throws SQLException {
        return (mode == DeliveryMode.BATCH
                        ? Relay.on(pool).handleBatches(effect.getHandlerName(), effect::handleBatch)
                        : Relay.on(pool).handle(effect.getHandlerName(), effect::handle))
                .start();
    }

    private void awaitDelivered(Relay relay, int count) {
        long startNanos = System.nanoTime();
        while (relay.delivered() < count) {
            if (System.nanoTime() - startNanos > TIMEOUT_NANOS) {
                throw RingshiftException.failed(
                        ErrorCode.TIMEOUT,
                        "The relay delivered only " + relay.delivered() + " of " + count + " messages in 5 minutes.");
            }
            LockSupport.parkNanos(2_000_000);
        }
    }

    private void verifyDelivered(DeliveryMode mode, Credit.Effect effect, List<Credit> credits) {
        accounts.verifyCredits(mode.title, effect, credits);
        if (accounts.countRows(Poller.MESSAGES) + accounts.countRows(OutboxTables.MESSAGES) > 0) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED, "After " + mode.title + ", undelivered messages remain.");
        }
    }

    @Override
    public void close() {
        enqueuePool.close();
        pool.close();
        poller.close();
    }
}
