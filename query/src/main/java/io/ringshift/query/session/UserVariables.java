package io.ringshift.query.session;

import com.google.common.collect.Lists;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.backend.SessionVariableApplier;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.Rows;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.StatementValidator;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.sql.VariableUsage;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A session's user variables, by their names in lower case. Immutable.
 *
 * @param unknownReasons for each variable whose value was lost, the cause
 */
public record UserVariables(Map<String, UserValue> values, Map<String, String> unknownReasons) {
    public static final UserVariables NONE = new UserVariables(Map.of(), Map.of());

    private static final int MAX_COUNT = 1024;
    private static final int MAX_NAME_LENGTH = 64;
    private static final int ER_ILLEGAL_USER_VAR = 3061;
    private static final int MAX_MIB = 4;
    private static final String LIMITS = MAX_COUNT + " user variables with a total of " + MAX_MIB + " MiB";

    public static String toSql(String name) {
        return "@" + SqlQuoting.quote(name);
    }

    /** Throws the error with which a server would reject {@code name}, and so also the statement that resets it. */
    public static void requireLegalName(String name) throws QueryException {
        if (name.isEmpty() || name.endsWith(" ") || name.length() > MAX_NAME_LENGTH) {
            throw new QueryException("User variable name '" + name + "' is illegal", "42000", ER_ILLEGAL_USER_VAR);
        }
    }

    /** Returns null for NULL. */
    public @Nullable UserValue getValue(String name) throws UnsupportedStatementException {
        requireKnown(name);
        return values.get(name);
    }

    public void requireKnown(String name) throws UnsupportedStatementException {
        String reason = unknownReasons.get(name);
        if (reason != null) {
            throw new UnsupportedStatementException("The value of the user variable " + toSql(name)
                    + " is unknown, because " + reason + ". Assign it again with SET.");
        }
    }

    /** As {@link #getValue}, for a variable whose assignment can have failed only by its size or with its connection. */
    public @Nullable UserValue getAssignedValue(String name) throws UnsupportedStatementException {
        String reason = unknownReasons.get(name);
        if (reason != null) {
            throw new UnsupportedStatementException(
                    "SET has changed nothing, because " + reason + ". Pass large values as parameters.");
        }
        return values.get(name);
    }

    public UserVariables without(Collection<String> names) {
        Map<String, UserValue> newValues = new HashMap<>(values);
        Map<String, String> newReasons = new HashMap<>(unknownReasons);
        newValues.keySet().removeAll(names);
        newReasons.keySet().removeAll(names);
        return new UserVariables(newValues, newReasons);
    }

    public UserVariables withValues(Map<String, @Nullable UserValue> assigned) throws QueryException {
        for (Map.Entry<String, @Nullable UserValue> entry : assigned.entrySet()) {
            // Flyway clears every variable that it finds on the server.
            if (entry.getValue() != null) {
                requireLegalName(entry.getKey());
                VariableUsage.requireAssignable(entry.getKey());
            }
        }
        Map<String, UserValue> newValues = new HashMap<>(values);
        Map<String, String> newReasons = new HashMap<>(unknownReasons);
        assigned.forEach((name, value) -> {
            newReasons.remove(name);
            newValues.compute(name, (key, previous) -> value);
        });
        int previousCount = values.size() + unknownReasons.size();
        if (newValues.size() + newReasons.size() > Math.max(MAX_COUNT, previousCount)
                || newValues.values().stream()
                                .mapToLong(value -> value.bytes().length)
                                .sum()
                        > MAX_MIB << 20) {
            throw createLimitError();
        }
        return new UserVariables(newValues, newReasons);
    }

    /** Rejects a statement that may assign {@code names}, if even recording them as unknown would need too much memory. */
    public void requireCapacity(Collection<String> names) throws UnsupportedStatementException {
        if (names.size() > MAX_COUNT
                || (unknownReasons.size() > MAX_COUNT
                        && names.stream()
                                .anyMatch(name -> !unknownReasons.containsKey(name)
                                        && !name.startsWith(StatementValidator.INTERNAL_TABLE_PREFIX)))) {
            throw createLimitError();
        }
    }

    private static UnsupportedStatementException createLimitError() {
        return new UnsupportedStatementException("A session can have " + LIMITS
                + ". Set unused variables to NULL, and pass large values as parameters.");
    }

    public UserVariables withUnknownValues(Collection<String> names, String reason) {
        Map<String, UserValue> newValues = new HashMap<>(values);
        Map<String, String> newReasons = new HashMap<>(unknownReasons);
        for (String name : names) {
            newValues.remove(name);
            newReasons.put(name, reason);
        }
        return new UserVariables(newValues, newReasons);
    }

    /**
     * Returns a new map for {@link SessionVariableApplier} with {@code systemVariables} and these variables. It has all of
     * {@code assignedNames}, so that the connection's next borrower resets them.
     */
    public Map<String, Object> toSettings(Map<String, Object> systemVariables, Collection<String> assignedNames) {
        Map<String, Object> settings = new HashMap<>(systemVariables);
        assignedNames.forEach(name -> settings.put(toSql(name), BindValue.Marker.NULL));
        values.forEach((name, value) -> settings.put(toSql(name), value));
        return settings;
    }

    /** Returns the variables after a statement that started with these on {@code connections}, and may have assigned {@code names}. */
    public UserVariables readAssignments(List<BackendConnection> connections, List<String> names) {
        Map<String, @Nullable UserValue> changed = new HashMap<>();
        List<String> ambiguousNames = new ArrayList<>();
        try {
            for (BackendConnection connection : connections) {
                Rows.Buffered row = readRow(connection, names);
                for (int i = 0; i < names.size(); i++) {
                    String name = names.get(i);
                    UserValue value =
                            UserValue.of(row.values().get(0)[i], row.columns().get(i));
                    if (!Objects.toString(value).equals(Objects.toString(values.get(name)))) {
                        if (changed.containsKey(name)) {
                            ambiguousNames.add(name);
                        }
                        changed.put(name, value);
                    }
                }
            }
            return changed.isEmpty()
                    ? this
                    : withValues(changed)
                            .withUnknownValues(ambiguousNames, "one statement assigned it on several shards");
        } catch (UnsupportedStatementException e) {
            return withUnknownValues(names, "its assignment exceeded the session's limit of " + LIMITS);
        } catch (QueryException e) {
            return withUnknownValues(names, "the connection failed on which a statement assigned it");
        }
    }

    private static Rows.Buffered readRow(BackendConnection connection, List<String> names) throws QueryException {
        List<String> variables = Lists.transform(names, UserVariables::toSql);
        String totalLength = variables.stream()
                .map(variable -> "IFNULL(LENGTH(" + variable + "), 0)")
                .collect(Collectors.joining(" + "));
        String query =
                "SELECT " + String.join(", ", variables) + " FROM DUAL WHERE " + totalLength + " <= " + (MAX_MIB << 20);
        Rows.Buffered row = connection
                .execute(ShardStatement.of(query), ExecutionContext.createWithoutEscapes())
                .getBufferedRows();
        if (row.values().isEmpty()) {
            throw createLimitError();
        }
        return row;
    }
}
