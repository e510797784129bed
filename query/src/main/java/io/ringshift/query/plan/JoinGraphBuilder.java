package io.ringshift.query.plan;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.JoinGraph.TableColumn;
import io.ringshift.query.plan.TableSource.ColumnRef;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.Conditions;
import io.ringshift.query.sql.ConstantExpression;
import io.ringshift.query.sql.JoinTree;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Builds the {@link JoinGraph} while {@link ShardKeyAnalyzer} visits the query blocks, each before its subqueries.
 *
 * <ol>
 *   <li>An equality restricts those of its columns whose tables the condition binds.
 *   <li>If WHERE rejects the NULL rows of an outer join, the join's equalities bind both of its sides.
 *   <li>An {@code EXISTS} or {@code IN} subquery that must be true is a join with the tables that its predicate binds.
 *   <li>A column of a derived table is resolved to the table column that it selects.
 * </ol>
 */
final class JoinGraphBuilder {
    private final TokenizedStatement text;
    private final TableResolver tables;
    private final Conditions conditions;
    private final List<Equality> equalities = new ArrayList<>();
    private final List<Constants> constants = new ArrayList<>();
    private final List<InSubquery> inSubqueries = new ArrayList<>();

    /** By the token index of the block's verb. */
    private final Map<Integer, QueryBlock> blocks = new HashMap<>();

    /** The outer tables that a subquery's WHERE binds, by the token index of its verb. */
    private final Map<Integer, List<TableSource>> semiJoinSources = new HashMap<>();

    private record Equality(ColumnRef first, ColumnRef second, List<TableSource> bound) {}

    private record Constants(ColumnRef column, List<Span> values) {}

    private record InSubquery(ColumnRef operand, Span query, boolean isNegated, boolean bindsOperand) {}

    /** {@code isRestrictable} is false if removing the table's rows by this column could change rows with other values. */
    private record BaseColumn(TableSource source, TableColumn column, boolean isRestrictable) {}

    JoinGraphBuilder(TokenizedStatement text, TableResolver tables) {
        this.text = text;
        this.tables = tables;
        this.conditions = new Conditions(text);
    }

    /** Adds the WHERE of {@code block}, whose joins have been added. */
    void addBlock(QueryBlock block) {
        blocks.put(block.clauses.start(), block);
        List<TableSource> bound = new ArrayList<>(block.sources);
        if (semiJoinSources.containsKey(block.clauses.start()) && !hasGrouping(block)) {
            bound.addAll(semiJoinSources.get(block.clauses.start()));
        }
        int joinEqualityCount = equalities.size();
        Set<TableSource> nullRejected = addCondition(block, block.clauses.getBody("WHERE"), block.sources, bound);
        // From the outermost join inwards, because each converted join rejects the NULL rows of those inside it.
        for (int i = joinEqualityCount - 1; i >= 0 && isJoinOf(block, equalities.get(i)); i--) {
            Equality equality = equalities.get(i);
            if (!Collections.disjoint(equality.bound(), nullRejected)) {
                equalities.set(i, new Equality(equality.first(), equality.second(), block.sources));
                Stream.of(equality.first().source(), equality.second().source())
                        .filter(block.sources::contains)
                        .forEach(nullRejected::add);
            }
        }
    }

    private static boolean isJoinOf(QueryBlock block, Equality equality) {
        return block.sources.containsAll(equality.bound());
    }

    /** Adds a condition that binds {@code bound}, and returns the tables whose NULL rows it is known to reject. */
    Set<TableSource> addCondition(
            QueryBlock block, Span condition, List<TableSource> visible, List<TableSource> bound) {
        Set<TableSource> nullRejected = new HashSet<>();
        for (Span conjunct : block.clauses.splitConjuncts(condition)) {
            addSubqueryPredicate(block, conjunct, visible, bound);
            for (Conditions.Equality equality : conditions.findEqualities(conjunct)) {
                ColumnRef column = block.resolveColumn(equality.operand(), visible);
                List<Span> values = equality.candidates();
                if (column == null || values.isEmpty() || !bound.contains(column.source())) {
                    continue;
                }
                ColumnRef other = values.size() == 1 ? block.resolveColumn(values.get(0), visible) : null;
                if (values.stream().allMatch(value -> ConstantExpression.isSupported(text, value))) {
                    constants.add(new Constants(column, values));
                    nullRejected.add(column.source());
                } else if (other != null) {
                    addEquality(column, other, bound);
                    nullRejected.add(column.source());
                }
            }
        }
        return nullRejected;
    }

    void addEquality(@Nullable ColumnRef first, @Nullable ColumnRef second, List<TableSource> bound) {
        if (first != null && second != null) {
            equalities.add(new Equality(first, second, bound));
        }
    }

    /** Records {@code conjunct} if all of it is {@code EXISTS (SELECT ...)} or {@code column [NOT] IN (SELECT ...)}. */
    private void addSubqueryPredicate(
            QueryBlock block, Span conjunct, List<TableSource> visible, List<TableSource> bound) {
        int open = conjunct.from();
        while (open < conjunct.to() && !text.getToken(open).is("(")) {
            open++;
        }
        if (!text.matchesKeywords(open, "(", "SELECT")
                || ClauseRanges.of(text, open + 1).end() != conjunct.to() - 1) {
            return;
        }
        boolean isNegated = text.getToken(open - 2).is("NOT");
        ColumnRef operand = text.getToken(open - 1).is("IN")
                ? block.resolveColumn(new Span(conjunct.from(), open - (isNegated ? 2 : 1)), visible)
                : null;
        // NOT IN is also false for the NULL rows of an outer join, which no fetched row shows.
        if (operand != null && (!isNegated || operand.source().block.equals(block))) {
            inSubqueries.add(new InSubquery(
                    operand, new Span(open + 1, conjunct.to() - 1), isNegated, bound.contains(operand.source())));
        }
        if (operand != null ? !isNegated : text.matchesKeywords(conjunct.from(), "EXISTS", "(")) {
            semiJoinSources.put(open + 1, bound);
        }
    }

    JoinGraph build() {
        Set<JoinGraph.Edge> edges = new LinkedHashSet<>();
        for (Equality equality : equalities) {
            BaseColumn first = resolveBaseColumn(equality.first());
            BaseColumn second = resolveBaseColumn(equality.second());
            if (equality.bound().contains(equality.second().source())) {
                addEdge(edges, first, second, false);
            }
            if (equality.bound().contains(equality.first().source())) {
                addEdge(edges, second, first, false);
            }
        }
        inSubqueries.forEach(subquery -> addInSubqueryEdges(edges, subquery));
        List<JoinGraph.ConstantFilter> filters = new ArrayList<>();
        for (Constants filter : constants) {
            BaseColumn base = resolveBaseColumn(filter.column());
            if (base != null && base.isRestrictable()) {
                filters.add(new JoinGraph.ConstantFilter(base.column(), filter.values()));
            }
        }
        return new JoinGraph(List.copyOf(edges), filters);
    }

    private void addInSubqueryEdges(Set<JoinGraph.Edge> edges, InSubquery subquery) {
        QueryBlock block = findBlock(subquery.query());
        List<SelectStatement.Item> items = block == null ? List.of() : SelectStatement.parseSelectList(block.clauses);
        if (block == null || items.size() != 1) {
            return;
        }
        BaseColumn operand = resolveBaseColumn(subquery.operand());
        BaseColumn selected =
                resolveSelectedColumn(block, block.resolveColumn(items.get(0).expression(), block.sources));
        if (!subquery.isNegated()) {
            addEdge(edges, operand, selected, false);
            if (subquery.bindsOperand()) {
                addEdge(edges, selected, operand, false);
            }
        } else if (isRequiredTableOf(subquery.operand().source().block, operand)
                && isRequiredTableOf(block, selected)) {
            addEdge(edges, operand, selected, true);
        }
    }

    private static boolean isRequiredTableOf(QueryBlock block, @Nullable BaseColumn column) {
        return column != null && block.sources.contains(column.source()) && !column.source().optional;
    }

    private static void addEdge(
            Set<JoinGraph.Edge> edges, @Nullable BaseColumn source, @Nullable BaseColumn target, boolean isNullAware) {
        if (source != null
                && target != null
                && target.isRestrictable()
                && !source.source().equals(target.source())
                && ComparisonType.areCompatible(
                        source.column().column(), target.column().column())) {
            edges.add(new JoinGraph.Edge(source.column(), target.column(), isNullAware));
        }
    }

    private boolean isKey(ColumnRef reference) {
        TableRule rule = reference.source().rule;
        String name = reference.name();
        return rule != null
                && (rule.requireShardKey().column().equalsIgnoreCase(name)
                        || tables.getUniqueKeys(rule).contains(Set.of(name.toLowerCase(Locale.ROOT))));
    }

    /** Returns the table column from which all values of {@code reference} come, or null. */
    private @Nullable BaseColumn resolveBaseColumn(ColumnRef reference) {
        JoinTree.Leaf leaf = reference.source().leaf;
        TableRef table = leaf.table();
        if (table == null) {
            QueryBlock block = findBlock(leaf.query());
            return block == null
                    ? null
                    : resolveSelectedColumn(block, findSelectedColumn(block, leaf.columnNames(), reference.name()));
        }
        SchemaCatalog.Column column = reference.source().findColumn(reference.name());
        // A view may return other rows each time that it is read.
        boolean isView = tables.findRule(table) == null
                && !tables.catalog
                        .getViewDefinitions(table.database(), table.name())
                        .isEmpty();
        return column == null || isView
                ? null
                : new BaseColumn(reference.source(), new TableColumn(table, column, isKey(reference)), true);
    }

    /** Returns null unless {@code query} is one SELECT. */
    private @Nullable QueryBlock findBlock(Span query) {
        QueryBlock block = query.isEmpty() ? null : blocks.get(query.from());
        return block != null && block.clauses.end() == query.to() ? block : null;
    }

    /** Returns the column that a derived table selects under {@code name}; null if that is an expression. */
    private @Nullable ColumnRef findSelectedColumn(QueryBlock block, List<String> columnNames, String name) {
        List<SelectStatement.Item> items = SelectStatement.parseSelectList(block.clauses);
        if (!columnNames.isEmpty() && columnNames.size() != items.size()) {
            return null;
        }
        for (int i = 0; i < items.size(); i++) {
            Span expression = items.get(i).expression();
            SqlToken last = text.getToken(expression.to() - 1);
            String label = columnNames.isEmpty()
                    ? Objects.requireNonNullElse(items.get(i).alias(), last.text())
                    : columnNames.get(i);
            if (last.is("*")) {
                TableSource source = expression.isSingle()
                        ? block.sources.size() == 1 ? block.sources.get(0) : null
                        : block.findByLabel(text.getToken(expression.to() - 3).text(), block.sources);
                SchemaCatalog.Column column = source == null || !columnNames.isEmpty() ? null : source.findColumn(name);
                if (source != null && column != null && column.visible()) {
                    return new ColumnRef(source, name);
                }
            } else if (label.equalsIgnoreCase(name)) {
                return block.resolveColumn(expression, block.sources);
            }
        }
        return null;
    }

    private @Nullable BaseColumn resolveSelectedColumn(QueryBlock block, @Nullable ColumnRef selected) {
        BaseColumn base =
                selected == null || !block.sources.contains(selected.source()) ? null : resolveBaseColumn(selected);
        if (base == null) {
            return null;
        }
        boolean isRestrictable = base.isRestrictable()
                && !block.clauses.hasClause("LIMIT")
                && !anyToken(
                        block,
                        i -> text.getToken(i).is("OVER") || text.getToken(i).is("ROLLUP"))
                && (!hasGrouping(block)
                        || text.splitItems(block.clauses.getBody("GROUP")).stream()
                                .anyMatch(term -> Objects.equals(selected, block.resolveColumn(term, block.sources))));
        return new BaseColumn(base.source(), base.column(), isRestrictable);
    }

    /** An aggregate in a subquery counts too, because it may aggregate the rows of {@code block}. */
    private boolean hasGrouping(QueryBlock block) {
        return block.clauses.hasClause("GROUP") || anyToken(block, i -> SelectStatement.isAggregateCallAt(text, i));
    }

    private boolean anyToken(QueryBlock block, IntPredicate test) {
        return text.anyMatch(new Span(block.clauses.start(), block.clauses.end()), test);
    }
}
