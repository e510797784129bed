package io.ringshift.query.plan;

import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Objects;

/** The kinds of derived table that a statement may read on the shards. */
public record DerivedTableReads(boolean broadcastCopies, boolean mirrors) {
    public static DerivedTableReads of(StatementPlan plan, TableResolver tables, Topology topology) {
        if (plan.access() instanceof StatementPlan.HomeOnly) {
            return new DerivedTableReads(false, false);
        }
        List<TableRule> named = plan.registeredTables().stream()
                .map(tables::findRule)
                .filter(Objects::nonNull)
                .toList();
        boolean usesViews = plan.access() instanceof StatementPlan.Views;
        return new DerivedTableReads(
                usesViews
                        || named.stream().anyMatch(rule -> !rule.isSharded())
                        || (plan.effect() == StatementPlan.Effect.WRITE
                                && named.stream().anyMatch(rule -> mayReadBroadcastOnWrite(rule, tables, topology))),
                usesViews || named.stream().anyMatch(TableRule::isDerived));
    }

    /** Whether {@code table} has a trigger, or a foreign key to a broadcast table. */
    private static boolean mayReadBroadcastOnWrite(TableRule table, TableResolver tables, Topology topology) {
        SchemaCatalog catalog = tables.catalog;
        String name = catalog.foldName(tables.toPhysicalName(table.name()));
        return catalog.triggers().containsKey(name)
                || topology.getRingTables().stream()
                        .filter(parent -> !parent.isSharded())
                        .map(parent -> catalog.foldName(tables.toPhysicalName(parent.name())))
                        .flatMap(parent -> catalog.foreignKeysByParent().getOrDefault(parent, List.of()).stream())
                        .anyMatch(key -> catalog.foldName(key.child()).equals(name));
    }
}
