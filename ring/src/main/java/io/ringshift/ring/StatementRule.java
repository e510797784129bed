package io.ringshift.ring;

/**
 * Slows or stops one kind of statement in every client.
 *
 * @param statement its text without values, for people; empty if only the fingerprint was given
 * @param perSecond how many each client may run; 0 blocks it
 */
public record StatementRule(String fingerprint, String statement, int perSecond) {
    public boolean isBlocking() {
        return perSecond == 0;
    }

    VersionedJson toDocument() {
        return new VersionedJson()
                .put("fingerprint", fingerprint)
                .put("statement", statement)
                .put("perSecond", perSecond);
    }

    static StatementRule from(VersionedJson rule) {
        return new StatementRule(
                rule.getString("fingerprint"), rule.getString("statement"), (int) rule.getLong("perSecond"));
    }
}
