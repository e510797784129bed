package io.ringshift.query.plan;

import io.ringshift.query.sql.Assignment;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A foreign key that a statement can set, between two sharded tables whose shard keys it does not pair. The server
 * accepts a parent with any shard key, so the driver must check that key.
 *
 * @param label the child table's alias or name in the statement
 * @param assignmentIndexes for an {@code UPDATE}, the positions in its SET list that assign the child table
 * @param needsOwnStatement whether the statement or its triggers may write the parent table, which MySQL then forbids
 *     a subquery of the statement to read
 */
public record ParentReference(
        TableRule child,
        TableRule parent,
        List<SchemaCatalog.ForeignKeyColumn> columns,
        String label,
        List<Integer> assignmentIndexes,
        List<SchemaCatalog.Column> childColumns,
        List<SchemaCatalog.Column> parentColumns,
        boolean needsOwnStatement) {
    private static final Pattern NUMERIC_KIND =
            Pattern.compile("(tiny|small|medium|big)?int|decimal|float|double|year");
    private static final Pattern WRITE_KEYWORD = Pattern.compile("(?i)\\b(INSERT|REPLACE|UPDATE|DELETE)\\b");

    /** The references that a planned write can set. */
    public static List<ParentReference> findAll(TokenizedStatement text, StatementPlan plan, TableResolver tables)
            throws UnsupportedStatementException {
        List<ParentReference> references = new ArrayList<>();
        if (plan.access() instanceof StatementPlan.ShardedInsert rows) {
            references.addAll(findForTable(tables, rows.insert().table(), List.of(), false));
        } else if (plan.access() instanceof StatementPlan.Query query
                && text.getVerb().equals("UPDATE")) {
            List<Assignment> all = listAssignments(text);
            WriteTargets targets = WriteTargets.of(text, tables, TableRef.findAll(text));
            for (TableRef table : query.sharded()) {
                List<Assignment> own = targets.assignments().stream()
                        .filter(entry -> entry.getValue().equals(table))
                        .map(Map.Entry::getKey)
                        .filter(assignment -> !assignment.isSelfAssignment(text))
                        .toList();
                findForTable(
                                tables,
                                table,
                                own.stream().map(all::indexOf).toList(),
                                query.sharded().size() > 1)
                        .stream()
                        .filter(reference -> own.stream().anyMatch(reference::isSetBy))
                        .forEach(references::add);
            }
        }
        return references;
    }

    /** The SET list of an {@code UPDATE}. */
    public static List<Assignment> listAssignments(TokenizedStatement text) throws UnsupportedStatementException {
        int set = text.findKeyword(0, Set.of("SET"), 0);
        return Assignment.parseList(text, set + 1, text.findKeyword(set, Set.of("WHERE", "ORDER", "LIMIT"), 0));
    }

    /** The references of all sharded tables to {@code parent}. */
    static List<ParentReference> findByParent(TableResolver tables, TableRule parent) {
        return tables
                .catalog
                .foreignKeysByParent()
                .getOrDefault(tables.toPhysicalName(parent.name()), List.of())
                .stream()
                .map(column -> tables.findRuleByPhysicalName(null, column.child()))
                .filter(Objects::nonNull)
                .filter(TableRule::isSharded)
                .flatMap(child -> findForChild(tables, child, child.name(), List.of(), false).stream())
                .filter(reference -> reference.parent().equals(parent))
                .toList();
    }

    private static List<ParentReference> findForTable(
            TableResolver tables, TableRef table, List<Integer> assignmentIndexes, boolean joinsShardedTables) {
        return findForChild(
                tables,
                Objects.requireNonNull(tables.findRule(table)),
                table.getLabel(),
                assignmentIndexes,
                joinsShardedTables);
    }

    private static List<ParentReference> findForChild(
            TableResolver tables,
            TableRule child,
            String label,
            List<Integer> assignmentIndexes,
            boolean joinsShardedTables) {
        String physicalName = tables.toPhysicalName(child.name());
        boolean hasWritingTrigger = tables.catalog.triggers().getOrDefault(physicalName, List.of()).stream()
                .anyMatch(trigger -> WRITE_KEYWORD.matcher(trigger.body()).find());
        List<ParentReference> references = new ArrayList<>();
        tables.catalog.foreignKeysByParent().forEach((parentName, keyColumns) -> {
            TableRule parent = tables.findRuleByPhysicalName(null, parentName);
            if (parent == null || !parent.isSharded() || parent.layout() != null || child.layout() != null) {
                return;
            }
            keyColumns.stream()
                    .filter(column -> tables.isSameName(column.child(), physicalName))
                    .collect(Collectors.groupingBy(
                            SchemaCatalog.ForeignKeyColumn::constraint, LinkedHashMap::new, Collectors.toList()))
                    .values()
                    .stream()
                    .filter(columns -> columns.stream()
                            .noneMatch(column -> column.childColumn()
                                            .equalsIgnoreCase(
                                                    child.requireShardKey().column())
                                    && column.parentColumn()
                                            .equalsIgnoreCase(
                                                    parent.requireShardKey().column())))
                    .forEach(columns -> references.add(new ParentReference(
                            child,
                            parent,
                            columns,
                            label,
                            assignmentIndexes,
                            tables.getColumns(null, child.name()),
                            tables.getColumns(null, parent.name()),
                            joinsShardedTables || hasWritingTrigger || parent.equals(child))));
        });
        return references;
    }

    public boolean isSetBy(Assignment assignment) {
        return columns.stream().anyMatch(column -> assignment.assignsColumn(column.childColumn()));
    }

    /** Whether the child or the parent table has a column of that name. */
    public boolean isColumnName(String name) {
        return Stream.concat(childColumns.stream(), parentColumns.stream())
                .anyMatch(column -> column.name().equalsIgnoreCase(name));
    }

    /** Whether a child column that an insert omits gets another value than NULL. */
    public boolean hasDefault(String childColumn) {
        return childColumns.stream()
                .anyMatch(column -> column.name().equalsIgnoreCase(childColumn) && column.hasDefault());
    }

    public boolean isNumeric(String childColumn) {
        return childColumns.stream()
                .anyMatch(column -> column.name().equalsIgnoreCase(childColumn)
                        && NUMERIC_KIND.matcher(column.kind()).matches());
    }

    /** Such as {@code items(order_id) -> orders}. */
    @Override
    public String toString() {
        return columns.stream()
                .map(SchemaCatalog.ForeignKeyColumn::childColumn)
                .collect(Collectors.joining(", ", child.name() + "(", ") -> " + parent.name()));
    }
}
