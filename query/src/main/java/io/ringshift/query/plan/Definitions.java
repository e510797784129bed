package io.ringshift.query.plan;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.mysql.StoredSql;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads the definitions of views, routines and triggers in the dialect of the driver's sessions. A routine or trigger
 * is lossy in {@code information_schema} only in its string literals, so only one with a quote costs a {@code SHOW CREATE}.
 */
record Definitions(AdminConnection connection, SchemaCatalog.ServerSettings server) {
    /** The rest of the line with the parameters, and one indented line for each characteristic. */
    private static final Pattern ROUTINE_HEADER_END = Pattern.compile("[^\\n]*+\\n(?: {4}[^\\n]*+\\n)*+");

    /** A view's definition in which only the identifiers are reliable. */
    String approximateView(String lossyDefinition) {
        return toSessionDialect(lossyDefinition, "");
    }

    /** The query of each view of the home database, by its folded name, if the account has {@code SHOW VIEW} on it. */
    Map<String, String> readViews(Map<String, List<SchemaCatalog.Column>> columns) {
        List<String> names =
                queryNames("SELECT table_name FROM information_schema.views WHERE table_schema = DATABASE()");
        if (names.isEmpty()) {
            return Map.of();
        }
        List<String> defaultCollations =
                queryNames("SELECT collation_name FROM information_schema.collations WHERE is_default = 'Yes'");
        String collation =
                connection.queryString("SELECT @@collation_connection").orElseThrow();
        // Outside its database, a view is printed with qualified names, which no common table expression can shadow.
        connection.update("USE information_schema");
        connection.update("SET sql_mode = '', sql_quote_show_create = 1");
        Map<String, String> queries = new HashMap<>();
        for (String name : names) {
            showCreate("VIEW", server.database(), name)
                    .map(view -> new ViewLiterals(
                                    connection,
                                    server,
                                    view.collation(),
                                    view.collation().equals(collation),
                                    defaultCollations.contains(view.collation()),
                                    columns)
                            .rewrite(extractQuery(view.sql())))
                    .ifPresent(query -> queries.put(server.foldName(name), query));
        }
        connection.update("SET sql_mode = ?", server.sqlMode());
        connection.update("USE " + SqlQuoting.quote(server.database()));
        return queries;
    }

    private List<String> queryNames(String sql) {
        return connection.queryTextRows(sql).stream().map(row -> row.get(0)).toList();
    }

    private static String extractQuery(String createView) {
        SqlTokens tokens = SqlTokens.of(createView);
        return createView
                .substring(tokens.get(tokens.indexOf("AS") + 1).start())
                .replaceFirst(" WITH (CASCADED|LOCAL) CHECK OPTION$", "");
    }

    /** The body of a procedure or function; empty if the account may not see it. */
    String readRoutine(String kind, String database, String name, String lossyBody) {
        boolean mayReachHome =
                database.equals(server.database()) || SqlQuoting.containsIdentifier(lossyBody, server.database());
        return !mayReachHome || !hasQuote(lossyBody)
                ? lossyBody
                : showCreate(kind, database, name)
                        .map(routine -> toSessionDialect(extractBody(routine), routine.sqlMode()))
                        .orElse("");
    }

    private static String extractBody(StoredSql routine) {
        SqlTokens tokens = SqlTokens.of(routine.sql(), routine.sqlMode());
        int index = tokens.findClosingParenthesis(tokens.indexOf("("));
        Matcher header = ROUTINE_HEADER_END.matcher(routine.sql());
        return header.find(tokens.get(index).end()) ? routine.sql().substring(header.end()) : routine.sql();
    }

    /** The body of a trigger of the home database; empty if the account may not see it. */
    String readTrigger(String name, String lossyBody) {
        return !hasQuote(lossyBody)
                ? lossyBody
                : showCreate("TRIGGER", server.database(), name)
                        .map(trigger -> toSessionDialect(trigger.getTriggerBody(), trigger.sqlMode()))
                        .orElse("");
    }

    private static boolean hasQuote(String definition) {
        return definition.contains("'") || definition.contains("\"");
    }

    /** Empty if the server denies access, or the object was dropped a moment ago. */
    private Optional<StoredSql> showCreate(String kind, String database, String name) {
        try {
            return StoredSql.read(connection, kind, SqlQuoting.quote(database) + "." + SqlQuoting.quote(name));
        } catch (MysqlException e) {
            if (!connection.isOpen()) {
                throw e;
            }
            return Optional.empty();
        }
    }

    private String toSessionDialect(String sql, String sqlMode) {
        SqlDialect dialect = SqlDialect.of(server.sqlMode());
        SqlTokens tokens = SqlTokens.of(sql, sqlMode);
        return tokens.replaceAll(index -> {
            SqlToken token = tokens.get(index);
            if (token.kind() == SqlToken.Kind.STRING) {
                return dialect.quoteString(token.text());
            }
            return token.isName() && sql.charAt(token.start()) == '"'
                    ? SqlQuoting.quote(token.text())
                    : tokens.getSource(index);
        });
    }
}
