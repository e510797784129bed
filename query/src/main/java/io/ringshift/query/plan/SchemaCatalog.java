package io.ringshift.query.plan;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.query.sql.ExecutableComments;
import io.ringshift.query.text.CharacterSets;
import io.ringshift.query.text.TextCodec;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The home server's schema as visible to the application's account. It has no statistics, so two snapshots are equal
 * until the schema changes. Maps are keyed by {@link #foldName case-folded} table names.
 *
 * @param columns the columns of every table and view of the home database
 * @param views the views of all databases, by {@code database.name}; a definition is empty if it is hidden, and its
 *     string literals are lossy
 * @param viewQueries the exact definitions of the home database's views, unless they are hidden
 * @param routines keyed like {@code views}, with the name in lower case
 */
public record SchemaCatalog(
        ServerSettings server,
        Map<String, List<Column>> columns,
        Map<String, List<Set<String>>> uniqueKeys,
        Map<String, List<String>> views,
        Map<String, String> viewQueries,
        Map<String, List<String>> routines,
        Map<String, List<Trigger>> triggers,
        Map<String, List<ForeignKeyColumn>> foreignKeysByParent) {
    private static final String EXCLUDE_SYSTEM_SCHEMAS =
            " NOT IN ('sys', 'mysql', 'information_schema', 'performance_schema')";

    /**
     * The settings that a new connection has.
     *
     * @param roundsQuotients whether a decimal quotient has only the digits that it shows, as in MySQL 9
     * @param codecs by name, those of the connection's character set and of the columns'
     */
    public record ServerSettings(
            String database,
            String sqlMode,
            boolean foldsNames,
            boolean usesUtf8,
            String connectionCharset,
            boolean rollsBackOnTimeout,
            String isolation,
            ExecutableComments executableComments,
            boolean roundsQuotients,
            Map<String, TextCodec> codecs) {
        public TextCodec getConnectionCodec() {
            return Objects.requireNonNull(codecs.get(connectionCharset));
        }

        String foldName(String name) {
            return foldsNames ? name.toLowerCase(Locale.ROOT) : name;
        }
    }

    /** {@code kind} is the name of its type, and {@code type} the whole declaration. {@code extra} lists its other attributes. */
    public record Column(
            String name,
            String charset,
            boolean visible,
            boolean autoIncrement,
            boolean primaryKey,
            String extra,
            String kind,
            String type,
            boolean hasDefault,
            String collation) {
        /** Converts a row of {@code SHOW FULL COLUMNS}, which unlike information_schema covers temporary tables. */
        public static Column ofShowColumnsRow(List<String> row) {
            String extra = row.get(4) + " " + row.get(6);
            return new Column(
                    row.get(0),
                    row.get(2).replaceFirst("_.*", ""),
                    !extra.contains("INVISIBLE"),
                    extra.contains("auto_increment"),
                    extra.startsWith("PRI "),
                    extra,
                    row.get(1).replaceFirst("(?s)\\W.*", ""),
                    row.get(1),
                    !row.get(5).isEmpty(),
                    row.get(2));
        }

        /** Whether it is the first column of an index other than the primary key. */
        public boolean startsSecondaryIndex() {
            return extra.startsWith("MUL ") || extra.startsWith("UNI ");
        }

        public boolean generated() {
            return extra.contains("VIRTUAL GENERATED") || extra.contains("STORED GENERATED");
        }

        /** Whether it has {@code ON UPDATE CURRENT_TIMESTAMP}. */
        public boolean recordsUpdateTime() {
            return extra.contains("on update");
        }

        /** Whether a server may fill it with the statement's start time. */
        public boolean mayReadClock() {
            return recordsUpdateTime() || extra.contains("DEFAULT_GENERATED");
        }

        /** Whether Connector/J reads it as a {@code Boolean}. */
        public boolean isBoolean() {
            return type.equals("tinyint(1)");
        }

        public boolean isZerofill() {
            return type.endsWith(" zerofill");
        }
    }

    public record Trigger(String name, String event, String body) {}

    /**
     * One column of a foreign key, keyed by its parent table, with its referential actions.
     *
     * @param isSingleColumn whether the foreign key has no other column
     */
    public record ForeignKeyColumn(
            String child,
            String childColumn,
            String parentColumn,
            String onDelete,
            String onUpdate,
            boolean isSingleColumn,
            String constraint) {}

    public static SchemaCatalog read(AdminConnection connection) {
        List<String> variables = connection
                .queryTextRows(
                        "SELECT /*+ SET_VAR(div_precision_increment = 4) */ DATABASE(), @@sql_mode, @@lower_case_table_names > 0, @@character_set_client = 'utf8mb4',"
                                + " @@innodb_rollback_on_timeout, @@transaction_isolation, @@version, @@character_set_connection,"
                                + " 1 / 3 * 3 < 0.99999")
                .get(0);
        Map<String, TextCodec> codecs = new HashMap<>();
        for (List<String> row : connection.queryTextRows(
                "SELECT DISTINCT character_set_name FROM information_schema.columns WHERE table_schema = DATABASE()"
                        + " AND character_set_name IS NOT NULL")) {
            codecs.put(row.get(0), CharacterSets.readCodec(connection, variables.get(6), row.get(0)));
        }
        codecs.put(variables.get(7), CharacterSets.readCodec(connection, variables.get(6), variables.get(7)));
        ServerSettings server = new ServerSettings(
                variables.get(0),
                variables.get(1),
                variables.get(2).equals("1"),
                variables.get(3).equals("1"),
                variables.get(7),
                variables.get(4).equals("1"),
                variables.get(5),
                ExecutableComments.forServer(variables.get(6)),
                variables.get(8).equals("1"),
                Map.copyOf(codecs));
        GroupingReader reader = new GroupingReader(connection, server);
        Definitions definitions = new Definitions(connection, server);
        Map<String, List<Column>> columns = reader.queryGroupedByName(
                "SELECT table_name, column_name, character_set_name, CONCAT_WS(' ', column_key, extra),"
                        + " data_type, column_type,"
                        + " column_default IS NOT NULL, collation_name FROM information_schema.columns"
                        + " WHERE table_schema = DATABASE() ORDER BY ordinal_position",
                row -> new Column(
                        row.get(1),
                        row.get(2),
                        !row.get(3).contains("INVISIBLE"),
                        row.get(3).contains("auto_increment"),
                        row.get(3).startsWith("PRI "),
                        row.get(3),
                        row.get(4),
                        row.get(5),
                        row.get(6).equals("1"),
                        row.get(7)));
        return new SchemaCatalog(
                server,
                columns,
                reader.queryGroupedByName(
                        "SELECT table_name, GROUP_CONCAT(IF(sub_part IS NULL, LOWER(column_name), NULL) SEPARATOR '\n')"
                                + " FROM information_schema.statistics WHERE table_schema = DATABASE() AND non_unique = 0"
                                + " GROUP BY table_name, index_name ORDER BY index_name",
                        row -> Set.copyOf(row.get(1).lines().toList())),
                reader.queryGroupedByName(
                        "SELECT CONCAT(table_schema, '.', table_name), view_definition FROM information_schema.views"
                                + " WHERE table_schema" + EXCLUDE_SYSTEM_SCHEMAS,
                        row -> definitions.approximateView(row.get(1))),
                definitions.readViews(columns),
                reader.queryGroupedByName(
                        "SELECT CONCAT(routine_schema, '.', LOWER(routine_name) COLLATE utf8_bin), routine_definition,"
                                + " routine_type, routine_schema, routine_name FROM information_schema.routines WHERE routine_schema"
                                + EXCLUDE_SYSTEM_SCHEMAS
                                + " ORDER BY routine_type",
                        row -> definitions.readRoutine(row.get(2), row.get(3), row.get(4), row.get(1))),
                reader.queryGroupedByName(
                        "SELECT event_object_table, event_manipulation, action_statement, trigger_name FROM information_schema.triggers"
                                + " WHERE trigger_schema = DATABASE() AND LOCATE('"
                                + io.ringshift.mysql.TriggerDefinition.CHANGE_CAPTURE_PREFIX
                                + "', trigger_name) <> 1 AND LOCATE('"
                                + io.ringshift.mysql.TriggerDefinition.WRITE_BLOCK_PREFIX
                                + "', trigger_name) <> 1 ORDER BY trigger_name",
                        row -> new Trigger(row.get(3), row.get(1), definitions.readTrigger(row.get(3), row.get(2)))),
                reader.queryGroupedByName(
                        "SELECT k.referenced_table_name, k.table_name, k.column_name, k.referenced_column_name,"
                                + " r.delete_rule, r.update_rule, COUNT(*) OVER (PARTITION BY k.table_name, k.constraint_name) = 1,"
                                + " k.constraint_name"
                                + " FROM information_schema.key_column_usage k"
                                + " JOIN information_schema.referential_constraints r"
                                + " ON r.constraint_name = k.constraint_name AND r.table_name = k.table_name"
                                + " WHERE k.table_schema = DATABASE() AND k.referenced_table_schema = DATABASE()"
                                + " AND r.constraint_schema = DATABASE() ORDER BY 2, k.constraint_name, 3",
                        row -> new ForeignKeyColumn(
                                row.get(1),
                                row.get(2),
                                row.get(3),
                                row.get(4),
                                row.get(5),
                                row.get(6).equals("1"),
                                row.get(7))));
    }

    private record GroupingReader(AdminConnection connection, ServerSettings server) {
        /** Runs a query whose first column is a name. */
        <T> Map<String, List<T>> queryGroupedByName(String sql, Function<List<String>, T> reader) {
            Map<String, List<T>> groups = new HashMap<>();
            for (List<String> row : connection.queryTextRows(sql)) {
                groups.computeIfAbsent(server.foldName(row.get(0)), name -> new ArrayList<>())
                        .add(reader.apply(row));
            }
            return groups;
        }
    }

    /** Returns this catalog as a session sees it, whose temporary tables hide the tables and views of their names. */
    SchemaCatalog withTemporaryTables(Map<TemporaryTableName, List<Column>> temporaryTables) {
        Map<String, List<Column>> visibleColumns = new HashMap<>(columns);
        Map<String, List<String>> visibleViews = new HashMap<>(views);
        temporaryTables.forEach((name, tableColumns) -> {
            if (name.database().isEmpty()) {
                visibleColumns.put(name.table(), tableColumns);
            }
            visibleViews.remove(qualifyName(name.database().isEmpty() ? null : name.database(), name.table()));
        });
        return new SchemaCatalog(
                server, visibleColumns, uniqueKeys, visibleViews, viewQueries, routines, triggers, foreignKeysByParent);
    }

    /** The form in which the server compares the names of databases, tables and aliases. */
    String foldName(String name) {
        return server.foldName(name);
    }

    SqlDialect getDialect() {
        return SqlDialect.of(server.sqlMode());
    }

    boolean isHomeDatabase(@Nullable String database) {
        return database == null || foldName(database).equals(foldName(server.database()));
    }

    List<Column> getColumns(String table) {
        return columns.getOrDefault(foldName(table), List.of());
    }

    List<String> getViewDefinitions(@Nullable String database, String name) {
        return views.getOrDefault(qualifyName(database, name), List.of());
    }

    /** The query to inline for a view of the home database; empty if there is none or it is hidden. */
    String getViewQuery(String name) {
        return viewQueries.getOrDefault(foldName(name), "");
    }

    List<String> getRoutineBodies(@Nullable String database, String name) {
        return routines.getOrDefault(qualifyName(database, name.toLowerCase(Locale.ROOT)), List.of());
    }

    private String qualifyName(@Nullable String database, String name) {
        return foldName((database == null ? server.database() : database) + "." + name);
    }
}
