package io.ringshift.outbox;

import com.google.common.util.concurrent.MoreExecutors;
import com.google.common.util.concurrent.RateLimiter;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.mysql.ConnectionFactory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Delivers messages in the background, until it is closed. Any number may run, in any processes, and may be killed or
 * paused at any moment. Each delivers to its own handlers, to Kafka if it has its settings, and to broadcast copies,
 * mirrors and indexes. Other messages wait for a relay that knows their destination.
 */
public final class Relay implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Relay.class);
    private static final long TICK_MILLIS = 200;
    private static final long MAX_POLL_INTERVAL_MILLIS = 50;
    private static final long MAX_PURGE_INTERVAL_MILLIS = 10_000;

    private final MessageSinkRegistry sinks;
    private final ConnectionFactory.Opener connections;
    private final Duration deduplicationRetention;
    private final ExecutorService executor = Executors.newCachedThreadPool(new ThreadFactoryBuilder()
            .setNameFormat("ringshift-relay-%d")
            .setDaemon(true)
            .build());
    private final Set<Object> runningTasks = ConcurrentHashMap.newKeySet();
    private final Map<QueueKey, DeliveryWorker> workers = new ConcurrentHashMap<>();
    private final CountDownLatch closed = new CountDownLatch(1);
    private final LongAdder delivered = new LongAdder();
    private final RateLimiter warningLimiter = RateLimiter.create(0.1);
    private final RelayMembership membership;
    /** Its underlying connection is closed: it is used only to read the topology and to open new connections. */
    private final OutboxConnection outboxConnection;
    /** Keeps the driver in the cluster while the pool has no connection. */
    private final OutboxConnection.RouterReference routerReference;

    private record QueueKey(OutboxPartition partition, String destination) {}

    private record PurgeKey(OutboxPartition partition) {}

    /** The settings of a relay. */
    public static final class Builder {
        private final ConnectionFactory.Opener connections;
        private final Map<String, MessageSink> handlers = new HashMap<>();
        private @Nullable Map<String, ?> kafka;
        private RetryPolicy retryPolicy = RetryPolicy.DEFAULT;
        private Duration deduplicationRetention = Duration.ofHours(1);

        private Builder(ConnectionFactory.Opener connections) {
            this.connections = connections;
        }

        public Builder handle(String name, Handler handler) {
            return addHandler(
                    name,
                    new HandlerSink((connection, messages) -> handler.handle(connection, messages.get(0)), false));
        }

        public Builder handleBatches(String name, Handler.Batch handler) {
            return addHandler(name, new HandlerSink(handler, true));
        }

        private Builder addHandler(String name, MessageSink destination) {
            if (handlers.putIfAbsent(Outbox.requireValidName("handler", name), destination) != null) {
                throw RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT, "The relay already has a handler '" + name + "'.");
            }
            return this;
        }

        /**
         * Settings of Kafka's producer, at least {@code bootstrap.servers}. It needs
         * {@code org.apache.kafka:kafka-clients}.
         */
        public Builder kafka(Map<String, ?> settings) {
            kafka = Map.copyOf(settings);
            return this;
        }

        /** A message that has failed this often is a dead letter. The delay doubles each time. Default: 10, from 1 s. */
        public Builder retry(int attempts, Duration firstDelay) {
            retryPolicy = new RetryPolicy(attempts, firstDelay);
            return this;
        }

        /**
         * For how long after its sending a delivered message is still recognized, should a failover bring it back.
         * Default: 1 hour.
         */
        public Builder keepReceipts(Duration time) {
            if (time.isNegative()) {
                throw RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT,
                        "keepReceipts: the retention of deduplication records must not be negative (was " + time
                                + ").");
            }
            deduplicationRetention = time;
            return this;
        }

        public Relay start() throws SQLException {
            try (Connection connection = connections.open()) {
                OutboxConnection outboxConnection = OutboxConnection.of(connection);
                Outbox.requireInstalled(outboxConnection.getTopology());
                Relay relay = new Relay(this, outboxConnection);
                relay.executor.execute(relay::supervise);
                return relay;
            }
        }

        /** Starts no relay, but delivers on this thread until nothing is left to try now, and counts what it delivered. */
        public long drain() throws SQLException {
            try (Connection connection = connections.open();
                    MessageSinkRegistry sinks = createSinkRegistry()) {
                OutboxConnection outboxConnection = OutboxConnection.of(connection);
                Outbox.requireInstalled(outboxConnection.getTopology());
                List<OutboxPartition> partitions = OutboxPartition.listAll(outboxConnection.getTopology());
                long delivered = sinks.drain(outboxConnection, partitions);
                if (sinks.hasHandlers()) {
                    partitions.forEach(partition -> new DeduplicationTable(outboxConnection)
                            .purge(partition, Instant.now().minus(deduplicationRetention), () -> true));
                }
                return delivered;
            } catch (MysqlException e) {
                SQLException cause = e.getSqlException();
                throw new SQLException(e.getMessageWithoutRemedy(), cause.getSQLState(), cause.getErrorCode(), e);
            }
        }

        private MessageSinkRegistry createSinkRegistry() {
            return new MessageSinkRegistry(
                    Map.copyOf(handlers), kafka == null ? null : new KafkaMessageSink(kafka), retryPolicy);
        }
    }

    /** A relay borrows connections as it needs them, each for one batch. They must be the ringshift driver's. */
    public static Builder on(DataSource dataSource) {
        return new Builder(dataSource::getConnection);
    }

    /** The same for a program with no pool: {@code Relay.connecting(() -> DriverManager.getConnection(...))}. */
    public static Builder connecting(ConnectionFactory.Opener connections) {
        return new Builder(connections);
    }

    private Relay(Builder builder, OutboxConnection outboxConnection) {
        this.sinks = builder.createSinkRegistry();
        this.connections = builder.connections;
        this.deduplicationRetention = builder.deduplicationRetention;
        this.outboxConnection = outboxConnection;
        this.routerReference = outboxConnection.retainRouter();
        this.membership = new RelayMembership(outboxConnection.getStore(), sinks.getKinds());
    }

    /** How many messages this relay has delivered, or found delivered. */
    public long delivered() {
        return delivered.sum();
    }

    private void supervise() {
        long lastPurgeNanos = System.nanoTime();
        long purgeIntervalNanos =
                TimeUnit.MILLISECONDS.toNanos(Math.min(MAX_PURGE_INTERVAL_MILLIS, deduplicationRetention.toMillis()));
        do {
            startTask(membership, membership::refresh);
            boolean isPurgeDue = sinks.hasHandlers() && System.nanoTime() - lastPurgeNanos >= purgeIntervalNanos;
            lastPurgeNanos = isPurgeDue ? System.nanoTime() : lastPurgeNanos;
            for (OutboxPartition partition : OutboxPartition.listAll(outboxConnection.getTopology())) {
                if (membership.hasAnyAssignment(partition)) {
                    startTask(partition, () -> pollPartition(partition));
                    if (isPurgeDue) {
                        startTask(new PurgeKey(partition), () -> purgePartition(partition));
                    }
                }
            }
        } while (sleepUnlessClosed(TICK_MILLIS));
    }

    /** Each partition and destination has its own thread while it has messages, so that none blocks another. */
    private void startTask(Object taskKey, Runnable task) {
        if (!isOpen() || !runningTasks.add(taskKey)) {
            return;
        }
        try {
            executor.execute(() -> {
                try {
                    task.run();
                } catch (RuntimeException e) {
                    if (isOpen() && warningLimiter.tryAcquire()) {
                        LOG.warn(
                                "Relay task failed and will be retried: {}",
                                e.getMessage(),
                                e instanceof MysqlException ? null : e);
                    }
                    sleepUnlessClosed(TICK_MILLIS);
                } finally {
                    runningTasks.remove(taskKey);
                }
            });
        } catch (RejectedExecutionException closing) {
            runningTasks.remove(taskKey);
        }
    }

    /**
     * Polls {@code partition}. The interval resets when messages are found, and otherwise grows linearly up to its maximum.
     */
    private void pollPartition(OutboxPartition partition) {
        long pollIntervalMillis = 1;
        while (membership.hasAnyAssignment(partition)
                && OutboxPartition.listAll(outboxConnection.getTopology()).contains(partition)
                && sleepUnlessClosed(pollIntervalMillis)) {
            pollIntervalMillis = Math.min(MAX_POLL_INTERVAL_MILLIS, pollIntervalMillis + 1);
            for (String name : callWithConnection(
                    connections, borrowed -> new OutboxTable(borrowed).findDueDestinations(partition))) {
                QueueKey queue = new QueueKey(partition, name);
                if (membership.isAssigned(partition, name) && !runningTasks.contains(queue)) {
                    pollIntervalMillis = 1;
                    startTask(queue, () -> deliverQueue(queue));
                }
            }
        }
    }

    private void deliverQueue(QueueKey queue) {
        DeliveryWorker worker =
                workers.computeIfAbsent(queue, key -> sinks.createWorker(queue.partition(), queue.destination()));
        // A batch can wait minutes for a broker, and must not occupy a connection of the application's pool meanwhile.
        ConnectionFactory.Opener source =
                queue.destination().startsWith(Outbox.KAFKA_PREFIX) ? outboxConnection::openUnpooled : connections;
        DeliveryWorker.DeliveryCounts counts = callWithConnection(source, worker::deliverNextBatch);
        if (counts.fetched() == 0) {
            // The shard has only copies of another shard's messages, as during a slot move.
            sleepUnlessClosed(MAX_POLL_INTERVAL_MILLIS);
        }
        delivered.add(counts.delivered());
        while (counts.fetched() > 0 && isOpen() && membership.isAssigned(queue.partition(), queue.destination())) {
            counts = callWithConnection(source, worker::deliverNextBatch);
            delivered.add(counts.delivered());
        }
    }

    private void purgePartition(OutboxPartition partition) {
        callWithConnection(connections, borrowed -> {
            new DeduplicationTable(borrowed)
                    .purge(
                            partition,
                            Instant.now().minus(deduplicationRetention),
                            () -> isOpen() && membership.hasAnyAssignment(partition));
            return true;
        });
    }

    private static <T> T callWithConnection(ConnectionFactory.Opener source, Function<OutboxConnection, T> task) {
        try (Connection connection = source.open()) {
            return task.apply(OutboxConnection.of(connection));
        } catch (SQLException e) {
            throw new MysqlException("The relay's connection", e);
        }
    }

    private boolean isOpen() {
        return closed.getCount() > 0;
    }

    /** Returns false once the relay is closed. */
    private boolean sleepUnlessClosed(long millis) {
        return !Uninterruptibles.awaitUninterruptibly(closed, millis, TimeUnit.MILLISECONDS);
    }

    /** Waits up to 10 seconds for in-progress batches to finish. The remaining messages wait for the next relay. */
    @Override
    public synchronized void close() {
        if (isOpen()) {
            closed.countDown();
            MoreExecutors.shutdownAndAwaitTermination(executor, 20, TimeUnit.SECONDS);
            membership.close();
            sinks.close();
            routerReference.close();
        }
    }
}
