package io.ringshift.mysql;

import java.util.Set;
import java.util.function.IntFunction;

/**
 * Classifies a statement by its first tokens.
 *
 * @param verb the first keyword of any statement
 * @param objectKind such as {@code TABLE}, {@code INDEX} or {@code VIEW}; empty if the statement is not DDL
 * @param database the qualifier of {@code table}, or empty
 * @param table the first table that it names, which for an index or a trigger is the one after {@code ON}; or empty
 * @param tableEnd the index of the token after that name
 */
public record DdlHeader(
        String verb, String objectKind, boolean isTemporary, String database, String table, int tableEnd) {
    private static final Set<String> VERBS =
            Set.of("CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "ANALYZE", "OPTIMIZE", "REPAIR");
    private static final Set<String> MODIFIERS =
            Set.of("OR", "REPLACE", "TEMPORARY", "UNIQUE", "FULLTEXT", "SPATIAL", "ONLINE", "IGNORE");
    /** More than the longest header has, which is that of a trigger. */
    private static final int MAX_TOKENS = 32;

    /** Reads only the first token of a statement that is not DDL, however long it is. */
    public static DdlHeader of(String sql) {
        SqlTokens first = SqlTokens.ofExecuted(sql, 1);
        SqlTokens tokens = first.get(0).isAnyOf(VERBS) ? SqlTokens.ofExecuted(sql, MAX_TOKENS) : first;
        return of(tokens::get);
    }

    /** {@code tokens} returns the token at an index, and {@link SqlToken#NONE} after the last. */
    public static DdlHeader of(IntFunction<SqlToken> tokens) {
        String verb = tokens.apply(0).word();
        if (!VERBS.contains(verb)) {
            return new DdlHeader(verb, "", false, "", "", 0);
        }
        boolean omitsKind = verb.equals("TRUNCATE") && !tokens.apply(1).is("TABLE");
        int kindIndex = omitsKind ? 0 : skipModifiers(tokens);
        String kind = omitsKind ? "TABLE" : tokens.apply(kindIndex).word();
        boolean isTemporary = tokens.apply(kindIndex - 1).is("TEMPORARY");
        int index = kindIndex + 1;
        if (kind.equals("INDEX") || kind.equals("TRIGGER")) {
            while (!tokens.apply(index - 1).is("ON") && tokens.apply(index).kind() != SqlToken.Kind.NONE) {
                index++;
            }
        } else if (!kind.equals("TABLE")) {
            return new DdlHeader(verb, kind, isTemporary, "", "", 0);
        } else if (tokens.apply(index).is("IF")) {
            index += tokens.apply(index + 1).is("NOT") ? 3 : 2;
        }
        // A name may be a string token, because the binlog's statements are read without their ANSI_QUOTES.
        String name = tokens.apply(index).text();
        return tokens.apply(index + 1).is(".")
                ? new DdlHeader(
                        verb, kind, isTemporary, name, tokens.apply(index + 2).text(), index + 3)
                : new DdlHeader(verb, kind, isTemporary, "", name, index + 1);
    }

    private static int skipModifiers(IntFunction<SqlToken> tokens) {
        int index = 1;
        while (true) {
            SqlToken token = tokens.apply(index);
            if (token.is("ALGORITHM", "DEFINER", "SQL")) {
                index += 3;
            } else if (token.isAnyOf(MODIFIERS) || token.is("(", ")") || token.kind() == SqlToken.Kind.USER_VARIABLE) {
                // A definer ends with @host, or with the parentheses of CURRENT_USER().
                index++;
            } else {
                return index;
            }
        }
    }

    /** Whether the statement applies {@code expectedVerb} to one of {@code objectKinds}. */
    public boolean is(String expectedVerb, String... objectKinds) {
        return verb.equals(expectedVerb) && Set.of(objectKinds).contains(objectKind);
    }
}
