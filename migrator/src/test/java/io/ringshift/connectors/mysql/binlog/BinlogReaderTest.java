package io.ringshift.connectors.mysql.binlog;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.hash.Hashing;
import com.google.common.io.ByteStreams;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.replication.EventQueue;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Each event is handed over once and whole, whatever happens to the connection. */
@Timeout(180)
class BinlogReaderTest {
    private final MysqlServer server = SharedServers.mysql(0);
    private final Credentials credentials = new Credentials(server.user(), server.password());
    private final MysqlUrl direct = MysqlUrl.parse(server.url(SharedServers.uniqueName("log")));
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<AutoCloseable> sockets = new CopyOnWriteArrayList<>();
    private final AtomicInteger reconnections = new AtomicInteger();
    private AdminConnection session;
    private BinlogPosition start;

    @BeforeEach
    void connect() {
        server.execute("", "CREATE DATABASE " + direct.database());
        session = AdminConnection.open("The server", direct, credentials);
        session.update("CREATE TABLE t (body LONGBLOB)");
        start = BinlogPosition.readCurrent(session);
    }

    @AfterEach
    void tearDown() throws Exception {
        session.close();
        threads.shutdown();
        for (AutoCloseable socket : sockets) {
            socket.close();
        }
    }

    /**
     * Starts a proxy on which each connection returns at most {@code bytes} bytes, and then closes or, if
     * {@code silently} is set, stops responding.
     */
    private MysqlUrl startProxy(LongSupplier bytes, boolean silently) throws IOException {
        ServerSocket listener = new ServerSocket(0, 5, InetAddress.getByName(server.host()));
        sockets.add(listener);
        runInBackground(() -> {
            while (true) {
                Socket clientSocket = listener.accept();
                Socket serverSocket = new Socket(server.host(), server.port());
                sockets.addAll(List.of(clientSocket, serverSocket));
                runInBackground(() -> clientSocket.getInputStream().transferTo(serverSocket.getOutputStream()));
                ByteStreams.limit(serverSocket.getInputStream(), bytes.getAsLong())
                        .transferTo(clientSocket.getOutputStream());
                serverSocket.close();
                if (!silently) {
                    clientSocket.shutdownOutput();
                }
            }
        });
        return new MysqlUrl(direct.user(), direct.host(), listener.getLocalPort(), direct.database(), direct.tls());
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void runInBackground(Callable<?> work) {
        threads.submit(work);
    }

    /** The events from the start to the present, without those that begin each connection. */
    private List<BinlogEvent> readEvents(MysqlUrl endpoint, Runnable beforeReconnecting) throws InterruptedException {
        BinlogPosition end = BinlogPosition.readCurrent(session);
        List<BinlogEvent> events = new ArrayList<>();
        EventQueue<BinlogEvent> queue = new EventQueue<>(BinlogEvent::size);
        BinlogReader reader = new BinlogReader(
                "The server",
                endpoint,
                credentials,
                List.of(new BinlogReader.Subscription(start, queue)),
                beforeReconnecting);
        try (reader) {
            BinlogEvent event;
            do {
                event = queue.poll(TimeUnit.SECONDS.toNanos(1));
                if (event != null && event.getKind() != BinlogEvent.Kind.OTHER) {
                    events.add(event);
                }
            } while (event == null
                    || event.getKind() != BinlogEvent.Kind.COMMIT
                    || end.isAfter(event.getEndPosition()));
        }
        return events;
    }

    private List<String> summarizeEvents(MysqlUrl endpoint) throws InterruptedException {
        return readEvents(endpoint, reconnections::incrementAndGet).stream()
                .map(event -> event.getKind() + " " + event.getEndPosition() + " "
                        + Hashing.sha256()
                                .hashBytes(event.getBody()
                                        .readBytes(event.getBody().remaining())))
                .toList();
    }

    private void writeTransactions() {
        for (String compression : List.of("OFF", "ON", "OFF")) {
            session.update("SET binlog_transaction_compression = " + compression);
            session.update("FLUSH BINARY LOGS");
            session.runInTransaction(() -> {
                for (int i = 0; i < (compression.equals("ON") ? 10 : 100); i++) {
                    session.update("INSERT INTO t VALUES (RANDOM_BYTES(1000))");
                }
                return true;
            });
        }
    }

    @Test
    void resumesAfterDisconnectInsideTransaction() throws Exception {
        writeTransactions();
        Random random = new Random(1);

        assertThat(summarizeEvents(startProxy(() -> 40_000 + random.nextInt(20_000), false)))
                .hasSizeGreaterThan(400)
                .isEqualTo(summarizeEvents(direct));
        assertThat(reconnections).hasValueGreaterThan(2);
    }

    @Test
    @Tag("long")
    void resumesAfterReadTimeout() throws Exception {
        writeTransactions();

        assertThat(summarizeEvents(startProxy(() -> 200_000, true))).isEqualTo(summarizeEvents(direct));
        assertThat(reconnections).hasValue(1);
    }

    @Test
    void stopsWhenReconnectValidationFails() throws Exception {
        writeTransactions();
        MysqlUrl truncatingProxy = startProxy(() -> 40_000, false);

        assertThatThrownBy(() -> readEvents(truncatingProxy, () -> {
                    throw new UnrecoverableBinlogException("Another server.");
                }))
                .hasMessage("Another server.");
    }

    @Test
    void failsWhenServerSendsNoEvents() throws Exception {
        MysqlUrl truncatingProxy = startProxy(() -> 10, false);

        assertThatThrownBy(() -> summarizeEvents(truncatingProxy))
                .hasMessageContaining("reading the binary log failed");
    }

    @Test
    void readsEventsEndingAtPacketBoundary() throws Exception {
        session.update("INSERT INTO t VALUES ('')");
        int overhead = readInsertEventSizes().get(0);
        // With the byte in front of it, the second fills a packet exactly, and an empty one follows.
        List<Integer> sizes = List.of(0xFF_FFFD, 0xFF_FFFE, 0xFF_FFFF, 100);
        start = BinlogPosition.readCurrent(session);
        session.update("ALTER TABLE t ENGINE = BLACKHOLE");
        sizes.forEach(size -> session.update("INSERT INTO t VALUES (REPEAT('x', " + (size - overhead) + "))"));
        session.update("ALTER TABLE t ENGINE = InnoDB");
        session.update("INSERT INTO t VALUES ('')");

        assertThat(readInsertEventSizes()).startsWith(sizes.toArray(Integer[]::new));
    }

    private List<Integer> readInsertEventSizes() throws InterruptedException {
        return readEvents(direct, () -> {}).stream()
                .filter(event -> event.getKind() == BinlogEvent.Kind.INSERT)
                .map(BinlogEvent::size)
                .toList();
    }
}
