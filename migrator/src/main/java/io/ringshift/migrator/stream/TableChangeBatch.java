package io.ringshift.migrator.stream;

import com.google.common.collect.Iterables;
import com.google.common.collect.Sets;
import io.ringshift.migrator.row.TableReplicator;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.ChangeBatch;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A rebalance's {@link ChangeBatch}, which also re-reads the rows that foreign-key cascades may have changed. */
final class TableChangeBatch extends ChangeBatch<RowKey> {
    private static final int CASCADES_PER_STATEMENT = 500;

    private final Set<String> cascadeConditions = new HashSet<>();
    private Set<RowKey> rereadKeys = Set.of();

    /** For rows that a cascade may have changed, which the binlog does not show at all. */
    void markForRereadWhere(String condition) {
        cascadeConditions.add(condition);
    }

    @Override
    public boolean requiresSourceRead() {
        return super.requiresSourceRead() || !cascadeConditions.isEmpty();
    }

    /** The rows that applying it has written. */
    Set<RowKey> getWrittenKeys() {
        return Sets.union(getKeys(), rereadKeys);
    }

    void applyWith(TableReplicator replicator) {
        apply(replicator::writeImages, replicator::refreshRows);
        for (List<String> conditions : Iterables.partition(cascadeConditions, CASCADES_PER_STATEMENT)) {
            replicator.refreshWhere("(" + String.join(" OR ", conditions) + ")");
        }
        rereadKeys = replicator.getRereadKeys();
    }
}
