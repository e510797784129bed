package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.base.Strings;
import io.ringshift.proxy.text.ResultConverter;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.Rows;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.FieldTypes;
import io.ringshift.query.wire.RowFormat;
import java.io.IOException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The rows of a result that have yet to be written to the client. */
final class RowCursor implements AutoCloseable {
    private final Rows rows;
    private final List<ColumnPacket> columns;
    private final RowFormat format;
    private final boolean hasZerofill;
    private int rowIndex;

    RowCursor(Rows rows, List<ColumnPacket> columns, RowFormat format) {
        this.rows = rows;
        this.columns = columns;
        this.format = format;
        this.hasZerofill = columns.stream().anyMatch(RowCursor::isZerofill);
    }

    /** Returns false if there was no row left. */
    boolean writeNextRow(ReplyWriter replies, ResultConverter converter) throws IOException, QueryException {
        byte[][] row = readRow();
        if (row != null) {
            replies.writeRow(format, columns, converter.convertRow(columns, hasZerofill ? padNumbers(row) : row));
        }
        return row != null;
    }

    private static boolean isZerofill(ColumnPacket column) {
        return (column.flags() & ColumnPacket.ZEROFILL_FLAG) != 0
                && FieldTypes.toColumnType(column.type()).isNumber();
    }

    /** Restores the leading zeros that the values of {@code ZEROFILL} columns lose when they are gathered. */
    private byte[][] padNumbers(byte[][] row) {
        byte[][] padded = row.clone();
        for (int i = 0; i < columns.size(); i++) {
            if (row[i] != null && isZerofill(columns.get(i))) {
                padded[i] = Strings.padStart(
                                new String(row[i], US_ASCII),
                                (int) columns.get(i).length(),
                                '0')
                        .getBytes(US_ASCII);
            }
        }
        return padded;
    }

    private byte @Nullable [][] readRow() throws QueryException {
        if (rows instanceof Rows.Streamed streamed) {
            return streamed.nextRow();
        }
        List<byte[][]> values = ((Rows.Buffered) rows).values();
        return rowIndex < values.size() ? values.get(rowIndex++) : null;
    }

    @Override
    public void close() {
        if (rows instanceof Rows.Streamed streamed) {
            streamed.close();
        }
    }
}
