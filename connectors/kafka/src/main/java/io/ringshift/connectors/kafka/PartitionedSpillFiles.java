package io.ringshift.connectors.kafka;

import com.google.common.hash.Hashing;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.Consumer;

/** Entries in temporary files, hash-partitioned by key so that each partition's keys fit in memory. */
final class PartitionedSpillFiles implements AutoCloseable {
    private static final long KEYS_PER_PARTITION = 100_000;
    private static final long MAX_PARTITIONS = 4000;

    private final List<Partition> partitions = new ArrayList<>();

    @SuppressWarnings("ArrayRecordComponent") // Entries are never compared as a whole.
    record Entry(byte[] key, int kind, long digest, byte[] payload) {}

    private static final class Partition {
        final FileChannel file = FileChannel.open(
                Files.createTempFile("ringshift-check-", ""),
                StandardOpenOption.READ,
                StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE);
        final DataOutputStream out = new DataOutputStream(new BufferedOutputStream(Channels.newOutputStream(file)));
        long entryCount;

        Partition() throws IOException {}
    }

    private interface IoAction {
        void run() throws IOException;
    }

    PartitionedSpillFiles(long expectedKeys) {
        try {
            while (partitions.size() < Math.min(MAX_PARTITIONS, 1 + expectedKeys / KEYS_PER_PARTITION)) {
                runIo(() -> partitions.add(new Partition()));
            }
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    int getPartitionCount() {
        return partitions.size();
    }

    synchronized void add(Entry entry) {
        Partition partition = partitions.get(
                Math.floorMod(Hashing.murmur3_32_fixed().hashBytes(entry.key()).asInt(), partitions.size()));
        runIo(() -> {
            partition.out.writeInt(entry.key().length);
            partition.out.write(entry.key());
            partition.out.writeByte(entry.kind());
            partition.out.writeLong(entry.digest());
            partition.out.writeInt(entry.payload().length);
            partition.out.write(entry.payload());
        });
        partition.entryCount++;
    }

    /** Passes the entries of partition {@code index} to {@code entryHandler}, in insertion order. */
    synchronized void read(int index, Consumer<Entry> entryHandler) {
        Partition partition = partitions.get(index);
        runIo(() -> {
            partition.out.flush();
            DataInputStream in =
                    new DataInputStream(new BufferedInputStream(Channels.newInputStream(partition.file.position(0))));
            for (long i = 0; i < partition.entryCount; i++) {
                entryHandler.accept(new Entry(
                        in.readNBytes(in.readInt()), in.readByte(), in.readLong(), in.readNBytes(in.readInt())));
            }
        });
    }

    private static void runIo(IoAction work) {
        try {
            work.run();
        } catch (ClosedByInterruptException e) {
            throw new CancellationException();
        } catch (IOException e) {
            throw RingshiftException.failed(
                    ErrorCode.IO_ERROR,
                    "Verification cannot use its temporary files in " + System.getProperty("java.io.tmpdir") + ": "
                            + e.getMessage() + ".");
        }
    }

    @Override
    public void close() {
        partitions.forEach(partition -> runIo(partition.file::close));
    }
}
