package io.ringshift.outbox;

import com.google.common.collect.Lists;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The messages that one transaction's triggers have enqueued, which the driver processes at commit. */
public final class PendingTriggerMessages {
    private static final Logger LOG = LoggerFactory.getLogger(PendingTriggerMessages.class);
    /** The rest of a larger transaction is left to the relay. */
    private static final int MAX_INLINE_DELIVERIES = 10_000;

    private final Map<String, List<OutboxRecord>> messagesByTable = new HashMap<>();
    private int retainedCount;

    private PendingTriggerMessages() {}

    /**
     * Call it before the commit. It writes new lookup index entries immediately, so that an index never lacks a
     * committed row.
     *
     * @param written the scopes that the transaction has written: slots, unsharded tables, or both
     * @param autonomous commits each statement independently, while the transaction stays open
     * @param deliversAtomically whether to deliver all other messages in {@code transaction}, so that no relay reads their source
     */
    public static PendingTriggerMessages collect(
            OutboxSqlExecutor transaction,
            List<RoutingScope> written,
            OutboxSqlExecutor autonomous,
            boolean deliversAtomically) {
        PendingTriggerMessages pending = new PendingTriggerMessages();
        TriggerMessageReader.FINAL.readNew(transaction, written, (source, table, messages) -> {
            List<OutboxRecord> remaining = writeIndexEntries(table, messages, source, autonomous);
            if (deliversAtomically && !remaining.isEmpty()) {
                OwnChangeApplier.refreshRows(transaction, table, remaining);
                OutboxTable.delete(source, remaining, "");
            } else {
                pending.retain(table, remaining);
            }
        });
        return pending;
    }

    /** Returns the messages of {@code page} that are not new index entries. */
    private static List<OutboxRecord> writeIndexEntries(
            String table,
            List<OutboxRecord> page,
            OutboxSqlExecutor.ShardContext source,
            OutboxSqlExecutor autonomous) {
        TableRule index =
                source.topology().findTable(table).filter(TableRule::isIndex).orElse(null);
        Map<Boolean, List<OutboxRecord>> isEntry =
                page.stream().collect(Collectors.partitioningBy(message -> index != null && message.body()[0] == '+'));
        List<OutboxRecord> entries = isEntry.getOrDefault(true, List.of());
        if (index != null && !entries.isEmpty()) {
            DerivedRowSql rows = DerivedRowSql.of(source, index);
            autonomous.runGroupedByShard(
                    entries.stream().map(DerivedRowChange::of).toList(),
                    DerivedRowChange::toSlot,
                    true,
                    (context, shardChanges) -> rows.upsertRows(
                            context,
                            DerivedRowChange.getDistinctKeys(shardChanges).stream()
                                    .sorted()
                                    .map(rows.keys::toRowLiteral)
                                    .toList()));
            OutboxTable.delete(source, entries, "");
        }
        return isEntry.getOrDefault(false, List.of());
    }

    private void retain(String table, List<OutboxRecord> deferred) {
        if (retainedCount < MAX_INLINE_DELIVERIES && !deferred.isEmpty()) {
            messagesByTable.computeIfAbsent(table, name -> new ArrayList<>()).addAll(deferred);
            retainedCount += deferred.size();
        }
    }

    public boolean isEmpty() {
        return messagesByTable.isEmpty();
    }

    /** Call it after the commit. It does not fail: what it cannot deliver is left to the relay. */
    public void deliver(OutboxConnection outboxConnection) {
        Map<String, DeliveryBatch.Outage> outages = new HashMap<>();
        try {
            messagesByTable.forEach((table, tableMessages) -> {
                for (List<OutboxRecord> messages : Lists.partition(tableMessages, TriggerMessageReader.PAGE_SIZE / 4)) {
                    DeliveryBatch deliveryBatch =
                            new DeliveryBatch(table, false, RetryPolicy.DEFAULT, outages, messages.size());
                    new DerivedTableSink(table).deliver(outboxConnection, messages, deliveryBatch);
                    new OutboxTable(outboxConnection).remove(deliveryBatch.delivered);
                    if (deliveryBatch.delivered.isEmpty()) {
                        return;
                    }
                }
            });
        } catch (RuntimeException e) {
            LOG.debug("Inline delivery of a committed change failed; the relay will deliver it", e);
        }
    }
}
