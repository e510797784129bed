package io.ringshift.query.execute;

import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Rows;
import io.ringshift.query.result.Warning;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The outcome of a session's last statement, for {@code SHOW WARNINGS}, {@code ROW_COUNT()} and {@code FOUND_ROWS()}. */
final class Diagnostics {
    static final String ERROR_LEVEL = "Error";

    /** The number of an error that MySQL does not have. */
    private static final int UNKNOWN_ERROR = 1105;

    private static final long UNKNOWN = -1;

    private List<Warning> warnings = List.of();
    private long rowCount;
    /** The rows that the last query returned, and those that its {@code LIMIT} skipped. */
    private long returnedRowCount;

    private long skippedRowCount;
    /** The running statement's result of {@code SQL_CALC_FOUND_ROWS}. */
    private long calculatedRowCount = UNKNOWN;

    /** The last query's result, if its row count is still to be read. */
    private @Nullable StreamingRows countedStream;
    /** The last statement's result, if its warnings are still to be read. */
    private @Nullable StreamingRows warningStream;

    void recordResult(BoundStatement statement, QueryResult result) {
        List<QueryResult.Result> results = result.results();
        rowCount = results.get(results.size() - 1).count();
        if (statement.text().usesSessionState && DiagnosticsQuery.canHandle(statement.text())) {
            return;
        }
        warnings = result.warnings();
        warningStream = null;
        for (int i = 0; i < results.size(); i++) {
            Rows rows = results.get(i).rows();
            if (rows != null) {
                recordRows(statement, rows);
            }
        }
        if (calculatedRowCount != UNKNOWN) {
            returnedRowCount = calculatedRowCount;
            skippedRowCount = 0;
            countedStream = null;
            calculatedRowCount = UNKNOWN;
        }
    }

    private void recordRows(BoundStatement statement, Rows rows) {
        countedStream = rows instanceof StreamingRows stream ? stream : null;
        warningStream = countedStream;
        if (rows instanceof Rows.Forwarded forwarded) {
            returnedRowCount = forwarded.rowCount();
        } else if (rows instanceof Rows.Buffered buffered) {
            returnedRowCount = buffered.values().size();
        }
        int offsetIndex = statement.text().limitOffsetIndex;
        skippedRowCount =
                offsetIndex >= 0 && statement.getValue(offsetIndex) instanceof Number offset ? offset.longValue() : 0;
    }

    /** Overrides {@code FOUND_ROWS()} if the running statement succeeds. */
    void setFoundRows(long count) {
        calculatedRowCount = count;
    }

    /** Records a statement of a batch, which reports no warnings. */
    void recordUpdateCount(long count) {
        rowCount = Math.max(count, -1);
        warnings = List.of();
        warningStream = null;
        calculatedRowCount = UNKNOWN;
    }

    void recordError(QueryException error) {
        recordUpdateCount(-1);
        int number = error.getErrorNumber() == 0 ? UNKNOWN_ERROR : error.getErrorNumber();
        warnings = List.of(new Warning(ERROR_LEVEL, String.valueOf(error.getMessage()), error.getSqlState(), number));
    }

    /** A streamed result has its warnings only once it has ended. */
    List<Warning> getWarnings() {
        return warningStream == null ? warnings : warningStream.getWarnings();
    }

    List<Warning> getErrors() {
        return getWarnings().stream()
                .filter(warning -> warning.level().equals(ERROR_LEVEL))
                .toList();
    }

    long getRowCount() {
        return rowCount;
    }

    long getFoundRows() throws UnsupportedStatementException {
        long count = countedStream == null ? returnedRowCount : countedStream.countRows();
        if (count == UNKNOWN || (count == 0 && skippedRowCount > 0)) {
            throw new UnsupportedStatementException(
                    "FOUND_ROWS() is unknown, because the previous query was not read to its end, or its offset was beyond its last row. Add SQL_CALC_FOUND_ROWS to that query.");
        }
        return count + skippedRowCount;
    }
}
