package io.ringshift.query.route;

import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.List;
import java.util.Set;

/**
 * Moves locking clauses into inlined views. A query's clause locks the tables of a merged view, but not those
 * of the derived table that replaces it.
 */
final class ViewLocks {
    private static final Set<String> BEFORE_QUERY_OPERAND =
            Set.of("(", ")", "UNION", "EXCEPT", "INTERSECT", "ALL", "DISTINCT");

    private ViewLocks() {}

    /**
     * Returns the clause to append to {@code definition}; empty if {@code query} locks no row of {@code view}.
     *
     * @param views all inlined views, which are removed from OF lists by {@code rewrite}, since a derived table cannot be listed
     */
    static String moveLockingClause(
            TokenizedStatement query,
            TableRef view,
            TokenizedStatement definition,
            List<TableRef> views,
            SqlRewriter rewrite)
            throws UnsupportedStatementException {
        if (!query.locksRows()) {
            return "";
        }
        ClauseRanges block = ClauseRanges.enclosing(query, view);
        List<String> viewLabels = views.stream()
                .filter(other -> ClauseRanges.enclosing(query, other).equals(block))
                .map(TableRef::getLabel)
                .toList();
        String clause = LockingClauses.extractClause(block, view.getLabel(), viewLabels, rewrite);
        SelectStatement select = SelectStatement.parse(definition);
        // A clause after the parentheses of a query may apply to that query.
        boolean mayHaveOuterClause = block.findKeywordIndex("FOR") == block.end()
                && query.getToken(block.start() - 1).is("(")
                && (block.start() == 1 || query.getToken(block.start() - 2).isAnyOf(BEFORE_QUERY_OPERAND));
        if (mayHaveOuterClause || (select == null && !clause.isEmpty())) {
            throw new UnsupportedStatementException("Cannot determine which rows of the view " + view.name()
                    + " this query locks. Query its tables directly.");
        }
        // The server materializes any other view, and locks none of its rows.
        boolean isMergeable = select != null
                && !select.hasAggregation()
                && !select.distinct()
                && !select.clauses().hasClause("HAVING")
                && !select.clauses().hasClause("LIMIT");
        return isMergeable ? clause : "";
    }
}
