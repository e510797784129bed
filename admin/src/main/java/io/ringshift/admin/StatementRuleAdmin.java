package io.ringshift.admin;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.StatementRule;
import io.ringshift.ring.Topology;

/** Sets and removes the rules that block or throttle statements. Each method returns the resulting topology. */
public final class StatementRuleAdmin {
    private static final int MAX_RULES = 200;

    private final TopologyPublisher publisher;

    public StatementRuleAdmin(RingStore store, AdminConnectionPool adminPool) {
        this.publisher = new TopologyPublisher(store, adminPool);
    }

    /** Replaces any rule for the same fingerprint. */
    public Topology put(StatementRule rule) {
        return publisher.update(current -> {
            StatementRule existing = current.getRules().get(rule.fingerprint());
            if (existing == null && current.getRules().size() >= MAX_RULES) {
                throw RingshiftException.refused(
                        ErrorCode.LIMIT_EXCEEDED, "A cluster has at most " + MAX_RULES + " rules. Remove one first.");
            }
            StatementRule described = existing != null && rule.statement().isEmpty()
                    ? new StatementRule(rule.fingerprint(), existing.statement(), rule.perSecond())
                    : rule;
            return described.equals(existing) ? current : current.next(draft -> draft.put(described));
        });
    }

    public Removal remove(String fingerprint) {
        boolean existed = publisher.awaitUnfrozen().getRules().containsKey(fingerprint);
        Topology updated = publisher.update(current -> current.getRules().containsKey(fingerprint)
                ? current.next(draft -> draft.removeRule(fingerprint))
                : current);
        return new Removal(updated, existed);
    }
}
