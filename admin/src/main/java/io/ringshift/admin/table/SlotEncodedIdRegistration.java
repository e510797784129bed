package io.ringshift.admin.table;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotEncodedIdColumn;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.math.BigInteger;
import java.util.List;
import java.util.Optional;

/** Registers a column whose new values encode their row's slot. */
final class SlotEncodedIdRegistration implements QuiescedTopologyChange.Change {
    /** Leaves half of the value range to the ID generator. */
    private static final long MAX_FLOOR = Long.MAX_VALUE / 2;

    private final AdminConnectionPool adminPool;
    private final Topology topology;
    private final TableRule rule;
    private final String column;
    private long floor;

    private SlotEncodedIdRegistration(AdminConnectionPool adminPool, Topology topology, TableRule rule, String column) {
        this.adminPool = adminPool;
        this.topology = topology;
        this.rule = rule;
        this.column = column;
    }

    /**
     * Registering the column again raises the floor, if an external writer has stored a value that encodes the wrong
     * slot.
     */
    static Topology register(
            RingStore store, AdminConnectionPool adminPool, Topology topology, String table, String column) {
        TableRule rule = topology.getTable(table);
        String errorPrefix = "The column " + table + "." + column + " cannot encode the slot";
        TableDefinition definition = adminPool.call(
                topology.getHomeShard(),
                session -> DatabaseSchema.readTable(
                        session, topology.getHomeShard().getPhysicalName(table)));
        ValidationIssue.throwIfAny(
                ErrorCode.UNSUPPORTED_SCHEMA,
                errorPrefix + ".",
                check(rule, definition, column).stream().toList());
        SlotEncodedIdRegistration change = new SlotEncodedIdRegistration(
                adminPool, topology, rule, definition.getColumn(column).name());
        if (rule.slotId() != null
                && change.readMaxValue(rule.buildSlotMismatchSql(SqlQuoting::quote))
                                .signum()
                        == 0) {
            return topology;
        }
        change.requireApplicable(topology);
        return new QuiescedTopologyChange(store, adminPool).publish(topology, errorPrefix, change);
    }

    private static Optional<ValidationIssue> check(TableRule rule, TableDefinition table, String name) {
        SlotEncodedIdColumn existing = rule.slotId();
        if (existing != null && !existing.column().equalsIgnoreCase(name)) {
            return Optional.of(ValidationIssue.blocksAdd(
                    "The column " + existing.column() + " already encodes the slot.",
                    "A table can have only one such column."));
        }
        boolean isEligible = table.findColumn(name)
                .filter(column -> column.dataType().equals("bigint") && !column.isGenerated())
                .filter(column -> !column.name().equals(rule.requireShardKey().column()))
                .filter(column -> table.indexes().stream()
                        .anyMatch(index -> index.getColumnNames().get(0).equals(column.name())))
                .isPresent();
        return isEligible
                ? Optional.empty()
                : Optional.of(ValidationIssue.blocksAdd(
                        "It is not a BIGINT column, other than the shard key, that is the first column of an"
                                + " index.",
                        "Choose such a column."));
    }

    private BigInteger readMaxValue(String condition) {
        return adminPool
                .callInParallel(
                        topology.getRingShards(),
                        (session, shard) -> session.queryString("SELECT MAX(" + SqlQuoting.quote(column) + ") FROM "
                                        + SqlQuoting.quote(shard.getPhysicalName(rule.name())) + " WHERE "
                                        + condition)
                                .map(BigInteger::new)
                                .orElse(BigInteger.ZERO))
                .stream()
                .reduce(BigInteger.ZERO, BigInteger::max);
    }

    @Override
    public boolean isAppliedIn(Topology current) {
        return new SlotEncodedIdColumn(column, floor)
                .equals(current.getTable(rule.name()).slotId());
    }

    @Override
    public void requireApplicable(Topology current) {
        TableAdmin.requireNoJob(current, rule.name());
        if (!current.getTable(rule.name()).equals(rule)) {
            throw RingshiftException.refused(
                    ErrorCode.CONCURRENT_CHANGE,
                    "The table " + rule.name() + " was registered again concurrently. Try again.");
        }
    }

    @Override
    public void runWhileQuiesced() {
        BigInteger maxValue = readMaxValue("TRUE");
        if (maxValue.compareTo(BigInteger.valueOf(MAX_FLOOR)) > 0) {
            throw RingshiftException.refused(
                    ErrorCode.ID_EXHAUSTED,
                    "The column " + rule.name() + "." + column + " has reached " + maxValue
                            + ", which leaves too few values to encode the slot.");
        }
        floor = maxValue.longValue() + 1;
        AutoIncrementColumn autoIncrement = rule.autoId();
        if (autoIncrement != null && autoIncrement.column().equals(column)) {
            // The rows with the highest IDs may have been deleted, and their IDs must not be reused.
            for (Shard shard : topology.getRingShards()) {
                String table = shard.getPhysicalName(rule.name());
                floor = Math.max(
                        floor,
                        adminPool
                                .call(shard, session -> DatabaseSchema.readNextAutoIncrements(session, List.of(table)))
                                .getOrDefault(table, 0L));
            }
        }
    }

    @Override
    public void apply(TopologyBuilder draft) {
        draft.put(rule.withSlotId(new SlotEncodedIdColumn(column, floor)));
    }
}
