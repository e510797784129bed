package io.ringshift.connectors.mysql.binlog;

import com.github.luben.zstd.ZstdInputStreamNoFinalizer;
import com.google.common.io.ByteStreams;
import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.zip.CRC32;

/** Splits a replication stream into events: verifies checksums, decompresses transactions, and tracks the position. */
final class EventFramer {
    private static final int CHECKSUM_LENGTH = 4;
    private static final int ZSTD = 0;

    private final String serverLabel;
    private final Consumer<BinlogEvent> sink;
    private BinlogPosition position;
    private boolean checksummed;

    EventFramer(String serverLabel, BinlogPosition start, Consumer<BinlogEvent> sink) {
        this.serverLabel = serverLabel;
        this.position = start;
        this.sink = sink;
    }

    /** The end of the last whole event. */
    BinlogPosition getPosition() {
        return position;
    }

    /** Reads exactly one event from the server. */
    void readEvent(InputStream stream) throws IOException {
        byte[] data = readFrame(stream);
        int type = data[4] & 0xFF;
        if (type == BinlogEvent.HEARTBEAT || type == BinlogEvent.HEARTBEAT_V2) {
            sink.accept(new BinlogEvent(data, data.length, position));
            return;
        }
        if (type == BinlogEvent.ROTATE) {
            // The first one comes before any event that says whether there are checksums.
            ByteCursor body = new ByteCursor(
                    data, BinlogEvent.HEADER_LENGTH, data.length - (hasValidChecksum(data) ? CHECKSUM_LENGTH : 0));
            long offset = body.readLittleEndian(8);
            position = new BinlogPosition(body.readString(body.remaining()), offset);
        } else {
            if (type == BinlogEvent.FORMAT_DESCRIPTION) {
                checksummed = data[data.length - CHECKSUM_LENGTH - 1] == 1;
            } else if (checksummed && !hasValidChecksum(data)) {
                throw new UnrecoverableBinlogException(
                        serverLabel + " sent an event after " + position + " that fails its checksum.");
            }
            long end = new ByteCursor(data, 13, BinlogEvent.HEADER_LENGTH).readLittleEndian(4);
            // A stream that starts in the middle of a file gets that file's description, with no position.
            if (end != 0 || type != BinlogEvent.FORMAT_DESCRIPTION) {
                position = position.advanceTo(end);
            }
        }
        BinlogEvent event = new BinlogEvent(data, data.length - (checksummed ? CHECKSUM_LENGTH : 0), position);
        if (type == BinlogEvent.COMPRESSED_TRANSACTION) {
            decompressTransaction(data, event.getBody());
        } else {
            sink.accept(event);
        }
    }

    private void decompressTransaction(byte[] data, ByteCursor body) {
        long compression = ZSTD;
        for (long field = body.readLengthEncoded(); field != 0; field = body.readLengthEncoded()) {
            int value = body.skip(Math.toIntExact(body.readLengthEncoded()));
            if (field == 2) {
                compression = body.duplicateAt(value).readLengthEncoded();
            }
        }
        InputStream payload = new ByteArrayInputStream(data, body.position(), body.remaining());
        try (InputStream events =
                new BufferedInputStream(compression == ZSTD ? new ZstdInputStreamNoFinalizer(payload) : payload)) {
            for (events.mark(1); events.read() >= 0; events.mark(1)) {
                events.reset();
                byte[] inner = readFrame(events);
                sink.accept(new BinlogEvent(inner, inner.length, position));
            }
        } catch (IOException e) {
            // Not a lost connection: the position is past this transaction, and reading on would skip its rest.
            throw new UnrecoverableBinlogException(serverLabel + " logged a compressed transaction at " + position
                    + " that cannot be decompressed: " + e.getMessage() + ".");
        }
    }

    private static byte[] readFrame(InputStream stream) throws IOException {
        byte[] header = new byte[BinlogEvent.HEADER_LENGTH];
        ByteStreams.readFully(stream, header);
        byte[] data = Arrays.copyOf(header, new ByteCursor(header, 9, header.length).readUnsigned(4));
        ByteStreams.readFully(stream, data, header.length, data.length - header.length);
        return data;
    }

    private static boolean hasValidChecksum(byte[] data) {
        CRC32 crc = new CRC32();
        crc.update(data, 0, data.length - CHECKSUM_LENGTH);
        return crc.getValue()
                == new ByteCursor(data, data.length - CHECKSUM_LENGTH, data.length).readLittleEndian(CHECKSUM_LENGTH);
    }
}
