package io.ringshift.connectors.mysql.binlog;

import com.google.common.base.Ascii;
import com.google.common.base.CharMatcher;
import io.ringshift.mysql.DdlHeader;
import io.ringshift.mysql.SqlQuoting;
import java.util.Collection;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Classifies the SQL text of binlog query events. Text cannot be converted to row changes, so a statement that could
 * change rows stops the stream.
 */
public final class QueryEventClassifier {
    /** The server regenerates the start of a CREATE TRIGGER, so the marker comment comes later in it. */
    private static final Pattern RINGSHIFT_DDL = Pattern.compile("\\w+ (DEFINER=`.*?` TRIGGER )?/\\* ringshift \\*/");

    private static final Set<String> VERBS_WITHOUT_ROW_CHANGES =
            Set.of("SAVEPOINT", "XA", "ANALYZE", "OPTIMIZE", "FLUSH", "GRANT", "REVOKE");
    private static final Set<String> OBJECTS_WITHOUT_ROWS =
            Set.of("VIEW", "PROCEDURE", "FUNCTION", "EVENT", "USER", "ROLE");

    private final String database;
    private final Collection<String> tables;

    QueryEventClassifier(String database, Collection<String> tables) {
        this.database = database;
        this.tables = tables;
    }

    /** Whether a statement may have changed one of the tables, or how it behaves. */
    boolean mayAffectTables(BinlogEvent.Query query, boolean inTransaction) {
        String sql = query.sql();
        boolean inOurDatabase = query.database().equalsIgnoreCase(database) || mayName(sql, database);
        DdlHeader header = DdlHeader.of(sql);
        if (!inOurDatabase || changesNoRow(header, sql)) {
            return false;
        }
        // A write in statement format can reach any table, through a view, trigger or function.
        return inTransaction
                || (!RINGSHIFT_DDL.matcher(sql).lookingAt()
                        && (header.is("DROP", "TRIGGER", "DATABASE", "SCHEMA")
                                || tables.stream().anyMatch(table -> mayName(sql, table))));
    }

    private static boolean changesNoRow(DdlHeader header, String sql) {
        if (header.is("CREATE", "TABLE")) {
            return !SqlQuoting.containsIdentifier(sql, "REFERENCES") && !SqlQuoting.containsIdentifier(sql, "SELECT");
        }
        return header.isTemporary()
                || VERBS_WITHOUT_ROW_CHANGES.contains(header.verb())
                || OBJECTS_WITHOUT_ROWS.contains(header.objectKind());
    }

    /** The log holds a statement in its client's character set, and only a name in ASCII is the same in all. */
    public static boolean mayName(String sql, String name) {
        return SqlQuoting.containsIdentifier(sql, name)
                || (sql.indexOf('\uFFFD') >= 0 && !CharMatcher.ascii().matchesAllOf(name));
    }

    /** Returns the first words of {@code sql}, truncated before any value. */
    public static String summarizeStatement(String sql) {
        return Ascii.truncate(sql.strip().split("['\"(=\\n]", 2)[0].strip(), 80, "...");
    }
}
