package io.ringshift.query.plan;

import com.google.common.collect.Sets;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.ddl.DdlStatement;
import io.ringshift.query.plan.IndirectAccessAnalyzer.WriteEffect;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.TableRule;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Rejects a statement under {@code foreign_key_checks=0} that can remove the parent row of a {@link ParentReference}.
 * The parent could later be inserted under another shard key, on a shard where no check sees its children.
 */
public final class OrphanValidator {
    private OrphanValidator() {}

    public static void validate(TokenizedStatement text, StatementPlan plan, TableResolver tables)
            throws UnsupportedStatementException {
        if (plan.access() instanceof StatementPlan.RegisteredTableDdl ddl
                && text.getVerb().equals("TRUNCATE")) {
            // A table that is its own parent loses the children too.
            rejectReferences(
                    tables, ddl.table(), reference -> !reference.child().equals(ddl.table()));
        } else if (plan.access() instanceof StatementPlan.RegisteredTableDdl ddl
                && DdlStatement.Kind.of(text) == DdlStatement.Kind.DROP_TABLE) {
            for (ParentReference reference : ParentReference.findByParent(tables, ddl.table())) {
                if (!reference.child().equals(ddl.table())) {
                    throw new UnsupportedStatementException(
                            "Cannot drop the parent table of the foreign key " + reference
                                    + ", because its rows could return with other shard keys than their children's. Drop "
                                    + reference.child().name() + " first, and restore "
                                    + ddl.table().name() + " before it.");
                }
            }
        } else if (plan.effect() == StatementPlan.Effect.WRITE
                && (!text.getVerb().equals("INSERT")
                        || text.hasKeyword("DUPLICATE")
                        || !tables.catalog.triggers().isEmpty())) {
            for (Map.Entry<TableRef, WriteEffect> target : WriteTargets.of(text, tables, TableRef.findAll(text))
                    .changes()
                    .entrySet()) {
                TableRule table = tables.findRule(target.getKey());
                if (table != null) {
                    rejectReferences(tables, table, reference -> removesParent(tables, reference, target.getValue()));
                    validateTriggers(tables, table, target.getValue(), new HashSet<>());
                }
            }
        }
    }

    /** A body is not parsed: each of its write keywords counts for every table that it names. */
    private static void validateTriggers(
            TableResolver tables, TableRule table, WriteEffect effect, Set<SchemaCatalog.Trigger> visited)
            throws UnsupportedStatementException {
        for (SchemaCatalog.Trigger trigger :
                tables.catalog.triggers().getOrDefault(tables.toPhysicalName(table.name()), List.of())) {
            if (!effect.firesTrigger(trigger.event()) || !visited.add(trigger)) {
                continue;
            }
            String body = trigger.body();
            WriteEffect bodyEffect = new WriteEffect(
                    false,
                    SqlQuoting.containsIdentifier(body, "DELETE") || SqlQuoting.containsIdentifier(body, "REPLACE"),
                    SqlQuoting.containsIdentifier(body, "UPDATE") ? null : Set.of());
            for (String name : Sets.union(
                    tables.catalog.foreignKeysByParent().keySet(),
                    tables.catalog.triggers().keySet())) {
                TableRule named = tables.findRuleByPhysicalName(null, name);
                if (named != null && SqlQuoting.containsIdentifier(body, name)) {
                    rejectReferences(tables, named, reference -> removesParent(tables, reference, bodyEffect));
                    validateTriggers(tables, named, WriteEffect.ANY, visited);
                }
            }
        }
    }

    private static boolean removesParent(TableResolver tables, ParentReference reference, WriteEffect effect) {
        AutoIncrementColumn autoId = reference.parent().autoId();
        return reference.columns().stream()
                .map(SchemaCatalog.ForeignKeyColumn::parentColumn)
                .anyMatch(column -> {
                    if (autoId == null || !autoId.column().equalsIgnoreCase(column)) {
                        return effect.deletes() || effect.updatesColumn(column);
                    }
                    // An ID cannot be updated, nor be inserted under a second shard key. So a REPLACE keeps it, unless
                    // the
                    // rows conflict on a unique key that lacks it.
                    return effect.deletes()
                            && !(effect.inserts()
                                    && tables.getUniqueKeys(reference.parent()).stream()
                                            .allMatch(key -> key.contains(column.toLowerCase(Locale.ROOT))));
                });
    }

    private static void rejectReferences(TableResolver tables, TableRule parent, Predicate<ParentReference> isBroken)
            throws UnsupportedStatementException {
        for (ParentReference reference : ParentReference.findByParent(tables, parent)) {
            if (isBroken.test(reference)) {
                throw new UnsupportedStatementException("Under foreign_key_checks=0, the statement can remove a parent"
                        + " row of the foreign key " + reference
                        + ", which could then return with another shard key than"
                        + " its children's. Set foreign_key_checks=1 and DELETE the children first, or add the shard key"
                        + " columns to the foreign key.");
            }
        }
    }
}
