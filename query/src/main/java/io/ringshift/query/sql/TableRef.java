package io.ringshift.query.sql;

import io.ringshift.mysql.SqlToken;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A reference to a table, a view or a common table expression in a statement.
 *
 * @param index the index of the token that holds {@code name}
 * @param aliasIndex the token index at which the alias starts, or would be inserted
 * @param outermost whether it is outside every subquery
 */
public record TableRef(
        @Nullable String database, String name, @Nullable String alias, int index, int aliasIndex, boolean outermost) {
    private static final Set<String> MODIFIERS =
            Set.of("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO", "LATERAL", "TABLE");
    private static final Set<String> EXPLAINED_VERBS = Set.of("SELECT", "INSERT", "REPLACE", "UPDATE", "DELETE");
    private static final Set<String> HINTS = Set.of("USE", "FORCE", "IGNORE");
    private static final Set<String> QUERY_STARTS = Set.of("SELECT", "WITH", "VALUES");
    private static final Set<String> TABLE_LIST_TERMINATORS = Set.of(
            "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT", "SET", "INTO");
    private static final Set<String> NON_ALIAS_KEYWORDS = Set.of(
            "ON",
            "USING",
            "JOIN",
            "INNER",
            "CROSS",
            "LEFT",
            "RIGHT",
            "NATURAL",
            "STRAIGHT_JOIN",
            "USE",
            "FORCE",
            "IGNORE",
            "FOR",
            "LOCK",
            "VALUES",
            "VALUE",
            "SELECT",
            "WITH",
            "TABLE");

    /** Returns the name at {@code index} where the syntax allows no alias. It is its own alias, so that rewriting adds none. */
    public static TableRef withoutAlias(TokenizedStatement text, @Nullable String database, int index) {
        String name = text.getToken(index).text();
        return new TableRef(database, name, name, index, index + 1, true);
    }

    /** The name by which the rest of the statement refers to it. */
    public String getLabel() {
        return alias == null ? name : alias;
    }

    /** The index of its first token. */
    public int getStartIndex() {
        return database == null ? index : index - 2;
    }

    /** The index after its partitions, alias and index hints. */
    public int getEndIndex(TokenizedStatement text) {
        int end = aliasIndex + (alias == null ? 0 : text.getToken(aliasIndex).is("AS") ? 2 : 1);
        while (text.getToken(end).isAnyOf(HINTS)) {
            end = text.findClosingParenthesis(text.findKeyword(
                            end, Set.of("("), text.getToken(end).depth()))
                    + 1;
        }
        // An incomplete hint, which the server rejects, runs to the end of the statement.
        return Math.min(end, text.size());
    }

    /** Every table reference of a query or a write, in the order written. */
    public static List<TableRef> findAll(TokenizedStatement text) {
        List<TableRef> refs = new ArrayList<>();
        // By depth: whether a query has begun there, and whether its list of tables is being read.
        BitSet inQuery = new BitSet();
        BitSet inTableList = new BitSet();
        int verb = ShowStatement.isDescribeVerb(text.getVerb())
                ? text.findKeyword(1, EXPLAINED_VERBS, 0)
                : text.getVerbIndex();
        boolean hasDeleteUsing = text.getToken(verb).is("DELETE") && findDeleteUsing(text) > 0;
        boolean expectsTable = false;
        for (int i = 0; i < text.size(); i++) {
            SqlToken token = text.getToken(i);
            int depth = token.depth();
            if (token.is("(")) {
                inQuery.clear(depth + 1, SqlLexer.MAX_DEPTH + 2);
                inTableList.set(depth + 1, expectsTable);
            } else if (token.isAnyOf(QUERY_STARTS)) {
                inQuery.set(depth, inQuery.get(depth) || token.is("SELECT"));
                inTableList.clear(depth);
                expectsTable = false;
            } else if (expectsTable) {
                expectsTable = token.isAnyOf(MODIFIERS)
                        || token.is("{")
                        || text.getToken(i - 1).is("{");
                if (!expectsTable
                        && token.isName()
                        && !token.is("DUAL")
                        && !text.matchesKeywords(i, "JSON_TABLE", "(")) {
                    int subquery = inQuery.nextSetBit(1);
                    refs.add(parseReference(text, i, subquery < 0 || subquery > depth));
                }
            } else if (token.is("TABLE") || (i == verb && (token.is("INSERT") || token.is("REPLACE")))) {
                expectsTable = true;
            } else if (i == verb && token.is("DELETE")) {
                inQuery.set(depth, !hasDeleteUsing);
            } else if ((i == verb && token.is("UPDATE"))
                    || (token.is("FROM") && inQuery.get(depth) && !isWindowOption(text, i))
                    || (hasDeleteUsing && token.is("USING") && i == findDeleteUsing(text))) {
                inTableList.set(depth);
                expectsTable = true;
            } else if (!isIndexHint(text, i)) {
                if (token.isAnyOf(TABLE_LIST_TERMINATORS)
                        || text.matchesKeywords(i, "KEY", "UPDATE")
                        || text.matchesKeywords(i, "FOR", "UPDATE")
                        || text.matchesKeywords(i, "FOR", "SHARE")) {
                    inTableList.clear(depth);
                }
                expectsTable =
                        inTableList.get(depth) && (token.is(",") || token.is("JOIN") || token.is("STRAIGHT_JOIN"));
            }
        }
        return refs;
    }

    /** Whether the token is the {@code JOIN}, {@code ORDER} or {@code GROUP} of {@code USE INDEX FOR …}. */
    public static boolean isIndexHint(TokenizedStatement text, int index) {
        return text.matchesKeywords(index - 2, "INDEX", "FOR") || text.matchesKeywords(index - 2, "KEY", "FOR");
    }

    /** Whether the token is the {@code FROM} of {@code NTH_VALUE(…) FROM FIRST OVER …}. */
    static boolean isWindowOption(TokenizedStatement text, int index) {
        return text.matchesKeywords(index - 1, ")", "FROM", "FIRST")
                && (text.getToken(index + 2).is("OVER")
                        || text.getToken(index + 3).is("NULLS"));
    }

    /** The index of the {@code USING} in {@code DELETE FROM a USING …}, or -1. */
    public static int findDeleteUsing(TokenizedStatement text) {
        int first = text.findKeyword(text.getVerbIndex(), Set.of("USING", "JOIN", "STRAIGHT_JOIN"), 0);
        return text.getToken(first).is("USING") ? first : -1;
    }

    private static TableRef parseReference(TokenizedStatement text, int first, boolean outermost) {
        boolean qualified = text.getToken(first + 1).is(".");
        int index = qualified ? first + 2 : first;
        int aliasIndex = text.matchesKeywords(index + 1, "PARTITION", "(")
                ? text.findClosingParenthesis(index + 2) + 1
                : index + 1;
        SqlToken alias = text.getToken(text.getToken(aliasIndex).is("AS") ? aliasIndex + 1 : aliasIndex);
        // VALUE is not reserved, and is a keyword only after the target of an insert.
        boolean isKeyword = alias.is("VALUE") ? text.isInsert() && outermost : alias.isAnyOf(NON_ALIAS_KEYWORDS);
        boolean aliased = alias.isName() && !isKeyword && !alias.isAnyOf(TABLE_LIST_TERMINATORS);
        return new TableRef(
                qualified ? text.getToken(first).text() : null,
                text.getToken(index).text(),
                aliased ? alias.text() : null,
                index,
                aliasIndex,
                outermost);
    }
}
