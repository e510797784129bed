package io.ringshift.query.plan;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.mysql.StoredSql;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Rewrites the string literals of a view's query so that they keep their value and collation inside another session's
 * statement. In the view they have the {@code collation_connection} of the session that created it.
 *
 * @param isSessionCollation whether {@code collation} is also that of the driver's sessions
 * @param isDefaultCollation whether it is the default of its character set, which an introducer selects
 * @param columns of the home database's tables
 */
record ViewLiterals(
        AdminConnection connection,
        SchemaCatalog.ServerSettings server,
        String collation,
        boolean isSessionCollation,
        boolean isDefaultCollation,
        Map<String, List<SchemaCatalog.Column>> columns) {
    /** After these the grammar takes only a plain literal. */
    private static final String[] BEFORE_PLAIN_LITERAL = {
        "DATE", "TIME", "TIMESTAMP", "ZONE", "SEPARATOR", "PATH", "DEFAULT", "ESCAPE"
    };

    private static final String[] COMPARISONS = {"=", "<", ">", "<=", ">=", "<>", "<=>", "LIKE", "IN", "BETWEEN"};

    /** {@code query} is as the server prints it: with backslash escapes, and each comparison in parentheses. */
    String rewrite(String query) {
        SqlTokens tokens = SqlTokens.of(query);
        Set<Integer> uncollated =
                isSessionCollation || isDefaultCollation ? Set.of() : findLiteralsWithoutColumn(tokens);
        return tokens.replaceStrings(index -> rewriteLiteral(tokens, index, uncollated.contains(index)));
    }

    private String rewriteLiteral(SqlTokens tokens, int index, boolean needsCollate) {
        String value = tokens.get(index).text();
        String quoted = SqlDialect.of(server.sqlMode()).quoteString(value);
        boolean isAscii = CharMatcher.ascii().matchesAllOf(value);
        SqlToken before = tokens.get(index - 1);
        if (StoredSql.hasIntroducer(tokens, index)) {
            return isAscii ? quoted : " " + SqlQuoting.toHexLiteral(value.getBytes(UTF_8));
        }
        boolean isJsonValuePath = before.is(",") && tokens.get(index + 1).is("RETURNING", "COLUMNS");
        if ((isSessionCollation && (isAscii || server.usesUtf8()))
                || before.is(BEFORE_PLAIN_LITERAL)
                || isJsonValuePath) {
            return quoted;
        }
        String charset = collation.replaceFirst("_.*", "");
        String literal = " _" + charset + " "
                + (isAscii && !charset.matches("ucs2|utf16.*|utf32")
                        ? quoted
                        : SqlQuoting.toHexLiteral(StoredSql.encodeOnServer(connection, value, charset)));
        return needsCollate && !tokens.get(index + 1).is("COLLATE")
                ? " (" + literal + " COLLATE " + collation + ")"
                : literal;
    }

    /** A comparison or a select item. */
    private static final class Operands {
        final List<Integer> literals = new ArrayList<>();
        boolean hasTextColumn;
        boolean isComparison;
        boolean isDateFormat;
    }

    /**
     * Finds the literals whose collation takes effect, because their comparison or select item has no column whose
     * collation would take precedence.
     */
    private Set<Integer> findLiteralsWithoutColumn(SqlTokens tokens) {
        Set<Integer> found = new HashSet<>();
        Deque<Operands> enclosing = new ArrayDeque<>();
        Operands current = new Operands();
        for (int i = 0; i <= tokens.size(); i++) {
            SqlToken token = tokens.get(i);
            if (token.is("(")) {
                enclosing.push(current);
                current = new Operands();
                current.isDateFormat = tokens.get(i - 1).is("DATE_FORMAT", "TIME_FORMAT");
            } else if (token.is(")") && !current.isComparison) {
                Operands outer = enclosing.pop();
                // A formatted date has the session's collation, which a COLLATE on the format would make explicit.
                outer.literals.addAll(current.isDateFormat ? List.of() : current.literals);
                outer.hasTextColumn |= current.hasTextColumn;
                current = outer;
            } else if (token.is(")")
                    || i == tokens.size()
                    || (token.is("AS") && tokens.get(i + 1).kind() == SqlToken.Kind.NAME)) {
                found.addAll(current.hasTextColumn ? List.of() : current.literals);
                current = token.is(")") ? enclosing.pop() : new Operands();
            } else if (token.kind() == SqlToken.Kind.STRING) {
                current.literals.add(i);
            } else {
                current.isComparison |= token.is(COMPARISONS);
                current.hasTextColumn |= token.is("COLLATE") || isTextColumn(tokens, i);
            }
        }
        return found;
    }

    /** An unknown column, such as one of a derived table, counts as text. */
    private boolean isTextColumn(SqlTokens tokens, int index) {
        if (!tokens.get(index).isName()
                || !tokens.get(index - 1).is(".")
                || tokens.get(index + 1).is(".")) {
            return false;
        }
        List<SchemaCatalog.Column> named = columns.values().stream()
                .flatMap(List::stream)
                .filter(column ->
                        column.name().equalsIgnoreCase(tokens.get(index).getIdentifier()))
                .toList();
        return named.isEmpty()
                || named.stream()
                        .anyMatch(column ->
                                !column.charset().isEmpty() || column.kind().matches("json|.*binary|.*blob"));
    }
}
