package io.ringshift.query.transaction;

import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.Shard;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs one kind of background task on each server, so that a server that hangs delays no other and gets no backlog. */
final class ServerTasks {
    private static final Logger LOG = LoggerFactory.getLogger(ServerTasks.class);

    private final Executor executor;
    private final Set<String> busyServers = ConcurrentHashMap.newKeySet();

    ServerTasks(Executor executor) {
        this.executor = executor;
    }

    static String getAddress(Shard shard) {
        return MysqlUrl.parse(shard.url()).getAddress();
    }

    /** The result is empty if {@code task} fails, or if the server's previous task is still running. */
    <T> CompletableFuture<Optional<T>> submit(Shard shard, Supplier<T> task) {
        String address = getAddress(shard);
        if (!busyServers.add(address)) {
            return CompletableFuture.completedFuture(Optional.empty());
        }
        return CompletableFuture.supplyAsync(
                () -> {
                    try {
                        return Optional.of(task.get());
                    } catch (RuntimeException e) {
                        LOG.debug("A background task on {} has failed, and will be repeated", address, e);
                        return Optional.empty();
                    } finally {
                        busyServers.remove(address);
                    }
                },
                executor);
    }
}
