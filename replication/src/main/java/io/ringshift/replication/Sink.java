package io.ringshift.replication;

/**
 * The destination of one {@link Source}'s snapshot. Called from several threads.
 *
 * @param <C> what identifies a chunk of rows
 */
public interface Sink<C> {
    /** The size of a chunk, which counts against the rate limits. */
    record ChunkSize(long rows, long bytes) {}

    /**
     * Reads {@code chunk} from {@code source}, as often as retries require, writes its rows, and checkpoints it. The
     * checkpoint commits with the rows or after them, and the write is fenced.
     */
    ChunkSize writeChunk(C chunk, Source<C> source);
}
