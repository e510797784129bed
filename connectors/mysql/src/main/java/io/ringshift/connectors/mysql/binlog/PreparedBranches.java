package io.ringshift.connectors.mysql.binlog;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;

/** Waits for the XA branches that are prepared on a server. Later ones are ignored, since a busy server always has some. */
public final class PreparedBranches {
    /** Longer than a resolver takes to settle the branch of a stalled coordinator. */
    public static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(10);

    private static final long MAX_POLL_MILLIS = 50;

    private PreparedBranches() {}

    /** Waits until the branches that match {@code filter} have ended. Returns those that are still prepared at the deadline. */
    public static List<Xid> awaitEnded(AdminConnection session, Predicate<Xid> filter, long deadlineNanos) {
        List<Xid> pending = new ArrayList<>(listXids(session));
        pending.removeIf(filter.negate());
        for (long delayMillis = 1; !pending.isEmpty() && deadlineNanos - System.nanoTime() > 0; delayMillis++) {
            ParallelTasks.sleep(Math.min(delayMillis, MAX_POLL_MILLIS));
            pending.retainAll(Set.copyOf(listXids(session)));
        }
        return pending;
    }

    /** Rejects a cutover or clean-up if a branch that matches {@code filter} stays prepared for {@code timeout}. */
    public static void requireEnded(AdminConnection session, Predicate<Xid> filter, Duration timeout) {
        List<Xid> pending = awaitEnded(session, filter, System.nanoTime() + timeout.toNanos());
        if (!pending.isEmpty()) {
            Xid xid = pending.get(0);
            throw RingshiftException.refused(
                    ErrorCode.CUTOVER_ABORTED,
                    session.getServerLabel() + " has the prepared XA transaction " + xid
                            + ", which could commit to rows that are no longer in use.  "
                            + (xid.isForeign()
                                    ? "End it with XA COMMIT or XA ROLLBACK"
                                    : "Run 'transaction resolve' in its cluster")
                            + ", and retry.");
        }
    }

    private static List<Xid> listXids(AdminConnection session) {
        return session.queryList("XA RECOVER", Xid::read);
    }
}
