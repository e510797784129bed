package io.ringshift.proxy;

import io.ringshift.mysql.SqlDialect;
import io.ringshift.proxy.login.Account;
import io.ringshift.query.memory.MemoryReservation;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.SqlLexer;

/** The heap that a session's command needs beyond its packet: for many tokens, and for wide rows that it decodes. */
final class WorkingMemory {
    /** A command that needs less never waits. */
    private static final int MIN_RESERVED_BYTES = 1 << 20;

    /** No shorter text has the tokens for {@link #MIN_RESERVED_BYTES}. */
    private static final int MIN_SCANNED_LENGTH = 2 << 10;

    /** A merge holds a row of each shard, and its packet while it is decoded. */
    private static final int ROW_COPIES_PER_SHARD = 2;

    /** The row that is being written, its conversion and its packet. */
    private static final int OUTPUT_ROW_COPIES = 3;

    private static final long MAX_ROW_LENGTH = Runtime.getRuntime().maxMemory() / 12;

    private final ProxySession session;
    private final MemoryReservation tokens = new MemoryReservation();
    private final MemoryReservation rows = new MemoryReservation();

    WorkingMemory(ProxySession session) {
        this.session = session;
    }

    /** Waits until {@code sql} may be tokenized and planned. */
    void reserveTokens(String sql) throws QueryException {
        if (sql.length() < MIN_SCANNED_LENGTH) {
            return;
        }
        SqlDialect dialect = session.getDialect();
        long requiredBytes = SqlLexer.estimateTokenHeapBytes(sql, dialect);
        Account account = session.getLogin().getAccount();
        if (requiredBytes >= MIN_RESERVED_BYTES
                && !tokens.tryHold(
                        account.getTokenMemory(session.holdsConnections(), requiredBytes),
                        requiredBytes,
                        RequestReader.MEMORY_TIMEOUT)) {
            throw RequestReader.createOutOfMemoryError();
        }
    }

    /** Waits until a row of {@code length} bytes may be decoded. The threads of several shards may call it at once. */
    void reserveRow(long length) throws QueryException {
        long requiredBytes =
                length * (ROW_COPIES_PER_SHARD * session.context.home().getShardCount() + OUTPUT_ROW_COPIES);
        if (length > MAX_ROW_LENGTH) {
            throw ServerError.OUT_OF_RESOURCES.create(
                    "The result has a row of more than " + MAX_ROW_LENGTH
                            + " bytes, which is a twelfth of the proxy's heap. Select it by its shard key, in its own character set, or raise the proxy's -Xmx.");
        } else if (requiredBytes < MIN_RESERVED_BYTES) {
            return;
        }
        synchronized (rows) {
            // Rounded up, so that rows of similar lengths need one reservation.
            if (!rows.tryHold(
                    session.getLogin().getAccount().getRowMemory(),
                    Math.floorDiv(requiredBytes, MIN_RESERVED_BYTES) * MIN_RESERVED_BYTES + MIN_RESERVED_BYTES,
                    RequestReader.MEMORY_TIMEOUT)) {
                throw RequestReader.createOutOfMemoryError();
            }
        }
    }

    /** Must follow each command, when no other thread works for it. */
    void release() {
        tokens.close();
        rows.close();
    }
}
