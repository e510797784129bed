package io.ringshift.worker;

import com.google.common.util.concurrent.MoreExecutors;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.IdTags;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.NameValidator;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import io.ringshift.worker.http.EndpointHandler;
import io.ringshift.worker.http.HttpReply;
import io.ringshift.worker.http.HttpServer;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * Serves {@code /ids/TAG}. Responds immediately from reserved IDs, and runs requests that must wait for ZooKeeper on a
 * thread pool.
 */
public final class IdHttpHandler implements EndpointHandler, AutoCloseable {
    private static final int THREADS = 8;

    private final IdTags tags;
    private final Supplier<Topology> topology;
    private final Counter issuedCounter;
    private final Map<String, IdGeneratorAdapter> generators = new ConcurrentHashMap<>();
    private final ExecutorService blockingExecutor = new ThreadPoolExecutor(
            THREADS,
            THREADS,
            0,
            TimeUnit.SECONDS,
            new ArrayBlockingQueue<>(HttpServer.MAX_CONNECTIONS),
            new ThreadFactoryBuilder()
                    .setNameFormat("ringshift-ids-%d")
                    .setDaemon(true)
                    .build());

    /** {@code topology} must not block. */
    public IdHttpHandler(IdTags tags, Supplier<Topology> topology, PrometheusRegistry metrics) {
        this.tags = tags;
        this.topology = topology;
        this.issuedCounter = Counter.builder()
                .name("ringshift_ids_issued_total")
                .help("IDs that this worker has issued over HTTP.")
                .labelNames("tag")
                .withoutExemplars()
                .register(metrics);
    }

    @Override
    public CompletableFuture<HttpReply> handleRequest(String tag, Map<String, List<String>> query) {
        IdGeneratorAdapter generator = generators.get(tag);
        try {
            if (generator != null) {
                HttpReply reply = generator.tryGenerateIds(IdRequest.parse(query, generator.getType(), topology.get()));
                if (reply != null) {
                    return CompletableFuture.completedFuture(reply);
                }
            }
            NameValidator.requireValid("tag", tag);
            // A request that timed out in the queue is not run.
            return CompletableFuture.supplyAsync(() -> handleBlocking(tag, query), blockingExecutor);
        } catch (RingshiftException e) {
            return CompletableFuture.completedFuture(toErrorReply(e));
        } catch (RejectedExecutionException e) {
            return CompletableFuture.completedFuture(
                    HttpReply.error(503, "Too many requests are waiting for ZooKeeper. Retry later."));
        }
    }

    private HttpReply handleBlocking(String tag, Map<String, List<String>> query) {
        try {
            IdGeneratorAdapter generator = generators.get(tag);
            if (generator == null) {
                Optional<IdTag> found = tags.find(tag);
                if (found.isEmpty()) {
                    return HttpReply.error(
                            404, "There is no ID sequence '" + tag + "'. Create it with 'id create " + tag + "'.");
                }
                generator = generators.computeIfAbsent(
                        tag,
                        name -> new IdGeneratorAdapter(tags, name, found.get().type(), issuedCounter));
            }
            return generator.generateIds(IdRequest.parse(query, generator.getType(), topology.get()));
        } catch (RingshiftException e) {
            return toErrorReply(e);
        } catch (MysqlException e) {
            return HttpReply.error(503, e.getMessageWithoutRemedy());
        }
    }

    private static HttpReply toErrorReply(RingshiftException error) {
        int status = switch (error.kind()) {
            case USAGE -> 400;
            case REFUSED -> 409;
            default -> 503;
        };
        return HttpReply.error(status, error.getMessage());
    }

    /** Closes the generators, which releases the worker IDs of time-based tags. */
    @Override
    public void close() {
        MoreExecutors.shutdownAndAwaitTermination(blockingExecutor, 2, TimeUnit.SECONDS);
        ParallelTasks.runAllToCompletion(generators.values(), IdGeneratorAdapter::close);
    }
}
