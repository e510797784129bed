package io.ringshift.migrator.simulation;

import io.ringshift.cluster.BarrierCommands;
import io.ringshift.cluster.EpochBarrier;
import io.ringshift.migrator.CutoverOperations;
import io.ringshift.migrator.SlotCutover;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * One command of an operator, which starts or takes over a job and drives it with a real {@link EpochBarrier} and
 * {@link SlotCutover}. The rest of a runner is a model: its token on the shards, and a binlog streamer that copies the rows that
 * changed.
 */
final class SimulatedOperator implements CutoverOperations {
    private static final Duration UNRESPONSIVE_TIMEOUT = Duration.ofMillis(500);
    private static final Duration FREEZE_TIMEOUT = Duration.ofMillis(100);

    final SimulatedProcess node;
    final SimulatedZooKeeper.Session zooKeeper;
    private final SimulatedCluster cluster;
    private final DeterministicScheduler scheduler;
    private final EpochBarrier barrier;
    private final Map<String, Integer> generations = new TreeMap<>();
    private final Map<Integer, Integer> applied = new HashMap<>();
    private Topology topology;
    private boolean done;

    SimulatedOperator(SimulatedCluster cluster, String name) {
        this.cluster = cluster;
        this.scheduler = cluster.scheduler;
        this.node = new SimulatedProcess(name, cluster, scheduler.pickRandom(List.of(0.0, 0.02, 0.1)));
        this.zooKeeper = cluster.zooKeeper.new Session(node);
        BarrierCommands.Provider commands = new BarrierCommands.Provider() {
            @Override
            public <T> T call(Shard shard, Function<BarrierCommands, T> work) {
                SimulatedMysqlServer server = cluster.getServer(shard.name());
                if (!server.isPrimary(shard.url())) {
                    // The change of a shard's URL fences the runner.
                    throw createFencedError();
                }
                return work.apply(server.createBarrierCommands(new SimulatedMysqlServer.Channel() {
                    @Override
                    public <R> R call(Supplier<R> statement) {
                        // A deciding shard need not belong to the job, and then has no token.
                        return getShardNames().contains(server.name)
                                ? callFenced(server.name, ignored -> statement.get())
                                : node.call(statement);
                    }
                }));
            }
        };
        this.barrier = new EpochBarrier(zooKeeper, commands, node, UNRESPONSIVE_TIMEOUT, this::addTrace);
        node.start(() -> {
            try {
                run();
            } catch (RingshiftException | MysqlException e) {
                addTrace("stops: " + e.getMessage());
            }
            done = true;
        });
    }

    boolean isDone() {
        return done || node.isDead();
    }

    private void addTrace(String message) {
        scheduler.addTrace(node.name + ": " + message);
    }

    private void run() {
        Topology current = zooKeeper.read();
        RebalanceJob activeJob = current.getJob();
        if (activeJob == null && (cluster.isFaultPhaseOver() || !cluster.runsJobs)) {
            return;
        }
        Topology acquiredTopology = current.next(draft -> draft.freeze(null)
                .job(activeJob == null ? createRandomJob(current) : activeJob.withRunner(node.name, draft.epoch())));
        if (!zooKeeper.compareAndSet(acquiredTopology)) {
            return;
        }
        topology = acquiredTopology;
        for (String shard : getShardNames()) {
            SimulatedMysqlServer server = cluster.getServer(shard);
            node.call(() -> server.fencingToken = Math.max(server.fencingToken, acquiredTopology.getEpoch()));
            generations.put(shard, node.call(() -> server.generation));
        }
        if (getJob().stage() == RebalanceJob.Stage.COPYING) {
            barrier.awaitAcknowledgements(topology, getShardNames());
            replicateChanges(getShardNames());
            enterStage(RebalanceJob.Stage.FOLLOWING);
        }
        if (getJob().stage() == RebalanceJob.Stage.CLEANING || !runCutoverOrRollback()) {
            cleanUp();
        }
    }

    private RebalanceJob createRandomJob(Topology current) {
        Map<String, SlotMove> moves = new TreeMap<>();
        int requiredSlot = scheduler.nextInt(SimulatedCluster.ROWS);
        for (int slot = 0; slot < SimulatedCluster.ROWS; slot++) {
            String from = current.getOwner(slot).name();
            if (slot == requiredSlot || scheduler.nextBoolean(0.25)) {
                String to = scheduler.pickRandom(SimulatedCluster.SHARDS.stream()
                        .filter(name -> !name.equals(from))
                        .toList());
                moves.merge(
                        from + to,
                        new SlotMove(from, to, SlotSet.of(slot)),
                        (a, b) -> new SlotMove(from, to, a.slots().plus(b.slots())));
            }
        }
        long epoch = current.getEpoch() + 1;
        return new RebalanceJob(
                "job" + epoch, RebalanceJob.Stage.COPYING, List.copyOf(moves.values()), List.of(), node.name, epoch);
    }

    /** Cuts over or rolls back once. Returns false if it is time to clean up, or to abort, instead. */
    private boolean runCutoverOrRollback() {
        List<SlotMove> forwardMoves = topology.getUnswitchedMoves();
        List<SlotMove> reverseMoves =
                topology.getSwitchedMoves().stream().map(SlotMove::reversed).toList();
        if (forwardMoves.isEmpty()
                ? cluster.isFaultPhaseOver() || scheduler.nextBoolean(0.7)
                : reverseMoves.isEmpty() && !cluster.isFaultPhaseOver() && scheduler.nextBoolean(0.1)) {
            return false;
        }
        boolean rollBack = forwardMoves.isEmpty()
                || (!reverseMoves.isEmpty() && !cluster.isFaultPhaseOver() && scheduler.nextBoolean(0.3));
        SlotSet all = SlotMove.collectSlots(forwardMoves);
        SlotSet part = scheduler.nextBoolean(0.5) ? all : all.takeLowest(1 + scheduler.nextInt(2));
        List<SlotMove> selectedMoves = rollBack
                ? reverseMoves
                : forwardMoves.stream()
                        .map(move -> move.limitedTo(part))
                        .filter(move -> !move.slots().isEmpty())
                        .toList();
        new SlotCutover(this, barrier, selectedMoves, FREEZE_TIMEOUT, clients -> {})
                .run(duration -> {}, this::addTrace);
        cluster.incrementCounter(rollBack ? SimulationCounter.ROLLBACKS : SimulationCounter.CUTOVERS);
        if (cluster.hasFrozenPreparedSlot()) {
            cluster.incrementCounter(
                    rollBack
                            ? SimulationCounter.ROLLBACKS_OF_PREPARED_SLOTS
                            : SimulationCounter.CUTOVERS_OF_PREPARED_SLOTS);
        }
        return true;
    }

    private void cleanUp() {
        Topology cleaning = enterStage(RebalanceJob.Stage.CLEANING);
        barrier.awaitAcknowledgements(cleaning, getShardNames());
        for (String shard : getJob().getShardNames()) {
            SlotSet foreign =
                    getJob().getSlotsOf(shard).minus(cleaning.getShard(shard).slots());
            callFenced(shard, server -> server.rows.keySet().removeIf(foreign::contains));
        }
        Set<String> shards = getShardNames();
        Topology ended = update(draft -> draft.job(null));
        cluster.incrementCounter(SimulationCounter.JOBS);
        barrier.storeTopologyOnShards(ended, shards);
    }

    private Set<String> getShardNames() {
        Set<String> shards = new TreeSet<>(getJob().getShardNames());
        shards.add(topology.getHomeShard().name());
        return shards;
    }

    private Topology enterStage(RebalanceJob.Stage stage) {
        return publish(draft -> draft.job(getJob().withStage(stage)));
    }

    private <T> T callFenced(String shard, Function<SimulatedMysqlServer, T> work) {
        SimulatedMysqlServer server = cluster.getServer(shard);
        long fencingToken = getJob().fencingToken();
        return node.call(() -> {
            if (server.fencingToken != fencingToken) {
                throw createFencedError();
            }
            return work.apply(server);
        });
    }

    private static RingshiftException createFencedError() {
        return RingshiftException.failed(ErrorCode.JOB_TAKEN_OVER, "Another process has taken the job over.");
    }

    private void replicateChanges(Collection<String> origins) {
        List<SlotMove> flows = new ArrayList<>(topology.getUnswitchedMoves());
        topology.getSwitchedMoves().forEach(move -> flows.add(move.reversed()));
        for (SlotMove flow : flows) {
            if (origins.contains(flow.from())) {
                Map<Integer, Integer> changed = callFenced(flow.from(), server -> new TreeMap<>(server.rows));
                changed.entrySet()
                        .removeIf(row -> !flow.slots().contains(row.getKey())
                                || row.getValue().equals(applied.get(row.getKey())));
                callFenced(flow.to(), server -> {
                    server.rows.putAll(changed);
                    return true;
                });
                applied.putAll(changed);
            }
        }
    }

    @Override
    public Topology getTopology() {
        return topology;
    }

    @Override
    public RebalanceJob getJob() {
        return topology.getJob();
    }

    @Override
    public Topology publish(Consumer<TopologyBuilder> change) {
        return adoptTopology(update(change));
    }

    private Topology update(Consumer<TopologyBuilder> change) {
        while (true) {
            Topology next = adoptTopology(zooKeeper.read()).next(change);
            if (zooKeeper.compareAndSet(next)) {
                return next;
            }
        }
    }

    @Override
    public Topology adoptTopology(Topology newer) {
        if (newer.getJob() == null || !newer.getJob().runnerId().equals(node.name)) {
            throw createFencedError();
        }
        topology = newer;
        return newer;
    }

    @Override
    public void catchUpAndVerify() {
        requireSameServers(getShardNames());
        replicateChanges(getShardNames());
    }

    @Override
    public Optional<String> findExternalWriter(Collection<String> shards) {
        return Optional.empty();
    }

    @Override
    public boolean drain(Collection<String> shards, long deadlineNanos) {
        requireSameServers(shards);
        replicateChanges(shards);
        // A streamer that has caught up reports success even after the deadline.
        return scheduler.getNowNanos() < deadlineNanos || scheduler.nextBoolean(0.5);
    }

    /** It never looks at the rows, so that it cannot hide a fault of the barrier. */
    @Override
    public boolean verifyFrozenChanges() {
        boolean isVerified = scheduler.nextBoolean(0.95);
        if (isVerified) {
            cluster.recordVerification(topology.getEpoch() + 1);
        }
        return isVerified;
    }

    @Override
    public void requireSameServers(Collection<String> shards) {
        for (String shard : shards) {
            if (!generations.get(shard).equals(callFenced(shard, server -> server.generation))) {
                throw RingshiftException.failed(ErrorCode.SERVER_UNAVAILABLE, "Shard " + shard + " has failed over.");
            }
        }
    }

    @Override
    public boolean decideWhilePaused(long deadlineNanos, BooleanSupplier decision) {
        node.sleepSimulated(node.nextLatency());
        return decision.getAsBoolean();
    }

    @Override
    public Map<String, Long> readNextAutoIncrements(Shard shard, List<String> tables) {
        return Map.of(tables.get(0), callFenced(shard.name(), server -> server.nextId));
    }
}
