package io.ringshift.query.schema;

import static java.util.stream.Collectors.joining;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.LogicalNames;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.ShowStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Replaces each view of {@code information_schema} in a statement with a derived table that shows the logical schema.
 * The server merges that into the query, so conditions and joins use the logical names.
 *
 * <p>A view is recognized by the names of its columns, and so needs no entry here.
 */
public final class InformationSchemaRewriter {
    public static final String DATABASE = "information_schema";

    /** The alias of a view inside its replacement, by which a statement that is rewritten twice stays the same. */
    private static final String PHYSICAL_ALIAS = "ringshift_physical";

    private static final String CONSTRAINT_ALIAS = PHYSICAL_ALIAS + "_constraint";

    private static final List<String> DATABASE_COLUMNS = List.of(
            "TABLE_SCHEMA",
            "EVENT_OBJECT_SCHEMA",
            "CONSTRAINT_SCHEMA",
            "ROUTINE_SCHEMA",
            "SPECIFIC_SCHEMA",
            "EVENT_SCHEMA",
            "SCHEMA_NAME");
    private static final List<String> TABLE_COLUMNS = List.of("TABLE_NAME", "EVENT_OBJECT_TABLE");
    private static final List<String> PARENT_DATABASE_COLUMNS =
            List.of("REFERENCED_TABLE_SCHEMA", "UNIQUE_CONSTRAINT_SCHEMA");
    private static final List<String> PROGRAM_COLUMNS = List.of("TRIGGER_NAME", "SPECIFIC_NAME", "EVENT_NAME");

    /** MySQL's CHECK_CONSTRAINTS has no table name. */
    private static final String CHECKED_TABLE_JOIN =
            " LEFT JOIN information_schema.TABLE_CONSTRAINTS AS %2$s ON %2$s.CONSTRAINT_TYPE = 'CHECK'"
                    + " AND %2$s.CONSTRAINT_SCHEMA = %1$s.CONSTRAINT_SCHEMA AND %2$s.CONSTRAINT_NAME = %1$s.CONSTRAINT_NAME";

    private final BoundStatement statement;
    private final TokenizedStatement text;
    private final TableResolver tables;
    private final LogicalNames names;
    private final ServerMetadata metadata;

    private InformationSchemaRewriter(BoundStatement statement, TableResolver tables, ServerMetadata metadata) {
        this.statement = statement;
        this.text = statement.text();
        this.tables = tables;
        this.names = tables.getLogicalNames();
        this.metadata = metadata;
    }

    /** Returns null if {@code statement} reads no view that needs replacing. */
    public static @Nullable ShardStatement rewrite(
            BoundStatement statement, TableResolver tables, ServerMetadata metadata) throws QueryException {
        TokenizedStatement text = statement.text();
        // A stored definition would keep the names of today's tables and shards.
        return DefaultDatabaseRewriter.storesExpressions(text) || ShowStatement.parse(text) != null
                ? null
                : new InformationSchemaRewriter(statement, tables, metadata).replaceViews();
    }

    private @Nullable ShardStatement replaceViews() throws QueryException {
        List<TableRef> refs = TableRef.findAll(text);
        SqlRewriter rewrite = new SqlRewriter(statement);
        boolean[] isEdited = new boolean[text.size()];
        boolean hasReplacement = false;
        for (TableRef ref : refs) {
            boolean isWriteTarget = ref.equals(refs.get(0))
                    && (text.isInsert() || text.getToken(0).is("UPDATE", "DELETE"));
            String query = !DATABASE.equalsIgnoreCase(ref.database())
                            || ref.getLabel().startsWith(PHYSICAL_ALIAS)
                            || isWriteTarget
                    ? null
                    : buildLogicalView(ref.name().toUpperCase(Locale.ROOT));
            if (query != null) {
                hasReplacement = true;
                isEdited[ref.index()] = true;
                boolean isTableStatement =
                        text.getToken(ref.getStartIndex() - 1).is("TABLE");
                rewrite.replace(
                        new Span(ref.getStartIndex() - (isTableStatement ? 1 : 0), ref.index() + 1),
                        (isTableStatement ? "SELECT * FROM (" : " (") + query + ") "
                                + (ref.alias() == null ? "AS " + SqlQuoting.quote(ref.name()) + " " : ""));
                if (ref.alias() == null) {
                    replaceColumnQualifiers(ref, refs, rewrite, isEdited);
                }
            }
        }
        if (!hasReplacement) {
            return null;
        }
        SelectStatement.preserveLabels(text, rewrite, i -> isEdited[i]);
        return rewrite.build();
    }

    /** Unlike the view's name, its new alias takes no database, and is case-sensitive. */
    private void replaceColumnQualifiers(TableRef view, List<TableRef> refs, SqlRewriter rewrite, boolean[] isEdited) {
        for (int i = 0; i < text.size(); i++) {
            SqlToken token = text.getToken(i);
            if (token.matchesName(view.name()) && text.getToken(i + 1).is(".")) {
                boolean hasDatabase =
                        text.getToken(i - 1).is(".") && text.getToken(i - 2).matchesName(DATABASE);
                boolean isLabel = refs.stream().anyMatch(ref -> ref.getLabel().equals(token.text()));
                if (hasDatabase || !isLabel) {
                    int start = hasDatabase ? i - 2 : i;
                    // The label of a plain column does not include its qualifier.
                    isEdited[i] = !text.getToken(start - 1).is(",", "SELECT", "DISTINCT")
                            || !text.getToken(i + 3).is(",", "FROM");
                    rewrite.replace(new Span(start, i + 1), SqlQuoting.quote(isLabel ? token.text() : view.name()));
                }
            }
        }
    }

    /** Returns null for a view that is not about the objects of databases, or that does not exist. */
    private @Nullable String buildLogicalView(String view) throws QueryException {
        List<String> columns = metadata.getViewColumns(view);
        String database = findColumn(columns, DATABASE_COLUMNS);
        if (database == null) {
            return null;
        }
        String tableColumn = findColumn(columns, TABLE_COLUMNS);
        boolean needsJoin = tableColumn == null && view.equals("CHECK_CONSTRAINTS");
        String table = needsJoin ? CONSTRAINT_ALIAS + ".TABLE_NAME" : tableColumn;
        String program = findColumn(columns, PROGRAM_COLUMNS);
        List<String> hiddenObjects = new ArrayList<>(List.of("FALSE"));
        Map<String, String> replacements = new HashMap<>();
        if (program != null) {
            hiddenObjects.add(LogicalNames.buildIsInternalSql(program));
        }
        if (table != null) {
            hiddenObjects.add(names.buildIsHiddenTableSql(table));
            addLogicalNames(columns, database, table, replacements);
        }
        if (view.equals("TABLES") && readsStatistics()) {
            addOtherShards(replacements);
        }
        return "SELECT "
                + (replacements.isEmpty() ? PHYSICAL_ALIAS + ".*" : buildSelectList(columns, replacements))
                + " FROM information_schema." + SqlQuoting.quote(view) + " AS " + PHYSICAL_ALIAS
                + (needsJoin ? CHECKED_TABLE_JOIN.formatted(PHYSICAL_ALIAS, CONSTRAINT_ALIAS) : "") + " WHERE ("
                + names.buildIsShardDatabaseSql(database) + " OR " + names.buildIsClusterDatabaseSql(database)
                + " AND (" + String.join(" OR ", hiddenObjects) + ")) IS NOT TRUE";
    }

    private static String buildSelectList(List<String> columns, Map<String, String> replacements) {
        return columns.stream()
                .map(column -> replacements.getOrDefault(qualifyColumn(column), qualifyColumn(column)) + " AS "
                        + SqlQuoting.quote(column))
                .collect(joining(", "));
    }

    private void addLogicalNames(
            List<String> columns, String database, String table, Map<String, String> replacements) {
        if (!names.renamesTables()) {
            return;
        }
        replacements.put(table, names.buildLogicalTableSql(database, table));
        String parentDatabase = findColumn(columns, PARENT_DATABASE_COLUMNS);
        String parent = qualifyColumn("REFERENCED_TABLE_NAME");
        if (parentDatabase != null) {
            replacements.put(parent, names.buildLogicalTableSql(parentDatabase, parent));
        }
        String object = findColumn(columns, List.of("CONSTRAINT_NAME", "TRIGGER_NAME"));
        if (object != null && names.hasHomeSuffix()) {
            // The name of a unique key belongs to its table, and has no suffix.
            String hasSuffix = parentDatabase != null
                    ? parent + " IS NOT NULL"
                    : columns.contains("CONSTRAINT_TYPE")
                            ? qualifyColumn("CONSTRAINT_TYPE") + " IN ('FOREIGN KEY', 'CHECK')"
                            : "TRUE";
            replacements.put(
                    object,
                    names.buildLogicalObjectSql(
                            names.buildIsClusterDatabaseSql(database) + " AND " + hasSuffix, object, table));
        }
    }

    private boolean readsStatistics() {
        return text.getToken(0).is("TABLE")
                || text.anyMatch(
                        i -> (text.getToken(i).is("*") && !text.getToken(i - 1).is("("))
                                || ServerMetadata.STATISTICS.stream().anyMatch(text.getToken(i)::matchesName));
    }

    private void addOtherShards(Map<String, String> replacements) {
        Map<String, List<Long>> statistics = metadata.getOtherShardStatistics();
        for (int i = 0; i < ServerMetadata.STATISTICS.size() && !statistics.isEmpty(); i++) {
            int index = i;
            String column = qualifyColumn(ServerMetadata.STATISTICS.get(i));
            String otherShards = statistics.entrySet().stream()
                    .map(table -> " WHEN " + qualifyColumn("TABLE_NAME") + " = "
                            + SqlQuoting.toStringLiteral(tables.toPhysicalName(table.getKey())) + " THEN "
                            + table.getValue().get(index))
                    .collect(joining(
                            "",
                            "CAST(CASE WHEN NOT (" + names.buildIsClusterDatabaseSql(qualifyColumn("TABLE_SCHEMA"))
                                    + ") THEN 0",
                            " ELSE 0 END AS UNSIGNED)"));
            replacements.put(
                    column,
                    i == ServerMetadata.AUTO_INCREMENT_INDEX
                            ? "GREATEST(" + column + ", " + otherShards + ")"
                            : column + " + " + otherShards);
        }
    }

    /** Returns the qualified name of the first of {@code candidates} that is among {@code columns}, or null. */
    private static @Nullable String findColumn(List<String> columns, List<String> candidates) {
        Stream<String> present = candidates.stream().filter(columns::contains);
        return present.findFirst().map(InformationSchemaRewriter::qualifyColumn).orElse(null);
    }

    private static String qualifyColumn(String column) {
        return PHYSICAL_ALIAS + "." + SqlQuoting.quote(column);
    }
}
