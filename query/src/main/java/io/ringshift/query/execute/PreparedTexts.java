package io.ringshift.query.execute;

import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.session.UserValue;
import io.ringshift.query.session.UserVariables;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SelectClauses;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.SqlLexer;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.sql.VariableUsage;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Keeps the statements of a session's {@code PREPARE}s, which {@code EXECUTE} routes like any other. No server keeps them. */
final class PreparedTexts {
    private static final int MAX_COUNT = 1024;
    private static final int MAX_TOTAL_LENGTH = 4 << 20;

    private final Map<String, PreparedText> textsByName = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

    /** {@code dialect} is that of the {@code PREPARE}, and {@code restoreDatabase} selects its default database. */
    private record PreparedText(String sql, SqlDialect dialect, Runnable restoreDatabase) {}

    static boolean canHandle(TokenizedStatement text) {
        return text.getToken(0).is("PREPARE", "EXECUTE", "DEALLOCATE") || text.matchesKeywords(0, "DROP", "PREPARE");
    }

    QueryResult run(ClientSession session, BoundStatement statement, ExecutionContext execution) throws QueryException {
        TokenizedStatement text = statement.text();
        if (text.getToken(0).is("EXECUTE")) {
            return execute(session, text, execution);
        }
        SessionStatementHandler.requireNoRowsExpected(execution);
        if (text.getToken(0).is("PREPARE")) {
            prepare(session, statement, execution);
        } else if (text.size() != 3
                || !text.getToken(1).is("PREPARE")
                || !text.getToken(2).isName()) {
            throw SqlLexer.createSyntaxError("DEALLOCATE PREPARE requires a name");
        } else if (textsByName.remove(text.getToken(2).text()) == null) {
            throw createUnknownNameError(text.getToken(2).text(), "DEALLOCATE PREPARE");
        }
        return QueryResult.EMPTY;
    }

    private static QueryException createUnknownNameError(String name, String verb) {
        return new QueryException("Unknown prepared statement handler (" + name + ") given to " + verb, "HY000", 1243);
    }

    private void prepare(ClientSession session, BoundStatement statement, ExecutionContext execution)
            throws QueryException {
        TokenizedStatement text = statement.text();
        SqlToken source = text.getToken(3);
        boolean isVariable = source.kind() == SqlToken.Kind.USER_VARIABLE;
        if (text.size() != 4
                || !text.getToken(1).isName()
                || !text.getToken(2).is("FROM")
                || !(isVariable || statement.getValue(3) instanceof String)) {
            throw SqlLexer.createSyntaxError("PREPARE requires a name, and a string or a user variable after FROM");
        }
        String name = text.getToken(1).text();
        textsByName.remove(name);
        UserValue value =
                isVariable ? session.getState().getUserVariables().getValue(VariableUsage.getName(source)) : null;
        if (isVariable && value == null) {
            throw SqlLexer.createSyntaxError("the user variable of PREPARE is NULL");
        }
        String sql = value == null ? statement.getValue(3).toString() : value.toText();
        if (textsByName.size() == MAX_COUNT
                || name.length()
                                + sql.length()
                                + textsByName.entrySet().stream()
                                        .mapToLong(entry -> entry.getKey().length()
                                                + entry.getValue().sql().length())
                                        .sum()
                        > MAX_TOTAL_LENGTH) {
            throw new QueryException(
                    "A session can have " + MAX_COUNT + " prepared statements with a total of " + MAX_TOTAL_LENGTH
                            + " characters. Run DEALLOCATE PREPARE for those that are unused.",
                    "42000",
                    1461);
        }
        BoundStatement prepared = new BoundStatement(session.getPlanCache().tokenize(sql), null);
        if (canHandle(prepared.text()) || prepared.text().getVerb().equals("USE")) {
            throw new QueryException(
                    "This command is not supported in the prepared statement protocol yet", "HY000", 1295);
        }
        validate(session, prepared, execution);
        SqlRewriter rewrite = new SqlRewriter(prepared);
        if (SelectClauses.findInto(prepared.text()) == null) {
            SelectStatement.preserveLabels(
                    prepared.text(), rewrite, i -> prepared.text().getToken(i).kind() == SqlToken.Kind.PARAMETER);
        }
        textsByName.put(
                name, new PreparedText(rewrite.build().sql(), prepared.text().dialect, session.captureDatabase()));
    }

    /** Throws the error that a server would find when it prepares a query or a DML statement. Others fail when they run. */
    private static void validate(ClientSession session, BoundStatement prepared, ExecutionContext execution)
            throws QueryException {
        TokenizedStatement text = prepared.text();
        if (!(text.isQuery() || ClientSession.DML_VERBS.contains(text.getVerb()))
                || text.usesSessionState
                || text.mayUseNamedLock
                || session.needsSchemaResolution(text)) {
            return;
        }
        Router router = session.getRouter();
        session.runWithoutBeginning(() -> session.runInTransaction(execution, (transaction, executor) -> {
            ShardConnection home = executor.acquireHomeConnection();
            executor.validate(
                    home, router.statementRouter.rewriteForHome(prepared, home.shard(), router.client.getTopology()));
            return QueryResult.EMPTY;
        }));
    }

    /** Runs the statement that {@code execute} names. As on one server, it has the default database of its {@code PREPARE}. */
    QueryResult execute(ClientSession session, TokenizedStatement execute, ExecutionContext execution)
            throws QueryException {
        List<Span> items = execute.splitItems(3, execute.size());
        if (!execute.getToken(1).isName()
                || (execute.size() > 2 && (!execute.getToken(2).is("USING") || items.isEmpty()))
                || items.stream()
                        .anyMatch(item -> !item.isSingle()
                                || execute.getToken(item.from()).kind() != SqlToken.Kind.USER_VARIABLE)) {
            throw SqlLexer.createSyntaxError("EXECUTE requires a name, and only user variables after USING");
        }
        PreparedText prepared = textsByName.get(execute.getToken(1).text());
        if (prepared == null) {
            throw createUnknownNameError(execute.getToken(1).text(), "EXECUTE");
        }
        TokenizedStatement text = session.getPlanCache().tokenizeAndCache(prepared.sql());
        if (!text.dialect.equals(prepared.dialect())) {
            requireSameTokens(text, SqlLexer.tokenize(text.sql, prepared.dialect()));
        }
        BoundStatement statement = bindVariables(session, text, execute, items);
        Runnable restoreCurrentDatabase = session.captureDatabase();
        prepared.restoreDatabase().run();
        try {
            return session.execute(statement, execution);
        } finally {
            restoreCurrentDatabase.run();
        }
    }

    /** Under another {@code sql_mode}, the content of a string literal could become a name or SQL. */
    private static void requireSameTokens(TokenizedStatement current, TokenizedStatement original)
            throws UnsupportedStatementException {
        if (current.size() != original.size()
                || current.anyMatch(
                        i -> current.getToken(i).kind() != original.getToken(i).kind()
                                || !current.getToken(i)
                                        .text()
                                        .equals(original.getToken(i).text()))) {
            throw new UnsupportedStatementException(
                    "The statement was prepared under another sql_mode, in which its quotes or backslashes have another meaning. Prepare it again.");
        }
    }

    /** Binds {@code text} to the user variables at {@code items}, the {@code USING} list of {@code execute}. */
    private static BoundStatement bindVariables(
            ClientSession session, TokenizedStatement text, TokenizedStatement execute, List<Span> items)
            throws QueryException {
        if (text.parameterCount != items.size()) {
            throw new QueryException("Incorrect arguments to EXECUTE", "HY000", 1210);
        }
        List<String> names = items.stream()
                .map(item -> VariableUsage.getName(execute.getToken(item.from())))
                .toList();
        if (text.getVerb().equals("CALL")) {
            // An OUT parameter needs the variable itself.
            SqlRewriter rewrite = new SqlRewriter(new BoundStatement(text, null));
            for (int i = 0; i < text.size(); i++) {
                if (text.getToken(i).kind() == SqlToken.Kind.PARAMETER) {
                    rewrite.replace(
                            i,
                            " " + UserVariables.toSql(names.get(text.getToken(i).parameterIndex())) + " ");
                }
            }
            return session.getPlanCache().bind(rewrite.build());
        }
        List<BindValue> parameters = new ArrayList<>();
        for (String name : names) {
            UserValue value = session.getState().getUserVariables().getValue(name);
            parameters.add(value == null ? BindValue.NULL : value.toParameter());
        }
        return new BoundStatement(text, parameters.isEmpty() ? null : parameters);
    }
}
