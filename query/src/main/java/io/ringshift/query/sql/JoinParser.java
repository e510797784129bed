package io.ringshift.query.sql;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.JoinTree.Join;
import io.ringshift.query.sql.JoinTree.JoinType;
import io.ringshift.query.sql.JoinTree.Leaf;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Parses table references into a {@link JoinTree}, by recursive descent. */
final class JoinParser {
    /** MySQL's limit, which also bounds the recursion. */
    private static final int MAX_TABLE_COUNT = 61;

    private static final Span NO_CONDITION = new Span(0, 0);
    private static final Set<String> JOIN_STARTS =
            Set.of("JOIN", "STRAIGHT_JOIN", "INNER", "CROSS", "NATURAL", "LEFT", "RIGHT");
    private static final Set<String> OPERAND_ENDS = Set.of(",", "ON", "USING", "}");

    private final TokenizedStatement text;
    private final Map<Integer, TableRef> tablesByStart;
    private int index;
    private int end;
    private int tableCount;
    private int escapeCount;

    JoinParser(TokenizedStatement text, Map<Integer, TableRef> tablesByStart) {
        this.text = text;
        this.tablesByStart = tablesByStart;
    }

    JoinTree parseList(Span span) throws UnsupportedStatementException {
        int outerEnd = end;
        index = span.from();
        end = span.to();
        JoinTree tree = parseJoins();
        while (accept(",")) {
            tree = new Join(JoinType.COMMA, false, tree, parseJoins(), NO_CONDITION, List.of());
        }
        require(index == end);
        end = outerEnd;
        return tree;
    }

    private JoinTree parseJoins() throws UnsupportedStatementException {
        JoinTree tree = parseFactor();
        while (index < end && startsJoin(index)) {
            boolean natural = accept("NATURAL");
            JoinType type = accept("LEFT") ? JoinType.LEFT : accept("RIGHT") ? JoinType.RIGHT : JoinType.INNER;
            index += text.getToken(index + 1).is("JOIN") ? 1 : 0;
            require(accept("JOIN") || accept("STRAIGHT_JOIN"));
            tree = natural
                    ? new Join(type, true, tree, parseFactor(), NO_CONDITION, List.of())
                    : parseJoinCondition(type, tree, parseJoins());
        }
        return tree;
    }

    private JoinTree parseJoinCondition(JoinType type, JoinTree left, JoinTree right)
            throws UnsupportedStatementException {
        if (accept("ON")) {
            int start = index;
            for (int openBraces = 0; index < end && (openBraces > 0 || !endsOperand(index)); ) {
                openBraces +=
                        text.getToken(index).is("{") ? 1 : text.getToken(index).is("}") ? -1 : 0;
                index = (text.getToken(index).is("(") ? text.findClosingParenthesis(index) : index) + 1;
            }
            return new Join(type, false, left, right, new Span(start, index), List.of());
        } else if (accept("USING")) {
            return new Join(type, false, left, right, NO_CONDITION, parseColumnNames());
        }
        require(type == JoinType.INNER);
        return addCrossJoin(left, right);
    }

    /** A join without a condition is left-associative: {@code a JOIN b RIGHT JOIN c ON x} makes both a and b optional. */
    private static JoinTree addCrossJoin(JoinTree left, JoinTree right) {
        return right instanceof Join join
                ? new Join(
                        join.type(),
                        join.natural(),
                        addCrossJoin(left, join.left()),
                        join.right(),
                        join.condition(),
                        join.usingColumns())
                : new Join(JoinType.INNER, false, left, right, NO_CONDITION, List.of());
    }

    private JoinTree parseFactor() throws UnsupportedStatementException {
        TableRef table = tablesByStart.get(index);
        if (table != null) {
            index = table.getEndIndex(text);
            // In a single-table DELETE, the partitions follow the alias.
            if (accept("PARTITION")) {
                skipParentheses();
            }
            return createLeaf(new Leaf(table, table.getLabel()));
        } else if (accept("{")) {
            require(accept("OJ") && ++escapeCount <= MAX_TABLE_COUNT);
            JoinTree escaped = new JoinTree.Nested(parseJoins());
            require(accept("}"));
            return escaped;
        } else if (accept("DUAL")) {
            return createLeaf(new Leaf(null, ""));
        }
        index += text.getToken(index).is("LATERAL") || text.getToken(index).is("JSON_TABLE") ? 1 : 0;
        Span inner = skipParentheses();
        if (index < end && !endsOperand(index)) {
            index += text.getToken(index).is("AS") ? 1 : 0;
            String alias = text.getToken(index++).text();
            return createLeaf(
                    new Leaf(null, alias, inner, text.getToken(index).is("(") ? parseColumnNames() : List.of()));
        }
        JoinTree nested = new JoinTree.Nested(parseList(inner));
        index++;
        return nested;
    }

    private List<String> parseColumnNames() throws UnsupportedStatementException {
        return text.splitItems(skipParentheses()).stream()
                .map(column -> text.getToken(column.from()).text())
                .toList();
    }

    private Leaf createLeaf(Leaf leaf) throws UnsupportedStatementException {
        if (++tableCount > MAX_TABLE_COUNT) {
            throw new UnsupportedStatementException(
                    "A join has more than " + MAX_TABLE_COUNT + " tables, which is MySQL's limit.");
        }
        return leaf;
    }

    /** LEFT and RIGHT are also functions. */
    private boolean startsJoin(int at) {
        SqlToken token = text.getToken(at);
        return token.isAnyOf(JOIN_STARTS)
                && !((token.is("LEFT") || token.is("RIGHT"))
                        && text.getToken(at + 1).is("("));
    }

    private boolean endsOperand(int at) {
        return text.getToken(at).isAnyOf(OPERAND_ENDS) || startsJoin(at);
    }

    /** Returns the span between the parentheses. */
    private Span skipParentheses() throws UnsupportedStatementException {
        require(index < end && text.getToken(index).is("("));
        Span inner = new Span(index + 1, text.findClosingParenthesis(index));
        index = inner.to() + 1;
        return inner;
    }

    private boolean accept(String keyword) {
        boolean matches = index < end && text.getToken(index).is(keyword);
        index += matches ? 1 : 0;
        return matches;
    }

    private void require(boolean valid) throws UnsupportedStatementException {
        if (!valid) {
            throw UnsupportedStatementException.createSyntaxError(text, index);
        }
    }
}
