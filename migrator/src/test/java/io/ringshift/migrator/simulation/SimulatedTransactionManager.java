package io.ringshift.migrator.simulation;

import io.ringshift.cluster.BranchId;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;

/** A server's open transactions and prepared branches with their locks, and its committed decision rows. */
final class SimulatedTransactionManager {
    final Map<BranchId, Transaction> prepared = new LinkedHashMap<>();
    final Set<String> decisions = new TreeSet<>();

    /** The transactions that hold locks, including the prepared ones. */
    private final Set<Transaction> lockHolders = new LinkedHashSet<>();

    private final SimulatedCluster cluster;
    private final SimulatedMysqlServer server;

    /** A local transaction or a branch. It holds its locks until it ends. */
    final class Transaction {
        final List<Integer> writtenSlots = new ArrayList<>();
        long highestId;

        /** The key of its decision row, with which it holds a shared lock on the commit gate. */
        private String decisionKey;

        private boolean hasExclusiveGateLock;
        private boolean isEnded;
        private CommitOutcome outcome;

        /** Returns false if another transaction has locked the row. */
        boolean tryWrite(int slot) {
            return tryLock(other -> other.writtenSlots.contains(slot), () -> writtenSlots.add(slot));
        }

        /** Returns false if a snapshot reader has locked the commit gate. */
        boolean tryInsertDecision(String key) {
            return tryLock(other -> other.hasExclusiveGateLock, () -> decisionKey = key);
        }

        boolean tryLockGate() {
            return tryLock(
                    other -> other.hasExclusiveGateLock || other.decisionKey != null,
                    () -> hasExclusiveGateLock = true);
        }

        private boolean tryLock(Predicate<Transaction> conflicts, Runnable onGrant) {
            if (lockHolders.stream().anyMatch(other -> !other.equals(this) && conflicts.test(other))) {
                return false;
            }
            lockHolders.add(this);
            onGrant.run();
            return true;
        }

        /** Must precede any attempt to commit. */
        void joinOutcome(CommitOutcome shared) {
            outcome = shared;
            outcome.writtenSlots.addAll(writtenSlots);
            if (isEnded) {
                outcome.recordResult("shard " + server.name, false);
            }
        }

        /** Only a commit makes the rows visible, to readers and to the binlog streamer. */
        void end(boolean commit) {
            if (isEnded) {
                return;
            }
            isEnded = true;
            lockHolders.remove(this);
            if (outcome != null) {
                outcome.recordResult("shard " + server.name, commit);
            }
            if (commit) {
                writtenSlots.forEach(slot -> cluster.recordCommit(server, slot, highestId, outcome));
                if (decisionKey != null) {
                    decisions.add(decisionKey);
                }
            }
        }
    }

    SimulatedTransactionManager(SimulatedCluster cluster, SimulatedMysqlServer server) {
        this.cluster = cluster;
        this.server = server;
    }

    /** Returns what a primary keeps after it has been replaced. */
    SimulatedTransactionManager copyDurableState() {
        SimulatedTransactionManager copy = new SimulatedTransactionManager(cluster, server);
        copy.prepared.putAll(prepared);
        copy.decisions.addAll(decisions);
        return copy;
    }

    /** Returns whether the branch was prepared. */
    boolean finishBranch(BranchId id, boolean commit) {
        Transaction branch = prepared.remove(id);
        if (branch != null) {
            branch.end(commit);
        }
        return branch != null;
    }

    boolean hasPreparedWrite(int slot) {
        return prepared.values().stream().anyMatch(branch -> branch.writtenSlots.contains(slot));
    }

    List<String> listUncommittedKeys() {
        return lockHolders.stream()
                .map(transaction -> transaction.decisionKey)
                .filter(Objects::nonNull)
                .toList();
    }
}
