package io.ringshift.query.execute;

import io.ringshift.cluster.TransactionCommands;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.ShardStatement;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes table locks, or the global read lock, on all of its shards or on none.
 *
 * <ol>
 *   <li>Request the locks of all shards at once.
 *   <li>If one is not granted soon, cancel or release all of them, pause, and start again, until the session's
 *       {@code lock_wait_timeout}. No server can see that a transaction which holds the table on one shard is waiting
 *       for this lock on another. Most attempts are short, so that such a transaction loses little time.
 *   <li>The global read lock also blocks the second phase of an atomic commit. So start again if a branch is prepared.
 * </ol>
 */
record TableLockAcquirer(Router router, List<ShardLock> locks, boolean isGlobal, ExecutionContext execution) {
    private static final Logger LOG = LoggerFactory.getLogger(TableLockAcquirer.class);
    private static final int LOCK_WAIT_TIMEOUT = 1205;
    private static final int QUERY_INTERRUPTED = 1317;
    private static final int MAX_PAUSE_MILLIS = 50;
    private static final int SHORT_WAIT_MILLIS = 50;
    private static final int LONG_WAIT_MILLIS = 1000;
    private static final int ATTEMPTS_PER_LONG_WAIT = 20;

    /** Ends a wait that {@code KILL QUERY} has missed. */
    private static final Map<String, Object> WAITER_VARIABLES = Map.of("lock_wait_timeout", 1);

    private static final Duration SETTLE_TIMEOUT = Duration.ofSeconds(1);

    /** The statement that takes the locks of one shard, and the connection that holds them. */
    record ShardLock(BackendConnection connection, String sql) {
        /** Aborts the connection if the statement fails, so that it never returns to a pool with a lock. */
        void unlock() {
            try {
                connection.execute("UNLOCK TABLES");
            } catch (QueryException e) {
                connection.abort();
            }
        }
    }

    /** The connections must have the session's variables. After a failure, the caller unlocks them. */
    void acquire() throws QueryException {
        if (locks.size() == 1) {
            send(locks.get(0), execution.createStep(false));
            return;
        }
        long timeoutSeconds = Long.parseLong(locks.get(0)
                .connection()
                .queryRows("SELECT @@lock_wait_timeout LIMIT 1")
                .get(0)
                .get(0));
        long deadlineNanos = System.nanoTime() + TimeUnit.SECONDS.toNanos(timeoutSeconds);
        for (ShardLock lock : locks) {
            router.sessionVariableApplier.apply(lock.connection(), WAITER_VARIABLES, null);
        }
        for (int attempt = 1; ; attempt++) {
            int waitMillis = attempt % ATTEMPTS_PER_LONG_WAIT == 0 ? LONG_WAIT_MILLIS : SHORT_WAIT_MILLIS;
            if (tryLockAll(waitMillis) && !(isGlobal && hasPreparedBranch())) {
                return;
            }
            locks.forEach(ShardLock::unlock);
            if (System.nanoTime() - deadlineNanos >= 0) {
                throw new QueryException(
                        "Lock wait timeout exceeded; try restarting transaction", "HY000", LOCK_WAIT_TIMEOUT);
            }
            pause();
        }
    }

    private static void send(ShardLock lock, ExecutionContext step) throws QueryException {
        try {
            lock.connection().execute(ShardStatement.of(lock.sql()), step);
        } catch (QueryException e) {
            if (lock.connection().isLostBy(e)) {
                lock.connection().abort();
            }
            throw e;
        }
    }

    /** Returns or throws only after every request has ended. */
    private boolean tryLockAll(int waitMillis) throws QueryException {
        ExecutionContext step = execution.createStep(false);
        List<CompletableFuture<Optional<QueryException>>> requests = locks.stream()
                .map(lock -> CompletableFuture.supplyAsync(() -> trySend(lock, step), router.threadPool))
                .toList();
        CompletableFuture.allOf(requests.toArray(CompletableFuture[]::new))
                .thenApply(ignored -> true)
                .completeOnTimeout(false, waitMillis, TimeUnit.MILLISECONDS)
                .exceptionally(error -> false)
                .join();
        boolean[] isCancelled = new boolean[locks.size()];
        for (int i = 0; i < locks.size(); i++) {
            isCancelled[i] = !requests.get(i).isDone();
            if (isCancelled[i]) {
                cancel(locks.get(i).connection());
            }
        }
        CompletableFuture.allOf(requests.toArray(CompletableFuture[]::new)).join();
        boolean isGranted = true;
        for (int i = 0; i < locks.size(); i++) {
            QueryException error = requests.get(i).join().orElse(null);
            isGranted &= error == null;
            if (error != null
                    && !(isCancelled[i] && error.getErrorNumber() == QUERY_INTERRUPTED)
                    && !JdbcErrors.toUnchecked("", error).is(ErrorCategory.CONTENTION)) {
                throw error;
            }
        }
        return isGranted;
    }

    private static Optional<QueryException> trySend(ShardLock lock, ExecutionContext step) {
        try {
            send(lock, step);
            return Optional.empty();
        } catch (QueryException e) {
            return Optional.of(e);
        }
    }

    private void cancel(BackendConnection connection) {
        try {
            router.coordinator
                    .getSessions()
                    .callWithSession(
                            connection.shard(),
                            session -> session.update("KILL QUERY " + connection.getConnectionId()));
        } catch (MysqlException e) {
            LOG.debug(
                    "Cannot cancel a lock request on shard {}; it ends by its timeout",
                    connection.shard().name(),
                    e);
        }
    }

    private boolean hasPreparedBranch() throws QueryException {
        try {
            return locks.stream()
                    .map(ShardLock::connection)
                    .anyMatch(connection -> !TransactionCommands.of(
                                    connection.toAdminConnection(),
                                    connection.shard().name())
                            .listPreparedBranches()
                            .isEmpty());
        } catch (MysqlException e) {
            throw JdbcErrors.unwrap(e);
        }
    }

    private void pause() throws QueryException {
        if (isGlobal) {
            router.coordinator.awaitSettled(
                    locks.stream().map(lock -> lock.connection().shard()).toList(), SETTLE_TIMEOUT);
        }
        try {
            Thread.sleep(ThreadLocalRandom.current().nextInt(MAX_PAUSE_MILLIS));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new QueryException(QueryException.Kind.CANCELLED, "Interrupted while waiting for table locks.", e);
        }
    }
}
