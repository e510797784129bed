package io.ringshift.connectors.mysql.binlog;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Moves the events of each XA branch from its prepare, where the binlog has them, to its commit. The
 * {@link TransactionAssembler} thus sees an ordinary transaction, all of whose events end where the commit does, and
 * checkpoints need no special case.
 *
 * <ol>
 *   <li>From {@code XA START} on, buffer the events that can affect the job's tables. If the buffer is full, keep only the
 *       branch's position.
 *   <li>At {@code XA ROLLBACK}, discard the branch.
 *   <li>At {@code XA COMMIT}, with or without {@code ONE PHASE}, pass its events on: from the buffer, or else from the
 *       {@link BinlogHistory}.
 *   <li>A branch that is unknown at its commit was prepared before the stream's start, so search the history for it.
 * </ol>
 *
 * <p>A prepared branch keeps its locks, so its tables have the same columns at its commit as at its prepare.
 */
final class XaBranchBuffer {
    private static final long CAPACITY_BYTES = 8 << 20;
    private static final int BYTES_PER_EVENT = 128;

    private final SourceServerInfo server;
    private final TransactionAssembler assembler;
    private final BinlogEventHandler handler;
    private final BinlogHistory history;
    private final Runnable flushIfFull;

    /** In binlog order. */
    private final Map<Xid, Branch> preparedBranches = new LinkedHashMap<>();

    /** The tables of {@link #openBranch} that the job does not replicate. */
    private final Set<Long> ignoredTableIds = new HashSet<>();

    private @Nullable Branch openBranch;
    private BinlogPosition transactionStart;
    private long bufferedBytes;

    private static final class Branch {
        final Xid xid;
        final BinlogPosition start;

        /** Null if the events must be read again. */
        @Nullable
        List<BinlogEvent> events;

        long bytes;

        Branch(Xid xid, BinlogPosition start, @Nullable List<BinlogEvent> events) {
            this.xid = xid;
            this.start = start;
            this.events = events;
        }
    }

    /** {@code flushIfFull} runs between the events of a committed branch, which may be larger than a batch. */
    XaBranchBuffer(
            SourceServerInfo server,
            TransactionAssembler assembler,
            BinlogEventHandler handler,
            BinlogHistory history,
            Runnable flushIfFull) {
        this.server = server;
        this.assembler = assembler;
        this.handler = handler;
        this.history = history;
        this.flushIfFull = flushIfFull;
        this.transactionStart = assembler.getBoundary();
    }

    /** Returns the position of the oldest branch that the stream has seen prepared, and not ended. */
    @Nullable
    BinlogPosition getOldestPrepare() {
        return preparedBranches.isEmpty()
                ? null
                : preparedBranches.values().iterator().next().start;
    }

    void accept(BinlogEvent event) {
        BinlogEvent.Kind kind = event.getKind();
        if (kind == BinlogEvent.Kind.START) {
            transactionStart = event.getEndPosition();
            releaseEvents(openBranch);
            openBranch = null;
        } else if (openBranch != null || event.isStatement("XA ")) {
            acceptXaEvent(event);
            return;
        }
        assembler.accept(event);
    }

    private void acceptXaEvent(BinlogEvent event) {
        Branch branch = openBranch;
        if (event.isStatement("XA START ")) {
            ignoredTableIds.clear();
            openBranch = new Branch(event.parseXid(), transactionStart, new ArrayList<>());
            bufferEvent(openBranch, event);
            return;
        }
        if (event.isStatement("XA ROLLBACK ")) {
            releaseEvents(branch != null ? branch : preparedBranches.remove(event.parseXid()));
        } else if (branch == null) {
            if (event.isStatement("XA COMMIT ")) {
                commitPreparedBranch(event.parseXid(), event.getEndPosition());
            }
        } else if (event.getKind() == BinlogEvent.Kind.XA_PREPARE) {
            releaseEvents(preparedBranches.remove(branch.xid));
            preparedBranches.put(branch.xid, branch);
        } else if (event.getKind() == BinlogEvent.Kind.COMMIT) {
            replayBranch(branch, event.getEndPosition());
        } else {
            if (event.getKind() == BinlogEvent.Kind.OTHER || event.getKind() == BinlogEvent.Kind.UNKNOWN) {
                assembler.accept(event);
            } else if (isRelevant(event)) {
                bufferEvent(branch, event);
            }
            return;
        }
        openBranch = null;
        assembler.accept(event);
    }

    private boolean isRelevant(BinlogEvent event) {
        if (event.getKind() == BinlogEvent.Kind.QUERY) {
            return !event.isStatement("XA END ");
        }
        if (event.getKind() == BinlogEvent.Kind.TABLE_MAP && !mapsReplicatedTable(event)) {
            ignoredTableIds.add(event.getTableId());
        }
        return !ignoredTableIds.contains(event.getTableId());
    }

    private boolean mapsReplicatedTable(BinlogEvent event) {
        return event.getKind() == BinlogEvent.Kind.TABLE_MAP
                && assembler.findReplicatedTable(new TableMapEvent(server.serverLabel(), event)) != null;
    }

    private void bufferEvent(Branch branch, BinlogEvent event) {
        if (branch.events != null) {
            branch.events.add(event);
            branch.bytes += event.size() + BYTES_PER_EVENT;
            bufferedBytes += event.size() + BYTES_PER_EVENT;
            if (bufferedBytes > CAPACITY_BYTES) {
                releaseEvents(branch);
            }
        }
    }

    private void releaseEvents(@Nullable Branch branch) {
        if (branch != null) {
            bufferedBytes -= branch.bytes;
            branch.bytes = 0;
            branch.events = null;
        }
    }

    private void commitPreparedBranch(Xid xid, BinlogPosition end) {
        Branch branch = Optional.ofNullable(preparedBranches.get(xid))
                .or(() -> history.findPrepare(xid).map(start -> new Branch(xid, start, null)))
                .orElse(null);
        if (branch == null) {
            handler.handleGap(new UnrecoverableBinlogException(server.serverLabel() + " committed the XA transaction "
                    + xid + " at " + end + ", and the binary log that has its rows was purged."));
            return;
        }
        if (!server.logsXaCommitsInOrder() && writesReplicatedTable(branch)) {
            handler.handleGap(new UnrecoverableBinlogException(
                    server.serverLabel() + " committed the prepared XA transaction " + xid + " at " + end
                            + ". Before MySQL 8.0.30, a later change to its rows can be logged before that commit."));
        }
        handler.onBranchCommit(xid, branch.start);
        replayBranch(branch, end);
        // Only now, because a checkpoint within the branch precedes its commit.
        preparedBranches.remove(xid);
    }

    private void replayBranch(Branch branch, BinlogPosition end) {
        Consumer<BinlogEvent> replay = event -> {
            assembler.accept(event.withEndPosition(end));
            flushIfFull.run();
        };
        forEachEvent(branch, replay);
        releaseEvents(branch);
    }

    private boolean writesReplicatedTable(Branch branch) {
        AtomicBoolean found = new AtomicBoolean();
        forEachEvent(branch, event -> found.compareAndSet(false, mapsReplicatedTable(event)));
        return found.get();
    }

    private void forEachEvent(Branch branch, Consumer<BinlogEvent> consumer) {
        if (branch.events == null) {
            history.readBranch(branch.start, consumer);
        } else {
            branch.events.forEach(consumer);
        }
    }
}
