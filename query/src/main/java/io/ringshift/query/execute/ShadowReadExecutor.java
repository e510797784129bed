package io.ringshift.query.execute;

import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.BackendCursor;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.route.RouteResult;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.ShadowReadConfig;
import io.ringshift.ring.ShadowReadStats;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Repeats a sample of the application's reads on a moving slot's source and target shards, and compares the results.
 * Uses one thread and dedicated connections, and drops samples when that thread falls behind.
 */
final class ShadowReadExecutor implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ShadowReadExecutor.class);
    private static final int MAX_PENDING = 200;
    private static final int MILLION = 1_000_000;
    private static final long REPORT_DELAY_MILLIS = 250;
    private static final long CONNECTION_LIFETIME_MILLIS = 10_000;
    private static final ExecutionContext.Limits LIMITS = new ExecutionContext.Limits(10_000, 0, 10, true);
    /** The target lags slightly, so a difference counts only if it persists after these delays. */
    private static final List<Long> RETRY_DELAYS_MILLIS = List.of(100L, 400L, 2000L);

    private final Router router;
    private final Semaphore pending = new Semaphore(MAX_PENDING);
    private final ScheduledExecutorService worker =
            Executors.newSingleThreadScheduledExecutor(new ThreadFactoryBuilder()
                    .setNameFormat("ringshift-shadow")
                    .setDaemon(true)
                    .build());
    private final Map<Shard, BackendConnection> connections = new ConcurrentHashMap<>();
    private ShadowReadStats stats = ShadowReadStats.empty(0);
    private boolean isReportScheduled;

    private record Sample(
            BoundStatement statement, RouteResult routing, Shard owner, Shard target, long fencingToken) {}

    /** The number of rows and a digest that ignores their order, or else the class of error. */
    private record ResultDigest(
            long rows, long digest, @Nullable String error) {}

    private record TimedDigest(ResultDigest result, long micros) {}

    ShadowReadExecutor(Router router) {
        this.router = router;
    }

    /** Offers a successful query for sampling. */
    void offer(BoundStatement statement, Topology topology) {
        ShadowReadConfig shadow = topology.getShadowReadConfig();
        // Its connections and plans have the settings with which sessions start.
        if (shadow != null
                && statement.text().dialect.equals(router.plans.getDialect())
                && ThreadLocalRandom.current().nextInt(MILLION) < shadow.perMillion()
                && System.currentTimeMillis() < shadow.deadlineMillis()
                && pending.tryAcquire()) {
            worker.execute(() -> {
                Sample sample = createSample(statement, topology, shadow.fencingToken());
                recordStats(ShadowReadStats.empty(shadow.fencingToken()));
                if (sample == null) {
                    pending.release();
                } else {
                    compare(sample, null, 0);
                }
            });
        }
    }

    /** Returns null unless {@code statement} reads a single shard key whose slot has not been cut over yet. */
    private @Nullable Sample createSample(BoundStatement statement, Topology topology, long fencingToken) {
        try {
            if (!router.plans.getPlan(statement.text(), topology).isPlainRead()) {
                return null;
            }
            RouteResult routing = router.statementRouter.withoutIdGeneration().routeAsIfSplit(statement, topology);
            int slot = routing.scope().slot();
            return topology.getUnswitchedMoves().stream()
                    .filter(move -> slot >= 0
                            && move.slots().contains(slot)
                            && routing.postProcessing().equals(PostProcessing.CONCATENATE))
                    .map(move -> new Sample(
                            statement,
                            routing,
                            topology.getShard(move.from()),
                            topology.getShard(move.to()),
                            fencingToken))
                    .findFirst()
                    .orElse(null);
        } catch (QueryException e) {
            LOG.debug("A sampled read cannot be routed", e);
            return null;
        }
    }

    private void compare(Sample sample, @Nullable ResultDigest previous, int attempt) {
        TimedDigest owner = queryShard(sample, sample.owner());
        TimedDigest target = queryShard(sample, sample.target());
        boolean isMatch = owner.result().equals(target.result());
        // The comparison is inconclusive if the rows keep changing, or the query calls a function such as NOW().
        boolean isConclusive = owner.result().error() == null
                && owner.result().rows() < LIMITS.maxRows()
                && (isMatch || previous == null || previous.equals(owner.result()));
        if (isConclusive && !isMatch && attempt < RETRY_DELAYS_MILLIS.size()) {
            scheduleTask(RETRY_DELAYS_MILLIS.get(attempt), () -> compare(sample, owner.result(), attempt + 1));
            return;
        }
        pending.release();
        List<ClientStatus.Report> differences =
                isMatch ? List.of() : List.of(describeDifference(sample, target.result()));
        recordStats(
                isConclusive
                        ? new ShadowReadStats(
                                sample.fencingToken(),
                                1,
                                differences.size(),
                                0,
                                owner.micros(),
                                target.micros(),
                                differences)
                        : ShadowReadStats.empty(sample.fencingToken()));
    }

    private static ClientStatus.Report describeDifference(Sample sample, ResultDigest target) {
        return new ClientStatus.Report(
                sample.statement().text().getFingerprint().text(),
                target.error() != null
                        ? "fails on " + sample.target().name() + " with " + target.error()
                        : "returns different rows on " + sample.target().name() + " than on "
                                + sample.owner().name());
    }

    private TimedDigest queryShard(Sample sample, Shard shard) {
        long startNanos = System.nanoTime();
        ResultDigest result;
        try {
            BackendConnection connection = getConnection(shard);
            startNanos = System.nanoTime();
            ShardStatement text = sample.routing().text().apply(connection.toShardConnection());
            ExecutionContext execution = new ExecutionContext(
                    ExecutionContext.ExpectedResult.ROWS, ExecutionContext.FetchMode.STREAM, false, LIMITS);
            try (BackendCursor rows = BackendCursor.open(connection, text, execution, LIMITS.maxRows())) {
                result = computeDigest(rows);
            }
        } catch (QueryException e) {
            // Omit the message, which may contain row data.
            result = new ResultDigest(0, 0, "error " + e.getErrorNumber() + " (SQLState " + e.getSqlState() + ")");
        }
        return new TimedDigest(result, TimeUnit.NANOSECONDS.toMicros(System.nanoTime() - startNanos));
    }

    private static ResultDigest computeDigest(BackendCursor rows) throws QueryException {
        long count = 0;
        long sum = 0;
        for (byte[][] row = rows.nextRow(); row != null; row = rows.nextRow(), count++) {
            Hasher hasher = Hashing.murmur3_128().newHasher();
            for (byte[] value : row) {
                hasher.putInt(value == null ? -1 : value.length).putBytes(value == null ? new byte[0] : value);
            }
            sum += hasher.hash().asLong();
        }
        return new ResultDigest(count, sum, null);
    }

    private BackendConnection getConnection(Shard shard) throws QueryException {
        BackendConnection connection = connections.get(shard);
        if (connection == null || !connection.isOpen()) {
            connection = router.backend.connect(shard);
            connections.put(shard, connection);
            scheduleTask(CONNECTION_LIFETIME_MILLIS, () -> disconnect(shard));
        }
        return connection;
    }

    private void disconnect(Shard shard) {
        BackendConnection connection = connections.remove(shard);
        if (connection != null) {
            connection.close();
        }
    }

    private void recordStats(ShadowReadStats delta) {
        if (delta.fencingToken() >= stats.fencingToken()) {
            stats = stats.fencingToken() == delta.fencingToken() ? stats.plus(delta) : delta;
        }
        if (!isReportScheduled) {
            isReportScheduled = true;
            scheduleTask(REPORT_DELAY_MILLIS, () -> {
                isReportScheduled = false;
                router.client.report(stats.withPending(MAX_PENDING - pending.availablePermits()));
            });
        }
    }

    private void scheduleTask(long millis, Runnable task) {
        var unused = worker.schedule(task, millis, TimeUnit.MILLISECONDS);
    }

    @Override
    public void close() {
        worker.shutdownNow();
        connections.keySet().forEach(this::disconnect);
    }
}
