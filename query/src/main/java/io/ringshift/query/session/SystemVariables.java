package io.ringshift.query.session;

import com.google.common.collect.Interner;
import com.google.common.collect.Interners;
import io.ringshift.query.sql.BindValue;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/**
 * A session's system variables. A value is a {@link java.math.BigDecimal}, a {@link String} or {@link
 * BindValue.Marker#NULL}.
 *
 * @param real the variables that are applied to borrowed connections; interned, so equal maps are identical
 * @param virtual the variables that only the session keeps, because pooling depends on the connection's value
 * @param resultsCollationId the collation of result columns; 0 if {@code character_set_results} is NULL
 */
public record SystemVariables(Map<String, Object> real, Map<String, Object> virtual, int resultsCollationId) {
    public static final String CLIENT_CHARSET = "character_set_client";
    public static final String RESULTS_CHARSET = "character_set_results";
    public static final String CONNECTION_COLLATION = "collation_connection";
    public static final String SQL_MODE = "sql_mode";
    public static final String SELECT_LIMIT = "sql_select_limit";
    public static final String WAIT_TIMEOUT = "wait_timeout";

    private static final Interner<Map<String, Object>> INTERNER = Interners.newWeakInterner();

    public SystemVariables {
        real = INTERNER.intern(Map.copyOf(real));
        virtual = INTERNER.intern(Map.copyOf(virtual));
    }

    public Object getVirtualValue(String name) {
        return Objects.requireNonNull(virtual.get(name));
    }

    /** Returns {@code character_set_client}. */
    public String getClientCharset() {
        return getVirtualValue(CLIENT_CHARSET).toString();
    }

    /** Returns {@code wait_timeout}. */
    public long getIdleTimeoutSeconds() {
        return ((Number) getVirtualValue(WAIT_TIMEOUT)).longValue();
    }

    /** Omits a real variable whose new value equals that in {@code initialValues}, with which all connections start. */
    public SystemVariables withValues(
            Map<String, Object> values, int newResultsCollationId, Map<String, String> initialValues) {
        Map<String, Object> newReal = new HashMap<>(real);
        Map<String, Object> newVirtual = new HashMap<>(virtual);
        values.forEach((name, value) -> {
            if (virtual.containsKey(name)) {
                newVirtual.put(name, value);
            } else if (value.toString().equals(initialValues.get(name))) {
                newReal.remove(name);
            } else {
                newReal.put(name, value);
            }
        });
        return new SystemVariables(newReal, newVirtual, newResultsCollationId);
    }
}
