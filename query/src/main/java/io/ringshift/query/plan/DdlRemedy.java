package io.ringshift.query.plan;

import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.ring.TableRule;
import java.util.Set;

/** The remedy for a statement on a registered table that the driver cannot send to every shard. */
final class DdlRemedy {
    /** Statements that delete or change no row of a registered table when they are run on a shard directly. */
    private static final Set<String> ROW_PRESERVING_VERBS =
            Set.of("CREATE", "GRANT", "REVOKE", "ANALYZE", "OPTIMIZE", "REPAIR", "CHECK", "CHECKSUM");

    private DdlRemedy() {}

    static String formatRemedy(TokenizedStatement text, TableResolver tables, TableRule table) {
        boolean usesSwappedName = text.anyMatch(index -> text.getToken(index).isName()
                && tables.isSwapped(null, text.getToken(index).text()));
        if (usesSwappedName || table.isRenamed()) {
            return "On the shards, a table name in the statement refers to another table."
                    + " Run 'table align-names', and try again.";
        }
        if (ROW_PRESERVING_VERBS.contains(text.getVerb())) {
            return "Run it on each shard's server, while no rebalance is in progress.";
        }
        return text.getVerb().equals("DROP")
                ? "Drop it with a DROP TABLE of its own, by its logical name."
                : "Change its rows with INSERT, UPDATE or DELETE, and its definition with 'table alter'.";
    }
}
