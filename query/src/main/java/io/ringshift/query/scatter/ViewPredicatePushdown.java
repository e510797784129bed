package io.ringshift.query.scatter;

import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * Pushes a query's predicates on a view into the view's definition, where they can supply a shard key or reduce the
 * rows fetched.
 */
public final class ViewPredicatePushdown {
    private static final Set<String> INTEGER_TYPES = Set.of("tinyint", "smallint", "mediumint", "int", "bigint");

    private ViewPredicatePushdown() {}

    public static ShardStatement pushInto(BoundStatement definition, BoundStatement query, StatementPlan.View view) {
        SelectStatement select = SelectStatement.parse(definition.text());
        SqlRewriter filtered = new SqlRewriter(definition);
        if (select == null
                || select.clauses().hasClause("LIMIT")
                || select.items().size() != view.columns().size()) {
            return filtered.build();
        }
        Map<SchemaCatalog.Column, ShardStatement> sources =
                findSourceColumns(new ColumnResolver(definition, Map.of()), select, view.columns());
        List<SchemaCatalog.Column> pushableColumns = List.copyOf(sources.keySet());
        ColumnResolver resolver = new ColumnResolver(query, Map.of(view.reference(), pushableColumns));
        List<ShardStatement> conditions = new ArrayList<>();
        for (Span condition : PredicatePushdown.findPredicates(query, view.reference(), pushableColumns, true)) {
            SqlRewriter conditionRewriter = new SqlRewriter(query);
            for (int i = condition.from(); i < condition.to(); i++) {
                Span name = resolver.findNameAt(i);
                ColumnResolver.ResolvedColumn resolved = name == null ? null : resolver.resolveColumn(name);
                if (name != null && resolved != null) {
                    conditionRewriter.replace(name, Objects.requireNonNull(sources.get(resolved.column())));
                }
            }
            if (resolver.referencesColumn(condition)) {
                conditions.add(ShardStatement.fillTemplate("($0)", conditionRewriter.build(condition)));
            }
        }
        return (conditions.isEmpty() ? filtered : filtered.addCondition(ShardStatement.join(" AND ", conditions)))
                .build();
    }

    /**
     * Maps to its source expression each view column that is a plain table column and has the same value in all source
     * rows of one view row.
     */
    private static Map<SchemaCatalog.Column, ShardStatement> findSourceColumns(
            ColumnResolver resolver, SelectStatement select, List<SchemaCatalog.Column> columns) {
        List<ShardStatement> groups =
                select.groupBy().stream().map(resolver::copySpan).toList();
        Map<SchemaCatalog.Column, ShardStatement> sources = new LinkedHashMap<>();
        for (int i = 0; i < columns.size(); i++) {
            Span expression = select.items().get(i).expression();
            ShardStatement source = resolver.copySpan(expression);
            // Distinct strings can compare equal and fall into one group.
            boolean isInteger = INTEGER_TYPES.contains(columns.get(i).kind());
            if (expression.equals(resolver.findNameAt(expression.from()))
                    && !expression.isSingle()
                    && (select.hasAggregation()
                            ? isInteger && groups.contains(source)
                            : isInteger || !select.distinct())) {
                sources.put(columns.get(i), source);
            }
        }
        return sources;
    }
}
