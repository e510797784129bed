package io.ringshift.query.monitor;

import com.google.common.util.concurrent.RateLimiter;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.StatementRule;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Enforces the cluster's block and throttle rules on one client's statements. */
public final class StatementRuleEnforcer {
    private final Duration throttleTimeout;
    private final Map<StatementRule, RateLimiter> limiters = new ConcurrentHashMap<>();

    public StatementRuleEnforcer(Duration throttleTimeout) {
        this.throttleTimeout = throttleTimeout;
    }

    /** Rejects a blocked statement, and waits for a rate-limiter permit for a throttled one. */
    public void enforceRules(TokenizedStatement text, Topology topology) throws QueryException {
        Map<String, StatementRule> rules = topology.getRules();
        StatementRule rule =
                rules.isEmpty() ? null : rules.get(text.getFingerprint().id());
        if (rule == null) {
            return;
        }
        if (rule.isBlocking()) {
            throw new UnsupportedStatementException(
                    "This statement is blocked by a rule. Run 'rule remove " + rule.fingerprint() + "' to unblock it.");
        }
        if (!limiters.containsKey(rule)) {
            limiters.keySet().retainAll(rules.values());
        }
        if (!limiters.computeIfAbsent(rule, key -> RateLimiter.create(key.perSecond()))
                .tryAcquire(throttleTimeout)) {
            throw new QueryException(
                    QueryException.Kind.TRANSIENT,
                    "A rule has limited this statement to " + rule.perSecond()
                            + " per second, and the wait would exceed poolWait (" + throttleTimeout.toMillis()
                            + " ms). It was not sent. Retry later, or run 'rule remove " + rule.fingerprint()
                            + "' to remove the limit.",
                    null);
        }
    }
}
