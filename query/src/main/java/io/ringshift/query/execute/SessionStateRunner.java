package io.ringshift.query.execute;

import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.BuiltInFunctions;
import io.ringshift.query.sql.SelectClauses;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.sql.VariableUsage;
import java.util.Set;

/**
 * Runs a statement that reads or changes {@link SessionState}. Unless it has a handler of its own:
 *
 * <ol>
 *   <li>find the user variables that it may read and assign, also through stored programs;
 *   <li>substitute {@link SessionValues}, and turn {@code sql_select_limit} into a {@code LIMIT};
 *   <li>route it, with the session's user variables applied to its connections;
 *   <li>read the assigned variables back before the connections are released.
 * </ol>
 */
record SessionStateRunner(ClientSession session) {
    /** Whether {@code text} is not routed, as it is. */
    static boolean hasHandler(TokenizedStatement text) {
        return text.getToken(0).is("SET") || PreparedTexts.canHandle(text) || DiagnosticsQuery.canHandle(text);
    }

    QueryResult run(BoundStatement original, ExecutionContext execution) throws QueryException {
        BoundStatement statement = tokenizeInSessionDialect(original);
        TokenizedStatement text = statement.text();
        if (text.getToken(0).is("SET")) {
            SessionStatementHandler.requireNoRowsExpected(execution);
            return new SetStatementHandler(session, statement, execution).run();
        } else if (PreparedTexts.canHandle(text)) {
            return session.getState().getPreparedTexts().run(session, statement, execution);
        } else if (DiagnosticsQuery.canHandle(text)) {
            return new DiagnosticsQuery(session, statement).run(execution);
        } else if (SessionValues.showsVariables(text)) {
            return new SessionValues(session)
                    .substituteShownValues(session.runWithoutBeginning(() -> runWithVariables(statement, execution)));
        }
        Span into = text.isQuery() ? SelectClauses.findInto(text) : null;
        if (into != null) {
            return new SelectIntoExecutor(this, session).run(statement, into, execution);
        }
        BoundStatement substituted = substituteValues(statement);
        if (text.isQuery() && text.hasKeyword(FoundRowsCounter.MODIFIER)) {
            substituted = new FoundRowsCounter(this, session).countAndRemoveModifier(substituted, execution);
        }
        String selectLimit = session.getState().getSelectLimit();
        return runSubstituted(
                selectLimit != null && text.isQuery() ? addLimit(substituted, selectLimit) : substituted, execution);
    }

    /** A statement may have been prepared under another {@code sql_mode}. */
    private BoundStatement tokenizeInSessionDialect(BoundStatement statement) throws QueryException {
        if (statement.text().dialect.equals(session.getPlanCache().getDialect())) {
            return statement;
        }
        BoundStatement tokenized = session.getPlanCache().bind(statement.toUnmodifiedStatement());
        if (tokenized.text().parameterCount != statement.text().parameterCount) {
            throw new UnsupportedStatementException(
                    "The statement was prepared under another sql_mode, in which it has other parameters. Prepare it again.");
        }
        return tokenized;
    }

    BoundStatement substituteValues(BoundStatement statement) throws QueryException {
        return new SessionValues(session)
                .substitute(statement, findUsage(statement.text()).assignedNames());
    }

    BoundStatement addLimit(BoundStatement query, String rowCount) throws QueryException {
        ShardStatement limited = SelectClauses.addLimit(query, rowCount);
        return limited == null ? query : session.getPlanCache().bind(limited);
    }

    private VariableUsage findUsage(TokenizedStatement text) throws UnsupportedStatementException {
        VariableUsage usage = VariableUsage.ofStatement(text);
        return text.getToken(0).is("CREATE", "ALTER", "DROP", "SHOW") && !text.hasKeyword("SELECT")
                ? usage
                : usage.plus(session.getPlanCache().getProgramVariables().findUsage(text));
    }

    /** Runs a statement that {@link #substituteValues} has returned. */
    QueryResult runSubstituted(BoundStatement statement, ExecutionContext execution) throws QueryException {
        TokenizedStatement text = statement.text();
        if (text.getVerb().equals("CALL") && !session.needsSchemaResolution(text)) {
            // Planning reloads the catalog if it lacks the procedure, and with it the procedure's variables.
            session.getPlanCache().getPlan(text, session.getRouter().client.getTopology());
        }
        boolean usesNoTable = Set.of("SELECT", "DO").contains(text.getVerb())
                && !text.anyMatch(
                        i -> text.getToken(i).is("FROM", "TABLE") || BuiltInFunctions.mayCallStoredFunction(text, i));
        return usesNoTable
                ? session.runWithoutBeginning(() -> runWithVariables(statement, execution))
                : runWithVariables(statement, execution);
    }

    private QueryResult runWithVariables(BoundStatement statement, ExecutionContext execution) throws QueryException {
        TokenizedStatement text = statement.text();
        VariableUsage usage = findUsage(text);
        // The account may be unable to see the triggers of a write.
        return usage.isEmpty() && text.isQuery()
                ? session.runInSchema(statement, execution)
                : session.getState().runWithUserVariables(usage, () -> session.runInSchema(statement, execution));
    }
}
