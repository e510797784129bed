package io.ringshift.query.plan;

import com.google.common.base.Splitter;
import io.ringshift.mysql.AdminConnection;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * The session settings on which tokens and plans depend. Sessions that differ in them need separate {@link PlanCache}s.
 *
 * @param modes those of the session's {@code sql_mode} flags that affect parsing or routing
 * @param collation the session's {@code collation_connection}
 */
public record PlanVariant(List<String> modes, String collation) {
    private static final List<String> MODES = List.of("ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "NO_AUTO_VALUE_ON_ZERO");

    public static PlanVariant of(String sqlMode, String collation) {
        return new PlanVariant(MODES.stream().filter(sqlMode::contains).toList(), collation);
    }

    /** Reads the catalog as a session with these settings sees it. {@code connection} has {@code initialSqlMode}. */
    public SchemaCatalog readCatalog(AdminConnection connection, String initialSqlMode) {
        Set<String> flags = new TreeSet<>(Splitter.on(',').omitEmptyStrings().splitToList(initialSqlMode));
        MODES.forEach(flags::remove);
        flags.addAll(modes);
        if (!modes.contains("ANSI_QUOTES")) {
            flags.remove("ANSI");
        }
        connection.update("SET sql_mode = ?, collation_connection = ?", String.join(",", flags), collation);
        return SchemaCatalog.read(connection);
    }
}
