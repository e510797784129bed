package io.ringshift.migrator.row;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.checksum.ComparedTable;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.row.LargeRowLimiter;
import io.ringshift.connectors.mysql.row.RowCodec;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.KeyRange;
import io.ringshift.mysql.KeyRangeSplitter;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowSource;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;

/** A registered table as one shard defines it, with the SQL that selects its rows. */
public final class ReplicatedTable {
    private final TableRule rule;
    private final TableDefinition definition;
    private final RowKeySqlBuilder keys;
    private final RowCodec codec;

    private ReplicatedTable(TableRule rule, TableDefinition definition) {
        this.rule = rule;
        this.definition = definition;
        this.keys = new RowKeySqlBuilder(definition);
        this.codec = new RowCodec(definition.getWritableColumns(), true);
    }

    /** Returns every registered table, as defined in {@code schema} of {@code shard}. */
    public static List<ReplicatedTable> getAll(Topology topology, Shard shard, DatabaseSchema schema) {
        return topology.getRingTables().stream()
                .map(rule -> of(rule, shard, schema))
                .toList();
    }

    public static ReplicatedTable of(TableRule rule, Shard shard, DatabaseSchema schema) {
        return new ReplicatedTable(
                rule,
                schema.find(shard.getPhysicalName(rule.name()))
                        .filter(table -> table.findIdentityIndex().isPresent())
                        .orElseThrow(() -> RingshiftException.failed(
                                ErrorCode.TABLE_NOT_FOUND,
                                "Shard " + shard.name() + " has no table " + shard.getPhysicalName(rule.name())
                                        + " with a primary key. Restore it.")));
    }

    /** Returns the registered tables that exist on {@code shard}. */
    public static List<ReplicatedTable> findExisting(Topology topology, Shard shard, DatabaseSchema schema) {
        return topology.getRingTables().stream()
                .flatMap(
                        rule -> schema
                                .find(shard.getPhysicalName(rule.name()))
                                .map(table -> new ReplicatedTable(rule, table))
                                .stream())
                .toList();
    }

    /** Calls {@code work} with the condition of each range of the table on a shard, in order, while it returns true. */
    public void forEachRange(AdminConnectionPool adminPool, Shard shard, Predicate<String> work) {
        KeyRangeSplitter splitter = new KeyRangeSplitter(
                shard.getPhysicalName(getName()), keys, KeyRange.computeChunkRowCount(definition), null);
        do {
            ParallelTasks.throwIfInterrupted();
        } while (adminPool
                .call(shard, splitter::next)
                .filter(step -> work.test(step.range().toSql(keys)))
                .isPresent());
    }

    /** Streams to {@code consumer} the rows of {@code stream} that match {@code condition}. {@code undo} precedes a repeated read. */
    public <T> T readRows(
            AdminConnectionPool adminPool,
            ReplicationStream stream,
            String condition,
            Function<RowSource, T> consumer,
            Runnable undo) {
        String sql = "SELECT " + codec.buildSelectList() + " FROM "
                + SqlQuoting.quote(stream.from().getPhysicalName(getName())) + " " + keys.buildIndexHint() + " WHERE "
                + condition + " AND " + buildSlotFilter(stream.slots()) + " AND ";
        return LargeRowLimiter.read(
                getColumns(),
                guard -> adminPool.call(stream.from(), source -> codec.stream(source, sql + guard, consumer)),
                undo);
    }

    /** The table on a shard, as one side of a comparison. */
    public ComparedTable toComparedTable(AdminConnectionPool adminPool, Shard shard) {
        return new ComparedTable(shard.name(), shard.getPhysicalName(getName()), work -> adminPool.run(shard, work));
    }

    public String getName() {
        return rule.name();
    }

    public TableRule getRule() {
        return rule;
    }

    public TableDefinition getDefinition() {
        return definition;
    }

    public RowKeySqlBuilder getKeys() {
        return keys;
    }

    /** The columns of a {@link Row}. */
    public List<Column> getColumns() {
        return codec.getColumns();
    }

    /** The condition for the rows of {@code slots}; for a broadcast table, for all rows. */
    public String buildSlotFilter(SlotSet slots) {
        return buildSlotFilter(slots, "");
    }

    String buildSlotFilter(SlotSet slots, String qualifier) {
        return PhysicalTable.buildSlotFilter(rule.key(), slots, qualifier);
    }

    /** Whether a unique key has the driver's ID column but not the shard key, so that no single shard enforces it. */
    public boolean hasCrossShardUniqueId() {
        AutoIncrementColumn autoId = rule.autoId();
        return autoId != null
                && definition.indexes().stream()
                        .anyMatch(index -> index.unique()
                                && index.covers(autoId.column())
                                && !index.covers(rule.requireShardKey().column()));
    }

    public RowCodec getCodec() {
        return codec;
    }
}
