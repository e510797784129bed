package io.ringshift.cluster;

import io.ringshift.cluster.TransactionCommands.Decision;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Settles the prepared branches that a {@link TwoPhaseCommit} has left. Any number of processes may do so at once, also
 * while the coordinator is running.
 *
 * <ol>
 *   <li>List the prepared branches. Each xid names the shard that has the decision.
 *   <li>Read the decision row with a lock. A row means commit. No row means roll back, since the row was inserted before
 *       the branch was prepared, and is deleted only after the branch has committed.
 *   <li>A locked row means that the coordinator has not decided. If its connection is idle for {@link #COORDINATOR_TIMEOUT},
 *       kill that connection, which decides for a rollback.
 * </ol>
 */
public final class TransactionResolver {
    /** A coordinator that waits for a slow prepare sends a heartbeat more often than this. */
    public static final Duration COORDINATOR_TIMEOUT = Duration.ofSeconds(3);

    private static final Logger LOG = LoggerFactory.getLogger(TransactionResolver.class);
    private static final int PURGE_BATCH_SIZE = 10_000;

    /** How long {@link #awaitSettled} leaves a branch to its coordinator, which usually finishes it first. */
    private static final long GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private final TransactionCommands.Provider commands;
    private final Scheduler scheduler;

    /** A prepared branch, and a shard on the server that has it. */
    public record PreparedBranch(BranchId id, Shard shard) {}

    public TransactionResolver(AdminConnectionPool adminPool) {
        this(TransactionCommands.Provider.of(BarrierCommands.Provider.of(adminPool)), Scheduler.system());
    }

    public TransactionResolver(TransactionCommands.Provider commands, Scheduler scheduler) {
        this.commands = commands;
        this.scheduler = scheduler;
    }

    /** Returns the first of {@code shards} on each server. */
    public static List<Shard> selectOnePerServer(Collection<Shard> shards) {
        Set<String> addresses = new HashSet<>();
        return shards.stream()
                .filter(shard -> addresses.add(MysqlUrl.parse(shard.url()).getAddress()))
                .toList();
    }

    /** Lists the cluster's prepared branches on the servers of {@code shards}. */
    public List<PreparedBranch> listPrepared(Topology topology, Collection<Shard> shards) {
        Set<BranchId> seen = new HashSet<>();
        return scheduler
                .mapParallel(
                        shards,
                        shard -> readFromPrimary(shard, TransactionCommands::listPreparedBranches).stream()
                                .map(id -> new PreparedBranch(id, shard))
                                .toList())
                .stream()
                .flatMap(List::stream)
                .filter(branch -> branch.id().transaction().belongsTo(topology) && seen.add(branch.id()))
                .toList();
    }

    /** Returns {@link Decision#PENDING} also if {@code topology} is too old to locate the decision. */
    public Decision readDecision(Topology topology, TransactionId transaction) {
        return transaction
                .findDecidingShard(topology)
                .map(shard -> readFromPrimary(shard, decider -> decider.readDecision(transaction)))
                .orElse(Decision.PENDING);
    }

    /** Only on the primary does a missing decision row mean a rollback, and a missing branch that it has ended. */
    private <T> T readFromPrimary(Shard shard, Function<TransactionCommands, T> query) {
        return commands.call(shard, server -> {
            server.requireWritable();
            return query.apply(server);
        });
    }

    /** Commits or rolls back {@code branch} if its transaction is decided, and returns the decision. */
    public Decision resolve(Topology topology, PreparedBranch branch) {
        TransactionId transaction = branch.id().transaction();
        Decision decision = readDecision(topology, transaction);
        if (decision == Decision.PENDING) {
            transaction
                    .findDecidingShard(topology)
                    .ifPresent(shard -> commands.run(shard, decider -> killIfUnresponsive(decider, transaction)));
        } else {
            commands.run(branch.shard(), holder -> holder.finishBranch(branch.id(), decision == Decision.COMMIT));
        }
        return decision;
    }

    /**
     * Kills the unresponsive coordinators that hold the commit gate of {@code shard}. No branch leads to one that has
     * stalled before its first prepare.
     */
    public void killStalledCoordinators(Shard shard) {
        commands.run(shard, decider -> {
            for (String key : decider.listUncommittedKeys()) {
                killIfUnresponsive(decider, new TransactionId(key, shard.name()));
            }
        });
    }

    private static void killIfUnresponsive(TransactionCommands decider, TransactionId transaction) {
        // The second read shows that the idle connection still has this transaction, and has not returned to its pool.
        if (decider.isIdle(transaction.getConnectionId(), COORDINATOR_TIMEOUT)
                && decider.readDecision(transaction) == Decision.PENDING) {
            LOG.warn("Rolling back transaction {}, whose client has stalled during its commit", transaction.key());
            decider.killConnection(transaction.getConnectionId());
        }
    }

    /**
     * Waits until each branch that is now prepared on the servers of {@code shards} has ended, and resolves those whose
     * coordinators do not finish them.
     *
     * @param topologyReader returns the newest known topology, if a branch must be resolved
     * @return the branches that are still prepared at the deadline
     */
    public List<PreparedBranch> awaitSettled(
            Topology topology, Supplier<Topology> topologyReader, Collection<Shard> shards, long deadlineNanos) {
        long startNanos = scheduler.nanoTime();
        List<PreparedBranch> pending = new ArrayList<>(listPrepared(topology, shards));
        for (long delayMillis = 1; !pending.isEmpty() && deadlineNanos - scheduler.nanoTime() > 0; delayMillis++) {
            if (scheduler.nanoTime() - startNanos >= GRACE_NANOS) {
                resolveReachable(topologyReader.get(), pending);
            }
            scheduler.sleep(Math.min(delayMillis, TimeUnit.NANOSECONDS.toMillis(GRACE_NANOS)));
            // Only the server's list proves that a branch has ended: one that is still attached to its connection
            // cannot be finished, and gives the same error as one that is gone.
            Set<BranchId> prepared =
                    listPrepared(
                                    topology,
                                    pending.stream()
                                            .map(PreparedBranch::shard)
                                            .distinct()
                                            .toList())
                            .stream()
                            .map(PreparedBranch::id)
                            .collect(Collectors.toSet());
            pending.removeIf(branch -> !prepared.contains(branch.id()));
        }
        return pending;
    }

    /**
     * Resolves {@code branches}, except for those whose deciding shard is unreachable. Any other failure is thrown after the
     * last branch.
     */
    public void resolveReachable(Topology topology, List<PreparedBranch> branches) {
        Set<String> unreachableShards = new HashSet<>();
        RuntimeException failure = null;
        for (PreparedBranch branch : branches) {
            String decidingShard = branch.id().transaction().decidingShard();
            try {
                if (!unreachableShards.contains(decidingShard)) {
                    resolve(topology, branch);
                }
            } catch (MysqlException | RingshiftException e) {
                if (e instanceof MysqlException error && error.is(ErrorCategory.CONNECTION)) {
                    unreachableShards.add(decidingShard);
                } else {
                    failure = e;
                }
            }
        }
        if (failure != null) {
            throw failure;
        }
    }

    /**
     * Deletes the decision rows that no prepared branch needs, which killed coordinators have left. Fails if a server is
     * unreachable, because it may have such a branch.
     *
     * @param topologyReader must return a topology that is at least as new as any client's
     */
    public void purgeDecisions(Supplier<Topology> topologyReader) {
        for (Shard shard : topologyReader.get().getServingShards()) {
            Set<String> keys =
                    new LinkedHashSet<>(commands.call(shard, decider -> decider.listDecisionKeys(PURGE_BATCH_SIZE)));
            if (!keys.isEmpty()) {
                // In this order: a committed decision's branches were all prepared, on shards that serve in this
                // topology.
                Topology topology = topologyReader.get();
                listPrepared(topology, selectOnePerServer(topology.getServingShards()))
                        .forEach(branch -> keys.remove(branch.id().transaction().key()));
                commands.run(shard, decider -> decider.deleteDecisions(List.copyOf(keys)));
            }
        }
    }
}
