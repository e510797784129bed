package io.ringshift.query.sql;

import com.google.common.base.Ascii;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Parsed select, GROUP BY and ORDER BY lists of a single SELECT with no WITH, set operator, window or ROLLUP. */
public record SelectStatement(
        ClauseRanges clauses, boolean distinct, List<Item> items, List<Span> groupBy, List<Order> orderBy) {
    private static final Set<String> AGGREGATES = Set.of(
            "AVG",
            "BIT_AND",
            "BIT_OR",
            "BIT_XOR",
            "COUNT",
            "GROUP_CONCAT",
            "JSON_ARRAYAGG",
            "JSON_OBJECTAGG",
            "MAX",
            "MIN",
            "STD",
            "STDDEV",
            "STDDEV_POP",
            "STDDEV_SAMP",
            "ST_COLLECT",
            "SUM",
            "VAR_POP",
            "VAR_SAMP",
            "VARIANCE");
    private static final Set<String> MODIFIERS = Set.of(
            "ALL",
            "DISTINCT",
            "DISTINCTROW",
            "HIGH_PRIORITY",
            "STRAIGHT_JOIN",
            "SQL_SMALL_RESULT",
            "SQL_BIG_RESULT",
            "SQL_BUFFER_RESULT",
            "SQL_NO_CACHE",
            "SQL_CALC_FOUND_ROWS");

    /** Keywords that are followed by a further operand. */
    public static final Set<String> OPERATORS = Set.of(
            "AND",
            "OR",
            "XOR",
            "NOT",
            "IS",
            "LIKE",
            "REGEXP",
            "RLIKE",
            "ESCAPE",
            "DIV",
            "MOD",
            "COLLATE",
            "BINARY",
            "BETWEEN",
            "INTERVAL",
            "CASE",
            "WHEN",
            "THEN",
            "ELSE");

    private static final Set<String> QUERY_OR_LIST =
            Set.of(",", "SELECT", "TABLE", "VALUES", "UNION", "EXCEPT", "INTERSECT", "ORDER", "LIMIT");

    private static final int MAX_LABEL_LENGTH = 255;

    public record Item(Span expression, @Nullable String alias) {}

    public record Order(Span expression, boolean descending) {}

    public static @Nullable SelectStatement parse(TokenizedStatement text) {
        ClauseRanges clauses = ClauseRanges.of(text, 0);
        if (!text.getToken(0).is("SELECT")
                || clauses.end() < text.size()
                || text.anyMatchOutsideSubqueries(
                        new Span(0, text.size()),
                        i -> text.getToken(i).is("OVER") || text.getToken(i).is("ROLLUP"))) {
            return null;
        }
        int first = 1;
        boolean distinct = false;
        for (; text.getToken(first).isAnyOf(MODIFIERS); first++) {
            distinct |= text.getToken(first).word().startsWith("DISTINCT");
        }
        List<Span> items = text.splitItems(first, clauses.findKeywordIndex("FROM"));
        if (items.stream().anyMatch(item -> endsWithAmbiguousString(text, item))) {
            return null;
        }
        return new SelectStatement(
                clauses,
                distinct,
                items.stream().map(item -> parseItem(text, item)).toList(),
                text.splitItems(clauses.getBody("GROUP")).stream()
                        .map(term -> unwrap(text, term))
                        .toList(),
                text.splitItems(clauses.getBody("ORDER")).stream()
                        .map(item -> parseOrder(text, item))
                        .toList());
    }

    /**
     * Gives an alias to each unnamed result column that has an edited token, because the server labels such a column
     * with its text.
     */
    public static void preserveLabels(TokenizedStatement text, SqlRewriter rewrite, IntPredicate isEdited) {
        preserveLabels(text, text.getVerbIndex(), rewrite, isEdited);
    }

    /** As {@link #preserveLabels(TokenizedStatement, SqlRewriter, IntPredicate)}, for the query at index {@code verb}. */
    public static void preserveLabels(TokenizedStatement text, int verb, SqlRewriter rewrite, IntPredicate isEdited) {
        if (!text.getToken(verb).is("SELECT")) {
            return;
        }
        for (Span itemSpan : splitSelectList(ClauseRanges.of(text, verb))) {
            if (text.anyMatch(itemSpan, isEdited) && parseItem(text, itemSpan).alias() == null) {
                String label = text.getSourceText(itemSpan);
                rewrite.insertAfter(
                        itemSpan.to() - 1,
                        " AS " + SqlQuoting.quote(Ascii.truncate(label, MAX_LABEL_LENGTH, "")) + " ");
            }
        }
    }

    /** Returns the select list of any query block. In a subquery, an alias named like an interval unit needs AS. */
    public static List<Item> parseSelectList(ClauseRanges block) {
        return splitSelectList(block).stream()
                .map(item -> parseItem(block.text(), item))
                .toList();
    }

    private static List<Span> splitSelectList(ClauseRanges block) {
        int first = block.start() + 1;
        while (block.text().getToken(first).isAnyOf(MODIFIERS)) {
            first++;
        }
        return block.text().splitItems(first, block.findKeywordIndex("FROM"));
    }

    /** Whether {@code item} ends with a string that may be an alias, or else the rest of a literal. */
    private static boolean endsWithAmbiguousString(TokenizedStatement text, Span item) {
        SqlToken before = text.getToken(item.to() - 2);
        return text.getToken(item.to() - 1).kind() == SqlToken.Kind.STRING
                && (before.kind() == SqlToken.Kind.STRING
                        || before.kind() == SqlToken.Kind.PARAMETER
                        || before.word().startsWith("_"));
    }

    private static Item parseItem(TokenizedStatement text, Span item) {
        int last = item.to() - 1;
        if (text.getToken(last - 1).is("AS")) {
            return new Item(
                    unwrap(text, new Span(item.from(), last - 1)),
                    text.getToken(last).text());
        }
        return !item.isSingle() && isBareAlias(text, item)
                ? new Item(
                        unwrap(text, new Span(item.from(), last)),
                        text.getToken(last).text())
                : new Item(unwrap(text, item), null);
    }

    private static boolean isBareAlias(TokenizedStatement text, Span item) {
        SqlToken last = text.getToken(item.to() - 1);
        SqlToken before = text.getToken(item.to() - 2);
        boolean followsOperand = before.isValue()
                || before.is(")")
                || before.is("}")
                || before.kind() == SqlToken.Kind.SYSTEM_VARIABLE
                || before.kind() == SqlToken.Kind.USER_VARIABLE
                || (before.isName() && !before.isAnyOf(OPERATORS));
        if (last.kind() == SqlToken.Kind.STRING) {
            boolean isLiteral =
                    before.word().matches("DATE|TIME|TIMESTAMP") || (before.is("N") && before.end() == last.start());
            return followsOperand && !isLiteral && !endsWithAmbiguousString(text, item);
        }
        // The unit of INTERVAL 1 DAY and the END of a CASE belong to the expression and are not aliases.
        boolean closesExpression = (last.is("END")
                        && countTokens(text, item, token -> token.is("CASE"))
                                >= countTokens(text, item, token -> token.is("END")))
                || (isUnit(last)
                        && countTokens(text, item, token -> token.is("INTERVAL"))
                                >= countTokens(text, item, SelectStatement::isUnit));
        return last.isName() && followsOperand && !closesExpression;
    }

    private static long countTokens(TokenizedStatement text, Span span, Predicate<SqlToken> predicate) {
        return IntStream.range(span.from(), span.to())
                .filter(i -> text.getToken(i).depth() == 0
                        && predicate.test(text.getToken(i))
                        && !(isUnit(text.getToken(i)) && text.getToken(i + 1).is("(")))
                .count();
    }

    private static boolean isUnit(SqlToken token) {
        return token.word().matches("((MICRO)?SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|QUARTER|YEAR)(_[A-Z]+)?");
    }

    private static Order parseOrder(TokenizedStatement text, Span item) {
        SqlToken last = text.getToken(item.to() - 1);
        return new Order(
                unwrap(text, last.is("ASC") || last.is("DESC") ? new Span(item.from(), item.to() - 1) : item),
                last.is("DESC"));
    }

    /**
     * Removes the enclosing parentheses and unary plus signs of an expression, as the server's parser does. So
     * {@code (1)} is a position, and {@code +name} may be an alias.
     */
    public static Span unwrap(TokenizedStatement text, Span expression) {
        int from = expression.from();
        int to = expression.to();
        while (to - from > 1) {
            if (text.getToken(from).is("+")) {
                from++;
            } else if (text.getToken(from).is("(")
                    && text.findClosingParenthesis(from) == to - 1
                    && to - from > 2
                    && !isQueryOrList(text, from)) {
                from++;
                to--;
            } else {
                break;
            }
        }
        return new Span(from, to);
    }

    private static boolean isQueryOrList(TokenizedStatement text, int open) {
        return text.findKeyword(open + 1, QUERY_OR_LIST, text.getToken(open).depth() + 1)
                < text.findClosingParenthesis(open);
    }

    public static boolean isAggregate(String function) {
        return AGGREGATES.contains(function.toUpperCase(Locale.ROOT));
    }

    public static boolean isAggregateCallAt(TokenizedStatement text, int index) {
        return text.getToken(index + 1).is("(")
                && text.getToken(index).isName()
                && isAggregate(text.getToken(index).text());
    }

    /** Returns whether the query has a GROUP BY or an aggregate function outside subqueries. */
    public boolean hasAggregation() {
        TokenizedStatement text = clauses.text();
        return !groupBy.isEmpty()
                || text.anyMatchOutsideSubqueries(new Span(0, text.size()), i -> isAggregateCallAt(text, i));
    }

    public boolean hasStar() {
        return items.stream()
                .anyMatch(item ->
                        clauses.text().getToken(item.expression().to() - 1).is("*"));
    }
}
