package io.ringshift.connectors.mysql.endpoint;

import com.google.common.base.Splitter;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Retry;
import io.ringshift.replication.job.EndpointConfig;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The MySQL databases that form the source or the target of a sync job. */
public interface MysqlEndpoint {
    int MAX_CONCURRENT_TABLES = 8;

    /** A snapshot of the table definitions. */
    interface TableCatalog {
        /** Returns the tables that match {@code pattern}, in which {@code *} matches any text. */
        List<LogicalTable> find(String pattern);
    }

    /** {@code role} is "source" or "target", as in the job's YAML file. */
    static MysqlEndpoint of(EndpointConfig config, String role, RingStore store, AdminConnectionPool adminPool) {
        return config.kind() == EndpointConfig.Kind.CLUSTER
                ? new ClusterEndpoint(store, adminPool)
                : new StandaloneEndpoint(config.getServers(role), adminPool);
    }

    AdminConnectionPool getAdminPool();

    /** Calls {@code work} with a pooled connection to {@code server}. */
    default <T> T call(Shard server, Function<AdminConnection, T> work) {
        return getAdminPool().call(server, work);
    }

    default void run(Shard server, Consumer<AdminConnection> work) {
        getAdminPool().run(server, work);
    }

    default Shard getFirstServer() {
        return getServers().get(0);
    }

    /** Calls {@code work} with a new connection to the first server, whose database need not exist. */
    default <T> T callWithoutDatabase(Function<AdminConnection, T> work) {
        try (AdminConnection connection = getAdminPool().openServer(getFirstServer())) {
            return work.apply(connection);
        }
    }

    /** As {@link #call}, for idempotent work that is repeated after a transient error. */
    default <T> T callWithRetry(Shard server, Function<AdminConnection, T> work) {
        return Retry.get(() -> call(server, work));
    }

    /** Runs an idempotent query on each current physical table of {@code table}, and returns all results. */
    default <T> List<T> queryEach(LogicalTable table, BiFunction<AdminConnection, PhysicalTable, List<T>> query) {
        return retryOnTopologyChange(() -> {
            Queue<T> results = new ConcurrentLinkedQueue<>();
            ParallelTasks.forEach(
                    table.getPhysicalTables(),
                    MAX_CONCURRENT_TABLES,
                    part -> results.addAll(callWithRetry(part.server(), connection -> query.apply(connection, part))));
            return List.copyOf(results);
        });
    }

    /** Returns the servers that currently hold rows or may receive rows at any time. */
    List<Shard> getServers();

    TableCatalog readCatalog();

    /** The ids of the tables that a pattern matches now. It is cheaper than a {@link #readCatalog}. */
    Set<String> findTableIds(String pattern);

    /** The physical tables, on all of its {@link #getServers}, of the tables that {@code patterns} match. */
    List<PhysicalTable> findPhysicalTables(List<String> patterns);

    /** Runs {@code work}, and retries it if slot ownership changed during the call. */
    <T> T retryOnTopologyChange(Supplier<T> work);

    /**
     * Returns the action that a transaction must run before writing, to prevent slot ownership changes until it ends.
     * Call inside {@link #retryOnTopologyChange}.
     */
    Consumer<AdminConnection> getTopologyLock(Shard server);

    /** Names that begin with '_' are treated as tool-internal tables, and match only exactly, never by wildcard. */
    static Predicate<String> compileTablePattern(String pattern) {
        Predicate<String> matches = Pattern.compile(Splitter.on('*')
                        .splitToStream(pattern)
                        .map(Pattern::quote)
                        .collect(Collectors.joining(".*")))
                .asMatchPredicate();
        return name -> name.equals(pattern) || (!name.startsWith("_") && matches.test(name));
    }

    static List<String> listTableNames(AdminConnection connection) {
        return connection.queryList(
                "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'",
                row -> row.getString(1));
    }
}
