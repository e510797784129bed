package io.ringshift.migrator.stream;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.connectors.mysql.binlog.RowImage;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotHash;
import java.nio.charset.Charset;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Extracts a registered table's key, slot and values from its row images. */
final class RowImageExtractor {
    /** The image does not hold the shard key. */
    static final int UNKNOWN_SLOT = -1;
    /** The shard key is NULL, or has no single slot. */
    static final int NO_SLOT = -2;

    private static final Charset WINDOWS_1252 = Charset.forName("windows-1252");

    private final ReplicatedTable table;
    private final List<Column> columns;
    private final int[] keyColumns;
    private final int[] writtenColumns;
    private final int shardKeyColumn;

    RowImageExtractor(ReplicatedTable table) {
        this.table = table;
        this.columns = table.getDefinition().columns();
        this.keyColumns =
                table.getKeys().getColumns().stream().mapToInt(columns::indexOf).toArray();
        this.writtenColumns =
                table.getColumns().stream().mapToInt(columns::indexOf).toArray();
        ShardKey key = table.getRule().key();
        this.shardKeyColumn =
                key == null ? -1 : columns.indexOf(table.getDefinition().getColumn(key.column()));
    }

    ReplicatedTable getTable() {
        return table;
    }

    /** The key of {@code image}. A column that an update's minimal image leaves out is as it was {@code before}. */
    RowKey extractKey(RowImage image, @Nullable RowImage before) {
        byte[][] parts = new byte[keyColumns.length][];
        for (int i = 0; i < parts.length; i++) {
            RowImage sourceImage = findImageWithColumn(keyColumns[i], image, before);
            byte[] part = sourceImage == null ? null : sourceImage.getValue(keyColumns[i]);
            if (part == null) {
                throw createMissingKeyError();
            }
            parts[i] = part;
        }
        return new RowKey(parts);
    }

    int extractSlot(RowImage image, @Nullable RowImage before) {
        RowImage sourceImage = findImageWithColumn(shardKeyColumn, image, before);
        if (sourceImage == null) {
            return UNKNOWN_SLOT;
        }
        byte[] value = sourceImage.getValue(shardKeyColumn);
        KeyType type = table.getRule().requireShardKey().type();
        if (value == null) {
            return NO_SLOT;
        }
        try {
            return type == KeyType.INTEGER || type == KeyType.BINARY
                    ? SlotHash.of(value)
                    : type.slotOf(decodeText(value));
        } catch (RingshiftException notAscii) {
            return NO_SLOT;
        }
    }

    private String decodeText(byte[] value) {
        if (!columns.get(shardKeyColumn).charset().equals("latin1")) {
            return new String(value, UTF_8);
        }
        // MySQL's latin1 is Windows-1252, with its five undefined bytes mapped to the same code points.
        char[] text = new String(value, WINDOWS_1252).toCharArray();
        for (int i = 0; i < text.length; i++) {
            text[i] = text[i] == '\uFFFD' ? (char) (value[i] & 0xFF) : text[i];
        }
        return new String(text);
    }

    String extractShardKeyLiteral(RowImage image, @Nullable RowImage before) {
        RowImage sourceImage = findImageWithColumn(shardKeyColumn, image, before);
        if (sourceImage == null) {
            throw createMissingKeyError();
        }
        return columns.get(shardKeyColumn).toLiteral(sourceImage.getValue(shardKeyColumn));
    }

    /** The whole row, or null if it must be read from its owner: the image lacks a column, or holds binary JSON. */
    @Nullable
    Row extractRow(RowImage image) {
        for (int column : writtenColumns) {
            if (!image.hasColumn(column)
                    || (!image.isNull(column) && columns.get(column).getTypeFamily() == ColumnTypeFamily.JSON)) {
                return null;
            }
        }
        return new Row(image.getValues(writtenColumns));
    }

    private static @Nullable RowImage findImageWithColumn(int column, RowImage image, @Nullable RowImage before) {
        return image.hasColumn(column) ? image : before != null && before.hasColumn(column) ? before : null;
    }

    private static IllegalArgumentException createMissingKeyError() {
        return new IllegalArgumentException("the logged row lacks its key; set binlog_row_image=FULL");
    }
}
