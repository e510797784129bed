package io.ringshift.query.scatter;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import io.ringshift.query.plan.ComparisonType;
import io.ringshift.query.plan.JoinGraph;
import io.ringshift.query.plan.JoinGraph.ConstantFilter;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ConstantExpression;
import io.ringshift.query.sql.TableRef;
import java.util.Comparator;
import java.util.HashSet;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;

/** Carries the constants of a {@link JoinGraph} along its edges, where the comparison is exact. */
final class ConstantPropagation {
    private ConstantPropagation() {}

    /** Returns the shortest list of constants for each restricted column, by table. */
    static ListMultimap<TableRef, ConstantFilter> findFilters(BoundStatement statement, JoinGraph graph) {
        ListMultimap<JoinGraph.TableColumn, JoinGraph.Edge> edgesBySource =
                Multimaps.index(graph.edges(), JoinGraph.Edge::source);
        Queue<ConstantFilter> pending = new PriorityQueue<>(
                Comparator.comparingInt(filter -> filter.values().size()));
        graph.constantFilters().stream()
                .filter(filter -> isExact(statement, filter))
                .forEach(pending::add);
        Set<JoinGraph.TableColumn> restricted = new HashSet<>();
        ListMultimap<TableRef, ConstantFilter> filters = ArrayListMultimap.create();
        while (!pending.isEmpty()) {
            ConstantFilter filter = pending.remove();
            if (restricted.add(filter.column())) {
                filters.put(filter.column().table(), filter);
                edgesBySource.get(filter.column()).stream()
                        .filter(edge -> !edge.isNullAware())
                        .forEach(edge -> pending.add(new ConstantFilter(edge.target(), filter.values())));
            }
        }
        return filters;
    }

    private static boolean isExact(BoundStatement statement, ConstantFilter filter) {
        ComparisonType type = ComparisonType.of(filter.column().column());
        return filter.values().stream()
                .allMatch(value -> type.comparesExactly(ConstantExpression.evaluate(statement, value, true)));
    }
}
