package io.ringshift.query.plan;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.List;

/**
 * The equalities that restrict the rows of a statement's tables. A row that fails a restriction cannot affect the result,
 * whatever the other tables contain.
 */
public record JoinGraph(List<Edge> edges, List<ConstantFilter> constantFilters) {
    static final JoinGraph EMPTY = new JoinGraph(List.of(), List.of());

    /** {@code isKey} marks a shard key or a unique key, of which a value matches few rows. */
    public record TableColumn(TableRef table, SchemaCatalog.Column column, boolean isKey) {
        /** Returns the column as SQL within the statement. */
        public String toSql() {
            return SqlQuoting.quote(table.getLabel()) + "." + SqlQuoting.quote(column.name());
        }
    }

    /**
     * Restricts {@code target} to the values of {@code source}. Both columns have the same {@link ComparisonType}.
     *
     * @param isNullAware whether it comes from {@code NOT IN}: the target's NULLs are needed too, and a NULL in the source
     *     cancels the restriction
     */
    public record Edge(TableColumn source, TableColumn target, boolean isNullAware) {}

    /** Restricts {@code column} to a list of {@link ConstantExpression constant expressions}. */
    public record ConstantFilter(TableColumn column, List<Span> values) {}
}
