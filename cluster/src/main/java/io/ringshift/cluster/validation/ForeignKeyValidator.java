package io.ringshift.cluster.validation;

import io.ringshift.mysql.ForeignKey;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Optional;

/**
 * Validates that foreign keys are shard-local: from a sharded table to another sharded table, or to a broadcast table.
 */
public final class ForeignKeyValidator {
    private ForeignKeyValidator() {}

    /** The foreign keys of a sharded table. */
    static List<ValidationIssue> checkOutgoing(Topology topology, ShardSchemaSnapshot catalog, TableRule child) {
        return catalog.schema().foreignKeys().stream()
                .filter(key -> key.child().equals(catalog.shard().getPhysicalName(child.name())))
                .flatMap(key ->
                        check(key, child.requireShardKey(), catalog.findRule(key.parent(), topology.getRingTables()))
                                .stream())
                .toList();
    }

    private static Optional<ValidationIssue> check(ForeignKey key, ShardKey childKey, Optional<TableRule> parent) {
        String subject = "The foreign key " + key.name() + " of " + key.child();
        if (parent.isEmpty()) {
            return Optional.of(ValidationIssue.blocksMove(
                    subject + " references " + key.parent() + ", which exists only on the home shard.",
                    "Register " + key.parent()
                            + " as sharded or broadcast if it is in this database, or drop the foreign key."));
        }
        if (key.setsNull() && key.columns().stream().anyMatch(childKey.column()::equalsIgnoreCase)) {
            return Optional.of(ValidationIssue.blocksMove(
                    subject + " can set the shard key " + childKey.column() + " to NULL, which has no slot.",
                    "Replace SET NULL with RESTRICT or CASCADE."));
        }
        ShardKey parentKey = parent.get().key();
        if (parentKey != null && parentKey.type() != childKey.type()) {
            return Optional.of(ValidationIssue.blocksMove(
                    subject + " references " + key.parent()
                            + ", whose shard key has another type, so related rows can be on different shards.",
                    "Shard both tables by the same key, or drop the foreign key."));
        }
        if (parentKey != null && key.hasColumnPair(childKey.column(), parentKey.column())) {
            return Optional.empty();
        }
        if (key.cascadesUpdate() && key.columns().stream().anyMatch(childKey.column()::equalsIgnoreCase)) {
            return Optional.of(ValidationIssue.blocksMove(
                    subject + " can change the shard key " + childKey.column() + " by a cascade.",
                    "Make it ON UPDATE RESTRICT."));
        }
        return parentKey == null
                ? Optional.empty()
                : Optional.of(new ValidationIssue(
                        ValidationIssue.Severity.INFORMATION,
                        subject + " does not guarantee that a row and its parent in " + key.parent()
                                + " have the same shard key.",
                        "A rebalance checks the rows, and fails if any differ."));
    }

    /** The foreign keys from {@code child} to sharded tables of the ring that do not pair the two shard keys. */
    static List<ForeignKey> findUnpaired(Topology topology, ShardSchemaSnapshot catalog, TableRule child) {
        return catalog.schema().foreignKeys().stream()
                .filter(key -> key.child().equals(catalog.shard().getPhysicalName(child.name())))
                .filter(key -> catalog.findRule(key.parent(), topology.getRingTables())
                        .filter(parent -> parent.isSharded()
                                && !key.hasColumnPair(
                                        child.requireShardKey().column(),
                                        parent.requireShardKey().column()))
                        .isPresent())
                .toList();
    }

    /** The foreign keys that point at a sharded table. */
    public static List<ValidationIssue> checkIncoming(
            Topology topology, ShardSchemaSnapshot catalog, TableRule parent) {
        return catalog.schema().foreignKeys().stream()
                .filter(key -> key.parent().equals(catalog.shard().getPhysicalName(parent.name())))
                .filter(key -> catalog.findRule(key.child(), topology.getRingTables())
                        .filter(TableRule::isSharded)
                        .isEmpty())
                .map(key -> ValidationIssue.blocksMove(
                        "The foreign key " + key.name() + " of " + key.child()
                                + ", which is not sharded, references the sharded table " + key.parent() + ".",
                        "Shard " + key.child() + " by the same key, or drop the foreign key."))
                .toList();
    }
}
