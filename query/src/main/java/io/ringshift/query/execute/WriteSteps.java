package io.ringshift.query.execute;

import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Warning;
import io.ringshift.query.route.LockingClauses;
import io.ringshift.query.route.RouteStrategy;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.OptimizerHints;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Runs the queries and writes that replace one statement, and combines their results. It must run atomically. */
final class WriteSteps {
    /** The server's default of {@code max_error_count}. */
    private static final int MAX_WARNINGS = 1024;
    /** The warnings of a query that strict mode turns into errors in a write, with the SQLSTATE of each. */
    private static final Map<Integer, String> STRICT_ERRORS = Map.ofEntries(
            Map.entry(1260, "HY000"),
            Map.entry(1264, "22003"),
            Map.entry(1265, "01000"),
            Map.entry(1292, "22007"),
            Map.entry(1300, "HY000"),
            Map.entry(1301, "HY000"),
            Map.entry(1365, "22012"),
            Map.entry(1366, "HY000"),
            Map.entry(1411, "HY000"),
            Map.entry(1441, "22008"),
            Map.entry(3020, "2201E"),
            Map.entry(3155, "22003"),
            Map.entry(3156, "22018"));

    final PlanCache plans;
    final BoundStatement statement;
    final StatementExecutor executor;
    private final List<Warning> warnings = new ArrayList<>();
    private final List<Long> keys = new ArrayList<>();
    private final LastInsertId lastInsertId = new LastInsertId();
    private @Nullable String timestamp;
    private int warningCount;
    private long count;
    private long insertId;

    @FunctionalInterface
    interface Body {
        void run(WriteSteps steps) throws QueryException, IOException;
    }

    WriteSteps(StatementExecutor executor, BoundStatement statement) {
        this.executor = executor;
        this.statement = statement;
        this.plans = executor.router.plans;
    }

    /** Runs {@code body} in place of {@code statement}. If it throws, nothing has changed. */
    static QueryResult runAtomically(StatementExecutor executor, BoundStatement statement, Body body)
            throws QueryException {
        WriteSteps steps = new WriteSteps(executor, statement);
        executor.runAtomically(() -> {
            try {
                if (StatementClock.isUsed(executor, statement)) {
                    steps.timestamp = StatementClock.read(executor, executor.acquireHomeConnection());
                }
                body.run(steps);
                return true;
            } catch (IOException e) {
                throw new QueryException(
                        QueryException.Kind.GENERAL,
                        "Cannot read or buffer the rows of a write across shards: " + e
                                + ". The statement changed nothing.",
                        e);
            }
        });
        executor.lastInsertId.copyIfSet(steps.lastInsertId);
        return new QueryResult(List.of(QueryResult.Result.of(steps.count)), steps.keys, steps.insertId, steps.warnings);
    }

    ShardStatement copySpan(Span span) {
        return new SqlRewriter(statement).build(span);
    }

    /** Whether the statement has the modifier {@code IGNORE}. */
    boolean ignoresErrors() {
        TokenizedStatement text = statement.text();
        int index = text.getVerbIndex() + 1;
        while (text.getToken(index).word().matches("(LOW|HIGH)_PRIORITY|DELAYED|QUICK")) {
            index++;
        }
        return text.getToken(index).is("IGNORE");
    }

    /**
     * Runs {@code query} with the locks that a write takes on the rows that it reads.
     *
     * @param destinations the column that stores each value, or empty for an operand
     */
    SourceRows read(ShardStatement query, List<Optional<SchemaCatalog.Column>> destinations, RouteStrategy strategy)
            throws QueryException, IOException {
        BoundStatement bound = plans.bind(query);
        List<ResultColumn> types = executor.createStep(false).describeQuery(bound);
        if (types.size() != destinations.size()) {
            plans.refresh(System.nanoTime(), executor.router.client.getTopology());
            throw new QueryException("Column count doesn't match value count at row 1", "21S01", 1136);
        }
        SourceQuery source = SourceQuery.plan(bound, types, destinations, plans);
        SourceRows rows = new SourceRows(source, destinations);
        try {
            StatementExecutor reader = executor.createStep(false).withStrategy(strategy);
            QueryResult result = reader.run(prepareQuery(source.statement()));
            rows.addAll(Objects.requireNonNull(result.results().get(0).rows()));
            rejectIfStrict(result.warnings());
            rejectIfStrict(reader.getStreamWarnings());
            result.warnings().forEach(this::addWarning);
            return rows;
        } catch (QueryException | IOException | RuntimeException e) {
            rows.close();
            throw e;
        }
    }

    private BoundStatement prepareQuery(BoundStatement query) throws QueryException {
        // Below REPEATABLE READ, one server does not lock the rows that a write only reads.
        BoundStatement locking =
                executor.transaction.hasRepeatableReads() ? plans.bind(LockingClauses.addSharedLocks(query)) : query;
        OptimizerHints written = OptimizerHints.read(locking.text());
        OptimizerHints hints = timestamp == null || written.variables().containsKey("timestamp")
                ? written
                : written.withVariable("timestamp", timestamp);
        hints = executor.sessionVariables.containsKey("sql_select_limit")
                ? hints.withVariable("sql_select_limit", String.valueOf(Long.MAX_VALUE))
                : hints;
        return hints.equals(written) ? locking : plans.bind(hints.applyTo(locking, List.of()));
    }

    private void rejectIfStrict(List<Warning> queryWarnings) throws QueryException {
        for (Warning warning : queryWarnings) {
            String sqlState = STRICT_ERRORS.get(warning.errorNumber());
            if (sqlState != null && !ignoresErrors() && isStrict()) {
                throw new QueryException(warning.message(), sqlState, warning.errorNumber());
            }
        }
    }

    /** Returns the value of each of {@code inputs}, which must not depend on a row. */
    List<ShardStatement> evaluate(List<ShardStatement> inputs, List<Optional<SchemaCatalog.Column>> destinations)
            throws QueryException, IOException {
        try (SourceRows rows = read(
                ShardStatement.fillTemplate("SELECT $0", toSelectList(inputs)), destinations, RouteStrategy.CHEAPEST)) {
            return Objects.requireNonNull(rows.nextRow());
        }
    }

    static ShardStatement toSelectList(List<ShardStatement> items) {
        return ShardStatement.join(
                ", ",
                IntStream.range(0, items.size())
                        .mapToObj(i -> ShardStatement.fillTemplate("$0 AS ringshift_value_" + i, items.get(i)))
                        .toList());
    }

    /** Runs a write, and adds its update count to the statement's. */
    void write(ShardStatement write) throws QueryException {
        addCount(writeUncounted(write));
    }

    /** Runs a write, and returns its update count. */
    long writeUncounted(ShardStatement write) throws QueryException {
        BoundStatement bound = plans.bind(write);
        StatementExecutor writer = executor.createStep(
                executor.execution.returnGeneratedKeys && statement.text().isInsert());
        QueryResult result = writer.run(timestamp == null ? bound : plans.bind(StatementClock.apply(bound, timestamp)));
        result.warnings().forEach(this::addWarning);
        keys.addAll(result.keys());
        insertId = insertId == 0 ? result.insertId() : insertId;
        if (!lastInsertId.isSet() || LastInsertId.isUsedIn(bound.text())) {
            lastInsertId.copyIfSet(writer.lastInsertId);
        }
        return result.getCount();
    }

    int getWarningCount() {
        return warningCount;
    }

    boolean isStrict() {
        return executor.getSqlMode().contains("STRICT_");
    }

    void addCount(long rowCount) {
        count += rowCount;
    }

    void addWarning(Warning warning) {
        warningCount++;
        if (warnings.size() < MAX_WARNINGS) {
            warnings.add(warning);
        }
    }
}
