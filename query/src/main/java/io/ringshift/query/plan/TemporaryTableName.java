package io.ringshift.query.plan;

import io.ringshift.mysql.DdlHeader;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.SqlLexer;
import io.ringshift.query.sql.TokenizedStatement;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The name of a temporary table, in the form in which the server compares names.
 *
 * @param database empty for the cluster's database
 */
public record TemporaryTableName(String database, String table) {
    public static TemporaryTableName of(@Nullable String database, String table, TableResolver tables) {
        return new TemporaryTableName(
                database == null || database.isEmpty() || tables.isHomeDatabase(database)
                        ? ""
                        : tables.catalog.foldName(database),
                tables.catalog.foldName(table));
    }

    /** Returns the name whose last token is at {@code index}. */
    public static TemporaryTableName readAt(TokenizedStatement text, int index, TableResolver tables) {
        return of(
                IndirectAccessAnalyzer.getQualifier(text, index),
                text.getToken(index).text(),
                tables);
    }

    /** Returns the temporary tables that the routines of {@code call}, or those that they call, may create. */
    public static Set<TemporaryTableName> findCreatedBy(TokenizedStatement call, TableResolver tables)
            throws QueryException {
        Set<TemporaryTableName> names = new HashSet<>();
        collectCreated(call, tables, new HashSet<>(), names);
        return names;
    }

    private static void collectCreated(
            TokenizedStatement text, TableResolver tables, Set<String> visitedBodies, Set<TemporaryTableName> names)
            throws QueryException {
        for (int i = 0; i < text.size(); i++) {
            int start = i;
            if (text.matchesKeywords(i, "CREATE", "TEMPORARY")) {
                DdlHeader header = DdlHeader.of(offset -> text.getToken(start + offset));
                names.add(of(header.database(), header.table(), tables));
            } else if (text.getToken(i).isName()) {
                for (String body : tables.catalog.getRoutineBodies(
                        IndirectAccessAnalyzer.getQualifier(text, i),
                        text.getToken(i).text())) {
                    // A body is empty if the account cannot read it.
                    if (!body.isEmpty() && visitedBodies.add(body)) {
                        collectCreated(
                                SqlLexer.tokenize(body, tables.catalog.getDialect()), tables, visitedBodies, names);
                    }
                }
            }
        }
    }

    /** Whether a registered table has this name, as its logical name or on some shard. */
    public boolean isRegistered(TableResolver tables) {
        return database.isEmpty() && (tables.isRegistered(table) || tables.findRuleByPhysicalName(null, table) != null);
    }

    public boolean isInCatalog(TableResolver tables) {
        return database.isEmpty() && !tables.getColumns(null, table).isEmpty();
    }

    public String toSql() {
        return (database.isEmpty() ? "" : SqlQuoting.quote(database) + ".") + SqlQuoting.quote(table);
    }
}
