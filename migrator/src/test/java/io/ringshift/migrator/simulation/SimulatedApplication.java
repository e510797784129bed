package io.ringshift.migrator.simulation;

import io.ringshift.cluster.ClusterClient;
import io.ringshift.cluster.FencedTransaction;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A process that reads and writes through a real {@link ClusterClient}, and checks every answer that it gets. */
final class SimulatedApplication {
    private static final Duration BUFFER_TIMEOUT = Duration.ofSeconds(1);

    final SimulatedProcess node;
    final SimulatedZooKeeper.Session zooKeeper;
    final SimulatedConnector pools;
    final SimulatedRecovery recovery;
    private final SimulatedCluster cluster;
    private final DeterministicScheduler scheduler;
    private ClusterClient client;
    private long lastSuccessNanos;

    SimulatedApplication(SimulatedCluster cluster, String name) {
        this.cluster = cluster;
        this.scheduler = cluster.scheduler;
        this.node = new SimulatedProcess(name, cluster, scheduler.pickRandom(List.of(0.0, 0.03, 0.3)));
        this.zooKeeper = cluster.zooKeeper.new Session(node);
        this.pools = new SimulatedConnector(cluster, node);
        this.recovery = new SimulatedRecovery(cluster, this);
        node.start(this::connectAndRun);
    }

    boolean isConnected() {
        return client != null;
    }

    Topology getTopology() {
        return client.getTopology();
    }

    /** Returns whether the branches that are now prepared on {@code shards} end within {@code timeoutMillis}. */
    boolean awaitSettled(List<Shard> shards, long timeoutMillis) {
        long deadlineNanos = node.nanoTime() + timeoutMillis * DeterministicScheduler.MILLI;
        return recovery.resolver
                .awaitSettled(getTopology(), this::getTopology, shards, deadlineNanos)
                .isEmpty();
    }

    /** Whether it has the current topology, and has completed a transaction since {@code nanos}. */
    boolean hasRecoveredSince(long nanos) {
        return lastSuccessNanos > nanos
                && client.getTopology().getEpoch()
                        == cluster.zooKeeper.getTopology().getEpoch();
    }

    private void connectAndRun() {
        while (client == null) {
            try {
                client = ClusterClient.open(node.name, node.name, zooKeeper, pools, node, BUFFER_TIMEOUT);
            } catch (RingshiftException unreachable) {
                node.sleepSimulated(scheduler.nextNanosUpTo(100));
            }
        }
        node.start(recovery::runRounds);
        int idleMillis = scheduler.pickRandom(List.of(10, 40, 200));
        for (int threads = scheduler.pickRandom(List.of(1, 1, 2, 3)); threads > 0; threads--) {
            node.start(() -> {
                while (true) {
                    node.sleepSimulated(scheduler.nextNanosUpTo(idleMillis));
                    runTransaction();
                }
            });
        }
    }

    private void runTransaction() {
        try (FencedTransaction work = client.begin()) {
            Transaction transaction = new Transaction(work);
            if (scheduler.nextBoolean(cluster.getSnapshotProbability())) {
                transaction.readConsistentSnapshot();
                return;
            }
            if (scheduler.nextBoolean(0.1)) {
                transaction.runTransfer();
            }
            for (int statements = scheduler.nextBoolean(0.6) ? 1 : 2 + scheduler.nextInt(3);
                    statements > 0;
                    statements--) {
                transaction.runStatement();
                cluster.incrementCounter(SimulationCounter.STATEMENTS);
                if (!cluster.isFaultPhaseOver() && scheduler.nextBoolean(0.02)) {
                    node.sleepSimulated(scheduler.nextNanosUpTo(scheduler.nextBoolean(0.3) ? 900 : 100));
                }
            }
            transaction.participants.commit();
            lastSuccessNanos = scheduler.getNowNanos();
        } catch (SQLException | MysqlException e) {
            scheduler.require(
                    cluster.hasApplicationFaults(),
                    () -> "availability: " + node.name + " got the error '" + e.getMessage() + "'");
        }
    }

    private final class Transaction {
        private final FencedTransaction work;
        private final int mainSlot = scheduler.nextInt(SimulatedCluster.ROWS);
        private final Map<Integer, SimulatedConnection> writers = new TreeMap<>();
        private final SimulatedParticipants participants =
                new SimulatedParticipants(cluster, SimulatedApplication.this);

        Transaction(FencedTransaction work) {
            this.work = work;
        }

        void runStatement() throws SQLException {
            int slot = scheduler.nextBoolean(0.5) ? mainSlot : scheduler.nextInt(SimulatedCluster.ROWS);
            switch (scheduler.nextInt(8)) {
                case 0 -> read(RoutingScope.ALL_SLOTS, SimulatedCluster.SLOTS);
                case 1 -> {
                    SlotSet slots = SlotSet.of(slot, scheduler.nextInt(SimulatedCluster.ROWS));
                    read(RoutingScope.of(slots), slots);
                }
                case 2, 3, 4 -> read(RoutingScope.of(slot), SlotSet.of(slot));
                default -> write(slot);
            }
        }

        /**
         * Writes two rows, the second preferably one that is moving, and often stays open until a freeze waits for it.
         */
        void runTransfer() throws SQLException {
            SlotSet moving = SlotMove.collectSlots(
                    getTopology().getJob() == null
                            ? List.of()
                            : getTopology().getJob().moves());
            write(mainSlot);
            write(scheduler.pickRandom((moving.isEmpty() ? SimulatedCluster.SLOTS : moving)
                    .stream().boxed().toList()));
            if (!cluster.isFaultPhaseOver() && node.await(cluster.getNextFreeze(), scheduler.nextNanosUpTo(150))) {
                node.sleepSimulated(scheduler.nextNanosUpTo(20));
            }
        }

        private ShardConnections enter(RoutingScope scope) throws SQLException {
            return work.routeStatement(topology -> {
                if (scheduler.nextBoolean(0.1)) {
                    node.sleepSimulated(node.nextLatency());
                }
                return scope;
            });
        }

        /** Does nothing if the attempt to lock the commit gates times out. */
        void readConsistentSnapshot() throws SQLException {
            List<ShardConnections.ShardConnection> route =
                    enter(RoutingScope.ALL_SLOTS).connections();
            SimulatedCommitGates gates = new SimulatedCommitGates(
                    cluster,
                    SimulatedApplication.this,
                    route.stream().map(ShardConnections.ShardConnection::shard).toList());
            if (gates.runWhileLocked(() ->
                    route.forEach(shard -> participants.enlist(shard, false).read(slot -> false)))) {
                cluster.recordSnapshot(read(RoutingScope.ALL_SLOTS, SimulatedCluster.SLOTS));
            }
        }

        private List<SimulatedConnection.ObservedRow> read(RoutingScope scope, SlotSet expectedSlots)
                throws SQLException {
            List<SimulatedConnection.ObservedRow> rows = new ArrayList<>();
            for (ShardConnections.ShardConnection shard : enter(scope).connections()) {
                rows.addAll(participants
                        .enlist(shard, false)
                        .read(slot -> expectedSlots.contains(slot)
                                && (shard.filter() == null || shard.filter().contains(slot))));
            }
            List<Integer> found = rows.stream()
                    .map(SimulatedConnection.ObservedRow::slot)
                    .sorted()
                    .toList();
            scheduler.require(
                    found.equals(expectedSlots.stream().boxed().toList()),
                    () -> "consistency: " + node.name + " requested the rows " + expectedSlots + " and got " + found);
            for (SimulatedConnection.ObservedRow row : rows) {
                scheduler.require(
                        row.value() == row.committed(),
                        () -> "consistency: " + node.name + " read " + row.value() + " of the " + row.committed()
                                + " writes to row " + row.slot());
            }
            return rows;
        }

        private void write(int slot) throws SQLException {
            ShardConnections route = enter(RoutingScope.of(slot));
            SimulatedConnection connection =
                    participants.enlist(route.connections().get(0), true);
            boolean found = connection.write(slot, !route.topology().isSplit());
            scheduler.require(found, () -> "durability: an update by " + node.name + " did not find row " + slot);
            scheduler.require(
                    writers.computeIfAbsent(slot, ignored -> connection).equals(connection),
                    () -> "durability: a transaction of " + node.name + " wrote row " + slot
                            + " on two connections, and only one can commit");
        }
    }
}
