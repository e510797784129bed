package io.ringshift.query.execute;

import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.StatementValidator;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.List;
import java.util.Set;

/** Handles statements that change the session's state rather than rows. None is forwarded verbatim. */
final class SessionStatementHandler {
    private static final Set<String> VERBS =
            Set.of("BEGIN", "START", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "USE");

    private SessionStatementHandler() {}

    static boolean canHandle(TokenizedStatement text) {
        return text.getToken(0).isAnyOf(VERBS);
    }

    static void requireNoRowsExpected(ExecutionContext execution) throws QueryException {
        if (execution.expectedResult == ExecutionContext.ExpectedResult.ROWS) {
            throw new QueryException("executeQuery() requires a statement that returns rows.", "S1009", 0);
        }
    }

    static void run(ClientSession session, BoundStatement statement) throws QueryException {
        TokenizedStatement text = statement.text();
        StatementValidator.validate(text);
        int argumentIndex = text.getToken(1).is("WORK") ? 2 : 1;
        boolean hasNoArguments = text.size() == argumentIndex;
        String lastToken = text.getToken(text.size() - 1).text();
        String verb = text.getVerb();
        if (verb.equals("BEGIN") && hasNoArguments) {
            session.begin();
        } else if (text.matchesKeywords(0, "START", "TRANSACTION")) {
            startTransaction(session, text);
        } else if (text.getToken(0).is("COMMIT", "ROLLBACK")
                && !text.getToken(argumentIndex).is("TO")) {
            endTransaction(session, text, argumentIndex);
        } else if (verb.equals("ROLLBACK")
                && text.getToken(argumentIndex).is("TO")
                && text.size()
                        == argumentIndex + (text.getToken(argumentIndex + 1).is("SAVEPOINT") ? 3 : 2)) {
            session.rollBackTo(lastToken);
        } else if (verb.equals("SAVEPOINT") && text.size() == 2) {
            session.setSavepoint(lastToken);
        } else if (text.matchesKeywords(0, "RELEASE", "SAVEPOINT") && text.size() == 3) {
            session.releaseSavepoint(lastToken);
        } else if (verb.equals("USE") && text.size() == 2) {
            session.useDatabase(lastToken);
        } else {
            throw createUnsupportedFormError(verb);
        }
    }

    /** Runs COMMIT or ROLLBACK, with {@code [AND [NO] CHAIN] [[NO] RELEASE]} from {@code index}. */
    private static void endTransaction(ClientSession session, TokenizedStatement text, int index)
            throws QueryException {
        boolean chains = text.matchesKeywords(index, "AND", "CHAIN");
        int releaseIndex = index + (chains ? 2 : text.matchesKeywords(index, "AND", "NO", "CHAIN") ? 3 : 0);
        boolean releases = text.getToken(releaseIndex).is("RELEASE");
        int end = releaseIndex + (releases ? 1 : text.matchesKeywords(releaseIndex, "NO", "RELEASE") ? 2 : 0);
        if (end != text.size() || (chains && releases)) {
            throw createUnsupportedFormError(text.getVerb());
        } else if (chains) {
            session.chainTransaction(text.getVerb().equals("COMMIT"));
        } else {
            session.endTransaction(text.getVerb().equals("COMMIT"));
        }
        if (releases) {
            session.release();
        }
    }

    private static void startTransaction(ClientSession session, TokenizedStatement text) throws QueryException {
        Boolean readOnly = null;
        boolean withSnapshot = false;
        for (Span item : text.size() == 2 ? List.<Span>of() : text.splitItems(2, text.size())) {
            int length = item.to() - item.from();
            boolean isReadOnly = text.matchesKeywords(item.from(), "READ", "ONLY");
            if (length == 3 && text.matchesKeywords(item.from(), "WITH", "CONSISTENT", "SNAPSHOT")) {
                withSnapshot = true;
            } else if (length == 2
                    && readOnly == null
                    && (isReadOnly || text.matchesKeywords(item.from(), "READ", "WRITE"))) {
                readOnly = isReadOnly;
            } else {
                throw createUnsupportedFormError("START TRANSACTION");
            }
        }
        session.begin();
        if (readOnly != null) {
            session.setReadOnly(readOnly, false);
        }
        if (withSnapshot) {
            session.openConsistentSnapshot();
        }
    }

    private static UnsupportedStatementException createUnsupportedFormError(String verb) {
        return new UnsupportedStatementException(
                "This form of " + verb + " cannot span shards. Use plain START TRANSACTION, COMMIT,"
                        + " ROLLBACK and savepoints, or run it directly on the server.");
    }
}
