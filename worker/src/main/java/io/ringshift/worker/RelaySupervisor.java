package io.ringshift.worker;

import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.mysql.MysqlException;
import io.ringshift.outbox.OutboxAdmin;
import io.ringshift.outbox.OutboxTables;
import io.ringshift.outbox.Relay;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import io.ringshift.worker.operation.ToolDataSource;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Starts the worker's relay once the cluster has an outbox, and samples the backlog. Relays partition the shards among
 * themselves.
 */
final class RelaySupervisor implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(RelaySupervisor.class);

    /** Counting the backlog reads every pending message. */
    private static final Duration BACKLOG_POLL_INTERVAL = Duration.ofSeconds(15);

    private static final Duration MAX_SAMPLE_AGE = Duration.ofMinutes(1);

    private final ToolDataSource dataSource;
    private final Relay.Builder builder;
    private final Consumer<String> log;

    private volatile @Nullable Relay relay;
    private volatile @Nullable BacklogSample backlogSample;
    private boolean closed;

    private record BacklogSample(List<OutboxAdmin.QueueStats> queues, long atNanos) {
        boolean isWithin(Duration age) {
            return System.nanoTime() - atNanos < age.toNanos();
        }
    }

    RelaySupervisor(
            RingStore store,
            CredentialsProvider credentialsProvider,
            Consumer<Relay.Builder> settings,
            Consumer<String> log) {
        this.dataSource = new ToolDataSource(store, credentialsProvider, false);
        this.builder = Relay.connecting(dataSource::connect);
        this.log = log;
        settings.accept(builder);
    }

    /** Throws on invalid settings or interruption. If a shard is unavailable, {@link #refreshRelay} retries later. */
    void tryInitialStart(Topology topology) {
        try {
            ensureStarted(topology);
        } catch (RingshiftException e) {
            if (e.kind() == RingshiftException.Kind.USAGE || e.kind() == RingshiftException.Kind.INTERRUPTED) {
                throw e;
            }
        } catch (SQLException | MysqlException e) {
            LOG.debug("The relay cannot start yet", e);
        }
    }

    /** Starts the relay if it can, and counts the backlog if that is due. */
    void refreshRelay(Topology topology) {
        BacklogSample last = backlogSample;
        try {
            if (ensureStarted(topology) && (last == null || !last.isWithin(BACKLOG_POLL_INTERVAL))) {
                backlogSample =
                        new BacklogSample(new OutboxAdmin(dataSource.connect()).getQueueStats(), System.nanoTime());
            }
        } catch (SQLException e) {
            throw RingshiftException.failed(ErrorCode.SERVER_ERROR, String.valueOf(e.getMessage()), e);
        }
    }

    private synchronized boolean ensureStarted(Topology topology) throws SQLException {
        if (relay == null && !closed && OutboxTables.isInstalled(topology)) {

            relay = builder.start();
            log.accept("relay: Delivering outbox messages.");
        }
        return relay != null && !closed;
    }

    boolean isRunning() {
        return relay != null;
    }

    long getDeliveredCount() {
        Relay started = relay;
        return started == null ? 0 : started.delivered();
    }

    /** Returns empty if there is no backlog sample from the last minute. */
    Optional<List<OutboxAdmin.QueueStats>> getBacklog() {
        return Optional.ofNullable(backlogSample)
                .filter(last -> last.isWithin(MAX_SAMPLE_AGE))
                .map(BacklogSample::queues);
    }

    @Override
    public synchronized void close() {
        closed = true;
        Optional.ofNullable(relay).ifPresent(Relay::close);
        dataSource.close();
    }
}
