package io.ringshift.query.execute;

import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.query.result.QueryException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;

/** Runs per-shard statements in parallel. */
final class ScatterExecutor {
    private ScatterExecutor() {}

    @FunctionalInterface
    interface ShardTask<T> {
        T apply(ShardConnection shardConnection) throws QueryException;
    }

    /** Returns or throws only after every task has finished, because their connections must not be released earlier. */
    static <T> List<T> runOnShards(List<ShardConnection> shardConnections, Executor executor, ShardTask<T> task)
            throws QueryException {
        if (shardConnections.size() == 1) {
            return List.of(task.apply(shardConnections.get(0)));
        }
        List<CompletableFuture<T>> futures = new ArrayList<>();
        for (int i = 0; i < shardConnections.size(); i++) {
            ShardConnection shardConnection = shardConnections.get(i);
            futures.add(CompletableFuture.supplyAsync(
                    () -> {
                        try {
                            return task.apply(shardConnection);
                        } catch (QueryException e) {
                            throw new CompletionException(e);
                        }
                    },
                    i == shardConnections.size() - 1 ? Runnable::run : executor));
        }
        try {
            CompletableFuture.allOf(futures.toArray(CompletableFuture[]::new)).join();
        } catch (CompletionException e) {
            if (e.getCause() instanceof QueryException cause) {
                throw cause;
            }
            // A checked exception makes the caller roll back the parts that succeeded.
            throw QueryException.ofUnexpected(Objects.requireNonNullElse(e.getCause(), e));
        }
        return futures.stream().map(CompletableFuture::join).toList();
    }
}
