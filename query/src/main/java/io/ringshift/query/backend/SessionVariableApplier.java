package io.ringshift.query.backend;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.MapMaker;
import com.mysql.cj.jdbc.JdbcConnection;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ShardStatement;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Applies a session's variables to the pooled connection that it borrows. They are reset only for a borrower with other
 * settings, so there is no overhead if all sessions use the same values.
 *
 * <p>Settings are an immutable map. A key is the name of a system variable, or else a user variable as SQL, whose value's
 * {@code toString} returns its literal. A statement can assign user variables, so they are sent again for every new map.
 */
public final class SessionVariableApplier {
    public static final String ISOLATION = "transaction_isolation";

    private static final String SQL_MODE = "sql_mode";
    private static final Pattern NUMBER = Pattern.compile("-?\\d+(\\.\\d+)?");
    private static final Pattern PLAIN_TEXT = Pattern.compile("[\\w,:+=/. -]*");

    private final Map<Connection, ConnectionState> states =
            new MapMaker().weakKeys().makeMap();
    private volatile boolean used;

    /** Accessed only by the connection's borrower. */
    private static final class ConnectionState {
        final Map<String, Object> initialValues = new HashMap<>();
        /** The variables whose values may differ from {@code settings}. */
        final Set<String> unknownNames = new HashSet<>();

        Map<String, Object> settings = Map.of();

        @Nullable
        String isolation;
    }

    /** {@code isolation} is null for the level that connections start with. */
    @SuppressWarnings("ReferenceEquality") // Sessions with equal system variables share one map.
    public void apply(BackendConnection connection, Map<String, Object> settings, @Nullable String isolation)
            throws QueryException {
        if (!used && settings.isEmpty() && isolation == null) {
            return;
        }
        ConnectionState state = getState(connection);
        if (state.unknownNames.isEmpty()
                && (state.settings == settings || (settings.isEmpty() && state.settings.isEmpty()))
                && Objects.equals(state.isolation, isolation)) {
            return;
        }
        Set<String> names = findChangedNames(state, settings, isolation);
        if (!names.isEmpty()) {
            prepareForChange(connection, names);
            Map<String, Object> values = new HashMap<>(state.initialValues);
            values.putAll(settings);
            if (isolation != null) {
                values.put(ISOLATION, isolation);
            }
            try {
                connection.executeAssignment(formatAssignments(names, values));
            } catch (QueryException e) {
                // If the server has rejected a variable, resetting it would fail for every later borrower.
                connection.abort();
                throw e;
            }
            if (names.contains(SQL_MODE)) {
                // Connector/J escapes parameters according to this value, which it reads only when it connects.
                ((JdbcConnection) connection.jdbc())
                        .getSession()
                        .getServerSession()
                        .getServerVariables()
                        .put(SQL_MODE, String.valueOf(values.get(SQL_MODE)));
            }
        }
        state.unknownNames.clear();
        state.settings = settings;
        state.isolation = isolation;
    }

    private ConnectionState getState(BackendConnection connection) {
        ConnectionState state = states.get(connection.jdbc());
        if (state == null) {
            state = new ConnectionState();
            states.put(connection.jdbc(), state);
            used = true;
        }
        return state;
    }

    /** Returns the names in alphabetical order, in which {@code max_join_size} precedes the variable that it resets. */
    @SuppressWarnings("ReferenceEquality") // The same map has the user variables that the running statement assigns.
    private static Set<String> findChangedNames(
            ConnectionState state, Map<String, Object> settings, @Nullable String isolation) {
        Set<String> names = new TreeSet<>();
        if (state.settings != settings) {
            names.addAll(state.settings.keySet());
            names.addAll(settings.keySet());
            names.removeIf(
                    name -> !isUserVariable(name) && Objects.equals(state.settings.get(name), settings.get(name)));
        }
        names.addAll(state.unknownNames);
        if (!Objects.equals(state.isolation, isolation)) {
            names.add(ISOLATION);
        }
        if (names.contains("max_join_size")) {
            names.add("sql_big_selects");
        }
        return names;
    }

    private static boolean isUserVariable(String name) {
        return name.startsWith("@");
    }

    /** Returns a {@code SET} that gives each of {@code names} its value in {@code values}. */
    private static ShardStatement formatAssignments(Collection<String> names, Map<String, Object> values) {
        StringJoiner sql = new StringJoiner(", ", "SET ", "");
        for (String name : names) {
            Object value = values.getOrDefault(name, BindValue.Marker.NULL);
            if (!isUserVariable(name)) {
                sql.add("@@session." + name + " = " + formatValue(value));
            } else if (value == BindValue.Marker.NULL) {
                // NULL alone would keep the type and collation of the previous value.
                sql.add(name + " = _binary ''").add(name + " = NULL");
            } else {
                sql.add(name + " = " + value);
            }
        }
        return ShardStatement.of(sql.toString());
    }

    private static String formatValue(Object value) {
        if (value instanceof String text) {
            return PLAIN_TEXT.matcher(text).matches() ? "'" + text + "'" : SqlQuoting.toStringLiteral(text);
        }
        return value.toString();
    }

    /** Whether {@code settings} is the very map that was last applied to {@code connection}. */
    @SuppressWarnings("ReferenceEquality") // A map with user variables belongs to one session.
    public boolean isAppliedTo(BackendConnection connection, Map<String, Object> settings) {
        return getState(connection).settings == settings;
    }

    /** Must be called before any other code assigns {@code names}, so that the next {@link #apply} restores them. */
    public void prepareForChange(BackendConnection connection, Set<String> names) throws QueryException {
        ConnectionState state = getState(connection);
        state.initialValues.putAll(readVariables(
                connection,
                names.stream()
                        .filter(name -> !isUserVariable(name) && !state.initialValues.containsKey(name))
                        .toList()));
        state.unknownNames.addAll(names);
    }

    /**
     * Undoes {@link #prepareForChange} after the server has rejected the {@code SET}, which has then changed nothing. Restoring
     * a read-only variable would fail for every later borrower.
     */
    public void cancelChange(BackendConnection connection, Set<String> names) {
        getState(connection).unknownNames.removeAll(names);
    }

    public static Map<String, Object> readVariables(BackendConnection connection, List<String> names)
            throws QueryException {
        try {
            return readVariables(connection.toAdminConnection(), "session", names);
        } catch (MysqlException e) {
            throw JdbcErrors.unwrap(e);
        }
    }

    /** Returns each value as a {@link BigDecimal}, a {@link String} or {@link BindValue.Marker#NULL}. */
    public static Map<String, Object> readVariables(AdminConnection connection, String scope, List<String> names) {
        Map<String, Object> values = new HashMap<>();
        if (names.isEmpty()) {
            return values;
        }
        // The cast defeats character_set_results, and the LIMIT sql_select_limit.
        String sql = names.stream()
                .map(name -> "CAST(@@" + scope + "." + name + " AS BINARY)")
                .collect(Collectors.joining(", ", "SELECT ", " LIMIT 1"));
        return connection.call(jdbc -> {
            try (Statement statement = jdbc.createStatement();
                    ResultSet row = statement.executeQuery(sql)) {
                row.next();
                for (int i = 0; i < names.size(); i++) {
                    byte[] bytes = row.getBytes(i + 1);
                    values.put(names.get(i), bytes == null ? BindValue.Marker.NULL : parseValue(bytes));
                }
            }
            return values;
        });
    }

    private static Object parseValue(byte[] bytes) {
        String text = new String(bytes, UTF_8);
        return NUMBER.matcher(text).matches() ? new BigDecimal(text) : text;
    }
}
