package io.ringshift.query.wire;

import java.util.BitSet;
import java.util.List;

/** The two encodings of a row. In memory, a row has each value in the form of the text protocol, or null. */
public enum RowFormat {
    TEXT {
        @Override
        public byte[][] readRow(PayloadReader packet, List<ColumnPacket> columns) {
            byte[][] row = new byte[columns.size()][];
            for (int i = 0; i < row.length; i++) {
                if (packet.peekByte() == PayloadReader.NULL_MARKER) {
                    packet.skip(1);
                } else {
                    row[i] = packet.readLengthEncodedBytes();
                }
            }
            return row;
        }

        @Override
        public void writeRow(PayloadWriter packet, List<ColumnPacket> columns, byte[][] row) {
            for (int i = 0; i < columns.size(); i++) {
                if (row[i] == null) {
                    packet.writeByte(PayloadReader.NULL_MARKER);
                } else {
                    packet.writeLengthEncodedBytes(row[i]);
                }
            }
        }
    },

    BINARY {
        @Override
        public byte[][] readRow(PayloadReader packet, List<ColumnPacket> columns) {
            byte[][] row = new byte[columns.size()][];
            packet.skip(1);
            BitSet nulls = BitSet.valueOf(packet.readBytes(getNullBitmapLength(row.length)));
            for (int i = 0; i < row.length; i++) {
                if (!nulls.get(i + RESERVED_BIT_COUNT)) {
                    row[i] = BinaryValues.readAsText(packet, columns.get(i));
                }
            }
            return row;
        }

        @Override
        public void writeRow(PayloadWriter packet, List<ColumnPacket> columns, byte[][] row) {
            int bitmapIndex = packet.writeByte(ReplyCodes.OK).writeZeros(getNullBitmapLength(columns.size()));
            for (int i = 0; i < columns.size(); i++) {
                if (row[i] == null) {
                    packet.setBit(bitmapIndex, i + RESERVED_BIT_COUNT);
                } else {
                    BinaryValues.writeFromText(packet, columns.get(i), row[i]);
                }
            }
        }
    };

    private static final int RESERVED_BIT_COUNT = 2;

    private static int getNullBitmapLength(int columnCount) {
        return (columnCount + RESERVED_BIT_COUNT + Byte.SIZE - 1) / Byte.SIZE;
    }

    public abstract byte[][] readRow(PayloadReader packet, List<ColumnPacket> columns);

    /**
     * Writes the first {@code columns.size()} values of {@code row}.
     *
     * @throws NumberFormatException if a value does not fit its column's type
     */
    public abstract void writeRow(PayloadWriter packet, List<ColumnPacket> columns, byte[][] row);
}
