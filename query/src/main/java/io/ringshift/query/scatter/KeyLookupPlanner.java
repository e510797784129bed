package io.ringshift.query.scatter;

import com.google.common.base.CharMatcher;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.ShardKeyAnalyzer;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.Conditions;
import io.ringshift.query.sql.ConstantExpression;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Adds a shard-key predicate to a statement that has none. */
public final class KeyLookupPlanner {
    private KeyLookupPlanner() {}

    /** Returns {@code statement} restricted to the rows whose shard key equals {@code key}. */
    public static ShardStatement withKey(BoundStatement statement, ShardKeyAnalyzer.Anchor anchor, ShardStatement key) {
        return new SqlRewriter(statement)
                .addCondition(ShardStatement.fillTemplate("$0 = $1", ShardStatement.of(anchor.getKeySql()), key))
                .build();
    }

    /** Formats a key that was read from a row. The server would convert a parameter to the connection's character set. */
    private static ShardStatement formatKey(BindValue key) {
        return key.value() instanceof String text && !CharMatcher.ascii().matchesAllOf(text)
                ? ShardStatement.of(SqlQuoting.toStringLiteral(text))
                : ShardStatement.of(key);
    }

    /** Returns {@code statement} restricted to the rows whose shard key is in {@code keys}. */
    public static ShardStatement withKeys(
            BoundStatement statement, ShardKeyAnalyzer.Anchor anchor, List<BindValue> keys) {
        List<BindValue> nonEmptyKeys = keys.isEmpty() ? List.of(BindValue.NULL) : keys;
        List<ShardStatement> values =
                nonEmptyKeys.stream().map(KeyLookupPlanner::formatKey).toList();
        return new SqlRewriter(statement)
                .addCondition(ShardStatement.fillTemplate(
                        "$0 IN ($1)", ShardStatement.of(anchor.getKeySql()), ShardStatement.join(", ", values)))
                .build();
    }

    /**
     * Plans a shard-key lookup for a single-table statement with equality predicates on a whole unique key or on a
     * parent's ID, as ORMs generate. Returns null for any other statement.
     */
    public static PostProcessing.@Nullable KeyLookupStep of(
            BoundStatement statement, StatementPlan.Query query, ShardKeyAnalyzer.Anchor anchor) {
        TokenizedStatement text = statement.text();
        if (query.columns().size() != 1
                || (anchor.constraint() != null && anchor.constraint().slotIdColumn() == null)
                || text.anyMatch(i -> i > 0 && text.getToken(i).is("SELECT"))
                || text.hasKeyword("JOIN")) {
            return null;
        }
        ColumnResolver resolver = ColumnResolver.outermost(statement, query);
        ClauseRanges clauses = ClauseRanges.outermost(text);
        Map<String, Span> equalities = new HashMap<>();
        for (Span condition : clauses.splitConjuncts(clauses.getBody("WHERE"))) {
            for (Conditions.Equality equality : new Conditions(text).findEqualities(condition)) {
                ColumnResolver.ResolvedColumn resolved = resolver.resolveColumn(equality.operand());
                if (resolved != null
                        && equality.candidates().size() == 1
                        && ConstantExpression.isSupported(
                                text, equality.candidates().get(0))) {
                    equalities.put(resolved.column().name().toLowerCase(Locale.ROOT), condition);
                }
            }
        }
        for (Set<String> uniqueKey : query.lookupColumnSets()) {
            if (!uniqueKey.isEmpty() && equalities.keySet().containsAll(uniqueKey)) {
                ShardStatement lookup = ShardStatement.fillTemplate(
                        "SELECT DISTINCT $0 FROM $1 WHERE $2 LIMIT 2",
                        ShardStatement.of(anchor.getKeySql()),
                        ShardStatement.of(
                                SqlQuoting.quote(anchor.table().name()) + " AS " + SqlQuoting.quote(anchor.label())),
                        ShardStatement.join(
                                " AND ",
                                uniqueKey.stream()
                                        .sorted()
                                        .map(column ->
                                                resolver.copySpan(Objects.requireNonNull(equalities.get(column))))
                                        .toList()));
                return new PostProcessing.KeyLookupStep(
                        lookup,
                        key -> withKey(statement, anchor, formatKey(key)),
                        !query.keyAssignments().isEmpty());
            }
        }
        return null;
    }
}
