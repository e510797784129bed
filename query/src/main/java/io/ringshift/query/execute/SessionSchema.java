package io.ringshift.query.execute;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.schema.DefaultDatabaseRewriter;
import io.ringshift.query.schema.InformationSchemaRewriter;
import io.ringshift.query.schema.ShowResultMapper;
import io.ringshift.query.schema.ShowRewriter;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.ShowStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import org.jspecify.annotations.Nullable;

/** Keeps a session's default database, and resolves the statements that depend on it or read the schema. */
final class SessionSchema {
    private final Router router;
    private final ClientSession session;

    /** The cluster's database is not stored by its name, which changes with the home shard. */
    private boolean usesClusterDatabase = true;

    private @Nullable String otherDatabase;

    @FunctionalInterface
    interface StatementRunner {
        QueryResult run(BoundStatement statement, ExecutionContext execution) throws QueryException;
    }

    SessionSchema(Router router, ClientSession session) {
        this.router = router;
        this.session = session;
    }

    @Nullable
    String getDatabase() {
        return usesClusterDatabase ? router.plans.getServerSettings().database() : otherDatabase;
    }

    void useDatabase(@Nullable String database) throws QueryException {
        TableResolver tables = router.getTableResolver();
        boolean isClusterDatabase = database != null && tables.isHomeDatabase(database);
        if (database != null && !isClusterDatabase) {
            if (database.isEmpty()) {
                throw DefaultDatabaseRewriter.createNoDatabaseError();
            }
            tables.requireVisibleDatabase(database);
            // Fails as USE does, and leaves the pooled connection's default database unchanged.
            session.runOnAnyHomeConnection(home -> {
                home.execute("SHOW TABLES FROM " + SqlQuoting.quote(database) + " WHERE FALSE");
                return true;
            });
        }
        usesClusterDatabase = isClusterDatabase;
        otherDatabase = InformationSchemaRewriter.DATABASE.equalsIgnoreCase(database)
                ? InformationSchemaRewriter.DATABASE
                : database;
    }

    Runnable captureDatabase() {
        boolean usedClusterDatabase = usesClusterDatabase;
        String usedDatabase = otherDatabase;
        return () -> {
            usesClusterDatabase = usedClusterDatabase;
            otherDatabase = usedDatabase;
        };
    }

    /** Whether {@code text} must go through {@link #run}. */
    boolean appliesTo(TokenizedStatement text) {
        return text.needsSchemaResolution || !usesClusterDatabase;
    }

    /** Runs {@code original} with {@code runner}, in a form that is valid on a connection to the home database. */
    QueryResult run(BoundStatement original, ExecutionContext execution, StatementRunner runner) throws QueryException {
        if (original.text().size() == 0) {
            SessionStatementHandler.requireNoRowsExpected(execution);
            return QueryResult.EMPTY;
        }
        BoundStatement statement = original;
        if (!usesClusterDatabase) {
            statement = session.getPlanCache()
                    .bind(DefaultDatabaseRewriter.qualifyNames(statement, otherDatabase, router.getTableResolver()));
        }
        return original.text().needsSchemaResolution || InformationSchemaRewriter.DATABASE.equals(otherDatabase)
                ? runOnLogicalSchema(statement, execution, runner)
                : runner.run(statement, execution);
    }

    private QueryResult runOnLogicalSchema(BoundStatement original, ExecutionContext execution, StatementRunner runner)
            throws QueryException {
        Topology topology = router.client.getTopology();
        ShowStatement show = ShowStatement.parse(original.text());
        if (show != null) {
            // Planning reloads the catalog if a schema change has outdated it.
            session.getPlanCache().getPlan(original.text(), topology);
        }
        TableResolver tables = session.getPlanCache().getTableResolver(topology);
        BoundStatement statement = show == null
                ? original
                : bindIfRewritten(
                        original,
                        ShowRewriter.rewrite(
                                original,
                                show,
                                tables,
                                router.plans.getServerSettings().database()));
        statement =
                bindIfRewritten(statement, InformationSchemaRewriter.rewrite(statement, tables, router.serverMetadata));
        QueryResult result = runner.run(statement, execution);
        try {
            return show == null
                    ? result
                    : new ShowResultMapper(tables, table -> readNextId(table, topology))
                            .toLogicalResult(show, original.text(), result);
        } catch (RingshiftException e) {
            throw new QueryException(
                    QueryException.Kind.GENERAL, "Cannot read the table's ID sequence. " + e.getMessage(), e);
        }
    }

    private BoundStatement bindIfRewritten(BoundStatement original, @Nullable ShardStatement rewritten)
            throws QueryException {
        return rewritten == null ? original : session.getPlanCache().bind(rewritten);
    }

    private long readNextId(String table, Topology topology) {
        return topology.findTable(table)
                .filter(rule -> rule.autoId() != null && (topology.isSplit() || rule.generatesSlotIds()))
                .map(router.autoIds::readNextId)
                .orElse(0L);
    }
}
