package io.ringshift.proxy;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.proxy.login.Account;
import io.ringshift.query.memory.MemoryBudget;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.wire.PacketStream;
import io.ringshift.query.wire.PayloadReader;
import java.io.IOException;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;

/** Reads a client's packets within its account's memory budget. While that is used up, it stops reading. */
final class RequestReader {
    static final Duration MEMORY_TIMEOUT = Duration.ofSeconds(20);

    /** A shorter packet never waits, so that a transaction can always end. */
    private static final int MIN_RESERVED_LENGTH = 16 << 10;

    private final Account account;
    private final BooleanSupplier holdsConnections;
    private final IntSupplier longDataBytes;
    private MemoryBudget budget;
    private int reservedBytes;
    private boolean holdsMultiFramePermit;
    private boolean tooLarge;

    /** {@code longDataBytes} supplies what the session's long data has reserved, for which a packet would wait in vain. */
    RequestReader(Account account, BooleanSupplier holdsConnections, IntSupplier longDataBytes) {
        this.longDataBytes = longDataBytes;
        this.holdsConnections = holdsConnections;
        this.budget = account.getRequestMemory();
        this.account = account;
    }

    /** Returns a packet that is valid until the next read. An error that it throws ends the connection. */
    PayloadReader readPacket(PacketStream packets) throws IOException, QueryException {
        try {
            PayloadReader packet = packets.readPacket(this::reserveMemory);
            if (packet == null) {
                throw tooLarge ? createTooLargeError() : createOutOfMemoryError();
            }
            return packet;
        } finally {
            releaseMultiFramePermit();
        }
    }

    static QueryException createTooLargeError() {
        return ServerError.PACKET_TOO_LARGE.create(
                "Got a packet bigger than 'max_allowed_packet' bytes: the proxy's limit is "
                        + Account.MAX_PACKET_LENGTH);
    }

    static QueryException createOutOfMemoryError() {
        return ServerError.OUT_OF_RESOURCES.create(
                "The proxy has had no memory for a large statement or row for " + MEMORY_TIMEOUT.toSeconds()
                        + " s, because other large statements are running. Send fewer at once, or raise its -Xmx.");
    }

    private boolean reserveMemory(long length) {
        tooLarge = length >= MIN_RESERVED_LENGTH && length + longDataBytes.getAsInt() > Account.MAX_PACKET_LENGTH;
        if (tooLarge || length < MIN_RESERVED_LENGTH || length <= reservedBytes) {
            return !tooLarge;
        }
        if (length >= PacketStream.MAX_FRAME_LENGTH && !holdsMultiFramePermit) {
            holdsMultiFramePermit =
                    Uninterruptibles.tryAcquireUninterruptibly(account.getMultiFramePermit(), MEMORY_TIMEOUT);
            if (!holdsMultiFramePermit) {
                return false;
            }
        }
        if (reservedBytes == 0 || length > budget.getCapacity()) {
            // Only the packets of LOAD DATA can outgrow the budget that the first has selected.
            releaseMemory();
            budget = account.getRequestMemory(
                    holdsConnections.getAsBoolean() && length < PacketStream.MAX_FRAME_LENGTH, length);
        }
        if (!budget.tryReserve((int) length - reservedBytes, MEMORY_TIMEOUT)) {
            return false;
        }
        reservedBytes = (int) length;
        return true;
    }

    private void releaseMultiFramePermit() {
        if (holdsMultiFramePermit) {
            holdsMultiFramePermit = false;
            account.getMultiFramePermit().release();
        }
    }

    void releaseMemory() {
        if (reservedBytes > 0) {
            budget.release(reservedBytes);
            reservedBytes = 0;
        }
    }
}
