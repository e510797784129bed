package io.ringshift.cluster;

import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.zookeeper.Watcher;

/**
 * Operator side of the epoch barrier. For a published topology:
 * <ol>
 *   <li>Stores the topology on each affected shard.
 *   <li>Lists the client connections that are registered on those shards. A connection that registers later reads the
 *       stored epoch.
 *   <li>Waits until each listed client acknowledges the epoch in ZooKeeper, or its connections close.
 *   <li>Kills the connections that a client has abandoned and, except when waiting for a freeze, those of unresponsive
 *       clients.
 *   <li>Settles the XA branches that are then prepared on those shards, because they outlive their connections.
 * </ol>
 *
 * <p>Once the barrier has passed, no connection to those shards is running, or can begin, work from an older epoch that
 * conflicts with the topology.
 */
public final class EpochBarrier {
    public static final Duration DEFAULT_EVICTION_TIMEOUT = Duration.ofSeconds(10);

    private static final Duration ACKNOWLEDGEMENT_TIMEOUT = Duration.ofMinutes(5);
    private static final Duration NOTICE_DELAY = Duration.ofSeconds(2);
    /**
     * The polling interval for clients that have exited, which ZooKeeper would report only when their sessions expire.
     */
    private static final long RECHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
    /**
     * A client must be unresponsive for at least this many polls, so that time without polling does not count against
     * it.
     */
    private static final int MIN_POLLS_BEFORE_EVICTION = 10;

    private static final int MAX_EVICTIONS = 2;

    private final TopologyService store;
    private final BarrierCommands.Provider commandsProvider;
    private final Scheduler scheduler;
    private final Duration evictionTimeout;
    private final Consumer<String> notices;
    /** How often each client has been evicted since it last answered. */
    private final Map<String, Integer> evictions = new HashMap<>();

    private volatile CountDownLatch statusChanged = new CountDownLatch(1);
    private final Watcher watcher = event -> statusChanged.countDown();

    /**
     * The result of a barrier.
     *
     * @param statuses the status of each client that acknowledged
     * @param pendingClients descriptions of the clients that did not, and of the transactions that are still in doubt
     */
    public record Outcome(List<ClientStatus> statuses, List<String> pendingClients) {
        public boolean hasPassed() {
            return pendingClients.isEmpty();
        }
    }

    /** {@code evictionTimeout} is how long a client may ignore a barrier before it is evicted. */
    public EpochBarrier(
            RingStore store, AdminConnectionPool adminPool, Duration evictionTimeout, Consumer<String> notices) {
        this(
                TopologyService.of(store),
                BarrierCommands.Provider.of(adminPool),
                Scheduler.system(),
                evictionTimeout,
                notices);
    }

    /** Creates a barrier with injected dependencies. */
    public EpochBarrier(
            TopologyService store,
            BarrierCommands.Provider commandsProvider,
            Scheduler scheduler,
            Duration evictionTimeout,
            Consumer<String> notices) {
        this.store = store;
        this.commandsProvider = commandsProvider;
        this.scheduler = scheduler;
        this.evictionTimeout = evictionTimeout;
        this.notices = notices;
    }

    public Scheduler getScheduler() {
        return scheduler;
    }

    /** Publishes a freeze, or returns nothing if {@code current} is no longer the stored topology. */
    public Optional<FreezeAttempt> freeze(Topology current, SlotSet slots, Duration freezeTimeout) {
        return FreezeAttempt.open(store, scheduler, current, slots, freezeTimeout);
    }

    /** Stores {@code published} on {@code shards}, without waiting for any client. */
    public void storeTopologyOnShards(Topology published, Collection<String> shards) {
        scheduler.mapParallel(
                shards,
                name -> commandsProvider.call(published.getShard(name), commands -> {
                    commands.storeTopology(published);
                    return true;
                }));
    }

    /** Waits for every client of {@code shards} to acknowledge, and evicts unresponsive clients. */
    public List<ClientStatus> awaitAcknowledgements(Topology published, Collection<String> shards) {
        return awaitAcknowledgements(published, shards, status -> true);
    }

    /**
     * Like {@link #awaitAcknowledgements(Topology, Collection)}, but an acknowledgement counts only once the client's status also
     * satisfies {@code isReady}.
     */
    public List<ClientStatus> awaitAcknowledgements(
            Topology published, Collection<String> shards, Predicate<ClientStatus> isReady) {
        return awaitRound(new AcknowledgementRound(published, shards, shards, isReady));
    }

    /** Like {@link #awaitAcknowledgements(Topology, Collection)}, if the caller has stored {@code published} on {@code shards}. */
    public void awaitAcknowledgementsOfStored(Topology published, Collection<String> shards) {
        awaitRound(new AcknowledgementRound(published, shards, List.of(), status -> true));
    }

    private List<ClientStatus> awaitRound(AcknowledgementRound round) {
        long startNanos = scheduler.nanoTime();
        if (!round.awaitUntil(startNanos + NOTICE_DELAY.toNanos(), true)) {
            notices.accept("Waiting for " + String.join(", ", round.getOutcome().pendingClients()) + ".");
            if (!round.awaitUntil(startNanos + ACKNOWLEDGEMENT_TIMEOUT.toNanos(), true)) {
                throw RingshiftException.failed(
                        ErrorCode.CLIENT_NOT_READY,
                        "Timed out after " + ACKNOWLEDGEMENT_TIMEOUT.toMinutes() + " minutes waiting for "
                                + String.join(", ", round.getOutcome().pendingClients())
                                + ". End its open transaction or statement, and check that it can reach every shard.");
            }
        }
        return round.getOutcome().statuses();
    }

    /** Waits for every client to acknowledge a freeze, but only until the deadline, and evicts nobody. */
    public Outcome awaitAcknowledgementsUntil(Topology published, Collection<String> shards, long deadlineNanos) {
        AcknowledgementRound round = new AcknowledgementRound(published, shards, shards, status -> true);
        round.awaitUntil(deadlineNanos, false);
        return round.getOutcome();
    }

    private record ClientConnection(Shard shard, RegisteredConnection connection) {}

    private final class AcknowledgementRound {
        private final Topology published;
        private final long epoch;
        private final List<Shard> shards;
        private final Predicate<ClientStatus> isReady;
        private final Map<String, List<ClientConnection>> pending;
        private final Map<String, String> processes = new HashMap<>();
        private final Map<String, Long> unresponsiveNanos = new HashMap<>();
        private final List<ClientStatus> statuses = new ArrayList<>();
        private List<TransactionResolver.PreparedBranch> preparedBranches = List.of();
        private long lastPollNanos;
        private long lastRecheckNanos;

        AcknowledgementRound(
                Topology published,
                Collection<String> names,
                Collection<String> staleShards,
                Predicate<ClientStatus> isReady) {
            this.published = published;
            this.epoch = published.getEpoch();
            this.shards = names.stream().map(published::getShard).toList();
            this.isReady = isReady;
            // Store the epoch before listing: a connection that the list misses registered later, and so reads the new
            // epoch.
            storeTopologyOnShards(published, staleShards);
            this.pending = listConnections().stream()
                    .collect(Collectors.groupingBy(
                            entry -> entry.connection().client(),
                            HashMap::new,
                            Collectors.toCollection(ArrayList::new)));
            this.lastPollNanos = scheduler.nanoTime();
            this.lastRecheckNanos = lastPollNanos;
        }

        private List<ClientConnection> listConnections() {
            return scheduler
                    .mapParallel(
                            shards,
                            shard -> commandsProvider.call(shard, BarrierCommands::listLive).stream()
                                    .filter(RegisteredConnection::isClient)
                                    .map(connection -> new ClientConnection(shard, connection))
                                    .toList())
                    .stream()
                    .flatMap(List::stream)
                    .toList();
        }

        boolean awaitUntil(long deadlineNanos, boolean evictUnresponsive) {
            while (true) {
                statusChanged = new CountDownLatch(1);
                updateUnresponsiveTime();
                store.readStatuses(List.copyOf(pending.keySet()), watcher).forEach(this::recordStatus);
                removeClosedConnections();
                if (evictUnresponsive) {
                    pending.entrySet().removeIf(client -> evictIfUnresponsive(client.getKey(), client.getValue()));
                }
                long remainingNanos = deadlineNanos - scheduler.nanoTime();
                if (pending.isEmpty()) {
                    // Only now, because a client can prepare a branch until it has acknowledged or its connection has
                    // ended.
                    preparedBranches = new TransactionResolver(
                                    TransactionCommands.Provider.of(commandsProvider), scheduler)
                            .awaitSettled(published, store::read, shards, deadlineNanos);
                    return preparedBranches.isEmpty();
                }
                if (remainingNanos <= 0) {
                    return false;
                }
                scheduler.awaitOrCancel(statusChanged, Math.min(remainingNanos, RECHECK_NANOS));
            }
        }

        /**
         * Adds the time since the last poll to each pending client. A pause of this process, or a ZooKeeper outage,
         * counts as one poll.
         */
        private void updateUnresponsiveTime() {
            long now = scheduler.nanoTime();
            long elapsedNanos = Math.min(now - lastPollNanos, evictionTimeout.toNanos() / MIN_POLLS_BEFORE_EVICTION);
            pending.keySet().forEach(client -> unresponsiveNanos.merge(client, elapsedNanos, Long::sum));
            lastPollNanos = now;
        }

        private void recordStatus(ClientStatus status) {
            processes.put(status.id(), status.process());
            if (status.seenEpoch() >= epoch) {
                unresponsiveNanos.remove(status.id());
                evictions.remove(status.id());
            }
            if (status.acknowledgedEpoch() >= epoch && isReady.test(status)) {
                // Work that timed out or lost its connection has ended for the client, and the server may yet commit
                // it.
                evict(pending.getOrDefault(status.id(), List.of()).stream()
                        .filter(entry -> status.abandonedLocks()
                                .contains(entry.connection().lock()))
                        .toList());
                pending.remove(status.id());
                statuses.add(status);
            }
        }

        private void removeClosedConnections() {
            if (!pending.isEmpty() && scheduler.nanoTime() - lastRecheckNanos >= RECHECK_NANOS) {
                Set<ClientConnection> live = Set.copyOf(listConnections());
                pending.values().forEach(connections -> connections.retainAll(live));
                pending.values().removeIf(List::isEmpty);
                lastRecheckNanos = scheduler.nanoTime();
            }
        }

        private boolean evictIfUnresponsive(String client, List<ClientConnection> connections) {
            if (unresponsiveNanos.getOrDefault(client, 0L) < evictionTimeout.toNanos()) {
                return false;
            }
            // The client would reconnect before every freeze, so evicting it again would only cause more errors for its
            // users.
            if (evictions.merge(client, 1, Integer::sum) > MAX_EVICTIONS) {
                throw RingshiftException.failed(
                        ErrorCode.CLIENT_NOT_READY,
                        "The shards keep receiving connections from " + describe(client)
                                + ", which does not respond through ZooKeeper. Restore its connectivity to ZooKeeper,"
                                + " or stop it.");
            }
            notices.accept("Killing the connections of " + describe(client) + ", which is unresponsive.");
            evict(connections);
            return true;
        }

        private void evict(List<ClientConnection> connections) {
            connections.stream()
                    .collect(Collectors.groupingBy(
                            ClientConnection::shard,
                            Collectors.mapping(ClientConnection::connection, Collectors.toList())))
                    .forEach((shard, registrations) -> commandsProvider.call(shard, commands -> {
                        RegisteredConnection.evict(commands, scheduler, registrations);
                        return true;
                    }));
        }

        private String describe(String client) {
            return "the client " + processes.getOrDefault(client, client);
        }

        Outcome getOutcome() {
            return new Outcome(
                    List.copyOf(statuses),
                    Stream.concat(
                                    pending.keySet().stream().map(this::describe),
                                    preparedBranches.stream()
                                            .map(branch -> "the in-doubt transaction "
                                                    + branch.id().transaction().key()))
                            .distinct()
                            .sorted()
                            .toList());
        }
    }
}
