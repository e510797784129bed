package io.ringshift.proxy.login;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.query.result.QueryException;
import io.ringshift.ring.RingStore;
import java.net.InetAddress;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The logins that are in use. The proxy has no list of users: it asks the home shard about a password that it has not
 * seen, keeps that in memory for its connections to the shards, and asks again at intervals.
 */
public final class AccountRegistry implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(AccountRegistry.class);

    /** Bounds the connections to the home shard that clients cause before they have logged in. */
    private static final int MAX_CONCURRENT_VERIFICATIONS = 8;

    private static final Duration VERIFICATION_QUEUE_TIMEOUT = Duration.ofSeconds(5);

    /** Long enough that clients which connect for each request keep their pools. */
    private static final Duration UNUSED_LOGIN_TIMEOUT = Duration.ofMinutes(10);

    /** The password has expired, or the account is blocked after failed logins. */
    private static final Set<Integer> ACCOUNT_STATE_ERRORS = Set.of(1820, 1862, 3955);

    public static final int ER_ACCESS_DENIED = 1045;

    /** For an unknown user, a server imitates an account with a random plugin, which it may not have loaded. */
    private static final int ER_PLUGIN_IS_NOT_LOADED = 1524;

    private static final int ER_TOO_MANY_USER_CONNECTIONS = 1203;

    private final RingStore store;
    private final HomeServer home;
    private final Map<String, String> driverOptions;
    private final int maxSessionCount;
    private final Map<String, Account> accounts = new ConcurrentHashMap<>();
    private final Semaphore verificationPermits = new Semaphore(MAX_CONCURRENT_VERIFICATIONS, true);

    /** {@code maxSessionCount} applies to each account. */
    public AccountRegistry(RingStore store, HomeServer home, Map<String, String> driverOptions, int maxSessionCount) {
        this.store = store;
        this.home = home;
        this.driverOptions = driverOptions;
        this.maxSessionCount = maxSessionCount;
    }

    private @Nullable VerifiedLogin findLogin(String user, Predicate<String> matchesPassword) {
        Account account = accounts.get(user);
        return account == null
                ? null
                : account.logins.stream()
                        .filter(login -> !login.revoked && matchesPassword.test(login.credentials.password()))
                        .findFirst()
                        .orElse(null);
    }

    private @Nullable VerifiedLogin findLogin(Credentials credentials) {
        return findLogin(
                credentials.user(),
                password -> MessageDigest.isEqual(credentials.password().getBytes(UTF_8), password.getBytes(UTF_8)));
    }

    /**
     * Returns the verified password that {@code scramble} proves, or null if the client must send its password. A client
     * whose {@code address} the account excludes always must, so that it does not learn whether its password is right.
     */
    public @Nullable Credentials findByScramble(String user, byte[] scramble, byte[] nonce, InetAddress address) {
        VerifiedLogin login =
                findLogin(user, password -> Sha2Authentication.isValidScramble(scramble, nonce, password));
        return login == null || !login.allowsHost(address) ? null : login.credentials;
    }

    /** Counts a new session of {@code credentials} until {@link #release}. Returns null if the password is wrong. */
    public @Nullable VerifiedLogin acquire(Credentials credentials) throws QueryException {
        if (credentials.user().isEmpty()) {
            // Connector/J would substitute the name of this process's operating system user.
            return null;
        }
        VerifiedLogin known = acquireKnown(credentials);
        if (known != null) {
            return known;
        }
        if (!Uninterruptibles.tryAcquireUninterruptibly(verificationPermits, VERIFICATION_QUEUE_TIMEOUT)) {
            throw new QueryException(
                    QueryException.Kind.TRANSIENT, "Too many logins are waiting for the home shard. Retry.", null);
        }
        try {
            // A client that was ahead in the queue may have had the same password.
            known = acquireKnown(credentials);
            long startNanos = System.nanoTime();
            return known != null ? known : addLogin(credentials, home.logIn(credentials), startNanos);
        } catch (MysqlException e) {
            if (isAccessDenied(e)) {
                return null;
            }
            throw new QueryException(
                    QueryException.Kind.GENERAL,
                    e.getMessageWithoutRemedy(),
                    e.getSqlException().getSQLState(),
                    e.getSqlException().getErrorCode(),
                    e);
        } finally {
            verificationPermits.release();
        }
    }

    private static boolean isAccessDenied(MysqlException error) {
        int number = error.getSqlException().getErrorCode();
        return number == ER_ACCESS_DENIED || number == ER_PLUGIN_IS_NOT_LOADED;
    }

    private synchronized @Nullable VerifiedLogin acquireKnown(Credentials credentials) throws QueryException {
        VerifiedLogin login = findLogin(credentials);
        if (login != null) {
            if (login.account.sessionCount >= maxSessionCount) {
                throw new QueryException(
                        "User " + credentials.user() + " already has " + maxSessionCount
                                + " connections to this proxy, which is the limit of --max-user-connections",
                        "42000",
                        ER_TOO_MANY_USER_CONNECTIONS);
            }
            login.account.sessionCount++;
            login.sessionCount++;
        }
        return login;
    }

    private synchronized @Nullable VerifiedLogin addLogin(
            Credentials credentials, AccountIdentity identity, long checkedNanos) throws QueryException {
        if (findLogin(credentials) == null) {
            Account account = accounts.computeIfAbsent(credentials.user(), user -> new Account());
            account.logins.add(new VerifiedLogin(credentials, account, identity, checkedNanos));
        }
        return acquireKnown(credentials);
    }

    /** Joins the cluster for {@code login}, unless an earlier session has. */
    public VerifiedLogin.Backend getBackend(VerifiedLogin login, boolean countsMatchedRows) throws QueryException {
        return login.getBackend(store, driverOptions, countsMatchedRows);
    }

    public synchronized void release(VerifiedLogin login) {
        login.account.sessionCount--;
        login.sessionCount--;
        login.unusedSinceNanos = System.nanoTime();
    }

    /** Checks each login that has not been checked for {@code interval} again, and closes the unused ones. May block. */
    public void maintainLogins(Duration interval) {
        for (VerifiedLogin login : listLogins()) {
            if (removeIfUnused(login)) {
                login.closeBackends();
            } else if (!login.revoked && System.nanoTime() - login.checkedNanos > interval.toNanos()) {
                checkAgain(login);
            }
        }
    }

    private List<VerifiedLogin> listLogins() {
        return accounts.values().stream()
                .flatMap(account -> account.logins.stream())
                .toList();
    }

    private synchronized boolean removeIfUnused(VerifiedLogin login) {
        if (login.sessionCount > 0
                || !(login.revoked || System.nanoTime() - login.unusedSinceNanos > UNUSED_LOGIN_TIMEOUT.toNanos())) {
            return false;
        }
        login.account.logins.remove(login);
        if (login.account.logins.isEmpty()) {
            accounts.remove(login.getUser());
        }
        return true;
    }

    private void checkAgain(VerifiedLogin login) {
        login.checkedNanos = System.nanoTime();
        try {
            login.identity = home.logIn(login.credentials);
        } catch (MysqlException e) {
            login.revoked = isAccessDenied(e)
                    || e.is(ErrorCategory.LOGIN)
                    || ACCOUNT_STATE_ERRORS.contains(e.getSqlException().getErrorCode());
            LOG.debug("The check of a login has failed", e);
        }
    }

    @Override
    public void close() {
        listLogins().forEach(VerifiedLogin::closeBackends);
    }
}
