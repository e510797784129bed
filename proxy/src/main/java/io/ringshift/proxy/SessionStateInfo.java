package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.query.execute.ClientSession;
import io.ringshift.query.execute.SessionTracker;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.wire.PayloadWriter;
import java.util.Arrays;
import java.util.Map;

/**
 * Encodes the last field of an OK packet, which is empty if nothing has changed. Clients rely on it to follow
 * {@code SET NAMES}, {@code USE} and the isolation level.
 */
final class SessionStateInfo {
    static final byte[] NONE = new byte[0];

    private static final int SYSTEM_VARIABLE = 0;
    private static final int DATABASE = 1;

    private SessionStateInfo() {}

    /** Encodes the changes that {@code statement}, which has succeeded, has made to {@code session}. */
    static byte[] encodeChanges(ClientSession session, TokenizedStatement statement) throws QueryException {
        if (statement.getVerb().equals("USE")) {
            return encodeDatabase(session);
        } else if (!statement.getVerb().equals("SET")) {
            return NONE;
        }
        PayloadWriter entries = new PayloadWriter();
        for (Map.Entry<String, String> variable :
                new SessionTracker(session).findAssignedVariables(statement).entrySet()) {
            writeEntry(entries, SYSTEM_VARIABLE, variable.getKey(), variable.getValue());
        }
        return toBytes(entries);
    }

    static byte[] encodeDatabase(ClientSession session) {
        PayloadWriter entries = new PayloadWriter();
        String database = session.getDatabase();
        if (database != null && new SessionTracker(session).tracksDatabase()) {
            writeEntry(entries, DATABASE, database);
        }
        return toBytes(entries);
    }

    private static void writeEntry(PayloadWriter entries, int type, String... fields) {
        PayloadWriter entry = new PayloadWriter();
        for (String field : fields) {
            entry.writeLengthEncodedBytes(field.getBytes(UTF_8));
        }
        entries.writeByte(type).writeLengthEncodedBytes(toBytes(entry));
    }

    private static byte[] toBytes(PayloadWriter payload) {
        return Arrays.copyOf(payload.getArray(), payload.size());
    }
}
