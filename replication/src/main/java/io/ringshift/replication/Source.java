package io.ringshift.replication;

import java.util.Optional;
import java.util.function.Consumer;

/**
 * One table of a source store, as a snapshot reads it. Called from several threads.
 *
 * @param <C> what identifies a chunk of rows, such as a key range
 */
public interface Source<C> {
    long estimateRowBytes();

    /** Claims the next chunk that no runner has copied, of about {@code maxRows} rows at most; empty if none is left. */
    Optional<C> claimChunk(int maxRows);

    /**
     * Passes the current rows of {@code chunk} to {@code consumer}, in one or more calls. If a read fails during a call
     * and is repeated, {@code undo} first discards what that call has written.
     */
    void readChunk(C chunk, Consumer<RowSource> consumer, Runnable undo);
}
