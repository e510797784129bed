package io.ringshift.query.scatter;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Finds the queries whose groups span shards, and which a merge can still finish exactly, without the home shard. */
record ReductionAnalyzer(SelectStatement select, ColumnResolver resolver) {
    private static final Set<String> EXACT_NUMBER_KINDS =
            Set.of("tinyint", "smallint", "mediumint", "int", "bigint", "decimal");
    private static final Set<String> DATE_KINDS = Set.of("date", "datetime");
    private static final Pattern TEXT_TYPE = Pattern.compile("(?:var)?char\\((\\d+)\\)");

    /** A server sorts longer text by its first {@code max_sort_length} bytes, so duplicates need not be adjacent. */
    private static final int MAX_TEXT_LENGTH = 128;

    PostProcessing.Reduction findReduction() {
        if (select.clauses().hasClause("HAVING") || !select.groupBy().isEmpty() || resolver.text.locksRows()) {
            return PostProcessing.Reduction.NONE;
        } else if (!select.hasAggregation()) {
            return select.items().stream().allMatch(this::isSortedColumn)
                    ? PostProcessing.Reduction.DISTINCT
                    : PostProcessing.Reduction.NONE;
        }
        boolean isOneRowOfSums = !select.distinct()
                && select.orderBy().isEmpty()
                && !select.clauses().hasClause("LIMIT")
                && select.items().stream().allMatch(this::isExactSum);
        return isOneRowOfSums ? PostProcessing.Reduction.SUM : PostProcessing.Reduction.NONE;
    }

    /** Whether {@code item} is a sort key whose values are equal exactly if they sort equally. */
    private boolean isSortedColumn(SelectStatement.Item item) {
        ColumnResolver.ResolvedColumn resolved = resolver.resolveColumn(item.expression());
        if (resolved == null) {
            return false;
        }
        SchemaCatalog.Column column = resolved.column();
        Matcher text = TEXT_TYPE.matcher(column.type());
        boolean isComparable = text.matches()
                ? Integer.parseInt(text.group(1)) <= MAX_TEXT_LENGTH
                : EXACT_NUMBER_KINDS.contains(column.kind()) || DATE_KINDS.contains(column.kind());
        return isComparable
                && select.orderBy().stream()
                        .map(order -> resolver.resolveOrderTerm(select, order.expression()))
                        .anyMatch(term -> term != null && resolved.equals(resolver.resolveColumn(term)));
    }

    /** Whether {@code item} is {@code COUNT(*)}, the count of a column, or the sum of an integer or decimal column. */
    private boolean isExactSum(SelectStatement.Item item) {
        TokenizedStatement text = resolver.text;
        Span call = item.expression();
        boolean isCount = text.isCallAt(call.from(), "COUNT");
        if (!(isCount || text.isCallAt(call.from(), "SUM"))
                || text.findClosingParenthesis(call.from() + 1) != call.to() - 1) {
            return false;
        }
        Span argument = new Span(call.from() + 2, call.to() - 1);
        SqlToken first = text.getToken(argument.from());
        if (isCount && argument.isSingle() && (first.is("*") || first.kind() == SqlToken.Kind.NUMBER)) {
            return true;
        }
        ColumnResolver.ResolvedColumn resolved = argument.isEmpty() ? null : resolver.resolveColumn(argument);
        return resolved != null
                && (isCount || EXACT_NUMBER_KINDS.contains(resolved.column().kind()));
    }
}
