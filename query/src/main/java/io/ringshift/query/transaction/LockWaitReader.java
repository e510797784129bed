package io.ringshift.query.transaction;

import io.ringshift.cluster.BranchId;
import io.ringshift.mysql.AdminConnection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads which InnoDB transactions of one server wait for which, and who owns them. */
final class LockWaitReader {
    /**
     * A server refreshes {@code innodb_trx} only after 100 ms in which nobody has read it. So that many clients cannot
     * keep it stale, none reads it during the last 150 ms of each half second of the server's clock.
     */
    private static final String IS_READ_WINDOW_SQL = "MICROSECOND(SYSDATE(6)) % 500000 < 350000";

    /** One InnoDB transaction waits for a lock of another. */
    record LockWait(String waitingId, String blockingId) {}

    /** The connection that has an InnoDB transaction, and its branch if it is one. */
    record Owner(long connectionId, @Nullable BranchId branch) {}

    /** {@code owners} is keyed by the ID of the InnoDB transaction, and may lack the newest ones. */
    record ServerLocks(String serverUuid, Set<LockWait> waits, Map<String, Owner> owners) {}

    private LockWaitReader() {}

    static Set<LockWait> readWaits(AdminConnection session) {
        return session
                .queryTextRows("SELECT DISTINCT requesting_engine_transaction_id, blocking_engine_transaction_id"
                        + " FROM performance_schema.data_lock_waits")
                .stream()
                .map(row -> new LockWait(row.get(0), row.get(1)))
                .collect(Collectors.toSet());
    }

    static ServerLocks readLocks(AdminConnection session) {
        List<String> server = session.queryTextRows("SELECT @@server_uuid, " + IS_READ_WINDOW_SQL)
                .get(0);
        Set<LockWait> waits = server.get(1).equals("1") ? readWaits(session) : Set.of();
        return new ServerLocks(server.get(0), waits, waits.isEmpty() ? Map.of() : readOwners(session));
    }

    /** Not from {@code data_lock_waits}, which attributes the lock on an inserted row to the thread that first waits for it. */
    private static Map<String, Owner> readOwners(AdminConnection session) {
        Map<String, Owner> owners = new HashMap<>();
        for (List<String> row : session.queryTextRows("SELECT t.trx_id, t.trx_mysql_thread_id, x.xid_gtrid, x.xid_bqual"
                + " FROM information_schema.innodb_trx t LEFT JOIN performance_schema.events_transactions_current x"
                + " ON x.thread_id = PS_THREAD_ID(t.trx_mysql_thread_id) AND x.state = 'ACTIVE' AND x.xid_format_id = "
                + BranchId.FORMAT_ID + " WHERE t.trx_mysql_thread_id > 0")) {
            owners.put(
                    row.get(0),
                    new Owner(
                            Long.parseLong(row.get(1)),
                            BranchId.parse(row.get(2), row.get(3)).orElse(null)));
        }
        return owners;
    }
}
