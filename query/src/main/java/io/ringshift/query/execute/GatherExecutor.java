package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.collect.Streams;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.memory.MemoryReservation;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.result.ColumnType;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Warning;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.scatter.Volatility;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.OptimizerHints;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.PendingSchemaChange;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Fetches the rows of each part of a query from the shards, and evaluates the final query on the home shard. */
record GatherExecutor(StatementExecutor executor, PostProcessing.Gather gather) {

    /** The codes of the warnings about a deprecated sql_mode, type attribute, character set or collation. */
    private static final Set<Integer> DEPRECATION_WARNINGS = Set.of(1287, 1681, 3090, 3135, 3719, 3778, 4079, 4080);

    /** {@code described} is the result of the statement with {@code LIMIT 0}, which supplies the column metadata. */
    QueryResult run(QueryResult described) throws QueryException {
        MergedResultStream rows;
        try (SpilledRows spilled = new SpilledRows();
                MemoryReservation rowMemory = new MemoryReservation();
                MemoryReservation keyMemory = new MemoryReservation()) {
            rows = openFinalQuery(
                    spilled, rowMemory, keyMemory, described.getBufferedRows().columns());
        } catch (IOException e) {
            throw new QueryException(
                    QueryException.Kind.GENERAL,
                    "Cannot spill the rows of a query across shards to java.io.tmpdir ("
                            + System.getProperty("java.io.tmpdir") + "): " + e
                            + ". Free space there, or filter the query's tables.",
                    e);
        }
        QueryResult result = executor.toResult(rows);
        return result.withWarnings(removeDriverWarnings(result.warnings(), described.warnings()));
    }

    private MergedResultStream openFinalQuery(
            SpilledRows spilled,
            MemoryReservation rowMemory,
            MemoryReservation keyMemory,
            List<ResultColumn> describedColumns)
            throws QueryException, IOException {
        long startNanos = System.nanoTime();
        OptimizerHints hints = resolveHints();
        SqlMode statementMode = resolveSqlMode(hints).allowAnyGrouping();
        OptimizerHints partHints = hints.withVariable("sql_mode", statementMode.toHintValue());
        PartFetcher fetcher = new PartFetcher(executor, gather, statementMode, spilled, rowMemory, keyMemory);
        List<ShardStatement> tables = fetcher.fetchTables((part, maxRows) -> {
            BoundStatement query = applyHints(
                    partHints.withVariable("sql_select_limit", String.valueOf(maxRows)), startNanos, part, List.of());
            requireNoPendingTypeChange(query.text());
            return query;
        });
        SqlMode homeMode = fetcher.getHomeMode();
        if (gather.convertsToDate() && !homeMode.equals(statementMode)) {
            throw new UnsupportedStatementException(
                    "The query combines rows of several shards that contain zero or invalid dates, and converts a"
                            + " value to a date under a sql_mode that rejects such dates. Filter those rows out, or run"
                            + " SET sql_mode = " + homeMode.toHintValue() + " first.");
        }
        ShardConnection home = executor.acquireHomeConnection();
        BoundStatement finalQuery = applyHints(
                hints.withVariable("sql_mode", homeMode.toHintValue()),
                startNanos,
                gather.finalQueryBuilder().build(home.shard(), tables),
                gather.copiedTables());
        ShardStatement outgoing = finalQuery.toUnmodifiedStatement();
        try {
            outgoing = spilled.isEmpty() ? outgoing : spilled.prepareQuery(BackendConnection.of(home), outgoing);
        } catch (QueryException e) {
            throw executor.transaction.handleError(home, e, false);
        }
        MergedResultStream rows = MergedResultStream.openOnShard(home, outgoing, executor);
        try {
            rows.setColumns(reconcileColumns(describedColumns, rows.columns(), finalQuery.text()));
        } catch (QueryException e) {
            rows.close();
            throw e;
        }
        return rows;
    }

    /** Returns the original statement's columns, with the types and collations that only its execution determines. */
    private List<ResultColumn> reconcileColumns(
            List<ResultColumn> described, List<ResultColumn> actual, TokenizedStatement finalQuery)
            throws QueryException {
        if (actual.size() != described.size()) {
            executor.router.plans.refresh(System.nanoTime(), executor.router.client.getTopology());
            throw new QueryException("A table's columns changed during the query. Retry the query.");
        }
        boolean grouped = Stream.of("GROUP", "DISTINCT", "OVER").anyMatch(finalQuery::hasKeyword);
        return Streams.zip(described.stream(), actual.stream(), (column, actualColumn) -> {
                    if (grouped && actualColumn.getType() == ColumnType.TINYINT && actualColumn.getLength() == 1) {
                        // A grouped MIN or MAX of a TINYINT(1) keeps that length, by which clients return a boolean.
                        return column.withTypeOf(actualColumn).withCollationOf(actualColumn);
                    } else if (isRetypedByTemporaryTable(column.getType(), actualColumn.getType(), grouped)) {
                        return column.withTypeOf(actualColumn);
                    }
                    // A literal that has become a column of a part may give the result another character set.
                    return column.isText()
                                    && actualColumn.isText()
                                    && column.getCollationId() != actualColumn.getCollationId()
                            ? column.withCollationOf(actualColumn)
                            : column;
                })
                .toList();
    }

    /** Drops the warnings about the driver's own hint and column types, unless the original statement has them too. */
    private static List<Warning> removeDriverWarnings(List<Warning> actual, List<Warning> described) {
        Set<Integer> driverNumbers = new HashSet<>(DEPRECATION_WARNINGS);
        described.forEach(warning -> driverNumbers.remove(warning.errorNumber()));
        return actual.stream()
                .filter(warning -> !driverNumbers.contains(warning.errorNumber()))
                .toList();
    }

    /**
     * Gathered rows get the home shard's column types, which would round or truncate values from a shard that has
     * already run the DDL.
     */
    private void requireNoPendingTypeChange(TokenizedStatement part) throws QueryException {
        PendingSchemaChange change = executor.router.client.getTopology().getSchemaChange();
        if (change != null && part.anyMatch(i -> part.getToken(i).matchesName(change.table()))) {
            TokenizedStatement ddl = executor.router.plans.tokenize(change.statement());
            if (ddl.hasKeyword("MODIFY") || ddl.hasKeyword("CHANGE") || ddl.hasKeyword("CONVERT")) {
                throw new UnsupportedStatementException(
                        "The query combines rows of several shards, whose types differ while " + change.table()
                                + " is being altered. Retry when the schema change has completed.");
            }
        }
    }

    /**
     * A temporary table stores some expressions under another type, such as {@code YEAR(date)} as an integer, and the
     * result then has that type. The server makes no temporary table for the statement without rows.
     */
    private boolean isRetypedByTemporaryTable(ColumnType described, ColumnType actual, boolean grouped) {
        boolean isInteger = actual == ColumnType.INT || actual == ColumnType.BIGINT;
        return switch (described) {
            case YEAR, BIT -> isInteger && (grouped || !gather.copiedTables().isEmpty());
            // MySQL 8.0 describes NULLIF of a YEAR as bytes.
            case STRING -> isInteger && grouped;
            case FLOAT -> actual == ColumnType.DOUBLE;
            case INT, BIGINT -> isInteger && grouped && described != actual;
            default -> false;
        };
    }

    /** The statement's hints, and one start time for all steps if the statement reads the clock. */
    private OptimizerHints resolveHints() throws QueryException {
        TokenizedStatement text = gather.original();
        OptimizerHints hints = OptimizerHints.read(text);
        return text.anyMatch(i -> Volatility.readsClock(text, i))
                        && !hints.variables().containsKey("timestamp")
                ? hints.withVariable(
                        "timestamp", readVariable(executor, executor.acquireHomeConnection(), "SELECT @@timestamp"))
                : hints;
    }

    /** A hint may give the mode as a number or as a combination, which the server expands. */
    private SqlMode resolveSqlMode(OptimizerHints hints) throws QueryException {
        String hinted = hints.variables().get("sql_mode");
        return SqlMode.parse(
                hinted == null
                        ? executor.getSqlMode()
                        : readVariable(
                                executor,
                                executor.acquireHomeConnection(),
                                "SELECT /*+ SET_VAR(sql_mode = " + hinted + ") */ @@sql_mode"));
    }

    /** Runs a query for one system variable on {@code shardConnection}. */
    static String readVariable(StatementExecutor executor, ShardConnection shardConnection, String query)
            throws QueryException {
        QueryResult result = executor.send(shardConnection, ShardStatement.of(query), false);
        return new String(result.getBufferedRows().values().get(0)[0], US_ASCII);
    }

    private BoundStatement applyHints(
            OptimizerHints hints, long startNanos, ShardStatement query, List<TableRef> copiedTables)
            throws QueryException {
        PlanCache plans = executor.router.plans;
        long elapsedMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNanos);
        return plans.bind(hints.afterElapsed(elapsedMillis).applyTo(plans.bind(query), copiedTables));
    }
}
