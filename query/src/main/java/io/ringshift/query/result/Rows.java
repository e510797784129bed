package io.ringshift.query.result;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** The rows of a result. Each value is in the form of MySQL's text protocol, or null. */
public sealed interface Rows {
    List<ResultColumn> columns();

    /** Rows that are all in memory. */
    non-sealed interface Buffered extends Rows {
        List<byte[][]> values();
    }

    /** Rows that hold their connections until the last one is read or they are closed. */
    non-sealed interface Streamed extends Rows, AutoCloseable {
        /** Returns null after the last row. A row may have more values than there are columns. */
        byte @Nullable [][] nextRow() throws QueryException;

        /** Frees the connections, by moving the remaining rows to memory or to a temporary file. */
        default void detach() {}

        @Override
        void close();
    }

    /** Rows that went from a server straight to the client. */
    record Forwarded(long rowCount) implements Rows {
        @Override
        public List<ResultColumn> columns() {
            return List.of();
        }
    }

    /** Rows that were merged or computed from the replies of servers. */
    record Computed(List<ResultColumn> columns, List<byte[][]> values) implements Buffered {}
}
