package io.ringshift.query.execute;

import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Rows;
import io.ringshift.query.result.Warning;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A result too large to read at once. It keeps its connections until its last row is read or it is closed. */
final class StreamingRows implements Rows.Streamed {
    private static final Logger LOG = LoggerFactory.getLogger(StreamingRows.class);

    private final ReentrantLock lock = new ReentrantLock();
    private final MergedResultStream source;
    private final RowBuffer buffered = new RowBuffer();

    private Runnable onEnd = () -> {};
    private boolean sourceClosed;

    /** Whether {@link #onEnd} is running. It may close the transaction, which must not discard the buffered rows. */
    private boolean ending;

    private long rowCount;
    private List<Warning> warnings = List.of();

    private @Nullable QueryException failure;

    StreamingRows(MergedResultStream source) {
        this.source = source;
    }

    void setOnEnd(Runnable action) {
        onEnd = action;
    }

    @Override
    public List<ResultColumn> columns() {
        return source.columns;
    }

    @Override
    public byte @Nullable [][] nextRow() throws QueryException {
        lock.lock();
        try {
            byte[][] row = sourceClosed ? pollBuffer() : readFromShards();
            if (row == null && failure != null) {
                throw failure;
            }
            return row;
        } finally {
            lock.unlock();
        }
    }

    @Override
    public void detach() {
        bufferRemainingRows();
    }

    /** Returns the number of all rows, after buffering the remaining ones; -1 if they could not be read. */
    long countRows() {
        bufferRemainingRows();
        return failure == null ? rowCount : -1;
    }

    /** Returns none until the last row has been read. */
    List<Warning> getWarnings() {
        return warnings;
    }

    /** Moves the remaining rows to a {@link RowBuffer}, because the connections are needed. */
    void bufferRemainingRows() {
        lock.lock();
        try {
            for (byte[][] row = readFromShards(); row != null; row = readFromShards()) {
                buffered.add(row);
            }
        } catch (IOException e) {
            failBuffer(e);
            closeSource();
        } finally {
            lock.unlock();
        }
    }

    /** Returns null after the last row, or after setting {@code failure}. */
    private byte @Nullable [][] readFromShards() {
        byte[][] row = null;
        try {
            row = sourceClosed ? null : source.nextRow();
            rowCount += row == null ? 0 : 1;
        } catch (QueryException e) {
            failure = e;
            // Closing would otherwise read all remaining rows of the other shards, before the failure is reported.
            source.cancel();
        }
        if (row == null) {
            closeSource();
        }
        return row;
    }

    private byte @Nullable [][] pollBuffer() {
        try {
            byte[][] row = buffered.poll();
            if (row == null) {
                closeBuffer();
            }
            return row;
        } catch (IOException e) {
            failBuffer(e);
            return null;
        }
    }

    private void failBuffer(IOException cause) {
        failure = new QueryException(
                QueryException.Kind.GENERAL,
                "Cannot buffer the rest of a streamed result in java.io.tmpdir (" + System.getProperty("java.io.tmpdir")
                        + "): " + cause
                        + ". Free space there, or read the result to its end before the next statement.",
                cause);
        closeBuffer();
    }

    private void closeBuffer() {
        try {
            buffered.close();
        } catch (IOException e) {
            LOG.debug("Cannot close the temporary file of a result", e);
        }
    }

    private void closeSource() {
        if (!sourceClosed) {
            sourceClosed = true;
            source.close();
            warnings = source.getWarnings();
            ending = true;
            try {
                onEnd.run();
            } finally {
                ending = false;
            }
        }
    }

    @Override
    public void close() {
        lock.lock();
        try {
            if (!sourceClosed) {
                failure = new QueryException("The connection was closed before all rows were read.", "08003", 0);
            }
            closeSource();
            if (!ending) {
                closeBuffer();
            }
        } finally {
            lock.unlock();
        }
    }
}
