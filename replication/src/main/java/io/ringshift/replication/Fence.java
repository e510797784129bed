package io.ringshift.replication;

/**
 * Keeps a runner that was paused and replaced from writing to a store when it resumes.
 *
 * <ol>
 *   <li>A runner acquires a job by compare-and-set in ZooKeeper, with a token above every earlier one.
 *   <li>It kills the connections of earlier runners, whose open transactions would hold the stored token's lock.
 *   <li>It raises the stored token. If an earlier runner has reconnected and holds the lock, it repeats step 2.
 *   <li>It kills their connections again, because MySQL's DDL cannot read the token in a transaction. A connection that
 *       opens later reads the new token first.
 *   <li>Every write reads the token under a shared lock in its own transaction.
 * </ol>
 *
 * @param <C> a connection to the store
 * @param <X> the exception of the store's client
 */
public abstract class Fence<C, X extends Exception> {
    protected final long fencingToken;

    protected Fence(long fencingToken) {
        this.fencingToken = fencingToken;
    }

    /** Runs steps 2 to 4. */
    public final void raiseToken(C connection) throws X {
        do {
            evictEarlierRunners(connection);
        } while (!tryStoreToken(connection));
        evictEarlierRunners(connection);
    }

    /**
     * Runs step 5 if {@code isLocking}, and otherwise only reads the token.
     *
     * @throws JobFencedException if the stored token is not this runner's
     */
    public final void requireToken(C connection, boolean isLocking) throws X {
        if (readToken(connection, isLocking) != fencingToken) {
            throw new JobFencedException();
        }
    }

    protected abstract void evictEarlierRunners(C connection) throws X;

    /** Stores the token unless a higher one is stored. Returns false after a short wait for its lock. */
    protected abstract boolean tryStoreToken(C connection) throws X;

    /** Returns the stored token, or 0 if there is none. */
    protected abstract long readToken(C connection, boolean isLocking) throws X;
}
