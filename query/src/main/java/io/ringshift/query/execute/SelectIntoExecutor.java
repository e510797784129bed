package io.ringshift.query.execute;

import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.ColumnType;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Rows;
import io.ringshift.query.result.Warning;
import io.ringshift.query.session.UserValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.sql.VariableUsage;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Runs {@code SELECT ... INTO @a}. If one server can run the query, it assigns the variables; otherwise they are assigned from the merged row. */
record SelectIntoExecutor(SessionStateRunner runner, ClientSession session) {
    private static final Warning NO_DATA =
            new Warning("No data - zero rows fetched, selected, or processed", "02000", 1329);

    /** {@code into} is the span of the {@code INTO} clause. */
    QueryResult run(BoundStatement statement, Span into, ExecutionContext execution) throws QueryException {
        SessionStatementHandler.requireNoRowsExpected(execution);
        TokenizedStatement text = statement.text();
        BoundStatement query = runner.substituteValues(session.getPlanCache()
                .bind(new SqlRewriter(statement).replace(into, " ").build()));
        if (isSingleServerQuery(query)) {
            SqlRewriter rewrite =
                    new SqlRewriter(query).insertAfter(query.text().size() - 1, " " + text.getSourceText(into));
            return runner.runSubstituted(session.getPlanCache().bind(rewrite.build()), execution.createStep(false));
        }
        List<String> names = text.splitItems(into.from() + 1, into.to()).stream()
                .map(item -> VariableUsage.getName(text.getToken(item.from())))
                .toList();
        return assignMergedRow(runner.runSubstituted(runner.addLimit(query, "2"), execution.createStep(false)), names);
    }

    private boolean isSingleServerQuery(BoundStatement query) throws QueryException {
        Router router = session.getRouter();
        if (session.needsSchemaResolution(query.text())) {
            return !query.text().hasKeyword("FROM");
        }
        try {
            return router.statementRouter
                    .withoutIdGeneration()
                    .routeAsIfSplit(query, router.client.getTopology())
                    .runsOnOneServer();
        } catch (UnsupportedStatementException e) {
            // Running it reports or rejects it.
            return true;
        }
    }

    private QueryResult assignMergedRow(QueryResult result, List<String> names) throws QueryException {
        Rows rows = result.getFirstRows();
        List<byte[][]> values = new ArrayList<>(2);
        if (rows instanceof Rows.Streamed stream) {
            try (stream) {
                for (byte[][] row = stream.nextRow(); row != null; row = values.size() < 2 ? stream.nextRow() : null) {
                    values.add(row);
                }
            }
        } else {
            values.addAll(result.getBufferedRows().values());
        }
        if (rows.columns().size() != names.size()) {
            throw new QueryException("The used SELECT statements have a different number of columns", "21000", 1222);
        } else if (values.isEmpty()) {
            return QueryResult.of(0, List.of(NO_DATA));
        }
        Map<String, @Nullable UserValue> assigned = new HashMap<>();
        for (int i = 0; i < names.size(); i++) {
            ResultColumn column = rows.columns().get(i);
            if (column.getType() == ColumnType.FLOAT) {
                throw new UnsupportedStatementException(
                        "A query across shards cannot assign a FLOAT to a user variable without losing digits. Select CAST(value AS DOUBLE).");
            }
            assigned.put(names.get(i), UserValue.of(values.get(0)[i], column));
        }
        SessionState state = session.getState();
        state.setUserVariables(state.getUserVariables().withValues(assigned));
        if (values.size() > 1) {
            throw new QueryException("Result consisted of more than one row", "42000", 1172);
        }
        return QueryResult.of(1, result.warnings());
    }
}
