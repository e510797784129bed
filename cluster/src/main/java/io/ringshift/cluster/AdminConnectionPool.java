package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Pools the operator's connections to the shards: opened on demand, limited per server, and closed when idle.
 * Thread-safe.
 */
public final class AdminConnectionPool implements AutoCloseable {
    private final CredentialsProvider credentialsProvider;
    private final Function<Shard, String> serverLabeler;
    private final BiConsumer<Shard, AdminConnection> initializer;
    private final SessionPools pools;
    private final boolean ownsPools;
    private final Set<AdminConnection> activeConnections = ConcurrentHashMap.newKeySet();
    private final Set<AdminConnectionPool> children = ConcurrentHashMap.newKeySet();
    private volatile boolean closed;

    public AdminConnectionPool(CredentialsProvider credentialsProvider) {
        this(credentialsProvider, AdminConnectionPool::describe, (shard, session) -> {}, null);
    }

    private AdminConnectionPool(
            CredentialsProvider credentialsProvider,
            Function<Shard, String> serverLabeler,
            BiConsumer<Shard, AdminConnection> initializer,
            @Nullable AdminConnectionPool parent) {
        this.pools = parent == null ? new SessionPools() : parent.pools;
        this.ownsPools = parent == null;
        this.serverLabeler = serverLabeler;
        this.credentialsProvider = credentialsProvider;
        this.initializer = initializer;
    }

    /** Returns a child pool that calls {@code initializer} on each new connection. It is closed with this pool. */
    public AdminConnectionPool withInitializer(BiConsumer<Shard, AdminConnection> initializer) {
        return registerChild(new AdminConnectionPool(credentialsProvider, serverLabeler, initializer, this));
    }

    /** Returns a child pool for databases that are not shards, which {@code serverLabeler} labels in error messages. */
    public AdminConnectionPool withServerLabels(Function<Shard, String> serverLabeler) {
        return registerChild(new AdminConnectionPool(credentialsProvider, serverLabeler, initializer, this));
    }

    private AdminConnectionPool registerChild(AdminConnectionPool child) {
        children.removeIf(old -> old.closed);
        children.add(child);
        return child;
    }

    /** Describes what a connection is blocked on, if one has been blocked for several seconds. */
    public Optional<String> describeStall() {
        return Stream.concat(
                        activeConnections.stream().map(AdminConnection::describeStall),
                        children.stream().map(AdminConnectionPool::describeStall))
                .flatMap(Optional::stream)
                .findFirst();
    }

    /** Returns the label of {@code shard} in error messages. */
    public static String describe(Shard shard) {
        return "Shard " + shard.name() + " (" + MysqlUrl.parse(shard.url()).getAddress() + ")";
    }

    public Credentials getCredentials(Shard shard) {
        return credentialsProvider.readCredentials(shard);
    }

    /** A session on the shard's server, whose database need not exist. The caller closes it. */
    public AdminConnection openServer(Shard shard) {
        return AdminConnection.open(
                serverLabeler.apply(shard), MysqlUrl.parse(shard.url()).withoutDatabase(), getCredentials(shard));
    }

    /**
     * Calls {@code work} with a pooled connection to the database of {@code shard}, and blocks if all connections to
     * its server are in use. {@code work} must leave no open transaction or changed session variable.
     */
    public <T> T call(Shard shard, Function<AdminConnection, T> work) {
        try {
            return pools.callWithSession(this, shard, () -> open(shard), session -> callUnlessClosed(session, work));
        } finally {
            if (closed) {
                pools.closeIdle(this);
            }
        }
    }

    private <T> T callUnlessClosed(AdminConnection session, Function<AdminConnection, T> work) {
        activeConnections.add(session);
        try {
            if (closed) {
                throw new CancellationException();
            }
            return work.apply(session);
        } finally {
            activeConnections.remove(session);
        }
    }

    public void run(Shard shard, Consumer<AdminConnection> work) {
        call(shard, session -> {
            work.accept(session);
            return true;
        });
    }

    /** Runs {@code work} on all {@code shards} in parallel, and returns the results in their order. */
    public <T> List<T> callInParallel(List<Shard> shards, BiFunction<AdminConnection, Shard, T> work) {
        return ParallelTasks.map(shards, shard -> call(shard, session -> work.apply(session, shard)));
    }

    public void runInParallel(List<Shard> shards, BiConsumer<AdminConnection, Shard> work) {
        ParallelTasks.forEach(shards, shard -> run(shard, session -> work.accept(session, shard)));
    }

    public void runSequentially(List<Shard> shards, BiConsumer<AdminConnection, Shard> work) {
        shards.forEach(shard -> run(shard, session -> work.accept(session, shard)));
    }

    private AdminConnection open(Shard shard) {
        if (closed) {
            throw new CancellationException();
        }
        AdminConnection session =
                AdminConnection.open(serverLabeler.apply(shard), MysqlUrl.parse(shard.url()), getCredentials(shard));
        try {
            initializer.accept(shard, session);
            return session;
        } catch (RuntimeException e) {
            session.close();
            throw e;
        }
    }

    /** Also aborts the connections that other threads are still using. */
    @Override
    public void close() {
        closed = true;
        children.forEach(AdminConnectionPool::close);
        activeConnections.forEach(AdminConnection::abort);
        pools.closeIdle(this);
        if (ownsPools) {
            pools.close();
        }
    }
}
