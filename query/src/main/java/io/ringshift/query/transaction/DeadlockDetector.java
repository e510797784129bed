package io.ringshift.query.transaction;

import com.google.common.collect.Sets;
import io.ringshift.cluster.ServerSessions;
import io.ringshift.cluster.TransactionId;
import io.ringshift.cluster.TransactionResolver;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.query.transaction.LockWaitReader.ServerLocks;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;

/**
 * Ends the deadlocks that span connections, which no server can see.
 *
 * <ol>
 *   <li>When a statement of a transaction with a branch has run for a while, read the lock waits of every server.
 *   <li>If the {@link WaitForGraph} makes one of this client's transactions a victim, read the waits again, and keep those
 *       that both reads have. These all existed at one moment, although the servers were read at different ones.
 *   <li>If it is still a victim, interrupt its statement, which then fails as after a deadlock on one server.
 * </ol>
 */
final class DeadlockDetector {
    private static final long READ_TIMEOUT_MILLIS = 700;

    private final ServerSessions sessions;
    private final ServerTasks reads;

    DeadlockDetector(ServerSessions sessions, Executor executor) {
        this.sessions = sessions;
        this.reads = new ServerTasks(executor);
    }

    /** Returns those of {@code suspects} that must be rolled back. */
    List<TransactionId> findVictims(Topology topology, List<TransactionId> suspects) {
        Map<String, ServerLocks> first = readServers(topology, (address, session) -> LockWaitReader.readLocks(session));
        List<TransactionId> victims = filterVictims(topology, first, suspects);
        if (victims.isEmpty()) {
            return victims;
        }
        Map<String, ServerLocks> confirmed = readServers(topology, (address, session) -> {
            ServerLocks locks = first.getOrDefault(address, new ServerLocks("", Set.of(), Map.of()));
            return new ServerLocks(
                    locks.serverUuid(),
                    Sets.intersection(locks.waits(), LockWaitReader.readWaits(session)),
                    locks.owners());
        });
        return filterVictims(topology, confirmed, victims);
    }

    private static List<TransactionId> filterVictims(
            Topology topology, Map<String, ServerLocks> locksByAddress, List<TransactionId> suspects) {
        Map<String, ServerLocks> locksByShard = new HashMap<>();
        for (Shard shard : topology.getShards()) {
            locksByShard.compute(shard.name(), (name, absent) -> locksByAddress.get(ServerTasks.getAddress(shard)));
        }
        return suspects.stream()
                .filter(new WaitForGraph(locksByShard)::isVictim)
                .toList();
    }

    /** Returns the results of the servers that respond in time, by address. */
    private Map<String, ServerLocks> readServers(
            Topology topology, BiFunction<String, AdminConnection, ServerLocks> reader) {
        Map<String, CompletableFuture<Optional<ServerLocks>>> pending = new HashMap<>();
        for (Shard shard : TransactionResolver.selectOnePerServer(topology.getServingShards())) {
            String address = ServerTasks.getAddress(shard);
            pending.put(
                    address,
                    reads.submit(
                                    shard,
                                    () -> sessions.callWithSession(shard, session -> reader.apply(address, session)))
                            .completeOnTimeout(Optional.empty(), READ_TIMEOUT_MILLIS, TimeUnit.MILLISECONDS));
        }
        Map<String, ServerLocks> results = new HashMap<>();
        pending.forEach((address, future) -> future.join().ifPresent(locks -> results.put(address, locks)));
        return results;
    }
}
