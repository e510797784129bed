package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.collect.Iterables;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.KeyRangeSplitter;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Backfills and verifies derived tables while applications write. */
public final class DerivedTableMaintenance {
    private static final int CHUNK_SIZE = 500;
    private static final long TOPOLOGY_POLL_MILLIS = 5;

    private final OutboxConnection outboxConnection;

    /**
     * A row of a mirror table or lookup index that differs from its source, and has no pending message.
     *
     * @param missing whether only the source has it
     * @param extra whether only the derived table has it
     */
    public record Mismatch(String key, String shard, boolean missing, boolean extra) {}

    public DerivedTableMaintenance(OutboxConnection outboxConnection) {
        this.outboxConnection = outboxConnection;
    }

    /**
     * Returns once delivery of all previously committed writes to broadcast tables has been attempted. Calls are
     * serialized.
     */
    public synchronized void deliverBroadcasts() {
        outboxConnection.getTopology().getDerivedTables().stream()
                .filter(rule -> !rule.isSharded())
                .forEach(rule -> drainPartition(new OutboxPartition(null), rule.name()));
    }

    private void drainPartition(OutboxPartition partition, String table) {
        List<Long> maxSeqs = partition.queryList(
                outboxConnection,
                OutboxTables.MESSAGES,
                (messages, inPartition) -> "SELECT MAX(seq) FROM " + messages,
                row -> row.getLong(1));
        MessageSinkRegistry.BUILT_IN
                .createWorker(partition, OutboxTables.getDestination(table))
                .drain(outboxConnection, Iterables.getLast(maxSeqs, 0L));
    }

    /**
     * Copies every source row into the mirror table or lookup index {@code table}, and reports each batch's row count
     * to {@code progress}.
     */
    public void backfill(String table, LongConsumer progress) {
        scanChunks(table, true, changes -> {
            refreshRows(table, changes);
            progress.accept(changes.size());
        });
    }

    /**
     * Delivers the pending messages of a mirror table or lookup index, and compares it with its source in both
     * directions. An index may have extra entries, which are harmless.
     *
     * @param repair whether to repair each differing row, after reporting it to {@code mismatchListener}
     */
    public void verify(String table, boolean repair, LongConsumer progress, Consumer<Mismatch> mismatchListener) {
        OutboxPartition.listAll(outboxConnection.getTopology()).forEach(partition -> drainPartition(partition, table));
        for (boolean scansSource : List.of(true, false)) {
            scanChunks(table, scansSource, changes -> {
                List<DerivedRowChange> candidates =
                        List.copyOf(compareRows(table, changes, false).keySet());
                Map<DerivedRowChange, Mismatch> mismatches =
                        candidates.isEmpty() ? Map.of() : compareRows(table, candidates, true);
                boolean index = outboxConnection.getTopology().getTable(table).isIndex();
                // A row that both tables have is visited by both scans.
                mismatches.values().stream()
                        .filter(row -> scansSource ? !row.extra() : row.extra() && !index)
                        .forEach(mismatchListener);
                if (repair) {
                    refreshRows(table, List.copyOf(mismatches.keySet()));
                }
                progress.accept(scansSource ? changes.size() : 0);
            });
        }
    }

    private void refreshRows(String table, List<DerivedRowChange> changes) {
        if (!changes.isEmpty()) {
            Retry.run(() -> new DerivedTableSink(table).applyChanges(outboxConnection, changes));
        }
    }

    /**
     * If {@code isAuthoritative} is set, blocks all delivery, and reads the rows and their messages from one consistent
     * snapshot.
     */
    private Map<DerivedRowChange, Mismatch> compareRows(
            String table, List<DerivedRowChange> changes, boolean isAuthoritative) {
        return Retry.get(() -> {
            Map<DerivedRowChange, Mismatch> mismatches = new LinkedHashMap<>();
            outboxConnection.inTransaction(OutboxConnection.Isolation.REPEATABLE_READ, () -> {
                if (isAuthoritative) {
                    new DerivedTableSink(table).lockTargets(outboxConnection, changes);
                }
                // A lookup misses a row whose index entry is still pending.
                boolean isIndex = outboxConnection.getTopology().getTable(table).isIndex();
                Set<RowKey> pendingKeys = isAuthoritative && !isIndex ? findPendingKeys(table, changes) : Set.of();
                Map<RowKey, String> sourceRows = DerivedRowSql.readSource(
                        outboxConnection, context -> DerivedRowSql.of(context, table), changes, "");
                outboxConnection.runGroupedByShard(
                        changes, DerivedRowChange::toSlot, false, (context, shardChanges) -> {
                            DerivedRowSql rows = DerivedRowSql.of(context, table);
                            // The newest rows: a writer adds an index's entry without the lock, at any time before it
                            // commits.
                            Map<RowKey, String> copies =
                                    rows.readRows(context, table, shardChanges, isAuthoritative ? " FOR SHARE" : "");
                            String shard = context.getShard().name();
                            for (DerivedRowChange change : shardChanges) {
                                String sourceRow = sourceRows.get(change.key());
                                String copy = copies.get(change.key());
                                if (!Objects.equals(sourceRow, copy) && !pendingKeys.contains(change.key())) {
                                    String key = rows.keys.formatKey(change.key());
                                    mismatches.put(change, new Mismatch(key, shard, copy == null, sourceRow == null));
                                }
                            }
                        });
            });
            return mismatches;
        });
    }

    private Set<RowKey> findPendingKeys(String table, List<DerivedRowChange> changes) {
        // A trigger writes a key's hex digits in upper case, and a body is compared byte by byte.
        String key = "LOWER(CONVERT(SUBSTRING(body, 2) USING ascii))";
        Set<RowKey> keys = new HashSet<>();
        outboxConnection.runGroupedByShard(changes, DerivedRowChange::slot, false, (context, shardChanges) -> {
            String sql = "SELECT DISTINCT SUBSTRING(body, 2) FROM " + OutboxTable.getTableName(context, 0)
                    + " WHERE destination = " + SqlQuoting.toStringLiteral(OutboxTables.getDestination(table))
                    + " AND state <= " + OutboxRecord.State.WAITING.getCode() + " AND " + key + " IN "
                    + shardChanges.stream()
                            .map(change -> "'" + change.key() + "'")
                            .collect(Collectors.joining(",", "(", ")"));
            keys.addAll(context.session().queryList(sql, row -> RowKey.parse(new String(row.getBytes(1), US_ASCII))));
        });
        return keys;
    }

    /**
     * Passes chunks of the source's rows to {@code action}, or of {@code table} itself if {@code scansSource} is false.
     * Restarts if slot ownership changes meanwhile.
     */
    private void scanChunks(String table, boolean scansSource, Consumer<List<DerivedRowChange>> action) {
        // A client with no connection yet was not waited for when the table was registered.
        for (long epoch = outboxConnection.getStore().read().getEpoch();
                outboxConnection.getTopology().getEpoch() < epoch; ) {
            ParallelTasks.sleep(TOPOLOGY_POLL_MILLIS);
        }
        Topology before;
        do {
            before = outboxConnection.getTopology();
            TableRule rule = before.getTable(table);
            TableRule source = before.getTable(rule.requireDerivedTableSpec().source());
            for (Shard shard : before.getOwners()) {
                ChunkIterator chunks = new ChunkIterator(rule, source, scansSource ? source : rule, shard);
                for (List<DerivedRowChange> changes = chunks.nextChunk();
                        changes != null;
                        changes = chunks.nextChunk()) {
                    ParallelTasks.throwIfInterrupted();
                    action.accept(changes);
                }
            }
        } while (outboxConnection.getTopology().getLayoutEpoch() != before.getLayoutEpoch());
    }

    /** One shard's rows of one table, by ranges of its key. */
    private final class ChunkIterator {
        private final TableRule rule;
        private final TableRule source;
        private final TableRule scannedTable;
        private final Shard shard;
        private @Nullable RowKeySqlBuilder keys;
        private KeyRangeSplitter.@Nullable NumberedRange lastStep;

        ChunkIterator(TableRule rule, TableRule source, TableRule scannedTable, Shard shard) {
            this.rule = rule;
            this.source = source;
            this.scannedTable = scannedTable;
            this.shard = shard;
        }

        /** Null after the last range, or once the shard has lost its slots. */
        @Nullable
        List<DerivedRowChange> nextChunk() {
            List<List<DerivedRowChange>> found = new ArrayList<>();
            Retry.run(() -> {
                found.clear();
                outboxConnection.runInAutoCommit(() ->
                        outboxConnection.run(RoutingScope.of(shard.slots()), false, context -> {
                            if (context.getShard().name().equals(shard.name())) {
                                readChunk(context).ifPresent(found::add);
                            }
                        }));
            });
            return found.isEmpty() ? null : found.get(0);
        }

        private Optional<List<DerivedRowChange>> readChunk(OutboxSqlExecutor.ShardContext context) {
            String physical = shard.getPhysicalName(scannedTable.name());
            RowKeySqlBuilder scanKeys =
                    keys == null ? new RowKeySqlBuilder(DatabaseSchema.readTable(context.session(), physical)) : keys;
            keys = scanKeys;
            RowKeySqlBuilder derivedKeys = DerivedRowSql.of(context, rule).keys;
            return new KeyRangeSplitter(physical, scanKeys, CHUNK_SIZE, lastStep)
                    .next(context.session())
                    .map(step -> {
                        String sql = "SELECT " + derivedKeys.buildSelectSql() + ", " + buildSlotSql(source) + ", "
                                + buildSlotSql(rule) + " FROM " + SqlQuoting.quote(physical) + " "
                                + scanKeys.buildIndexHint() + " WHERE "
                                + step.range().toSql(scanKeys) + " AND "
                                + SqlQuoting.quote(rule.requireShardKey().column()) + " IS NOT NULL AND "
                                + shard.slots().buildContainsSql(buildSlotSql(scannedTable));
                        List<DerivedRowChange> changes =
                                context.session().queryList(sql, row -> DerivedRowChange.read(row, derivedKeys));
                        lastStep = step;
                        return changes;
                    });
        }
    }

    private static String buildSlotSql(TableRule table) {
        return table.requireShardKey()
                .type()
                .buildSlotSql(SqlQuoting.quote(table.requireShardKey().column()));
    }
}
