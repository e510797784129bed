package io.ringshift.connectors.mysql.binlog;

import com.google.common.base.Throwables;
import com.google.common.collect.Lists;
import io.ringshift.cluster.ErrorCodes;
import io.ringshift.mysql.BinlogConnection;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.replication.EventQueue;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Reads a server's binlog events from a start position into bounded queues. After a lost connection it resumes after
 * the last complete event, so each event is delivered once. Any other error ends the stream.
 */
public final class BinlogReader implements AutoCloseable {
    private static final Duration HEARTBEAT_INTERVAL = Duration.ofMillis(250);
    private static final Duration READ_TIMEOUT = Duration.ofSeconds(30);
    private static final int RECONNECT_MILLIS = 100;
    private static final int MAX_CONNECTIONS_WITHOUT_PROGRESS = 3;
    /** A connection that stayed open this long counts as healthy, even if the server logged no events. */
    private static final long STABLE_CONNECTION_NANOS = TimeUnit.MINUTES.toNanos(1);

    private static final int CANNOT_READ_LOG = 1236;

    private final String serverLabel;
    private final MysqlUrl endpoint;
    private final Credentials credentials;
    private final Runnable requireSameLog;
    private final EventFramer framer;
    private final List<Subscription> subscriptions;
    private final Thread thread = new Thread(this::run, "ringshift-binlog");
    private volatile @Nullable BinlogConnection connection;
    private volatile boolean closed;

    /** A queue that receives the events after a start position. */
    public static final class Subscription {
        final EventQueue<BinlogEvent> events;
        private final BinlogPosition start;
        private boolean startReached;

        public Subscription(BinlogPosition start, EventQueue<BinlogEvent> events) {
            this.start = start;
            this.events = events;
        }

        private void put(BinlogEvent event) throws InterruptedException {
            startReached = startReached || event.getEndPosition().isAfter(start);
            // An event that ends at the start belongs to the previous transaction, unless it is a heartbeat or file
            // header.
            if (startReached || (event.getEndPosition().equals(start) && event.getKind() == BinlogEvent.Kind.OTHER)) {
                events.put(event);
            }
        }
    }

    /**
     * Reads from the earliest start position of {@code subscriptions}. {@code requireSameLog} runs before each reconnect, and throws if the position may no longer be valid on that server.
     */
    public BinlogReader(
            String serverLabel,
            MysqlUrl endpoint,
            Credentials credentials,
            List<Subscription> subscriptions,
            Runnable requireSameLog) {
        BinlogPosition start = Collections.min(Lists.transform(subscriptions, subscription -> subscription.start));
        this.subscriptions = subscriptions;
        this.serverLabel = serverLabel;
        this.endpoint = endpoint;
        this.credentials = credentials;
        this.requireSameLog = requireSameLog;
        this.framer = new EventFramer(serverLabel, start, this::enqueue);
        thread.setDaemon(true);
        thread.start();
    }

    private void run() {
        try {
            for (int connectionsWithoutProgress = 0; !closed; ) {
                BinlogPosition start = framer.getPosition();
                long startNanos = System.nanoTime();
                IOException disconnectCause = readUntilDisconnected(start);
                boolean madeProgress =
                        framer.getPosition().isAfter(start) || System.nanoTime() - startNanos > STABLE_CONNECTION_NANOS;
                connectionsWithoutProgress = madeProgress ? 0 : connectionsWithoutProgress + 1;
                if (disconnectCause instanceof ServerErrorException serverError
                        && serverError.getErrorCode() == CANNOT_READ_LOG) {
                    throw new UnrecoverableBinlogException(
                            serverLabel + " cannot send the part of its binary log that the job needs,"
                                    + " most likely because it was purged (" + serverError.getMessage() + ").");
                }
                if (connectionsWithoutProgress == MAX_CONNECTIONS_WITHOUT_PROGRESS
                        || !framer.getPosition().canStartStream()) {
                    throw createReadError(disconnectCause);
                }
                ParallelTasks.sleep(RECONNECT_MILLIS);
                requireSameLog.run();
            }
        } catch (RuntimeException e) {
            subscriptions.forEach(subscription -> subscription.events.fail(e));
        } catch (OutOfMemoryError e) {
            subscriptions.forEach(subscription -> subscription.events.fail(createReadError(e)));
        }
    }

    private RingshiftException createReadError(Throwable cause) {
        ErrorCode errorCode = cause instanceof ServerErrorException
                ? ErrorCode.SERVER_ERROR
                : cause instanceof IOException ? ErrorCode.SERVER_UNAVAILABLE : ErrorCodes.of(cause);
        return RingshiftException.failed(
                errorCode,
                serverLabel + ": reading the binary log failed: "
                        + Objects.requireNonNullElse(cause.getMessage(), "the connection was lost") + ".",
                cause);
    }

    /** Reads through one connection, and returns what ended it. */
    private IOException readUntilDisconnected(BinlogPosition start) {
        try (BinlogConnection newConnection = BinlogConnection.open(serverLabel, endpoint, credentials, READ_TIMEOUT)) {
            connection = newConnection;
            PacketInputStream packets =
                    new PacketInputStream(newConnection.requestDump(start.file(), start.offset(), HEARTBEAT_INTERVAL));
            while (!closed) {
                framer.readEvent(packets);
            }
            throw new CancellationException();
        } catch (IOException e) {
            return e;
        } catch (MysqlException e) {
            return new IOException(Throwables.getRootCause(e).getMessage(), e);
        } catch (UnrecoverableBinlogException | CancellationException e) {
            throw e;
        } catch (RuntimeException e) {
            throw createReadError(e);
        }
    }

    /** Opens a stream as a reader does, reads its first event, and closes it. */
    public static void probe(String serverLabel, MysqlUrl endpoint, Credentials credentials, BinlogPosition start)
            throws IOException {
        try (BinlogConnection probe = BinlogConnection.open(serverLabel, endpoint, credentials, READ_TIMEOUT)) {
            new EventFramer(serverLabel, start, event -> {})
                    .readEvent(
                            new PacketInputStream(probe.requestDump(start.file(), start.offset(), HEARTBEAT_INTERVAL)));
        }
    }

    private void enqueue(BinlogEvent event) {
        try {
            for (Subscription subscription : subscriptions) {
                subscription.put(event);
            }
            // The next event is in memory before its size is known, so it is not read while a huge one is in use.
            for (Subscription subscription : subscriptions) {
                subscription.events.awaitCapacity();
            }
        } catch (InterruptedException e) {
            throw new CancellationException();
        }
    }

    @Override
    public void close() {
        closed = true;
        thread.interrupt();
        Optional.ofNullable(connection).ifPresent(BinlogConnection::close);
    }
}
