package io.ringshift.migrator.simulation;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import io.ringshift.cluster.BranchId;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CountDownLatch;

/**
 * One simulation run: three shards, some applications, and an operator that moves slots, first under injected faults
 * and then without.
 */
final class SimulatedCluster {
    static final int ROWS = 6;
    static final SlotSet SLOTS = SlotSet.range(0, ROWS - 1);
    static final List<String> SHARDS = List.of("a", "b", "c");

    private static final String TABLE = "t";
    private static final long FAULT_PHASE_NANOS = 4000 * DeterministicScheduler.MILLI;
    private static final long RECOVERY_NANOS = 60_000 * DeterministicScheduler.MILLI;
    private static final long POLL_NANOS = 20 * DeterministicScheduler.MILLI;

    final DeterministicScheduler scheduler;
    final SimulatedZooKeeper zooKeeper;
    final SimulatedFaultInjector faultInjector;
    /** If false, no barrier evicts a stalled coordinator or settles its branches, so the resolvers alone must. */
    final boolean runsJobs;

    final List<SimulatedApplication> applications = new ArrayList<>();
    final Map<SimulationCounter, Long> counts = new EnumMap<>(SimulationCounter.class);

    private final Set<Fault> faults = EnumSet.noneOf(Fault.class);
    private final Map<String, SimulatedMysqlServer> servers = new TreeMap<>();

    private final SimulatedProcess scenarioProcess;

    /** The transaction of each committed write, by slot and in commit order. */
    private final ListMultimap<Integer, CommitOutcome> commits = ArrayListMultimap.create();

    private final Set<Long> verifiedFreezeEpochs = new TreeSet<>();
    private long highestId;
    private int processCount;
    private boolean isSnapshotRequested;
    private CountDownLatch nextFreeze = new CountDownLatch(1);
    /** Whether a slot of the latest freeze has had a prepared branch during that freeze. */
    private boolean hasFrozenPreparedSlot;

    private SimulatedOperator operator;

    SimulatedCluster(long seed) {
        scheduler = new DeterministicScheduler(seed);
        runsJobs = scheduler.nextBoolean(0.85);
        boolean excludeApplicationFaults = scheduler.nextBoolean(0.25);
        for (Fault fault : Fault.values()) {
            if (scheduler.nextBoolean(0.4) && !(excludeApplicationFaults && fault.affectsApplications)) {
                faults.add(fault);
            }
        }

        Topology first = Topology.initial().next(draft -> {
            SHARDS.forEach(name -> draft.put(Shard.of(name, "mysql://user@" + name + "/shop", 1)));
            draft.put(new TableRule(TABLE, null, new AutoIncrementColumn("id", 1, Long.MAX_VALUE), List.of()));
            if (!runsJobs || scheduler.nextBoolean(0.5)) {
                draft.apply(new SlotMove("a", "b", SlotSet.of(0, 1)));
            }
        });
        SHARDS.forEach(name -> servers.put(name, new SimulatedMysqlServer(this, name, first)));
        SLOTS.stream()
                .forEach(slot -> getServer(first.getOwner(slot).name()).rows.put(slot, 0));
        zooKeeper = new SimulatedZooKeeper(this, first);
        faultInjector = new SimulatedFaultInjector(this, faults);
        scenarioProcess = new SimulatedProcess("scenario", this, 0);
    }

    /** Returns the violated invariant, if any. */
    Optional<String> run() {
        scheduler.addTrace("faults: " + faults);
        scenarioProcess.start(this::runScenario);
        return scheduler.run();
    }

    private void runScenario() {
        for (int count = 1 + scheduler.nextInt(3); count > 0; count--) {
            startApplication();
        }
        startOperator();
        faultInjector.start();
        while (!isFaultPhaseOver()
                || !operator.isDone()
                || zooKeeper.getTopology().getJob() != null) {
            awaitProgress("the job");
            if (operator.isDone()) {
                // The takeover of a dead runner's job can be delayed.
                scenarioProcess.sleepSimulated(
                        scheduler.nextNanosUpTo(operator.node.isDead() && scheduler.nextBoolean(0.3) ? 2000 : 50));
                startOperator();
                scenarioProcess.sleepSimulated(POLL_NANOS);
            }
        }
        long ended = scheduler.getNowNanos();
        List<BranchId> remainingBranches = listPreparedBranches();
        while (!applications.stream().allMatch(application -> application.hasRecoveredSince(ended))) {
            awaitProgress("an application");
        }
        while (!Collections.disjoint(remainingBranches, listPreparedBranches())) {
            awaitProgress("a prepared branch");
        }
        isSnapshotRequested = true;
        while (isSnapshotRequested) {
            awaitProgress("a snapshot reader");
        }
        requireNoLostWrites();
        scheduler.finish();
    }

    private void awaitProgress(String subject) {
        scheduler.require(
                scheduler.getNowNanos() < FAULT_PHASE_NANOS + RECOVERY_NANOS,
                () -> "progress: " + subject + " has not recovered 60 s after the last fault");
        scenarioProcess.sleepSimulated(POLL_NANOS);
    }

    private void requireNoLostWrites() {
        for (SimulatedMysqlServer server : servers.values()) {
            Map<Integer, Integer> expectedRows = new TreeMap<>();
            SLOTS.intersect(zooKeeper.getTopology().getShard(server.name).slots()).stream()
                    .forEach(slot -> expectedRows.put(slot, getCommitCount(slot)));
            scheduler.require(
                    server.rows.equals(expectedRows),
                    () -> "durability: shard " + server.name + " ends with " + server.rows + " instead of "
                            + expectedRows);
        }
        long floor = zooKeeper.getTopology().getTable(TABLE).autoId().floor();
        scheduler.require(
                !zooKeeper.getTopology().isSplit() || highestId < floor,
                () -> "ids: the server generated " + highestId + ", and the driver starts at " + floor);
    }

    void startApplication() {
        applications.add(new SimulatedApplication(this, "client" + ++processCount));
    }

    void startOperator() {
        if (operator != null && !operator.isDone()) {
            incrementCounter(SimulationCounter.TAKEOVERS_FROM_A_LIVE_RUNNER);
        }
        operator = new SimulatedOperator(this, "runner" + ++processCount);
    }

    SimulatedOperator getOperator() {
        return operator;
    }

    SimulatedMysqlServer getServer(String name) {
        return servers.get(name);
    }

    /** Whether faults have stopped, so that the job must come to its end. */
    boolean isFaultPhaseOver() {
        return scheduler.getNowNanos() > FAULT_PHASE_NANOS;
    }

    CountDownLatch getNextFreeze() {
        return nextFreeze;
    }

    boolean isFrozen() {
        return zooKeeper.getTopology().getFreeze() != null;
    }

    boolean isFaultActive(Fault fault) {
        return faults.contains(fault) && !isFaultPhaseOver();
    }

    boolean hasApplicationFaults() {
        return faults.stream().anyMatch(fault -> fault.affectsApplications);
    }

    void incrementCounter(SimulationCounter counter) {
        counts.merge(counter, 1L, Long::sum);
    }

    int getCommitCount(int slot) {
        return commits.get(slot).size();
    }

    List<BranchId> listPreparedBranches() {
        return servers.values().stream()
                .flatMap(server -> server.transactions.prepared.keySet().stream())
                .toList();
    }

    /** Returns the share of transactions that read a consistent snapshot. Such a reader also settles branches. */
    double getSnapshotProbability() {
        if (isSnapshotRequested) {
            return 0.3;
        }
        return runsJobs && !isFaultPhaseOver() ? 0.02 : 0;
    }

    /** Checks that {@code rows}, which are one for each slot, show all or none of the writes of each transaction. */
    void recordSnapshot(List<SimulatedConnection.ObservedRow> rows) {
        incrementCounter(SimulationCounter.CONSISTENT_SNAPSHOTS);
        isSnapshotRequested = false;
        Map<CommitOutcome, Set<Integer>> visibleSlots = new LinkedHashMap<>();
        for (SimulatedConnection.ObservedRow row : rows) {
            for (CommitOutcome outcome : commits.get(row.slot()).subList(0, row.committed())) {
                visibleSlots
                        .computeIfAbsent(outcome, ignored -> new TreeSet<>())
                        .add(row.slot());
            }
        }
        visibleSlots.forEach((outcome, slots) -> scheduler.require(
                slots.equals(outcome.writtenSlots),
                () -> "consistency: a snapshot shows only the writes to " + slots + " of a transaction on "
                        + outcome.writtenSlots));
    }

    /** Gives the replica that has just taken over {@code server} its own URL, unless slots are frozen. */
    void changeUrl(SimulatedMysqlServer server) {
        Topology current = zooKeeper.getTopology();
        if (current.getFreeze() == null) {
            incrementCounter(SimulationCounter.URL_CHANGES);
            Shard shard = current.getShard(server.name);
            server.replaceUrl(shard.url());
            String url = "mysql://user@" + server.name + server.generation + "/shop";
            zooKeeper.publishTopology(scenarioProcess, current.next(draft -> draft.put(shard.withUrl(url))));
        }
    }

    void recordPrepare(List<Integer> slots) {
        hasFrozenPreparedSlot |= slots.stream().anyMatch(zooKeeper.getTopology().getFrozenSlots()::contains);
    }

    boolean hasFrozenPreparedSlot() {
        return hasFrozenPreparedSlot;
    }

    private List<Integer> listPreparedSlots(SlotSet slots) {
        return slots.intersect(SLOTS).stream()
                .filter(slot ->
                        servers.values().stream().anyMatch(server -> server.transactions.hasPreparedWrite(slot)))
                .boxed()
                .toList();
    }

    void recordCommit(SimulatedMysqlServer server, int slot, long id, CommitOutcome outcome) {
        commits.put(slot, outcome);
        highestId = Math.max(highestId, id);
        server.rows.computeIfPresent(slot, (ignored, value) -> value + 1);
        Shard owner = zooKeeper.getTopology().getOwner(slot);
        scheduler.require(
                owner.name().equals(server.name),
                () -> "durability: a write to row " + slot + " was committed on " + server.name
                        + " after its cutover to " + owner.name());
        scheduler.require(
                server.storedTopology.getOwner(slot).name().equals(server.name),
                () -> "recovery: " + server.name + " accepted a write to row " + slot
                        + ", and its stored topology assigns that slot to another shard");
    }

    /** The final verification has passed under the freeze of this epoch. */
    void recordVerification(long epoch) {
        verifiedFreezeEpochs.add(epoch);
    }

    /** A failover can lose a copy until the final verification. Losing one later is dropping a commit, which is not covered. */
    boolean mayLose(SimulatedMysqlServer server, int slot) {
        Topology now = zooKeeper.getTopology();
        return !now.getOwner(slot).name().equals(server.name) && !verifiedFreezeEpochs.contains(now.getEpoch());
    }

    void recordPublication(SimulatedProcess publisher, Topology before, Topology after) {
        boolean switched = after.getLayoutEpoch() != before.getLayoutEpoch();
        scheduler.addTrace(publisher.name + " publishes epoch " + after.getEpoch() + ": "
                + (after.getJob() == null
                        ? "no job"
                        : after.getJob().stage() + " " + after.getJob().moves())
                + (after.getFreeze() == null ? "" : ", frozen " + after.getFrozenSlots())
                + (switched ? ", switched " + after.getSwitchedMoves() : ""));
        scheduler.require(
                !switched || verifiedFreezeEpochs.contains(before.getEpoch()),
                () -> "verification: " + publisher.name
                        + " cut over without a passed verification in the current freeze");
        for (int slot : listPreparedSlots(SLOTS)) {
            scheduler.require(
                    before.getOwner(slot).name().equals(after.getOwner(slot).name()),
                    () -> "branches: row " + slot + " changed its owner while it had a prepared branch");
        }
        if (after.getFreeze() != null) {
            hasFrozenPreparedSlot = !listPreparedSlots(after.getFrozenSlots()).isEmpty();
            nextFreeze.countDown();
            nextFreeze = new CountDownLatch(1);
        }
        if (before.getFreeze() != null && !switched && after.getJob().equals(before.getJob())) {
            incrementCounter(
                    publisher.name.equals(after.getJob().runnerId())
                            ? SimulationCounter.FREEZES_ABORTED_BY_THE_RUNNER
                            : SimulationCounter.FREEZES_CLEARED_BY_A_CLIENT);
        }
        faultInjector.onTopologyChanged();
    }
}
