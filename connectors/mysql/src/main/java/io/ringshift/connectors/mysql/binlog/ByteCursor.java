package io.ringshift.connectors.mysql.binlog;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;

/** A cursor over an event's bytes. Reading past the end throws {@link IndexOutOfBoundsException}. */
final class ByteCursor {
    private final byte[] data;
    private final int end;
    private int offset;

    ByteCursor(byte[] data, int start, int end) {
        this.data = data;
        this.offset = start;
        this.end = end;
    }

    /** Another cursor over the same bytes. */
    ByteCursor duplicateAt(int position) {
        return new ByteCursor(data, position, end);
    }

    int position() {
        return offset;
    }

    int remaining() {
        return end - offset;
    }

    /** Advances by {@code count} bytes, and returns the previous position. */
    int skip(int count) {
        if (count < 0 || count > remaining()) {
            throw new IndexOutOfBoundsException(
                    "the event is truncated (" + count + " bytes requested, " + remaining() + " remaining)");
        }
        offset += count;
        return offset - count;
    }

    long readLittleEndian(int count) {
        int start = skip(count);
        long value = 0;
        for (int i = count - 1; i >= 0; i--) {
            value = value << 8 | (data[start + i] & 0xFF);
        }
        return value;
    }

    long readBigEndian(int count) {
        int start = skip(count);
        long value = 0;
        for (int i = 0; i < count; i++) {
            value = value << 8 | (data[start + i] & 0xFF);
        }
        return value;
    }

    int readUnsigned(int count) {
        return Math.toIntExact(readLittleEndian(count));
    }

    /** MySQL's length-encoded integer. */
    long readLengthEncoded() {
        int first = readUnsigned(1);
        return switch (first) {
            case 252 -> readLittleEndian(2);
            case 253 -> readLittleEndian(3);
            case 254 -> readLittleEndian(8);
            default -> first;
        };
    }

    /** An integer of MySQL's serialization library: the trailing one bits of its first byte count its further bytes. */
    long readVarint() {
        int first = readUnsigned(1);
        int byteCount = Integer.numberOfTrailingZeros(~first);
        return byteCount == 8
                ? readLittleEndian(8)
                : (first >> (byteCount + 1)) | (readLittleEndian(byteCount) << (7 - byteCount));
    }

    byte[] readBytes(int count) {
        int start = skip(count);
        return Arrays.copyOfRange(data, start, start + count);
    }

    String readString(int count) {
        return new String(data, skip(count), count, UTF_8);
    }

    /** Moves past a bitmap of so many bits, and returns its position for {@link #isBitSet}. */
    int skipBitmap(int bitCount) {
        return skip((bitCount + 7) / 8);
    }

    boolean isBitSet(int bitmapOffset, int index) {
        return (data[bitmapOffset + index / 8] >> (index % 8) & 1) != 0;
    }
}
