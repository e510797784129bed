package io.ringshift.query.plan;

import io.ringshift.query.sql.JoinTree;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One entry of a FROM clause, and what {@link ShardKeyAnalyzer} has found out about its shard key. */
final class TableSource {
    final JoinTree.Leaf leaf;
    final QueryBlock block;
    /** Empty if they are unknown, as for a derived table. */
    final List<SchemaCatalog.Column> columns;

    final List<TableSource> sameKeySources = new ArrayList<>();

    /** Null unless the table is sharded. */
    @Nullable
    TableRule rule;

    ShardKeyAnalyzer.@Nullable KeyConstraint constraint;
    ShardKeyAnalyzer.@Nullable KeyConstraint slotIdConstraint;
    ShardKeyAnalyzer.@Nullable KeyConstraint indexConstraint;

    /** Whether it is on the optional side of an outer join. */
    boolean optional;

    /** A column of a source, by the name that the statement uses. */
    record ColumnRef(TableSource source, String name) {}

    TableSource(JoinTree.Leaf leaf, QueryBlock block, List<SchemaCatalog.Column> columns) {
        this.leaf = leaf;
        this.block = block;
        this.columns = columns;
    }

    boolean hasKnownColumns() {
        return !columns.isEmpty();
    }

    SchemaCatalog.@Nullable Column findColumn(String name) {
        return columns.stream()
                .filter(column -> column.name().equalsIgnoreCase(name))
                .findFirst()
                .orElse(null);
    }

    boolean hasColumn(String name) {
        return findColumn(name) != null;
    }
}
