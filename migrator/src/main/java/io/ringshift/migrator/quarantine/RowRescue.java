package io.ringshift.migrator.quarantine;

import com.google.common.collect.Streams;
import com.google.common.graph.Traverser;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.checksum.ChecksumComparator;
import io.ringshift.connectors.mysql.checksum.ComparedTable;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.quarantine.QuarantinedRow.Reason;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.ForeignKey;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.replication.Row;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/**
 * Preserves rows on a shard that does not own them. Each row is committed to the {@link Quarantine} first, so a crash
 * loses none. It then moves on to its owner if it is known to be new, and not one that the owner has deleted.
 */
public final class RowRescue implements AutoCloseable {
    private static final int MAX_BUFFERED_CHARACTERS = 1 << 20;
    /** Replaces a job ID in the tag of a transaction that deletes misplaced rows. */
    private static final String TRANSACTION_TAG = "rescue";

    private final RingStore store;
    private final AdminConnectionPool adminPool;
    private final Topology topology;
    private final ShardTransaction transaction;
    private final Quarantine quarantine;
    private final OwnerWriter ownerWriter;
    private final Consumer<String> notices;
    private final AtomicLong restoredCount = new AtomicLong();

    private record Version(RowKey key, String rowId, String versionId) {}

    public RowRescue(
            RingStore store,
            AdminConnectionPool adminPool,
            Topology topology,
            ShardTransaction transaction,
            Consumer<String> notices) {
        this.store = store;
        this.adminPool = adminPool;
        this.topology = topology;
        this.transaction = transaction;
        this.notices = notices;
        this.quarantine = new Quarantine(adminPool, topology.getHomeShard());
        this.ownerWriter = new OwnerWriter(store, adminPool, topology, transaction);
    }

    /** For the runner of a job. */
    public static RowRescue forJob(RingStore store, RebalanceOwnership ownership, Consumer<String> notices) {
        return new RowRescue(
                store,
                ownership.getConnectionPool(),
                ownership.getTopology(),
                (shard, work) -> ownership.runFencedWrite(shard, session -> {
                    work.accept(session);
                    return true;
                }),
                notices);
    }

    /**
     * Preserves the rows of a stream's copy that its owner lacks or has with other values. They also stay in the copy.
     *
     * @param catchUp returns once the copy has all that the owner had committed; if it cannot, stale rows are quarantined
     * @param beforeRange runs for each range, with the keys of its unmatched rows, before those rows are quarantined
     */
    public void preserveCopy(
            ReplicationStream replicationStream,
            Predicate<String> tableFilter,
            Runnable catchUp,
            Consumer<Collection<RowKey>> beforeRange) {
        DatabaseSchema ownerSchema = Retry.get(() -> adminPool.call(replicationStream.from(), DatabaseSchema::read));
        for (ReplicatedTable table : listTablesParentsFirst(replicationStream.to(), topology.getRingTables())) {
            if (!replicationStream.includesTable(table)
                    || table.getRule().isDerived()
                    || !tableFilter.test(table.getName())) {
                continue;
            }
            Optional<TableDefinition> owned =
                    ownerSchema.find(replicationStream.from().getPhysicalName(table.getName()));
            Consumer<Collection<RowKey>> preserve = keys -> {
                beforeRange.accept(keys);
                preserveCopyRows(replicationStream, table, keys);
            };
            String filter = table.buildSlotFilter(replicationStream.slots());
            if (owned.isPresent()) {
                new ChecksumComparator(
                                table.getName(),
                                retainCommonColumns(table, owned.get()),
                                filter,
                                table.toComparedTable(adminPool, replicationStream.from()),
                                table.toComparedTable(adminPool, replicationStream.to()),
                                catchUp)
                        .forEachUnmatchedCopyRange(preserve);
            } else {
                table.forEachRange(adminPool, replicationStream.to(), range -> {
                    preserve.accept(findKeys(replicationStream.to(), table, range + " AND " + filter));
                    return true;
                });
            }
        }
    }

    /** Returns how many rows have been inserted on their owner so far. */
    public long getRestoredCount() {
        return restoredCount.get();
    }

    /** An abort must work after a schema change on one side, and then compares what both sides still have. */
    private static TableDefinition retainCommonColumns(ReplicatedTable table, TableDefinition owned) {
        TableDefinition copy = table.getDefinition();
        return new TableDefinition(
                copy.name(),
                copy.engine(),
                copy.columns().stream()
                        .filter(column -> table.getKeys().getColumns().contains(column)
                                || owned.findColumn(column.name())
                                        .filter(other -> other.getTypeFamily() == column.getTypeFamily())
                                        .isPresent())
                        .toList(),
                copy.indexes(),
                copy.estimatedRows(),
                copy.estimatedBytes(),
                copy.nextAutoIncrement());
    }

    private void preserveCopyRows(ReplicationStream replicationStream, ReplicatedTable table, Collection<RowKey> keys) {
        if (keys.isEmpty()) {
            return;
        }
        List<Version> versions = Retry.get(() -> adminPool.call(
                replicationStream.to(),
                session -> quarantineRows(session, replicationStream.to(), table, keys, Reason.DIFFERED)));
        for (Version version : versions) {
            if (table.getRule().isSharded() && quarantine.isExternalInsert(version.rowId(), version.versionId())) {
                restore(replicationStream.from(), table, version);
            }
        }
    }

    /**
     * Moves the rows on {@code shard} that belong to another shard, and returns the row count.
     *
     * @param allowedSlots the slots that the shard owns or keeps a copy of
     */
    public long moveMisplaced(Shard shard, SlotSet allowedSlots, Predicate<String> tableFilter) {
        AtomicLong movedCount = new AtomicLong();
        for (ReplicatedTable table : listTablesParentsFirst(shard, topology.getAllTables())) {
            List<Shard> holders = topology.getShardsForTable(table.getRule());
            // On any other shard, a table of the same name is not part of the registered table.
            boolean hasPartition =
                    holders.contains(shard) || (table.getRule().layout() == null && !allowedSlots.isEmpty());
            if (!table.getRule().isSharded() || !tableFilter.test(table.getName()) || !hasPartition) {
                continue;
            }
            String misplaced = " AND (" + buildHoldsSql(table, shard, allowedSlots) + ") IS FALSE";
            table.forEachRange(adminPool, shard, range -> {
                if (!findKeys(shard, table, range + misplaced).isEmpty()) {
                    for (Shard owner : holders) {
                        String condition = range + misplaced + " AND " + buildHoldsSql(table, owner, owner.slots());
                        movedCount.addAndGet(moveRows(shard, owner, table, condition));
                    }
                }
                return true;
            });
        }
        return movedCount.get();
    }

    /** Returns the condition for the rows that belong on {@code shard}, which holds {@code slots} of the ring. */
    public static String buildHoldsSql(ReplicatedTable table, Shard shard, SlotSet slots) {
        FixedShardingLayout layout = table.getRule().layout();
        if (layout == null) {
            return table.buildSlotFilter(slots);
        }
        String key = SqlQuoting.quote(table.getRule().requireShardKey().column());
        return layout.shards().contains(shard.name())
                ? "(" + layout.buildOwnershipSql(shard.name(), key) + ")"
                : "FALSE";
    }

    private int moveRows(Shard shard, Shard owner, ReplicatedTable table, String condition) {
        List<RowKey> keys = findKeys(shard, table, condition);
        if (keys.isEmpty()) {
            return 0;
        }
        String physical = shard.getPhysicalName(table.getName());
        adminPool.run(shard, JobMetadataTables::install);
        List<Version> versions = new ArrayList<>();
        transaction.run(shard, session -> {
            // A sync job that reads this shard must not replicate these deletes.
            JobMetadataTables.tagTransaction(session, TRANSACTION_TAG, shard.name());
            List<RowKey> locked = new ArrayList<>();
            for (String match : table.getKeys().buildMatchSql(keys)) {
                locked.addAll(table.getKeys().find(session, physical, match + " AND " + condition + " FOR UPDATE"));
            }
            requireSameLayout();
            Set<RowKey> differing = new ChecksumComparator(
                            table.getName(),
                            table.getDefinition(),
                            "TRUE",
                            table.toComparedTable(adminPool, owner),
                            new ComparedTable(shard.name(), physical, work -> work.accept(session)),
                            () -> {})
                    .findMismatches(locked, true);
            versions.clear();
            if (!table.getRule().isDerived()) {
                versions.addAll(quarantineRows(session, shard, table, differing, Reason.MISPLACED));
            }
            table.getKeys().delete(session, physical, locked, "TRUE");
            JobMetadataTables.deleteJobRows(session, TRANSACTION_TAG, shard.name());
        });
        versions.forEach(version -> restore(owner, table, version));
        return keys.size();
    }

    /** A rebalance that started meanwhile may have copied the locked rows to their shard on purpose. */
    private void requireSameLayout() {
        Topology current = store.read();
        if (current.getLayoutEpoch() != topology.getLayoutEpoch()
                || !findJobId(current).equals(findJobId(topology))) {
            throw RingshiftException.failed(
                    ErrorCode.CONCURRENT_CHANGE,
                    "A rebalance started or changed the layout while misplaced rows were being"
                            + " moved. Run the command again.");
        }
    }

    private static Optional<String> findJobId(Topology topology) {
        return Optional.ofNullable(topology.getJob()).map(RebalanceJob::id);
    }

    private List<RowKey> findKeys(Shard shard, ReplicatedTable table, String condition) {
        return Retry.get(() -> adminPool.call(
                shard, session -> table.getKeys().find(session, shard.getPhysicalName(table.getName()), condition)));
    }

    private List<Version> quarantineRows(
            AdminConnection session, Shard shard, ReplicatedTable table, Collection<RowKey> keys, Reason reason) {
        int[] keyIndexes = table.getKeys().getColumns().stream()
                .mapToInt(table.getColumns()::indexOf)
                .toArray();
        List<Version> versions = new ArrayList<>();
        List<QuarantinedRow> buffer = new ArrayList<>();
        for (String condition : table.getKeys().buildMatchSql(keys)) {
            String query = "SELECT " + table.getCodec().buildSelectList() + " FROM "
                    + SqlQuoting.quote(shard.getPhysicalName(table.getName())) + " WHERE " + condition;
            table.getCodec().stream(session, query, rows -> {
                long bufferedCharacters = 0;
                for (Row row = rows.next(); row != null; row = rows.next()) {
                    RowKey key = new RowKey(
                            IntStream.of(keyIndexes).mapToObj(row::getValue).toArray(byte[][]::new));
                    QuarantinedRow entry = QuarantinedRow.create(shard, table, key, reason, row, index -> true);
                    versions.add(new Version(key, entry.rowId(), entry.versionId()));
                    buffer.add(entry);
                    bufferedCharacters += entry.assignments().length();
                    if (bufferedCharacters > MAX_BUFFERED_CHARACTERS) {
                        flushBuffer(buffer);
                        bufferedCharacters = 0;
                    }
                }
                return true;
            });
            flushBuffer(buffer);
        }
        return versions;
    }

    private void flushBuffer(List<QuarantinedRow> buffer) {
        quarantine.addAll(buffer);
        buffer.clear();
    }

    private void restore(Shard owner, ReplicatedTable table, Version version) {
        if (quarantine
                .readAssignments(version.rowId(), version.versionId())
                .filter(assignments -> ownerWriter.tryInsert(owner, table, version.key(), assignments))
                .isPresent()) {
            quarantine.removeRestored(version.rowId(), version.versionId());
            restoredCount.incrementAndGet();
        }
    }

    /** Those of {@code rules} that {@code shard} has, each after the tables that its foreign keys refer to. */
    private List<ReplicatedTable> listTablesParentsFirst(Shard shard, List<TableRule> rules) {
        DatabaseSchema schema = Retry.get(() -> adminPool.call(shard, DatabaseSchema::read));
        Map<String, ReplicatedTable> tables = new LinkedHashMap<>();
        rules.stream()
                .filter(rule -> schema.find(shard.getPhysicalName(rule.name())).isPresent())
                .map(rule -> ReplicatedTable.of(rule, shard, schema))
                .forEach(table -> tables.put(table.getDefinition().name(), table));
        Iterable<String> order = Traverser.<String>forGraph(child -> schema.foreignKeys().stream()
                        .filter(key -> key.child().equals(child))
                        .map(ForeignKey::parent)
                        .toList())
                .depthFirstPostOrder(tables.keySet());
        return Streams.stream(order).map(tables::get).filter(Objects::nonNull).toList();
    }

    @Override
    public void close() {
        ownerWriter.close();
        if (restoredCount.get() > 0) {
            notices.accept(
                    "Rows that existed only on another shard were inserted on their owner: " + restoredCount + ".");
        }
    }
}
