package io.ringshift.query.scatter;

import com.google.common.math.LongMath;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.ShardKeyAnalyzer;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.OptimizerHints;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Plans a query that each shard can evaluate independently, so that the driver only merge-sorts the rows and applies
 * the limit.
 */
public final class MergeSortPlanner {
    private static final Pattern DIGITS = Pattern.compile("\\d+");
    private static final String PAD_SPACE_TEMPLATE = "CONCAT(LEFT($0, 0), ' ')";
    private static final String PAD_WEIGHT_TEMPLATE =
            "IF(" + PAD_SPACE_TEMPLATE + " = '', WEIGHT_STRING(" + PAD_SPACE_TEMPLATE + "), '')";

    /** Without the casts, MySQL 9 converts the weight of a number to text, and fails. */
    private static final List<String> WEIGHT_STRING_TEMPLATES = List.of(
            "$0",
            "ANY_VALUE(CAST(WEIGHT_STRING($0) AS BINARY))",
            "ANY_VALUE(CAST(" + PAD_WEIGHT_TEMPLATE + " AS BINARY))");

    /**
     * Values that are equal under PAD SPACE must have equal weights, because DISTINCT also compares hidden columns. Without
     * the casts, TRIM would convert the weight of a number to text.
     */
    private static final List<String> TRIMMED_WEIGHT_TEMPLATES = List.of(
            "$0",
            "ANY_VALUE(TRIM(TRAILING CAST(" + PAD_WEIGHT_TEMPLATE
                    + " AS BINARY) FROM CAST(WEIGHT_STRING($0) AS BINARY)))",
            WEIGHT_STRING_TEMPLATES.get(2));
    /** For a text column whose collation is known to have no padding. Of the value, only its type and nullness are needed. */
    private static final List<String> NO_PAD_TEMPLATES = List.of("LEFT($0, 0)", WEIGHT_STRING_TEMPLATES.get(1), "x''");

    /** Without an alias, a hidden column would have its source's name, and could make a name in ORDER BY ambiguous. */
    private static final String HIDDEN_ALIAS = " AS _ringshift_sort_";

    private final SelectStatement select;
    private final ColumnResolver resolver;
    /**
     * Builders of the hidden sort columns. Each takes the per-shard SQL, in which subqueries use that shard's table
     * names.
     */
    private final List<Function<SqlRewriter, ShardStatement>> hiddenColumns = new ArrayList<>();

    private final List<PostProcessing.SortKey> sortKeys = new ArrayList<>();
    private PostProcessing.Reduction reduction = PostProcessing.Reduction.NONE;
    private long offset;
    private long limit = Long.MAX_VALUE;

    private MergeSortPlanner(SelectStatement select, ColumnResolver resolver) {
        this.select = select;
        this.resolver = resolver;
    }

    /**
     * Returns null if only a server can combine the groups that span several shards, or if the sort keys cannot be compared outside the server.
     */
    public static @Nullable MergeSortPlanner of(
            BoundStatement statement, StatementPlan.Query query, ShardKeyAnalyzer.Anchor anchor, SelectStatement select)
            throws UnsupportedStatementException {
        MergeSortPlanner planner = new MergeSortPlanner(select, ColumnResolver.outermost(statement, query));
        if (planner.resolver.hasAmbiguousLabel(select)) {
            return null;
        }
        boolean isShardLocal = planner.areGroupsShardLocal(anchor);
        planner.reduction = isShardLocal
                ? PostProcessing.Reduction.NONE
                : new ReductionAnalyzer(select, planner.resolver).findReduction();
        if (!isShardLocal && planner.reduction == PostProcessing.Reduction.NONE) {
            return null;
        }
        for (SelectStatement.Order order : select.orderBy()) {
            if (!planner.addOrderTerm(order)) {
                return null;
            }
        }
        return planner.readLimit() ? planner : null;
    }

    private boolean areGroupsShardLocal(ShardKeyAnalyzer.Anchor anchor) {
        Predicate<@Nullable Span> isKey = span -> {
            ColumnResolver.ResolvedColumn resolved = span == null ? null : resolver.resolveColumn(span);
            return resolved != null
                    && resolved.table().getLabel().equals(anchor.label())
                    && resolved.column()
                            .name()
                            .equalsIgnoreCase(anchor.table().requireShardKey().column());
        };
        return (!select.hasAggregation()
                        || select.groupBy().stream()
                                .anyMatch(term -> isKey.test(resolver.resolveGroupTerm(select, term))))
                && (!select.distinct()
                        || select.items().stream()
                                .anyMatch(item -> isKey.test(item.expression())
                                        || resolver.selectsThroughStar(
                                                item,
                                                anchor.label(),
                                                anchor.table().requireShardKey().column())));
    }

    private boolean addOrderTerm(SelectStatement.Order order) {
        Span term = order.expression();
        Span expression = resolver.resolveOrderTerm(select, term);
        if (expression == null) {
            ColumnResolver.ResolvedColumn resolved =
                    resolver.findStarColumnAt(select, resolver.getSelectListIndex(term));
            return resolved != null
                    && addSortKey(
                            rewrite -> ShardStatement.of(
                                    SqlQuoting.quote(resolved.column().name())),
                            resolved,
                            order);
        }
        boolean isLiteralTerm = expression.equals(term);
        ColumnResolver.ResolvedColumn starred = isLiteralTerm ? resolver.findStarColumnByName(select, term) : null;
        if (starred != null) {
            String qualified = SqlQuoting.quote(starred.table().getLabel()) + "."
                    + SqlQuoting.quote(starred.column().name());
            return addSortKey(rewrite -> ShardStatement.of(qualified), starred, order);
        }
        ColumnResolver.ResolvedColumn resolved = resolver.resolveColumn(expression);
        // Evaluating a volatile function again would return a different value from the one that the shard sorted by.
        boolean isVolatile = resolver.text.anyMatch(expression, i -> Volatility.changesPerCall(resolver.text, i));
        boolean isInSelectList = !isLiteralTerm
                || (resolved != null
                        && select.items().stream()
                                .anyMatch(item -> resolved.equals(resolver.resolveColumn(item.expression()))
                                        || resolver.text
                                                .getToken(item.expression().to() - 1)
                                                .is("*")));
        return !isVolatile
                && (isInSelectList || !select.distinct())
                && !(isLiteralTerm && resolver.text.anyMatch(expression, i -> resolver.isAliasAt(select, i)))
                && !resolver.text.anyMatch(expression, this::isMinOrMaxOfLossyColumn)
                && addSortKey(
                        rewrite -> ShardStatement.fillTemplate("($0)", rewrite.build(expression)), resolved, order);
    }

    /**
     * Returns whether {@code index} starts a MIN or MAX of a column whose text representation does not determine its
     * sort order.
     */
    private boolean isMinOrMaxOfLossyColumn(int index) {
        boolean isMinOrMax = resolver.text.isCallAt(index, "MIN") || resolver.text.isCallAt(index, "MAX");
        ColumnResolver.ResolvedColumn resolved = isMinOrMax
                ? resolver.resolveColumn(new Span(index + 2, resolver.text.findClosingParenthesis(index + 1)))
                : null;
        return resolved != null
                && GatheredColumn.TYPES_REQUIRING_SOURCE_COLUMN.contains(
                        resolved.column().kind());
    }

    private boolean addSortKey(
            Function<SqlRewriter, ShardStatement> value,
            ColumnResolver.@Nullable ResolvedColumn resolved,
            SelectStatement.Order order) {
        String kind = resolved == null ? "" : resolved.column().kind();
        List<String> templates = switch (kind) {
            case "tinyint",
                    "smallint",
                    "mediumint",
                    "int",
                    "bigint",
                    "decimal",
                    "double",
                    "date",
                    "datetime",
                    "time",
                    "year" -> List.of("$0");
            case "enum", "set", "bit" -> List.of("CAST($0 AS UNSIGNED)");
            case "float" -> List.of("CAST($0 AS DOUBLE)");
            // Local time is ambiguous for one hour when daylight saving time ends.
            case "timestamp" -> List.of("UNIX_TIMESTAMP($0)");
            default ->
                resolved != null && resolved.column().collation().contains("_0900_")
                        ? NO_PAD_TEMPLATES
                        : select.distinct() ? TRIMMED_WEIGHT_TEMPLATES : WEIGHT_STRING_TEMPLATES;
        };
        sortKeys.add(new PostProcessing.SortKey(hiddenColumns.size(), templates.size() > 1, order.descending()));
        for (String template : templates) {
            String aliased = template + HIDDEN_ALIAS + hiddenColumns.size();
            hiddenColumns.add(rewrite -> ShardStatement.fillTemplate(aliased, value.apply(rewrite)));
        }
        return !kind.equals("json");
    }

    /** Reads the limit and offset. Returns false if only the server can evaluate the limit. */
    private boolean readLimit() throws UnsupportedStatementException {
        Span clause = select.clauses().getBody("LIMIT");
        String hintedLimit = OptimizerHints.read(resolver.text).variables().get("sql_select_limit");
        if (clause.isEmpty() && hintedLimit != null) {
            if (!DIGITS.matcher(hintedLimit).matches()) {
                return false;
            }
            limit = parseCount(hintedLimit);
        } else if (!clause.isEmpty()) {
            boolean hasComma = resolver.text.getToken(clause.from() + 1).is(",");
            if (!clause.isSingle()
                    && (clause.to() != clause.from() + 3
                            || !(hasComma
                                    || resolver.text.getToken(clause.from() + 1).is("OFFSET")))) {
                throw new UnsupportedStatementException("LIMIT requires a row count and an optional offset.");
            }
            limit = readCount(hasComma ? clause.from() + 2 : clause.from());
            offset = clause.isSingle() ? 0 : readCount(hasComma ? clause.from() : clause.from() + 2);
        }
        return true;
    }

    private long readCount(int index) throws UnsupportedStatementException {
        String digits = resolver.statement.getValue(index) instanceof Number number ? number.toString() : "";
        if (!DIGITS.matcher(digits).matches()) {
            throw new UnsupportedStatementException("LIMIT requires non-negative integers.");
        }
        return parseCount(digits);
    }

    private static long parseCount(String digits) {
        return new BigInteger(digits).min(BigInteger.valueOf(Long.MAX_VALUE)).longValue();
    }

    public PostProcessing.Merge createMerge() {
        Span where = select.clauses().getBody("WHERE");
        boolean readsClock = resolver.text.anyMatch(
                i -> (i < where.from() || i >= where.to()) && Volatility.readsClock(resolver.text, i));
        return new PostProcessing.Merge(sortKeys, hiddenColumns.size(), offset, limit, readsClock, reduction);
    }

    /**
     * Adds the hidden sort columns to the per-shard statement, and extends its limit to include the rows before the
     * offset.
     *
     * @param renamed the statement with the shard's table names and no other edit, from which sort keys are copied
     */
    public void apply(SqlRewriter rewrite, SqlRewriter renamed) {
        List<ShardStatement> addedColumns =
                hiddenColumns.stream().map(columns -> columns.apply(renamed)).toList();
        addedColumns.forEach(columns -> rewrite.insertAfter(
                select.clauses().findKeywordIndex("FROM") - 1, ShardStatement.fillTemplate(", $0 ", columns)));
        if (offset > 0) {
            rewrite.replace(select.clauses().getBody("LIMIT"), LongMath.saturatedAdd(offset, limit));
        }
    }
}
