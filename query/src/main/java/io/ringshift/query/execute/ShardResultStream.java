package io.ringshift.query.execute;

import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.BackendCursor;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.ShardStatement;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** The rows streamed from one shard. The connection cannot run another statement until this is closed. */
final class ShardResultStream implements AutoCloseable {
    private static final int ROW_OVERHEAD = 64;
    private static final int VALUE_OVERHEAD = 24;

    final BackendCursor cursor;
    private final ShardConnection shardConnection;
    private final ShardedTransaction transaction;
    private final Deque<byte[][]> prefetched = new ArrayDeque<>();
    private boolean closed;

    private ShardResultStream(ShardConnection shardConnection, ShardedTransaction transaction, BackendCursor cursor) {
        this.shardConnection = shardConnection;
        this.transaction = transaction;
        this.cursor = cursor;
    }

    /** Sends {@code query}. {@code maxRows} is 0 for no limit. */
    static ShardResultStream send(
            ShardConnection shardConnection,
            ShardStatement query,
            ShardedTransaction transaction,
            ExecutionContext execution,
            long maxRows)
            throws QueryException {
        try {
            return new ShardResultStream(
                    shardConnection,
                    transaction,
                    BackendCursor.open(BackendConnection.of(shardConnection), query, execution, maxRows));
        } catch (QueryException e) {
            throw transaction.handleError(shardConnection, e, false);
        }
    }

    /** Reads about {@code byteCount} bytes of rows. Must precede any other use of this stream. */
    ShardResultStream prefetch(long byteCount) throws QueryException {
        for (long remainingBytes = byteCount; remainingBytes > 0 && !closed; ) {
            remainingBytes -= readRow();
        }
        return this;
    }

    /** Returns roughly how much memory the row takes. */
    private long readRow() throws QueryException {
        try {
            byte[][] row = cursor.nextRow();
            if (row == null) {
                close();
                return 0;
            }
            prefetched.add(row);
            return estimateSize(row);
        } catch (QueryException e) {
            close();
            throw transaction.handleError(shardConnection, e, false);
        }
    }

    /** Returns the approximate heap size of {@code row}, in bytes. */
    static long estimateSize(byte[][] row) {
        long size = ROW_OVERHEAD;
        for (byte[] value : row) {
            size += VALUE_OVERHEAD + (value == null ? 0 : value.length);
        }
        return size;
    }

    /** Each value as the server sent it, or null after the last row. */
    byte @Nullable [][] nextRow() throws QueryException {
        if (prefetched.isEmpty() && !closed) {
            readRow();
        }
        return prefetched.poll();
    }

    void cancel() {
        if (!closed) {
            cursor.cancel();
        }
    }

    boolean isFullyRead() {
        return closed;
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            try {
                cursor.close();
            } catch (QueryException e) {
                // The next statement reports it, if it has ended the transaction.
                transaction.handleError(shardConnection, e, false);
            }
        }
    }
}
