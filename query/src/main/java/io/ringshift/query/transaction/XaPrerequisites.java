package io.ringshift.query.transaction;

import io.ringshift.cluster.DecisionTables;
import io.ringshift.cluster.ServerSessions;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.Grants;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.Shard;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Checks whether this client can commit atomically on a shard, recover such commits, and detect their deadlocks. */
final class XaPrerequisites {
    /** Short, so that a remedy takes effect without a restart. */
    private static final long FAILURE_LIFETIME_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final ServerSessions sessions;
    private final Set<String> passedShards = ConcurrentHashMap.newKeySet();

    private final Map<String, Failure> failures = new ConcurrentHashMap<>();

    private record Failure(String message, long checkedNanos) {}

    XaPrerequisites(ServerSessions sessions) {
        this.sessions = sessions;
    }

    /**
     * Returns what {@code shard} lacks and the remedy, or null.
     *
     * @throws MysqlException if the shard is unreachable
     */
    @Nullable
    String findFailure(Shard shard) {
        String key = shard.name() + " " + shard.url();
        if (passedShards.contains(key)) {
            return null;
        }
        Failure cached = failures.get(key);
        if (cached != null && System.nanoTime() - cached.checkedNanos() < FAILURE_LIFETIME_NANOS) {
            return cached.message();
        }
        String message = sessions.callWithSession(shard, session -> checkOrDiscard(session, shard))
                .map(reason -> "Shard " + shard.name() + " cannot take part in an atomic commit: " + reason)
                .orElse(null);
        if (message == null) {
            passedShards.add(key);
        } else {
            failures.put(key, new Failure(message, System.nanoTime()));
        }
        return message;
    }

    /** Closes a session that has failed the check, because only a new connection gets a new global privilege or setting. */
    private static Optional<String> checkOrDiscard(AdminConnection session, Shard shard) {
        Optional<String> failure = check(session, shard);
        if (failure.isPresent()) {
            session.close();
        }
        return failure;
    }

    private static Optional<String> check(AdminConnection session, Shard shard) {
        if (!session.getFlavor().hasCrashSafeXa()) {
            return Optional.of("before MySQL 8.0.30, a crash can lose a prepared XA transaction. Upgrade the server.");
        }
        if (session.queryLong("SELECT @@xa_detach_on_prepare") == 0) {
            return Optional.of("no other process could finish a paused client's commit. Set xa_detach_on_prepare=ON.");
        }
        if (!DecisionTables.isInstalled(session, shard.name())) {
            return Optional.of("it has no table " + DecisionTables.DECISIONS
                    + ". Upgrade every worker and shell, and run 'transaction resolve', which creates it.");
        }
        try {
            LockWaitReader.readWaits(session);
            session.update("SELECT 1 FROM information_schema.innodb_trx");
            // This connection has just had a transaction, which the server must have recorded.
            if (session.queryLong(
                            "SELECT COUNT(*) FROM performance_schema.events_transactions_current"
                                    + " JOIN performance_schema.threads USING (thread_id) WHERE processlist_id = CONNECTION_ID()")
                    == 0) {
                return Optional.of("deadlocks across shards could not be detected. Set performance_schema=ON, with"
                        + " its default instrument 'transaction' and consumer 'events_transactions_current'.");
            }
            if (DecisionTables.canListBranches(session)) {
                return Optional.empty();
            }
        } catch (MysqlException e) {
            if (!e.is(ErrorCategory.PRIVILEGE)) {
                throw e;
            }
        }
        String account = Grants.readCurrentAccount(session);
        return Optional.of("the account cannot list prepared transactions and lock waits. Run: GRANT PROCESS,"
                + " XA_RECOVER_ADMIN ON *.* TO " + account + "; GRANT SELECT ON performance_schema.* TO " + account
                + ".");
    }
}
