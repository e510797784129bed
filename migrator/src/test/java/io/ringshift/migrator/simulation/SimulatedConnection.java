package io.ringshift.migrator.simulation;

import io.ringshift.cluster.BranchId;
import io.ringshift.cluster.TransactionCommands;
import io.ringshift.cluster.TransactionId;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.Shard;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;

/** An application's connection, on both of its ends, with a transaction under REPEATABLE READ. */
final class SimulatedConnection implements SimulatedMysqlServer.Channel {
    private static final long LOCK_POLL_NANOS = 2 * DeterministicScheduler.MILLI;
    private static final long GATE_WAIT_NANOS = 100 * DeterministicScheduler.MILLI;
    /** Models the {@code wait_timeout} of a connection that has locked the commit gate. */
    private static final long GATE_HOLD_NANOS = 300 * DeterministicScheduler.MILLI;

    final Shard shard;
    final SimulatedMysqlServer server;
    final long id;
    private final SimulatedCluster cluster;
    private final DeterministicScheduler scheduler;
    private final SimulatedProcess node;
    private final int generation;
    private SimulatedTransactionManager.Transaction transaction;
    private Map<Integer, ObservedRow> snapshot;
    private long lastActiveNanos;
    private boolean committing;
    private boolean killed;
    /** The client's end. The server can work on for a while after it has closed. */
    private boolean closed;

    /** A row as a read found it, and the number of writes that had been committed to it anywhere by then. */
    record ObservedRow(int slot, int value, int committed) {}

    SimulatedConnection(SimulatedCluster cluster, SimulatedProcess node, Shard shard) {
        this.cluster = cluster;
        this.scheduler = cluster.scheduler;
        this.node = node;
        this.shard = shard;
        this.server = cluster.getServer(shard.name());
        this.generation = server.generation;
        this.id = ++server.connectionCount;
        this.transaction = server.transactions.new Transaction();
        server.connections.put(id, this);
    }

    TransactionCommands getCommands() {
        return new SimulatedTransactionCommands(cluster, server, generation, this);
    }

    long getIdleNanos() {
        return committing ? 0 : scheduler.getNowNanos() - lastActiveNanos;
    }

    boolean isClosed() {
        return closed;
    }

    boolean isDropped() {
        return killed || generation != server.generation;
    }

    /** As in MySQL, a commit or prepare that has begun still completes, and the lock is released only afterwards. */
    boolean kill() {
        cluster.incrementCounter(SimulationCounter.CONNECTIONS_KILLED);
        scheduler.addTrace("a connection of " + node.name + " to " + server.name + " is killed");
        drop();
        return true;
    }

    void drop() {
        killed = true;
        if (!committing) {
            releaseLock();
        }
    }

    void releaseLock() {
        killed = true;
        transaction.end(false);
        server.live.values().remove(this);
        server.connections.remove(id);
    }

    void close() {
        if (!closed) {
            closed = true;
            scheduler.scheduleAfter(node.nextLatency(), this::drop);
        }
    }

    @Override
    public <T> T call(Supplier<T> statement) {
        return request(reply -> reply.send(statement));
    }

    private <T> T request(Consumer<SimulatedProcess.Reply<T>> work) {
        if (closed) {
            throw createConnectionLostError();
        }
        try {
            return node.request(reply -> {
                if (isDropped()) {
                    fail(reply);
                } else {
                    lastActiveNanos = scheduler.getNowNanos();
                    work.accept(reply);
                }
            });
        } catch (MysqlException e) {
            closed = true;
            throw e;
        }
    }

    private <T> void fail(SimulatedProcess.Reply<T> reply) {
        reply.send(() -> {
            throw createConnectionLostError();
        });
    }

    private MysqlException createConnectionLostError() {
        return new MysqlException(server.name, new SQLException("The connection is lost.", "08S01"));
    }

    List<ObservedRow> read(Predicate<Integer> slots) {
        return call(() -> {
            if (snapshot == null) {
                snapshot = new TreeMap<>();
                server.rows.forEach((slot, value) ->
                        snapshot.put(slot, new ObservedRow(slot, value, cluster.getCommitCount(slot))));
            }
            return snapshot.values().stream()
                    .filter(row -> slots.test(row.slot()))
                    .toList();
        });
    }

    /**
     * Returns whether the row was there. A row that is locked stays unchanged, as after a lock wait timeout. Before the
     * first cutover, a write also takes an id from the server.
     */
    boolean write(int slot, boolean takesId) {
        return call(() -> {
            transaction.highestId = takesId ? server.nextId++ : transaction.highestId;
            boolean found = server.rows.containsKey(slot);
            if (found && !transaction.tryWrite(slot)) {
                cluster.incrementCounter(SimulationCounter.LOCK_CONFLICTS);
            }
            return found;
        });
    }

    void joinOutcome(CommitOutcome outcome) {
        transaction.joinOutcome(outcome);
    }

    void insertDecision(TransactionId transactionId) {
        request((SimulatedProcess.Reply<Boolean> reply) ->
                awaitLock(() -> transaction.tryInsertDecision(transactionId.key()), Long.MAX_VALUE, reply));
    }

    /** Returns false after a lock wait timeout. */
    boolean lockGate() {
        return request(reply -> {
            scheduler.scheduleAfter(GATE_WAIT_NANOS + GATE_HOLD_NANOS, this::drop);
            awaitLock(transaction::tryLockGate, GATE_WAIT_NANOS, reply);
        });
    }

    /** Returns whether the connection still had its lock. */
    boolean releaseGate() {
        return node.call(() -> {
            transaction.end(false);
            return !isDropped();
        });
    }

    private void awaitLock(BooleanSupplier tryLock, long timeoutNanos, SimulatedProcess.Reply<Boolean> reply) {
        lastActiveNanos = scheduler.getNowNanos();
        if (isDropped()) {
            fail(reply);
            return;
        }
        boolean isGranted = tryLock.getAsBoolean();
        if (isGranted || timeoutNanos <= 0) {
            reply.send(() -> isGranted);
        } else {
            scheduler.scheduleAfter(LOCK_POLL_NANOS, () -> awaitLock(tryLock, timeoutNanos - LOCK_POLL_NANOS, reply));
        }
    }

    void commit() {
        runDurably("the commit of " + transaction.writtenSlots, () -> transaction.end(true));
    }

    /** Detaches the branch, with its locks, from this connection. */
    void prepareBranch(BranchId branch) {
        runDurably("the prepare of " + branch.transaction().key(), () -> {
            server.transactions.prepared.put(branch, transaction);
            cluster.recordPrepare(transaction.writtenSlots);
            transaction = server.transactions.new Transaction();
        });
    }

    void finishBranch(BranchId branch, boolean commit) {
        runDurably("the end of " + branch.transaction().key(), () -> server.transactions.finishBranch(branch, commit));
    }

    /** Runs a statement that takes time, and that can succeed after a timeout or a kill. */
    private void runDurably(String description, Runnable effect) {
        boolean timesOut =
                cluster.isFaultActive(Fault.COMMIT_TIMES_OUT) && scheduler.nextBoolean(cluster.isFrozen() ? 0.4 : 0.05);
        request((SimulatedProcess.Reply<Boolean> reply) -> {
            if (!timesOut) {
                completeCommit(effect, node.nextLatency(), isCommitted -> {
                    if (isCommitted) {
                        reply.send(() -> true);
                    } else {
                        fail(reply);
                    }
                });
                return;
            }
            cluster.incrementCounter(SimulationCounter.COMMITS_TIMED_OUT);
            scheduler.addTrace(node.name + " times out on " + description + " on " + server.name);
            fail(reply);
            // Only the reply is lost, or the statement is delayed in the network or in the server.
            if (scheduler.nextBoolean(0.4)) {
                completeCommit(effect, node.nextLatency(), isCommitted -> releaseLock());
            } else if (scheduler.nextBoolean(0.5)) {
                scheduler.scheduleAfter(
                        scheduler.nextNanosUpTo(400),
                        () -> completeCommit(effect, node.nextLatency(), isCommitted -> releaseLock()));
            } else {
                completeCommit(effect, scheduler.nextNanosUpTo(400), isCommitted -> releaseLock());
            }
        });
    }

    private void completeCommit(Runnable effect, long nanos, Consumer<Boolean> onComplete) {
        committing = !isDropped();
        scheduler.scheduleAfter(nanos, () -> {
            boolean isCommitted = committing && generation == server.generation;
            committing = false;
            lastActiveNanos = scheduler.getNowNanos();
            if (isCommitted) {
                effect.run();
            }
            if (isDropped()) {
                releaseLock();
            }
            onComplete.accept(isCommitted);
        });
    }

    /** Ends the transaction, as a pool does. */
    void reset() {
        if (!closed) {
            transaction.end(false);
            transaction = server.transactions.new Transaction();
            snapshot = null;
        }
    }
}
