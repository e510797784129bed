package io.ringshift.query.wire;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * Reads and writes the packets of one connection. A packet is a sequence of frames, each with a length and a sequence
 * number, that ends with the first frame shorter than {@link #MAX_FRAME_LENGTH}. Not thread-safe.
 */
public final class PacketStream {
    public static final int MAX_FRAME_LENGTH = 0xffffff;

    private static final int HEADER_LENGTH = 4;
    private static final int FLUSH_THRESHOLD = 32 << 10;

    /** No peer may send a longer packet, whatever its {@code max_allowed_packet}. */
    private static final int MAX_PACKET_LENGTH = 1 << 30;

    private final InputStream in;
    private final OutputStream out;
    private final byte[] input;
    private final PayloadWriter output = new PayloadWriter();
    private int position;
    private int limit;
    private int sequenceNumber;

    /** The index in {@code output} of the header of the packet that is being written, or -1. */
    private int openPacketIndex = -1;

    private boolean hasPartialPacket;

    /** {@code inputCapacity} is the size of the read buffer. A longer packet gets an array of its own. */
    public PacketStream(InputStream in, OutputStream out, int inputCapacity) {
        this.in = in;
        this.out = out;
        this.input = new byte[inputCapacity];
    }

    /** Sets the number of the next frame, in either direction. Each command starts at 0. */
    public void setSequenceNumber(int number) {
        sequenceNumber = number;
    }

    /** Lets the next frame, whose header has been peeked at, have any sequence number. */
    public void acceptAnySequenceNumber() {
        sequenceNumber = input[position + 3];
    }

    public boolean hasBufferedInput() {
        return position < limit;
    }

    /** Removes the bytes that were read ahead, because they belong to another protocol. */
    public byte[] takeBufferedInput() {
        byte[] buffered = Arrays.copyOfRange(input, position, limit);
        position = limit;
        return buffered;
    }

    /** Blocks until {@code length} bytes are buffered, which must fit the buffer. */
    private void fill(int length) throws IOException {
        if (limit - position >= length) {
            return;
        }
        System.arraycopy(input, position, input, 0, limit - position);
        limit -= position;
        position = 0;
        while (limit < length) {
            int count = in.read(input, limit, input.length - limit);
            if (count < 0) {
                throw new EOFException("The peer has closed the connection");
            }
            limit += count;
        }
    }

    /** Returns the length of the next frame, without consuming it. */
    public int peekFrameLength() throws IOException {
        fill(HEADER_LENGTH);
        return (input[position] & 0xff) | (input[position + 1] & 0xff) << 8 | (input[position + 2] & 0xff) << 16;
    }

    /** Returns the first byte of the next packet without consuming it, or -1 if that packet is empty. */
    public int peekFirstByte() throws IOException {
        if (peekFrameLength() == 0) {
            return -1;
        }
        fill(HEADER_LENGTH + 1);
        return input[position + HEADER_LENGTH] & 0xff;
    }

    private int readHeader() throws IOException {
        int length = peekFrameLength();
        int expectedNumber = sequenceNumber & 0xff;
        int number = input[position + 3] & 0xff;
        position += HEADER_LENGTH;
        sequenceNumber = number + 1;
        if (number != expectedNumber) {
            throw new MalformedPacketException(
                    "A packet has sequence number " + number + " instead of " + expectedNumber + ".");
        }
        return length;
    }

    /** Reads a packet of any length. The result is valid until the next read. */
    public PayloadReader readPacket() throws IOException {
        PayloadReader packet = readPacket(length -> true);
        return Objects.requireNonNull(packet);
    }

    /**
     * Reads a packet, which is valid until the next read.
     *
     * @param admitsLength asked before memory is allocated for that many bytes in total
     * @return null if the packet was not admitted, and has been skipped
     */
    public @Nullable PayloadReader readPacket(LongPredicate admitsLength) throws IOException {
        int frameLength = readHeader();
        if (frameLength <= input.length) {
            fill(frameLength);
            position += frameLength;
            return new PayloadReader(input, position - frameLength, frameLength);
        }
        byte[] payload = new byte[0];
        for (int length = 0; ; frameLength = readHeader()) {
            int offset = length;
            length += frameLength;
            if (length > MAX_PACKET_LENGTH) {
                throw new MalformedPacketException("A packet is longer than 1 GiB.");
            }
            payload = payload != null && admitsLength.test(length) ? Arrays.copyOf(payload, length) : null;
            while (offset < length) {
                int count = awaitBytes(length - offset);
                if (payload != null) {
                    System.arraycopy(input, position, payload, offset, count);
                }
                position += count;
                offset += count;
            }
            if (frameLength < MAX_FRAME_LENGTH) {
                return payload == null ? null : new PayloadReader(payload, 0, length);
            }
        }
    }

    /** Returns how many of the next {@code maxCount} bytes are buffered, which is at least one. */
    private int awaitBytes(int maxCount) throws IOException {
        fill(1);
        return Math.min(maxCount, limit - position);
    }

    /** Moves the next packet to {@code target} without decoding it, in constant memory. */
    public void copyPacketTo(PacketStream target) throws IOException {
        int frameLength;
        do {
            frameLength = readHeader();
            // So that a failure of this stream leaves no part of a short packet in the target.
            fill(Math.min(frameLength, input.length));
            target.hasPartialPacket = true;
            target.output.writeInteger(frameLength, 3).writeByte(target.sequenceNumber++);
            for (int remainingCount = frameLength; remainingCount > 0; ) {
                int count = awaitBytes(remainingCount);
                target.output.writeBytes(input, position, count);
                position += count;
                remainingCount -= count;
                target.flushIfFull();
            }
        } while (frameLength == MAX_FRAME_LENGTH);
        target.hasPartialPacket = false;
    }

    /** Whether a failure has left part of a packet in the output, so that the peer cannot read another. */
    public boolean hasPartialPacket() {
        return hasPartialPacket;
    }

    /** Returns the writer for a packet's payload. A packet that was begun and not ended is discarded. */
    public PayloadWriter beginPacket() {
        discardOpenPacket();
        openPacketIndex = output.size();
        return output.writeInt(0);
    }

    /** Returns the length of the payload that has been written since {@link #beginPacket}. */
    public int getOpenPacketLength() {
        return output.size() - openPacketIndex - HEADER_LENGTH;
    }

    /** Discards the packet that was begun and not ended, if there is one. */
    public void discardOpenPacket() {
        if (openPacketIndex >= 0) {
            output.truncate(openPacketIndex);
            openPacketIndex = -1;
        }
    }

    /** Completes the packet of {@link #beginPacket}. It may stay buffered until {@link #flush}. */
    public void endPacket() throws IOException {
        int headerIndex = openPacketIndex;
        openPacketIndex = -1;
        int sentCount = 0;
        while (true) {
            int frameLength = Math.min(MAX_FRAME_LENGTH, output.size() - headerIndex - HEADER_LENGTH);
            output.setInteger(headerIndex, frameLength | sequenceNumber++ << 24, HEADER_LENGTH);
            if (frameLength < MAX_FRAME_LENGTH) {
                break;
            }
            // The next header overwrites the last bytes of this frame, once they have been sent.
            int frameEnd = headerIndex + HEADER_LENGTH + frameLength;
            out.write(output.getArray(), sentCount, frameEnd - sentCount);
            headerIndex = frameEnd - HEADER_LENGTH;
            sentCount = headerIndex;
        }
        if (output.size() >= FLUSH_THRESHOLD) {
            sendFrom(sentCount);
        }
    }

    private void flushIfFull() throws IOException {
        if (output.size() >= FLUSH_THRESHOLD) {
            sendFrom(0);
        }
    }

    public void flush() throws IOException {
        if (output.size() > 0) {
            sendFrom(0);
        }
    }

    private void sendFrom(int index) throws IOException {
        try {
            out.write(output.getArray(), index, output.size() - index);
        } finally {
            output.truncate(0);
        }
    }
}
