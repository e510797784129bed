package io.ringshift.migrator.job;

import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.DecisionTables;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.MysqlFence;
import io.ringshift.migrator.row.ReplicationStream;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.Retry;
import io.ringshift.replication.JobFencedException;
import io.ringshift.replication.job.JobLease;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * This process's lease on a rebalance. All changes to the job's stage and rows go through this class. The epoch
 * at which the job was acquired is the token of its {@link MysqlFence} on each shard.
 */
public final class RebalanceOwnership extends JobLease<String> implements AutoCloseable {
    private final RingStore store;
    private final AdminConnectionPool unfencedPool;
    private final AdminConnectionPool fencedPool;
    private final RebalanceJob acquiredJob;
    private final RebalanceJobRecord record;
    /** The shards outside the job, which store no token. A runner uses them only for misplaced rows and ID checks. */
    private final Set<String> uninvolvedShards;

    private final Set<String> skippedShards = ConcurrentHashMap.newKeySet();
    private volatile Topology topology;
    private volatile boolean isEnding;
    /** The topology in which a heartbeat found that the job was no longer this runner's. */
    private volatile @Nullable Topology takeoverTopology;

    /** For a topology whose job names this process as its runner. */
    public RebalanceOwnership(
            RingStore store,
            AdminConnectionPool unfencedPool,
            Topology acquiredTopology,
            RebalanceJob job,
            RebalanceJobRecord record) {
        super(new RebalanceJobStore(store), job.runnerId());
        this.store = store;
        this.unfencedPool = unfencedPool;
        this.topology = acquiredTopology;
        this.acquiredJob = job;
        this.record = record;
        Set<String> jobShards = job.getShardNames();
        this.uninvolvedShards = acquiredTopology.getShards().stream()
                .map(Shard::name)
                .filter(name -> !jobShards.contains(name)
                        && !name.equals(acquiredTopology.getHomeShard().name()))
                .collect(Collectors.toUnmodifiableSet());
        this.fencedPool = unfencedPool.withInitializer(this::prepareConnection);
    }

    /** Never fails on a takeover, because the topology holds the lease and the record does not. */
    @Override
    protected void writeRecord() {
        new RebalanceJobStore(store).save(acquiredJob, record);
    }

    @Override
    protected void renew() {
        Topology current = store.read();
        if (isLostIn(current)) {
            takeoverTopology = current;
            close();
            throw new JobFencedException();
        }
        save();
    }

    /** Returns the topology in which the lease was lost, if any. Without {@code mayRead}, only one that a heartbeat found. */
    public Optional<Topology> findTakeover(boolean mayRead) {
        try {
            return Optional.ofNullable(takeoverTopology == null && mayRead ? store.read() : takeoverTopology)
                    .filter(this::isLostIn);
        } catch (RingshiftException readError) {
            return Optional.ofNullable(takeoverTopology);
        }
    }

    /** Prepares each shard for the job and fences earlier runners. */
    public void fenceShards(Consumer<String> notices) {
        ParallelTasks.forEach(getShardNames(), name -> {
            Shard shard = topology.getShard(name);
            try {
                Retry.run(() -> fenceShard(shard));
            } catch (MysqlException e) {
                if (!canEndWithout(shard) || !(e.is(ErrorCategory.CONNECTION) || e.is(ErrorCategory.CANNOT_WRITE))) {
                    throw e;
                }
                skippedShards.add(name);
                notices.accept(e.getMessageWithoutRemedy()
                        + " It owns no slots, so the job ends without it. Drop its copies of the registered"
                        + " tables before it takes part in another rebalance, or remove it with 'shard remove " + name
                        + "'.");
            }
        });
    }

    /** Clients never read a shard that owns no slots, so stale rows left on it are harmless. */
    private boolean canEndWithout(Shard shard) {
        return getJob().stage() == RebalanceJob.Stage.CLEANING
                && shard.slots().isEmpty()
                && !shard.equals(topology.getHomeShard());
    }

    private void fenceShard(Shard shard) {
        String name = shard.name();
        if (getJob().newShards().contains(name) && getJob().stage() != RebalanceJob.Stage.FOLLOWING) {
            TableSchemaCopier.createDatabase(unfencedPool, topology.getHomeShard(), shard);
        }
        unfencedPool.run(shard, session -> {
            if (ShardTopologyTable.readIdentities(session).stream()
                    .noneMatch(holder -> holder.shard().equals(name))) {
                ShardTopologyTable.install(session, name, topology);
            }
            ShardTopologyTable.requireNotAhead(session, store, ShardTopologyTable.readTopology(session, name));
            JobMetadataTables.install(session);
            getFence(shard).raiseToken(session);
            JobMetadataTables.migrate(session);
            // A shard that an earlier release set up lacks them.
            DecisionTables.install(session, name);
        });
    }

    private MysqlFence getFence(Shard shard) {
        return new MysqlFence(
                shard,
                JobMetadataTables.RUNNER,
                Map.of("shard", shard.name()),
                RegisteredConnection.RUNNER_PREFIX,
                acquiredJob.fencingToken(),
                () -> acceptTopology(store.read()));
    }

    private void prepareConnection(Shard shard, AdminConnection session) {
        if (!uninvolvedShards.contains(shard.name())) {
            getFence(shard).registerConnection(session);
        }
        MysqlFence.enableReplicationMode(shard, session);
    }

    /** Returns the pool whose connections a later runner kills. */
    public AdminConnectionPool getConnectionPool() {
        return fencedPool;
    }

    /** Calls {@code work} with a pooled connection to {@code server}. */
    public <T> T call(Shard server, Function<AdminConnection, T> work) {
        return fencedPool.call(server, work);
    }

    public void run(Shard server, Consumer<AdminConnection> work) {
        fencedPool.run(server, work);
    }

    /** Commits {@code work} on a shard if this is still the runner. It must be safe to repeat. */
    public <T> T runFencedWrite(Shard shard, Function<AdminConnection, T> work) {
        return Retry.get(() -> fencedPool.call(
                shard,
                session -> session.runInTransaction(() -> {
                    if (!uninvolvedShards.contains(shard.name())) {
                        getFence(shard).requireToken(session, true);
                    }
                    return work.apply(session);
                })));
    }

    /** The topology as this runner last saw it. */
    public Topology getTopology() {
        return topology;
    }

    public RebalanceJob getJob() {
        return requireOwnedJob(topology);
    }

    public String getJobId() {
        return acquiredJob.id();
    }

    public RebalanceJobRecord getRecord() {
        return record;
    }

    public List<ReplicationStream> getStreams() {
        Topology snapshot = topology;
        return ReplicationStream.of(snapshot, requireOwnedJob(snapshot));
    }

    /** Returns the sources, the targets and the home shard (which defines the tables), excluding skipped shards. */
    public Set<String> getShardNames() {
        Set<String> shards = new TreeSet<>(getJob().getShardNames());
        shards.add(topology.getHomeShard().name());
        shards.removeAll(skippedShards);
        return shards;
    }

    /** Publishes a change at the next epoch, if this is still the runner. */
    public Topology publish(Consumer<TopologyBuilder> change) {
        return acceptTopology(store.update(current -> {
            requireOwnedJob(current);
            return current.next(change);
        }));
    }

    public Topology enterStage(RebalanceJob.Stage stage) {
        RebalanceJob next = getJob().withStage(stage);
        return publish(draft -> draft.job(next));
    }

    /** Removes the job from the topology, and returns the resulting topology. */
    public Topology endJob() {
        isEnding = true;
        return store.update(current -> {
            RebalanceJob job = current.getJob();
            if (job == null || !job.id().equals(getJobId())) {
                return current;
            }
            requireOwnedJob(current);
            return current.next(draft -> draft.job(null));
        });
    }

    /** Whether a topology shows that another process has taken the job, or ended it. */
    private boolean isLostIn(Topology newer) {
        RebalanceJob job = newer.getJob();
        return newer.getEpoch() > acquiredJob.fencingToken()
                && !isEnding
                && (job == null || !job.runnerId().equals(acquiredJob.runnerId()));
    }

    public Topology acceptTopology(Topology newer) {
        requireOwnedJob(newer);
        topology = newer;
        return newer;
    }

    private RebalanceJob requireOwnedJob(Topology candidate) {
        RebalanceJob job = candidate.getJob();
        if (job == null || !job.runnerId().equals(acquiredJob.runnerId())) {
            throw new JobFencedException();
        }
        return job;
    }

    @Override
    public void close() {
        fencedPool.close();
    }
}
