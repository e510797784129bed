package io.ringshift.query.execute;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.mysql.DdlHeader;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.ddl.DdlStatement;
import io.ringshift.query.execute.TableLockAcquirer.ShardLock;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.plan.TableLock;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.route.ParentChecks;
import io.ringshift.query.route.RouteResult;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.transaction.CommitMode;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The {@code LOCK TABLES} or {@code FLUSH TABLES WITH READ LOCK} of one session. The servers enforce the locks, which
 * pinned connections hold. A retained claim keeps the locked rows on those servers, as that of an open transaction does.
 */
final class TableLocks {
    private static final int LOCKED_FOR_READ = 1099;
    private static final int NOT_LOCKED = 1100;
    private static final int LOCKED_OR_IN_TRANSACTION = 1192;

    /** The changes of further transactions are left to the relay. */
    private static final int MAX_DEFERRED_HOOK_COUNT = 16;

    private static final String XA_RESTRICTION = "MySQL allows no atomic commit across shards under table locks, unless"
            + " the session has locked one sharded table, has no temporary table, and has not yet written or set a"
            + " savepoint in its transaction. Use a transaction with SELECT ... FOR UPDATE instead of LOCK TABLES.";
    private static final String CONTENTION_RESTRICTION = "Another session waits for the locked table, and an atomic"
            + " commit across shards would admit it. Run UNLOCK TABLES, lock the table again and retry; or omit"
            + " the lock, as mysqldump --skip-add-locks does.";

    private final ClientSession session;
    private final SessionPins pins;
    private final List<ShardLock> shardLocks = new ArrayList<>(0);

    /** The commits whose changes to derived tables must wait, because triggers extend a lock to the outbox. */
    private final List<DerivedTableCommitHook> deferredHooks = new ArrayList<>(0);

    /** Empty under the global read lock. */
    private List<TableLock> tables = List.of();

    private @Nullable TableLockHandoff handoff;
    private String branchRestriction = XA_RESTRICTION;
    private boolean lost;

    TableLocks(ClientSession session, SessionPins pins) {
        this.session = session;
        this.pins = pins;
    }

    private Router getRouter() {
        return session.getSharedRouter();
    }

    static boolean canHandle(TokenizedStatement text) {
        int index = text.getToken(1).is("LOCAL", "NO_WRITE_TO_BINLOG")
                        && text.getVerb().equals("FLUSH")
                ? 2
                : 1;
        int remainingCount = text.size() - index - 1;
        return text.getToken(index).is("TABLE", "TABLES")
                && switch (text.getVerb()) {
                    case "LOCK" -> true;
                    case "UNLOCK" -> remainingCount == 0;
                    case "FLUSH" ->
                        remainingCount == 0
                                || (remainingCount == 3 && text.matchesKeywords(index + 1, "WITH", "READ", "LOCK"));
                    default -> false;
                };
    }

    boolean isHeld() {
        return !shardLocks.isEmpty();
    }

    boolean holdsTables() {
        return !tables.isEmpty();
    }

    boolean holdsGlobalReadLock() {
        return isHeld() && !holdsTables();
    }

    /** Whether the open transaction has the locked table, in which case the pinned connections are busy. */
    boolean isHandedOff() {
        return handoff != null;
    }

    @Nullable
    String findBranchRestriction() {
        return isHeld() && handoff == null ? branchRestriction : null;
    }

    QueryResult runLockStatement(BoundStatement statement, ExecutionContext execution) throws QueryException {
        TokenizedStatement text = statement.text();
        boolean isLock = text.getVerb().equals("LOCK");
        SessionStatementHandler.requireNoRowsExpected(execution);
        if (text.getVerb().equals("UNLOCK")) {
            unlock();
        } else if (isLock ? holdsGlobalReadLock() : holdsTables()) {
            throw new QueryException(
                    "Can't execute the given command because you have active locked tables or an active transaction",
                    "HY000",
                    LOCKED_OR_IN_TRANSACTION);
        } else if (isLock) {
            lock(text, execution);
        } else if (!text.hasKeyword("WITH")) {
            flush(execution);
        } else if (!isHeld()) {
            lock(null, execution);
        }
        return QueryResult.EMPTY;
    }

    /** Commits if tables are locked, as MySQL does. Throws if the locks were lost and no statement has reported that. */
    private void unlock() throws QueryException {
        try {
            if (isHeld() && !lost) {
                requireHeld();
            }
        } finally {
            try {
                if (holdsTables()) {
                    session.endTransaction(!lost);
                }
            } finally {
                release();
            }
        }
    }

    /** Releases the locks. A transaction that is open under table locks must have been closed. */
    void release() {
        shardLocks.forEach(ShardLock::unlock);
        shardLocks.clear();
        tables = List.of();
        lost = false;
        pins.releaseUnused();
        deferredHooks.forEach(hook -> hook.afterCommit(getRouter().derivedTableUpdater));
        deferredHooks.clear();
    }

    private void flush(ExecutionContext execution) throws QueryException {
        session.endTransaction(true);
        try (ShardedTransaction transaction = pins.openTransaction(true, false, null)) {
            for (ShardConnection shardConnection : transaction
                    .acquireConnections(topology -> toScope(topology.getServingShards().stream()))
                    .connections()) {
                TemporaryTables.sendDdl(
                        session.createExecutor(transaction, execution),
                        shardConnection,
                        ShardStatement.of("FLUSH LOCAL TABLES"));
            }
        }
    }

    private static RoutingScope toScope(Stream<Shard> shards) {
        return RoutingScope.ofShards(shards.map(Shard::name).toList());
    }

    /** Takes the locks of {@code text}, or the global read lock if that is null. */
    private void lock(@Nullable TokenizedStatement text, ExecutionContext execution) throws QueryException {
        List<TableLock> requested = parse(text, getRouter().client.getTopology());
        if (requested.stream().anyMatch(lock -> !pins.temporaryTables.isKnown(lock.database(), lock.name()))) {
            // An unknown name may be a new view over a sharded table.
            getRouter().plans.refresh(System.nanoTime(), getRouter().client.getTopology());
        }
        session.endTransaction(!lost);
        release();
        session.bufferStreamingResults();
        boolean isLocked = false;
        try (ShardedTransaction transaction = pins.openTransaction(true, false, null)) {
            try {
                requested = pinConnections(transaction, text);
                new TableLockAcquirer(getRouter(), shardLocks, text == null, execution).acquire();
                pins.retainClaim(transaction);
                tables = requested;
                isLocked = true;
            } finally {
                if (!isLocked) {
                    release();
                }
            }
        }
    }

    private List<TableLock> parse(@Nullable TokenizedStatement text, Topology topology) throws QueryException {
        return text == null
                ? List.of()
                : TableLock.parseAll(text, getRouter().plans.getTableResolver(topology));
    }

    /** Fills {@code shardLocks}, and returns the tables of {@code text} as the claim's topology resolves them. */
    private List<TableLock> pinConnections(ShardedTransaction transaction, @Nullable TokenizedStatement text)
            throws QueryException {
        // The slots come first, so that they cannot move between the two calls.
        transaction.acquireConnections(topology ->
                text == null || parse(text, topology).stream().anyMatch(lock -> lock.rule() != null)
                        ? RoutingScope.ALL_SLOTS
                        : RoutingScope.HOME);
        ShardConnections route = transaction.acquireConnections(topology -> toScope(
                text == null
                        ? topology.getServingShards().stream()
                        : parse(text, topology).stream().flatMap(lock -> lock.listShards(topology).stream())));
        List<TableLock> requested = parse(text, route.topology());
        for (ShardConnection shardConnection : route.connections()) {
            BackendConnection connection = BackendConnection.of(shardConnection);
            pins.pin(transaction, connection);
            transaction.applySessionVariables(shardConnection, session.getSessionVariables());
            shardLocks.add(new ShardLock(
                    connection,
                    text == null
                            ? "FLUSH TABLES WITH READ LOCK"
                            : TableLock.toStatement(requested, connection.shard(), route.topology())));
        }
        return requested;
    }

    /** Fails if a shard has lost its locks, until they are released. No result may be streaming. */
    void requireHeld() throws QueryException {
        lost = lost
                || !(handoff != null
                        ? handoff.checkExclusive()
                        : shardLocks.stream().allMatch(lock -> lock.connection().ping()));
        if (lost) {
            throw new QueryException(
                    QueryException.Kind.ROLLED_BACK,
                    "The session's table locks were lost on a shard, so other sessions may have used the tables. Run"
                            + " UNLOCK TABLES, which rolls back what is not committed, and start again.",
                    null);
        }
    }

    /** Calls {@code run} for {@code statement}, unless the locks forbid it. */
    QueryResult runUnderLocks(BoundStatement statement, Router.Call run) throws QueryException {
        TokenizedStatement text = statement.text();
        if (isHeld()) {
            requireHeld();
        }
        if (!holdsTables() || DdlHeader.of(text::getToken).isTemporary()) {
            return run.run();
        }
        StatementPlan plan = pins.temporaryTables.getPlan(text);
        if (plan.effect() == StatementPlan.Effect.DEFINE) {
            return runDdl(text, plan, run);
        }
        requireLocked(text, plan);
        for (DerivedTableCommitHook hook : deferredHooks) {
            if (plan.effect() == StatementPlan.Effect.READ && hook.isNeededBy(getRouter(), statement)) {
                throw new UnsupportedStatementException("The statement reads a broadcast copy or a mirror table, which"
                        + " gets the changes made under LOCK TABLES only afterwards. Run UNLOCK TABLES first.");
            }
        }
        if (handoff != null || plan.effect() != StatementPlan.Effect.WRITE) {
            return run.run();
        }
        try {
            prepareWrite(statement, plan);
            return run.run();
        } finally {
            if (handoff != null && session.isAutoCommit()) {
                session.endTransaction(false);
            }
        }
    }

    /** DDL on a registered table uses other connections, which would wait for this session's locks. */
    private QueryResult runDdl(TokenizedStatement text, StatementPlan plan, Router.Call run) throws QueryException {
        if (plan.access() instanceof StatementPlan.HomeOnly) {
            return run.run();
        }
        if (plan.access() instanceof StatementPlan.RegisteredTableDdl ddl
                && DdlStatement.togglesKeys(text, ddl.name())) {
            // It reaches no server.
            requireLocked(ddl.table().name(), ddl.table().name(), true);
            return run.run();
        }
        throw new UnsupportedStatementException(
                "DDL on a registered table cannot run under LOCK TABLES. Run UNLOCK TABLES first.");
    }

    /** A shard on which nothing is locked, or the transaction of a handoff, would not report these errors. */
    private void requireLocked(TokenizedStatement text, StatementPlan plan) throws QueryException {
        if (text.getToken(0).is("SHOW", "DESC", "DESCRIBE")) {
            return;
        }
        for (TableRef ref : plan.registeredTables()) {
            requireLocked(
                    ref.name(),
                    ref.getLabel(),
                    plan.effect() == StatementPlan.Effect.WRITE && ref.name().equals(plan.writtenName()));
        }
    }

    private void requireLocked(String name, String label, boolean writes) throws QueryException {
        TableResolver resolver = getRouter().getTableResolver();
        List<TableLock> matches = tables.stream()
                .filter(lock -> lock.rule() != null && resolver.isSameName(lock.name(), name))
                .toList();
        if (matches.stream().noneMatch(lock -> lock.label().equalsIgnoreCase(label))) {
            throw new QueryException("Table '" + label + "' was not locked with LOCK TABLES", "HY000", NOT_LOCKED);
        } else if (writes && matches.stream().noneMatch(TableLock::writes)) {
            throw new QueryException(
                    "Table '" + label + "' was locked with a READ lock and can't be updated", "HY000", LOCKED_FOR_READ);
        }
    }

    /** Hands the lock to a new transaction, if the write may need that and it is possible. */
    private void prepareWrite(BoundStatement statement, StatementPlan plan) throws QueryException {
        branchRestriction = XA_RESTRICTION;
        Topology topology = getRouter().client.getTopology();
        if (shardLocks.size() == 1
                || plan.access() instanceof StatementPlan.HomeOnly
                || plan.access() instanceof StatementPlan.Unsupported) {
            return;
        }
        // The check of a foreign key reads the parent table, which is not locked under that check's alias.
        boolean checksParents = !(plan.access() instanceof StatementPlan.Coordinated)
                && !ParentChecks.forStatement(getRouter().plans, statement, topology)
                        .isEmpty();
        boolean mayNeedBranches = getRouter().options.commitMode() == CommitMode.ATOMIC
                && pins.temporaryTables.getConnection() == null
                && !(session.isAutoCommit() && !plan.updatesDerivedTables() && hasOneSlot(statement, plan, topology));
        if (!checksParents && !mayNeedBranches) {
            return;
        }
        if (tables.stream()
                        .allMatch(lock -> lock.rule() != null
                                && lock.rule().equals(tables.get(0).rule()))
                && pins.temporaryTables.getConnection() == null
                && !session.hasUncommittedState()) {
            beginHandoff();
        }
        if (handoff == null && checksParents) {
            throw new UnsupportedStatementException(
                    "The statement must check a foreign key across shard keys. " + branchRestriction);
        }
    }

    private boolean hasOneSlot(BoundStatement statement, StatementPlan plan, Topology topology) throws QueryException {
        if (plan.access() instanceof StatementPlan.ShardedInsert insert
                && insert.insert().rows().size() == 1) {
            return true;
        } else if (!plan.registeredTables().isEmpty() && !statement.text().isInsert()) {
            RouteResult routing =
                    getRouter().statementRouter.withoutIdGeneration().routeAsIfSplit(statement, topology);
            return routing.coordination() == null && routing.scope().slot() >= 0;
        }
        return false;
    }

    private void beginHandoff() throws QueryException {
        session.endTransaction(true);
        TableLockHandoff attempt = new TableLockHandoff(getRouter(), tables.get(0), shardLocks);
        handoff = attempt;
        boolean isGranted = false;
        try {
            isGranted = attempt.begin(session.getOrBeginTransaction(), session.getSessionVariables());
        } finally {
            if (!isGranted) {
                session.endTransaction(false);
            }
        }
        if (!isGranted) {
            branchRestriction = CONTENTION_RESTRICTION;
            requireHeld();
        }
    }

    /** Must precede a rollback, which ends a handoff as a commit does. */
    void beforeRollback() {
        if (handoff != null) {
            handoff.checkExclusive();
        }
    }

    /** Takes the lock back from a transaction that has been closed. */
    void endHandoff() {
        if (handoff != null) {
            lost |= !handoff.end();
            handoff = null;
        }
    }

    /** Returns false if no table is locked, so that the caller must deliver the changes of {@code hook} itself. */
    boolean deferDelivery(DerivedTableCommitHook hook) {
        if (holdsTables() && deferredHooks.size() < MAX_DEFERRED_HOOK_COUNT) {
            deferredHooks.add(hook);
        }
        return holdsTables();
    }
}
