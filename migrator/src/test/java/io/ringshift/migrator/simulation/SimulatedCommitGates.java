package io.ringshift.migrator.simulation;

import io.ringshift.ring.Shard;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/**
 * The commit gates that a snapshot reader locks on separate connections, as in the driver's {@code ConsistentSnapshot}.
 */
record SimulatedCommitGates(SimulatedCluster cluster, SimulatedApplication application, List<Shard> shards) {
    private static final long SETTLE_TIMEOUT_MILLIS = 100;

    /**
     * Returns whether {@code openSnapshots} has run while every gate was locked, and no decided branch was prepared.
     */
    boolean runWhileLocked(Runnable openSnapshots) throws SQLException {
        List<SimulatedConnection> gates = new ArrayList<>();
        try {
            for (Shard shard : shards) {
                SimulatedConnection gate = SimulatedConnector.unwrapConnection(application.pools.open(shard));
                gates.add(gate);
                if (!gate.lockGate()) {
                    application.recovery.resolver.killStalledCoordinators(shard);
                    return false;
                }
            }
            if (!application.awaitSettled(shards, SETTLE_TIMEOUT_MILLIS)) {
                return false;
            }
            openSnapshots.run();
            return gates.stream().allMatch(SimulatedConnection::releaseGate);
        } finally {
            gates.forEach(SimulatedConnection::close);
        }
    }
}
