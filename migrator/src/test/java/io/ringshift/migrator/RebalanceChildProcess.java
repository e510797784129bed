package io.ringshift.migrator;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.ring.RingStore;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** Runs an operator's command in a child JVM, which blocks at a workflow event until it is killed or resumed. */
final class RebalanceChildProcess implements AutoCloseable {
    private static final String HALTED = "HALTED";

    private final Process process;
    private final List<String> lines = new CopyOnWriteArrayList<>();
    private final Thread reader;

    RebalanceChildProcess(TestCluster cluster, RebalanceCommand command, double percent, WorkflowEvent haltAt) {
        ProcessBuilder builder = ShopProcess.createJvmBuilder(
                RebalanceChildProcess.class,
                cluster.zooKeeper,
                cluster.name,
                command.name(),
                String.valueOf(percent),
                haltAt.name());
        builder.environment()
                .put(CredentialsProvider.DEFAULT_VARIABLE, cluster.getServer(0).password());
        try {
            this.process = builder.start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        this.reader = new Thread(() -> process.inputReader(UTF_8).lines().forEach(lines::add));
        reader.start();
    }

    /** Returns the process once it has halted. */
    static RebalanceChildProcess startAndHaltAt(WorkflowEvent event, TestCluster cluster, RebalanceCommand command) {
        RebalanceChildProcess child = new RebalanceChildProcess(cluster, command, 100, event);
        assertThat(child.awaitHalt())
                .as("%s reaches %s; it said %s", command, event, child.lines)
                .isTrue();
        return child;
    }

    /** Returns false if the command ends without reaching the milestone. */
    boolean awaitHalt() {
        await().atMost(FaultInjectionFixture.TIMEOUT)
                .pollInterval(Duration.ofMillis(20))
                .until(() -> lines.contains(HALTED) || !reader.isAlive());
        return lines.contains(HALTED);
    }

    /** Resumes the process from the event at which it halted. */
    void resumeFromHalt() {
        try {
            process.getOutputStream().close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    void sendSignal(String name) {
        ShopProcess.sendSignal(process.pid(), name);
    }

    /** Waits for the command's end, and returns its phase or its error. */
    String awaitOutput() {
        await().atMost(FaultInjectionFixture.TIMEOUT).until(() -> !reader.isAlive());
        return String.join("\n", lines);
    }

    /** Sends SIGKILL through the process handle, which keeps its output readable to the end. */
    @Override
    public void close() {
        process.toHandle().destroyForcibly();
        Uninterruptibles.joinUninterruptibly(reader);
    }

    public static void main(String[] arguments) {
        JobListener listener = new SilentJobListener() {

            @Override
            public void onEvent(WorkflowEvent event) {
                if (event == WorkflowEvent.valueOf(arguments[4])) {
                    System.out.println(HALTED);
                    try {
                        System.in.readAllBytes();
                    } catch (IOException e) {
                        throw new UncheckedIOException(e);
                    }
                }
            }
        };
        try (RingStore store = RingStore.connect(arguments[0], arguments[1])) {
            Rebalancer rebalancer = new Rebalancer(store, new CredentialsProvider(System.getenv()), listener);
            System.out.println(RebalanceCommand.valueOf(arguments[2])
                    .run(rebalancer, Double.parseDouble(arguments[3]))
                    .phase());
        } catch (RuntimeException e) {
            System.out.println(e);
        }
        System.exit(0);
    }
}
