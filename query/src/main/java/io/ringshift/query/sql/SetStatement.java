package io.ringshift.query.sql;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;

/** Parses the items of a {@code SET} that assigns variables. */
public final class SetStatement {
    private static final Set<String> SESSION_SCOPES = Set.of("SESSION", "LOCAL");
    private static final Set<String> GLOBAL_SCOPES = Set.of("GLOBAL", "PERSIST", "PERSIST_ONLY");
    private static final Set<String> ACCOUNT_KEYWORDS = Set.of("PASSWORD", "ROLE", "DEFAULT", "RESOURCE");

    public enum Kind {
        USER_VARIABLE,
        SESSION_VARIABLE,
        /** {@code @@name}, which for a transaction characteristic applies only to the next transaction. */
        UNSCOPED_VARIABLE,
        NAMES,
        CHARACTER_SET
    }

    /**
     * One assignment.
     *
     * @param name in lower case, without its scope; empty for {@code NAMES} and {@code CHARACTER SET}
     * @param value the expression; the whole item for {@code NAMES} and {@code CHARACTER SET}
     */
    public record Item(Kind kind, String name, Span value) {}

    private SetStatement() {}

    public static List<Item> parseItems(TokenizedStatement text) throws QueryException {
        if (text.getToken(1).isAnyOf(ACCOUNT_KEYWORDS)) {
            throw new UnsupportedStatementException("SET " + text.getToken(1).word()
                    + " is rejected, because it would apply to only one server or pooled connection."
                    + " Use ALTER USER on each server to set a password or default roles.");
        } else if (text.size() == 1) {
            throw SqlLexer.createSyntaxError("SET has no assignment");
        }
        List<Item> items = new ArrayList<>();
        for (Span item : text.splitItems(1, text.size())) {
            items.add(parseItem(text, item));
        }
        return items;
    }

    private static Item parseItem(TokenizedStatement text, Span item) throws QueryException {
        SqlToken first = text.getToken(item.from());
        if (first.is("NAMES", "CHARSET", "CHARACTER", "CHAR")) {
            return new Item(first.is("NAMES") ? Kind.NAMES : Kind.CHARACTER_SET, "", item);
        }
        int nameIndex = first.isAnyOf(SESSION_SCOPES) ? item.from() + 1 : item.from();
        SqlToken target = text.getToken(nameIndex);
        String name = target.text().toLowerCase(Locale.ROOT);
        boolean isSystemToken = target.kind() == SqlToken.Kind.SYSTEM_VARIABLE;
        String scope = isSystemToken && name.contains(".")
                ? name.substring(0, name.indexOf('.')).toUpperCase(Locale.ROOT)
                : first.word();
        if (GLOBAL_SCOPES.contains(scope)) {
            throw new UnsupportedStatementException(
                    "SET " + scope
                            + " is rejected, because it would change only one of the cluster's servers. Run it directly on each server.");
        }
        Span value = new Span(nameIndex + 2, item.to());
        if (value.isEmpty() || !text.getToken(nameIndex + 1).is("=", ":=")) {
            throw SqlLexer.createSyntaxError("an item of SET is not an assignment");
        } else if (target.kind() == SqlToken.Kind.USER_VARIABLE) {
            return new Item(Kind.USER_VARIABLE, name, value);
        }
        String unscopedName = isSystemToken ? getSessionVariableName(target) : name;
        if (!(isSystemToken || target.isName()) || !unscopedName.matches("\\w+")) {
            throw SqlLexer.createSyntaxError("an item of SET has no variable name");
        }
        return new Item(
                isSystemToken && unscopedName.equals(name) ? Kind.UNSCOPED_VARIABLE : Kind.SESSION_VARIABLE,
                unscopedName,
                value);
    }

    /** Returns the name in a token such as {@code @@session.name}, in lower case. A global variable keeps its prefix. */
    public static String getSessionVariableName(SqlToken variable) {
        String name = variable.text().toLowerCase(Locale.ROOT);
        return name.startsWith("session.") || name.startsWith("local.") ? name.substring(name.indexOf('.') + 1) : name;
    }
}
