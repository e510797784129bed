package io.ringshift.migrator.simulation;

import io.ringshift.cluster.BranchId;
import io.ringshift.cluster.TransactionCommands;
import io.ringshift.cluster.TransactionId;
import io.ringshift.mysql.MysqlException;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;

/**
 * The statements of an atomic commit and of its recovery, sent through {@code channel}.
 *
 * @param generation the server that the channel leads to, which a failover may have replaced
 */
record SimulatedTransactionCommands(
        SimulatedCluster cluster, SimulatedMysqlServer server, int generation, SimulatedMysqlServer.Channel channel)
        implements TransactionCommands {
    /** Scales the coordinator's timeout to the length of the simulated faults. */
    private static final int TIMEOUT_DIVISOR = 10;

    private SimulatedTransactionManager getTransactions() {
        return server.getTransactions(generation);
    }

    private void write(Runnable statement) {
        channel.call(() -> {
            if (generation != server.generation) {
                throw new MysqlException(server.name, new SQLException("A replaced primary accepts no writes."));
            }
            statement.run();
            return true;
        });
    }

    @Override
    public void requireWritable() {
        if (channel.call(() -> server.isReadOnly(generation))) {
            throw new MysqlException(server.name, new SQLException("The server is read-only."));
        }
    }

    @Override
    public void insertDecision(TransactionId transaction) {
        ((SimulatedConnection) channel).insertDecision(transaction);
    }

    @Override
    public void commit() {
        ((SimulatedConnection) channel).commit();
    }

    @Override
    public void prepareBranch(BranchId branch) {
        ((SimulatedConnection) channel).prepareBranch(branch);
    }

    @Override
    public void finishBranch(BranchId branch, boolean commit) {
        if (channel instanceof SimulatedConnection connection) {
            connection.finishBranch(branch, commit);
            return;
        }
        write(() -> {
            if (getTransactions().finishBranch(branch, commit)) {
                cluster.scheduler.addTrace("a resolver " + (commit ? "commits " : "rolls back ")
                        + branch.transaction().key() + " on " + server.name);
                cluster.incrementCounter(
                        commit
                                ? SimulationCounter.BRANCHES_COMMITTED_BY_A_RESOLVER
                                : SimulationCounter.BRANCHES_ROLLED_BACK_BY_A_RESOLVER);
            }
        });
    }

    @Override
    public List<BranchId> listPreparedBranches() {
        return channel.call(() -> List.copyOf(getTransactions().prepared.keySet()));
    }

    @Override
    public Decision readDecision(TransactionId transaction) {
        return channel.call(() -> {
            if (getTransactions().listUncommittedKeys().contains(transaction.key())) {
                return Decision.PENDING;
            }
            return getTransactions().decisions.contains(transaction.key()) ? Decision.COMMIT : Decision.ROLLBACK;
        });
    }

    @Override
    public boolean isIdle(long connectionId, Duration duration) {
        return channel.call(() -> server.connections.containsKey(connectionId)
                && server.connections.get(connectionId).getIdleNanos() >= duration.toNanos() / TIMEOUT_DIVISOR);
    }

    @Override
    public void killConnection(long connectionId) {
        write(() -> {
            if (server.connections.containsKey(connectionId)) {
                cluster.incrementCounter(SimulationCounter.COORDINATORS_KILLED);
                server.connections.get(connectionId).kill();
            }
        });
    }

    @Override
    public List<String> listDecisionKeys(int limit) {
        return channel.call(
                () -> getTransactions().decisions.stream().limit(limit).toList());
    }

    @Override
    public List<String> listUncommittedKeys() {
        return channel.call(() -> getTransactions().listUncommittedKeys());
    }

    @Override
    public void deleteDecisions(List<String> keys) {
        write(() -> {
            keys.forEach(getTransactions().decisions::remove);
            for (BranchId branch : cluster.listPreparedBranches()) {
                cluster.scheduler.require(
                        !keys.contains(branch.transaction().key()),
                        () -> "atomicity: the decision of "
                                + branch.transaction().key() + " was deleted while it had a prepared branch");
            }
        });
    }
}
