package io.ringshift.cluster.validation;

import io.ringshift.mysql.Index;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.ShardKey;
import java.util.List;

/** Validates that each unique key which no single shard can enforce has been accepted by name. */
public final class UniqueKeyValidator {
    private UniqueKeyValidator() {}

    /** The unique keys that hold within each shard only. The ids of an AUTO_INCREMENT column never collide. */
    static List<String> findPerShardKeys(TableDefinition table, ShardKey key) {
        return table.indexes().stream()
                .filter(index -> index.unique() && !index.covers(key.column()))
                .filter(index -> table.columns().stream()
                        .noneMatch(column -> column.autoIncrement() && index.covers(column.name())))
                .map(Index::name)
                .sorted()
                .toList();
    }

    public static List<ValidationIssue> check(TableDefinition table, ShardKey key, List<String> accepted) {
        return findPerShardKeys(table, key).stream()
                .filter(index -> accepted.stream().noneMatch(index::equalsIgnoreCase))
                .map(index -> ValidationIssue.blocksAdd(
                        "The unique key " + index + " of " + table.name() + " does not contain all of " + key.column()
                                + ", so two shards could each hold the same value.",
                        "Add " + key.column() + " to it, or accept that with 'table add ... --unique-per-shard " + index
                                + "'."))
                .toList();
    }

    /** Catches a mistyped name. */
    public static List<ValidationIssue> checkAcceptedNamesExist(TableDefinition table, List<String> accepted) {
        return accepted.stream()
                .filter(name -> table.indexes().stream()
                        .noneMatch(index -> index.unique() && index.name().equalsIgnoreCase(name)))
                .map(name -> ValidationIssue.blocksAdd(
                        "The table " + table.name() + " has no unique key " + name + ".",
                        "Pass --unique-per-shard the index name from SHOW CREATE TABLE, or PRIMARY."))
                .toList();
    }
}
