package io.ringshift.query.transaction;

import io.ringshift.cluster.BranchId;
import io.ringshift.cluster.TransactionId;
import io.ringshift.cluster.TransactionResolver;
import io.ringshift.cluster.TwoPhaseCommit;
import io.ringshift.mysql.MysqlException;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Shard;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The connections that one transaction has enlisted. The first has a local transaction. If the transaction is atomic,
 * each later one has an XA branch, and a commit that has written on several is a {@link TwoPhaseCommit}.
 *
 * <p>The transaction's thread calls the public methods, and the {@link TransactionCoordinator} the others.
 */
public final class Participants implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Participants.class);
    private static final String STATEMENT_SAVEPOINT = "_ringshift_statement_";
    private static final Duration SETTLE_TIMEOUT = Duration.ofSeconds(10);

    private final TransactionCoordinator coordinator;
    private final boolean atomic;
    private final List<Participant> members = new CopyOnWriteArrayList<>();
    private final StallTimer statementTimer = new StallTimer(Duration.ofMillis(50), Duration.ofMillis(300));
    private final StallTimer commitTimer = new StallTimer(Duration.ofSeconds(1), Duration.ofSeconds(1));
    private @Nullable TransactionId id;

    /** Why a connection after the first has no branch, although the transaction is atomic. */
    private @Nullable String missingPrerequisite;

    private volatile boolean deadlockVictim;

    /** Unless {@code atomic} is true, each connection commits by itself, and branches serve only to detect deadlocks. */
    public Participants(TransactionCoordinator coordinator, boolean atomic) {
        this.coordinator = coordinator;
        this.atomic = atomic;
    }

    private @Nullable Participant find(BackendConnection connection) {
        for (Participant member : members) {
            if (member.connection.isSameConnection(connection)) {
                return member;
            }
        }
        return null;
    }

    public boolean contains(BackendConnection connection) {
        return find(connection) != null;
    }

    public boolean isEmpty() {
        return members.isEmpty();
    }

    public boolean hasBranchOn(BackendConnection connection) {
        Participant member = find(connection);
        return member != null && member.branch != null;
    }

    /**
     * Returns the xid for the next connection to be enlisted in an atomic transaction; null if it gets no branch.
     *
     * @param restriction why that connection cannot have a branch, with the remedy; or null
     */
    public @Nullable BranchId allocateBranch(Shard shard, @Nullable String restriction) throws QueryException {
        if (members.isEmpty()) {
            return null;
        } else if (restriction != null) {
            missingPrerequisite = restriction;
            return null;
        }
        BackendConnection decider = members.get(0).connection;
        String failure = id == null ? coordinator.findMissingPrerequisite(decider.shard()) : null;
        failure = failure == null ? coordinator.findMissingPrerequisite(shard) : failure;
        if (failure != null) {
            missingPrerequisite = failure;
            return null;
        }
        if (id == null) {
            id = coordinator.register(this, decider);
        }
        return new BranchId(id, members.size());
    }

    /** Begins a local transaction on {@code connection}, or {@code branch} if that is not null. */
    public void begin(BackendConnection connection, @Nullable BranchId branch) throws QueryException {
        members.add(Participant.begin(connection, branch));
    }

    private void requireAtomicWrite(Participant writer) throws UnsupportedStatementException {
        List<Participant> writers = members.stream()
                .filter(member -> member.wrote || member.equals(writer))
                .toList();
        if (writers.size() > 1
                && writers.stream().anyMatch(member -> member.branch == null && !member.equals(members.get(0)))) {
            throw new UnsupportedStatementException(
                    "The transaction would write on several shards. " + missingPrerequisite);
        }
    }

    /**
     * Records a write on {@code connection}, and sets the savepoints of {@code statementDepth} nested statements there.
     *
     * @param isTemporary whether the statement writes only temporary tables
     * @throws UnsupportedStatementException if the transaction could then not commit atomically
     */
    public void beforeWrite(BackendConnection connection, int statementDepth, boolean isTemporary)
            throws QueryException {
        Participant member = Objects.requireNonNull(find(connection));
        if (atomic && missingPrerequisite != null && !isTemporary) {
            requireAtomicWrite(member);
        }
        member.wrote |= !isTemporary;
        member.wroteTemporary |= isTemporary;
        while (member.statementDepth < statementDepth) {
            connection.execute("SAVEPOINT " + STATEMENT_SAVEPOINT + (member.statementDepth + 1));
            member.statementDepth++;
        }
    }

    public boolean hasWritten() {
        return members.stream().anyMatch(member -> member.wrote);
    }

    /** Ends the atomic statement at {@code depth}, and undoes its writes if {@code rollBack} is true. */
    public void endStatement(int depth, boolean rollBack) throws QueryException {
        for (Participant member : members) {
            if (member.statementDepth >= depth) {
                member.statementDepth = depth - 1;
                if (rollBack) {
                    member.connection.execute("ROLLBACK TO SAVEPOINT " + STATEMENT_SAVEPOINT + depth);
                }
            }
        }
    }

    public void executeOnAll(String sql) throws QueryException {
        for (Participant member : members) {
            member.connection.execute(sql);
        }
    }

    /** Tells the deadlock detector whether a statement is running, and so may be waiting for a lock. */
    public void setStatementRunning(boolean running) {
        if (running) {
            statementTimer.start();
        } else {
            statementTimer.stop();
        }
    }

    /** Whether the deadlock detector has interrupted a statement, so that any error must roll the transaction back. */
    public boolean isDeadlockVictim() {
        return deadlockVictim;
    }

    /**
     * Fails if a connection that has only read was lost. Its locks are then gone, so the writes on the other connections may
     * rest on rows that have changed.
     */
    public void requireReadLocksHeld() throws QueryException {
        if (members.size() == 1 || !hasWritten()) {
            return;
        }
        for (Participant member : members) {
            if (!member.wrote && !member.connection.ping()) {
                throw new QueryException(
                        QueryException.Kind.ROLLED_BACK,
                        "The transaction was rolled back, because it has lost its connection to shard "
                                + member.connection.shard().name() + " and its locks there. Retry it.",
                        null);
            }
        }
    }

    /** Commits on the connections that have written. The others keep their locks until this object is closed. */
    public void commit() throws QueryException {
        synchronized (this) {
            // Waits for an interrupt in progress, which must not reach the commit's statements.
            statementTimer.stop();
        }
        List<Participant> writers = new ArrayList<>(1);
        for (Participant member : members) {
            if (member.wrote) {
                writers.add(member);
            }
        }
        if (atomic && id != null && writers.size() > 1) {
            commitInTwoPhases(
                    id, writers.stream().filter(writer -> writer.branch != null).toList());
        } else {
            commitEach(writers);
        }
        for (Participant member : members) {
            if (member.wroteTemporary && !member.ended) {
                commitTemporaryTables(member);
            }
        }
    }

    /** A failure must not be reported as that of the transaction, which has committed. */
    private static void commitTemporaryTables(Participant member) {
        try {
            member.commitInOnePhase();
        } catch (QueryException e) {
            LOG.debug("Cannot commit on temporary tables; their next use reports them as lost", e);
            member.connection.abort();
        }
    }

    private static void commitEach(List<Participant> writers) throws QueryException {
        for (int i = 0; i < writers.size(); i++) {
            BackendConnection connection = writers.get(i).connection;
            try {
                writers.get(i).commitInOnePhase();
            } catch (QueryException e) {
                QueryException error = connection.isLostBy(e) ? createUnknownOutcomeError(connection.shard(), e) : e;
                if (i == 0) {
                    throw error;
                }
                String committed = writers.subList(0, i).stream()
                        .map(writer -> writer.connection.shard().name())
                        .collect(Collectors.joining(", "));
                throw new QueryException(
                        QueryException.Kind.OUTCOME_UNKNOWN,
                        "The best-effort commit succeeded only on " + committed + ". " + error.getMessage(),
                        error);
            }
        }
    }

    private void commitInTwoPhases(TransactionId transaction, List<Participant> branches) throws QueryException {
        Participant decider = members.get(0);
        // Until the result shows otherwise, only a resolver may finish the branches.
        branches.forEach(branch -> branch.ended = true);
        TwoPhaseCommit.Result result = new TwoPhaseCommit(
                        transaction,
                        decider.getCommands(),
                        branches.stream()
                                .map(member -> new TwoPhaseCommit.Branch(
                                        Objects.requireNonNull(member.branch), member.getCommands()))
                                .toList(),
                        this::runInParallel)
                .run();
        TransactionOutcome outcome = switch (result.state()) {
            case ABORTED -> TransactionOutcome.ABORTED;
            case IN_DOUBT -> TransactionOutcome.UNKNOWN;
            case DECIDED, COMPLETED -> TransactionOutcome.COMMITTED;
        };
        outcome.increment();
        MysqlException error = result.error();
        if (error == null) {
            decider.ended = true;
            coordinator.recovery.scheduleDeletion(transaction);
        } else if (result.state() == TwoPhaseCommit.State.ABORTED) {
            branches.forEach(branch -> branch.ended = false);
            throw new QueryException(
                    QueryException.Kind.ROLLED_BACK,
                    "The transaction was rolled back, because a shard could not prepare its commit. Retry it. "
                            + error.getMessageWithoutRemedy(),
                    JdbcErrors.unwrap(error));
        } else {
            decider.ended = result.state() == TwoPhaseCommit.State.DECIDED;
            if (!decider.ended) {
                // Ends the local transaction, if the server still has it.
                decider.connection.abort();
            }
            settleBranches(branches);
            if (!decider.ended) {
                throw createUnknownOutcomeError(decider.connection.shard(), JdbcErrors.unwrap(error));
            }
        }
    }

    /** Finishes the branches on new connections, so that the application's next read sees the outcome on every shard. */
    private void settleBranches(List<Participant> branches) {
        for (Shard shard : TransactionResolver.selectOnePerServer(
                branches.stream().map(member -> member.connection.shard()).toList())) {
            try {
                coordinator.awaitSettled(List.of(shard), SETTLE_TIMEOUT);
            } catch (QueryException e) {
                LOG.debug("Shard {} is unreachable; a resolver will finish its branch", shard.name(), e);
            }
        }
    }

    private void runInParallel(List<Runnable> tasks) {
        commitTimer.start();
        try {
            CompletableFuture<?>[] futures = new CompletableFuture<?>[tasks.size()];
            for (int i = 0; i < futures.length; i++) {
                futures[i] = CompletableFuture.runAsync(
                        tasks.get(i), i == futures.length - 1 ? Runnable::run : coordinator.executor);
            }
            CompletableFuture.allOf(futures).join();
        } finally {
            synchronized (this) {
                commitTimer.stop();
            }
        }
    }

    public static QueryException createUnknownOutcomeError(Shard shard, QueryException cause) {
        return new QueryException(
                QueryException.Kind.OUTCOME_UNKNOWN,
                "The connection to shard " + shard.name()
                        + " was lost during the commit, so the outcome is unknown. Read the rows before"
                        + " retrying the write.",
                cause);
    }

    /** Shows resolvers that this client is alive, while it waits for a slow prepare. */
    void sendHeartbeatIfDue() {
        if (commitTimer.pollDue()) {
            coordinator.executor.execute(() -> {
                synchronized (this) {
                    if (commitTimer.isRunning()) {
                        members.get(0).connection.ping();
                    }
                }
            });
        }
    }

    boolean isDeadlockCheckDue() {
        return statementTimer.pollDue();
    }

    /** Interrupts the running statement. If that is not enough, as in a batch that continues, the next call aborts it. */
    synchronized void interruptAsVictim() {
        if (!statementTimer.isRunning()) {
            return;
        }
        boolean wasInterrupted = deadlockVictim;
        deadlockVictim = true;
        if (!wasInterrupted) {
            TransactionOutcome.DEADLOCK.increment();
        }
        for (Participant member : members) {
            BackendConnection connection = member.connection;
            try {
                if (!wasInterrupted) {
                    // The server ignores this for an idle connection.
                    coordinator.sessions.callWithSession(
                            connection.shard(),
                            session -> session.update("KILL QUERY " + connection.getConnectionId()));
                    continue;
                }
            } catch (MysqlException e) {
                LOG.debug(
                        "Cannot interrupt a deadlock victim on shard {}",
                        connection.shard().name(),
                        e);
            }
            connection.abort();
        }
    }

    /** Rolls back what is not committed. */
    @Override
    public void close() {
        if (id != null) {
            coordinator.unregister(id);
        }
        List<Participant> closing;
        synchronized (this) {
            closing = List.copyOf(members);
            members.clear();
        }
        closing.forEach(Participant::release);
    }
}
