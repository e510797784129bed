package io.ringshift.query.result;

import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The complete result of a statement, detached from its connection.
 *
 * @param results at least one; a CALL can have several
 * @param keys the generated keys, unsigned, if they were requested
 * @param insertId the ID in the server's reply, or 0
 */
public record QueryResult(List<Result> results, List<Long> keys, long insertId, List<Warning> warnings) {
    public static final QueryResult EMPTY = of(0, List.of());

    /** Rows, or else an update count. */
    public record Result(@Nullable Rows rows, long count) {
        public static Result of(long count) {
            return new Result(null, count);
        }

        public static Result of(Rows rows) {
            return new Result(rows, -1);
        }
    }

    public static QueryResult of(Rows rows, List<Warning> warnings) {
        return new QueryResult(List.of(Result.of(rows)), List.of(), 0, warnings);
    }

    public static QueryResult of(long count, List<Warning> warnings) {
        return new QueryResult(List.of(Result.of(count)), List.of(), 0, warnings);
    }

    /** Combines the update counts and warnings of a write to several shards, and keeps the last ID that one has reported. */
    public static QueryResult sumUpdateCounts(List<QueryResult> shardResults) {
        return new QueryResult(
                List.of(Result.of(
                        shardResults.stream().mapToLong(QueryResult::getCount).sum())),
                List.of(),
                shardResults.stream()
                        .mapToLong(QueryResult::insertId)
                        .reduce(0, (earlier, later) -> later == 0 ? earlier : later),
                shardResults.stream()
                        .flatMap(result -> result.warnings.stream())
                        .toList());
    }

    /** Returns the first update count, or -1 if the first result has rows. */
    public long getCount() {
        return results.get(0).count();
    }

    /** Returns the rows of the first result, which must have some. */
    public Rows getFirstRows() {
        return Objects.requireNonNull(results.get(0).rows());
    }

    /** Returns the rows of the first result, which must not be streamed. */
    public Rows.Buffered getBufferedRows() {
        return (Rows.Buffered) getFirstRows();
    }

    /** Whether it has neither returned nor matched a row. */
    public boolean isEmpty() {
        return getCount() == 0
                || (results.get(0).rows() instanceof Rows.Buffered rows
                        && rows.values().isEmpty());
    }

    public QueryResult withKeys(List<Long> newKeys) {
        return new QueryResult(results, newKeys, insertId, warnings);
    }

    public QueryResult withInsertId(long newInsertId) {
        return new QueryResult(results, keys, newInsertId, warnings);
    }

    /** Returns the number of rows of the last result that went straight to the client, or -1 if none did. */
    public long getForwardedRowCount() {
        long rowCount = -1;
        for (Result result : results) {
            rowCount = result.rows() instanceof Rows.Forwarded rows ? rows.rowCount() : rowCount;
        }
        return rowCount;
    }

    public QueryResult withWarnings(List<Warning> newWarnings) {
        return new QueryResult(results, keys, insertId, newWarnings);
    }
}
