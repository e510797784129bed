package io.ringshift.query.plan;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.sql.TableRef;
import io.ringshift.ring.TableRule;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A table that a {@link CoordinatedWrite} writes.
 *
 * @param rule null for an unregistered table
 * @param columns empty if they are unknown
 */
public record WriteTable(TableRef ref, @Nullable TableRule rule, List<SchemaCatalog.Column> columns) {
    public static WriteTable of(TableRef ref, TableResolver tables) {
        return new WriteTable(ref, tables.findRule(ref), tables.getColumns(ref.database(), ref.name()));
    }

    public SchemaCatalog.@Nullable Column findColumn(String name) {
        return columns.stream()
                .filter(column -> column.name().equalsIgnoreCase(name))
                .findFirst()
                .orElse(null);
    }

    public List<String> getVisibleColumnNames() {
        return columns.stream()
                .filter(SchemaCatalog.Column::visible)
                .map(SchemaCatalog.Column::name)
                .toList();
    }

    public boolean isSharded() {
        return rule != null && rule.isSharded();
    }

    public boolean isShardKey(String column) {
        return rule != null
                && rule.isSharded()
                && rule.requireShardKey().column().equalsIgnoreCase(column);
    }

    /** Whether the driver must know the column's value to write a row: the shard key, or an ID that it generates or routes by. */
    public boolean isRoutingColumn(String column) {
        return isShardKey(column)
                || (rule != null
                        && rule.autoId() != null
                        && rule.autoId().column().equalsIgnoreCase(column))
                || (rule != null
                        && rule.slotId() != null
                        && rule.slotId().column().equalsIgnoreCase(column));
    }

    /** Returns the columns that identify a row on all shards: first the shard key, if there is one, then the primary key. */
    public List<SchemaCatalog.Column> getIdentityColumns() {
        return Stream.concat(
                        columns.stream().filter(column -> isShardKey(column.name())),
                        columns.stream().filter(SchemaCatalog.Column::primaryKey))
                .distinct()
                .toList();
    }

    /** Whether the primary key consists of the ID that the driver generates. */
    public boolean hasIdAsPrimaryKey() {
        return rule != null
                && rule.autoId() != null
                && columns.stream().allMatch(column -> column.primaryKey() == column.autoIncrement());
    }

    /** Returns the table's name with its alias, as SQL. */
    public String getReferenceSql() {
        return SqlQuoting.quote(ref.name()) + (ref.alias() == null ? "" : " AS " + SqlQuoting.quote(ref.alias()));
    }

    public String getColumnSql(String column) {
        return SqlQuoting.quote(ref.getLabel()) + "." + SqlQuoting.quote(column);
    }
}
