package io.ringshift.migrator.preflight;

import io.ringshift.cluster.validation.ShardKeyValueValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.ForeignKey;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Checks the rows of one shard: each must have a slot, and the same shard key as its parent rows. A reported problem
 * names the row and the remedy. Thread-safe.
 */
public final class RowIntegrityCheck {
    private final Map<String, ReplicatedTable> tables = new LinkedHashMap<>();
    private final List<UnpairedForeignKey> unpairedForeignKeys = new ArrayList<>();

    /** A foreign key between sharded tables whose columns do not pair their shard keys. */
    record UnpairedForeignKey(ForeignKey foreignKey, ReplicatedTable child, ReplicatedTable parent) {
        /** Whether the row {@code c} has a parent on its shard whose shard key compares to its own by {@code operator}. */
        String getParentExistsSql(String operator) {
            String joinCondition = IntStream.range(0, foreignKey.columns().size())
                    .mapToObj(i ->
                            "p." + SqlQuoting.quote(foreignKey.parentColumns().get(i)) + " = c."
                                    + SqlQuoting.quote(foreignKey.columns().get(i)))
                    .collect(Collectors.joining(" AND "));
            return "EXISTS (SELECT 1 FROM " + SqlQuoting.quote(foreignKey.parent()) + " p WHERE " + joinCondition
                    + " AND " + buildKeySql(parent, "p.") + " " + operator + " " + buildKeySql(child, "c.") + ")";
        }

        /** Returns the shard key of {@code table} in a form that compares as the driver hashes it. */
        static String buildKeySql(ReplicatedTable table, String qualifier) {
            ShardKey key = table.getRule().requireShardKey();
            return key.type().toComparableSql(qualifier + SqlQuoting.quote(key.column()));
        }
    }

    /** {@code schema} is that of {@code shard}, which has every sharded table. */
    public RowIntegrityCheck(Topology topology, Shard shard, DatabaseSchema schema) {
        Map<String, ReplicatedTable> byPhysicalName = new HashMap<>();
        for (TableRule rule : topology.getRingTables()) {
            if (rule.isSharded()) {
                ReplicatedTable table = ReplicatedTable.of(rule, shard, schema);
                tables.put(rule.name(), table);
                byPhysicalName.put(table.getDefinition().name(), table);
            }
        }
        for (ForeignKey key : schema.foreignKeys()) {
            ReplicatedTable child = byPhysicalName.get(key.child());
            ReplicatedTable parent = byPhysicalName.get(key.parent());
            if (child != null
                    && parent != null
                    && !key.hasColumnPair(
                            child.getRule().requireShardKey().column(),
                            parent.getRule().requireShardKey().column())) {
                unpairedForeignKeys.add(new UnpairedForeignKey(key, child, parent));
            }
        }
    }

    List<UnpairedForeignKey> getUnpairedForeignKeys() {
        return unpairedForeignKeys;
    }

    /**
     * Returns the logical names of the tables in which a new row could reference a parent with another shard key, or
     * have an ID that encodes another slot.
     */
    public Set<String> getTablesToValidate() {
        return Stream.concat(
                        unpairedForeignKeys.stream().map(UnpairedForeignKey::child),
                        tables.values().stream().filter(table -> table.getRule().slotId() != null))
                .map(ReplicatedTable::getName)
                .collect(Collectors.toUnmodifiableSet());
    }

    /** The first problem in any sharded table. It may read all of them. */
    public Optional<String> findProblem(AdminConnection session) {
        return findIssues(session).findFirst().map(ValidationIssue::toString);
    }

    /** Returns the first problem among {@code rows}. {@code table} is a logical name. */
    public Optional<String> findProblem(AdminConnection session, String table, Collection<RowKey> rows) {
        return Stream.ofNullable(tables.get(table))
                .flatMap(sharded -> sharded.getKeys().buildMatchSql(rows).stream()
                        .flatMap(condition -> findIssues(session, sharded, condition)))
                .findFirst()
                .map(ValidationIssue::toString);
    }

    Stream<ValidationIssue> findIssues(AdminConnection session) {
        return tables.values().stream().flatMap(table -> findIssues(session, table, "TRUE"));
    }

    private Stream<ValidationIssue> findIssues(AdminConnection session, ReplicatedTable table, String condition) {
        return Stream.concat(
                ShardKeyValueValidator.check(
                        session, table.getDefinition(), table.getRule().requireShardKey(), condition)
                        .or(() -> ShardKeyValueValidator.checkSlotId(
                                session, table.getDefinition(), table.getRule(), condition))
                        .stream(),
                unpairedForeignKeys.stream()
                        .filter(unpairedKey -> unpairedKey.child().getName().equals(table.getName()))
                        .flatMap(unpairedKey -> findParentKeyMismatch(session, unpairedKey, condition).stream()));
    }

    private static Optional<ValidationIssue> findParentKeyMismatch(
            AdminConnection session, UnpairedForeignKey unpairedKey, String condition) {
        ForeignKey key = unpairedKey.foreignKey();
        RowKeySqlBuilder rows = unpairedKey.child().getKeys();
        return session.queryFirst(
                        "SELECT " + rows.buildSelectSql() + " FROM " + SqlQuoting.quote(key.child()) + " c WHERE "
                                + condition + " AND " + unpairedKey.getParentExistsSql("<>") + " LIMIT 1",
                        rows::read)
                .map(row -> ValidationIssue.blocksMove(
                        "The row " + rows.formatKey(row) + " of " + key.child() + " references, by the foreign key "
                                + key.name() + ", a row of " + key.parent()
                                + " with a different shard key, so a rebalance could put them on different shards.",
                        "Correct every such row, or drop the foreign key."));
    }
}
