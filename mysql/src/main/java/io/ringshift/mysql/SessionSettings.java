package io.ringshift.mysql;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/**
 * One server's values of the system variables that affect a statement's result. Clients give the home shard's values
 * to their sessions on every shard, so that a row reads and writes the same wherever it is stored.
 *
 * @param values the value of each variable, in the order in which they must be assigned
 */
public record SessionSettings(Map<String, String> values, SystemTimeZone systemTimeZone) {
    public static final String TIME_ZONE = "time_zone";

    /**
     * MySQL 8.0.19 and later have them all, and need no privilege to set them. {@code auto_increment_offset} is left
     * out on purpose: the shards of a fixed layout rely on different values.
     */
    private static final List<String> VARIABLES = List.of(
            TIME_ZONE,
            "sql_mode",
            "transaction_isolation",
            "collation_connection",
            "block_encryption_mode",
            "cte_max_recursion_depth",
            "default_storage_engine",
            "default_week_format",
            "div_precision_increment",
            "explicit_defaults_for_timestamp",
            "foreign_key_checks",
            "group_concat_max_len",
            "innodb_lock_wait_timeout",
            "lc_messages",
            "lc_time_names",
            "lock_wait_timeout",
            "max_execution_time",
            // Assigning it resets sql_big_selects, which therefore comes later.
            "max_join_size",
            "max_points_in_geometry",
            "max_sort_length",
            "sql_big_selects",
            "sql_notes",
            "sql_safe_updates",
            "unique_checks",
            "updatable_views_with_limit",
            "windowing_use_high_precision");

    /** Reads the values of {@code session} itself, which include the effects of {@code init_connect} and URL options. */
    public static SessionSettings readSession(AdminConnection session) {
        return read(session, "@@session.");
    }

    /** Reads the values with which the server starts a session. */
    public static SessionSettings readGlobal(AdminConnection session) {
        return read(session, "@@global.");
    }

    private static SessionSettings read(AdminConnection session, String scope) {
        List<String> row = session.queryTextRows("SELECT " + scope + String.join(", " + scope, VARIABLES))
                .get(0);
        Map<String, String> values = new LinkedHashMap<>();
        for (int i = 0; i < VARIABLES.size(); i++) {
            values.put(VARIABLES.get(i), row.get(i));
        }
        return new SessionSettings(values, SystemTimeZone.read(session));
    }

    public boolean usesSystemTimeZone() {
        return SystemTimeZone.NAME.equals(values.get(TIME_ZONE));
    }

    /** Returns an SQL expression that gives {@code variable} the same meaning on any server. */
    public String getExpression(String variable) {
        if (variable.equals(TIME_ZONE) && usesSystemTimeZone()) {
            return systemTimeZone.toExpression();
        }
        String value = Objects.requireNonNull(values.get(variable));
        return isNumber(value) ? value : SqlQuoting.toStringLiteral(value);
    }

    /** Returns, as {@code variable = value}, those of these settings that mean something else in {@code other}. */
    public List<String> findDifferences(SessionSettings other) {
        return values.keySet().stream()
                .filter(variable -> !getExpression(variable).equals(other.getExpression(variable)))
                .map(variable -> {
                    String value = variable.equals(TIME_ZONE) && usesSystemTimeZone()
                            ? Objects.requireNonNullElse(systemTimeZone.fixedOffset(), SystemTimeZone.NAME)
                            : Objects.requireNonNull(values.get(variable));
                    return variable + " = " + (isNumber(value) ? value : "'" + value + "'");
                })
                .toList();
    }

    private static boolean isNumber(String value) {
        return value.matches("\\d+");
    }

    /** Returns the assignments, separated by commas, as {@code SET} and Connector/J's {@code sessionVariables} take them. */
    public String toAssignments() {
        return values.keySet().stream()
                .map(variable -> variable + "=" + getExpression(variable))
                .collect(Collectors.joining(","));
    }
}
