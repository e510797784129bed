package io.ringshift.query.execute;

import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.ShardStatement;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Collects rows of literals, and passes on as many at a time as make a statement of moderate size. */
final class RowChunk {
    static final int MAX_ROW_COUNT = 1000;
    private static final int MAX_CHARACTERS = 1 << 19;

    private final int maxRowCount;
    private final Writer writer;
    private final List<List<ShardStatement>> rows = new ArrayList<>();
    private long characterCount;

    @FunctionalInterface
    interface Writer {
        void write(List<List<ShardStatement>> rows) throws QueryException, IOException;
    }

    RowChunk(int maxRowCount, Writer writer) {
        this.maxRowCount = maxRowCount;
        this.writer = writer;
    }

    void add(List<ShardStatement> row) throws QueryException, IOException {
        if (rows.size() >= maxRowCount || characterCount >= MAX_CHARACTERS) {
            flush();
        }
        rows.add(row);
        characterCount +=
                row.stream().mapToLong(value -> value.sql().length() + 2L).sum();
    }

    void flush() throws QueryException, IOException {
        if (!rows.isEmpty()) {
            writer.write(rows);
            rows.clear();
            characterCount = 0;
        }
    }

    /** Returns {@code (a, b), (c, d)}. */
    static ShardStatement toRowList(List<List<ShardStatement>> rows) {
        return ShardStatement.join(
                ", ",
                rows.stream()
                        .map(row -> ShardStatement.fillTemplate("($0)", ShardStatement.join(", ", row)))
                        .toList());
    }
}
