package io.ringshift.query.scatter;

import com.google.common.collect.Comparators;
import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import com.google.common.collect.Multimaps;
import com.google.common.collect.SetMultimap;
import com.google.common.collect.Sets;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.JoinGraph;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.scatter.FetchOrder.Selectivity;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.OptimizerHints;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Plans the queries that fetch the tables of a gathered query.
 *
 * <ol>
 *   <li>Each table gets the conditions on it alone, and the constants that equalities carry to it.
 *   <li>{@link FetchOrder} sorts the tables that have joins.
 *   <li>Each table is restricted to the keys of the tables before it. A table of the home shard is read only for its keys.
 * </ol>
 */
final class PartPlanner {
    private final BoundStatement statement;
    private final StatementPlan.Query query;
    private final List<JoinGraph.Edge> edges;
    private final ListMultimap<TableRef, JoinGraph.Edge> edgesByTarget;
    private final ListMultimap<TableRef, JoinGraph.ConstantFilter> constants;
    private final Function<TableRef, ShardStatement> indexHints;
    private final Map<TableRef, Filter> filters = new HashMap<>();
    private final Map<TableRef, Integer> partIndexes = new HashMap<>();
    private final List<PostProcessing.Part> parts = new ArrayList<>();

    private record Filter(List<ShardStatement> conditions, Selectivity selectivity) {}

    private PartPlanner(BoundStatement statement, StatementPlan.Query query) {
        this.statement = statement;
        this.query = query;
        this.edges = query.keys().joins().edges();
        this.edgesByTarget = Multimaps.index(edges, edge -> edge.target().table());
        this.constants = ConstantPropagation.findFilters(statement, query.keys().joins());
        this.indexHints = OptimizerHints.readIndexHints(statement.text());
    }

    /** {@code copiedColumns} has the columns to fetch of each sharded table, in the order of the statement. */
    static List<PostProcessing.Part> createParts(
            BoundStatement statement, StatementPlan.Query query, Map<TableRef, List<GatheredColumn>> copiedColumns) {
        PartPlanner planner = new PartPlanner(statement, query);
        List<TableRef> joined = planner.sortJoinedTables(copiedColumns.keySet());
        SetMultimap<TableRef, GatheredColumn> keyColumns = planner.findKeyColumns(joined, copiedColumns.keySet());
        for (TableRef table : Sets.union(new LinkedHashSet<>(joined), copiedColumns.keySet())) {
            if (copiedColumns.containsKey(table)) {
                planner.addPart(table, copiedColumns.get(table), false);
            } else if (keyColumns.containsKey(table)) {
                planner.addPart(table, List.copyOf(keyColumns.get(table)), true);
            }
        }
        return planner.parts;
    }

    /** Among equals the home shard's tables come first, because reading their keys is cheap. */
    private List<TableRef> sortJoinedTables(Set<TableRef> sharded) {
        Map<TableRef, Selectivity> tables = new LinkedHashMap<>();
        edges.stream()
                .flatMap(edge -> Stream.of(edge.source().table(), edge.target().table()))
                .sorted(Comparator.<TableRef, Boolean>comparing(sharded::contains)
                        .thenComparingInt(TableRef::index))
                .forEach(table -> tables.put(table, getFilter(table).selectivity()));
        return FetchOrder.sort(tables, edges);
    }

    /** Returns the columns whose keys a later table uses, if that table is sharded or supplies keys itself. */
    private SetMultimap<TableRef, GatheredColumn> findKeyColumns(List<TableRef> order, Set<TableRef> sharded) {
        SetMultimap<TableRef, GatheredColumn> keyColumns = LinkedHashMultimap.create();
        Set<TableRef> later = new HashSet<>();
        for (TableRef table : Lists.reverse(order)) {
            later.add(table);
            // A table that is read by its own key gains too little from one more query.
            if ((sharded.contains(table) || keyColumns.containsKey(table))
                    && getFilter(table).selectivity() != Selectivity.KEY_EQUALITY) {
                edgesByTarget.get(table).stream()
                        .map(JoinGraph.Edge::source)
                        .filter(source -> !later.contains(source.table()) && !hasAmbiguousLock(source.table()))
                        .forEach(source -> keyColumns.put(source.table(), toGatheredColumn(source)));
            }
        }
        return keyColumns;
    }

    /** A part is locked by its table's label, so a key query could lock, and see newer rows, where the final query does not. */
    private boolean hasAmbiguousLock(TableRef table) {
        return statement.text().locksRows()
                && query.columns().keySet().stream()
                                .filter(other -> other.getLabel().equals(table.getLabel()))
                                .count()
                        > 1;
    }

    private static GatheredColumn toGatheredColumn(JoinGraph.TableColumn source) {
        return new GatheredColumn(source.column().name(), source.column());
    }

    private Filter getFilter(TableRef table) {
        return filters.computeIfAbsent(table, this::createFilter);
    }

    private Filter createFilter(TableRef table) {
        List<SchemaCatalog.Column> columns =
                Objects.requireNonNull(query.columns().get(table));
        ColumnResolver resolver = new ColumnResolver(statement, Map.of(table, columns));
        List<Span> predicates = PredicatePushdown.findPredicates(statement, table, columns, query.callsRoutines());
        List<ShardStatement> conditions = new ArrayList<>();
        predicates.forEach(
                predicate -> conditions.add(ShardStatement.fillTemplate("($0)", resolver.copySpan(predicate))));
        Selectivity selectivity = predicates.stream().anyMatch(resolver::referencesColumn)
                ? Selectivity.OTHER_CONDITION
                : Selectivity.UNRESTRICTED;
        for (JoinGraph.ConstantFilter filter : constants.get(table)) {
            selectivity = Comparators.min(
                    selectivity, filter.column().isKey() ? Selectivity.KEY_EQUALITY : Selectivity.EQUALITY);
            int valueIndex = filter.values().get(0).from();
            if (predicates.stream()
                    .noneMatch(predicate -> predicate.from() <= valueIndex && valueIndex < predicate.to())) {
                conditions.add(ShardStatement.fillTemplate(
                        "$0 IN ($1)",
                        ShardStatement.of(filter.column().toSql()),
                        ShardStatement.join(
                                ", ",
                                filter.values().stream().map(resolver::copySpan).toList())));
            }
        }
        return new Filter(conditions, selectivity);
    }

    private void addPart(TableRef table, List<GatheredColumn> columns, boolean isKeyQuery) {
        List<PostProcessing.KeyFilter> keyFilters = new ArrayList<>();
        for (JoinGraph.Edge edge : edgesByTarget.get(table)) {
            Integer sourceIndex = partIndexes.get(edge.source().table());
            int columnIndex = sourceIndex == null
                    ? -1
                    : parts.get(sourceIndex).columns().indexOf(toGatheredColumn(edge.source()));
            if (sourceIndex != null && columnIndex >= 0) {
                keyFilters.add(new PostProcessing.KeyFilter(
                        edge, sourceIndex, columnIndex, parts.get(sourceIndex).isRestricted()));
            }
        }
        List<ShardStatement> selected = columns.stream()
                .map(column -> column.toSelectExpression(ShardStatement.of(SqlQuoting.quote(column.name()))))
                .toList();
        Filter filter = getFilter(table);
        ShardStatement partQuery = ShardStatement.fillTemplate(
                "SELECT$3 $0 FROM $1 $2",
                columns.isEmpty() ? ShardStatement.of("1") : ShardStatement.join(", ", selected),
                new SqlRewriter(statement).build(new Span(table.index(), table.getEndIndex(statement.text()))),
                ShardStatement.createClause("WHERE", " AND ", filter.conditions()),
                indexHints.apply(table));
        partIndexes.put(table, parts.size());
        parts.add(new PostProcessing.Part(
                partQuery,
                columns.isEmpty() ? List.of(new GatheredColumn("_row", null)) : columns,
                table,
                isKeyQuery,
                filter.selectivity() != Selectivity.UNRESTRICTED,
                keyFilters));
    }
}
