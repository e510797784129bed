package io.ringshift.query.scatter;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.Set;

/**
 * Rejects a statement across shards that depends on full-text relevance. Each shard computes relevance from its own word
 * frequencies, so only whether a row matches is the same as on one server.
 */
public final class FullText {
    private static final Set<String> BEFORE_CONDITION =
            Set.of("WHERE", "ON", "HAVING", "AND", "&&", "OR", "XOR", "NOT");
    private static final Set<String> AFTER_CONDITION = Set.of(
            "AND",
            "&&",
            "OR",
            "XOR",
            ")",
            ",",
            "WHERE",
            "GROUP",
            "HAVING",
            "WINDOW",
            "ORDER",
            "LIMIT",
            "FOR",
            "LOCK",
            "UNION",
            "JOIN",
            "INNER",
            "CROSS",
            "LEFT",
            "RIGHT",
            "STRAIGHT_JOIN",
            "SET");

    private FullText() {}

    public static void rejectRelevance(TokenizedStatement text, String keyName) throws UnsupportedStatementException {
        for (int match = 0; match < text.size(); match++) {
            if (!text.getToken(match).is("MATCH")) {
                continue;
            }
            int against = text.findKeyword(
                    match, Set.of("AGAINST"), text.getToken(match).depth());
            Span call = new Span(match, text.findClosingParenthesis(against + 1) + 1);
            if (text.anyMatch(call, i -> text.matchesKeywords(i, "QUERY", "EXPANSION"))) {
                throw new UnsupportedStatementException(
                        "WITH QUERY EXPANSION is not supported across shards, because each shard would expand"
                                + " the search from its own rows. Remove it, or filter by " + keyName + " with =.");
            }
            if (!isCondition(text, call)) {
                throw new UnsupportedStatementException(
                        "The relevance of MATCH ... AGAINST is not comparable across shards. Use MATCH only as"
                                + " a condition in WHERE, or filter by " + keyName + " with =.");
            }
            if (limitsByRelevance(text, call)) {
                throw new UnsupportedStatementException(
                        "MATCH ... AGAINST with LIMIT and no ORDER BY selects rows by relevance, which is not"
                                + " comparable across shards. Add ORDER BY, or filter by " + keyName + " with =.");
            }
        }
    }

    private static boolean isCondition(TokenizedStatement text, Span call) {
        int from = call.from();
        int to = call.to();
        while (text.getToken(from - 1).is("(") && text.getToken(to).is(")")) {
            from--;
            to++;
        }
        if (text.getToken(to).is(">") && text.getToken(to + 1).text().equals("0")) {
            return !text.getToken(to + 2).isValue()
                    && (text.getToken(to + 2).kind() != SqlToken.Kind.SYMBOL
                            || text.getToken(to + 2).isAnyOf(AFTER_CONDITION))
                    && (text.getToken(from - 1).kind() != SqlToken.Kind.SYMBOL
                            || text.getToken(from - 1).is("(")
                            || text.getToken(from - 1).is(","));
        }
        boolean startsCondition = text.getToken(from - 1).isAnyOf(BEFORE_CONDITION)
                || (text.getToken(from - 1).is("(") && text.getToken(to).isAnyOf(Set.of("AND", "&&", "OR", "XOR")));
        return startsCondition && (to >= text.size() || text.getToken(to).isAnyOf(AFTER_CONDITION));
    }

    /** Without ORDER BY, a search in natural language mode returns the most relevant rows first. */
    private static boolean limitsByRelevance(TokenizedStatement text, Span call) {
        SelectStatement select = SelectStatement.parse(text);
        ClauseRanges clauses = ClauseRanges.outermost(text);
        return clauses.hasClause("LIMIT")
                && !clauses.hasClause("ORDER")
                && (select == null || !select.hasAggregation())
                && !text.anyMatch(call, i -> text.matchesKeywords(i, "BOOLEAN", "MODE"));
    }
}
