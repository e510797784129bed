package io.ringshift.admin;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.DecisionTables;
import io.ringshift.cluster.TransactionCommands.Decision;
import io.ringshift.cluster.TransactionId;
import io.ringshift.cluster.TransactionResolver;
import io.ringshift.cluster.TransactionResolver.PreparedBranch;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.Grants;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Lists and settles the transactions that are prepared on some shards and have not finished. */
public record TransactionAdmin(RingStore store, AdminConnectionPool adminPool) {
    /** Lets a stalled coordinator time out, and then its branches be rolled back. */
    private static final Duration RESOLVE_TIMEOUT = TransactionResolver.COORDINATOR_TIMEOUT.multipliedBy(2);

    /**
     * A transaction with prepared branches.
     *
     * @param decision null if its deciding shard is unreachable
     * @param servers the addresses of the servers that have its branches
     */
    public record InDoubtTransaction(
            TransactionId id, @Nullable Decision decision, List<String> servers) {}

    /** {@code errors} has a message for each server that could not be read. */
    public record Listing(List<InDoubtTransaction> transactions, List<String> errors) {}

    /** What {@link #resolve} has settled, and what remains. */
    public record Resolution(int settledCount, Listing remaining) {}

    private TransactionResolver createResolver() {
        return new TransactionResolver(adminPool);
    }

    /** Includes the transactions that a running client is committing at this moment. */
    public Listing list() {
        Topology topology = store.read();
        List<String> errors = new CopyOnWriteArrayList<>();
        Map<TransactionId, List<String>> serversByTransaction = new TreeMap<>(Comparator.comparing(TransactionId::key));
        for (PreparedBranch branch : listReachable(topology, errors)) {
            serversByTransaction
                    .computeIfAbsent(branch.id().transaction(), id -> new ArrayList<>())
                    .add(MysqlUrl.parse(branch.shard().url()).getAddress());
        }
        Set<String> unreachableShards = new HashSet<>();
        List<InDoubtTransaction> transactions = new ArrayList<>();
        serversByTransaction.forEach((id, servers) -> {
            Decision decision = null;
            try {
                decision = unreachableShards.contains(id.decidingShard())
                        ? null
                        : createResolver().readDecision(topology, id);
            } catch (MysqlException e) {
                unreachableShards.add(id.decidingShard());
            }
            transactions.add(new InDoubtTransaction(
                    id, decision, servers.stream().distinct().toList()));
        });
        return new Listing(transactions, errors);
    }

    private List<PreparedBranch> listReachable(Topology topology, List<String> errors) {
        return ParallelTasks.map(listServers(topology), shard -> {
                    try {
                        return createResolver().listPrepared(topology, List.of(shard));
                    } catch (MysqlException e) {
                        errors.add(String.valueOf(e.getMessage()));
                        return List.<PreparedBranch>of();
                    }
                })
                .stream()
                .flatMap(List::stream)
                .toList();
    }

    private static List<Shard> listServers(Topology topology) {
        return topology.getShards().isEmpty()
                ? List.of()
                : TransactionResolver.selectOnePerServer(topology.getServingShards());
    }

    /** Creates any missing decision tables, waits until the transactions that are now in doubt are settled, and purges. */
    public Resolution resolve() {
        Topology topology = store.read();
        List<TransactionId> before =
                list().transactions().stream().map(InDoubtTransaction::id).toList();
        long deadlineNanos = System.nanoTime() + RESOLVE_TIMEOUT.toNanos();
        ParallelTasks.forEach(topology.getShards().isEmpty() ? List.of() : topology.getServingShards(), shard -> {
            try {
                adminPool.run(shard, session -> installTables(session, shard));
                createResolver().awaitSettled(topology, store::read, List.of(shard), deadlineNanos);
            } catch (MysqlException e) {
                // The listing below reports an unreachable server.
                if (!e.is(ErrorCategory.CONNECTION)) {
                    throw e;
                }
            }
        });
        Listing after = list();
        List<InDoubtTransaction> remaining = after.transactions().stream()
                .filter(transaction -> before.contains(transaction.id()))
                .toList();
        if (after.errors().isEmpty()) {
            purgeDecisions();
        }
        return new Resolution(before.size() - remaining.size(), new Listing(remaining, after.errors()));
    }

    private static void installTables(AdminConnection session, Shard shard) {
        if (!DecisionTables.install(session, shard.name())) {
            throw RingshiftException.refused(
                    ErrorCode.PRIVILEGE_MISSING,
                    session.getServerLabel()
                            + ": cannot list prepared transactions. Run: GRANT XA_RECOVER_ADMIN ON *.* TO "
                            + Grants.readCurrentAccount(session) + ".");
        }
    }

    /**
     * Settles what can be settled without waiting, on the reachable servers, and returns the transactions that were in
     * doubt. Only those in {@code overdue} are touched, since a new one's coordinator is usually about to finish it.
     */
    public Set<TransactionId> resolveOverdue(Topology topology, Set<TransactionId> overdue) {
        List<PreparedBranch> branches = listReachable(topology, new CopyOnWriteArrayList<>());
        createResolver()
                .resolveReachable(
                        topology,
                        branches.stream()
                                .filter(branch -> overdue.contains(branch.id().transaction()))
                                .toList());
        return branches.stream().map(branch -> branch.id().transaction()).collect(Collectors.toSet());
    }

    public void purgeDecisions() {
        if (!store.read().getShards().isEmpty()) {
            createResolver().purgeDecisions(store::readLatest);
        }
    }

    /** Throws unless every transaction whose decision is on {@code shard} is settled. */
    public void requireNoDecisionsOn(Shard shard, Topology topology) {
        TransactionResolver resolver = createResolver();
        Predicate<PreparedBranch> isDecidedThere =
                branch -> branch.id().transaction().decidingShard().equals(shard.name());
        // Before the first cutover no transaction spans shards, and afterwards every server may have a branch.
        List<Shard> servers = topology.isSplit() ? listServers(topology) : List.of();
        resolver.resolveReachable(
                topology,
                resolver.listPrepared(topology, servers).stream()
                        .filter(isDecidedThere)
                        .toList());
        if (resolver.listPrepared(topology, servers).stream().anyMatch(isDecidedThere)) {
            throw RingshiftException.refused(
                    ErrorCode.TRANSACTION_IN_DOUBT,
                    "Shard " + shard.name() + " has the decision of a transaction that is still prepared on another"
                            + " shard. Make it reachable, and run 'transaction resolve'.");
        }
    }

    /** Returns a warning for each of {@code shards} on which applications cannot commit atomically, for lack of the tables. */
    public List<String> findWarnings(List<Shard> shards) {
        return shards.stream()
                .filter(shard -> !adminPool.call(shard, session -> DecisionTables.isInstalled(session, shard.name())))
                .map(shard -> "Shard " + shard.name() + " has no table " + DecisionTables.DECISIONS
                        + ", so transactions cannot write under several keys. Run 'transaction resolve'.")
                .toList();
    }
}
