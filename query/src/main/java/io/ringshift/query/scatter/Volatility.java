package io.ringshift.query.scatter;

import io.ringshift.query.sql.BuiltInFunctions;
import io.ringshift.query.sql.TokenizedStatement;
import java.util.Set;

/** Classifies the built-in functions whose value depends on where, when or how often they are evaluated. */
public final class Volatility {
    private static final Set<String> PER_CALL =
            Set.of("RAND", "UUID", "UUID_SHORT", "SLEEP", "SYSDATE", "RANDOM_BYTES");

    private static final Set<String> CLOCK_FUNCTIONS = Set.of("NOW", "CURDATE", "CURTIME");
    private static final Set<String> CLOCK_KEYWORDS = Set.of(
            "CURRENT_DATE",
            "CURRENT_TIME",
            "CURRENT_TIMESTAMP",
            "LOCALTIME",
            "LOCALTIMESTAMP",
            "UTC_DATE",
            "UTC_TIME",
            "UTC_TIMESTAMP");

    private Volatility() {}

    /** Whether the token at {@code index} calls a function that may return another value each time. */
    public static boolean changesPerCall(TokenizedStatement text, int index) {
        return text.getToken(index + 1).is("(") && PER_CALL.stream().anyMatch(text.getToken(index)::matchesName);
    }

    /** Whether it calls a function that reads what only the home shard has: the database's name, or named locks. */
    public static boolean readsHomeState(TokenizedStatement text, int index) {
        return text.getToken(index + 1).is("(")
                && (BuiltInFunctions.readsDatabaseName(text, index) || BuiltInFunctions.readsNamedLock(text, index));
    }

    /** Whether it calls {@code RAND(seed)}, whose sequence would start again on each shard. */
    public static boolean startsRandomSequence(TokenizedStatement text, int index) {
        return text.isCallAt(index, "RAND") && text.getToken(index + 2).isValue();
    }

    /** Whether it reads the statement's start time, which is one value on one server. */
    public static boolean readsClock(TokenizedStatement text, int index) {
        return text.getToken(index).isAnyOf(CLOCK_KEYWORDS)
                || (text.getToken(index).isAnyOf(CLOCK_FUNCTIONS)
                        && text.getToken(index + 1).is("("))
                || text.matchesKeywords(index, "UNIX_TIMESTAMP", "(", ")");
    }
}
