package io.ringshift.query.session;

import static java.util.Map.entry;

import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The system variables that a session cannot change. Assigning one its current value succeeds. */
public final class RestrictedVariables {
    /** By a pattern of names, the reason and the remedy. */
    private static final Map<Pattern, String> REASONS = Map.ofEntries(
            createEntry(
                    "sql_log_bin|binlog_(?!rows_query_log_events).*|gtid_next|pseudo_.*|original_.*|immediate_server_version|rbr_exec_mode|require_row_format|transaction_write_set_extraction",
                    "a rebalance or a sync would lose or misattribute the session's changes, which it reads from the binlog. Remove the assignment; create dumps with mysqldump --set-gtid-purged=OFF."),
            createEntry(
                    "insert_id|auto_increment_(increment|offset)",
                    "ringshift generates the IDs of sharded tables. Insert explicit IDs."),
            createEntry(
                    "timestamp|rand_seed[12]",
                    "each shard connection has its own clock and random generator. Pass the time as a value, or call RAND with a seed."),
            createEntry(
                    "sql_auto_is_null",
                    "only one pooled connection knows the last inserted row. Compare the column with LAST_INSERT_ID()."),
            createEntry(
                    "completion_type",
                    "ringshift ends the transactions of its pooled connections itself. Start the next transaction explicitly."),
            createEntry(
                    "profiling.*|optimizer_trace.*|debug.*",
                    "its output would stay on a pooled connection, where other sessions could read it. Connect directly to the server."),
            createEntry(
                    "resultset_metadata|xa_detach_on_prepare|innodb_table_locks|character_set_(database|filesystem)|collation_database|default_collation_for_utf8mb4",
                    "ringshift depends on its value on the pooled connections. Remove the assignment."));

    private RestrictedVariables() {}

    private static Map.Entry<Pattern, String> createEntry(String names, String reason) {
        return entry(Pattern.compile(names), reason);
    }

    private static @Nullable String findReason(String name) {
        return REASONS.entrySet().stream()
                .filter(entry -> entry.getKey().matcher(name).matches())
                .map(Map.Entry::getValue)
                .findFirst()
                .orElse(null);
    }

    public static boolean isRestricted(String name) {
        return findReason(name) != null;
    }

    public static UnsupportedStatementException createChangeError(String name) {
        return new UnsupportedStatementException("Cannot change " + name + ", because " + findReason(name));
    }
}
