package io.ringshift.cluster;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.jspecify.annotations.Nullable;

/**
 * Bounds the connections in use, without deadlock between borrowers that need several.
 *
 * <ol>
 *   <li>A request gets all of its permits, on all servers, or none. So a borrower that makes one request never waits
 *       while it holds a permit.
 *   <li>A borrower that holds permits and requests more may exceed each limit by {@link #RESERVE}. New borrowers cannot
 *       use the reserve, so those that wait for the holder's row locks cannot starve it.
 *   <li>If the reserve is exhausted too, one holder at a time is exempt from the limits until it has released all of its
 *       permits. That one never waits here, so no cycle of waits can form.
 * </ol>
 *
 * So the permits in use never exceed the limit, plus the reserve, plus those of one borrower.
 */
final class ConnectionBudget {
    static final int RESERVE = 8;

    private final Scheduler scheduler;
    /** The oldest first. */
    private final List<Request> waiting = new ArrayList<>();

    private @Nullable Borrower exemptBorrower;

    /** The permits of one server or shard. */
    static final class Quota {
        private volatile int limit;
        private int usedCount;

        Quota(int limit) {
            this.limit = limit;
        }

        int getLimit() {
            return limit;
        }

        void setLimit(int limit) {
            this.limit = limit;
        }
    }

    /** A transaction or a thread, which may request permits while it holds others. */
    static final class Borrower {
        private final boolean unlimited;
        private int permitCount;

        Borrower() {
            this(false);
        }

        private Borrower(boolean unlimited) {
            this.unlimited = unlimited;
        }

        /** Returns a borrower that never waits, for the single background thread on which waiting work depends. */
        static Borrower createUnlimited() {
            return new Borrower(true);
        }
    }

    private record Request(Borrower borrower, Map<Quota, Integer> demand, CountDownLatch granted) {}

    ConnectionBudget(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    /** Takes the permits of {@code demand} if that needs no wait and overtakes no waiting request. */
    synchronized boolean tryAcquire(Borrower borrower, Map<Quota, Integer> demand) {
        return waiting.isEmpty() && tryGrant(borrower, demand, Map.of());
    }

    /** Takes the permits of {@code demand}, or returns false and takes none if {@code timeoutNanos} passes first. */
    boolean acquire(Borrower borrower, Map<Quota, Integer> demand, long timeoutNanos) throws InterruptedException {
        Request request = new Request(borrower, demand, new CountDownLatch(1));
        synchronized (this) {
            waiting.add(request);
            grantWaiting();
        }
        try {
            return request.granted().getCount() == 0
                    || scheduler.await(request.granted(), timeoutNanos)
                    || !cancel(request);
        } catch (InterruptedException e) {
            if (!cancel(request)) {
                release(borrower, demand);
            }
            throw e;
        }
    }

    /** Returns false if {@code request} has been granted already. */
    private synchronized boolean cancel(Request request) {
        boolean removed = waiting.remove(request);
        grantWaiting();
        return removed;
    }

    synchronized void release(Borrower borrower, Map<Quota, Integer> permits) {
        addPermits(borrower, permits, -1);
        if (borrower.permitCount == 0 && borrower.equals(exemptBorrower)) {
            exemptBorrower = null;
        }
        if (!waiting.isEmpty()) {
            grantWaiting();
        }
    }

    /**
     * The oldest waiting request on each quota reserves its share, so that small requests cannot starve a large one.
     * Later ones reserve nothing, so that a queue for one slow server does not block the other servers.
     */
    private void grantWaiting() {
        Map<Quota, Integer> reserved = new HashMap<>();
        for (Iterator<Request> requests = waiting.iterator(); requests.hasNext(); ) {
            Request request = requests.next();
            if (tryGrant(request.borrower(), request.demand(), reserved)) {
                requests.remove();
                request.granted().countDown();
            } else {
                request.demand().forEach(reserved::putIfAbsent);
            }
        }
    }

    private boolean tryGrant(Borrower borrower, Map<Quota, Integer> demand, Map<Quota, Integer> reserved) {
        if (borrower.unlimited) {
            addPermits(borrower, demand, 1);
            return true;
        }
        if (borrower.permitCount == 0) {
            if (!fits(demand, reserved, 0)) {
                return false;
            }
        } else if (!fits(demand, Map.of(), RESERVE)) {
            if (exemptBorrower != null && !exemptBorrower.equals(borrower)) {
                return false;
            }
            exemptBorrower = borrower;
        }
        addPermits(borrower, demand, 1);
        return true;
    }

    private static boolean fits(Map<Quota, Integer> demand, Map<Quota, Integer> reserved, int excess) {
        for (Map.Entry<Quota, Integer> entry : demand.entrySet()) {
            Quota quota = entry.getKey();
            if (quota.usedCount + reserved.getOrDefault(quota, 0) + entry.getValue() > quota.limit + excess) {
                return false;
            }
        }
        return true;
    }

    private static void addPermits(Borrower borrower, Map<Quota, Integer> permits, int sign) {
        for (Map.Entry<Quota, Integer> entry : permits.entrySet()) {
            entry.getKey().usedCount += sign * entry.getValue();
            borrower.permitCount += sign * entry.getValue();
        }
    }
}
