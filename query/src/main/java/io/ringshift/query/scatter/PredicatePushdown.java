package io.ringshift.query.scatter;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Extracts the single-table predicates that a table's rows must satisfy to affect a query's result. */
final class PredicatePushdown {
    private static final Set<String> KEYWORDS = Set.of(
            "AND",
            "OR",
            "XOR",
            "NOT",
            "IS",
            "IN",
            "NULL",
            "TRUE",
            "FALSE",
            "LIKE",
            "REGEXP",
            "RLIKE",
            "BETWEEN",
            "DIV",
            "MOD",
            "BINARY",
            "INTERVAL",
            "CASE",
            "WHEN",
            "THEN",
            "ELSE",
            "CURRENT_DATE",
            "CURRENT_TIMESTAMP",
            "AS",
            "COLLATE");
    private static final Set<String> JOINS = Set.of("JOIN", "STRAIGHT_JOIN", ",");
    private static final Set<String> AFTER_ON =
            Set.of("JOIN", "STRAIGHT_JOIN", ",", "INNER", "CROSS", "NATURAL", "LEFT", "ON", "USING");

    private final TokenizedStatement text;
    private final TableRef table;
    private final ColumnResolver resolver;
    private final ClauseRanges block;
    private final Span from;
    private final int depth;

    private PredicatePushdown(ColumnResolver resolver, TableRef table, ClauseRanges block) {
        this.text = resolver.text;
        this.table = table;
        this.resolver = resolver;
        this.block = block;
        this.from = block.getBody("FROM");
        this.depth = text.getToken(block.start()).depth();
    }

    /** {@code callsRoutines} says that some function in the statement exists only on the home shard. */
    static List<Span> findPredicates(
            BoundStatement statement, TableRef table, List<SchemaCatalog.Column> columns, boolean callsRoutines) {
        PredicatePushdown filters = new PredicatePushdown(
                new ColumnResolver(statement, Map.of(table, columns)),
                table,
                ClauseRanges.enclosing(statement.text(), table));
        return filters.findApplicableConditions().stream()
                .filter(condition -> filters.canPushDown(condition, callsRoutines))
                .toList();
    }

    private List<Span> findApplicableConditions() {
        List<Span> conditions = new ArrayList<>();
        if (!text.anyMatch(from, i -> isJoinWord(i, "LEFT") || isJoinWord(i, "RIGHT"))) {
            conditions.addAll(block.splitConjuncts(block.getBody("WHERE")));
        } else if (!isInSimpleJoinChain()) {
            return List.of();
        } else if (!isOptional()) {
            conditions.addAll(block.splitConjuncts(block.getBody("WHERE")));
        }
        int onIndex = findNextKeyword(table.index(), AFTER_ON);
        if (text.getToken(table.index()).depth() == depth
                && text.getToken(onIndex).is("ON")
                && onIndex < from.to()) {
            conditions.addAll(block.splitConjuncts(new Span(onIndex + 1, findNextKeyword(onIndex + 1, AFTER_ON))));
        }
        return conditions;
    }

    private boolean isJoinWord(int index, String word) {
        return text.getToken(index).is(word) && !text.getToken(index + 1).is("(");
    }

    private int findNextKeyword(int start, Set<String> words) {
        int i = start;
        while (i < from.to()
                && !(text.getToken(i).depth() == depth
                        && text.getToken(i).isAnyOf(words)
                        && !text.matchesKeywords(i, "LEFT", "(")
                        && !TableRef.isIndexHint(text, i))) {
            i++;
        }
        return i;
    }

    /** Whether the table is in a flat join sequence in which each outer join is a LEFT JOIN of a single table. */
    private boolean isInSimpleJoinChain() {
        return text.getToken(table.index()).depth() == depth
                && !text.anyMatch(
                        from,
                        i -> text.getToken(i).depth() == depth
                                && (isJoinWord(i, "RIGHT")
                                        || text.getToken(i).is("NATURAL")
                                        || (isJoinWord(i, "LEFT")
                                                && !Set.of("ON", "USING")
                                                        .contains(text.getToken(findNextKeyword(
                                                                        findNextKeyword(i, JOINS) + 1, AFTER_ON))
                                                                .word()))));
    }

    private boolean isOptional() {
        int join = table.index() - (table.database() == null ? 1 : 3);
        return text.getToken(join).is("JOIN")
                && (text.getToken(join - 1).is("LEFT")
                        || text.getToken(join - 1).is("OUTER"));
    }

    private boolean canPushDown(Span condition, boolean callsRoutines) {
        // A column merged by USING or NATURAL does not belong to a single table.
        boolean hasMergedColumns = text.anyMatch(
                from, i -> text.getToken(i).is("USING") || text.getToken(i).is("NATURAL"));
        return !text.anyMatch(condition, i -> {
            SqlToken token = text.getToken(i);
            Span name = resolver.findNameAt(i);
            if (token.is("SELECT") || token.is("TABLE") || token.kind() == SqlToken.Kind.SYSTEM_VARIABLE) {
                return true;
            }
            if (token.isAnyOf(KEYWORDS) || isSyntax(i)) {
                return false;
            }
            if (name != null) {
                return resolver.resolveColumn(name) == null || (hasMergedColumns && name.isSingle());
            }
            return token.isName()
                    && text.getToken(i + 1).is("(")
                    && (callsRoutines
                            || Volatility.changesPerCall(text, i)
                            || Volatility.readsHomeState(text, i)
                            || token.matchesName("CONNECTION_ID"));
        });
    }

    /**
     * Whether the token is a unit, a type, a collation or a literal's prefix, in a position where no column can appear.
     */
    private boolean isSyntax(int index) {
        SqlToken before = text.getToken(index - 1);
        return text.getToken(index).kind() == SqlToken.Kind.WORD
                && !text.getToken(index + 1).is("(")
                && (before.isValue()
                        || before.is("AS")
                        || before.is("COLLATE")
                        || text.getToken(index + 1).kind() == SqlToken.Kind.STRING);
    }
}
