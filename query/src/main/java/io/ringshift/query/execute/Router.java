package io.ringshift.query.execute;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.ringshift.cluster.ClientSettings;
import io.ringshift.cluster.ClusterClient;
import io.ringshift.cluster.ReplicaSelector;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.mysql.ConnectionFactory;
import io.ringshift.mysql.SessionSettings;
import io.ringshift.query.backend.ClassPreloader;
import io.ringshift.query.backend.DerivedTableUpdater;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.backend.JdbcBackend;
import io.ringshift.query.backend.SessionVariableApplier;
import io.ringshift.query.monitor.StatementMonitor;
import io.ringshift.query.monitor.StatementRuleEnforcer;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.PlanVariant;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.route.AutoIncrementGenerator;
import io.ringshift.query.route.SingleKeyEnforcer;
import io.ringshift.query.route.StatementRouter;
import io.ringshift.query.schema.ServerMetadata;
import io.ringshift.query.session.ServerDefaults;
import io.ringshift.query.session.SystemVariables;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.transaction.CommitMode;
import io.ringshift.query.transaction.TransactionCoordinator;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * State shared by all connections with the same URL and account: the cluster membership, the connection pools and the
 * plan cache.
 */
public final class Router implements AutoCloseable {
    private static final int MAX_CACHED_VIEWS = 32;
    private static final String FOREIGN_KEY_CHECKS = "foreign_key_checks";
    final RingStore store;
    final ClusterClient client;
    final PlanCache plans;
    final StatementRouter statementRouter;
    final SessionVariableApplier sessionVariableApplier;
    /** The settings with which every session starts, on any shard. */
    final SessionSettings homeSettings;

    final ServerDefaults defaults;
    final SystemVariableEvaluator variableEvaluator;
    final Options options;
    final ReplicaSelector replicas;
    final TransactionCoordinator coordinator;
    final DerivedTableUpdater derivedTableUpdater;
    final ShadowReadExecutor shadowReads;
    final ExecutorService threadPool;

    final JdbcBackend backend;
    final DedicatedConnections dedicatedConnections;
    final AutoIncrementGenerator autoIds;
    final ServerMetadata serverMetadata;
    private final StatementRuleEnforcer ruleEnforcer;
    private final StatementMonitor monitor;
    private final SingleKeyEnforcer.MultiKeyPolicy multiKeyRejection;

    /** The router whose plans are for the settings with which sessions start. */
    private final Router root;

    /** An evicted view stays valid for the sessions that use it. */
    private final Cache<PlanVariant, Router> views;

    /**
     * Options from the JDBC URL.
     *
     * @param commitMode how a transaction may write several shard keys
     * @param gatherMiB the maximum size of the rows that one query may gather from several shards
     * @param slowThreshold the minimum duration of a statement in the slow log
     */
    public record Options(
            CommitMode commitMode, int gatherMiB, ReplicaSelector.Preference replicas, Duration slowThreshold) {}

    @FunctionalInterface
    interface Call {
        QueryResult run() throws QueryException;
    }

    private Router(
            RingStore store,
            ClusterClient client,
            ClientSettings settings,
            SessionSettings homeSettings,
            Options options,
            Function<Router, ConnectionFactory.Opener> relayConnections)
            throws QueryException {
        this.root = this;
        this.variableEvaluator = new SystemVariableEvaluator();
        this.views = CacheBuilder.newBuilder()
                .concurrencyLevel(1)
                .maximumSize(MAX_CACHED_VIEWS)
                .build();
        this.sessionVariableApplier = new SessionVariableApplier();
        this.shadowReads = new ShadowReadExecutor(this);
        this.threadPool = Executors.newCachedThreadPool(new ThreadFactoryBuilder()
                .setNameFormat("ringshift-scatter-%d")
                .setDaemon(true)
                .build());
        this.homeSettings = homeSettings;
        this.derivedTableUpdater = new DerivedTableUpdater(relayConnections.apply(this));
        this.store = store;
        this.client = client;
        this.backend = new JdbcBackend(settings);
        this.defaults = backend.queryHome(client.getTopology().getHomeShard(), ServerDefaults::read);
        this.dedicatedConnections = new DedicatedConnections(backend, settings.poolSize());
        this.serverMetadata = new ServerMetadata(backend, client);
        this.options = options;
        this.replicas = new ReplicaSelector(client, settings, options.replicas(), threadPool);
        this.ruleEnforcer = new StatementRuleEnforcer(settings.poolTimeout());
        this.monitor = new StatementMonitor(store.cluster(), options.slowThreshold());
        this.autoIds = new AutoIncrementGenerator(
                store, ShardIdCeilingStore.of(store, client.getTopology().getClusterId(), settings));
        // Not on a pooled connection, since a thread that plans may hold the pool's last one.
        this.plans =
                new PlanCache(home -> backend.queryHome(home, SchemaCatalog::read), client.getTopology(), threadPool);
        this.statementRouter = new StatementRouter(plans, autoIds, client);
        this.coordinator = new TransactionCoordinator(store, client, settings, threadPool);
        this.multiKeyRejection = switch (options.commitMode()) {
            case ATOMIC -> coordinator::findMultiKeyRejection;
            case SINGLE_KEY ->
                () ->
                        "The option commit=single-key forbids that. Use one transaction for each key, or remove the option from the URL.";
            case BEST_EFFORT -> () -> null;
        };
    }

    /** Creates a view that shares everything with {@code root} except its plans. */
    private Router(Router root, PlanCache plans) {
        this.root = root;
        this.plans = plans;
        this.statementRouter = new StatementRouter(plans, root.autoIds, root.client);
        this.views = root.views;
        this.store = root.store;
        this.client = root.client;
        this.sessionVariableApplier = root.sessionVariableApplier;
        this.homeSettings = root.homeSettings;
        this.defaults = root.defaults;
        this.variableEvaluator = root.variableEvaluator;
        this.options = root.options;
        this.replicas = root.replicas;
        this.coordinator = root.coordinator;
        this.derivedTableUpdater = root.derivedTableUpdater;
        this.shadowReads = root.shadowReads;
        this.threadPool = root.threadPool;
        this.backend = root.backend;
        this.dedicatedConnections = root.dedicatedConnections;
        this.autoIds = root.autoIds;
        this.serverMetadata = root.serverMetadata;
        this.ruleEnforcer = root.ruleEnforcer;
        this.monitor = root.monitor;
        this.multiKeyRejection = root.multiKeyRejection;
    }

    /** Returns the view of this router whose plans are valid for a session that has set {@code sessionVariables}. */
    Router getView(Map<String, Object> sessionVariables) throws QueryException {
        PlanVariant variant = getVariant(sessionVariables);
        if (variant.equals(getVariant(Map.of()))) {
            return root;
        }
        try {
            return views.get(variant, () -> createView(variant));
        } catch (ExecutionException e) {
            throw e.getCause() instanceof QueryException error ? error : QueryException.ofUnexpected(e);
        }
    }

    /** Returns a view for one session, with plans from {@link PlanCache#withTemporaryTables}. */
    Router withPlans(PlanCache sessionPlans) {
        return new Router(root, sessionPlans);
    }

    private PlanVariant getVariant(Map<String, Object> sessionVariables) {
        return PlanVariant.of(
                getValue(sessionVariables, SystemVariables.SQL_MODE),
                getValue(sessionVariables, SystemVariables.CONNECTION_COLLATION));
    }

    private Router createView(PlanVariant variant) throws QueryException {
        String sqlMode = getInitialValue(SystemVariables.SQL_MODE);
        return new Router(
                root,
                root.plans.createVariant(
                        home -> backend.queryHome(home, connection -> variant.readCatalog(connection, sqlMode)),
                        client.getTopology()));
    }

    /** {@code name} must be one of {@link #homeSettings}. */
    String getInitialValue(String name) {
        return Objects.requireNonNull(homeSettings.values().get(name));
    }

    private String getValue(Map<String, Object> sessionVariables, String name) {
        return sessionVariables.getOrDefault(name, getInitialValue(name)).toString();
    }

    SingleKeyEnforcer createKeyEnforcer() {
        return new SingleKeyEnforcer(multiKeyRejection);
    }

    /** The value of {@code foreign_key_checks} in a session that has set {@code sessionVariables}. */
    boolean checksForeignKeys(Map<String, Object> sessionVariables) {
        return !getValue(sessionVariables, FOREIGN_KEY_CHECKS).equals("0");
    }

    /**
     * Joins a cluster, and logs in to its home shard. {@code relayConnections} opens the connections of the router's outbox relay.
     */
    public static Router open(
            Supplier<RingStore> storeOpener,
            ClientSettings settings,
            Options options,
            Function<Router, ConnectionFactory.Opener> relayConnections)
            throws QueryException {
        CompletableFuture<Void> connectorLoaded = ClassPreloader.start();
        RingStore store = storeOpener.get();
        ClusterClient client = null;
        try {
            Topology topology = store.read();
            connectorLoaded.join();
            SessionSettings homeSettings =
                    new JdbcBackend(settings).queryHome(topology.getHomeShard(), SessionSettings::readSession);
            ClientSettings uniformSettings = settings.withSessionVariables(homeSettings.toAssignments());
            client = ClusterClient.open(store, uniformSettings);
            return new Router(store, client, uniformSettings, homeSettings, options, relayConnections);
        } catch (QueryException | RuntimeException e) {
            if (client != null) {
                client.close();
            }
            store.close();
            throw e;
        }
    }

    /**
     * Runs a statement or batch subject to the block and throttle rules, and reports its duration and outcome to the
     * monitor.
     */
    QueryResult runMonitored(List<BoundStatement> statements, ExecutionContext execution, Call call)
            throws QueryException {
        long startNanos = System.nanoTime();
        Exception failure = null;
        try {
            for (BoundStatement statement : statements) {
                ruleEnforcer.enforceRules(statement.text(), client.getTopology());
            }
            return call.run();
        } catch (QueryException | RuntimeException e) {
            failure = e;
            throw e;
        } finally {
            autoIds.endStatement();
            if (!statements.isEmpty()) {
                monitor.recordExecution(
                        statements.get(0).text(),
                        execution.shard,
                        execution.usedReplica,
                        failure,
                        System.nanoTime() - startNanos);
            }
        }
    }

    public JdbcBackend getBackend() {
        return backend;
    }

    public TableResolver getTableResolver() {
        return plans.getTableResolver(client.getTopology());
    }

    public DerivedTableUpdater getDerivedTableUpdater() {
        return derivedTableUpdater;
    }

    public PlanCache getPlanCache() {
        return plans;
    }

    @Override
    public void close() {
        derivedTableUpdater.close();
        shadowReads.close();
        dedicatedConnections.close();
        replicas.close();
        coordinator.close();
        threadPool.shutdown();
        autoIds.close();
        client.close();
        store.close();
    }
}
