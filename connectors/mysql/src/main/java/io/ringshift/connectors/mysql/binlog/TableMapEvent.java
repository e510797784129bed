package io.ringshift.connectors.mysql.binlog;

import io.ringshift.mysql.Column;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** The table that the next row events belong to, and how their columns are stored. */
public final class TableMapEvent {
    private static final int FIRST_V2_ROW_EVENT = 30;

    private final String serverLabel;
    private final String database;
    private final String table;
    private final ByteCursor columnTypes;

    TableMapEvent(String serverLabel, BinlogEvent event) {
        this.serverLabel = serverLabel;
        ByteCursor body = event.getBody();
        body.skip(8);
        this.database = readName(body);
        this.table = readName(body);
        this.columnTypes = body;
    }

    private static String readName(ByteCursor body) {
        String name = body.readString((int) body.readLengthEncoded());
        body.skip(1);
        return name;
    }

    public String getDatabase() {
        return database;
    }

    public String getTable() {
        return table;
    }

    /**
     * Passes the before and after image of each row of {@code event} to {@code rows}. The before image of an insert and
     * the after image of a delete are null.
     *
     * @throws UnrecoverableBinlogException if the event was not written for a table with {@code columns}, or {@code rows} rejects an image with an {@link IllegalArgumentException}
     */
    public void readRows(
            BinlogEvent event, List<Column> columns, BiConsumer<@Nullable RowImage, @Nullable RowImage> rows) {
        try {
            decodeRows(event, columns, rows);
        } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
            throw new UnrecoverableBinlogException(serverLabel + " logged a change to " + table + " at "
                    + event.getEndPosition() + " that cannot be replicated: " + e.getMessage() + ".");
        }
    }

    private void decodeRows(
            BinlogEvent event, List<Column> columns, BiConsumer<@Nullable RowImage, @Nullable RowImage> rows) {
        List<BinlogColumnDecoder> decoders = readColumnDecoders(columns);
        ByteCursor body = event.getBody();
        body.skip(8);
        if (event.getType() >= FIRST_V2_ROW_EVENT) {
            body.skip(body.readUnsigned(2) - 2);
        }
        if (body.readLengthEncoded() != decoders.size()) {
            throw new IllegalArgumentException("the row event's column count differs from the table map's");
        }
        BinlogEvent.Kind kind = event.getKind();
        int beforeBitmapOffset = body.skipBitmap(decoders.size());
        int afterBitmapOffset = kind == BinlogEvent.Kind.UPDATE ? body.skipBitmap(decoders.size()) : beforeBitmapOffset;
        while (body.remaining() > 0) {
            RowImage before = kind == BinlogEvent.Kind.INSERT
                    ? null
                    : new RowImage(body, beforeBitmapOffset, decoders, columns, false);
            boolean partialJson =
                    event.getType() == BinlogEvent.PARTIAL_JSON_UPDATE && (body.readLengthEncoded() & 1) != 0;
            if (partialJson) {
                // One bit for each JSON column, to say which hold a difference instead of a value.
                body.skipBitmap((int)
                        decoders.stream().filter(BinlogColumnDecoder::isJson).count());
            }
            rows.accept(
                    before,
                    kind == BinlogEvent.Kind.DELETE
                            ? null
                            : new RowImage(body, afterBitmapOffset, decoders, columns, partialJson));
        }
    }

    private List<BinlogColumnDecoder> readColumnDecoders(List<Column> columns) {
        ByteCursor metadata = columnTypes.duplicateAt(columnTypes.position());
        byte[] types = metadata.readBytes(Math.toIntExact(metadata.readLengthEncoded()));
        metadata.readLengthEncoded();
        List<BinlogColumnDecoder> decoders = new ArrayList<>(types.length);
        for (byte type : types) {
            decoders.add(BinlogColumnDecoder.read(type & 0xFF, metadata));
        }
        if (decoders.size() != columns.size()) {
            throw new IllegalArgumentException("it has " + decoders.size() + " columns, not " + columns.size());
        }
        for (int i = 0; i < columns.size(); i++) {
            if (!decoders.get(i).isCompatibleWith(columns.get(i))) {
                throw new IllegalArgumentException(
                        "the column " + columns.get(i).name() + " has changed");
            }
        }
        return decoders;
    }
}
