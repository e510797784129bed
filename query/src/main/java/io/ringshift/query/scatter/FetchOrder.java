package io.ringshift.query.scatter;

import com.google.common.collect.Comparators;
import com.google.common.collect.HashMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import com.google.common.collect.SetMultimap;
import io.ringshift.query.plan.JoinGraph;
import io.ringshift.query.sql.TableRef;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Orders the tables of a gathered query so that each is fetched by the keys of those before it. It has no statistics, and
 * judges a table by the kind of its conditions.
 */
final class FetchOrder {
    /** In ascending order of the rows expected. */
    enum Selectivity {
        KEY_EQUALITY,
        JOINED,
        EQUALITY,
        OTHER_CONDITION,
        UNRESTRICTED
    }

    private final Map<TableRef, Selectivity> pending;
    private final ListMultimap<TableRef, JoinGraph.Edge> edgesBySource;

    /** For each table, the pending tables that can restrict it but that it cannot restrict. */
    private final SetMultimap<TableRef, TableRef> prerequisites = HashMultimap.create();

    private FetchOrder(Map<TableRef, Selectivity> tables, List<JoinGraph.Edge> edges) {
        this.pending = new LinkedHashMap<>(tables);
        this.edgesBySource = Multimaps.index(edges, edge -> edge.source().table());
        for (JoinGraph.Edge edge : edges) {
            TableRef source = edge.source().table();
            TableRef target = edge.target().table();
            if (edgesBySource.get(target).stream()
                    .noneMatch(reverse -> reverse.target().table().equals(source))) {
                prerequisites.put(target, source);
            }
        }
    }

    /** Returns the keys of {@code tables} in the order of fetching. Ties keep their order. */
    static List<TableRef> sort(Map<TableRef, Selectivity> tables, List<JoinGraph.Edge> edges) {
        FetchOrder order = new FetchOrder(tables, edges);
        List<TableRef> sorted = new ArrayList<>();
        while (!order.pending.isEmpty()) {
            sorted.add(order.removeNext());
        }
        return sorted;
    }

    private TableRef removeNext() {
        Map.Entry<TableRef, Selectivity> next = Collections.min(
                pending.entrySet(), Comparator.comparing(this::isDeferred).thenComparing(Map.Entry::getValue));
        TableRef table = next.getKey();
        boolean isRestricted = next.getValue() != Selectivity.UNRESTRICTED;
        pending.remove(table);
        for (JoinGraph.Edge edge : edgesBySource.get(table)) {
            prerequisites.remove(edge.target().table(), table);
            if (isRestricted) {
                pending.computeIfPresent(
                        edge.target().table(), (target, own) -> Comparators.min(own, Selectivity.JOINED));
            }
        }
        return table;
    }

    private boolean isDeferred(Map.Entry<TableRef, Selectivity> table) {
        return table.getValue().compareTo(Selectivity.JOINED) > 0 && prerequisites.containsKey(table.getKey());
    }
}
