package io.ringshift.query.session;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.query.backend.SessionVariableApplier;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BindValue;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The home server's collations, and the variables with which a session starts.
 *
 * @param collations by ID
 */
public record ServerDefaults(SystemVariables variables, Map<Integer, Collation> collations) {
    /** The virtual variables that start with the value of a new connection. */
    private static final List<String> SESSION_DEFAULTS = List.of(
            SystemVariables.CLIENT_CHARSET,
            SystemVariables.RESULTS_CHARSET,
            SystemVariables.SELECT_LIMIT,
            SystemVariables.WAIT_TIMEOUT,
            "interactive_timeout");

    /** The virtual variables that ringshift sets on every connection, and that start with their global values. */
    private static final List<String> GLOBAL_DEFAULTS = List.of(
            "session_track_gtids",
            "session_track_schema",
            "session_track_state_change",
            "session_track_system_variables",
            "session_track_transaction_info");

    /** The character sets in which ASCII text has other bytes. */
    private static final Set<String> WIDE_CHARSETS = Set.of("ucs2", "utf16", "utf16le", "utf32");

    private static final int WRONG_VALUE = 1231;

    public record Collation(int id, String name, String charset, boolean isDefault) {}

    public static ServerDefaults read(AdminConnection connection) {
        Map<Integer, Collation> collations = new HashMap<>();
        for (List<String> row : connection.queryTextRows(
                "SELECT id, collation_name, character_set_name, is_default FROM information_schema.collations")) {
            int id = Integer.parseInt(row.get(0));
            collations.put(
                    id, new Collation(id, row.get(1), row.get(2), row.get(3).equals("Yes")));
        }
        Map<String, Object> virtual = SessionVariableApplier.readVariables(connection, "session", SESSION_DEFAULTS);
        virtual.putAll(SessionVariableApplier.readVariables(connection, "global", GLOBAL_DEFAULTS));
        int resultsCollationId = findDefaultCollationId(
                collations, virtual.getOrDefault(SystemVariables.RESULTS_CHARSET, BindValue.Marker.NULL));
        return new ServerDefaults(new SystemVariables(Map.of(), virtual, resultsCollationId), Map.copyOf(collations));
    }

    /** Returns 0 if {@code charset} is NULL. */
    public int getDefaultCollationId(Object charset) {
        return findDefaultCollationId(collations, charset);
    }

    private static int findDefaultCollationId(Map<Integer, Collation> collations, Object charset) {
        return collations.values().stream()
                .filter(collation ->
                        collation.isDefault() && collation.charset().equals(charset))
                .mapToInt(Collation::id)
                .findFirst()
                .orElse(0);
    }

    public Collation getCollation(String name) {
        return collations.values().stream()
                .filter(collation -> collation.name().equals(name))
                .findFirst()
                .orElseThrow();
    }

    /** Rejects {@code charset} as the value of {@code variable} if it would change the bytes of ASCII shard keys. */
    public static void requireAsciiCompatible(String variable, String charset) throws QueryException {
        if (WIDE_CHARSETS.contains(charset)) {
            throw new QueryException(
                    "Variable '" + variable + "' can't be set to the value of '" + charset + "'", "42000", WRONG_VALUE);
        }
    }
}
