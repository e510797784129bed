package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.verify.Verifier;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongConsumer;

/**
 * Writes change batches to a sink. Called from several threads; any call may be repeated after a
 * crash.
 */
public interface SinkWriter {
    List<TableMapping> getMappings();

    /**
     * Writes a batch of one server's changes, in binlog order. {@code resumeOffset} is the offset at which to resume after it.
     */
    void writeChanges(List<ChangeEvent> changes, SourceOffset resumeOffset);

    /** Returns the applier that loads, reads and repairs the target's rows, if the sink has tables. */
    default Optional<TableApplier> getApplier() {
        return Optional.empty();
    }

    /**
     * Returns a verifier of all of the sink's rows.
     *
     * @param progress receives the row counts of any work that precedes the first range result
     */
    default Verifier<?> createVerifier(SyncStreamCoordinator streams, LongConsumer progress) {
        return RowComparator.createVerifier(this, streams, false);
    }

    /** Completes work that earlier batches deferred. Called periodically, and never from a binlog streamer. */
    default void reconcilePending(SyncStreamCoordinator streams) {}

    /**
     * Returns the keys in {@code differing} whose mismatch is not explained by application writes on the target
     * (two-way sync).
     */
    default Set<RowKey> filterPersistentDifferences(
            TableMapping mapping, Set<RowKey> differing, SyncStreamCoordinator streams) {
        return differing;
    }

    /** Called before a repair replaces or deletes the target's rows with these keys. */
    default void preserveBeforeRepair(TableMapping mapping, Set<RowKey> keys) {}
}
