package io.ringshift.query.execute;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.ringshift.query.memory.MemoryReservation;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/**
 * A queue of rows that spills to a temporary file past {@link #MAX_MEMORY_BYTES}, or earlier while other queries use the memory. Add all rows before polling any. Only
 * its owner can read the file, and POSIX systems unlink it as soon as it is open.
 */
final class RowBuffer implements AutoCloseable {
    private static final long MAX_MEMORY_BYTES = 4 << 20;
    private static final int IO_BUFFER_BYTES = 1 << 16;

    private final Deque<byte[][]> memoryRows = new ArrayDeque<>();
    private final MemoryReservation memory = new MemoryReservation();
    private long memoryBytes;
    private long fileRowCount;
    private @Nullable SpillFile file;
    private boolean reading;

    private record SpillFile(FileChannel channel, DataOutputStream output, DataInputStream input) {
        static SpillFile create() throws IOException {
            FileChannel channel =
                    FileChannel.open(Files.createTempFile("ringshift-rows-", null), READ, WRITE, DELETE_ON_CLOSE);
            return new SpillFile(
                    channel,
                    new DataOutputStream(new BufferedOutputStream(Channels.newOutputStream(channel), IO_BUFFER_BYTES)),
                    new DataInputStream(new BufferedInputStream(Channels.newInputStream(channel), IO_BUFFER_BYTES)));
        }
    }

    void add(byte[][] row) throws IOException {
        long rowBytes = ShardResultStream.estimateSize(row);
        if (file == null && memoryBytes < MAX_MEMORY_BYTES && memory.tryHoldOptional(memoryBytes + rowBytes)) {
            memoryBytes += rowBytes;
            memoryRows.add(row);
            return;
        }
        file = file == null ? SpillFile.create() : file;
        DataOutputStream output = file.output();
        output.writeInt(row.length);
        for (byte[] value : row) {
            output.writeInt(value == null ? -1 : value.length);
            if (value != null) {
                output.write(value);
            }
        }
        fileRowCount++;
    }

    /** Returns null after the last row. */
    byte @Nullable [][] poll() throws IOException {
        if (!memoryRows.isEmpty() || file == null || fileRowCount == 0) {
            return memoryRows.poll();
        }
        if (!reading) {
            reading = true;
            file.output().flush();
            file.channel().position(0);
        }
        DataInputStream input = file.input();
        byte[][] row = new byte[input.readInt()][];
        for (int i = 0; i < row.length; i++) {
            int length = input.readInt();
            if (length >= 0) {
                row[i] = new byte[length];
                input.readFully(row[i]);
            }
        }
        fileRowCount--;
        return row;
    }

    @Override
    public void close() throws IOException {
        memoryRows.clear();
        memory.close();
        fileRowCount = 0;
        if (file != null) {
            file.channel().close();
        }
    }
}
