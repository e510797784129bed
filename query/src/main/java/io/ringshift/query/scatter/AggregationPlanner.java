package io.ringshift.query.scatter;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.OptimizerHints;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Plans a query whose groups span shards. Each shard computes partial aggregates per group, and the home shard combines
 * them.
 */
public final class AggregationPlanner {
    private static final String GATHERED_PREFIX = "_ringshift_c";
    private static final String RESULT_PREFIX = "_ringshift_r";

    private final SelectStatement select;
    private final ColumnResolver resolver;
    private final TokenizedStatement text;
    private final List<GatheredColumn> gatheredColumns = new ArrayList<>();
    private final List<ShardStatement> selected = new ArrayList<>();
    private final List<ShardStatement> groups = new ArrayList<>();
    /** Each select-list item in terms of the gathered columns. */
    private final List<ShardStatement> itemValues = new ArrayList<>();

    private final Set<ShardStatement> shardGroups = new LinkedHashSet<>();
    private final Map<ShardStatement, ShardStatement> names = new HashMap<>();
    /** The ENUM and SET columns by their names on the home shard. A shard groups by the column, which may have an index. */
    private final Map<ShardStatement, ShardStatement> enumColumns = new HashMap<>();

    private boolean convertsToDate;
    private boolean isSupported = true;

    private AggregationPlanner(SelectStatement select, ColumnResolver resolver) {
        this.select = select;
        this.resolver = resolver;
        this.text = resolver.text;
    }

    /**
     * Returns null if an aggregate cannot be computed from partial aggregates, or a name is ambiguous.
     *
     * @param roundsQuotients whether the server's quotient of a sum and a count has fewer digits than its AVG
     */
    public static PostProcessing.@Nullable Gather of(
            BoundStatement statement, StatementPlan.Query query, SelectStatement select, boolean roundsQuotients) {
        TokenizedStatement text = statement.text();
        int from = select.clauses().findKeywordIndex("FROM");
        int afterWhere = select.clauses().findKeywordIndex("GROUP");
        boolean subquery = text.anyMatch(
                i -> i > 0 && (i < from || i >= afterWhere) && text.getToken(i).is("SELECT"));
        ColumnResolver resolver = ColumnResolver.outermost(statement, query);
        if (subquery
                || select.hasStar()
                || !(select.hasAggregation() || select.distinct())
                || resolver.hasAmbiguousLabel(select)
                || (roundsQuotients && computesWithAverage(select, resolver))) {
            return null;
        }
        return new AggregationPlanner(select, resolver).splitQuery(new Span(from, afterWhere));
    }

    /** Whether an AVG is an operand, itself or through an alias in HAVING, so that digits which it does not show matter. */
    private static boolean computesWithAverage(SelectStatement select, ColumnResolver resolver) {
        TokenizedStatement text = resolver.text;
        boolean havingUsesAlias = text.anyMatch(select.clauses().getBody("HAVING"), i -> resolver.isAliasAt(select, i));
        return text.anyMatch(i -> {
            if (!text.isCallAt(i, "AVG")) {
                return false;
            }
            Span call = new Span(i, text.findClosingParenthesis(i + 1) + 1);
            return havingUsesAlias
                    || (select.items().stream()
                                    .noneMatch(item -> item.expression().equals(call))
                            && select.orderBy().stream()
                                    .noneMatch(term -> term.expression().equals(call)));
        });
    }

    private PostProcessing.@Nullable Gather splitQuery(Span source) {
        if (select.hasAggregation()) {
            select.groupBy().forEach(term -> addGroupTerm(resolver.resolveGroupTerm(select, term), term));
        } else {
            select.items().forEach(item -> addGroupTerm(item.expression(), null));
        }
        shardGroups.addAll(groups);
        List<ShardStatement> items = select.items().stream()
                .map(item -> addSelectItem(item.expression()))
                .toList();
        Span having = select.clauses().getBody("HAVING");
        Span limit = select.clauses().getBody("LIMIT");
        ShardStatement trailingClauses = ShardStatement.join(
                "",
                List.of(
                        ShardStatement.createClause("GROUP BY", ", ", groups),
                        ShardStatement.createClause(
                                "HAVING", "", having.isEmpty() ? List.of() : List.of(substituteNames(having, true))),
                        ShardStatement.createClause(
                                "ORDER BY",
                                ", ",
                                select.orderBy().stream()
                                        .map(this::rewriteOrderTerm)
                                        .toList()),
                        ShardStatement.createClause(
                                "LIMIT", "", limit.isEmpty() ? List.of() : List.of(resolver.copySpan(limit)))));
        if (!isSupported || (!select.hasAggregation() && !having.isEmpty())) {
            return null;
        }
        ShardStatement part = ShardStatement.fillTemplate(
                "SELECT$3 $0 $1 $2",
                ShardStatement.join(", ", selected),
                resolver.copySpan(source),
                ShardStatement.createClause(
                        "GROUP BY",
                        ", ",
                        shardGroups.stream()
                                .map(name -> enumColumns.getOrDefault(name, name))
                                .toList()),
                OptimizerHints.copyOutermost(text));
        String selectKeyword = select.distinct() ? "SELECT DISTINCT" : "SELECT";
        // Each item gets a unique alias, so that none shadows the gathered column from which it is computed.
        ShardStatement list = ShardStatement.join(
                ", ",
                IntStream.range(0, items.size())
                        .mapToObj(i -> ShardStatement.fillTemplate("$0 AS " + RESULT_PREFIX + i, items.get(i)))
                        .toList());
        return new PostProcessing.Gather(
                text,
                List.of(),
                convertsToDate,
                List.of(new PostProcessing.Part(part, gatheredColumns)),
                (home, tables) -> ShardStatement.fillTemplate(
                        selectKeyword + " $0 FROM $1 AS _parts $2", list, tables.get(0), trailingClauses));
    }

    private void addGroupTerm(@Nullable Span expression, @Nullable Span term) {
        isSupported &= expression != null
                && !(expression.equals(term) && resolver.resolveColumn(expression) == null && usesAlias(expression));
        if (expression != null) {
            groups.add(gatherColumn(expression));
        }
    }

    private boolean usesAlias(Span span) {
        return text.anyMatch(span, i -> resolver.isAliasAt(select, i));
    }

    private ShardStatement rewriteOrderTerm(SelectStatement.Order order) {
        Span term = order.expression();
        Span expression = resolver.resolveOrderTerm(select, term);
        int item = select.items().stream()
                .map(SelectStatement.Item::expression)
                .toList()
                .indexOf(expression);
        // Inside an expression, a column takes precedence over an alias, so such a name is supported only within an
        // aggregate.
        isSupported &= expression != null
                && (item >= 0
                        || !anyOutsideAggregates(
                                term,
                                i -> resolver.isAliasAt(select, i) && resolver.referencesColumn(new Span(i, i + 1))));
        ShardStatement sortKey;
        if (item < 0) {
            sortKey = rewriteForHome(term, true);
        } else {
            // Sorting by the repeated call instead of the group would add a temporary table, which changes the type.
            Span itemExpression = select.items().get(item).expression();
            ShardStatement value = itemValues.get(item);
            sortKey = isGroupedYear(itemExpression, value) ? value : ShardStatement.of(RESULT_PREFIX + item);
        }
        return ShardStatement.fillTemplate(order.descending() ? "$0 DESC" : "$0", sortKey);
    }

    private boolean anyOutsideAggregates(Span span, IntPredicate test) {
        for (int i = span.from();
                i < span.to();
                i = SelectStatement.isAggregateCallAt(text, i) ? text.findClosingParenthesis(i + 1) + 1 : i + 1) {
            if (test.test(i)) {
                return true;
            }
        }
        return false;
    }

    /** The type of {@code YEAR(date)} depends on the plan, so the home shard calls the function again under its own plan. */
    private ShardStatement addSelectItem(Span expression) {
        ShardStatement value = rewriteForHome(expression, false);
        itemValues.add(value);
        return isGroupedYear(expression, value)
                ? ShardStatement.fillTemplate("YEAR(CONCAT(LPAD($0, 4, '0'), '-01-01'))", value)
                : value;
    }

    /** {@code value} is {@code expression} in terms of the gathered columns. */
    private boolean isGroupedYear(Span expression, ShardStatement value) {
        return text.isCallAt(expression.from(), "YEAR")
                && text.findClosingParenthesis(expression.from() + 1) == expression.to() - 1
                && select.hasAggregation()
                && !select.distinct()
                && names.containsValue(value);
    }

    /** Rewrites an expression in terms of the gathered columns. */
    private ShardStatement rewriteForHome(Span span, boolean aliasesVisible) {
        if (!text.anyMatch(span, i -> SelectStatement.isAggregateCallAt(text, i))
                && !(aliasesVisible && usesAlias(span))) {
            isSupported &= !groups.isEmpty() || !resolver.referencesColumn(span);
            convertsToDate |= groups.isEmpty() && text.anyMatch(span, i -> DateConversions.startsAt(resolver, i));
            return groups.isEmpty() ? resolver.copySpan(span) : gatherColumn(span);
        }
        return substituteNames(span, aliasesVisible);
    }

    /**
     * Rewrites only the aggregates and names in {@code span} to gathered columns. HAVING can reference no other
     * gathered column.
     */
    private ShardStatement substituteNames(Span span, boolean aliasesVisible) {
        SqlRewriter rewrite = new SqlRewriter(resolver.statement);
        for (int i = span.from(); i < span.to(); i++) {
            Span name = resolver.findNameAt(i);
            convertsToDate |= DateConversions.startsAt(resolver, i);
            // The home shard has copies of the columns, without their defaults, indexes and coercibility.
            isSupported &=
                    !text.isCallAt(i, "DEFAULT") && !text.getToken(i).is("MATCH") && !text.isCallAt(i, "COERCIBILITY");
            if (SelectStatement.isAggregateCallAt(text, i)) {
                Span call = new Span(i, text.findClosingParenthesis(i + 1) + 1);
                rewrite.replace(call, rewriteAggregate(call, aliasesVisible));
                i = call.to() - 1;
            } else if (name != null && !isSyntax(i) && aliasesVisible && resolver.isAliasAt(select, i)) {
                // In HAVING, a GROUP BY column takes precedence over an alias.
                isSupported &= select.groupBy().stream()
                        .noneMatch(term -> resolver.resolveColumn(term) != null
                                && text.getToken(term.to() - 1)
                                        .matchesName(text.getToken(name.from()).text()));
                rewrite.replace(
                        name,
                        ShardStatement.fillTemplate(
                                "($0)",
                                rewriteForHome(
                                        Objects.requireNonNull(resolver.findAliasedExpression(select, name)), false)));
            } else if (name != null && !isSyntax(i) && resolver.referencesColumn(name)) {
                isSupported &= resolver.findColumns(name).stream()
                        .noneMatch(found -> found.column().isZerofill());
                rewrite.replace(name, rewriteForHome(name, false));
            } else if (name != null && !isSyntax(i)) {
                isSupported &= text.getToken(i).isAnyOf(SelectStatement.OPERATORS)
                        || !resolver.mayBeDerivedColumn(select, name);
            }
        }
        return rewrite.build(span);
    }

    /** Whether a word that is also a column's name is part of the syntax here, as in {@code CAST(x AS DATE)}. */
    private boolean isSyntax(int index) {
        SqlToken before = text.getToken(index - 1);
        return before.is("AS")
                || before.isValue()
                || before.is(")")
                || text.getToken(index + 1).isValue();
    }

    private ShardStatement rewriteAggregate(Span call, boolean aliasesVisible) {
        String function = text.getToken(call.from()).text().toUpperCase(Locale.ROOT);
        boolean distinct = text.getToken(call.from() + 2).is("DISTINCT");
        Span arguments = new Span(
                call.from() + (distinct || text.getToken(call.from() + 2).is("ALL") ? 3 : 2), call.to() - 1);
        // A quotient, PI() or a product of a FLOAT(M,D) has more digits inside a server than in its reply, so the
        // partial sums would lose precision.
        isSupported &= !arguments.isEmpty()
                && !text.anyMatch(
                        arguments,
                        i -> text.getToken(i).is("/")
                                || text.isCallAt(i, "PI")
                                || (text.getToken(i).is("*") && text.anyMatch(arguments, this::hasFixedScale))
                                || (aliasesVisible
                                        && resolver.isAliasAt(select, i)
                                        && !resolver.referencesColumn(new Span(i, i + 1))));
        if (!isSupported) {
            return resolver.copySpan(call);
        }
        ShardStatement argument = resolver.copySpan(arguments);
        if (distinct && Set.of("COUNT", "SUM", "AVG").contains(function)) {
            List<ShardStatement> values =
                    text.splitItems(arguments).stream().map(this::gatherColumn).toList();
            shardGroups.addAll(values);
            return ShardStatement.fillTemplate(function + "(DISTINCT $0)", ShardStatement.join(", ", values));
        }
        ColumnResolver.ResolvedColumn column = resolver.resolveColumn(arguments);
        String kind = column == null ? "" : column.column().kind();
        return switch (function) {
            case "COUNT" ->
                ShardStatement.fillTemplate("CAST(IFNULL(SUM($0), 0) AS SIGNED)", gatherColumn("COUNT($0)", argument));
            case "AVG" ->
                ShardStatement.fillTemplate(
                        "(SUM($0) / SUM($1))", gatherColumn("SUM($0)", argument), gatherColumn("COUNT($0)", argument));
            case "SUM", "BIT_AND", "BIT_OR", "BIT_XOR" ->
                ShardStatement.fillTemplate(function + "($0)", gatherColumn(function + "($0)", argument));
            case "MIN", "MAX" -> {
                isSupported &= !kind.equals("bit") && !kind.equals("json");
                if (kind.equals("enum") || kind.equals("set")) {
                    // MIN or MAX of an ENUM or SET loses the ordinal, so the home shard receives each distinct value.
                    ShardStatement value = gatherColumn(arguments);
                    shardGroups.add(value);
                    yield ShardStatement.fillTemplate(function + "($0)", value);
                }
                yield ShardStatement.fillTemplate(
                        function + "($0)",
                        gatherColumn(
                                ShardStatement.fillTemplate(function + "($0)", argument),
                                column != null
                                                && (kind.equals("float")
                                                        || column.column().isBoolean())
                                        ? column
                                        : null));
            }
            default -> {
                isSupported = false;
                yield argument;
            }
        };
    }

    private boolean hasFixedScale(int index) {
        Span name = resolver.findNameAt(index);
        return (name != null
                && resolver.findColumns(name).stream()
                        .anyMatch(found -> found.column().type().matches("(float|double)\\(.*")));
    }

    private ShardStatement gatherColumn(String template, ShardStatement argument) {
        return gatherColumn(ShardStatement.fillTemplate(template, argument), null);
    }

    private ShardStatement gatherColumn(Span expression) {
        return gatherColumn(resolver.copySpan(expression), resolver.resolveColumn(expression));
    }

    /** Adds {@code value} to the shards' select list, and returns its column name in the final query. */
    private ShardStatement gatherColumn(ShardStatement value, ColumnResolver.@Nullable ResolvedColumn source) {
        return names.computeIfAbsent(value, key -> {
            GatheredColumn column = new GatheredColumn(
                    GATHERED_PREFIX + gatheredColumns.size(), source == null ? null : source.column());
            gatheredColumns.add(column);
            selected.add(ShardStatement.fillTemplate("$0 AS " + column.name(), column.toSelectExpression(value)));
            if (column.isEnumOrSet()) {
                enumColumns.put(ShardStatement.of(column.name()), value);
            }
            return ShardStatement.of(column.name());
        });
    }
}
