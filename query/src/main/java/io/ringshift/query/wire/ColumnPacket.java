package io.ringshift.query.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

/** A column definition. {@code length} is in bytes, or in characters for a number. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record ColumnPacket(Names names, int collationId, long length, int type, int flags, int decimals) {
    public static final int NOT_NULL_FLAG = 1;
    public static final int UNSIGNED_FLAG = 32;
    public static final int ZEROFILL_FLAG = 64;
    public static final int BINARY_FLAG = 128;
    public static final int ENUM_OR_SET_FLAGS = 256 | 2048;

    /** As {@link #decimals}, says that a floating-point value is not rounded. */
    public static final int UNSPECIFIED_DECIMALS = 31;

    private static final byte[] CATALOG = "def".getBytes(UTF_8);
    private static final int FIXED_FIELDS_LENGTH = 12;

    /** The names of a column, as encoded text. {@code tableAlias} and {@code label} are those of the query. */
    @SuppressWarnings("ArrayRecordComponent")
    public record Names(byte[] database, byte[] tableAlias, byte[] table, byte[] label, byte[] column) {
        /** Returns the names of an expression. */
        public static Names ofLabel(String label) {
            return new Names(new byte[0], new byte[0], new byte[0], label.getBytes(UTF_8), new byte[0]);
        }

        public Names withLabel(byte[] newLabel) {
            return new Names(database, tableAlias, table, newLabel, column);
        }

        public Names withTable(byte[] newDatabase, byte[] newTable) {
            return new Names(newDatabase, tableAlias, newTable, label, column);
        }
    }

    public static ColumnPacket read(PayloadReader packet) {
        packet.skip(packet.readLengthEncodedInteger());
        Names names = new Names(
                packet.readLengthEncodedBytes(),
                packet.readLengthEncodedBytes(),
                packet.readLengthEncodedBytes(),
                packet.readLengthEncodedBytes(),
                packet.readLengthEncodedBytes());
        packet.skip(1);
        return new ColumnPacket(
                names,
                packet.readShort(),
                packet.readInteger(Integer.BYTES),
                packet.readByte(),
                packet.readShort(),
                packet.readByte());
    }

    public void writeTo(PayloadWriter packet) {
        packet.writeLengthEncodedBytes(CATALOG)
                .writeLengthEncodedBytes(names.database)
                .writeLengthEncodedBytes(names.tableAlias)
                .writeLengthEncodedBytes(names.table)
                .writeLengthEncodedBytes(names.label)
                .writeLengthEncodedBytes(names.column)
                .writeByte(FIXED_FIELDS_LENGTH)
                .writeShort(collationId)
                .writeInteger(length, Integer.BYTES)
                .writeByte(type)
                .writeShort(flags)
                .writeByte(decimals)
                .writeShort(0);
    }

    public boolean isUnsigned() {
        return (flags & UNSIGNED_FLAG) != 0;
    }

    /** Whether the text protocol rounds the column's values, which the binary protocol does not. */
    public boolean isRoundedAsText() {
        return type == FieldTypes.FLOAT || (type == FieldTypes.DOUBLE && decimals < UNSPECIFIED_DECIMALS);
    }

    public ColumnPacket withNames(Names newNames) {
        return new ColumnPacket(newNames, collationId, length, type, flags, decimals);
    }

    public ColumnPacket withCollation(int newCollationId, long newLength) {
        return new ColumnPacket(names, newCollationId, newLength, type, flags, decimals);
    }
}
