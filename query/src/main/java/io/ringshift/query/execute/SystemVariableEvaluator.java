package io.ringshift.query.execute;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.backend.SessionVariableApplier;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.Warning;
import io.ringshift.query.session.RestrictedVariables;
import io.ringshift.query.session.SystemVariables;
import io.ringshift.query.sql.ShardStatement;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.regex.Pattern;

/**
 * Has the home server run a {@code SET} of system variables to constant expressions, and reads the values back. Outcomes
 * are cached, because some clients repeat the same statements on a new connection for every request. Thread-safe.
 */
final class SystemVariableEvaluator {
    /** Connector/J cannot read the result of {@code SHOW WARNINGS} in these character sets. */
    private static final Pattern WIDE_CHARSET = Pattern.compile("(?i)ucs2|utf16|utf32");

    private static final int MAX_CACHED_CHARACTERS = 1 << 18;
    private static final int CHARACTERS_PER_ENTRY = 256;
    /** An outcome can depend on global variables and on the account's privileges. */
    private static final Duration EXPIRY = Duration.ofMinutes(1);

    /** The variable is unknown, or is not a session variable. */
    private static final Set<Integer> UNREADABLE_VARIABLE_ERRORS = Set.of(1193, 1238);

    private final Cache<Key, Outcome> outcomes = CacheBuilder.newBuilder()
            .maximumWeight(MAX_CACHED_CHARACTERS)
            .<Key, Outcome>weigher(
                    (key, outcome) -> CHARACTERS_PER_ENTRY + key.sql().length())
            .expireAfterWrite(EXPIRY)
            .build();

    private record Key(Map<String, Object> previousSettings, String sql) {}

    /** {@code values} omits the restricted variables, which have not changed. */
    record Outcome(Map<String, Object> values, List<Warning> warnings) {}

    /**
     * {@code names} are the variables that {@code sql} may change.
     *
     * @param isPoolable whether all of them may change on a pooled connection
     */
    Outcome evaluate(ClientSession session, String sql, Set<String> names, boolean isPoolable) throws QueryException {
        Router router = session.getRouter();
        Key key = new Key(session.getState().getSystemVariables().real(), sql);
        Outcome outcome = outcomes.getIfPresent(key);
        if (outcome != null) {
            return outcome;
        }
        try {
            if (isPoolable) {
                // Not as a cache loader: a thread that waits for this outcome may hold the pool's last connection.
                outcome = session.runOnAnyHomeConnection(home -> {
                    router.sessionVariableApplier.prepareForChange(home, names);
                    return assign(router.sessionVariableApplier, home, sql, names);
                });
                outcomes.put(key, outcome);
                return outcome;
            }
        } catch (QueryException e) {
            // The error came from reading the initial values. The SET itself has another one.
            if (!UNREADABLE_VARIABLE_ERRORS.contains(e.getErrorNumber())) {
                throw e;
            }
        }
        try {
            return outcomes.get(key, () -> assignOnTemporaryConnection(router, key, names));
        } catch (ExecutionException e) {
            throw e.getCause() instanceof QueryException error ? error : QueryException.ofUnexpected(e);
        }
    }

    private static Outcome assignOnTemporaryConnection(Router router, Key key, Set<String> names)
            throws QueryException {
        try (BackendConnection home =
                router.backend.connect(router.client.getTopology().getHomeShard())) {
            SessionVariableApplier applier = new SessionVariableApplier();
            applier.apply(home, key.previousSettings(), null);
            List<String> restrictedNames =
                    names.stream().filter(RestrictedVariables::isRestricted).toList();
            Map<String, Object> previousValues = SessionVariableApplier.readVariables(home, restrictedNames);
            Outcome outcome = assign(applier, home, key.sql(), names);
            for (String name : restrictedNames) {
                // A seed always reads as 0.
                if (!Objects.equals(outcome.values().remove(name), previousValues.get(name))
                        || name.startsWith("rand_seed")) {
                    throw RestrictedVariables.createChangeError(name);
                }
            }
            return outcome;
        }
    }

    private static Outcome assign(SessionVariableApplier applier, BackendConnection home, String sql, Set<String> names)
            throws QueryException {
        List<Warning> warnings = List.of();
        try {
            if (names.contains(SystemVariables.RESULTS_CHARSET)
                    && WIDE_CHARSET.matcher(sql).find()) {
                home.executeWithoutWarnings(sql);
            } else {
                warnings = home.executeAssignment(ShardStatement.of(sql));
            }
        } catch (QueryException e) {
            if (JdbcErrors.toUnchecked("", e).is(ErrorCategory.CONNECTION)) {
                // An interrupted SET may have been applied.
                home.abort();
            }
            applier.cancelChange(home, names);
            throw e;
        }
        return new Outcome(SessionVariableApplier.readVariables(home, List.copyOf(names)), warnings);
    }
}
