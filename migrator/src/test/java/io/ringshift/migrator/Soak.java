package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.migrator.FaultyTcpProxy.Loss;
import io.ringshift.migrator.FaultyTcpProxy.Party;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Runs random rebalances and rollbacks under a live workload with random faults. It never repairs, so a failed
 * verification ends it. The seed determines the commands, the faults and their trigger events, but not thread timing.
 */
final class Soak {
    private final FaultInjectionFixture fixture;
    private final TestCluster cluster;
    private final Random random;
    private final RandomCommandGenerator generator;
    private final Consumer<String> log;
    private final Map<Fault, Integer> faults = new EnumMap<>(Fault.class);
    private int jobCount;
    private int cutoverCount;
    private int rollbackCount;
    private int resumeCount;

    /** Fault types. Slow ones have a lower selection weight. */
    enum Fault {
        NONE(2),
        INTERRUPT(3),
        PAUSE(2),
        SECOND_RUNNER(3),
        KILL_RUNNER(2),
        FREEZE_CLIENT(2),
        CUT_CONNECTIONS(4),
        CUT_COMMIT(4),
        BLACK_HOLE(1),
        EXPIRE_SESSIONS(2),
        RESTART_ZOOKEEPER(2),
        READ_ONLY(2),
        CRASH_SERVER(1);

        private final int weight;

        Fault(int weight) {
            this.weight = weight;
        }
    }

    /** {@code choice} selects the fault's remaining parameters. */
    private record Round(
            RebalanceCommand command,
            double percent,
            Fault fault,
            WorkflowEvent triggerEvent,
            int delayMillis,
            int server,
            int choice) {}

    Soak(FaultInjectionFixture fixture, long seed, Consumer<String> log) {
        this.fixture = fixture;
        this.cluster = fixture.cluster;
        this.random = new Random(seed);
        this.generator =
                new RandomCommandGenerator(cluster.store, cluster.getShardAdmin(), cluster.createRebalancer(), random);
        this.log = log;
    }

    /**
     * Runs until {@code targetCutoverCount} cutovers or rollbacks have completed, or {@code timeout} has elapsed. Returns their
     * count.
     */
    int run(int targetCutoverCount, Duration timeout) throws IOException, InterruptedException {
        long started = System.nanoTime();
        while (cutoverCount + rollbackCount < targetCutoverCount && System.nanoTime() - started < timeout.toNanos()) {
            Round round = generateRound();
            log.accept("after " + (cutoverCount + rollbackCount) + ": " + round);
            Topology before = cluster.readTopology();
            runRound(round);
            verifyRound(round, before, cluster.readTopology());
        }
        cluster.endJob();
        fixture.assertNothingLost();
        log.accept(String.format(
                Locale.ROOT,
                "Nothing lost in %d moves and %d rollbacks of %d jobs, in %d s. Faults: %s. Commands resumed: %d."
                        + " The shop did %d operations a thread or more, and saw %d errors.",
                cutoverCount,
                rollbackCount,
                jobCount,
                Duration.ofNanos(System.nanoTime() - started).toSeconds(),
                faults,
                resumeCount,
                fixture.shop.getOperationCount(),
                fixture.shop.getErrors().size()));
        return cutoverCount + rollbackCount;
    }

    private Round generateRound() {
        RandomCommandGenerator.Step step = generator.generateStep();
        Fault fault = generator.pickRandom(Stream.of(Fault.values())
                .flatMap(each -> Collections.nCopies(each.weight, each).stream())
                .toList());
        return new Round(
                step.command(),
                step.percent(),
                fault,
                generator.pickRandom(List.copyOf(getEventsOf(step.command()))),
                random.nextBoolean() ? 0 : random.nextInt(100),
                random.nextInt(fixture.servers.size()),
                random.nextInt(4));
    }

    private static Set<WorkflowEvent> getEventsOf(RebalanceCommand command) {
        return switch (command) {
            case APPLY -> EnumSet.range(WorkflowEvent.TAKEN, WorkflowEvent.DECIDED);
            case ABORT, CLEANUP ->
                EnumSet.of(
                        WorkflowEvent.FENCED,
                        WorkflowEvent.CLEANING,
                        WorkflowEvent.BATCH_DELETED,
                        WorkflowEvent.CLEANED);
            default -> EnumSet.range(WorkflowEvent.CAUGHT_UP, WorkflowEvent.DECIDED);
        };
    }

    private void runRound(Round round) {
        boolean stopped = round.fault == Fault.KILL_RUNNER ? runAndKill(round) : runWithFault(round);
        fixture.clearFaults();
        if (stopped) {
            resumeCount++;
            resumeAfterFault(round);
        }
    }

    /** Runs the remedy that the error messages recommend. Retries once, in case a connection was still recovering. */
    private void resumeAfterFault(Round round) {
        Callable<RebalanceStatus> remedy = () -> {
            RebalanceStatus resumed = cluster.createRebalancer().resume();
            return cluster.readTopology().getJob() == null
                    ? resumed
                    : round.command.run(cluster.createRebalancer(), round.percent);
        };
        BackgroundCommand.run(remedy).awaitError().ifPresent(error -> {
            log.accept("  stopped again: " + error.getMessage());
            BackgroundCommand.run(remedy).awaitResult();
        });
    }

    private boolean runAndKill(Round round) {
        try (RebalanceChildProcess mover =
                new RebalanceChildProcess(cluster, round.command, round.percent, round.triggerEvent)) {
            if (mover.awaitHalt()) {
                faults.merge(round.fault, 1, Integer::sum);
                if (round.delayMillis > 0) {
                    mover.resumeFromHalt();
                    ParallelTasks.sleep(round.delayMillis);
                }
            } else {
                assertThat(mover.awaitOutput()).doesNotContain("Exception");
            }
            return true;
        }
    }

    private boolean runWithFault(Round round) {
        CompletableFuture<Thread> operator = new CompletableFuture<>();
        CompletableFuture<BackgroundCommand<Runnable>> faultInjection = new CompletableFuture<>();
        Rebalancer rebalancer = fixture.createRebalancerWithFaultAt(round.triggerEvent, () -> {
            CountDownLatch injected = new CountDownLatch(1);
            faultInjection.complete(BackgroundCommand.run(() -> {
                ParallelTasks.sleep(round.delayMillis);
                try {
                    return injectFault(round, operator.get());
                } finally {
                    injected.countDown();
                }
            }));
            if (round.delayMillis == 0) {
                var unused = Uninterruptibles.awaitUninterruptibly(injected, Duration.ofSeconds(1));
            }
        });
        BackgroundCommand<RebalanceStatus> command =
                BackgroundCommand.run(() -> round.command.run(rebalancer, round.percent));
        operator.complete(command.thread());
        Optional<RingshiftException> error = command.awaitError();
        error.ifPresent(e -> log.accept("  stopped: " + e.getMessage()));
        if (faultInjection.isDone()) {
            faultInjection.join().awaitResult().run();
            faults.merge(round.fault, 1, Integer::sum);
        }
        return error.isPresent() || round.fault == Fault.SECOND_RUNNER || round.fault == Fault.PAUSE;
    }

    /** Returns what ends the fault, once the command has ended. */
    private Runnable injectFault(Round round, Thread operator) {
        FaultyTcpProxy relay = fixture.proxies.get(round.server);
        MysqlServer server = fixture.servers.get(round.server);
        Party party = List.of(Party.values()).get(round.choice % 2);
        boolean reply = round.choice >= 2;
        switch (round.fault) {
            case NONE, KILL_RUNNER -> {}
            case INTERRUPT -> operator.interrupt();
            case PAUSE ->
                BackgroundCommand.run(cluster.createRebalancer()::pause).awaitError();
            case SECOND_RUNNER ->
                BackgroundCommand.run(cluster.createRebalancer()::resume).awaitError();
            case CUT_CONNECTIONS -> relay.closeAllConnections();
            case CUT_COMMIT ->
                fixture.proxies.forEach(each -> each.dropNextCommit(party, reply ? Loss.CUT_REPLY : Loss.CUT_REQUEST));
            case BLACK_HOLE ->
                fixture.proxies.forEach(
                        each -> each.dropNextCommit(party, reply ? Loss.SWALLOW_REPLY : Loss.SWALLOW_REQUEST));
            case EXPIRE_SESSIONS -> fixture.zooKeeper.expireSessions();
            case RESTART_ZOOKEEPER -> fixture.zooKeeper.restart();
            case CRASH_SERVER -> {
                server.kill();
                server.restart();
            }
            case FREEZE_CLIENT -> {
                ShopProcess.sendSignal(fixture.shop.getPid(), "STOP");
                return () -> ShopProcess.sendSignal(fixture.shop.getPid(), "CONT");
            }
            case READ_ONLY -> {
                server.execute("", "SET GLOBAL super_read_only = ON");
                return () -> server.execute("", "SET GLOBAL read_only = OFF");
            }
        }
        return () -> {};
    }

    private void verifyRound(Round round, Topology before, Topology after) {
        int switchedBefore = SlotMove.collectSlots(before.getSwitchedMoves()).size();
        int switched = SlotMove.collectSlots(after.getSwitchedMoves()).size();
        switch (round.command) {
            case ABORT, CLEANUP -> {
                assertThat(after.getJob()).isNull();
                fixture.shop.assertInitialOrdersIntact();
            }
            case ROLLBACK -> {
                assertThat(switched).isZero();
                rollbackCount++;
            }
            default -> {
                assertThat(switched).isGreaterThan(switchedBefore).isEqualTo((int)
                        Math.ceil(after.getJob().getSlots().size() * round.percent / 100));
                cutoverCount++;
                jobCount += round.command == RebalanceCommand.APPLY ? 1 : 0;
            }
        }
        fixture.shop.awaitOperations(5);
        fixture.shop.assertNoWrongRead();
    }
}
