package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.BinlogStreamer;
import io.ringshift.connectors.mysql.binlog.SharedBinlog;
import io.ringshift.connectors.mysql.endpoint.ClusterEndpoint;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.replication.StreamCoordinator;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;

/** Runs one binlog streamer for each source server of a job. */
public final class SyncStreamCoordinator extends StreamCoordinator<BinlogStreamer> {
    private static final long BARRIER_POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

    final SyncOwnership ownership;
    final MysqlEndpoint source;
    final SinkWriter sinkWriter;
    final boolean skipUnsupportedDdl;
    final LongConsumer rowsApplied;
    private final StartOffsetResolver offsetResolver;
    private final Map<String, ChangeEventEmitter> emitters = new ConcurrentHashMap<>();
    private boolean closed;

    /** With {@code skipUnsupportedDdl}, an unsupported statement is skipped and a full repair is requested. */
    public SyncStreamCoordinator(
            SyncOwnership ownership,
            MysqlEndpoint source,
            SinkWriter sinkWriter,
            boolean skipUnsupportedDdl,
            LongConsumer rowsApplied) {
        this.ownership = ownership;
        this.source = source;
        this.offsetResolver = new StartOffsetResolver(ownership, source, sinkWriter.getMappings());
        this.sinkWriter = sinkWriter;
        this.skipUnsupportedDdl = skipUnsupportedDdl;
        this.rowsApplied = rowsApplied;
    }

    /** Creates equivalent streamers for the other direction of a two-way job. */
    public SyncStreamCoordinator createReverseStreams(MysqlEndpoint other, SinkWriter reverseWriter) {
        return new SyncStreamCoordinator(ownership, other, reverseWriter, skipUnsupportedDdl, rowsApplied);
    }

    /** Starts a streamer for each server that has none. */
    public synchronized void start() {
        if (closed) {
            throw new CancellationException();
        }
        for (SourceOffset offset : offsetResolver.ensureOffsets()) {
            if (!streams.containsKey(offset.server().name())) {
                StartOffsetResolver.StartState start = offsetResolver.resolveStart(offset);
                ChangeEventEmitter emitter = new ChangeEventEmitter(this, start);
                ownership.getState().putOffset(start.offset());
                emitters.put(offset.server().name(), emitter);
                streams.put(
                        offset.server().name(),
                        new BinlogStreamer(
                                source.getAdminPool(),
                                offset.server(),
                                BinlogOffset.from(offset),
                                emitter,
                                new SharedBinlog(1)));
            }
        }
    }

    /** Rethrows any streamer's failure, and starts and stops streamers as a rebalance fills and empties shards. */
    public void refreshStreamers() {
        streams.values().forEach(BinlogStreamer::requireAlive);
        if (source instanceof ClusterEndpoint) {
            start();
            Set<String> serving = source.getServers().stream().map(Shard::name).collect(Collectors.toSet());
            streams.forEach((name, streamer) -> {
                if (!serving.contains(name) && offsetResolver.isDrained(name)) {
                    catchUpStream(streamer);
                    synchronized (this) {
                        streams.remove(name);
                        streamer.close();
                        ownership.getState().removeOffset(name);
                    }
                }
            });
        }
    }

    @Override
    public void catchUp() {
        if (source instanceof ClusterEndpoint) {
            start();
        }
        super.catchUp();
    }

    /** Waits until every other server's changes from before the epoch {@code layoutEpoch} are applied. */
    void waitForOtherStreams(ChangeEventEmitter waiting, long layoutEpoch) {
        start();
        streams.forEach((name, streamer) -> {
            ChangeEventEmitter other = Objects.requireNonNull(emitters.get(name));
            // Two that wait for each other cannot both be behind the other's layout.
            while (!other.equals(waiting)
                    && other.getReachedLayoutEpoch() < layoutEpoch
                    && !catchUp(streamer, System.nanoTime() + BARRIER_POLL_NANOS)) {
                ParallelTasks.throwIfInterrupted();
            }
        });
    }

    @Override
    public synchronized void close() {
        closed = true;
        super.close();
    }
}
