package io.ringshift.connectors.mysql.row;

import com.fasterxml.jackson.jr.ob.JSON;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.MysqlException;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.Semaphore;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Lets one thread at a time read large rows. Connector/J holds a row whole, and more than once, before anyone can see
 * its size, so a few threads with a large row each would fill the heap.
 */
public final class LargeRowLimiter {
    private static final int LARGE_ROW_BYTES = 4 << 20;
    private static final int MAX_SMALL_COLUMN_LENGTH = 65_535;
    private static final int OUT_OF_RANGE = 1690;
    private static final Semaphore READ_PERMIT = new Semaphore(1, true);

    private LargeRowLimiter() {}

    /**
     * Calls {@code read} with a condition that fails its query at a large row. On that failure, runs {@code undo},
     * acquires the permit and calls {@code read} with the condition {@code TRUE}.
     */
    public static <T> T read(List<Column> columns, Function<String, T> read, Runnable undo) {
        List<String> sizes =
                columns.stream().flatMap(LargeRowLimiter::buildSizeSql).toList();
        if (sizes.isEmpty()) {
            return read.apply("TRUE");
        }
        try {
            // The sum overflows, which is an error in every sql_mode.
            return read.apply("~0 + (" + String.join(" + ", sizes) + " > " + LARGE_ROW_BYTES + ")");
        } catch (MysqlException e) {
            if (e.getSqlException().getErrorCode() != OUT_OF_RANGE) {
                throw e;
            }
        }
        undo.run();
        try {
            READ_PERMIT.acquire();
        } catch (InterruptedException e) {
            throw new CancellationException();
        }
        try {
            return read.apply("TRUE");
        } finally {
            READ_PERMIT.release();
        }
    }

    /** Empty for a column that is always small. A geometry has no stated length. */
    private static Stream<String> buildSizeSql(Column column) {
        return switch (column.getTypeFamily()) {
            case JSON -> Stream.of("IFNULL(JSON_STORAGE_SIZE(" + column.getQuotedName() + "), 0)");
            case TEXT, UNICODE, BYTES ->
                column.maxLength() == 0 || column.maxLength() > MAX_SMALL_COLUMN_LENGTH
                        ? Stream.of("IFNULL(LENGTH(" + column.getQuotedName() + "), 0)")
                        : Stream.empty();
            default -> Stream.empty();
        };
    }
}
