package io.ringshift.connectors.mysql.binlog;

import java.util.Set;

/** Receives the row events and flush calls of a {@link BinlogStreamer}. Called on one thread at a time. */
public interface BinlogEventHandler {
    /** The physical names of the tables whose changes matter. */
    Set<String> getTables();

    /** Takes a row event of one of its {@link #getTables}. {@code connectionId} is the id of the connection that made the change. */
    void handleRowEvent(String table, TableMapEvent map, BinlogEvent event, long connectionId);

    /**
     * Handles SQL text that may have changed one of its tables. If it returns false, streaming stops with an
     * unrecoverable binlog error.
     */
    default boolean handleQueryEvent(BinlogEvent.Query query, BinlogPosition end) {
        return false;
    }

    /** Called for a write in statement format that may have changed one of its tables, before {@link #handleGap}. */
    default void onStatementWrite(BinlogEvent.Query query, BinlogPosition end) {}

    /** Handles an event whose changes cannot be replicated. If it returns, streaming continues with the next event. */
    default void handleGap(UnrecoverableBinlogException gap) {
        throw gap;
    }

    /** Called when an unrecoverable binlog error ends the stream. The events since the last flush get no flush. */
    default void onUnrecoverableError() {}

    /** Called where the server started. Connection IDs from before {@code position} can be reused after it. */
    default void onServerStart(BinlogPosition position) {}

    /**
     * Called before the events of an XA branch that was prepared at {@code preparePosition}. They have the ID of the
     * connection that prepared it, and the position of its commit.
     */
    default void onBranchCommit(Xid xid, BinlogPosition preparePosition) {}

    /** Called when every event up to {@code boundary} belongs to a complete transaction. */
    default void onTransactionBoundary(BinlogPosition boundary) {}

    /** Roughly the memory that the changes since the last flush take. */
    long getPendingBytes();

    /** Applies the pending changes. They may extend past {@code boundary}, into a transaction too large to buffer. */
    void flush(BinlogOffset boundary);

    /** Prevents any further batch from being applied. May be called from any thread. */
    void close();
}
