package io.ringshift.migrator.sync;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.connectors.mysql.endpoint.ClusterEndpoint;
import io.ringshift.connectors.mysql.endpoint.FencedMysqlWriter;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.endpoint.WriteBlockingTriggers;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.replication.job.EndpointRole;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;

/**
 * Brings a job's write blocks in line with its direction: the live tables, which rows are replicated from, accept writes, and the
 * retired tables reject them. Every method is idempotent.
 */
record WriteBlocks(SyncSession session, SyncState state) {

    /**
     * Ends a cutover that was interrupted: completes it if the direction was reversed, and otherwise undoes it. Returns
     * how long it had blocked the application's writes.
     */
    Duration recoverCutover() {
        if (!state.isCutoverInProgress()) {
            return Duration.ZERO;
        }
        boolean reversed = state.isDirectionReversed();
        Optional<Duration> liveBlockAge =
                reversed ? Optional.empty() : callOnLiveTables(WriteBlockingTriggers::measureBlockedTime);
        long startNanos = System.nanoTime();
        endCutover();
        String outcome = (reversed ? "Completed" : "Undid") + " an interrupted cutover";
        if (state.getSpec().isWithinCluster()) {
            // Applications on the driver were never blocked.
            session.sendNotice(outcome + ".");
            return Duration.ZERO;
        }
        Duration total;
        try {
            // After endCutover, so that an outage of the retired side does not keep the live tables write-blocked.
            total = (reversed
                            ? callOnRetiredTables(WriteBlockingTriggers::measureBlockedTime)
                            : liveBlockAge.map(age -> age.plusNanos(System.nanoTime() - startNanos)))
                    .orElse(Duration.ZERO);
        } catch (MysqlException e) {
            session.sendNotice(
                    outcome + ". Writes go to " + state.getCurrentDirection().from()
                            + ". The duration of its write block is unknown: " + e.getMessage());
            return Duration.ZERO;
        }
        session.sendNotice(String.format(
                "%s, which had blocked writes for %.1f s. Writes go to %s.",
                outcome, total.toMillis() / 1000.0, state.getCurrentDirection().from()));
        return total;
    }

    /** Sets the write blocks after a cutover that succeeded or failed, and stores that it has ended. */
    void endCutover() {
        session.reconcileWithTopology(state);
        // The direction is durable before any table accepts writes.
        state.save();
        if (state.getSpec().isWithinCluster()) {
            unblockLiveTablesInFreeze();
            if (state.isTargetBlocked()) {
                blockRetiredTables();
            }
        } else {
            callOnLiveTables((blocker, physicalTables) -> {
                blocker.unblockTables(physicalTables);
                return Optional.empty();
            });
        }
        state.setCutoverInProgress(false);
        state.save();
    }

    /** Outside a freeze, DROP TRIGGER could deadlock with an application's transaction. */
    private void unblockLiveTablesInFreeze() {
        callOnLiveTables((blocker, physicalTables) -> blocker.measureBlockedTime(physicalTables)
                .map(unused -> runInFreeze("drop", () -> blocker.unblockTables(physicalTables))));
    }

    /**
     * Blocks the writes to {@code sourceTables}. Transactions across a cluster's shards can deadlock with the requests for
     * metadata locks on several servers, which none of them detects, so after a lock timeout this retries in a freeze.
     */
    void blockSourceTables(MysqlEndpoint source, WriteBlockingTriggers blocker, List<PhysicalTable> sourceTables) {
        try {
            blocker.blockWrites(sourceTables);
        } catch (MysqlException e) {
            if (!e.is(ErrorCategory.CONTENTION)
                    || !(source instanceof ClusterEndpoint cluster
                            && cluster.readTopology().isSplit())) {
                throw e;
            }
            runInFreeze("create", () -> blocker.blockWrites(sourceTables));
        }
        requireBlocked(blocker, sourceTables);
    }

    private Topology runInFreeze(String verb, Runnable triggerDdl) {
        QuiescedTopologyChange.Change change = new QuiescedTopologyChange.Change() {
            private boolean hasRun;

            @Override
            public boolean isAppliedIn(Topology topology) {
                return hasRun;
            }

            @Override
            public void runWhileQuiesced() {
                triggerDdl.run();
                hasRun = true;
            }

            @Override
            public void apply(TopologyBuilder draft) {}
        };
        String errorPrefix = "Cannot " + verb + " the write-blocking triggers of job " + state.getName();
        return new QuiescedTopologyChange(session.store(), session.adminPool())
                .publish(session.store().read(), QuiescedTopologyChange.DEFAULT_FREEZE_TIMEOUT, errorPrefix, change);
    }

    private void blockRetiredTables() {
        callOnRetiredTables((blocker, physicalTables) -> {
            blocker.blockWrites(physicalTables);
            requireBlocked(blocker, physicalTables);
            return Optional.empty();
        });
    }

    /** For a job that has switched: verifies the block on the retired tables, and restores it if it is missing. */
    void verifyRetiredTables() {
        callOnRetiredTables((blocker, physicalTables) ->
                        blocker.findWritableTables(physicalTables).stream().findFirst())
                .ifPresent(physicalTable -> {
                    blockRetiredTables();
                    session.sendNotice(
                            "The retired table " + physicalTable + " accepted writes, and is now write-blocked."
                                    + " Rows written to it since the cutover are missing from the live table. Compare the two,"
                                    + " and save those rows before 'sync repair', which would overwrite them.");
                });
    }

    /** Throws unless the servers show that every table in {@code physicalTables} rejects writes. */
    static void requireBlocked(WriteBlockingTriggers blocker, List<PhysicalTable> physicalTables) {
        blocker.findWritableTables(physicalTables).stream().findFirst().ifPresent(physicalTable -> {
            throw RingshiftException.failed(
                    ErrorCode.INTERNAL_ERROR,
                    "Table " + physicalTable + " still accepts writes: its write-blocking triggers are missing.");
        });
    }

    /** Drops every trigger of the job, on both sides. */
    void unblockAllTables() {
        for (EndpointRole role : EndpointRole.values()) {
            callOnEndpoint(role, (blocker, endpoint) -> {
                blocker.dropAllTriggers(endpoint.getServers());
                return Optional.empty();
            });
        }
    }

    private <T> Optional<T> callOnLiveTables(BiFunction<WriteBlockingTriggers, List<PhysicalTable>, Optional<T>> work) {
        return callOnTables(getLiveRole(), work);
    }

    private <T> Optional<T> callOnRetiredTables(
            BiFunction<WriteBlockingTriggers, List<PhysicalTable>, Optional<T>> work) {
        return callOnTables(getLiveRole().getOpposite(), work);
    }

    /** Within a cluster, a cutover swaps the table names, so the source's names always denote the live tables. */
    private EndpointRole getLiveRole() {
        return state.getSpec().isWithinCluster() ? EndpointRole.SOURCE : state.getOriginRole();
    }

    private <T> Optional<T> callOnTables(
            EndpointRole role, BiFunction<WriteBlockingTriggers, List<PhysicalTable>, Optional<T>> work) {
        // After a switch, a new table that matches a source pattern is not the job's.
        List<String> partIds = role == EndpointRole.SOURCE && state.isSwitched()
                ? state.getCurrentDirection().tables().stream()
                        .flatMap(table -> table.sourceTableIds().stream())
                        .toList()
                : List.of();
        return callOnEndpoint(
                role,
                (blocker, endpoint) -> work.apply(
                        blocker,
                        endpoint.findPhysicalTables(role.getTablePatterns(state.getSpec())).stream()
                                .filter(physicalTable -> partIds.isEmpty()
                                        || partIds.contains(
                                                physicalTable.server().name() + "/" + physicalTable.table()))
                                .toList()));
    }

    /** Returns nothing for a side that is not MySQL, since only MySQL tables are ever blocked. */
    private <T> Optional<T> callOnEndpoint(
            EndpointRole role, BiFunction<WriteBlockingTriggers, MysqlEndpoint, Optional<T>> work) {
        if (!role.getConfig(state.getSpec()).isMysql()) {
            return Optional.empty();
        }
        MysqlEndpoint endpoint = session.createEndpoint(state.getSpec(), role);
        try (FencedMysqlWriter writer = new FencedMysqlWriter(endpoint, state)) {
            return work.apply(new WriteBlockingTriggers(writer, state), endpoint);
        }
    }
}
