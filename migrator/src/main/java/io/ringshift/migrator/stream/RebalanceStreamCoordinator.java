package io.ringshift.migrator.stream;

import com.google.common.collect.Lists;
import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.BinlogStreamer;
import io.ringshift.connectors.mysql.binlog.SharedBinlog;
import io.ringshift.connectors.mysql.binlog.UnrecoverableBinlogException;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.job.SchemaCache;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.StreamCoordinator;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The binlog streamers of one rebalance: one for each source shard, with one binlog connection for each server. */
public final class RebalanceStreamCoordinator extends StreamCoordinator<BinlogStreamer> {
    private final RebalanceOwnership ownership;
    private final List<TargetApplier> appliers = new ArrayList<>();

    private RebalanceStreamCoordinator(RebalanceOwnership ownership) {
        this.ownership = ownership;
    }

    /**
     * Stores a start position for each stream that has none. Must run before any row is copied. A reverse stream needs
     * one too, to find the external writes to its source during the snapshot.
     */
    public static void storeStartPositions(RebalanceOwnership ownership) {
        restart(ownership, stream -> StreamCheckpoint.load(ownership, stream).isEmpty());
    }

    /**
     * Moves the selected streams to the current binlog position. Unless they are idle, only a full repair recovers the
     * skipped changes.
     */
    public static void restart(RebalanceOwnership ownership, Predicate<ReplicationStream> streamFilter) {
        Map<Shard, List<ReplicationStream>> streamsBySource =
                ownership.getStreams().stream().collect(Collectors.groupingBy(ReplicationStream::from));
        ParallelTasks.forEach(streamsBySource.entrySet(), entry -> {
            Shard source = entry.getKey();
            List<ReplicationStream> selected =
                    entry.getValue().stream().filter(streamFilter).toList();
            if (selected.isEmpty()) {
                return;
            }
            BinlogOffset start = RegistrationHistory.beginInterval(
                    ownership, source, selected.equals(entry.getValue()), () -> captureStart(ownership, source));
            ParallelTasks.forEach(
                    selected,
                    stream -> StreamCheckpoint.load(ownership, stream)
                            .map(old -> old.withOffset(start))
                            .orElse(new StreamCheckpoint(start, null, null))
                            .commit(ownership, stream));
        });
    }

    /**
     * Runs {@code snapshot} while scanning the binlogs of the targets that serve slots. {@link #skipSnapshotWrites} cannot
     * skip those, because only a row image distinguishes an application's write from a write to a copy. If this scan
     * fails, the next one resumes at its checkpoint and reports the error.
     */
    public static void runWithConcurrentScan(RebalanceOwnership ownership, SchemaCache schemas, Runnable snapshot) {
        Predicate<ReplicationStream> fromServingTarget =
                stream -> !stream.forward() && !stream.from().slots().isEmpty();
        RebalanceStreamCoordinator streams;
        try {
            streams = open(ownership, schemas, fromServingTarget, rows -> {}, true);
        } catch (UnrecoverableBinlogException | MysqlException scanError) {
            snapshot.run();
            return;
        }
        try (streams) {
            snapshot.run();
            try {
                streams.appliers.forEach(applier -> streams.storeAppliedPosition(applier.getReplicationStream()));
            } catch (UnrecoverableBinlogException | RingshiftException | MysqlException scanError) {
                // The stored checkpoint is still valid.
            }
            streams.closeAndAwait();
        }
    }

    /**
     * Moves the selected idle reverse streams past the snapshot's own writes, so that no scan has to read them, unless
     * another session has written to the target's tables meanwhile.
     */
    public static void skipSnapshotWrites(RebalanceOwnership ownership, Predicate<ReplicationStream> streamFilter) {
        Map<Shard, List<ReplicationStream>> streamsBySource = ownership.getStreams().stream()
                .filter(streamFilter.and(stream -> !stream.forward()
                        && stream.isIdle()
                        && StreamCheckpoint.load(ownership, stream).isPresent()))
                .collect(Collectors.groupingBy(ReplicationStream::from));
        ParallelTasks.forEach(streamsBySource.entrySet(), entry -> {
            Shard source = entry.getKey();
            List<String> tables = ownership.getTopology().getRingTables().stream()
                    .map(table -> source.getPhysicalName(table.name()))
                    .toList();
            BinlogOffset end =
                    RegistrationHistory.beginInterval(ownership, source, false, () -> captureStart(ownership, source));
            Map<BinlogOffset, Boolean> isSkippableByStart = new HashMap<>();
            for (ReplicationStream stream : entry.getValue()) {
                StreamCheckpoint checkpoint =
                        StreamCheckpoint.load(ownership, stream).orElseThrow();
                if (isSkippableByStart.computeIfAbsent(
                        checkpoint.offset(),
                        start -> start.serverUuid().equals(end.serverUuid())
                                && ownership.call(
                                        source,
                                        session -> BinlogSummary.hasOnlyRebalanceWrites(
                                                session, tables, start.position(), end.position())))) {
                    checkpoint.withOffset(end).commit(ownership, stream);
                }
            }
        });
    }

    private static BinlogOffset captureStart(RebalanceOwnership ownership, Shard source) {
        return ownership.call(source, session -> BinlogOffset.captureCurrent(session, source.name()));
    }

    /** Starts the selected replication streams from their checkpoints. */
    public static RebalanceStreamCoordinator start(
            RebalanceOwnership ownership,
            SchemaCache schemas,
            Predicate<ReplicationStream> streamFilter,
            LongConsumer rowsApplied) {
        Predicate<ReplicationStream> idleReverse = streamFilter.and(stream -> !stream.forward() && stream.isIdle());
        // Reverse replication starts here for slots that have not switched yet. What the binlog has up to here matters
        // only for external writes to the copies.
        Set<ReplicationStream> scanned = scanForExternalWrites(ownership, schemas, idleReverse);
        restart(ownership, idleReverse.and(stream -> !scanned.contains(stream)));
        return open(ownership, schemas, streamFilter, rowsApplied, false);
    }

    /**
     * Reads the binlogs of the selected streams up to the current position, which quarantines external writes to the
     * copies on their sources. Events that cannot be replicated are skipped, so a stream that is not idle needs a full
     * repair afterwards. Returns the streams whose binlog was readable; a row comparison covers the others.
     */
    public static Set<ReplicationStream> scanForExternalWrites(
            RebalanceOwnership ownership, SchemaCache schemas, Predicate<ReplicationStream> streamFilter) {
        Map<MysqlUrl, List<ReplicationStream>> streamsByServer = ownership.getStreams().stream()
                .filter(streamFilter.and(
                        stream -> StreamCheckpoint.load(ownership, stream).isPresent()))
                .collect(Collectors.groupingBy(stream -> getServer(stream.from())));
        Set<ReplicationStream> scanned = ConcurrentHashMap.newKeySet();
        ParallelTasks.forEach(streamsByServer.values(), replicationStreams -> {
            try (RebalanceStreamCoordinator streams =
                    open(ownership, schemas, replicationStreams::contains, rows -> {}, true)) {
                streams.catchUp();
                replicationStreams.forEach(streams::storeAppliedPosition);
                streams.closeAndAwait();
                scanned.addAll(replicationStreams);
            } catch (UnrecoverableBinlogException binlogError) {
                // The writes before the error are already quarantined.
            }
        });
        return scanned;
    }

    private static MysqlUrl getServer(Shard shard) {
        return MysqlUrl.parse(shard.url()).withoutDatabase();
    }

    /** Advances the checkpoint also if no row has changed, so that the next streamer starts after the skipped events. */
    private void storeAppliedPosition(ReplicationStream stream) {
        BinlogStreamer streamer = getStreamer(stream);
        runWhilePaused(streamer, () -> {
            streamer.flushPaused();
            getApplier(stream).flush(streamer.getBoundaryOffset());
        });
    }

    /** Closes the streams, and waits for a batch that is committing: it holds the lock on its checkpoint's row. */
    public void closeAndAwait() {
        close();
        appliers.forEach(applier -> applier.getStoredCheckpoint().commit(ownership, applier.getReplicationStream()));
    }

    private static RebalanceStreamCoordinator open(
            RebalanceOwnership ownership,
            SchemaCache schemas,
            Predicate<ReplicationStream> streamFilter,
            LongConsumer rowsApplied,
            boolean skipsGaps) {
        RebalanceStreamCoordinator streams = new RebalanceStreamCoordinator(ownership);
        try {
            streams.createAppliers(schemas, streamFilter);
            Map<Shard, List<TargetApplier>> appliersBySource = streams.appliers.stream()
                    .collect(Collectors.groupingBy(
                            applier -> applier.getReplicationStream().from()));
            Map<MysqlUrl, List<Shard>> sourcesByServer = appliersBySource.keySet().stream()
                    .collect(Collectors.groupingBy(RebalanceStreamCoordinator::getServer));
            for (List<Shard> sources : sourcesByServer.values()) {
                SharedBinlog binlog = new SharedBinlog(sources.size());
                for (Shard source : sources) {
                    List<TargetApplier> appliers = Objects.requireNonNull(appliersBySource.get(source));
                    // Each applier skips the events before its own checkpoint.
                    List<BinlogOffset> starts = Lists.transform(
                            appliers, applier -> applier.getStoredCheckpoint().offset());
                    ownership.run(source, session -> starts.forEach(start -> start.requireSameServer(session)));
                    BinlogOffset oldest = Collections.min(starts, Comparator.comparing(BinlogOffset::position));
                    var handler = new FanOutChangeHandler(ownership, schemas, source, appliers, rowsApplied, skipsGaps);
                    streams.streams.put(
                            source.name(),
                            new BinlogStreamer(ownership.getConnectionPool(), source, oldest, handler, binlog));
                }
            }
            return streams;
        } catch (RuntimeException e) {
            streams.close();
            throw e;
        }
    }

    private void createAppliers(SchemaCache schemas, Predicate<ReplicationStream> streamFilter) {
        for (ReplicationStream stream :
                ownership.getStreams().stream().filter(streamFilter).toList()) {
            String from = stream.from().name();
            String to = stream.to().name();
            StreamCheckpoint checkpoint = StreamCheckpoint.load(ownership, stream)
                    .orElseThrow(() -> new UnrecoverableBinlogException(
                            "Shard " + to + " has no replication checkpoint for source shard " + from + "."));
            TargetApplier applier = new TargetApplier(ownership, stream, schemas.getTables(stream.from()), checkpoint);
            for (TargetApplier other : appliers) {
                if (other.getReplicationStream().forward() != stream.forward()
                        && other.getReplicationStream().connects(to, from)) {
                    applier.pairWith(other);
                    other.pairWith(applier);
                }
            }
            appliers.add(applier);
        }
    }

    public void catchUp(ReplicationStream stream) {
        catchUpStream(getStreamer(stream));
    }

    /** Waits until the external writes that {@code shard} had committed are in the quarantine. */
    public void catchUpExternalWrites(Shard shard) {
        getStreams(List.of(shard.name())).forEach(this::catchUpStream);
    }

    /** Fails if one of {@code shards} is no longer the server whose binlog was read, or is read-only. */
    public void requireSameServers(Collection<String> shards) {
        ParallelTasks.forEach(
                getStreams(shards),
                streamer -> ownership.run(streamer.getSource(), session -> {
                    streamer.requireSameServer(session);
                    ShardIdentityValidator.requireWritable(session);
                }));
    }

    /**
     * Runs {@code decision}, which may change slot ownership, while no event is applied, and then updates the streams
     * to match. Returns false without running it if {@code deadlineNanos} passes first.
     */
    public boolean decideWhilePaused(long deadlineNanos, BooleanSupplier decision) {
        return callWhilePaused(streams.values(), deadlineNanos, () -> {
            try {
                streams.values().forEach(BinlogStreamer::flushPaused);
                boolean result = decision.getAsBoolean();
                for (ReplicationStream stream : ownership.getStreams()) {
                    appliers.stream()
                            .filter(applier -> belongsTo(applier, stream))
                            .forEach(applier -> applier.setReplicationStream(stream));
                }
                return result;
            } catch (RuntimeException e) {
                // Slot ownership is now unknown, so nothing more may be applied in either direction.
                close();
                throw e;
            }
        });
    }

    /** Copies {@code keys} again from their owner, serialized with the streamer's batches. */
    public void repair(ReplicationStream stream, ReplicatedTable table, Collection<RowKey> keys) {
        runWhilePaused(getStreamer(stream), () -> getApplier(stream).repair(table, keys));
    }

    /** Describes an external writer detected on one of {@code shards}, if any. */
    public Optional<String> findExternalWriter(Collection<String> shards) {
        return findFirst(applier ->
                shards.contains(applier.getReplicationStream().from().name()) ? applier.getExternalWriter() : null);
    }

    /** Describes a write to a slot's previous owner after its cutover, if any. */
    public Optional<String> findWriteToOldOwner() {
        return findFirst(TargetApplier::getOldOwnerWrite);
    }

    private Optional<String> findFirst(Function<TargetApplier, @Nullable String> extractor) {
        return appliers.stream().map(extractor).filter(Objects::nonNull).findFirst();
    }

    /** Clears the external writers detected so far, after the operator has confirmed that they have stopped. */
    public void clearExternalWriters() {
        streams.forEach((shard, streamer) -> runWhilePaused(streamer, () -> {
            appliers.stream()
                    .filter(applier ->
                            applier.getReplicationStream().from().name().equals(shard))
                    .forEach(applier -> applier.setExternalWriter(null));
            streamer.flushPaused();
        }));
    }

    /** Passes to {@code listener} the keys of each later write to a copy, once it has committed. */
    public void setChangeListener(ReplicationStream.KeyConsumer listener) {
        appliers.forEach(applier -> applier.setChangeListener(listener));
    }

    private BinlogStreamer getStreamer(ReplicationStream stream) {
        return Objects.requireNonNull(streams.get(stream.from().name()));
    }

    private TargetApplier getApplier(ReplicationStream stream) {
        return appliers.stream()
                .filter(applier -> belongsTo(applier, stream))
                .findFirst()
                .orElseThrow();
    }

    private static boolean belongsTo(TargetApplier applier, ReplicationStream stream) {
        return applier.getReplicationStream()
                .connects(stream.from().name(), stream.to().name());
    }
}
