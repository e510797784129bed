package io.ringshift.query.sql;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds and edits the clauses that apply to a query's whole result: {@code INTO} and the outermost {@code LIMIT}. */
public final class SelectClauses {
    private SelectClauses() {}

    /** Returns the span of {@code INTO @a, @b}, with its keyword; null if the query has none. */
    public static @Nullable Span findInto(TokenizedStatement text) {
        for (int i = 0; i < text.size(); i++) {
            if (text.startsIntoVariables(i)) {
                int end = i + 2;
                while (text.getToken(end).is(",") && text.getToken(end + 1).kind() == SqlToken.Kind.USER_VARIABLE) {
                    end += 2;
                }
                return new Span(i, end);
            }
        }
        return null;
    }

    /** Returns the outermost {@code LIMIT} with its keyword, or an empty span where it would be inserted. */
    public static Span findLimit(TokenizedStatement text) {
        int start = text.findKeyword(0, Set.of("LIMIT"), 0);
        if (start < text.size()) {
            return new Span(start, start + (text.getToken(start + 2).is(",", "OFFSET") ? 4 : 2));
        }
        int end = 0;
        while (end < text.size() && !(text.getToken(end).depth() == 0 && text.startsLockingClause(end))) {
            end++;
        }
        return new Span(end, end);
    }

    /** Returns {@code query} with a limit of {@code rowCount}, or null if it has its own. */
    public static @Nullable ShardStatement addLimit(BoundStatement query, String rowCount) {
        TokenizedStatement text = query.text();
        Span limit = findLimit(text);
        boolean hasParenthesizedLimit = text.getToken(0).is("(")
                && text.findClosingParenthesis(0) == text.size() - 1
                && text.findKeyword(0, Set.of("LIMIT"), 1) < text.size();
        return limit.isEmpty() && !hasParenthesizedLimit
                ? new SqlRewriter(query)
                        .replace(limit, " LIMIT " + rowCount + " ")
                        .build()
                : null;
    }
}
