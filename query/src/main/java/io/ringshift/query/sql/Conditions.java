package io.ringshift.query.sql;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;

/** Parses the Boolean structure and the equalities of a condition. All other syntax is left to the server. */
public record Conditions(TokenizedStatement text) {
    /** {@code ||} is OR or a concatenation, depending on {@code sql_mode}. */
    private static final Set<String> BELOW_OR = Set.of("||", ":=", ",", "SELECT", "WITH", "TABLE", "VALUES");

    private static final Pattern INTERVAL_UNIT =
            Pattern.compile("(SQL_TSI_)?((MICRO)?SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|QUARTER|YEAR)(_[A-Z]+)?");

    /** {@code operand} is equal to one of {@code candidates}. */
    public record Equality(Span operand, List<Span> candidates) {}

    /** Returns the operands of a top-level OR; or else the whole condition, without enclosing parentheses. */
    public List<Span> splitDisjunction(Span condition) {
        return split(stripParentheses(condition), true);
    }

    /** Returns the operands of a top-level AND; or else the whole condition, without enclosing parentheses. */
    public List<Span> splitConjunction(Span condition) {
        return split(stripParentheses(condition), false);
    }

    private List<Span> split(Span condition, boolean atOr) {
        List<Span> operands = new ArrayList<>(1);
        int start = condition.from();
        int openConstructs = 0;
        int openBetweens = 0;
        for (int i = start; i < condition.to(); i++) {
            SqlToken token = text.getToken(i);
            if (token.is("(")) {
                i = text.findClosingParenthesis(i);
            } else if (token.is("CASE") || (token.is("INTERVAL") && !isRow(i + 1))) {
                openConstructs++;
            } else if (openConstructs > 0) {
                openConstructs -= closesConstruct(i) ? 1 : 0;
            } else if (token.isAnyOf(BELOW_OR) || (!atOr && (token.is("OR") || token.is("XOR")))) {
                return List.of(condition);
            } else if (token.is("BETWEEN")) {
                openBetweens++;
            } else if (token.is("AND") && openBetweens > 0) {
                openBetweens--;
            } else if (atOr ? token.is("OR") : token.is("AND") || token.is("&&")) {
                operands.add(new Span(start, i));
                start = i + 1;
            }
        }
        operands.add(new Span(start, condition.to()));
        return openConstructs == 0 ? operands : List.of(condition);
    }

    /** END and the interval units are not reserved, so they are keywords only after a complete operand. */
    private boolean closesConstruct(int index) {
        SqlToken token = text.getToken(index);
        SqlToken previous = text.getToken(index - 1);
        boolean afterOperand = previous.kind() == SqlToken.Kind.SYMBOL
                ? previous.is(")") || previous.is("}")
                : !previous.isAnyOf(SelectStatement.OPERATORS);
        return afterOperand
                && (token.is("END") || INTERVAL_UNIT.matcher(token.word()).matches());
    }

    private boolean isRow(int open) {
        return text.getToken(open).is("(")
                && !startsQuery(open + 1)
                && text.splitItems(open + 1, text.findClosingParenthesis(open)).size() > 1;
    }

    private boolean startsQuery(int index) {
        return text.getToken(index).is("SELECT")
                || text.getToken(index).is("WITH")
                || text.getToken(index).is("TABLE")
                || text.getToken(index).is("VALUES");
    }

    public Span stripParentheses(Span span) {
        Span inner = span;
        while (isParenthesized(inner) && !startsQuery(inner.from() + 1)) {
            inner = new Span(inner.from() + 1, inner.to() - 1);
        }
        return inner;
    }

    private boolean isParenthesized(Span span) {
        return text.getToken(span.from()).is("(") && text.findClosingParenthesis(span.from()) == span.to() - 1;
    }

    /**
     * Splits a predicate at its first {@code =} or {@code IN}, and rows into their columns. The result holds only if the
     * caller recognizes both sides as whole operands: a column or a constant.
     */
    public List<Equality> findEqualities(Span predicate) {
        Span span = stripParentheses(predicate);
        int operator = span.from();
        while (operator < span.to()
                && !text.getToken(operator).is("=")
                && !text.getToken(operator).is("IN")) {
            operator = (text.getToken(operator).is("(") ? text.findClosingParenthesis(operator) : operator) + 1;
        }
        Span left = new Span(span.from(), operator);
        Span right = new Span(operator + 1, span.to());
        if (left.isEmpty() || right.isEmpty()) {
            return List.of();
        } else if (text.getToken(operator).is("=")) {
            List<Equality> equalities = new ArrayList<>(splitRows(left, List.of(right)));
            equalities.addAll(splitRows(right, List.of(left)));
            return equalities;
        }
        return isParenthesized(right) && !startsQuery(right.from() + 1)
                ? splitRows(left, text.splitItems(right.from() + 1, right.to() - 1))
                : List.of();
    }

    private List<Equality> splitRows(Span operand, List<Span> candidates) {
        List<Span> columns = getRowItems(operand);
        if (columns.size() < 2) {
            return List.of(new Equality(operand, candidates));
        }
        List<Equality> equalities = columns.stream()
                .map(column -> new Equality(column, new ArrayList<>()))
                .toList();
        for (Span candidate : candidates) {
            List<Span> values = getRowItems(candidate);
            if (values.size() != columns.size()) {
                return List.of();
            }
            for (int i = 0; i < values.size(); i++) {
                equalities.get(i).candidates().add(values.get(i));
            }
        }
        return equalities;
    }

    private List<Span> getRowItems(Span row) {
        int open = text.getToken(row.from()).is("ROW") ? row.from() + 1 : row.from();
        return isParenthesized(new Span(open, row.to())) && !startsQuery(open + 1)
                ? text.splitItems(open + 1, row.to() - 1)
                : List.of();
    }
}
