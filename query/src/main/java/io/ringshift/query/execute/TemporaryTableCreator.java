package io.ringshift.query.execute;

import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.mysql.DdlHeader;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.plan.TemporaryTableName;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.StatementValidator;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.List;
import java.util.Set;

/**
 * Runs one {@code CREATE TEMPORARY TABLE}. If its query reads sharded tables:
 *
 * <ol>
 *   <li>The home shard creates the table from the query with {@code LIMIT 0}, and so derives the column types.
 *   <li>An {@code INSERT … SELECT} fills it. If that fails, the table is dropped.
 * </ol>
 */
record TemporaryTableCreator(
        Router router,
        ClientSession session,
        TemporaryTables tables,
        BoundStatement statement,
        ExecutionContext execution) {
    private static final Set<String> QUERY_STARTS = Set.of("SELECT", "WITH", "TABLE", "VALUES");

    /** {@code unfilledColumnCount} is the number of the query's columns if its rows are yet to be inserted, or else 0. */
    private record Creation(QueryResult result, int unfilledColumnCount) {}

    /** Returns the index of the query's first token, or the statement's size if it has no query. */
    static int findQueryStart(TokenizedStatement text, int nameEnd) {
        for (int i = nameEnd; i < text.size(); i++) {
            int keyword = i;
            while (text.getToken(keyword).is("(")) {
                keyword++;
            }
            if (text.getToken(i).depth() == 0 && text.getToken(keyword).isAnyOf(QUERY_STARTS)) {
                return i;
            }
        }
        return text.size();
    }

    QueryResult run(TemporaryTableName name) throws QueryException {
        TokenizedStatement text = statement.text();
        StatementValidator.validate(text);
        tables.requireUnregistered(name);
        int nameEnd = DdlHeader.of(text::getToken).tableEnd();
        int queryStart = findQueryStart(text, nameEnd);
        boolean existed = tables.exists(name);
        Creation creation;
        List<SchemaCatalog.Column> columns;
        try {
            creation = session.runInTransaction(execution, (transaction, executor) -> {
                transaction.requireWritableSchema();
                ShardConnections route = tables.pinHome(transaction);
                return queryStart == text.size()
                        ? new Creation(createEmpty(executor, route.connections().get(0), nameEnd), 0)
                        : createFromQuery(executor, route, queryStart, name);
            });
        } finally {
            columns = tables.reloadTable(name);
        }
        if (creation.unfilledColumnCount() == 0 || existed) {
            return creation.result();
        } else if (columns.isEmpty()) {
            throw new QueryException(
                    QueryException.Kind.CONNECTION_LOST,
                    "The connection to the home shard was lost while it created the temporary table " + name.toSql()
                            + ". Retry the statement.",
                    null);
        }
        // The server puts the query's columns after those that only the statement defines.
        return fill(name, columns.subList(columns.size() - creation.unfilledColumnCount(), columns.size()), queryStart);
    }

    private QueryResult createEmpty(StatementExecutor executor, ShardConnection home, int nameEnd)
            throws QueryException {
        TokenizedStatement text = statement.text();
        SqlRewriter rewrite = new SqlRewriter(statement);
        int like = text.getToken(nameEnd).is("(") ? nameEnd + 1 : nameEnd;
        if (text.getToken(like).is("LIKE")) {
            int index = text.getToken(like + 2).is(".") ? like + 3 : like + 1;
            TemporaryTableName source = TemporaryTableName.readAt(text, index, router.getTableResolver());
            if (source.isRegistered(router.getTableResolver())) {
                rewrite.replace(
                        index, SqlQuoting.quote(router.getTableResolver().toPhysicalName(source.table())));
            }
        }
        return TemporaryTables.sendDdl(executor, home, rewrite.build());
    }

    private BoundStatement bindQuery(int queryStart) throws QueryException {
        SqlRewriter rewrite = new SqlRewriter(statement);
        if (statement.text().getToken(queryStart).is("TABLE")) {
            rewrite.replace(queryStart, "SELECT * FROM");
        }
        return router.plans.bind(
                rewrite.build(new Span(queryStart, statement.text().size())));
    }

    private Creation createFromQuery(
            StatementExecutor executor, ShardConnections route, int queryStart, TemporaryTableName name)
            throws QueryException {
        BoundStatement query = bindQuery(queryStart);
        ShardConnection home = route.connections().get(0);
        boolean isLocal =
                !route.topology().isSplit() || tables.getPlan(query.text()).access() instanceof StatementPlan.HomeOnly;
        if (!isLocal && !tables.findNamed(query.text(), Set.of(name)).isEmpty() && !tables.exists(name)) {
            throw new UnsupportedStatementException("A temporary table that is filled from sharded tables cannot have"
                    + " the name of a table in its query. Use another name.");
        }
        ShardStatement source = isLocal
                ? executor.route(query, route.topology(), executor.transaction.keyEnforcer)
                        .text()
                        .apply(home)
                : router.statementRouter.createDescribeQuery(query, home.shard(), route.topology());
        executor.enlistShards(route, true);
        int unfilledColumnCount =
                isLocal ? 0 : executor.createStep(false).describeQuery(query).size();
        ShardStatement ddl = new SqlRewriter(statement)
                .replace(new Span(queryStart, statement.text().size()), source)
                .build();
        return new Creation(executor.send(home, ddl, true), unfilledColumnCount);
    }

    private QueryResult fill(TemporaryTableName name, List<SchemaCatalog.Column> columns, int queryStart)
            throws QueryException {
        TokenizedStatement text = statement.text();
        String modifier = text.getToken(
                        queryStart - (text.getToken(queryStart - 1).is("AS") ? 2 : 1))
                .word();
        String verb = switch (modifier) {
            case "REPLACE" -> "REPLACE";
            case "IGNORE" -> "INSERT IGNORE";
            default -> "INSERT";
        };
        String head = verb + " INTO " + name.toSql() + " ("
                + SqlQuoting.quoteAll(
                        columns.stream().map(SchemaCatalog.Column::name).toList()) + ")";
        try {
            return session.runPinned(
                    router.plans.bind(ShardStatement.join(
                            " ",
                            List.of(
                                    ShardStatement.of(head),
                                    bindQuery(queryStart).toUnmodifiedStatement()))),
                    execution);
        } catch (QueryException | RuntimeException e) {
            tables.dropUnfilled(name);
            throw e;
        }
    }
}
