package io.ringshift.sandbox.crash;

import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.TcpRelay;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.function.BiPredicate;
import java.util.function.IntPredicate;
import java.util.function.Predicate;

/**
 * Tests that a command which is killed after any of its steps finishes when it is run again.
 *
 * <p>The command runs in this JVM, and reaches every server through a relay: give it {@link #getZooKeeperAddress} and
 * {@link #getUrl}. A step is a durable write to MySQL or ZooKeeper, as seen on the wire. After the chosen step the
 * relays disconnect the command from all servers, so that, as after {@code kill -9}, no clean-up code takes effect.
 */
public final class CrashHarness implements AutoCloseable {
    /** The command runs in this JVM, so its last failed connection keeps a circuit breaker open for 100 ms. */
    private static final Duration CIRCUIT_BREAKER_DELAY = Duration.ofMillis(120);

    private static final Duration TIMEOUT = Duration.ofMinutes(2);

    private final StepCounter counter = new StepCounter();
    private final TcpRelay zooKeeperRelay;
    private final Map<MysqlServer, TcpRelay> mysqlRelays = new HashMap<>();

    /** A newly set up cluster, with the command under test. */
    public interface Scenario extends AutoCloseable {
        /** Runs the command, and throws if it fails. */
        void runCommand() throws Exception;

        /** Runs after the kill. Override it to check invariants that must hold before the command is repeated. */
        default void rerunCommand() throws Exception {
            runCommand();
        }

        /** What the servers store, without values that differ between runs. See {@link ServerState}. */
        Map<String, String> readState() throws Exception;

        @Override
        void close();
    }

    public CrashHarness(EmbeddedZooKeeper zooKeeper) {
        int port = URI.create("zk://" + zooKeeper.connectString()).getPort();
        zooKeeperRelay = new TcpRelay(port, link -> register(link, new ZooKeeperStepFilter(link, counter)));
    }

    public String getZooKeeperAddress() {
        return zooKeeperRelay.getAddress();
    }

    /** The URL of {@code database} through the relay of {@code server}. TLS is off, so that the relay can read. */
    public synchronized String getUrl(MysqlServer server, String database) {
        TcpRelay relay = mysqlRelays.computeIfAbsent(
                server,
                unused -> new TcpRelay(
                        server.port(), link -> register(link, new MysqlStepFilter(link, counter, server.toString()))));
        return "mysql://" + server.user() + "@" + relay.getAddress() + "/" + database + "?sslMode=DISABLED";
    }

    private <T extends StepCounter.Connection> T register(TcpRelay.Link link, T filter) {
        if (!counter.register(filter)) {
            link.close();
        }
        return filter;
    }

    /** {@link #killAfterSteps} for every step. */
    public List<String> killAfterEachStep(Callable<Scenario> setUp) throws Exception {
        return killAfterSteps(step -> true, setUp);
    }

    /**
     * Runs the command uninterrupted. Then, for each selected step, kills it there in a new scenario and reruns it.
     *
     * @param selectedSteps takes step numbers, which start at 1
     * @return the steps of the uninterrupted run
     * @throws AssertionError listing each step after which the rerun failed or left a different state
     */
    public List<String> killAfterSteps(IntPredicate selectedSteps, Callable<Scenario> setUp) throws Exception {
        return killAfterSelectedSteps((steps, step) -> selectedSteps.test(step), setUp);
    }

    /** The same with a selector that also takes the steps of the uninterrupted run. */
    public List<String> killAfterSelectedSteps(BiPredicate<List<String>, Integer> selector, Callable<Scenario> setUp)
            throws Exception {
        List<String> steps;
        Map<String, String> expectedState;
        try (Scenario scenario = setUp.call()) {
            counter.restart(completedSteps -> false);
            scenario.runCommand();
            steps = counter.getSteps();
            expectedState = scenario.readState();
        }
        if (steps.isEmpty()) {
            throw new AssertionError("The command wrote nothing through the relays.");
        }
        List<String> failures = new ArrayList<>();
        for (int step = 1; step <= steps.size(); step++) {
            if (selector.test(steps, step)) {
                try (Scenario scenario = setUp.call()) {
                    List<String> completedSteps = killAfterStep(step, scenario::runCommand);
                    String label = "Killed after step " + completedSteps.size() + " of " + steps.size() + " ("
                            + completedSteps.get(completedSteps.size() - 1) + "): ";
                    rerunAndCompare(scenario, expectedState).forEach(failure -> failures.add(label + failure));
                }
            }
        }
        if (!failures.isEmpty()) {
            throw new AssertionError(String.join("\n", failures));
        }
        return steps;
    }

    private static List<String> rerunAndCompare(Scenario scenario, Map<String, String> expectedState) throws Exception {
        try {
            scenario.rerunCommand();
        } catch (Exception | AssertionError e) {
            return List.of("the rerun failed with " + e);
        }
        Map<String, String> actualState = scenario.readState();
        TreeSet<String> keys = new TreeSet<>(expectedState.keySet());
        keys.addAll(actualState.keySet());
        return keys.stream()
                .filter(key -> !Objects.equals(expectedState.get(key), actualState.get(key)))
                .map(key -> key + "\n  expected: " + expectedState.get(key) + "\n  actual:   " + actualState.get(key))
                .toList();
    }

    /** A command that is to be killed. */
    public interface Command {
        void run() throws Exception;
    }

    /** {@link #killWhen} the command has completed {@code step} steps. */
    public List<String> killAfterStep(int step, Command command) throws InterruptedException {
        return killWhen(steps -> steps.size() >= step, command);
    }

    /**
     * Runs {@code command} until it ends, or until its completed steps satisfy {@code condition}. Returns those steps
     * once its threads have ended and the servers have finished its requests. The relays then accept connections again.
     */
    public List<String> killWhen(Predicate<List<String>> condition, Command command) throws InterruptedException {
        counter.restart(condition);
        try {
            ThreadGroup threads = new ThreadGroup("killed-command");
            // The result of a killed process is never seen.
            FutureTask<Boolean> task = new FutureTask<>(() -> {
                command.run();
                return true;
            });
            Thread mainThread = new Thread(threads, task, "killed-command");
            mainThread.setDaemon(true);
            mainThread.start();
            long deadline = System.nanoTime() + TIMEOUT.toNanos();
            while (mainThread.isAlive() || (counter.isKilled() && (!counter.isDrained() || isRunning(threads)))) {
                if (System.nanoTime() - deadline > 0) {
                    throw new AssertionError("The command did not end within " + TIMEOUT + ". Steps: "
                            + counter.getSteps() + ". Stack: " + Arrays.toString(mainThread.getStackTrace()));
                }
                if (counter.isKilled()) {
                    listProductThreads(threads).forEach(Thread::interrupt);
                }
                Thread.sleep(5);
            }
            Thread.sleep(CIRCUIT_BREAKER_DELAY.toMillis());
            return counter.getSteps();
        } finally {
            counter.restart(steps -> false);
        }
    }

    private static boolean isRunning(ThreadGroup threads) {
        return !listProductThreads(threads).isEmpty();
    }

    /** Leaves out idle threads of pools, which may outlive the command. */
    private static List<Thread> listProductThreads(ThreadGroup group) {
        Thread[] threads = new Thread[group.activeCount() + 16];
        return Arrays.stream(threads, 0, group.enumerate(threads))
                .filter(thread -> Arrays.stream(thread.getStackTrace())
                        .anyMatch(frame -> frame.getClassName().startsWith("io.ringshift.")))
                .toList();
    }

    @Override
    public synchronized void close() {
        zooKeeperRelay.close();
        mysqlRelays.values().forEach(TcpRelay::close);
    }
}
