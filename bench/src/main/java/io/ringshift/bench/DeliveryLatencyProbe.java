package io.ringshift.bench;

import com.google.common.collect.Lists;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import javax.sql.DataSource;

/** Times messages from the return of their commit until another connection sees their entries on the server. */
final class DeliveryLatencyProbe {
    private static final int SENDER_COUNT = 4;
    private static final long POLL_INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
    private static final long TIMEOUT_NANOS = TimeUnit.SECONDS.toNanos(60);

    private final BenchEnvironment environment;
    private final AccountsFixture accounts;
    private final Map<Long, SentMessage> pendingMessages = new ConcurrentHashMap<>();

    private record SentMessage(Credit credit, long committedNanos) {}

    DeliveryLatencyProbe(BenchEnvironment environment, AccountsFixture accounts) {
        this.environment = environment;
        this.accounts = accounts;
    }

    /**
     * Sends each of {@code credits} in its own transaction at random intervals, and returns the latencies in
     * milliseconds. Requires a running relay.
     */
    List<Double> measureLatencies(DataSource pool, List<Credit> credits, int perSecond) {
        CompletableFuture<Void> sender = CompletableFuture.runAsync(() -> ParallelTasks.forEach(
                Lists.partition(credits, credits.size() / SENDER_COUNT),
                partition -> sendCredits(pool, partition, (double) perSecond / SENDER_COUNT)));
        List<Double> millis = new ArrayList<>();
        while (!sender.isDone() || !pendingMessages.isEmpty()) {
            LockSupport.parkNanos(POLL_INTERVAL_NANOS);
            pendingMessages.values().stream()
                    .collect(Collectors.groupingBy(
                            sent -> accounts.getShardIndex(sent.credit().to())))
                    .forEach((shard, awaited) ->
                            pollDelivered(environment.getServers().get(shard), awaited, millis));
        }
        sender.join();
        return millis;
    }

    private void sendCredits(DataSource pool, List<Credit> credits, double perSecond) {
        SplittableRandom random = new SplittableRandom(credits.get(0).id());
        long nextSendNanos = System.nanoTime();
        for (Credit credit : credits) {
            nextSendNanos += (long) (random.nextExponential() * 1e9 / perSecond);
            LockSupport.parkNanos(nextSendNanos - System.nanoTime());
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                credit.send(connection, Credit.Effect.INSERT);
                connection.commit();
                pendingMessages.put(credit.id(), new SentMessage(credit, System.nanoTime()));
            } catch (SQLException e) {
                throw new MysqlException("The sender", e);
            }
        }
    }

    private void pollDelivered(BenchServer server, List<SentMessage> awaited, List<Double> millis) {
        List<Long> deliveredIds = server.connection()
                .queryList(
                        awaited.stream()
                                .map(sent -> String.valueOf(sent.credit().id()))
                                .collect(Collectors.joining(",", "SELECT id FROM entries WHERE id IN (", ")")),
                        row -> row.getLong(1));
        long now = System.nanoTime();
        deliveredIds.forEach(id -> millis.add(
                (now - Objects.requireNonNull(pendingMessages.remove(id)).committedNanos()) / 1e6));
        if (awaited.stream().anyMatch(sent -> now - sent.committedNanos() > TIMEOUT_NANOS)) {
            throw RingshiftException.failed(
                    ErrorCode.TIMEOUT, "A message was not applied on " + server.name() + " within 60 s.");
        }
    }
}
