package io.ringshift.connectors.mysql.binlog;

import io.ringshift.mysql.Column;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One row image of a row event. Values are decoded lazily, since most rows of a source do not move. */
public final class RowImage {
    private static final int ABSENT = -1;
    private static final int NULL = -2;

    private final ByteCursor event;
    private final List<BinlogColumnDecoder> formats;
    private final List<Column> columns;
    private final int[] positions;
    private final boolean complete;
    private final boolean partialJson;

    /** Moves {@code body} past the row. {@code presentBitmapOffset} is the position of the bitmap of the columns that it has. */
    RowImage(
            ByteCursor body,
            int presentBitmapOffset,
            List<BinlogColumnDecoder> formats,
            List<Column> columns,
            boolean partialJson) {
        this.event = body;
        this.formats = formats;
        this.partialJson = partialJson;
        this.columns = columns;
        this.positions = new int[formats.size()];
        int count = 0;
        for (int i = 0; i < positions.length; i++) {
            count += body.isBitSet(presentBitmapOffset, i) ? 1 : 0;
        }
        this.complete = count == positions.length && !partialJson;
        int nullBitmapOffset = body.skipBitmap(count);
        int presentIndex = 0;
        for (int i = 0; i < positions.length; i++) {
            if (!body.isBitSet(presentBitmapOffset, i)) {
                positions[i] = ABSENT;
            } else if (body.isBitSet(nullBitmapOffset, presentIndex++)) {
                positions[i] = NULL;
            } else {
                positions[i] = body.position();
                body.skip(formats.get(i).readLength(body));
            }
        }
    }

    /** Whether it holds a column at all; under {@code binlog_row_image=MINIMAL} most are left out. */
    public boolean hasColumn(int column) {
        return positions[column] != ABSENT;
    }

    /** Whether it has every column's whole value. */
    public boolean isComplete() {
        return complete;
    }

    /** Whether a JSON column may hold a list of changes in place of its value. */
    public boolean hasPartialJson() {
        return partialJson;
    }

    public boolean isNull(int column) {
        return positions[column] == NULL;
    }

    /** Returns the values of the columns at {@code indexes}, which it must have. A negative index gives null. */
    public byte[][] getValues(int[] indexes) {
        byte[][] values = new byte[indexes.length][];
        for (int i = 0; i < indexes.length; i++) {
            byte[] value = indexes[i] < 0 ? null : getValue(indexes[i]);
            if (value != null) {
                values[i] = value;
            }
        }
        return values;
    }

    /** The value of a column that it has. */
    public byte @Nullable [] getValue(int column) {
        return isNull(column)
                ? null
                : formats.get(column).decode(event.duplicateAt(positions[column]), columns.get(column));
    }
}
