package io.ringshift.query.sql;

import io.ringshift.mysql.SqlToken;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/**
 * Rejects statements that would break the epoch barrier or leave session state on a pooled connection. Also applies
 * before the first cutover.
 */
public final class StatementValidator {
    public static final String INTERNAL_TABLE_PREFIX = "_ringshift_";
    private static final String POOLED_CONNECTION_REASON = ", because the driver's connections are pooled and shared. ";
    private static final String RUN_ON_SERVER_REMEDY = "Run it directly on the server.";
    private static final String STANDALONE_SELECT_REMEDY =
            "Call it in a SELECT or DO that uses no table or stored function, and assigns no variable.";
    private static final String COUNT_REMEDY = "Assign it to a user variable, and use that.";

    private static final Map<String, String> REMEDIES_BY_VERB = Map.of(
            "LOCK", RUN_ON_SERVER_REMEDY,
            "UNLOCK", RUN_ON_SERVER_REMEDY,
            "XA", "Use an ordinary transaction, which is atomic across shards.",
            "GET", "Use SHOW WARNINGS or ROW_COUNT().",
            "HANDLER", "Use SELECT.",
            "RESET", RUN_ON_SERVER_REMEDY,
            "BINLOG", RUN_ON_SERVER_REMEDY,
            "FLUSH", RUN_ON_SERVER_REMEDY);
    private static final Map<String, String> REMEDIES_BY_FUNCTION = Map.of(
            "get_lock",
            STANDALONE_SELECT_REMEDY,
            "release_lock",
            STANDALONE_SELECT_REMEDY,
            "release_all_locks",
            STANDALONE_SELECT_REMEDY,
            "found_rows",
            COUNT_REMEDY,
            "row_count",
            COUNT_REMEDY);
    private static final Set<String> READ_VERBS = Set.of("SELECT", "SHOW", "DESC", "DESCRIBE", "TABLE", "(");
    private static final Set<String> STORED_PROGRAM_TYPES = Set.of("PROCEDURE", "FUNCTION", "TRIGGER", "EVENT");

    private static final Set<String> LITERAL_ESCAPES = Set.of("D", "T", "TS", "ESCAPE");
    private static final Set<String> OPERATORS = Set.of("AND", "OR", "XOR", "NOT", "UNION", "FROM", "JOIN", "WHERE");

    private StatementValidator() {}

    public static void validate(TokenizedStatement text) throws UnsupportedStatementException {
        String verb = text.getVerb();
        String remedy = REMEDIES_BY_VERB.get(verb);
        if (remedy != null) {
            throw new UnsupportedStatementException(verb + " is rejected" + POOLED_CONNECTION_REASON + remedy);
        }
        if (text.matchesKeywords(0, "DROP", "DATABASE") || text.matchesKeywords(0, "DROP", "SCHEMA")) {
            throw new UnsupportedStatementException("DROP DATABASE could remove a shard. " + RUN_ON_SERVER_REMEDY);
        }
        // A stored program's body is not run now, and has semicolons of its own.
        if (definesProgram(text)) {
            return;
        }
        requireSingleStatement(text);
        for (int i = 0; i < text.size(); i++) {
            checkToken(text, i, verb);
        }
    }

    public static void requireSingleStatement(TokenizedStatement text) throws UnsupportedStatementException {
        if (text.hasKeyword(";")) {
            throw new UnsupportedStatementException(
                    "The SQL text contains several statements. Send them one by one, or as a batch.");
        }
    }

    private static boolean definesProgram(TokenizedStatement text) {
        int kind = text.findKeyword(0, STORED_PROGRAM_TYPES, 0);
        return text.getToken(0).is("CREATE")
                && kind < text.size()
                && (kind == 1 || text.getToken(1).is("DEFINER"));
    }

    /** Connector/J removes the braces of an escape, which could change the structure that the driver has routed by. */
    private static boolean isSupportedEscape(TokenizedStatement text, int open) {
        SqlToken keyword = text.getToken(open + 1);
        if (keyword.is("FN")) {
            boolean isCall = text.getToken(open + 3).is("(");
            return (isCall || text.getToken(open + 2).word().startsWith("CURRENT_"))
                    && !text.getToken(open + 2).isAnyOf(OPERATORS)
                    && text.getToken(isCall ? text.findClosingParenthesis(open + 3) + 1 : open + 3)
                            .is("}");
        }
        return keyword.isAnyOf(LITERAL_ESCAPES)
                ? text.getToken(open + 2).isValue() && text.getToken(open + 3).is("}")
                : keyword.is("OJ") || (open == 0 && keyword.is("CALL"));
    }

    private static void checkToken(TokenizedStatement text, int index, String verb)
            throws UnsupportedStatementException {
        SqlToken token = text.getToken(index);
        if (token.is("{") && !isSupportedEscape(text, index)) {
            throw new UnsupportedStatementException("Unsupported JDBC escape at character " + (token.start() + 1)
                    + ". Write its content as plain SQL.");
        }
        if (!token.isName()) {
            return;
        }
        String name = token.text().toLowerCase(Locale.ROOT);
        if (REMEDIES_BY_FUNCTION.containsKey(name) && text.isCallAt(index, name)) {
            throw new UnsupportedStatementException(name.toUpperCase(Locale.ROOT) + "() is rejected"
                    + POOLED_CONNECTION_REASON + REMEDIES_BY_FUNCTION.get(name));
        }
        if (name.startsWith(INTERNAL_TABLE_PREFIX) && !READ_VERBS.contains(verb) && !verb.equals("GRANT")) {
            throw new UnsupportedStatementException(
                    "The table " + token.text() + " belongs to ringshift, and applications may only read it.");
        }
    }
}
