package io.ringshift.migrator.simulation;

import io.ringshift.cluster.TransactionCommands;
import io.ringshift.cluster.TransactionId;
import io.ringshift.cluster.TransactionResolver;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * An application's background work, as in the driver's {@code BackgroundRecovery}: a real {@link TransactionResolver}
 * on sessions that are not registered.
 */
final class SimulatedRecovery implements TransactionCommands.Provider {
    private static final int ROUNDS_PER_PURGE = 3;

    final TransactionResolver resolver;
    private final SimulatedCluster cluster;
    private final DeterministicScheduler scheduler;
    private final SimulatedApplication application;
    private final List<TransactionId> completedTransactions = new ArrayList<>();

    /** The server that the session for each URL is connected to. */
    private final Map<String, Integer> generationsByUrl = new HashMap<>();

    SimulatedRecovery(SimulatedCluster cluster, SimulatedApplication application) {
        this.cluster = cluster;
        this.scheduler = cluster.scheduler;
        this.application = application;
        this.resolver = new TransactionResolver(this, application.node);
    }

    void scheduleDeletion(TransactionId transaction) {
        completedTransactions.add(transaction);
    }

    void runRounds() {
        for (int round = 1; ; round++) {
            application.node.sleepSimulated(scheduler.nextNanosUpTo(1000));
            resolveBranches();
            deleteCompletedDecisions();
            if (round % ROUNDS_PER_PURGE == 0) {
                purgeDecisions();
            }
        }
    }

    void resolveBranches() {
        Topology topology = application.getTopology();
        for (Shard shard : topology.isSplit() ? topology.getServingShards() : List.<Shard>of()) {
            runTask(() -> resolver.resolveReachable(topology, resolver.listPrepared(topology, List.of(shard))));
        }
    }

    void purgeDecisions() {
        runTask(() -> resolver.purgeDecisions(application.zooKeeper::read));
    }

    private void deleteCompletedDecisions() {
        for (Shard shard : application.getTopology().getShards()) {
            List<TransactionId> batch = completedTransactions.stream()
                    .filter(transaction -> transaction.decidingShard().equals(shard.name()))
                    .toList();
            if (completedTransactions.removeAll(batch)) {
                List<String> keys = batch.stream().map(TransactionId::key).toList();
                runTask(() -> run(shard, commands -> commands.deleteDecisions(keys)));
            }
        }
    }

    /** Runs {@code task}, and leaves it to a later round if a server fails. */
    void runTask(Runnable task) {
        try {
            task.run();
        } catch (MysqlException | RingshiftException e) {
            scheduler.addTrace("a recovery task of " + application.node.name + " fails: " + e.getMessage());
        }
    }

    @Override
    public <T> T call(Shard shard, Function<TransactionCommands, T> action) {
        SimulatedMysqlServer server = cluster.getServer(shard.name());
        int generation = generationsByUrl.computeIfAbsent(shard.url(), server::getGeneration);
        try {
            return action.apply(
                    new SimulatedTransactionCommands(cluster, server, generation, new SimulatedMysqlServer.Channel() {
                        @Override
                        public <R> R call(Supplier<R> statement) {
                            return sendStatement(server, statement);
                        }
                    }));
        } catch (MysqlException e) {
            generationsByUrl.remove(shard.url());
            throw e;
        }
    }

    private <T> T sendStatement(SimulatedMysqlServer server, Supplier<T> statement) {
        T result = application.node.call(statement);
        if (cluster.isFaultActive(Fault.COMMIT_TIMES_OUT) && scheduler.nextBoolean(0.02)) {
            throw new MysqlException(server.name, new SQLException("The reply is lost.", "08S01"));
        }
        if (scheduler.nextBoolean(0.003)) {
            cluster.faultInjector.injectFaultInto(application);
        }
        return result;
    }
}
