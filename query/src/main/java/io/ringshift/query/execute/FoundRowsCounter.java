package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Rows;
import io.ringshift.query.session.UserVariables;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SelectClauses;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.stream.IntStream;

/** Implements {@code SQL_CALC_FOUND_ROWS} with a second query, which has no {@code LIMIT}. */
record FoundRowsCounter(SessionStateRunner runner, ClientSession session) {
    static final String MODIFIER = "SQL_CALC_FOUND_ROWS";

    /** Records the number of rows for {@code FOUND_ROWS()}, and returns the query that is still to be run. */
    BoundStatement countAndRemoveModifier(BoundStatement original, ExecutionContext execution) throws QueryException {
        TokenizedStatement text = original.text();
        SqlRewriter rewrite = new SqlRewriter(original);
        IntStream.range(0, text.size())
                .filter(i -> text.getToken(i).is(MODIFIER))
                .findFirst()
                .ifPresent(i -> rewrite.replace(i, " "));
        BoundStatement query = session.getPlanCache().bind(rewrite.build());
        SessionState state = session.getState();
        // Without a limit, the query's own row count is the answer.
        if (!SelectClauses.findLimit(query.text()).isEmpty() || state.getSelectLimit() != null) {
            UserVariables variables = state.getUserVariables();
            try {
                state.diagnostics.setFoundRows(countRows(query, execution.createStep(false)));
            } finally {
                state.setUserVariables(variables);
            }
        }
        return query;
    }

    private long countRows(BoundStatement query, ExecutionContext step) throws QueryException {
        TokenizedStatement text = query.text();
        SelectStatement select = SelectStatement.parse(text);
        SqlRewriter rewrite = new SqlRewriter(query);
        Span limit = SelectClauses.findLimit(text);
        int orderIndex = select == null ? limit.from() : select.clauses().findKeywordIndex("ORDER");
        boolean isAggregatedByOrder =
                select != null && select.hasAggregation() && select.groupBy().isEmpty();
        rewrite.replace(new Span(isAggregatedByOrder ? limit.from() : orderIndex, limit.to()), " ");
        boolean countsOnServer = select != null
                && !select.distinct()
                && !select.hasAggregation()
                && !select.clauses().hasClause("HAVING");
        if (select != null && countsOnServer) {
            rewrite.replace(new Span(1, select.clauses().findKeywordIndex("FROM")), " COUNT(*) ");
        }
        QueryResult result = runner.runSubstituted(session.getPlanCache().bind(rewrite.build()), step);
        if (!(result.getFirstRows() instanceof Rows.Streamed stream)) {
            return countsOnServer
                    ? Long.parseLong(
                            new String(result.getBufferedRows().values().get(0)[0], US_ASCII))
                    : result.getBufferedRows().values().size();
        }
        try (stream) {
            long count = 0;
            while (stream.nextRow() != null) {
                count++;
            }
            return count;
        }
    }
}
