package io.ringshift.migrator.simulation;

import java.util.List;
import java.util.Set;

/** Injects a run's faults at random times, and more often just after the topology has changed. */
final class SimulatedFaultInjector {
    private static final long PERMANENT_NANOS = 1_000_000_000 * DeterministicScheduler.MILLI;

    private final SimulatedCluster cluster;
    private final DeterministicScheduler scheduler;
    private final List<Fault> faults;

    SimulatedFaultInjector(SimulatedCluster cluster, Set<Fault> faults) {
        this.cluster = cluster;
        this.scheduler = cluster.scheduler;
        this.faults = List.copyOf(faults);
    }

    void start() {
        scheduler.scheduleAfter(scheduler.nextNanosUpTo(800), () -> {
            injectFault();
            start();
        });
    }

    void onTopologyChanged() {
        if (scheduler.nextBoolean(0.15)) {
            scheduler.scheduleAfter(
                    scheduler.nextNanosUpTo(scheduler.pickRandom(List.of(1, 10, 30))), this::injectFault);
        }
    }

    /**
     * Between two steps of a commit, sometimes starts another resolver or a purge, or injects a fault into the
     * coordinator. Faults are more frequent during a freeze, and in a run without jobs.
     */
    void onCommitPhase(SimulatedApplication coordinator) {
        SimulatedApplication other = scheduler.pickRandom(cluster.applications);
        if (other.isConnected() && scheduler.nextBoolean(0.08)) {
            other.node.start(
                    scheduler.nextBoolean(0.7) ? other.recovery::resolveBranches : other.recovery::purgeDecisions);
        }
        if (scheduler.nextBoolean(cluster.isFrozen() || !cluster.runsJobs ? 0.15 : 0.01)) {
            injectFaultInto(coordinator);
        }
    }

    /** Injects a fault before the next reply that {@code client} receives. */
    void injectFaultInto(SimulatedApplication client) {
        scheduler.scheduleAfter(0, () -> injectFault(client));
    }

    private void injectFault() {
        injectFault(scheduler.pickRandom(cluster.applications));
    }

    private void injectFault(SimulatedApplication client) {
        if (faults.isEmpty() || cluster.isFaultPhaseOver() || client.node.isDead()) {
            return;
        }
        Fault fault = scheduler.pickRandom(faults);
        long durationNanos = scheduler.nextNanosUpTo(scheduler.nextBoolean(0.5) ? 200 : 2000);
        SimulatedOperator operator = cluster.getOperator();

        SimulatedMysqlServer server = cluster.getServer(scheduler.pickRandom(SimulatedCluster.SHARDS));
        String targetName = fault.affectsApplications ? client.node.name + " or " + server.name : operator.node.name;
        scheduler.addTrace(fault + " is injected into " + targetName + " for "
                + durationNanos / DeterministicScheduler.MILLI + " ms");
        switch (fault) {
            case RUNNER_PAUSED -> operator.node.pauseFor(durationNanos);
            case RUNNER_KILLED -> operator.node.kill();
            case RUNNER_PARTITIONED -> operator.zooKeeper.disconnectFor(durationNanos);
            case SECOND_RUNNER -> cluster.startOperator();
            case CLIENT_PAUSED -> {
                client.node.pauseFor(durationNanos);
                client.zooKeeper.disconnectFor(durationNanos);
            }
            case CLIENT_KILLED -> {
                client.node.kill();
                client.zooKeeper.disconnectFor(PERMANENT_NANOS);
                // If its machine died with it, the servers keep its connections.
                if (scheduler.nextBoolean(0.5)) {
                    client.pools.dropAllConnections();
                }
                cluster.applications.remove(client);
                cluster.startApplication();
            }
            case CLIENT_PARTITIONED -> client.zooKeeper.disconnectFor(durationNanos);
            case ZOOKEEPER_DOWN -> {
                operator.zooKeeper.disconnectFor(durationNanos);
                cluster.applications.forEach(each -> each.zooKeeper.disconnectFor(durationNanos));
            }
            case CONNECTIONS_RESET -> client.pools.dropAllConnections();
            case FAILOVER -> {
                cluster.incrementCounter(SimulationCounter.FAILOVERS);
                server.failOver(slot -> cluster.mayLose(server, slot));
                if (scheduler.nextBoolean(0.5)) {
                    cluster.changeUrl(server);
                    // This client keeps the old URL for a while.
                    client.zooKeeper.disconnectFor(durationNanos);
                }
            }
            // These two are injected into individual requests.
            case COMMIT_TIMES_OUT, MESSAGES_DELAYED -> {}
        }
    }
}
