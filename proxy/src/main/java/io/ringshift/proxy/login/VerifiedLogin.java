package io.ringshift.proxy.login;

import com.google.common.primitives.Longs;
import io.ringshift.mysql.Credentials;
import io.ringshift.query.execute.Router;
import io.ringshift.query.execute.StatementDescriber;
import io.ringshift.query.result.QueryException;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.router.DriverUrl;
import java.net.InetAddress;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A user name and password that the home shard has accepted, and the routers whose connections use them. */
public final class VerifiedLogin {
    final Credentials credentials;
    final Account account;

    /** The start of the last check, whether or not the home shard was available for it. */
    volatile long checkedNanos;

    /** Guarded by the {@link AccountRegistry}, as is {@link #unusedSinceNanos}. */
    int sessionCount;

    long unusedSinceNanos = System.nanoTime();
    volatile boolean revoked;
    volatile AccountIdentity identity;

    /** By whether update counts are of matched rows, which a connection decides when it logs in. */
    private final Map<Boolean, Backend> backends = new ConcurrentHashMap<>();

    private final SerialAttempts backendAttempts = new SerialAttempts();

    /** The access of a login to the cluster. */
    public record Backend(Router router, StatementDescriber describer) {}

    VerifiedLogin(Credentials credentials, Account account, AccountIdentity identity, long checkedNanos) {
        this.credentials = credentials;
        this.account = account;
        this.identity = identity;
        this.checkedNanos = checkedNanos;
    }

    public String getUser() {
        return credentials.user();
    }

    public Account getAccount() {
        return account;
    }

    /** Whether the home shard has denied the password since it accepted it. */
    public boolean isRevoked() {
        return revoked;
    }

    /** Whether the account's host part allows a client at {@code address}. */
    public boolean allowsHost(InetAddress address) {
        return identity.host().matches(address);
    }

    public boolean maySee(VerifiedLogin other) {
        return identity.maySeeAllSessions() || account.equals(other.account);
    }

    public boolean mayKill(VerifiedLogin other) {
        return identity.mayKillAllSessions() || account.equals(other.account);
    }

    Backend getBackend(RingStore store, Map<String, String> driverOptions, boolean countsMatchedRows)
            throws QueryException {
        Backend backend = backends.get(countsMatchedRows);
        return backend != null
                ? backend
                : backendAttempts.run(() -> openBackend(store, driverOptions, countsMatchedRows));
    }

    private synchronized Backend openBackend(
            RingStore store, Map<String, String> driverOptions, boolean countsMatchedRows) throws QueryException {
        Backend backend = backends.get(countsMatchedRows);
        if (backend == null) {
            Map<String, String> options = new HashMap<>(driverOptions);
            // Many queries may gather at once, and each holds several copies of its rows.
            options.putIfAbsent(
                    "gatherMiB",
                    String.valueOf(Longs.constrainToRange(Runtime.getRuntime().maxMemory() >> 26, 1, 16)));
            options.put("useAffectedRows", String.valueOf(!countsMatchedRows));
            // Otherwise Connector/J would add strict mode to the server's sql_mode.
            options.put("jdbcCompliantTruncation", "false");
            // Announces LOAD DATA LOCAL to the shards. No file is in this path, so they can read none of the proxy's
            // own.
            options.put("allowLoadLocalInfileInPath", "/dev/null/none");
            try {
                Router router = new DriverUrl(store.address(), store.cluster(), credentials, options).open(store);
                backend = new Backend(router, new StatementDescriber(router));
            } catch (SQLException e) {
                throw new QueryException(
                        QueryException.Kind.GENERAL, e.getMessage(), e.getSQLState(), e.getErrorCode(), e);
            } catch (RingshiftException e) {
                throw new QueryException(QueryException.Kind.TRANSIENT, String.valueOf(e.getMessage()), e);
            }
            backends.put(countsMatchedRows, backend);
        }
        return backend;
    }

    synchronized void closeBackends() {
        for (Backend backend : backends.values()) {
            backend.describer().close();
            backend.router().close();
        }
        backends.clear();
    }
}
