package io.ringshift.migrator;

import io.ringshift.connectors.mysql.binlog.UnrecoverableBinlogException;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.job.SchemaCache;
import io.ringshift.migrator.quarantine.RowRescue;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.migrator.stream.RebalanceStreamCoordinator;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.Retry;
import io.ringshift.replication.Throttler;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Preserves the rows that exist only in the copies that a clean-up or an abort is about to delete. */
record CleanupRescue(
        RingStore store,
        RebalanceOwnership ownership,
        SchemaCache schemas,
        Throttler throttler,
        Consumer<String> notices) {

    /** Compares each copy with its owner. Safe to repeat after part of the copies has been deleted. */
    void preserveCopies() {
        Topology topology = ownership.getTopology();
        try (RowRescue rescue = RowRescue.forJob(store, ownership, notices)) {
            List<Shard> emptied = ownership.getShardNames().stream()
                    .map(topology::getShard)
                    .filter(shard -> UnownedRowPurger.losesAllTables(topology, shard))
                    .toList();
            // First, because the outbox stops updating these broadcast copies when the clean-up begins.
            ParallelTasks.forEach(emptied, shard -> {
                if (!ownership.getJob().newShards().contains(shard.name())) {
                    rescue.preserveCopy(
                            ReplicationStream.broadcastOnly(topology.getHomeShard(), shard),
                            table -> true,
                            () -> {},
                            keys -> {});
                }
            });
            if (topology.getSwitchedMoves().isEmpty()) {
                // An abort during the snapshot finds the checkpoints at the job's start.
                RebalanceStreamCoordinator.skipSnapshotWrites(ownership, listLiveStreams()::contains);
            }
            scanBinlogs();
            List<ReplicationStream> copies = ownership.getStreams().stream()
                    .filter(stream ->
                            ownership.getShardNames().contains(stream.to().name()))
                    .filter(stream ->
                            !stream.slots().isEmpty() || (stream.broadcast() && emptied.contains(stream.to())))
                    .toList();
            try (LazyStreams streams = new LazyStreams(listLiveStreams())) {
                // Dropping a shard's tables is not throttled, so that an abort works while replicas lag.
                ParallelTasks.forEach(
                        copies,
                        stream -> rescue.preserveCopy(stream, table -> true, () -> streams.catchUp(stream), keys -> {
                            if (!emptied.contains(stream.to())) {
                                throttler.waitUntilUnthrottled();
                            }
                            if (!keys.isEmpty()) {
                                // Only the copy's binlog identifies an external insert.
                                streams.catchUpExternalWrites(stream.to());
                            }
                        }));
            }
            for (Shard shard : emptied) {
                rescue.moveMisplaced(
                        shard,
                        ownership.getJob().getSlotsOf(shard.name()),
                        table -> topology.findTable(table).isPresent());
            }
        }
    }

    /** Quarantines the external writes that the copies' binlogs have had since they were last read. */
    void scanBinlogs() {
        List<ReplicationStream> liveStreams = listLiveStreams();
        RebalanceStreamCoordinator.scanForExternalWrites(
                ownership,
                schemas,
                stream -> liveStreams.contains(stream)
                        && stream.slots().isEmpty()
                        && !stream.jobSlots().isEmpty());
    }

    /** Excludes a shard that is unreachable, whose tables an earlier attempt has dropped, or that never got them all. */
    private List<ReplicationStream> listLiveStreams() {
        Topology topology = ownership.getTopology();
        Set<String> complete = ownership.getShardNames().stream()
                .filter(name -> {
                    Shard shard = topology.getShard(name);
                    DatabaseSchema schema = Retry.get(() -> ownership.call(shard, DatabaseSchema::read));
                    return ReplicatedTable.findExisting(topology, shard, schema).size()
                            == topology.getRingTables().size();
                })
                .collect(Collectors.toSet());
        return ownership.getStreams().stream()
                .filter(stream -> complete.contains(stream.from().name())
                        && complete.contains(stream.to().name()))
                .toList();
    }

    /** Starts replication only once a row differs, and lets the comparison continue without it if it fails. */
    private final class LazyStreams implements AutoCloseable {
        private final List<ReplicationStream> liveStreams;
        private @Nullable RebalanceStreamCoordinator streams;
        private boolean failed;

        LazyStreams(List<ReplicationStream> liveStreams) {
            this.liveStreams = liveStreams;
        }

        void catchUp(ReplicationStream stream) {
            if (liveStreams.contains(stream)) {
                runUnlessFailed(started -> started.catchUp(stream));
            }
        }

        /** Waits until the external writes that {@code shard} had committed are in the quarantine. */
        synchronized void catchUpExternalWrites(Shard shard) {
            runUnlessFailed(started -> started.catchUpExternalWrites(shard));
            RebalanceStreamCoordinator.scanForExternalWrites(
                    ownership,
                    schemas,
                    each -> liveStreams.contains(each)
                            && each.from().name().equals(shard.name())
                            && each.hasCopiesOnSource()
                            && (failed || each.isIdle()));
        }

        private synchronized void runUnlessFailed(Consumer<RebalanceStreamCoordinator> work) {
            if (failed) {
                return;
            }
            try {
                if (streams == null) {
                    streams = RebalanceStreamCoordinator.start(
                            ownership, schemas, each -> liveStreams.contains(each) && !each.isIdle(), rows -> {});
                }
                work.accept(streams);
            } catch (UnrecoverableBinlogException | RingshiftException | MysqlException e) {
                if (e instanceof MysqlException mysql
                        ? mysql.is(ErrorCategory.CONNECTION)
                        : e instanceof RingshiftException error
                                && error.kind() == RingshiftException.Kind.INTERRUPTED) {
                    throw e;
                }
                failed = true;
                notices.accept("Replication to the copies failed, so stale rows are quarantined too. Cause: "
                        + e.getMessage());
            }
        }

        @Override
        public synchronized void close() {
            if (streams != null) {
                streams.closeAndAwait();
            }
        }
    }
}
