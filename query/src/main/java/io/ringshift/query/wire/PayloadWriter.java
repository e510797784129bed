package io.ringshift.query.wire;

import java.util.Arrays;

/** A growable buffer for the fields of packets. */
public final class PayloadWriter {
    private static final int INITIAL_CAPACITY = 1024;
    private static final int MAX_RETAINED_CAPACITY = 64 << 10;

    private byte[] bytes = new byte[INITIAL_CAPACITY];
    private int size;

    public int size() {
        return size;
    }

    /** Returns the array whose first {@link #size} bytes have been written. */
    public byte[] getArray() {
        return bytes;
    }

    /** Discards the bytes after the first {@code newSize}. */
    void truncate(int newSize) {
        size = newSize;
        if (size == 0 && bytes.length > MAX_RETAINED_CAPACITY) {
            bytes = new byte[INITIAL_CAPACITY];
        }
    }

    /** Appends {@code length} bytes of any value, and returns the index of the first. */
    private int append(int length) {
        if (length > bytes.length - size) {
            bytes = Arrays.copyOf(bytes, Math.max(size + size / 2, Math.addExact(size, length) + INITIAL_CAPACITY));
        }
        size += length;
        return size - length;
    }

    public PayloadWriter writeByte(int value) {
        int index = append(1);
        bytes[index] = (byte) value;
        return this;
    }

    public PayloadWriter writeShort(int value) {
        return writeInteger(value, Short.BYTES);
    }

    public PayloadWriter writeInt(int value) {
        return writeInteger(value, Integer.BYTES);
    }

    /** Writes the lowest {@code length} bytes of {@code value}, in little-endian order. */
    public PayloadWriter writeInteger(long value, int length) {
        setInteger(append(length), value, length);
        return this;
    }

    void setInteger(int index, long value, int length) {
        for (int i = 0; i < length; i++) {
            bytes[index + i] = (byte) (value >> (Byte.SIZE * i));
        }
    }

    /** Writes {@code count} zero bytes, and returns the index of the first. */
    public int writeZeros(int count) {
        int index = append(count);
        Arrays.fill(bytes, index, size, (byte) 0);
        return index;
    }

    /** Sets a bit of the bitmap that starts at {@code bitmapIndex}. */
    public void setBit(int bitmapIndex, int bitIndex) {
        bytes[bitmapIndex + bitIndex / Byte.SIZE] |= (byte) (1 << bitIndex % Byte.SIZE);
    }

    /** {@code value} is unsigned. */
    public PayloadWriter writeLengthEncodedInteger(long value) {
        if (value < 0 || value >= 1 << 24) {
            return writeByte(0xfe).writeInteger(value, Long.BYTES);
        } else if (value >= 1 << 16) {
            return writeByte(0xfd).writeInteger(value, 3);
        }
        return value >= PayloadReader.NULL_MARKER ? writeByte(0xfc).writeInteger(value, 2) : writeByte((int) value);
    }

    public PayloadWriter writeBytes(byte[] value) {
        return writeBytes(value, 0, value.length);
    }

    public PayloadWriter writeBytes(byte[] source, int offset, int length) {
        int index = append(length);
        System.arraycopy(source, offset, bytes, index, length);
        return this;
    }

    public PayloadWriter writeLengthEncodedBytes(byte[] value) {
        return writeLengthEncodedInteger(value.length).writeBytes(value);
    }
}
