package io.ringshift.mysql;

import com.mysql.cj.protocol.ServerSession;
import com.mysql.cj.protocol.ServerSessionStateController;
import com.mysql.cj.protocol.ServerSessionStateController.ServerSessionStateChanges;
import com.mysql.cj.protocol.ServerSessionStateController.SessionStateChangesListener;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Detects that a stored procedure, function or trigger has left state in a pooled connection's session: a system or user
 * variable, a temporary table, a prepared statement or an open transaction. The server reports such changes in its reply
 * to each statement, so a statement that succeeds costs no extra round trip.
 */
public final class SessionStateTracker implements SessionStateChangesListener {
    /** The assignments that make the server report state changes, and nothing else. */
    static final String ASSIGNMENTS = "session_track_state_change=ON,session_track_system_variables='',"
            + "session_track_schema=OFF,session_track_gtids=OFF,session_track_transaction_info=OFF";

    private static final int MAX_NAMED_VARIABLES = 100;
    private static final Pattern SET_VAR_HINT = Pattern.compile("(?i)SET_VAR\\s*\\(\\s*`?(\\w+)");

    private final ServerSession serverSession;
    /** The variables in the current borrower's SET_VAR hints. The server restores them, but reports them as changed. */
    private final Set<String> hintedVariables = new HashSet<>();
    /** The variables that the server reports by name. With {@code '*'}, it would report statement_id in every reply. */
    private final Set<String> namedVariables = new HashSet<>();

    private boolean changeExpected;
    private boolean modified;

    /** Statements that change session state which their caller keeps track of. */
    @FunctionalInterface
    public interface Assignment {
        void run() throws SQLException;
    }

    SessionStateTracker(ServerSession serverSession) {
        this.serverSession = serverSession;
        serverSession.getServerSessionStateController().addSessionStateChangesListener(this);
    }

    @Override
    public void handleSessionStateChanges(ServerSessionStateChanges changes) {
        // The server reports the start and end of an explicit transaction unasked. The status flags show an open one.
        if (!changeExpected
                && !changes.getSessionStateChangesList().isEmpty()
                && changes.getSessionStateChangesList().stream()
                        .anyMatch(change ->
                                change.getType() != ServerSessionStateController.SESSION_TRACK_TRANSACTION_STATE)) {
            List<String> variables = changes.getSessionStateChangesList().stream()
                    .filter(change -> change.getType() == ServerSessionStateController.SESSION_TRACK_SYSTEM_VARIABLES)
                    .map(change -> change.getValues().get(0))
                    .toList();
            modified |= variables.isEmpty() || !hintedVariables.containsAll(variables);
        }
    }

    /** Call it before {@code sql} is sent, so that its optimizer hints do not count as state changes. */
    public static void registerHints(Connection connection, String sql) throws SQLException {
        if (sql.contains("/*+") && connection.isWrapperFor(StatementCachingConnection.class)) {
            StatementCachingConnection physical = connection.unwrap(StatementCachingConnection.class);
            SessionStateTracker tracker = physical.getStateTracker();
            SET_VAR_HINT
                    .matcher(sql)
                    .results()
                    .limit(MAX_NAMED_VARIABLES)
                    .forEach(hint -> tracker.hintedVariables.add(hint.group(1).toLowerCase(Locale.ROOT)));
            if (tracker.namedVariables.addAll(tracker.hintedVariables)) {
                String names = String.join(",", tracker.namedVariables);
                tracker.runUntracked(() -> physical.runSql("SET session_track_system_variables='" + names + "'"));
                tracker.modified |= tracker.namedVariables.size() > MAX_NAMED_VARIABLES;
            }
        }
    }

    /** Whether {@code sql} may have a hint that sets its start time, so that {@link #restartClock} must follow it. */
    public static boolean stopsClock(String sql) {
        return sql.contains("/*+")
                && SET_VAR_HINT
                        .matcher(sql)
                        .results()
                        .anyMatch(hint -> hint.group(1).equalsIgnoreCase("timestamp"));
    }

    /** After a hint, the server restores {@code timestamp} as a fixed value, which {@code NOW()} would return from then on. */
    public static void restartClock(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            runUntracked(connection, () -> statement.execute("SET timestamp = DEFAULT"));
        } catch (SQLException e) {
            connection.abort(Runnable::run);
            throw e;
        }
    }

    /** Runs {@code assignment} without making {@code connection} ineligible for reuse. */
    public static void runUntracked(Connection connection, Assignment assignment) throws SQLException {
        if (connection.isWrapperFor(StatementCachingConnection.class)) {
            connection
                    .unwrap(StatementCachingConnection.class)
                    .getStateTracker()
                    .runUntracked(assignment);
        } else {
            assignment.run();
        }
    }

    void runUntracked(Assignment assignment) throws SQLException {
        boolean previous = changeExpected;
        changeExpected = true;
        try {
            assignment.run();
        } finally {
            changeExpected = previous;
        }
    }

    /** Makes {@code connection} ineligible for reuse, because of state that the server does not report. */
    public static void markModified(Connection connection) throws SQLException {
        if (connection.isWrapperFor(StatementCachingConnection.class)) {
            connection.unwrap(StatementCachingConnection.class).getStateTracker().modified = true;
        }
    }

    /** Returns whether another borrower may use {@code connection}. Call it after any transaction has been ended. */
    public static boolean isReusable(Connection connection) throws SQLException {
        if (!connection.isWrapperFor(StatementCachingConnection.class)) {
            return true;
        }
        SessionStateTracker tracker =
                connection.unwrap(StatementCachingConnection.class).getStateTracker();
        ServerSession server = tracker.serverSession;
        if (!tracker.modified && server.isAutoCommit() && !server.isAutocommit()) {
            // An error reply has no status flags and no state changes; the server sends them with its next reply.
            try (Statement statement = connection.createStatement()) {
                statement.execute("DO 0");
            }
        }
        tracker.hintedVariables.clear();
        return !tracker.modified && !server.inTransactionOnServer();
    }
}
