package io.ringshift.connectors.mysql.row;

import io.ringshift.replication.Row;
import io.ringshift.replication.RowSource;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Rows as the tab-separated bytes that {@code LOAD DATA} reads. It holds one row at a time, however large. */
final class LoadDataInputStream extends InputStream {
    private static final byte[] NULL = {'\\', 'N'};
    private static final long MAX_DEFERRED_BYTES = 4 << 20;

    private static final boolean[] ESCAPED = new boolean[256];

    static {
        "\\\t\n".chars().forEach(each -> ESCAPED[each] = true);
    }

    private final RowCodec codec;
    private final RowSource source;
    private final int columnCount;
    private final List<Row> deferredRows = new ArrayList<>();
    private long deferredBytes;
    private @Nullable Row row;
    private int columnIndex;
    private int offset;
    private long rowCount;
    private long expectedWarningCount;
    private @Nullable RuntimeException failure;

    LoadDataInputStream(RowCodec codec, RowSource source) {
        this.codec = codec;
        this.source = source;
        this.columnCount = codec.getColumns().size();
    }

    @Override
    public int read() {
        throw new UnsupportedOperationException(
                "Single-byte reads are unsupported, because an escape sequence is two bytes.");
    }

    @Override
    public int read(byte[] buffer, int start, int length) {
        int position = start;
        // Leaves room for an escape and its byte, or for a NULL and its separator.
        int limit = start + length - NULL.length - 1;
        while (position < limit) {
            Row current = row == null ? readNextRow() : row;
            if (current == null) {
                return position == start ? -1 : position - start;
            }
            byte[] value = current.getValue(columnIndex);
            if (value == null) {
                System.arraycopy(NULL, 0, buffer, position, NULL.length);
                position += NULL.length;
            } else {
                while (offset < value.length && position < limit) {
                    int maxEnd = Math.min(value.length, offset + limit - position);
                    int end = findFirstByteToEscape(value, offset, maxEnd);
                    System.arraycopy(value, offset, buffer, position, end - offset);
                    position += end - offset;
                    if (end < maxEnd) {
                        buffer[position++] = '\\';
                        buffer[position++] = value[end++];
                    }
                    offset = end;
                }
                if (offset < value.length) {
                    break;
                }
            }
            offset = 0;
            columnIndex = columnIndex + 1 == columnCount ? 0 : columnIndex + 1;
            buffer[position++] = (byte) (columnIndex == 0 ? '\n' : '\t');
            row = columnIndex == 0 ? null : current;
        }
        return position - start;
    }

    /** Returns the index of the first byte to escape, or {@code end} if there is none. */
    private static int findFirstByteToEscape(byte[] value, int start, int end) {
        int next = start;
        while (next < end && !ESCAPED[value[next] & 0xff]) {
            next++;
        }
        return next;
    }

    /** A failure ends the stream cleanly, because the driver cannot leave a load half sent. */
    private @Nullable Row readNextRow() {
        try {
            while (failure == null && !isFull()) {
                Row next = source.next();
                if (next == null) {
                    return null;
                }
                if (!next.hasExpressions()) {
                    rowCount++;
                    expectedWarningCount += codec.countExpectedWarnings(next);
                    row = next;
                    return next;
                }
                deferredRows.add(next);
                deferredBytes += next.estimateBytes();
            }
        } catch (RuntimeException e) {
            failure = e;
        }
        return null;
    }

    /** Whether the stream ended early because the deferred rows reached their size limit. */
    boolean isFull() {
        return deferredBytes >= MAX_DEFERRED_BYTES;
    }

    /** The rows that only an INSERT can store. */
    List<Row> getDeferredRows() {
        return deferredRows;
    }

    /** Returns the number of rows sent, or rethrows the failure that ended the stream. */
    long getRowCount() {
        if (failure != null) {
            throw failure;
        }
        return rowCount;
    }

    long getExpectedWarningCount() {
        return expectedWarningCount;
    }
}
