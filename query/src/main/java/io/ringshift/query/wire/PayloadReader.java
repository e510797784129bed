package io.ringshift.query.wire;

import java.util.Arrays;

/** Reads the fields of one packet. A read past its end throws {@link MalformedPacketException}. */
public final class PayloadReader {
    /** In a row of the text protocol, represents SQL NULL. */
    static final int NULL_MARKER = 0xfb;

    private final byte[] bytes;
    private final int limit;
    private int position;

    public PayloadReader(byte[] bytes, int offset, int length) {
        this.bytes = bytes;
        this.position = offset;
        this.limit = offset + length;
    }

    public int getRemainingCount() {
        return limit - position;
    }

    /** Returns the array whose bytes from {@link #getPosition} on are unread. */
    public byte[] getArray() {
        return bytes;
    }

    public int getPosition() {
        return position;
    }

    /** Skips {@code length} bytes, and returns the index of the first in {@link #getArray}. */
    public int skip(long length) {
        if (length < 0 || length > limit - position) {
            throw new MalformedPacketException("A field extends past the end of its packet.");
        }
        int start = position;
        position += (int) length;
        return start;
    }

    /** Returns the next byte without consuming it, or -1 at the end. */
    public int peekByte() {
        return position < limit ? bytes[position] & 0xff : -1;
    }

    /** Returns the next four bytes without consuming them. */
    public int peekInt() {
        int value = readInt();
        position -= Integer.BYTES;
        return value;
    }

    public int readByte() {
        return bytes[skip(1)] & 0xff;
    }

    public int readShort() {
        return (int) readInteger(Short.BYTES);
    }

    public int readInt() {
        return (int) readInteger(Integer.BYTES);
    }

    /** Reads an unsigned little-endian integer of {@code length} bytes. */
    public long readInteger(int length) {
        int start = skip(length);
        long value = 0;
        for (int i = length - 1; i >= 0; i--) {
            value = value << Byte.SIZE | (bytes[start + i] & 0xff);
        }
        return value;
    }

    public long readLengthEncodedInteger() {
        int first = readByte();
        return switch (first) {
            case 0xfc -> readInteger(2);
            case 0xfd -> readInteger(3);
            case 0xfe -> readInteger(Long.BYTES);
            default -> first;
        };
    }

    public byte[] readBytes(long length) {
        int start = skip(length);
        return Arrays.copyOfRange(bytes, start, position);
    }

    public byte[] readLengthEncodedBytes() {
        return readBytes(readLengthEncodedInteger());
    }

    /** Reads up to a zero byte, which it skips, or up to the end. */
    public byte[] readNullTerminatedBytes() {
        int end = position;
        while (end < limit && bytes[end] != 0) {
            end++;
        }
        byte[] value = readBytes(end - position);
        position = Math.min(limit, end + 1);
        return value;
    }

    public byte[] readRemainingBytes() {
        return readBytes(getRemainingCount());
    }
}
