package io.ringshift.admin.table;

import com.google.common.collect.Maps;
import com.google.common.math.LongMath;
import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.FreezeAttempt;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.idgen.IdTags;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;

/**
 * Makes the physical names of tables equal to their logical names after {@link TopologyBuilder#swapNames}, while applications run.
 *
 * <ol>
 *   <li>Create a marker table on every shard.
 *   <li>Freeze all slots, and wait until no client has work open.
 *   <li>Acquire every shard's rename lock.
 *   <li>Store the rename in the frozen topology by compare-and-set, and on the shards.
 *   <li>On each shard, rename the tables and the marker in one statement.
 *   <li>Commit: remove the stored names and the freeze from the topology, and raise the ID floors.
 *   <li>Drop the markers.
 * </ol>
 *
 * <p>If the process is killed between steps 4 and 6, clients lift the freeze and read each shard's marker (see {@code
 * RenameResolver}). Another run resumes with the shards that have not been renamed.
 */
public record PhysicalRename(RingStore store, AdminConnectionPool adminPool) {
    private static final int MAX_ATTEMPTS = 3;
    private static final long RETRY_DELAY_MILLIS = 500;

    /**
     * Returns the next rename that {@code tables} need: the pending one, or else one for those of them that have a
     * stored name, together with the tables that they have swapped names with.
     */
    public static Optional<TableRename> planRename(Topology topology, Collection<String> tables) {
        if (topology.getPendingRename() != null) {
            return Optional.of(topology.getPendingRename());
        }
        Set<String> names = new HashSet<>();
        for (String table : tables) {
            for (String name = table; names.add(name); ) {
                name = topology.getStoredName(name);
            }
        }
        Map<String, String> storedNames = Maps.filterKeys(topology.getStoredNames(), names::contains);
        return storedNames.isEmpty()
                ? Optional.empty()
                : Optional.of(new TableRename(topology.getLayoutEpoch(), storedNames));
    }

    /**
     * Runs steps 1 to 6. Call {@link TableSwapValidator#requireRenamable} before, and {@link #dropMarkers} after.
     *
     * @param topology the one that {@code rename} was planned for
     * @param freezeTimeout how long one attempt may buffer the clients' statements
     * @return how long clients were frozen
     */
    public Duration renameTables(Topology topology, TableRename rename, Duration freezeTimeout) {
        RenameChange change = new RenameChange(topology, rename, freezeTimeout);
        for (int attempt = 1; ; attempt++) {
            try {
                change.runAttempt();
                return change.totalFreezeTime;
            } catch (MysqlException e) {
                if (attempt == MAX_ATTEMPTS || !(e.is(ErrorCategory.CONTENTION) || e.is(ErrorCategory.CONNECTION))) {
                    throw RingshiftException.failed(
                            ErrorCode.SCHEMA_CHANGE_PENDING,
                            formatHeadline(rename) + ". " + e.getMessageWithoutRemedy()
                                    + " Applications on the driver continue. Run 'table align-names' to finish.",
                            e);
                }
                ParallelTasks.sleep(RETRY_DELAY_MILLIS);
            }
        }
    }

    static String formatHeadline(TableRename rename) {
        return "Cannot rename the tables "
                + String.join(", ", rename.storedNames().keySet()) + " on the shards";
    }

    /** The serving shards, and any other that still has a part of a table that is no longer registered. */
    private List<Shard> findShards(Topology topology, TableRename rename) {
        List<Shard> servingShards = topology.getServingShards();
        boolean allRegistered = rename.storedNames().keySet().stream()
                .allMatch(name -> topology.findRegisteredTable(name).isPresent());
        return topology.getShards().stream()
                .filter(shard -> servingShards.contains(shard) || (!allRegistered && hasAnyTable(shard, rename)))
                .toList();
    }

    private boolean hasAnyTable(Shard shard, TableRename rename) {
        try (AdminConnection session = adminPool.openServer(shard)) {
            return rename.getNewNames(shard).keySet().stream()
                    .anyMatch(table -> RenameSession.hasTable(session, shard, table));
        }
    }

    private final class RenameChange implements QuiescedTopologyChange.Change {
        private final Topology topology;
        private final TableRename rename;
        private final Duration freezeTimeout;
        private final List<RenameSession> sessions = new CopyOnWriteArrayList<>();
        private final Map<String, Long> idFloors = new HashMap<>();
        private Duration totalFreezeTime = Duration.ZERO;

        RenameChange(Topology topology, TableRename rename, Duration freezeTimeout) {
            this.topology = topology;
            this.rename = rename;
            this.freezeTimeout = freezeTimeout;
        }

        void runAttempt() {
            try {
                ParallelTasks.runAllToCompletion(
                        findShards(topology, rename).stream()
                                .collect(Collectors.groupingBy(
                                        shard -> MysqlUrl.parse(shard.url()).withoutDatabase()))
                                .values(),
                        shards -> sessions.add(new RenameSession(adminPool, shards, rename)));
                ParallelTasks.runAllToCompletion(sessions, RenameSession::createMarkers);
                new QuiescedTopologyChange(store, adminPool)
                        .publish(topology, freezeTimeout, formatHeadline(rename), this);
            } finally {
                sessions.forEach(RenameSession::close);
                sessions.clear();
                idFloors.clear();
            }
        }

        @Override
        public boolean isAppliedIn(Topology current) {
            return rename.isCompleteIn(current);
        }

        @Override
        public boolean isPartlyAppliedIn(Topology current) {
            return rename.equals(current.getPendingRename());
        }

        @Override
        public void requireApplicable(Topology current) {
            TableSwapValidator.requireRenamable(current, rename);
        }

        @Override
        public void runWhileFrozen(FreezeAttempt freezeAttempt) {
            // The locks come before the compare-and-set: a client that sees the freeze lifted then also sees them held.
            ParallelTasks.runAllToCompletion(sessions, session -> session.acquireLocks(topology, freezeTimeout));
            Optional<Topology> published = freezeAttempt.amendTopology(draft -> draft.beginRename(rename));
            if (published.isPresent()) {
                // 'cluster recover' must find the rename on any shard from which it rebuilds the topology.
                adminPool.runInParallel(
                        published.get().getServingShards(),
                        (session, shard) -> ShardTopologyTable.storeIfNewer(session, shard.name(), published.get()));
                ParallelTasks.runAllToCompletion(sessions, RenameSession::renameTables);
                readIdFloors(published.get());
            }
        }

        /** A table's ID tag follows its physical name, so its next IDs must start above all that its old tag reserved. */
        private void readIdFloors(Topology current) {
            IdTags tags = new IdTags(store);
            rename.storedNames().keySet().stream()
                    .flatMap(name -> current.findRegisteredTable(name).stream())
                    .forEach(table -> tags.find(table.getIdTag())
                            .ifPresent(tag -> idFloors.put(
                                    table.name(),
                                    LongMath.saturatedAdd(tag.type().getHighestId(tag.reserved()), 1))));
        }

        @Override
        public void undoAbortedAttempt() {
            ParallelTasks.runAllToCompletion(sessions, RenameSession::releaseLocks);
        }

        @Override
        public void apply(TopologyBuilder draft) {
            idFloors.forEach(draft::raiseFloor);
            draft.completeRename(rename);
        }

        @Override
        public void recordFreezeTime(Duration freezeTime) {
            totalFreezeTime = totalFreezeTime.plus(freezeTime);
        }
    }

    /** Drops the marker tables of the renames that have ended. */
    public void dropMarkers() {
        Topology topology = store.read();
        if (topology.getPendingRename() != null) {
            return;
        }
        // No client may still route by a topology in which the rename is pending.
        new TopologyPublisher(store, adminPool).propagateAndAwait(topology);
        ParallelTasks.forEach(topology.getShards(), shard -> {
            try {
                adminPool.run(shard, session -> dropMarkers(session, topology.getLayoutEpoch()));
            } catch (MysqlException e) {
                // A shard that is not serving need not have a database, or be reachable.
                if (topology.getServingShards().contains(shard)) {
                    throw e;
                }
            }
        });
    }

    /** A marker whose id is {@code layoutEpoch} or higher may belong to a rename that another process is starting. */
    private static void dropMarkers(AdminConnection session, long layoutEpoch) {
        session.queryList(
                        "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"
                                + " AND LOCATE(?, table_name) = 1"
                                + " AND CAST(SUBSTRING_INDEX(SUBSTRING(table_name, ?), '_', 1) AS UNSIGNED) < ?",
                        row -> row.getString(1),
                        TableRename.MARKER_PREFIX,
                        TableRename.MARKER_PREFIX.length() + 1,
                        layoutEpoch)
                .forEach(marker -> session.update("DROP /* ringshift */ TABLE IF EXISTS " + SqlQuoting.quote(marker)));
    }
}
