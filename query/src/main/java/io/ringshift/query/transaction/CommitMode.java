package io.ringshift.query.transaction;

import java.util.Locale;

/** How a transaction may write under several shard keys: the values of the option {@code commit}. */
public enum CommitMode {
    /** With a two-phase commit, if the keys are on several shards. */
    ATOMIC,
    /** Not at all. */
    SINGLE_KEY,
    /** With one commit after another, so that a failure can leave some shards committed. */
    BEST_EFFORT;

    public String getOptionValue() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
