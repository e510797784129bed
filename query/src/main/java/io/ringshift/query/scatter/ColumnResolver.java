package io.ringshift.query.scatter;

import com.google.common.collect.Maps;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Resolves the identifiers of one query to columns of its tables or to aliases in its select list. */
final class ColumnResolver {
    private static final Set<String> DERIVED_TABLE_KEYWORDS = Set.of("SELECT", "TABLE", "VALUES", "JSON_TABLE");
    private static final Set<String> UNNAMED_COLUMN_SOURCES = Set.of("TABLE", "VALUES");

    final BoundStatement statement;
    final TokenizedStatement text;

    private final Map<TableRef, List<SchemaCatalog.Column>> tables;

    record ResolvedColumn(TableRef table, SchemaCatalog.Column column) {}

    ColumnResolver(BoundStatement statement, Map<TableRef, List<SchemaCatalog.Column>> tables) {
        this.statement = statement;
        this.text = statement.text();
        this.tables = tables;
    }

    static ColumnResolver outermost(BoundStatement statement, StatementPlan.Query query) {
        return new ColumnResolver(statement, Maps.filterKeys(query.columns(), TableRef::outermost));
    }

    ShardStatement copySpan(Span span) {
        return new SqlRewriter(statement).build(span);
    }

    /**
     * Returns the qualified identifier that starts at {@code index}, or null for a function call or any other token.
     */
    @Nullable
    Span findNameAt(int index) {
        int last = index;
        while (text.getToken(last + 1).is(".")) {
            last += 2;
        }
        return text.getToken(index).isName()
                        && text.getToken(last).isName()
                        && !text.getToken(index - 1).is(".")
                        && !text.getToken(last + 1).is("(")
                ? new Span(index, last + 1)
                : null;
    }

    /** Returns the columns that {@code span} can refer to; empty if it is not an identifier. */
    List<ResolvedColumn> findColumns(Span span) {
        List<ResolvedColumn> found = new ArrayList<>(1);
        if (span.equals(findNameAt(span.from()))) {
            SqlToken name = text.getToken(span.to() - 1);
            tables.forEach((table, columns) -> columns.stream()
                    .filter(column -> name.matchesName(column.name())
                            && (span.isSingle()
                                    || text.getToken(span.to() - 3).text().equals(table.getLabel())))
                    .forEach(column -> found.add(new ResolvedColumn(table, column))));
        }
        return found;
    }

    /** Returns the column that {@code span} refers to, or null unless exactly one matches. */
    @Nullable
    ResolvedColumn resolveColumn(Span span) {
        List<ResolvedColumn> found = findColumns(SelectStatement.unwrap(text, span));
        return found.size() == 1 ? found.get(0) : null;
    }

    boolean referencesColumn(Span span) {
        return text.anyMatch(span, i -> {
            Span name = findNameAt(i);
            return name != null && (!name.isSingle() || !findColumns(name).isEmpty());
        });
    }

    /** Returns the select-list expression whose label is {@code name}, or null. */
    @Nullable
    Span findAliasedExpression(SelectStatement select, Span name) {
        return findLabeledExpressions(select, name).findFirst().orElse(null);
    }

    private Stream<Span> findLabeledExpressions(SelectStatement select, Span name) {
        SqlToken token = text.getToken(name.from());
        return select.items().stream()
                .filter(item -> name.isSingle()
                        && (item.alias() != null
                                ? token.matchesName(item.alias())
                                : isColumnNamed(item.expression(), token)))
                .map(SelectStatement.Item::expression);
    }

    private boolean isColumnNamed(Span expression, SqlToken name) {
        return expression.equals(findNameAt(expression.from()))
                && name.matchesName(text.getToken(expression.to() - 1).text());
    }

    /**
     * Whether GROUP BY, HAVING or ORDER BY has a name that only the server can resolve: the label of several select-list
     * items, or a label that may also be a column of a derived table or one that USING merges.
     */
    boolean hasAmbiguousLabel(SelectStatement select) {
        return text.anyMatch(new Span(select.clauses().findKeywordIndex("GROUP"), text.size()), i -> {
            Span name = findNameAt(i);
            List<Span> labeled = name == null
                    ? List.of()
                    : findLabeledExpressions(select, name).toList();
            if (name == null || labeled.isEmpty()) {
                return false;
            }
            // In a whole ORDER BY term, a label takes precedence over any column.
            return labeled.stream().map(this::copySpan).distinct().count() > 1
                    || (select.orderBy().stream()
                                    .noneMatch(order -> order.expression().equals(name))
                            && mayBeOtherColumn(select, name, labeled.get(0)));
        });
    }

    /** Whether {@code name} may be a column that {@link #resolveColumn} cannot find, and that differs from {@code labeled}. */
    private boolean mayBeOtherColumn(SelectStatement select, Span name, Span labeled) {
        List<ResolvedColumn> found = findColumns(name);
        if (!isColumnNamed(labeled, text.getToken(name.from()))) {
            return found.size() > 1 || mayBeDerivedColumn(select, name);
        }
        // The column that an outer join merges is that of its preserved side.
        Span from = select.clauses().getBody("FROM");
        return !labeled.isSingle()
                && found.size() > 1
                && text.anyMatch(
                        from,
                        i -> text.getToken(i).is("RIGHT")
                                || (text.getToken(i).is("LEFT") && !found.get(0).equals(resolveColumn(labeled))));
    }

    /** Whether the unqualified {@code name} may be a column of a derived table or of {@code JSON_TABLE}. */
    boolean mayBeDerivedColumn(SelectStatement select, Span name) {
        return hasDerivedTable(select)
                && text.anyMatch(
                        select.clauses().getBody("FROM"),
                        i -> text.getToken(i)
                                        .matchesName(text.getToken(name.from()).text())
                                || text.getToken(i).isAnyOf(UNNAMED_COLUMN_SOURCES)
                                || (text.getToken(i).is("*")
                                        && !text.getToken(i - 1).is("(")));
    }

    private boolean hasDerivedTable(SelectStatement select) {
        return text.anyMatch(
                select.clauses().getBody("FROM"), i -> text.getToken(i).isAnyOf(DERIVED_TABLE_KEYWORDS));
    }

    /**
     * Returns whether the identifier at {@code index} may refer to a select-list item other than the column of that
     * name.
     */
    boolean isAliasAt(SelectStatement select, int index) {
        Span name = findNameAt(index);
        Span expression = name == null ? null : findAliasedExpression(select, name);
        return expression != null
                && !(findColumns(new Span(index, index + 1)).size() == 1
                        && findColumns(new Span(index, index + 1)).equals(findColumns(expression)));
    }

    /**
     * Returns the zero-based select-list index of a positional GROUP BY or ORDER BY term, or a negative number for
     * other terms.
     */
    int getSelectListIndex(Span term) {
        Object value = statement.getValue(term);
        // Connector/J writes a parameter into the text, where "1." and "1e0" are constants.
        String literalText = text.getToken(term.from()).kind() == SqlToken.Kind.NUMBER
                ? text.getToken(term.from()).text()
                : value.toString();
        return value instanceof Number number && literalText.matches("\\d+") ? number.intValue() - 1 : -1;
    }

    /**
     * Returns the expression that the ORDER BY {@code term} sorts by, or null for a position that cannot be resolved.
     */
    @Nullable
    Span resolveOrderTerm(SelectStatement select, Span term) {
        int position = getSelectListIndex(term);
        if (position >= 0) {
            return position < select.items().size() && !select.hasStar()
                    ? select.items().get(position).expression()
                    : null;
        }
        return Objects.requireNonNullElse(findAliasedExpression(select, term), term);
    }

    /** Returns the expression that the GROUP BY {@code term} groups by. A column takes precedence over an alias. */
    @Nullable
    Span resolveGroupTerm(SelectStatement select, Span term) {
        return resolveColumn(term) != null ? term : resolveOrderTerm(select, term);
    }

    /**
     * Resolves an unqualified ORDER BY identifier to a column that the select list includes through {@code table.*}, or
     * returns null.
     */
    @Nullable
    ResolvedColumn findStarColumnByName(SelectStatement select, Span name) {
        return findColumns(name).stream()
                .filter(found -> name.isSingle()
                        && found.column().visible()
                        && select.items().stream()
                                .anyMatch(item -> isStarOf(item, found.table().getLabel())))
                .findFirst()
                .orElse(null);
    }

    /** Whether {@code item} is {@code label.*}, and {@code column} is a visible column of that table. */
    boolean selectsThroughStar(SelectStatement.Item item, String label, String column) {
        return isStarOf(item, label)
                && tables.entrySet().stream()
                        .filter(table -> table.getKey().getLabel().equals(label))
                        .flatMap(table -> table.getValue().stream())
                        .anyMatch(found -> found.visible() && found.name().equalsIgnoreCase(column));
    }

    private boolean isStarOf(SelectStatement.Item item, String label) {
        int last = item.expression().to() - 1;
        return text.getToken(last).is("*")
                && text.getToken(last - 1).is(".")
                && text.getToken(last - 2).text().equals(label);
    }

    /** The column at a position of {@code SELECT * FROM table}. */
    @Nullable
    ResolvedColumn findStarColumnAt(SelectStatement select, int position) {
        if (tables.size() != 1 || select.items().size() != 1 || !select.hasStar() || hasDerivedTable(select)) {
            return null;
        }
        return tables.entrySet().stream()
                .flatMap(table -> table.getValue().stream()
                        .filter(SchemaCatalog.Column::visible)
                        .map(column -> new ResolvedColumn(table.getKey(), column)))
                .skip(position)
                .findFirst()
                .orElse(null);
    }
}
