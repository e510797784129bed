package io.ringshift.connectors.mysql.transform;

import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlToken.Kind;
import io.ringshift.mysql.SqlTokens;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The parsed {@code SELECT} of a transform. MySQL evaluates its expressions, so they are kept as text.
 *
 * @param filter its {@code WHERE} condition
 */
public record TransformQuery(List<Item> items, String filter) {
    public static final String NO_FILTER = "TRUE";
    public static final TransformQuery ALL = new TransformQuery(List.of(Item.STAR), NO_FILTER);

    private static final int MAX_LENGTH = 65_536;
    private static final int MAX_DEPTH = 64;
    private static final Set<Kind> VARIABLE_KINDS = Set.of(Kind.USER_VARIABLE, Kind.SYSTEM_VARIABLE, Kind.PARAMETER);
    private static final String[] UNSUPPORTED_KEYWORDS = {
        "GROUP",
        "HAVING",
        "ORDER",
        "LIMIT",
        "UNION",
        "INTERSECT",
        "EXCEPT",
        "JOIN",
        "INTO",
        "WINDOW",
        "DISTINCT",
        "DISTINCTROW",
        "FOR",
        "LOCK",
        "PROCEDURE",
        "FROM"
    };

    /** The types of standard SQL that MySQL's CAST calls by another name. */
    private static final Map<String, String> CASTS = Map.ofEntries(
            Map.entry("BIGINT", "SIGNED"),
            Map.entry("INT", "SIGNED"),
            Map.entry("INTEGER", "SIGNED"),
            Map.entry("SMALLINT", "SIGNED"),
            Map.entry("TINYINT", "SIGNED"),
            Map.entry("VARCHAR", "CHAR"),
            Map.entry("NUMERIC", "DECIMAL"),
            Map.entry("TIMESTAMP", "DATETIME"),
            Map.entry("VARBINARY", "BINARY"));

    /**
     * One column of the result.
     *
     * @param column the column that it shows, or casts to an integer; else null
     * @param integerType the integer type that it is cast to as a whole; else null
     */
    public record Item(
            String name,
            String sql,
            @Nullable String column,
            @Nullable String integerType) {
        static final Item STAR = new Item("*", "*", null, null);
    }

    /** Throws {@link IllegalArgumentException} with the rule that {@code sql} breaks. */
    public static TransformQuery parse(String sql) {
        require(sql.length() <= MAX_LENGTH, "a select must have at most 65,536 characters.");
        SqlTokens tokens = SqlTokens.of(sql);
        require(tokens.get(0).is("SELECT"), "a select must begin with SELECT.");
        SqlTokens rest =
                tokens.slice(1, tokens.size() - (tokens.get(tokens.size() - 1).is(";") ? 1 : 0));
        rest.list().forEach(TransformQuery::validateToken);
        require(rest.isBalanced(), "the select has unbalanced parentheses.");
        List<SqlTokens> clauses = rest.split("FROM");
        require(
                clauses.size() == 2 && clauses.get(1).get(0).text().equalsIgnoreCase("source"),
                "a select must read FROM source.");
        require(
                clauses.stream()
                        .allMatch(clause -> clause.split(UNSUPPORTED_KEYWORDS).size() == 1),
                "a select is evaluated one row at a time, so it can have a WHERE, but no join,"
                        + " grouping, order or limit.");
        List<SqlTokens> tail = clauses.get(1).split("WHERE");
        List<SqlToken> from =
                tail.get(0).list().stream().filter(token -> !token.is("AS")).toList();
        SqlToken alias = from.get(from.size() - 1);
        require(tail.size() <= 2 && from.size() <= 2 && !alias.is(","), "a select must read only FROM source.");
        return new TransformQuery(
                stripQualifier(clauses.get(0), alias.text()).split(",").stream()
                        .map(TransformQuery::parseItem)
                        .toList(),
                tail.size() == 1 ? NO_FILTER : "(" + toSql(stripQualifier(tail.get(1), alias.text())) + ")");
    }

    private static void validateToken(SqlToken token) {
        require(
                !token.is("SELECT", "OVER", "TABLE"),
                "a select is evaluated one row at a time, so it cannot have a subquery or window.");
        require(
                !VARIABLE_KINDS.contains(token.kind()) && !token.is(";"),
                "a select must be one statement, with no variable or parameter.");
        require(token.kind() != Kind.UNCLOSED, "a " + token.text() + " is not closed.");
        require(
                token.depth() < MAX_DEPTH || !token.is("("),
                "parentheses exceed the maximum nesting depth of " + MAX_DEPTH + ".");
    }

    private static SqlTokens stripQualifier(SqlTokens tokens, String alias) {
        IntPredicate qualifies = i -> tokens.get(i).text().equalsIgnoreCase(alias)
                && tokens.get(i + 1).is(".");
        return new SqlTokens(
                tokens.sql(),
                IntStream.range(0, tokens.size())
                        .filter(i -> !qualifies.test(i) && !qualifies.test(i - 1))
                        .mapToObj(tokens::get)
                        .toList());
    }

    private static Item parseItem(SqlTokens tokens) {
        int size = tokens.size();
        require(size > 0, "a column is missing in the select list.");
        SqlToken last = tokens.get(size - 1);
        if (size == 1 && last.is("*")) {
            return Item.STAR;
        }
        SqlToken before = tokens.get(size - 2);
        int aliasTokenCount = before.is("AS") ? 2 : before.is(")", "END") || (size == 2 && before.isName()) ? 1 : 0;
        require(
                last.isName() && (size == 1 || (aliasTokenCount > 0 && aliasTokenCount < size && !last.is("END"))),
                "each expression needs a name, as in: CONCAT(a, b) AS c.");
        SqlTokens value = tokens.slice(0, size - aliasTokenCount);
        boolean isCast = value.matchesAt(0, "CAST", "(") && value.findClosingParenthesis(1) == value.size() - 1;
        List<SqlTokens> cast = isCast ? value.slice(2, value.size() - 1).split("AS") : List.of(value);
        String integerType = cast.size() == 2 ? parseIntegerType(cast.get(1)) : null;
        SqlTokens inner = integerType == null ? value : cast.get(0);
        return new Item(
                last.getIdentifier(),
                toSql(value),
                inner.size() == 1 && inner.get(0).isName() ? inner.get(0).getIdentifier() : null,
                integerType);
    }

    private static @Nullable String parseIntegerType(SqlTokens type) {
        SqlToken first = type.get(0);
        if (first.is("SIGNED", "UNSIGNED", "BIGINT")) {
            return type.indexOf("UNSIGNED") < 0 ? "bigint" : "bigint unsigned";
        }
        return first.is("INT", "INTEGER")
                ? "int"
                : first.is("SMALLINT", "TINYINT") ? first.text().toLowerCase(Locale.ROOT) : null;
    }

    /** The tokens without comments, and with MySQL's names for the types of casts. */
    private static String toSql(SqlTokens tokens) {
        require(tokens.size() > 0, "an expression is missing.");
        StringBuilder sql = new StringBuilder();
        for (int i = 0; i < tokens.size(); i++) {
            SqlToken token = tokens.get(i);
            String cast = tokens.get(i - 1).is("AS") ? CASTS.get(token.word()) : null;
            sql.append(i > 0 && tokens.get(i - 1).end() < token.start() ? " " : "");
            sql.append(cast == null ? tokens.getSource(i) : tokens.get(i + 1).is("UNSIGNED") ? "" : cast);
        }
        return sql.toString();
    }

    private static void require(boolean condition, String rule) {
        if (!condition) {
            throw new IllegalArgumentException(rule);
        }
    }
}
