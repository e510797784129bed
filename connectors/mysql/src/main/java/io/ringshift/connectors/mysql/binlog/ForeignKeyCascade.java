package io.ringshift.connectors.mysql.binlog;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import com.google.common.graph.Traverser;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.ForeignKey;
import io.ringshift.mysql.TableDefinition;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What InnoDB may change, without logging it, when a row of a parent table is deleted or its key is changed.
 *
 * @param parentColumns the positions of the referenced columns
 * @param affectedTables the tables whose rows may change
 */
public record ForeignKeyCascade(ForeignKey key, List<Integer> parentColumns, Set<String> affectedTables) {
    /** Returns the cascades that reach any of {@code tables}, by the parent table that triggers them. */
    public static Map<String, List<ForeignKeyCascade>> findByParent(DatabaseSchema schema, Set<String> tables) {
        List<ForeignKey> keys =
                schema.foreignKeys().stream().filter(ForeignKey::cascades).toList();
        ListMultimap<String, String> children =
                Multimaps.transformValues(Multimaps.index(keys, ForeignKey::parent), ForeignKey::child);
        Map<String, List<ForeignKeyCascade>> cascades = new HashMap<>();
        for (ForeignKey key : keys) {
            Set<String> affectedTables = ImmutableSet.copyOf(
                    Traverser.<String>forGraph(children::get).breadthFirst(key.child()));
            TableDefinition parent = schema.find(key.parent()).orElse(null);
            if (parent != null && !Collections.disjoint(affectedTables, tables)) {
                List<Integer> columns = key.parentColumns().stream()
                        .map(name -> parent.columns().indexOf(parent.getColumn(name)))
                        .toList();
                cascades.computeIfAbsent(key.parent(), name -> new ArrayList<>())
                        .add(new ForeignKeyCascade(key, columns, affectedTables));
            }
        }
        return cascades;
    }

    public boolean isTriggeredBy(RowImage before, @Nullable RowImage after) {
        if (after == null) {
            return key.cascadesDelete();
        }
        return key.cascadesUpdate()
                && parentColumns.stream()
                        .anyMatch(column -> after.hasColumn(column)
                                && !(before.hasColumn(column)
                                        && Arrays.equals(before.getValue(column), after.getValue(column))));
    }
}
