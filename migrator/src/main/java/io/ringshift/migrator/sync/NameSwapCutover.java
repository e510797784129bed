package io.ringshift.migrator.sync;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.table.TableSwapValidator;
import io.ringshift.connectors.mysql.endpoint.ClusterEndpoint;
import io.ringshift.connectors.mysql.endpoint.FencedMysqlWriter;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.endpoint.WriteBlockingTriggers;
import io.ringshift.replication.job.EndpointRole;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncState;
import io.ringshift.replication.job.TableSpec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * The commit point of a cutover within the cluster: one topology change, made in a freeze, swaps the logical names of
 * each source and its target. If the process is killed, applications on the driver continue on either side of it.
 */
record NameSwapCutover(SyncSession session, ClusterEndpoint cluster, SyncState state) {

    void requireSwappable() {
        state.getSpec()
                .tables()
                .forEach(table -> TableSwapValidator.requireSwappable(
                        cluster.getAdminPool(),
                        cluster.readTopology(),
                        table.source(),
                        Objects.requireNonNull(table.target())));
        for (SyncState other : new SyncJobStore(cluster.getStore()).listJobs()) {
            String name = other.getName();
            // The other job would take this swap for its own cutover.
            if (!other.getId().equals(state.getId())
                    && other.getSpec().isWithinCluster()
                    && NameAlignment.usesAnyTable(
                            other.getSpec(), state.getSpec().getTableNames())) {
                throw RingshiftException.refused(
                        ErrorCode.JOB_IN_PROGRESS,
                        "Cannot swap table names: the sync job " + name
                                + " within the cluster uses the same table. Run 'sync remove " + name + "' first.");
            }
        }
    }

    /**
     * Swaps the names, and leaves the source blocked for external writers only.
     *
     * @param drainAndVerify runs in the freeze, once no write can reach {@code sourceTables}
     * @param raiseCounters runs after it, and returns the change to the ID floors
     */
    void swapNames(
            List<PhysicalTable> sourceTables,
            Runnable drainAndVerify,
            Supplier<Consumer<TopologyBuilder>> raiseCounters,
            Duration freezeTimeout) {
        List<TableSpec> tables = state.getSpec().tables();
        try (FencedMysqlWriter writer = new FencedMysqlWriter(cluster, state)) {
            WriteBlockingTriggers blocker = new WriteBlockingTriggers(writer, state);
            List<PhysicalTable> targetTables =
                    cluster.findPhysicalTables(EndpointRole.TARGET.getTablePatterns(state.getSpec()));
            state.setTargetBlocked(blocker.measureBlockedTime(targetTables).isPresent());
            state.setCutoverInProgress(true);
            state.save();
            blocker.unblockTables(targetTables);
            QuiescedTopologyChange.Change change = new QuiescedTopologyChange.Change() {
                private Consumer<TopologyBuilder> floors = draft -> {};

                @Override
                public boolean isAppliedIn(Topology topology) {
                    return state.isSwitchedIn(topology) != state.isSwitched();
                }

                @Override
                public void requireApplicable(Topology current) {
                    tables.forEach(table -> TableSwapValidator.requireSwappable(
                            current, table.source(), Objects.requireNonNull(table.target())));
                }

                @Override
                public void runWhileQuiesced() {
                    // No freeze stops a writer that bypasses the driver, and a write after the drain would be lost.
                    blocker.blockExternalWriters(sourceTables);
                    drainAndVerify.run();
                    floors = raiseCounters.get();
                    state.save();
                }

                @Override
                public void apply(TopologyBuilder draft) {
                    floors.accept(draft);
                    tables.forEach(table -> draft.swapNames(table.source(), Objects.requireNonNull(table.target())));
                }

                @Override
                public void recordFreezeTime(Duration freezeTime) {
                    session.addTime("stop", freezeTime);
                }
            };
            cluster.setOwnsFreeze(true);
            new QuiescedTopologyChange(cluster.getStore(), cluster.getAdminPool())
                    .publish(cluster.readTopology(), freezeTimeout, "Cannot cut over", change);
        } finally {
            cluster.setOwnsFreeze(false);
        }
    }
}
