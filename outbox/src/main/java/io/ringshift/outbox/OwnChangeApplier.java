package io.ringshift.outbox;

import com.google.common.collect.Lists;
import io.ringshift.cluster.RoutingScope;
import java.util.List;

/**
 * Lets a transaction see its own changes in broadcast copies and mirror tables, by refreshing those rows in the
 * transaction itself. The messages stay in the outbox, and their later delivery changes nothing. Not for applications.
 */
public final class OwnChangeApplier {
    private static final int BATCH_SIZE = 250;

    private final TriggerMessageReader reader = TriggerMessageReader.createProvisional();

    /** Applies the changes that the transaction has made in {@code written} since the last call. */
    public void apply(OutboxSqlExecutor transaction, List<RoutingScope> written) {
        reader.readNew(transaction, written, (source, table, messages) -> {
            if (source.topology()
                    .findTable(table)
                    .filter(rule -> !rule.isIndex())
                    .isPresent()) {
                refreshRows(transaction, table, messages);
            }
        });
    }

    static void refreshRows(OutboxSqlExecutor transaction, String table, List<OutboxRecord> messages) {
        // With a lock: a message of an earlier transaction may name a row that has changed since the snapshot.
        Lists.partition(messages.stream().map(DerivedRowChange::of).toList(), BATCH_SIZE)
                .forEach(changes -> new DerivedTableSink(table).refreshRows(transaction, changes, " FOR SHARE"));
    }
}
