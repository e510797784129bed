package io.ringshift.query.schema;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.BuiltInFunctions;
import io.ringshift.query.sql.ObjectNames;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import org.jspecify.annotations.Nullable;

/**
 * Rewrites the statements of a session whose default database is not the cluster's. A shard connection always keeps its
 * shard's database as the default, so each name that depends on the default gets a qualifier.
 */
public final class DefaultDatabaseRewriter {
    private DefaultDatabaseRewriter() {}

    /** {@code database} is null if the session has no default database. */
    public static ShardStatement qualifyNames(BoundStatement statement, @Nullable String database, TableResolver tables)
            throws QueryException {
        TokenizedStatement text = statement.text();
        SqlRewriter rewrite = new SqlRewriter(statement);
        ObjectNames names = ObjectNames.of(text);
        for (int index : names.getUnqualifiedIndexes()) {
            qualifyName(text, rewrite, index, database);
        }
        if (names.getOmittedDatabaseIndex() >= 0) {
            rewrite.insertAfter(
                    names.getOmittedDatabaseIndex(),
                    (text.getVerb().equals("SHOW") ? " FROM " : " ") + quoteDatabase(database) + " ");
        }
        if (!storesExpressions(text)) {
            rewriteCalls(text, rewrite, database, tables);
        }
        return rewrite.build();
    }

    /** The server evaluates the expressions of a definition later, in the database of the defined object. */
    static boolean storesExpressions(TokenizedStatement text) {
        return text.getToken(0).is("CREATE", "ALTER")
                && !(text.getToken(1).is("TABLE", "TEMPORARY") && text.hasKeyword("SELECT"));
    }

    private static void rewriteCalls(
            TokenizedStatement text, SqlRewriter rewrite, @Nullable String database, TableResolver tables)
            throws QueryException {
        boolean[] isEdited = new boolean[text.size()];
        for (int i = 0; i < text.size(); i++) {
            String name = text.getToken(i).text();
            if (BuiltInFunctions.readsDatabaseName(text, i)) {
                isEdited[i] = true;
                rewrite.replace(
                        new Span(i, i + 3),
                        database == null
                                ? " NULLIF(_utf8mb4'', _utf8mb4'') "
                                : " " + SqlQuoting.toStringLiteral(database) + " ");
            } else if (BuiltInFunctions.mayCallStoredFunction(text, i)
                    && !text.getToken(i - 1).is(".", "CALL", "INSERT", "REPLACE")
                    && (tables.hasRoutine(database, name) || tables.hasRoutine(null, name))) {
                isEdited[i] = true;
                qualifyName(text, rewrite, i, database);
            }
        }
        SelectStatement.preserveLabels(text, rewrite, i -> isEdited[i]);
    }

    private static void qualifyName(TokenizedStatement text, SqlRewriter rewrite, int index, @Nullable String database)
            throws QueryException {
        rewrite.replace(index, quoteDatabase(database) + "." + text.getSourceText(new Span(index, index + 1)));
    }

    private static String quoteDatabase(@Nullable String database) throws QueryException {
        if (database == null) {
            throw createNoDatabaseError();
        }
        return " " + SqlQuoting.quote(database);
    }

    public static QueryException createNoDatabaseError() {
        return new QueryException("No database selected", "3D000", 1046);
    }
}
