package io.ringshift.connectors.mysql.binlog;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.Retry;
import io.ringshift.replication.ChangeStream;
import io.ringshift.replication.EventQueue;
import io.ringshift.replication.LagTracker;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.util.List;

/** The {@link ChangeStream} of one MySQL database. A {@link BinlogEventHandler} batches and applies its row events. */
public final class BinlogStreamer extends ChangeStream<BinlogEvent, BinlogPosition> {
    private final AdminConnectionPool adminPool;
    private final Shard source;
    private final BinlogOffset start;
    private final SourceServerInfo server;
    private final BinlogEventHandler handler;
    private final TransactionAssembler assembler;
    private final XaBranchBuffer branches;
    private final GtidTracker gtids;
    private final SharedBinlog binlog;

    public BinlogStreamer(
            AdminConnectionPool adminPool,
            Shard source,
            BinlogOffset start,
            BinlogEventHandler handler,
            SharedBinlog binlog) {
        super(
                start.position(),
                new EventQueue<>(BinlogEvent::size),
                adminPool.call(
                        source,
                        session -> new LagTracker(session.queryLong("SELECT UNIX_TIMESTAMP(NOW(6)) * 1000000"))));
        this.adminPool = adminPool;
        this.source = source;
        this.start = start;
        this.handler = handler;
        this.binlog = binlog;
        adminPool.run(source, start::requireSameServer);
        this.server = adminPool.call(source, SourceServerInfo::read);
        this.gtids = adminPool.call(source, session -> GtidTracker.start(session, source.name(), start));
        this.assembler = new TransactionAssembler(server, start.position(), gtids, handler);
        BinlogHistory history = new BinlogHistory(
                start, () -> Retry.get(() -> adminPool.call(source, BinlogPosition::listFileStarts)), subscriptions -> {
                    requireBinlogContinuity();
                    return openReader(subscriptions);
                });
        this.branches = new XaBranchBuffer(server, assembler, handler, history, this::flushIfFull);
        binlog.subscribe(new BinlogReader.Subscription(start.position(), events), this::openReader);
        startThread();
    }

    private BinlogReader openReader(List<BinlogReader.Subscription> subscriptions) {
        return new BinlogReader(
                server.serverLabel(),
                MysqlUrl.parse(source.url()),
                adminPool.getCredentials(source),
                subscriptions,
                this::requireBinlogContinuity);
    }

    public Shard getSource() {
        return source;
    }

    /** Returns the offset of the last transaction boundary. Call it on the stream's thread, or while it is paused. */
    public BinlogOffset getBoundaryOffset() {
        return new BinlogOffset(
                start.serverUuid(), getBoundary(), gtids.formatSet(getBoundary()), branches.getOldestPrepare());
    }

    @Override
    protected BinlogPosition getBoundary() {
        return assembler.getBoundary();
    }

    @Override
    protected void acceptEvent(BinlogEvent event) {
        if (event.getKind() == BinlogEvent.Kind.START) {
            lagTracker.recordTransaction(event.getCommitEpochMicros());
        } else {
            lagTracker.recordEvent(event.isHeartbeat());
        }
        branches.accept(event);
    }

    @Override
    protected long getPendingBytes() {
        return handler.getPendingBytes();
    }

    @Override
    protected void applyPending() {
        handler.flush(getBoundaryOffset());
        lagTracker.recordFlush(assembler.isOpen());
    }

    @Override
    protected BinlogPosition readEndPosition(boolean commitMarker, BinlogPosition applied) {
        BinlogPosition end = Retry.get(() -> adminPool.call(source, session -> {
            if (commitMarker) {
                JobMetadataTables.commitMarker(session, source.name());
            }
            requireSameServer(session);
            return BinlogPosition.readCurrent(session);
        }));
        if (applied.isAfter(end)) {
            // Every position would count as applied, and nothing would be waited for.
            throw new UnrecoverableBinlogException(
                    server.serverLabel() + " has a binary log that ends at " + end + ", before " + applied
                            + ", which the job has already applied: it was reset, or truncated by a crash.");
        }
        return end;
    }

    @Override
    protected RuntimeException handleFailure(Throwable error) {
        if (error instanceof UnrecoverableBinlogException) {
            handler.onUnrecoverableError();
        }
        return error instanceof RuntimeException exception
                ? exception
                : RingshiftException.failed(
                        ErrorCode.LIMIT_EXCEEDED,
                        server.serverLabel()
                                + ": binlog streaming ran out of memory. Increase the heap to at least four times "
                                + "the size of the largest row.",
                        error);
    }

    public void requireSameServer(AdminConnection session) {
        start.requireSameServer(session);
    }

    /**
     * Uses a new connection, since a pooled one may still be connected to the server that the address resolved to
     * before a failover.
     */
    private void requireBinlogContinuity() {
        Retry.run(() -> {
            try (AdminConnection session = adminPool.openServer(source)) {
                requireSameServer(session);
                server.requireNotRestarted(session);
            }
        });
    }

    @Override
    protected void stopReading() {
        binlog.unsubscribe(events);
    }

    @Override
    public void close() {
        handler.close();
        super.close();
    }
}
