package io.ringshift.query.sql;

import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.List;
import java.util.Set;

/**
 * Locates the token ranges of the clauses of one SELECT, UPDATE or DELETE.
 *
 * @param start the token index of its verb
 * @param end the token index of the parenthesis or set operator that ends it, or the end of the statement
 */
public record ClauseRanges(TokenizedStatement text, int start, int end) {
    private static final List<String> CLAUSE_ORDER =
            List.of("FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "FOR", "LOCK", "INTO");
    private static final Set<String> SET_OPERATORS = Set.of("UNION", "EXCEPT", "INTERSECT");

    public static ClauseRanges outermost(TokenizedStatement text) {
        return of(text, text.getVerbIndex());
    }

    /** The SELECT whose FROM clause has {@code table}, perhaps inside the parentheses of a join. */
    public static ClauseRanges enclosing(TokenizedStatement text, TableRef table) {
        int start = table.index();
        for (int depth = text.getToken(start).depth();
                start > 0
                        && !(text.getToken(start).is("SELECT")
                                && text.getToken(start).depth() == depth);
                start--) {
            depth = Math.min(depth, text.getToken(start - 1).depth());
        }
        return of(text, start);
    }

    public static ClauseRanges of(TokenizedStatement text, int start) {
        int depth = text.getToken(start).depth();
        int end = start + 1;
        while (end < text.size()
                && text.getToken(end).depth() >= depth
                && !(text.getToken(end).depth() == depth && text.getToken(end).isAnyOf(SET_OPERATORS))) {
            end++;
        }
        return new ClauseRanges(text, start, end);
    }

    /**
     * Returns the token index of {@code keyword}, or the index at which that clause would be inserted if it is absent.
     */
    public int findKeywordIndex(String keyword) {
        return findFirstClauseFrom(CLAUSE_ORDER.indexOf(keyword));
    }

    private int findFirstClauseFrom(int rank) {
        int depth = text.getToken(start).depth();
        for (int i = start + 1; i < end; i++) {
            if (text.getToken(i).depth() == depth
                    && CLAUSE_ORDER.indexOf(text.getToken(i).word()) >= rank
                    && (!text.getToken(i).is("INTO") || text.startsIntoVariables(i))
                    && !TableRef.isWindowOption(text, i)
                    && !TableRef.isIndexHint(text, text.getToken(i).is("FOR") ? i + 1 : i)) {
                return i;
            }
        }
        return end;
    }

    /**
     * Returns the tokens after the clause's keywords, or an empty span at its insertion point if the clause is absent.
     */
    public Span getBody(String keyword) {
        int keywordIndex = findKeywordIndex(keyword);
        if (keywordIndex == end || !text.getToken(keywordIndex).is(keyword)) {
            return new Span(keywordIndex, keywordIndex);
        }
        return new Span(
                text.getToken(keywordIndex + 1).is("BY") ? keywordIndex + 2 : keywordIndex + 1,
                findFirstClauseFrom(CLAUSE_ORDER.indexOf(keyword) + 1));
    }

    public boolean hasClause(String keyword) {
        return !getBody(keyword).isEmpty();
    }

    /** Splits {@code condition} recursively into its AND operands. */
    public List<Span> splitConjuncts(Span condition) {
        if (condition.isEmpty()) {
            return List.of();
        }
        List<Span> operands = new Conditions(text).splitConjunction(condition);
        return operands.size() == 1
                ? operands
                : operands.stream()
                        .flatMap(operand -> splitConjuncts(operand).stream())
                        .toList();
    }

    /** Returns the tables and joins of the block, also if it is an UPDATE or a DELETE. */
    public Span getTableReferences() {
        int first = start + 1;
        if (text.getToken(start).is("UPDATE")) {
            while (text.getToken(first).is("LOW_PRIORITY")
                    || text.getToken(first).is("IGNORE")) {
                first++;
            }
            return new Span(first, text.findKeyword(first, Set.of("SET"), 0));
        }
        Span from = getBody("FROM");
        int using = text.getToken(start).is("DELETE") ? TableRef.findDeleteUsing(text) : -1;
        return using < 0 ? from : new Span(using + 1, from.to());
    }
}
