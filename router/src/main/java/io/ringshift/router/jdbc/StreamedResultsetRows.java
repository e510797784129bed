package io.ringshift.router.jdbc;

import com.mysql.cj.protocol.a.result.AbstractResultsetRows;
import com.mysql.cj.protocol.a.result.ByteArrayRow;
import com.mysql.cj.result.Row;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.backend.JdbcRows;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.Rows;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** Presents streamed rows as the forward-only cursor that Connector/J's result set reads. */
final class StreamedResultsetRows extends AbstractResultsetRows {
    private final Rows.Streamed source;
    private byte @Nullable [][] prefetched;
    private boolean afterLast;

    StreamedResultsetRows(Rows.Streamed source) {
        this.source = source;
        this.metadata = JdbcRows.toColumnDefinition(source.columns());
        this.currentPositionInFetchedRows = 0;
    }

    /** Call it before {@link #next} and {@link #isLast}, which cannot throw what a shard reports. */
    void prefetchRow() throws SQLException {
        try {
            prefetched = prefetched == null ? source.nextRow() : prefetched;
        } catch (QueryException e) {
            throw JdbcErrors.toSqlException(e);
        }
    }

    @Override
    public boolean hasNext() {
        return prefetched != null;
    }

    @Override
    public @Nullable Row next() {
        byte[][] row = prefetched;
        prefetched = null;
        afterLast = row == null;
        currentPositionInFetchedRows += afterLast ? 0 : 1;
        return row == null ? null : new ByteArrayRow(row, null).setMetadata(metadata);
    }

    @Override
    public int getPosition() {
        return currentPositionInFetchedRows;
    }

    @Override
    public boolean isBeforeFirst() {
        return currentPositionInFetchedRows == 0 && !afterLast;
    }

    @Override
    public boolean isAfterLast() {
        return afterLast;
    }

    @Override
    public boolean isEmpty() {
        return currentPositionInFetchedRows == 0 && afterLast;
    }

    @Override
    public boolean isFirst() {
        return currentPositionInFetchedRows == 1 && !afterLast;
    }

    @Override
    public boolean isLast() {
        return currentPositionInFetchedRows > 0 && !afterLast && prefetched == null;
    }

    @Override
    public void close() {
        source.close();
    }
}
