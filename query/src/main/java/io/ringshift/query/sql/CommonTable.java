package io.ringshift.query.sql;

import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.List;

/**
 * A common table expression.
 *
 * @param scope the tokens in which {@code name} refers to it
 */
public record CommonTable(String name, Span scope) {
    public static List<CommonTable> findAll(TokenizedStatement text) {
        List<CommonTable> tables = new ArrayList<>(0);
        for (int with = 0; with < text.size(); with++) {
            if (text.getToken(with).is("WITH")) {
                addClause(text, with, tables);
            }
        }
        return tables;
    }

    private static void addClause(TokenizedStatement text, int with, List<CommonTable> tables) {
        boolean isRecursive = text.getToken(with + 1).is("RECURSIVE");
        int index = with + (isRecursive ? 2 : 1);
        int scopeEnd = with;
        while (text.getToken(index).isName()) {
            int as = text.getToken(index + 1).is("(") ? text.findClosingParenthesis(index + 1) + 1 : index + 1;
            if (!text.matchesKeywords(as, "AS", "(")) {
                return;
            }
            while (scopeEnd < text.size()
                    && text.getToken(scopeEnd).depth() >= text.getToken(with).depth()) {
                scopeEnd++;
            }
            int close = text.findClosingParenthesis(as + 1);
            tables.add(new CommonTable(text.getToken(index).text(), new Span(isRecursive ? index : close, scopeEnd)));
            index = text.getToken(close + 1).is(",") ? close + 2 : -1;
        }
    }

    public boolean isReferencedBy(TableRef ref) {
        return ref.database() == null
                && ref.name().equals(name)
                && ref.index() >= scope.from()
                && ref.index() < scope.to();
    }
}
