package io.ringshift.query.plan;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.BuiltInFunctions;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlLexer;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import java.util.function.ToIntBiFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Caches the tokens and the plan of each normalized statement until the tables change. Thread-safe. */
public final class PlanCache {
    private static final Logger LOG = LoggerFactory.getLogger(PlanCache.class);
    private static final Duration CATALOG_REFRESH_INTERVAL = Duration.ofMinutes(1);
    private static final int MAX_CACHED_CHARACTERS = 1 << 20;
    private static final int MAX_CACHED_LENGTH = MAX_CACHED_CHARACTERS / 16;

    private static final int RECENT_TEXT_COUNT = 256;
    private static final int MAX_RECENT_LENGTH = 1024;

    /** The routine does not exist, or the account has no privilege on it, and so cannot see it in the catalog. */
    private static final Set<Integer> MISSING_ROUTINE_ERRORS = Set.of(1305, 1370, 1630);

    private final CatalogReader reader;
    private final Executor backgroundExecutor;
    private final Cache<String, TokenizedStatement> texts = createCache((sql, text) -> sql.length());

    /** Direct-mapped cache in front of {@code texts}, whose overhead would be measurable in a point query's latency. */
    private final AtomicReferenceArray<@Nullable TokenizedStatement> recent =
            new AtomicReferenceArray<>(RECENT_TEXT_COUNT);

    /** The called names that a reloaded catalog did not list as routines, such as loadable functions. */
    private final Cache<String, Boolean> nonRoutineNames = createCache((name, value) -> name.length());

    private final ReentrantLock refreshLock = new ReentrantLock();
    private final AtomicLong nextRefreshNanos = new AtomicLong(System.nanoTime() + CATALOG_REFRESH_INTERVAL.toNanos());
    private volatile long lastReadStartNanos = System.nanoTime();
    private volatile long schemaEpoch;

    /** The number of schema changes that this cache and its variants have found. */
    private final AtomicLong changeCount;

    private volatile long loadedChangeCount;
    private volatile SchemaCatalog catalog;
    private volatile SqlDialect dialect;
    private volatile ProgramVariables programVariables;
    private volatile ProgramLocks programLocks;
    private volatile PlanSet planSet;
    private @Nullable SchemaCatalog extendedCatalog;

    @FunctionalInterface
    public interface CatalogReader {
        SchemaCatalog read(Shard home) throws QueryException;
    }

    /** The plans that are valid for one catalog and for the tables of the topology at {@code epoch}. */
    private record PlanSet(
            TableResolver tableResolver, long epoch, Cache<String, StatementPlan> plans, Object generation) {
        static PlanSet empty(SchemaCatalog catalog, Topology topology) {
            return new PlanSet(
                    new TableResolver(catalog, topology),
                    topology.getEpoch(),
                    createCache((shape, plan) -> shape.length()),
                    new Object());
        }
    }

    /**
     * References its {@link PlanSet} only through {@code generation}, so that a rarely used statement does not retain an old
     * catalog.
     */
    private record CachedPlan(Object generation, StatementPlan plan) {}

    public PlanCache(CatalogReader reader, Topology topology, Executor backgroundExecutor) throws QueryException {
        this(reader, topology, backgroundExecutor, new AtomicLong());
    }

    private PlanCache(CatalogReader reader, Topology topology, Executor backgroundExecutor, AtomicLong changeCount)
            throws QueryException {
        this.changeCount = changeCount;
        this.loadedChangeCount = changeCount.get();
        this.reader = reader;
        this.backgroundExecutor = backgroundExecutor;
        this.schemaEpoch = topology.getSchemaEpoch();
        this.catalog = reader.read(topology.getHomeShard());
        this.dialect = catalog.getDialect();
        this.programVariables = ProgramVariables.of(catalog);
        this.programLocks = new ProgramLocks(catalog);
        this.planSet = PlanSet.empty(catalog, topology);
    }

    /** Returns a cache for another {@link PlanVariant}. A schema change that one of them finds invalidates all. */
    public PlanCache createVariant(CatalogReader variantReader, Topology topology) throws QueryException {
        return new PlanCache(variantReader, topology, backgroundExecutor, changeCount);
    }

    /**
     * Returns a cache for one session, whose catalog also has {@code temporaryTables}. It reads from the server only
     * through this cache, and only for a name that neither has.
     */
    public PlanCache withTemporaryTables(
            Map<TemporaryTableName, List<SchemaCatalog.Column>> temporaryTables, Supplier<Topology> topology) {
        return new PlanCache(this, Map.copyOf(temporaryTables), topology);
    }

    private PlanCache(
            PlanCache shared, Map<TemporaryTableName, List<SchemaCatalog.Column>> tables, Supplier<Topology> topology) {
        this.reader = home -> {
            shared.refresh(System.nanoTime(), topology.get());
            return shared.catalog.withTemporaryTables(tables);
        };
        this.backgroundExecutor = shared.backgroundExecutor;
        this.changeCount = new AtomicLong();
        this.schemaEpoch = shared.schemaEpoch;
        SchemaCatalog sharedCatalog = shared.catalog;
        this.extendedCatalog = sharedCatalog;
        this.catalog = sharedCatalog.withTemporaryTables(tables);
        this.dialect = catalog.getDialect();
        this.programVariables = shared.programVariables;
        this.programLocks = shared.programLocks;
        this.planSet = PlanSet.empty(catalog, topology.get());
    }

    /** Whether {@link #withTemporaryTables} has made this cache from the catalog of {@code shared}, which it refreshes. */
    @SuppressWarnings("ReferenceEquality") // A catalog is replaced only by one that differs.
    public boolean isCurrentExtensionOf(PlanCache shared, Topology topology) throws QueryException {
        shared.refreshIfStale(System.nanoTime(), topology);
        return extendedCatalog == shared.catalog;
    }

    private static <V> Cache<String, V> createCache(ToIntBiFunction<String, V> weight) {
        return Caffeine.newBuilder()
                .executor(Runnable::run)
                .maximumWeight(MAX_CACHED_CHARACTERS)
                .<String, V>weigher(weight::applyAsInt)
                .build();
    }

    public SchemaCatalog.ServerSettings getServerSettings() {
        return catalog.server();
    }

    public ProgramVariables getProgramVariables() {
        return programVariables;
    }

    public ProgramLocks getProgramLocks() {
        return programLocks;
    }

    public SqlDialect getDialect() {
        return dialect;
    }

    /** Tokenizes {@code sql} without caching it, for statements that are likely to run once. */
    public TokenizedStatement tokenize(String sql) throws QueryException {
        return SqlLexer.tokenize(sql, dialect, catalog.server().executableComments());
    }

    /** Tokenizes a driver-generated statement, and binds its parameters. */
    public BoundStatement bind(ShardStatement statement) throws QueryException {
        return new BoundStatement(tokenize(statement.sql()), statement.parameters());
    }

    /** Tokenizes and caches the SQL of a prepared statement, which is likely to be reused. */
    public TokenizedStatement tokenizeAndCache(String sql) throws QueryException {
        int index = sql.hashCode() & (RECENT_TEXT_COUNT - 1);
        TokenizedStatement text = recent.get(index);
        if (text != null && text.sql.equals(sql)) {
            return text;
        }
        text = texts.getIfPresent(sql);
        if (text == null) {
            text = tokenize(sql);
            if (sql.length() <= MAX_CACHED_LENGTH) {
                texts.put(sql, text);
            }
        }
        if (sql.length() <= MAX_RECENT_LENGTH) {
            recent.set(index, text);
        }
        return text;
    }

    public StatementPlan getPlan(TokenizedStatement text, Topology topology) throws QueryException {
        long now = System.nanoTime();
        refreshIfStale(now, topology);
        PlanSet current = getPlanSet(topology);
        if (text.cachedPlan instanceof CachedPlan last && last.generation() == current.generation()) {
            return last.plan();
        }
        StatementPlan plan = current.plans().getIfPresent(text.normalizedSql);
        if (plan != null) {
            text.cachedPlan = new CachedPlan(current.generation(), plan);
            return plan;
        }
        plan = createPlan(text, current.tableResolver());
        List<String> unknownNames = plan.effect() == StatementPlan.Effect.DEFINE && !text.hasKeyword("SELECT")
                ? List.of()
                : findUnknownCalls(text, current.tableResolver().catalog);
        if (plan.provisional() || !unknownNames.isEmpty()) {
            // An unknown name may be a newly created view or function that reads a sharded table.
            refresh(now, topology);
            unknownNames.forEach(name -> nonRoutineNames.put(name, true));
            return createPlan(text, getPlanSet(topology).tableResolver());
        }
        if (text.normalizedSql.length() <= MAX_CACHED_LENGTH) {
            current.plans().put(text.normalizedSql, plan);
        }
        return plan;
    }

    private StatementPlan createPlan(TokenizedStatement text, TableResolver tables) throws QueryException {
        StatementPlan plan = StatementPlanner.createPlan(text, tables);
        programLocks.validate(text, plan, tables);
        return plan;
    }

    private List<String> findUnknownCalls(TokenizedStatement text, SchemaCatalog schema) {
        List<String> names = new ArrayList<>(0);
        for (int i = 0; i < text.size(); i++) {
            if (BuiltInFunctions.mayCallStoredFunction(text, i)) {
                String database = IndirectAccessAnalyzer.getQualifier(text, i);
                String name = text.getToken(i).text();
                if (schema.getRoutineBodies(database, name).isEmpty()
                        && nonRoutineNames.getIfPresent(database + "." + name) == null) {
                    names.add(database + "." + name);
                }
            }
        }
        return names;
    }

    /** Must follow a statement's {@code error}: a function that it reports as missing may be created at any time. */
    public void handleError(QueryException error, Topology topology) {
        if (MISSING_ROUTINE_ERRORS.contains(error.getErrorNumber())) {
            nonRoutineNames.invalidateAll();
            planSet = PlanSet.empty(catalog, topology);
        }
    }

    public TableResolver getTableResolver(Topology topology) {
        return getPlanSet(topology).tableResolver();
    }

    @SuppressWarnings("ReferenceEquality") // A catalog is replaced only by one that differs.
    private PlanSet getPlanSet(Topology topology) {
        PlanSet cached = planSet;
        SchemaCatalog newest = catalog;
        if (cached.tableResolver().catalog == newest && cached.epoch() == topology.getEpoch()) {
            return cached;
        }
        PlanSet next = cached.tableResolver().catalog == newest
                        && cached.tableResolver().isValidFor(topology)
                ? new PlanSet(cached.tableResolver(), topology.getEpoch(), cached.plans(), cached.generation())
                : PlanSet.empty(newest, topology);
        planSet = next;
        return next;
    }

    /** Reloads the catalog, unless a reload started after {@code sinceNanos}. */
    public void refresh(long sinceNanos, Topology topology) throws QueryException {
        refreshLock.lock();
        try {
            if (lastReadStartNanos - sinceNanos < 0) {
                long startNanos = System.nanoTime();
                long knownChangeCount = changeCount.get();
                SchemaCatalog reloaded = reader.read(topology.getHomeShard());
                if (!reloaded.getDialect().equals(dialect)) {
                    dialect = reloaded.getDialect();
                    texts.invalidateAll();
                    IntStream.range(0, RECENT_TEXT_COUNT).forEach(index -> recent.set(index, null));
                }
                if (!reloaded.equals(catalog)) {
                    programVariables = ProgramVariables.of(reloaded);
                    programLocks = new ProgramLocks(reloaded);
                    catalog = reloaded;
                    // A change that another variant has found during the read leaves the counts unequal.
                    changeCount.incrementAndGet();
                    knownChangeCount++;
                }
                loadedChangeCount = knownChangeCount;
                lastReadStartNanos = startNanos;
                schemaEpoch = Math.max(schemaEpoch, topology.getSchemaEpoch());
            }
        } finally {
            refreshLock.unlock();
        }
    }

    private void refreshIfStale(long now, Topology topology) throws QueryException {
        if (topology.getSchemaEpoch() > schemaEpoch || changeCount.get() != loadedChangeCount) {
            refresh(now, topology);
        }
        refreshIfExpired(now, topology);
    }

    private void refreshIfExpired(long now, Topology topology) {
        long refreshAtNanos = nextRefreshNanos.get();
        if (now - refreshAtNanos > 0
                && nextRefreshNanos.compareAndSet(refreshAtNanos, now + CATALOG_REFRESH_INTERVAL.toNanos())) {
            backgroundExecutor.execute(() -> {
                try {
                    refresh(now, topology);
                } catch (QueryException e) {
                    LOG.debug("Cannot reload the schema catalog; keeping the cached one", e);
                }
            });
        }
    }
}
