package io.ringshift.query.execute;

import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Rows;
import io.ringshift.query.sql.ShardStatement;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** All rows of a coordinated write's query, which is complete before the first row is written. They spill to a file. */
final class SourceRows implements AutoCloseable {
    private final SourceQuery query;
    private final List<Optional<SchemaCatalog.Column>> destinations;
    private RowBuffer buffer = new RowBuffer();
    /** The rows that have been returned, if they will be needed again. */
    private @Nullable RowBuffer returnedRows;

    private List<ResultColumn> columns = List.of();

    SourceRows(SourceQuery query, List<Optional<SchemaCatalog.Column>> destinations) {
        this.query = query;
        this.destinations = destinations;
    }

    void addAll(Rows rows) throws QueryException, IOException {
        columns = rows.columns();
        if (rows instanceof Rows.Streamed streamed) {
            try (streamed) {
                for (byte[][] row = streamed.nextRow(); row != null; row = streamed.nextRow()) {
                    buffer.add(row);
                }
            }
        } else {
            for (byte[][] row : ((Rows.Buffered) rows).values()) {
                buffer.add(row);
            }
        }
    }

    /** Starts a pass over all rows, after any previous pass has ended. {@code isLastPass} says that no other follows. */
    void startPass(boolean isLastPass) throws IOException {
        if (returnedRows != null) {
            buffer.close();
            buffer = returnedRows;
        }
        returnedRows = isLastPass ? null : new RowBuffer();
    }

    /** Returns a literal for each destination, or null after the last row. */
    @Nullable
    List<ShardStatement> nextRow() throws QueryException, IOException {
        byte[][] row = buffer.poll();
        if (row == null) {
            return null;
        }
        if (returnedRows != null) {
            returnedRows.add(row);
        }
        List<ShardStatement> literals = new ArrayList<>(destinations.size());
        for (int i = 0; i < destinations.size(); i++) {
            ShardStatement literal =
                    query.toLiteral(row, columns, i, destinations.get(i).orElse(null));
            literals.add(destinations.get(i).isEmpty() ? ShardStatement.of("(" + literal.sql() + ")") : literal);
        }
        return literals;
    }

    @Override
    public void close() throws IOException {
        try {
            buffer.close();
        } finally {
            if (returnedRows != null) {
                returnedRows.close();
            }
        }
    }
}
