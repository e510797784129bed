package io.ringshift.migrator.homeshard;

import com.google.common.collect.Maps;
import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.checksum.ChecksumComparator;
import io.ringshift.migrator.backup.SyncBackupTable;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.migrator.row.TableReplicator;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.outbox.ChangeCaptureTriggers;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.verify.RangeComparator;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/** Copies the home shard's unsharded objects to the new home shard. */
final class UnshardedObjectCopier {
    private static final int MAX_PASSES = 5;
    /**
     * A comparison reports a limited number of rows per range, so a range with at least this many differences is
     * compared again.
     */
    private static final int RECOMPARE_ROW_THRESHOLD = 10_000;

    private final AdminConnectionPool adminPool;
    private final UnshardedObjects objects;
    private final AdminConnection writer;
    private final ReplicationStream unshardedStream;
    private final ReplicationStream broadcastStream;
    private final List<ReplicatedTable> unshardedTables;
    private final List<ReplicatedTable> broadcastTables;
    private final List<TableSchemaCopier> tablesWithTriggersOrForeignKeys;

    UnshardedObjectCopier(AdminConnectionPool adminPool, UnshardedObjects objects, AdminConnection writer) {
        Topology topology = objects.topology();
        this.adminPool = adminPool;
        this.objects = objects;
        this.writer = writer;
        this.broadcastStream = ReplicationStream.broadcastOnly(topology.getHomeShard(), objects.target());
        this.unshardedStream = ReplicationStream.broadcastOnly(
                UnshardedObjects.withoutSuffix(broadcastStream.from()),
                UnshardedObjects.withoutSuffix(broadcastStream.to()));
        Topology unshardedTopology = Topology.initial()
                .next(draft -> objects.unregisteredTables().forEach(table -> draft.put(TableRule.broadcast(table))));
        this.unshardedTables = ReplicatedTable.getAll(unshardedTopology, unshardedStream.from(), objects.schema());
        this.broadcastTables = ReplicatedTable.getAll(topology, broadcastStream.from(), objects.schema()).stream()
                .filter(table -> !table.getRule().isSharded())
                .toList();
        this.tablesWithTriggersOrForeignKeys = adminPool.call(
                unshardedStream.from(),
                home -> objects.tablesWithTriggersOrForeignKeys().stream()
                        .map(table -> TableSchemaCopier.readUnsharded(home, unshardedStream.from(), table))
                        .toList());
    }

    /** Does all that can be done while applications run. */
    void prepare() {
        for (ReplicatedTable table : unshardedTables) {
            TableSchemaCopier ddl = adminPool.call(
                    unshardedStream.from(),
                    home -> TableSchemaCopier.read(home, unshardedStream.from(), table.getRule()));
            ddl.createForLoading(writer, unshardedStream.to());
            table.forEachRange(adminPool, unshardedStream.from(), range -> {
                writeInTransaction(table, replicator -> replicator.refreshWhere(range));
                return true;
            });
            ddl.addDeferredObjects(writer, unshardedStream.to());
        }
        StoredProgram.createAll(writer, objects.programs());
        unshardedTables.forEach(this::repair);
        copySyncState();
    }

    /** Makes the copies equal to the originals, which no client is writing. */
    void finish() {
        if (!getColumnsByTable(adminPool.call(unshardedStream.from(), DatabaseSchema::read))
                .equals(getColumnsByTable(objects.schema()))) {
            throw RingshiftException.refused(
                    ErrorCode.CONCURRENT_CHANGE,
                    "A table on the home shard was created, altered or dropped during the copy. Try again.");
        }
        for (ReplicatedTable table : unshardedTables) {
            for (int pass = 1; !repair(table); pass++) {
                if (pass == MAX_PASSES) {
                    throw RingshiftException.refused(
                            ErrorCode.EXTERNAL_WRITER,
                            "The table " + table.getName()
                                    + " is being written while all clients are buffering their queries. Stop the writer"
                                    + " that bypasses the driver, or raise --budget.");
                }
            }
        }
        for (ReplicatedTable table : broadcastTables) {
            // Applications read these copies, so this command must not write to them.
            forEachDifference(createComparator(broadcastStream, table), rows -> {
                throw RingshiftException.refused(
                        ErrorCode.VERIFICATION_FAILED,
                        "The copy of the broadcast table " + table.getName() + " on shard "
                                + broadcastStream.to().name()
                                + " differs from the home shard's. Run 'verify --repair' first.");
            });
        }
        copyAutoIncrements();
        tablesWithTriggersOrForeignKeys.forEach(table -> table.addDeferredObjects(writer, unshardedStream.to()));
        ChangeCaptureTriggers.reconcile(writer, objects.target(), objects.buildNextTopology());
        copySyncState();
    }

    /**
     * Copies the sync jobs' backups, and makes the write blocks on the copied tables equal to the home shard's. The
     * blocks admit {@code writer}, so they can exist before the last repair.
     */
    private void copySyncState() {
        SyncBackupTable.copyBackups(adminPool, unshardedStream.from(), writer);
        Map<String, TriggerDefinition> missingBlocks = new LinkedHashMap<>();
        adminPool.call(unshardedStream.from(), this::readWriteBlocks).stream()
                .map(block -> block.copyWriteBlock(block.table()))
                .forEach(block -> missingBlocks.put(block.name(), block));
        for (TriggerDefinition block : readWriteBlocks(writer)) {
            if (missingBlocks.remove(block.name()) == null) {
                writer.update("DROP /* ringshift */ TRIGGER " + SqlQuoting.quote(block.name()));
            }
        }
        missingBlocks.values().forEach(block -> block.create(writer));
    }

    private List<TriggerDefinition> readWriteBlocks(AdminConnection session) {
        return TriggerDefinition.readWriteBlocks(session).stream()
                .filter(block -> objects.unregisteredTables().contains(block.table()))
                .toList();
    }

    private static Map<String, List<Column>> getColumnsByTable(DatabaseSchema schema) {
        return Maps.transformValues(schema.tables(), TableDefinition::columns);
    }

    /** Copies the rows that differ again, and returns whether the tables are equal after that. */
    private boolean repair(ReplicatedTable table) {
        ChecksumComparator comparator = createComparator(unshardedStream, table);
        List<Boolean> repairResults = new ArrayList<>();
        forEachDifference(comparator, rows -> {
            writeInTransaction(table, replicator -> replicator.refreshRows(rows));
            repairResults.add(rows.size() < RECOMPARE_ROW_THRESHOLD
                    && comparator.findMismatches(rows, true).isEmpty());
        });
        return !repairResults.contains(false);
    }

    private ChecksumComparator createComparator(ReplicationStream stream, ReplicatedTable table) {
        return new ChecksumComparator(
                table.getName(),
                table.getDefinition(),
                "TRUE",
                table.toComparedTable(adminPool, stream.from()),
                table.toComparedTable(adminPool, stream.to()),
                () -> {});
    }

    private static void forEachDifference(ChecksumComparator comparator, Consumer<Set<RowKey>> action) {
        RangeComparator.Scan<RowKey> scan = comparator.startScan();
        for (boolean hasMore = true; hasMore; ) {
            hasMore = scan.compareNextRanges(range -> {
                if (!range.mismatchedKeys().isEmpty()) {
                    action.accept(range.mismatchedKeys());
                }
            });
        }
    }

    private void writeInTransaction(ReplicatedTable table, Consumer<TableReplicator> work) {
        writer.runInTransaction(() -> {
            work.accept(new TableReplicator(adminPool, unshardedStream, table, writer));
            return true;
        });
    }

    /** The highest rows may have been deleted, and their ids must not be generated again. */
    private void copyAutoIncrements() {
        Map<String, String> names = new HashMap<>();
        unshardedTables.forEach(table -> names.put(table.getName(), table.getName()));
        broadcastTables.forEach(table -> names.put(
                broadcastStream.from().getPhysicalName(table.getName()),
                broadcastStream.to().getPhysicalName(table.getName())));
        Map<String, Long> targetAutoIncrements =
                DatabaseSchema.readNextAutoIncrements(writer, List.copyOf(names.values()));
        Map<String, Long> homeAutoIncrements = adminPool.call(
                unshardedStream.from(),
                home -> DatabaseSchema.readNextAutoIncrements(home, List.copyOf(names.keySet())));
        homeAutoIncrements.forEach((table, next) -> {
            String copy = names.getOrDefault(table, table);
            if (next > Math.max(1, targetAutoIncrements.getOrDefault(copy, 0L))) {
                writer.update("ALTER /* ringshift */ TABLE " + SqlQuoting.quote(copy) + " AUTO_INCREMENT = " + next);
            }
        });
    }

    /**
     * Removes the triggers and foreign keys again: triggers would fire during the next attempt's repairs, and a
     * broadcast copy has no foreign keys.
     */
    void undoFinish() {
        tablesWithTriggersOrForeignKeys.forEach(
                table -> table.dropForeignKeysAndTriggers(writer, unshardedStream.to()));
        ChangeCaptureTriggers.reconcile(writer, objects.target(), objects.topology());
    }
}
