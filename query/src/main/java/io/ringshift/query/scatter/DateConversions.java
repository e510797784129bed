package io.ringshift.query.scatter;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/**
 * Finds the expressions whose value depends on {@code NO_ZERO_DATE}, {@code NO_ZERO_IN_DATE} or
 * {@code ALLOW_INVALID_DATES}. The home shard must relax those modes to load a legacy date, which would change such a value.
 */
final class DateConversions {
    private static final Set<String> CASTS = Set.of("CAST", "CONVERT");
    private static final Set<String> EXTREMES = Set.of("MIN", "MAX");
    private static final Set<String> SELECTORS = Set.of("COALESCE", "IFNULL", "ANY_VALUE", "GREATEST", "LEAST");
    private static final Pattern DATE_FUNCTION =
            Pattern.compile("YEAR(WEEK)?|QUARTER|MONTH(NAME)?|WEEK\\w*|DAY\\w*|LAST_DAY"
                    + "|TO_DAYS|TO_SECONDS|EXTRACT|DATE\\w*|(ADD|SUB)(DATE|TIME)|(UNIX_)?TIMESTAMP\\w*|CONVERT_TZ");
    /** The functions that return a date or a number, whatever their arguments are. */
    private static final Set<String> NOT_TEXT = Set.of("MIN", "MAX", "NOW", "CURDATE", "FROM_UNIXTIME", "FROM_DAYS");

    private DateConversions() {}

    /** Whether the token at {@code index} is the function of such an expression. */
    static boolean startsAt(ColumnResolver resolver, int index) {
        TokenizedStatement text = resolver.text;
        SqlToken function = text.getToken(index);
        if (!text.getToken(index + 1).is("(") || function.kind() != SqlToken.Kind.WORD) {
            return false;
        }
        Span arguments = new Span(index + 2, text.findClosingParenthesis(index + 1));
        boolean isCast = function.isAnyOf(CASTS)
                && text.anyMatch(
                        arguments,
                        i -> text.getToken(i).depth() == function.depth() + 1
                                && (text.getToken(i - 1).is("AS")
                                        || text.getToken(i - 1).is(","))
                                && (text.getToken(i).is("DATE")
                                        || text.getToken(i).is("DATETIME")));
        if (isCast || function.is("DATE") || function.is("TIMESTAMP")) {
            return mayBeText(resolver, arguments)
                    || hasColumn(
                            resolver, arguments, found -> !found.column().kind().startsWith("date"));
        }
        if (function.isAnyOf(EXTREMES)) {
            // MIN(COALESCE(t, t)) skips a zero date that the mode rejects.
            return text.anyMatch(arguments, i -> text.getToken(i).isAnyOf(SELECTORS))
                    && hasColumn(
                            resolver, arguments, found -> found.column().kind().matches("date.*|timestamp"));
        }
        return function.is("STR_TO_DATE")
                || (DATE_FUNCTION.matcher(function.word()).matches() && mayBeText(resolver, arguments));
    }

    private static boolean mayBeText(ColumnResolver resolver, Span arguments) {
        TokenizedStatement text = resolver.text;
        return hasColumn(resolver, arguments, found -> !found.column().charset().isEmpty())
                || text.anyMatch(
                        arguments,
                        i -> (text.getToken(i).kind() == SqlToken.Kind.WORD
                                        && text.getToken(i + 1).is("(")
                                        && !text.getToken(i).isAnyOf(NOT_TEXT)
                                        && !text.getToken(i).isAnyOf(SELECTORS)
                                        && !text.getToken(i).is("DATETIME")
                                        && (text.getToken(i).is("DATE_FORMAT")
                                                || !DATE_FUNCTION
                                                        .matcher(
                                                                text.getToken(i).word())
                                                        .matches()))
                                || (text.getToken(i).isValue()
                                        && resolver.statement.getValue(i) instanceof String literal
                                        && literal.contains("-00")));
    }

    private static boolean hasColumn(
            ColumnResolver resolver, Span span, Predicate<ColumnResolver.ResolvedColumn> test) {
        return resolver.text.anyMatch(span, i -> {
            Span name = resolver.findNameAt(i);
            return (name == null ? List.<ColumnResolver.ResolvedColumn>of() : resolver.findColumns(name))
                    .stream().anyMatch(test);
        });
    }
}
