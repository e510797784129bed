package io.ringshift.connectors.mysql.binlog;

import io.ringshift.replication.EventQueue;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Reads parts of a server's binlog that precede a stream's position, on a connection of its own. */
final class BinlogHistory {
    private static final long POLL_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Function<List<BinlogReader.Subscription>, BinlogReader> readerFactory;
    private final Supplier<List<BinlogPosition>> fileStarts;
    private final @Nullable BinlogPosition searchHint;

    /** The prepares from {@link #searchedFrom} to the stream's start whose outcome is not in that range. */
    private final Map<Xid, BinlogPosition> preparePositions = new HashMap<>();

    /** The branches that have an outcome in that range, so that no earlier prepare with their xid is pending. */
    private final Set<Xid> endedXids = new HashSet<>();

    private BinlogPosition searchedFrom;

    /** {@code fileStarts} returns the first position of each binlog file that the server still has. */
    BinlogHistory(
            BinlogOffset start,
            Supplier<List<BinlogPosition>> fileStarts,
            Function<List<BinlogReader.Subscription>, BinlogReader> readerFactory) {
        this.searchedFrom = start.position();
        this.searchHint = start.preparedFrom();
        this.fileStarts = fileStarts;
        this.readerFactory = readerFactory;
    }

    /**
     * Returns the position of the {@code XA START} of a branch that was prepared at the stream's start; empty if its file
     * was purged. It searches backwards, file by file and first from the offset's hint, and reads no range twice.
     */
    Optional<BinlogPosition> findPrepare(Xid xid) {
        while (!preparePositions.containsKey(xid)) {
            BinlogPosition fileStart = fileStarts.get().stream()
                    .filter(searchedFrom::isAfter)
                    .max(Comparator.naturalOrder())
                    .orElse(null);
            if (fileStart == null) {
                return Optional.empty();
            }
            extendSearch(
                    searchHint != null && searchHint.isAfter(fileStart) && searchedFrom.isAfter(searchHint)
                            ? searchHint
                            : fileStart);
        }
        return Optional.ofNullable(preparePositions.remove(xid));
    }

    private void extendSearch(BinlogPosition from) {
        Map<Xid, BinlogPosition> prepared = new HashMap<>();
        Set<Xid> ended = new HashSet<>();
        try (Cursor cursor = new Cursor(from)) {
            BinlogPosition transactionStart = from;
            Xid openXid = null;
            for (BinlogEvent event = cursor.readEvent();
                    !event.getEndPosition().isAfter(searchedFrom);
                    event = cursor.readEvent()) {
                if (event.getKind() == BinlogEvent.Kind.START) {
                    transactionStart = event.getEndPosition();
                    openXid = null;
                } else if (event.isStatement("XA START ")) {
                    openXid = event.parseXid();
                } else if (event.getKind() == BinlogEvent.Kind.XA_PREPARE && openXid != null) {
                    prepared.put(openXid, transactionStart);
                } else if ((event.isStatement("XA COMMIT ") || event.isStatement("XA ROLLBACK "))
                        && prepared.remove(event.parseXid()) == null) {
                    ended.add(event.parseXid());
                }
            }
        }
        prepared.keySet().removeAll(endedXids);
        prepared.forEach(preparePositions::putIfAbsent);
        endedXids.addAll(ended);
        searchedFrom = from;
    }

    /** Passes to {@code consumer} the events of the branch at {@code start}, except the one that prepares or commits it. */
    void readBranch(BinlogPosition start, Consumer<BinlogEvent> consumer) {
        try (Cursor cursor = new Cursor(start)) {
            for (BinlogEvent event = cursor.readEvent();
                    event.getKind() != BinlogEvent.Kind.XA_PREPARE && event.getKind() != BinlogEvent.Kind.COMMIT;
                    event = cursor.readEvent()) {
                if (event.getKind() != BinlogEvent.Kind.OTHER) {
                    consumer.accept(event);
                }
            }
        }
    }

    private final class Cursor implements AutoCloseable {
        private final EventQueue<BinlogEvent> events = new EventQueue<>(BinlogEvent::size);
        private final BinlogPosition start;
        private final BinlogReader reader;

        Cursor(BinlogPosition start) {
            this.start = start;
            this.reader = readerFactory.apply(List.of(new BinlogReader.Subscription(
                    start.canStartStream() ? start : BinlogPosition.startOf(start.file()), events)));
        }

        BinlogEvent readEvent() {
            try {
                while (true) {
                    BinlogEvent event = events.poll(POLL_NANOS);
                    if (event != null && event.getEndPosition().isAfter(start)) {
                        return event;
                    }
                }
            } catch (InterruptedException e) {
                throw new CancellationException();
            }
        }

        @Override
        public void close() {
            events.close();
            reader.close();
        }
    }
}
