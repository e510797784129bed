package io.ringshift.replication.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Stopwatch;
import io.ringshift.replication.JobFencedException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.data.Stat;
import org.jspecify.annotations.Nullable;

/**
 * The ZooKeeper nodes of one kind of job: a record for each job, which a replaced runner cannot overwrite, and an
 * ephemeral status node for each runner.
 *
 * @param <S> the record of a job
 * @param <R> what identifies a runner
 */
public abstract class JobStore<S, R> {
    private static final int MAX_NODE_BYTES = 1_000_000;

    protected final RingStore store;
    private final String directory;
    private final Function<String, S> parser;

    protected JobStore(RingStore store, String directory, Function<String, S> parser) {
        this.store = store;
        this.directory = directory;
        this.parser = parser;
    }

    protected abstract String getRunnerPath(R runner);

    protected String getJobPath(String name) {
        return store.path(directory + "/" + name);
    }

    public List<String> listNames() {
        return store.children(directory).stream().sorted().toList();
    }

    public List<S> listJobs() {
        return listNames().stream().flatMap(name -> find(name).stream()).toList();
    }

    public Optional<S> find(String name) {
        return find(name, new Stat());
    }

    protected Optional<S> find(String name, Stat stat) {
        return store.readText(zk -> zk.getData().storingStatIn(stat).forPath(getJobPath(name)))
                .map(parser);
    }

    /**
     * Stores {@code json} by compare-and-set, and returns false if {@code mayReplace} rejects the stored record's text,
     * which is empty if there is none.
     */
    protected boolean saveIf(String name, String json, Predicate<Optional<String>> mayReplace) {
        return store.updateText(
                        getJobPath(name),
                        stored -> mayReplace.test(stored) ? Optional.of(requireWithinLimit(json)) : Optional.empty())
                .isPresent();
    }

    public void remove(String name) {
        store.call(zk -> {
            zk.delete().quietly().deletingChildrenIfNeeded().forPath(getJobPath(name));
            return true;
        });
    }

    public void publishRunnerStatus(R runner, String status) {
        String path = getRunnerPath(runner);
        // Creating the parents of a node below a job's would bring a removed job back.
        boolean isBelowJob = path.startsWith(store.path(directory) + "/");
        store.call(zk -> (isBelowJob
                        ? zk.create().orSetData().withMode(CreateMode.EPHEMERAL)
                        : zk.create().orSetData().creatingParentsIfNeeded().withMode(CreateMode.EPHEMERAL))
                .forPath(path, encodeWithinLimit(status)));
    }

    /** Returns the status that {@code runner} has published, unless it has ended or its session has expired. */
    public Optional<String> findRunner(R runner) {
        return store.readText(zk -> zk.getData().forPath(getRunnerPath(runner)));
    }

    /**
     * Throws {@link JobFencedException} unless {@code runner} has ended and the job's run mode is {@code expected}. Reads
     * the run mode last, because a runner stores its outcome before it deletes its status node.
     */
    public void requireWaitingFor(RunMode expected, R runner, Supplier<RunMode> readRunMode) {
        if (findRunner(runner).isPresent() || readRunMode.get() != expected) {
            throw new JobFencedException();
        }
    }

    /** Polls a job's state until {@code condition} holds. Returns false if {@code timeout}, if any, expires first. */
    public static boolean waitUntil(long pollMillis, @Nullable Duration timeout, BooleanSupplier condition) {
        Stopwatch stopwatch = Stopwatch.createStarted();
        while (!condition.getAsBoolean()) {
            if (timeout != null && stopwatch.elapsed().compareTo(timeout) > 0) {
                return false;
            }
            ParallelTasks.sleep(pollMillis);
        }
        return true;
    }

    protected Optional<Stat> statRunner(R runner) {
        return store.call(zk -> Optional.ofNullable(zk.checkExists().forPath(getRunnerPath(runner))));
    }

    public void removeRunner(R runner) {
        store.call(zk -> {
            zk.delete().quietly().guaranteed().forPath(getRunnerPath(runner));
            return true;
        });
    }

    protected static byte[] encodeWithinLimit(String json) {
        return requireWithinLimit(json).getBytes(UTF_8);
    }

    private static String requireWithinLimit(String json) {
        int length = json.getBytes(UTF_8).length;
        if (length > MAX_NODE_BYTES) {
            throw RingshiftException.refused(
                    ErrorCode.LIMIT_EXCEEDED,
                    "The job's record would take " + length + " bytes, and the limit is " + MAX_NODE_BYTES
                            + ". Split its tables over several jobs.");
        }
        return json;
    }
}
