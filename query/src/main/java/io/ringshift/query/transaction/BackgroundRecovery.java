package io.ringshift.query.transaction;

import io.ringshift.cluster.ClusterClient;
import io.ringshift.cluster.ServerSessions;
import io.ringshift.cluster.TransactionId;
import io.ringshift.cluster.TransactionResolver;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A client's periodic work for atomic commits: it resolves any client's prepared branches, and deletes decision rows. */
final class BackgroundRecovery {
    /** On average this many clients poll the servers in each round, however many the cluster has. */
    private static final int POLLING_CLIENT_COUNT = 3;

    private static final int ROUNDS_PER_PURGE = 60;

    private final RingStore store;
    private final ClusterClient client;
    private final ServerSessions sessions;
    private final TransactionResolver resolver;
    private final XaPrerequisites prerequisites;
    private final ServerTasks polls;
    private final ServerTasks deletions;
    private final ServerTasks purges;
    private final Map<String, Queue<String>> completedKeysByShard = new ConcurrentHashMap<>();

    /** The servers on which this client cannot resolve, and so does not poll until the next purge. */
    private final Set<String> skippedServers = ConcurrentHashMap.newKeySet();

    private volatile int clientCount = 1;
    private long roundCount;

    BackgroundRecovery(
            RingStore store,
            ClusterClient client,
            ServerSessions sessions,
            TransactionResolver resolver,
            XaPrerequisites prerequisites,
            Executor executor) {
        this.store = store;
        this.client = client;
        this.sessions = sessions;
        this.resolver = resolver;
        this.prerequisites = prerequisites;
        this.polls = new ServerTasks(executor);
        this.deletions = new ServerTasks(executor);
        this.purges = new ServerTasks(executor);
    }

    /** Queues the decision row of a transaction whose branches have all committed. */
    void scheduleDeletion(TransactionId transaction) {
        completedKeysByShard
                .computeIfAbsent(transaction.decidingShard(), shard -> new ConcurrentLinkedQueue<>())
                .add(transaction.key());
    }

    /** Starts one round's tasks, and does not wait for them. */
    void startRound() {
        Topology topology = client.getTopology();
        if (!topology.isSplit()) {
            return;
        }
        boolean polling = ThreadLocalRandom.current().nextInt(clientCount) < POLLING_CLIENT_COUNT;
        for (Shard shard : TransactionResolver.selectOnePerServer(topology.getServingShards())) {
            if (polling && !skippedServers.contains(ServerTasks.getAddress(shard))) {
                var unused = polls.submit(shard, () -> resolveServer(topology, shard));
            }
        }
        var unused = startDeletions();
        if (roundCount++ % ROUNDS_PER_PURGE == 0) {
            boolean purging = polling && roundCount > 1;
            unused = purges.submit(topology.getHomeShard(), () -> refreshAndPurge(purging));
        }
    }

    private boolean resolveServer(Topology topology, Shard shard) {
        if (prerequisites.findFailure(shard) != null) {
            return skippedServers.add(ServerTasks.getAddress(shard));
        }
        resolver.resolveReachable(topology, resolver.listPrepared(topology, List.of(shard)));
        return true;
    }

    private boolean refreshAndPurge(boolean purging) {
        boolean canResolve = skippedServers.isEmpty();
        skippedServers.clear();
        clientCount = Math.max(1, new ClientRegistry(store).countClients());
        if (purging && canResolve) {
            resolver.purgeDecisions(store::readLatest);
        }
        return true;
    }

    /** Deletes the queued decision rows. Those whose deletion fails are left to the next purge. */
    CompletableFuture<?> startDeletions() {
        Map<String, List<Shard>> shardsByServer = client.getTopology().getShards().stream()
                .filter(shard -> completedKeysByShard.containsKey(shard.name()))
                .collect(Collectors.groupingBy(ServerTasks::getAddress));
        return CompletableFuture.allOf(shardsByServer.values().stream()
                .map(shards -> deletions.submit(shards.get(0), () -> deleteCompleted(shards)))
                .toArray(CompletableFuture[]::new));
    }

    private boolean deleteCompleted(List<Shard> shards) {
        for (Shard shard : shards) {
            Queue<String> queue = completedKeysByShard.getOrDefault(shard.name(), new ArrayDeque<>());
            List<String> keys =
                    Stream.generate(queue::poll).takeWhile(Objects::nonNull).toList();
            if (!keys.isEmpty()) {
                sessions.run(shard, commands -> commands.deleteDecisions(keys));
            }
        }
        return true;
    }
}
