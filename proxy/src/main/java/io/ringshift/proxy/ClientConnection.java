package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.proxy.socket.ClientSocket;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.wire.CommandCodes;
import io.ringshift.query.wire.MalformedPacketException;
import io.ringshift.query.wire.PacketStream;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.query.wire.ReplyCodes;
import java.io.EOFException;
import java.io.IOException;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The life of one client's connection: its login, its commands and its end. One thread at a time serves it. */
final class ClientConnection {
    private static final Logger LOG = LoggerFactory.getLogger(ClientConnection.class);

    /** A command that has run for this long is cancelled if its client has gone. */
    private static final long DISCONNECT_CHECK_NANOS = TimeUnit.SECONDS.toNanos(1);

    private static final long DRAIN_IDLE_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** A draining proxy still serves these: some have no reply, and a client may hide another's error from its application. */
    private static final Set<Integer> PREPARATORY_COMMANDS = Set.of(
            CommandCodes.STMT_PREPARE,
            CommandCodes.STMT_SEND_LONG_DATA,
            CommandCodes.STMT_RESET,
            CommandCodes.STMT_FETCH,
            CommandCodes.STMT_CLOSE);

    private final ProxyContext context;
    private final ClientSocket socket;
    private final int id;
    private final Handshake handshake;
    private final AtomicReference<ConnectionState> state = new AtomicReference<>(ConnectionState.LOGGING_IN);
    private volatile long stateSinceNanos = System.nanoTime();
    private volatile long idleTimeoutNanos = Long.MAX_VALUE;
    private volatile @Nullable ProxySession session;
    private boolean greeted;

    ClientConnection(ProxyContext context, ClientSocket socket, int id) {
        this.context = context;
        this.socket = socket;
        this.id = id;
        this.handshake = new Handshake(context, socket);
    }

    int getId() {
        return id;
    }

    ClientSocket getSocket() {
        return socket;
    }

    ConnectionState getState() {
        return Objects.requireNonNull(state.get());
    }

    long getStateSinceNanos() {
        return stateSinceNanos;
    }

    /** Returns null until the client has logged in. */
    @Nullable
    ProxySession getSession() {
        return session;
    }

    /** Serves the client on the current {@link SocketThread}. Returns true once it is silent, and false once it is closed. */
    boolean serveUntilIdle(LongSupplier lingerMillis, BooleanSupplier isDraining) {
        boolean isOpen = false;
        try {
            PacketStream packets = socket.attach();
            if (serveRequests(packets, lingerMillis, isDraining)) {
                socket.detach();
                isOpen = true;
            }
        } catch (IOException e) {
            LOG.debug("Connection {} was lost", id, e);
        } catch (RuntimeException | OutOfMemoryError | StackOverflowError e) {
            LOG.warn("Closing connection {} after an unexpected error", id, e);
        } finally {
            if (!isOpen) {
                close();
            }
        }
        return isOpen;
    }

    private boolean serveRequests(PacketStream packets, LongSupplier lingerMillis, BooleanSupplier isDraining)
            throws IOException {
        try {
            if (!greeted) {
                handshake.sendGreeting(packets, id);
                greeted = true;
            }
            while (packets.hasBufferedInput() || socket.awaitInput(lingerMillis.getAsLong())) {
                if (isDraining.getAsBoolean() && getState() == ConnectionState.IDLE && skipUnlessPreparatory(packets)) {
                    throw ServerError.SERVER_SHUTDOWN.create(
                            "Server shutdown in progress. The statement was not run; send it on a new connection.");
                } else if (!serveRequest(packets)) {
                    return false;
                }
            }
            return true;
        } catch (QueryException e) {
            sendError(packets, e, greeted);
        } catch (MalformedPacketException e) {
            sendError(
                    packets,
                    (session == null ? ServerError.BAD_HANDSHAKE : ServerError.MALFORMED_PACKET)
                            .create("Malformed communication packet. " + e.getMessage()),
                    true);
        }
        return false;
    }

    /**
     * Returns false if the next command is in {@link #PREPARATORY_COMMANDS}. Otherwise prepares {@code packets} for the reply
     * to it, also if the client has yet to send it.
     */
    private static boolean skipUnlessPreparatory(PacketStream packets) throws IOException {
        packets.setSequenceNumber(0);
        try {
            if (PREPARATORY_COMMANDS.contains(packets.peekFirstByte())) {
                return false;
            }
            packets.readPacket(length -> false);
        } catch (EOFException idle) {
            packets.setSequenceNumber(1);
        }
        return true;
    }

    /** Serves the login or one command, and returns whether the connection stays open. An error that it throws closes it. */
    private boolean serveRequest(PacketStream packets) throws IOException, QueryException {
        ProxySession current = session;
        if (current == null) {
            current = logIn(packets, handshake.readResponse(packets));
        } else {
            packets.setSequenceNumber(0);
            int commandCode = packets.peekFirstByte();
            if (commandCode == CommandCodes.QUIT || !changeState(ConnectionState.BUSY)) {
                return false;
            } else if (commandCode == CommandCodes.CHANGE_USER) {
                current = changeUser(packets, current);
            } else {
                current.runCommand(packets);
            }
        }
        packets.flush();
        if (current.getClientSession().isReleased()) {
            return false;
        }
        idleTimeoutNanos = TimeUnit.SECONDS.toNanos(
                current.getClientSession().getSystemVariables().getIdleTimeoutSeconds());
        return changeState(
                current.getClientSession().isInTransaction()
                        ? ConnectionState.IDLE_IN_TRANSACTION
                        : ConnectionState.IDLE);
    }

    /** Returns false if another thread has begun to close the connection. */
    private boolean changeState(ConnectionState next) {
        ConnectionState previous = getState();
        stateSinceNanos = System.nanoTime();
        return previous != ConnectionState.CLOSING && state.compareAndSet(previous, next);
    }

    private ProxySession changeUser(PacketStream packets, ProxySession previous) throws IOException, QueryException {
        session = null;
        previous.close();
        changeState(ConnectionState.LOGGING_IN);
        PayloadReader command = Handshake.readPacket(packets);
        command.skip(1);
        return logIn(packets, handshake.readChangeUser(packets, command, previous.getLoginCollationId()));
    }

    private ProxySession logIn(PacketStream packets, Handshake.LoginRequest request)
            throws IOException, QueryException {
        // The login timeout is for the client, and not for the shards.
        changeState(ConnectionState.BUSY);
        ProxySession opened;
        try {
            opened = ProxySession.open(context, this, request);
        } catch (QueryException e) {
            context.counters().increment(ProxyCounters.Event.LOGIN_DENIED);
            throw e;
        }
        session = opened;
        context.counters().increment(ProxyCounters.Event.LOGIN_ACCEPTED);
        new ReplyWriter(packets, request.capabilities())
                .writeOk(opened.getStatusFlags(), SessionStateInfo.encodeDatabase(opened.getClientSession()));
        return opened;
    }

    /** Sends the error with which a connection ends. Before the greeting, the packet has no SQLSTATE. */
    static void sendError(PacketStream packets, QueryException error, boolean isGreeted) throws IOException {
        byte[] message = String.valueOf(error.getMessage()).getBytes(UTF_8);
        if (isGreeted) {
            new ReplyWriter(packets, new Capabilities(0)).writeError(error, message);
        } else {
            packets.beginPacket()
                    .writeByte(ReplyCodes.ERROR)
                    .writeShort(ServerError.getNumber(error))
                    .writeBytes(message);
            packets.endPacket();
        }
        packets.flush();
    }

    /** Whether a timeout has expired, the account's password is no longer valid, or the client has left a command running. */
    boolean mustEnd(long nowNanos) {
        ConnectionState current = getState();
        long elapsedNanos = nowNanos - stateSinceNanos;
        ProxySession opened = session;
        if (current == ConnectionState.LOGGING_IN
                && elapsedNanos > context.settings().timeouts().login().toNanos()) {
            context.counters().increment(ProxyCounters.Event.LOGIN_TIMED_OUT);
            return true;
        } else if (opened == null || current == ConnectionState.CLOSING) {
            return false;
        } else if (opened.getLogin().isRevoked()) {
            return true;
        }
        return current == ConnectionState.BUSY
                ? elapsedNanos > DISCONNECT_CHECK_NANOS
                        && socket.isClosedByPeer(() -> getState() == ConnectionState.BUSY)
                : elapsedNanos > idleTimeoutNanos;
    }

    /**
     * Ends the connection of a draining proxy from any thread, if it has been idle for a while. A busier client is told in
     * the reply to its next command, because not every client reads an error that precedes its command.
     */
    void closeIfIdle(long nowNanos) {
        if (getState() == ConnectionState.IDLE && nowNanos - stateSinceNanos > DRAIN_IDLE_NANOS) {
            socket.shutDownInput();
        }
    }

    /** Closes the connection from any thread. {@code executor} cancels its statement, which needs a connection to a shard. */
    void terminate(Executor executor) {
        boolean wasBusy = state.getAndSet(ConnectionState.CLOSING) == ConnectionState.BUSY;
        socket.shutDown();
        ProxySession opened = session;
        if (wasBusy && opened != null) {
            executor.execute(opened::cancelStatement);
        }
    }

    private void close() {
        state.set(ConnectionState.CLOSING);
        ProxySession opened = session;
        try (opened) {
            socket.close();
        } finally {
            context.sessions().remove(this);
        }
    }
}
