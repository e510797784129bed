package io.ringshift.query.execute;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.execute.TableLockAcquirer.ShardLock;
import io.ringshift.query.plan.TableLock;
import io.ringshift.query.result.QueryException;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * Lets one transaction commit atomically across shards under the write lock on a table, although MySQL allows no XA
 * branch on a connection with table locks. It relies on a waiting write lock excluding new readers and writers as a
 * granted one does. On each shard:
 *
 * <ol>
 *   <li>The transaction, on another connection, requests the table's metadata lock, and waits.
 *   <li>If another session waits too, stop: the next step would admit it.
 *   <li>The holder repeats its {@code LOCK TABLES}. That grants the transaction's request, and makes the holder wait.
 *   <li>Check that no other session has used the table since step 2. If one has, the lock is lost.
 *   <li>When the transaction ends, the holder is first in the queue, except behind DDL. So DDL that has requested the
 *       table by then also makes the lock lost.
 * </ol>
 */
final class TableLockHandoff {
    private static final long POLL_INTERVAL_NANOS = TimeUnit.MICROSECONDS.toNanos(200);
    private static final Map<String, Object> HOLDER_VARIABLES = Map.of("lock_wait_timeout", 31_536_000);

    private final Router router;
    private final TableLock table;
    private final List<ShardLock> locks;

    /** The holders' statements of step 3. Each yields whether it has succeeded. */
    private final List<CompletableFuture<Boolean>> holderRequests = new CopyOnWriteArrayList<>();

    private volatile boolean lost;

    /** One row of {@code performance_schema.metadata_locks}. */
    private record Request(long connectionId, boolean isPending, boolean isDdl) {}

    TableLockHandoff(Router router, TableLock table, List<ShardLock> locks) {
        this.router = router;
        this.table = table;
        this.locks = locks;
    }

    /** Returns false if {@code transaction}, which must be new, has not got the table on every shard and must be closed. */
    boolean begin(ShardedTransaction transaction, Map<String, Object> sessionVariables) throws QueryException {
        transaction.deferCommit();
        List<ShardConnection> writers = transaction
                .acquireConnections(topology -> RoutingScope.ofShards(locks.stream()
                        .map(lock -> lock.connection().shard().name())
                        .toList()))
                .connections();
        for (ShardConnection writer : writers) {
            transaction.enlist(writer, sessionVariables, false);
        }
        return !ScatterExecutor.runOnShards(writers, router.threadPool, writer -> handOff(BackendConnection.of(writer)))
                .contains(false);
    }

    private boolean handOff(BackendConnection writer) throws QueryException {
        Shard shard = writer.shard();
        ShardLock lock = locks.stream()
                .filter(each -> each.connection().shard().name().equals(shard.name()))
                .findFirst()
                .orElseThrow();
        long holderId = lock.connection().getConnectionId();
        Predicate<Request> isForeign =
                request -> request.connectionId() != holderId && request.connectionId() != writer.getConnectionId();
        long useCount = readUseCount(shard);
        List<Request> requests = readRequests(shard);
        if (useCount == 0 || requests.isEmpty()) {
            throw new QueryException("Shard " + shard.name() + " does not record table locks, which a write across"
                    + " shards under LOCK TABLES needs. Enable the default instruments wait/lock/metadata/sql/mdl and"
                    + " wait/lock/table/sql/handler of performance_schema.");
        } else if (requests.stream().anyMatch(isForeign)) {
            return false;
        }
        router.sessionVariableApplier.apply(lock.connection(), HOLDER_VARIABLES, null);
        CompletableFuture<Boolean> writerRequest = sendAsync(
                writer, "SELECT 1 FROM " + SqlQuoting.quote(table.getPhysicalName(shard)) + " LIMIT 0 FOR UPDATE");
        boolean isReleased = false;
        boolean isExclusive = false;
        try {
            if (awaitPending(writer, writerRequest).stream().anyMatch(isForeign) || writerRequest.isDone()) {
                return false;
            }
            isReleased = true;
            CompletableFuture<Boolean> holderRequest = sendAsync(lock.connection(), lock.sql());
            holderRequests.add(holderRequest);
            CompletableFuture.anyOf(writerRequest, holderRequest).join();
            // In this order, a session that was admitted either still has the table, or has been counted.
            isExclusive = writerRequest.getNow(false)
                    && awaitPending(lock.connection(), holderRequest).stream()
                            .filter(isForeign)
                            .allMatch(Request::isPending)
                    && readUseCount(shard) == useCount + 1
                    && !holderRequest.isDone();
            return isExclusive;
        } finally {
            if (isReleased && !isExclusive) {
                lost = true;
            }
            if (!writerRequest.getNow(false)) {
                writer.abort();
            }
            writerRequest.join();
        }
    }

    private CompletableFuture<Boolean> sendAsync(BackendConnection connection, String sql) {
        return CompletableFuture.supplyAsync(
                () -> {
                    try {
                        connection.execute(sql);
                        return true;
                    } catch (QueryException | RuntimeException e) {
                        return false;
                    }
                },
                router.threadPool);
    }

    /** Returns the table's requests once {@code statement} waits for the table, or has ended. */
    private List<Request> awaitPending(BackendConnection connection, CompletableFuture<Boolean> statement)
            throws QueryException {
        Request expected = new Request(connection.getConnectionId(), true, false);
        while (true) {
            List<Request> requests = readRequests(connection.shard());
            if (requests.contains(expected) || statement.isDone()) {
                return requests;
            }
            LockSupport.parkNanos(POLL_INTERVAL_NANOS);
        }
    }

    /** Omits the lock types that give access only to the table's definition, which a write lock admits. */
    private List<Request> readRequests(Shard shard) throws QueryException {
        return query(
                        shard,
                        session -> session.queryTextRows(
                                "SELECT IFNULL(processlist_id, 0), lock_status = 'PENDING',"
                                        + " lock_type IN ('SHARED_UPGRADABLE', 'SHARED_NO_WRITE', 'EXCLUSIVE') FROM performance_schema.metadata_locks"
                                        + " LEFT JOIN performance_schema.threads ON thread_id = owner_thread_id"
                                        + " WHERE object_type = 'TABLE' AND object_schema = DATABASE() AND object_name = ?"
                                        + " AND lock_type NOT IN ('SHARED', 'SHARED_HIGH_PRIO')",
                                table.getPhysicalName(shard)))
                .stream()
                .map(row -> new Request(
                        Long.parseLong(row.get(0)),
                        row.get(1).equals("1"),
                        row.get(2).equals("1")))
                .toList();
    }

    /** Returns how many times statements have locked the table in its storage engine. */
    private long readUseCount(Shard shard) throws QueryException {
        return query(
                shard,
                session -> session.queryLong(
                        "SELECT IFNULL(SUM(count_star), 0) FROM performance_schema.table_lock_waits_summary_by_table"
                                + " WHERE object_type = 'TABLE' AND object_schema = DATABASE() AND object_name = ?",
                        table.getPhysicalName(shard)));
    }

    private <T> T query(Shard shard, Function<AdminConnection, T> reader) throws QueryException {
        try {
            return router.coordinator.getSessions().callWithSession(shard, reader);
        } catch (MysqlException e) {
            throw JdbcErrors.unwrap(e);
        }
    }

    /** Whether every holder still waits, and no DDL is ahead of it. If not, the lock is lost. */
    boolean checkExclusive() {
        try {
            for (ShardLock lock : holderRequests.isEmpty() ? List.<ShardLock>of() : locks) {
                lost = lost || readRequests(lock.connection().shard()).stream().anyMatch(Request::isDdl);
            }
        } catch (QueryException e) {
            lost = true;
        }
        lost = lost || holderRequests.stream().anyMatch(CompletableFuture::isDone);
        return !lost;
    }

    /** Waits for step 5, after the transaction has been closed. Returns false if the lock is lost. */
    boolean end() {
        return !holderRequests.stream().map(CompletableFuture::join).toList().contains(false) && !lost;
    }
}
