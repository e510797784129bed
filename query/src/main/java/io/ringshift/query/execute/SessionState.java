package io.ringshift.query.execute;

import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.session.ServerDefaults;
import io.ringshift.query.session.SystemVariables;
import io.ringshift.query.session.UserVariables;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.VariableUsage;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What one server would keep for a session between its statements, apart from the transaction and the database. */
final class SessionState {
    private static final String NO_SELECT_LIMIT = Long.toUnsignedString(-1);

    final LastInsertId lastInsertId = new LastInsertId();
    final Diagnostics diagnostics = new Diagnostics();

    private SystemVariables systemVariables;
    private Router router;
    private Map<String, String> functions = Map.of();
    private UserVariables userVariables = UserVariables.NONE;
    private @Nullable PreparedTexts preparedTexts;

    /** The value of {@code sql_select_limit}; null if it limits nothing. */
    private @Nullable String selectLimit;

    /** The system and user variables in one map, kept so that a connection that already has them needs no SET. */
    private @Nullable Map<String, Object> combinedSettings;

    /** The settings of the running statement, if it needs the user variables. */
    private @Nullable Map<String, Object> statementSettings;

    private @Nullable PendingAssignments pendingAssignments;

    /** The user variables that the running statement may assign, and all variables as they were before it. */
    private static final class PendingAssignments {
        final List<String> names;
        final UserVariables previous;
        boolean wereRead;

        PendingAssignments(List<String> names, UserVariables previous) {
            this.names = names;
            this.previous = previous;
        }
    }

    SessionState(Router router) {
        this.router = router;
        this.systemVariables = router.defaults.variables();
    }

    /** Returns the view of the router whose plans are valid for {@link #getSystemVariables}. */
    Router getRouter() {
        return router;
    }

    SystemVariables getSystemVariables() {
        return systemVariables;
    }

    void setSystemVariables(SystemVariables variables) throws QueryException {
        router = router.getView(variables.real());
        systemVariables = variables;
        combinedSettings = null;
        String limit = variables.getVirtualValue(SystemVariables.SELECT_LIMIT).toString();
        selectLimit = limit.equals(NO_SELECT_LIMIT) ? null : limit;
    }

    @Nullable
    String getSelectLimit() {
        return selectLimit;
    }

    UserVariables getUserVariables() {
        return userVariables;
    }

    void setUserVariables(UserVariables variables) {
        userVariables = variables;
        combinedSettings = null;
    }

    PreparedTexts getPreparedTexts() {
        preparedTexts = preparedTexts == null ? new PreparedTexts() : preparedTexts;
        return preparedTexts;
    }

    /** Whether {@code text} must go through {@link SessionStateRunner}. */
    boolean needsRunner(TokenizedStatement text) {
        PlanCache plans = router.plans;
        return text.usesSessionState
                || (selectLimit != null && text.isQuery())
                || !text.dialect.equals(plans.getDialect())
                || !plans.getProgramVariables().findUsage(text).isEmpty();
    }

    /** Whether {@code text} may fire a trigger that reads a user variable, although the account cannot see that trigger. */
    boolean mayNeedUserVariables(TokenizedStatement text) {
        return !userVariables.values().isEmpty() && !text.isQuery();
    }

    /** Applies the user variables to the connections of {@code statement}, which has {@code usage}. */
    <T> T runWithUserVariables(VariableUsage usage, ShardedTransaction.AtomicStep<T> statement) throws QueryException {
        for (String name : usage.readNames()) {
            userVariables.requireKnown(name);
        }
        for (String name : usage.assignedNames()) {
            UserVariables.requireLegalName(name);
        }
        userVariables.requireCapacity(usage.assignedNames());
        Map<String, Object> outerSettings = statementSettings;
        PendingAssignments pending = usage.assignedNames().isEmpty()
                ? null
                : new PendingAssignments(List.copyOf(usage.assignedNames()), userVariables);
        if (pending == null
                && combinedSettings == null
                && !userVariables.values().isEmpty()) {
            combinedSettings = userVariables.toSettings(systemVariables.real(), List.of());
        }
        statementSettings =
                pending == null ? combinedSettings : userVariables.toSettings(systemVariables.real(), pending.names);
        pendingAssignments = pending;
        try {
            T result = statement.run();
            if (pending != null && !pending.wereRead) {
                setUserVariables(userVariables.withUnknownValues(
                        pending.names, "a statement that is neither a query nor DML assigned it"));
            }
            return result;
        } finally {
            statementSettings = outerSettings;
            pendingAssignments = null;
        }
    }

    /** Reads the user variables that the running statement may have assigned in {@code transaction}, also if it has failed. */
    @SuppressWarnings("ReferenceEquality") // Unchanged variables are the same object.
    void readAssignments(ShardedTransaction transaction) {
        PendingAssignments pending = pendingAssignments;
        if (pending == null) {
            return;
        }
        transaction.bufferStreamingRows();
        List<BackendConnection> connections = transaction.getUsedConnections().stream()
                .filter(connection -> router.sessionVariableApplier.isAppliedTo(connection, getConnectionSettings()))
                .toList();
        UserVariables assigned = pending.previous.readAssignments(connections, pending.names);
        if (assigned != pending.previous) {
            setUserVariables(assigned);
        }
        pending.wereRead = true;
    }

    /** Returns the variables to apply to the connections of the running statement. */
    Map<String, Object> getConnectionSettings() {
        return statementSettings == null ? systemVariables.real() : statementSettings;
    }

    /** Like a server, keeps the defaults for an unknown {@code collationId}. */
    void setNames(int collationId) throws QueryException {
        ServerDefaults.Collation collation = router.defaults.collations().get(collationId);
        if (collation == null) {
            collation = router.defaults.getCollation(router.getInitialValue(SystemVariables.CONNECTION_COLLATION));
        }
        ServerDefaults.requireAsciiCompatible(SystemVariables.CLIENT_CHARSET, collation.charset());
        setSystemVariables(systemVariables.withValues(
                Map.of(
                        SystemVariables.CLIENT_CHARSET, collation.charset(),
                        SystemVariables.RESULTS_CHARSET, collation.charset(),
                        SystemVariables.CONNECTION_COLLATION, collation.name()),
                collation.id(),
                router.homeSettings.values()));
    }

    /** Returns the SQL that replaces a call of each function, by its name in upper case. */
    Map<String, String> getFunctions() {
        return functions;
    }

    void setFunctions(Map<String, String> sqlByName) {
        functions = sqlByName;
    }
}
