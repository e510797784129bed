package io.ringshift.query.transaction;

import com.google.common.collect.HashMultimap;
import com.google.common.collect.SetMultimap;
import io.ringshift.cluster.BranchId;
import io.ringshift.cluster.TransactionId;
import io.ringshift.query.transaction.LockWaitReader.LockWait;
import io.ringshift.query.transaction.LockWaitReader.Owner;
import io.ringshift.query.transaction.LockWaitReader.ServerLocks;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The lock waits of all servers, in which the branches of a transaction are one node. Every client builds the same
 * graph, so all agree on a cycle's victim without communicating: it is the transaction that began last.
 */
final class WaitForGraph {
    private final Map<String, ServerLocks> locksByShard;
    private final SetMultimap<Node, Node> blockers = HashMultimap.create();
    private final Map<Node, String> transactionKeys = new HashMap<>();

    /** A connection. One with a local transaction also represents the branches of that transaction. */
    record Node(String serverUuid, long connectionId) {}

    /** {@code locksByShard} has each reachable shard, and the same value for the shards of one server. */
    WaitForGraph(Map<String, ServerLocks> locksByShard) {
        this.locksByShard = locksByShard;
        for (ServerLocks server : Set.copyOf(locksByShard.values())) {
            for (LockWait wait : server.waits()) {
                Owner waiter = server.owners().get(wait.waitingId());
                Owner blocker = server.owners().get(wait.blockingId());
                if (waiter != null && blocker != null) {
                    blockers.put(addNode(server, waiter), addNode(server, blocker));
                }
            }
        }
    }

    private Node addNode(ServerLocks server, Owner owner) {
        BranchId branch = owner.branch();
        Node coordinator = branch == null ? null : findNode(branch.transaction());
        if (branch == null || coordinator == null) {
            return new Node(server.serverUuid(), owner.connectionId());
        }
        transactionKeys.put(coordinator, branch.transaction().key());
        return coordinator;
    }

    private @Nullable Node findNode(TransactionId transaction) {
        ServerLocks decider = locksByShard.get(transaction.decidingShard());
        return decider == null ? null : new Node(decider.serverUuid(), transaction.getConnectionId());
    }

    /** Whether {@code transaction} is in a cycle in which every other transaction is older, or has no branch. */
    boolean isVictim(TransactionId transaction) {
        Node start = findNode(transaction);
        if (start == null || !transaction.key().equals(transactionKeys.get(start))) {
            return false;
        }
        Set<Node> visited = new HashSet<>();
        Deque<Node> unvisited = new ArrayDeque<>(blockers.get(start));
        while (!unvisited.isEmpty()) {
            Node node = unvisited.pop();
            if (node.equals(start)) {
                return true;
            }
            if (transactionKeys.getOrDefault(node, "").compareTo(transaction.key()) < 0 && visited.add(node)) {
                unvisited.addAll(blockers.get(node));
            }
        }
        return false;
    }
}
