package io.ringshift.query.execute;

import com.google.common.collect.Lists;
import com.google.common.collect.Streams;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.plan.CoordinatedWrite;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.route.RouteResult;
import io.ringshift.query.route.RouteStrategy;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Runs a write that no shard can run alone.
 *
 * <ol>
 *   <li>The home shard prepares the statement without running it, and so reports the errors that one server would.
 *   <li>A query reads the rows and values that the write depends on, with the locks that the write would take.
 *   <li>Once all rows are read, statements with literal shard keys write them. Each is routed and checked like one of the
 *       application's.
 * </ol>
 *
 * A failure in any step undoes all of them.
 */
final class CoordinatedWriteExecutor {
    private static final int MAX_INPUTS_PER_QUERY = 500;
    private static final int UNKNOWN_COLUMN = 1054;

    private CoordinatedWriteExecutor() {}

    static QueryResult run(StatementExecutor executor, RouteResult routing, ShardConnection home)
            throws QueryException {
        RouteResult.Coordination coordination = Objects.requireNonNull(routing.coordination());
        CoordinatedWrite write = coordination.write();
        if (executor.execution.expectedResult == ExecutionContext.ExpectedResult.ROWS) {
            throw new QueryException("executeQuery() requires a statement that returns rows.", "S1009", 0);
        } else if (!(write instanceof CoordinatedWrite.LoadData)) {
            executor.validate(home, routing.text().apply(home));
        }
        return WriteSteps.runAtomically(executor, coordination.statement(), steps -> {
            if (write instanceof CoordinatedWrite.RowChanges changes) {
                new RowChangeExecutor(steps, changes).run();
            } else if (write instanceof CoordinatedWrite.InsertSelect insert) {
                insertQueryRows(steps, insert);
            } else if (write instanceof CoordinatedWrite.LoadData load) {
                new LoadDataExecutor(steps, load.table(), load.load()).run();
            } else {
                steps.write(substituteInputs(steps, ((CoordinatedWrite.InsertValues) write).inputs())
                        .build());
            }
        });
    }

    /** Returns the query that the write starts with, or null if it has none. {@code executor} sends nothing. */
    static @Nullable ShardStatement findQuery(StatementExecutor executor, RouteResult.Coordination coordination)
            throws QueryException {
        WriteSteps steps = new WriteSteps(executor, coordination.statement());
        if (coordination.write() instanceof CoordinatedWrite.RowChanges changes) {
            return new RowChangeExecutor(steps, changes).planQuery().sql();
        } else if (coordination.write() instanceof CoordinatedWrite.InsertSelect insert) {
            return buildQuery(steps, insert);
        }
        return coordination.write() instanceof CoordinatedWrite.InsertValues insert
                        && !insert.inputs().isEmpty()
                ? ShardStatement.fillTemplate(
                        "SELECT $0",
                        WriteSteps.toSelectList(
                                Lists.transform(insert.inputs(), input -> steps.copySpan(input.span()))))
                : null;
    }

    /** Returns a rewriter of the statement in which each of {@code inputs} is replaced by its value. */
    private static SqlRewriter substituteInputs(WriteSteps steps, List<CoordinatedWrite.Input> inputs)
            throws QueryException, IOException {
        SqlRewriter rewrite = new SqlRewriter(steps.statement);
        Streams.forEachPair(
                inputs.stream(),
                evaluateInputs(steps, inputs).stream(),
                (input, value) -> rewrite.replace(input.span(), value));
        return rewrite;
    }

    private static List<ShardStatement> evaluateInputs(WriteSteps steps, List<CoordinatedWrite.Input> inputs)
            throws QueryException, IOException {
        List<ShardStatement> values = new ArrayList<>();
        for (List<CoordinatedWrite.Input> group : Lists.partition(inputs, MAX_INPUTS_PER_QUERY)) {
            List<Optional<SchemaCatalog.Column>> destinations = new ArrayList<>();
            group.forEach(input -> destinations.add(Optional.ofNullable(input.destination())));
            try {
                steps.evaluate(
                                group.stream()
                                        .map(input -> steps.copySpan(input.span()))
                                        .toList(),
                                destinations)
                        .forEach(value -> values.add(ShardStatement.fillTemplate(" $0 ", value)));
            } catch (QueryException e) {
                // The statement is valid, so the column is one of the row that is written.
                throw e.getErrorNumber() != UNKNOWN_COLUMN
                        ? e
                        : new UnsupportedStatementException(
                                "A shard key, an ID or a subquery of an insert across shards refers to a column of the new row. Repeat that column's value instead.");
            }
        }
        return values;
    }

    private static void insertQueryRows(WriteSteps steps, CoordinatedWrite.InsertSelect insert)
            throws QueryException, IOException {
        List<ShardStatement> subqueryValues = evaluateInputs(steps, insert.subqueries());
        int columnCount = insert.columns().size();
        ShardStatement head = ShardStatement.fillTemplate(
                "$0 ($1) VALUES",
                steps.copySpan(new Span(0, insert.table().ref().aliasIndex())),
                ShardStatement.of(SqlQuoting.quoteAll(insert.columns())));
        // The source columns have other values for each row, so each row then needs its own statement.
        RowChunk chunk = new RowChunk(insert.sourceColumns().isEmpty() ? RowChunk.MAX_ROW_COUNT : 1, rows -> {
            SqlRewriter onDuplicate = new SqlRewriter(steps.statement);
            Streams.forEachPair(
                    insert.subqueries().stream(),
                    subqueryValues.stream(),
                    (input, value) -> onDuplicate.replace(input.span(), value));
            Streams.forEachPair(
                    insert.sourceColumns().stream(), rows.get(0).stream().skip(columnCount), onDuplicate::replace);
            steps.write(ShardStatement.join(
                    " ",
                    List.of(
                            head,
                            RowChunk.toRowList(Lists.transform(rows, row -> row.subList(0, columnCount))),
                            onDuplicate.build(insert.onDuplicate()))));
        });
        List<Optional<SchemaCatalog.Column>> destinations = new ArrayList<>();
        insert.columns()
                .forEach(column ->
                        destinations.add(Optional.ofNullable(insert.table().findColumn(column))));
        insert.sourceColumns().forEach(column -> destinations.add(Optional.empty()));
        try (SourceRows rows = steps.read(buildQuery(steps, insert), destinations, RouteStrategy.CHEAPEST)) {
            for (List<ShardStatement> row = rows.nextRow(); row != null; row = rows.nextRow()) {
                chunk.add(row);
            }
        }
        chunk.flush();
    }

    private static ShardStatement buildQuery(WriteSteps steps, CoordinatedWrite.InsertSelect insert)
            throws QueryException {
        SqlRewriter rewrite = new SqlRewriter(steps.statement);
        if (steps.statement.text().getToken(insert.query().from()).is("TABLE")) {
            rewrite.replace(insert.query().from(), "SELECT * FROM");
        }
        BoundStatement query = steps.plans.bind(rewrite.build(insert.query()));
        query = steps.plans.bind(castBinaryLiterals(query, insert));
        return SourceQuery.appendItems(
                query, insert.sourceColumns().stream().map(steps::copySpan).toList());
    }

    /** A numeric column takes a hexadecimal or bit literal as a number, but a query returns it as a string. */
    private static ShardStatement castBinaryLiterals(BoundStatement query, CoordinatedWrite.InsertSelect insert)
            throws UnsupportedStatementException {
        SqlRewriter rewrite = new SqlRewriter(query);
        TokenizedStatement text = query.text();
        SelectStatement select = SelectStatement.parse(text);
        if ((select == null || select.hasStar()) && text.anyMatch(i -> isBareBinaryLiteral(text, i))) {
            throw new UnsupportedStatementException(
                    "An insert across shards cannot select a hexadecimal or bit literal beside *, WITH or a set operator. Add + 0 for a number, or use CAST(... AS BINARY) for bytes.");
        }
        for (int i = 0;
                select != null
                        && !select.hasStar()
                        && i < Math.min(select.items().size(), insert.columns().size());
                i++) {
            Span item = select.items().get(i).expression();
            if (ValueLiterals.isBinaryNumber(
                    query, item, insert.table().findColumn(insert.columns().get(i)))) {
                rewrite.insertAfter(item.to() - 1, " + 0 ");
            }
        }
        return rewrite.build();
    }

    private static boolean isBareBinaryLiteral(TokenizedStatement text, int index) {
        SqlToken token = text.getToken(index);
        SqlToken next = text.getToken(index + 1);
        return (token.kind() == SqlToken.Kind.HEX || token.kind() == SqlToken.Kind.BITS)
                && token.depth() == 0
                && (text.getToken(index - 1).is(",") || text.getToken(index - 1).is("SELECT"))
                && (next.is(",") || next.isName());
    }
}
