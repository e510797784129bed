package io.ringshift.query.plan;

import com.google.common.collect.Iterables;
import io.ringshift.query.sql.Assignment;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Plans an UPDATE or DELETE as a query for the identities of its rows, followed by writes by those identities. */
final class RowChangePlanner {
    private final TokenizedStatement text;
    private final TableResolver tables;
    private final List<TableRef> refs;
    private final Span from;
    private final boolean isJoin;

    RowChangePlanner(TokenizedStatement text, TableResolver tables, List<TableRef> refs) {
        this.text = text;
        this.tables = tables;
        this.refs = refs;
        this.from = ClauseRanges.outermost(text).getTableReferences();
        this.isJoin = refs.stream().noneMatch(ref -> from.equals(new Span(ref.getStartIndex(), ref.getEndIndex(text))));
    }

    CoordinatedWrite createPlan() throws UnsupportedStatementException {
        WriteTargets written = WriteTargets.of(text, tables, refs);
        List<CoordinatedWrite.Target> targets = new ArrayList<>();
        for (TableRef ref : written.changes().keySet()) {
            List<Assignment> assignments = written.assignments().stream()
                    .filter(entry -> entry.getValue().equals(ref))
                    .map(Map.Entry::getKey)
                    .toList();
            CoordinatedWrite.Target target = planTarget(WriteTable.of(ref, tables), assignments);
            // A child's rows must be deleted before a foreign key rejects the deletion of their parents.
            int parentIndex = Iterables.indexOf(
                    targets,
                    other -> findForeignKeys(other.table()).anyMatch(key -> isChildTable(key, target.table())));
            targets.add(parentIndex < 0 ? targets.size() : parentIndex, target);
        }
        if (targets.isEmpty()
                || (targets.size() > 1 && targets.stream().anyMatch(CoordinatedWrite.Target::movesRows))) {
            throw new UnsupportedStatementException(
                    "A write across shards needs a base table as its target, and only one if it changes a shard key or an ID. Use one statement for each table.");
        }
        WriteExpressions.rejectLastInsertId(text, from);
        WriteExpressions.rejectLastInsertId(
                text, new Span(ClauseRanges.outermost(text).findKeywordIndex("WHERE"), text.size()));
        List<String> sourceLabels = refs.stream()
                .filter(ref -> ref.outermost()
                        && !written.changes().containsKey(ref)
                        && !tables.getColumns(ref.database(), ref.name()).isEmpty())
                .map(TableRef::getLabel)
                .toList();
        return new CoordinatedWrite.RowChanges(from, sourceLabels, targets, isJoin);
    }

    private Stream<SchemaCatalog.ForeignKeyColumn> findForeignKeys(WriteTable parent) {
        return tables
                .catalog
                .foreignKeysByParent()
                .getOrDefault(tables.toPhysicalName(parent.ref().name()), List.of())
                .stream();
    }

    private boolean isChildTable(SchemaCatalog.ForeignKeyColumn key, WriteTable table) {
        return tables.isSameName(key.child(), tables.toPhysicalName(table.ref().name()));
    }

    private CoordinatedWrite.Target planTarget(WriteTable table, List<Assignment> assignments)
            throws UnsupportedStatementException {
        if (table.columns().stream().noneMatch(SchemaCatalog.Column::primaryKey)) {
            throw new UnsupportedStatementException(
                    "The statement uses a sharded table and writes "
                            + table.ref().name()
                            + ", which must then be a table of the cluster's database with a primary key. Add one, or use two statements.");
        }
        boolean movesRows = assignments.stream()
                .anyMatch(
                        assignment -> table.isRoutingColumn(assignment.column()) && !assignment.isSelfAssignment(text));
        List<CoordinatedWrite.Change> changes = new ArrayList<>();
        Set<String> assignedColumns = new TreeSet<>(String.CASE_INSENSITIVE_ORDER);
        for (Assignment assignment : assignments) {
            List<CoordinatedWrite.Input> inputs = findInputs(table, assignment, assignedColumns, movesRows);
            for (CoordinatedWrite.Input input : inputs) {
                WriteExpressions.rejectLastInsertId(text, input.span());
            }
            changes.add(new CoordinatedWrite.Change(assignment.column(), assignment.value(), inputs));
            // MySQL assigns from left to right only in a single-table UPDATE.
            if (!isJoin && !assignment.isSelfAssignment(text)) {
                assignedColumns.add(assignment.column());
                table.columns().stream()
                        .filter(SchemaCatalog.Column::generated)
                        .forEach(column -> assignedColumns.add(column.name()));
            }
        }
        boolean setsForeignKey = tables.catalog.foreignKeysByParent().values().stream()
                .flatMap(List::stream)
                .anyMatch(key -> isChildTable(key, table)
                        && changes.stream()
                                .anyMatch(change -> !change.inputs().isEmpty()
                                        && change.column().equalsIgnoreCase(key.childColumn())));
        return new CoordinatedWrite.Target(
                table, changes, movesRows, movesRows ? planMove(table, changes) : List.of(), setsForeignKey);
    }

    /** The query sees a row's old values, so it must not evaluate anything that reads one of {@code assignedColumns}. */
    private List<CoordinatedWrite.Input> findInputs(
            WriteTable table, Assignment assignment, Set<String> assignedColumns, boolean movesRows)
            throws UnsupportedStatementException {
        Span value = assignment.value();
        if (WriteExpressions.isDefault(text, value)
                || !(movesRows
                        || WriteExpressions.needsOtherShards(text, value)
                        || (isJoin && mayReadOtherTable(table, value)))) {
            return List.of();
        }
        if (!mayReadColumn(table, value, assignedColumns)) {
            return List.of(new CoordinatedWrite.Input(value, table.findColumn(assignment.column())));
        }
        List<CoordinatedWrite.Input> operands = WriteExpressions.findOperands(text, value);
        if (movesRows || operands.stream().anyMatch(operand -> mayReadColumn(table, operand.span(), assignedColumns))) {
            throw WriteExpressions.createDependencyError();
        }
        return operands;
    }

    private boolean isColumnNameAt(int index) {
        return text.getToken(index).isName()
                && !text.getToken(index + 1).is("(")
                && !text.getToken(index + 1).is(".");
    }

    private boolean hasOtherQualifier(WriteTable table, int index) {
        return text.getToken(index - 1).is(".")
                && !tables.isSameName(
                        text.getToken(index - 2).text(), table.ref().getLabel());
    }

    private boolean mayReadOtherTable(WriteTable table, Span value) {
        return text.anyMatch(
                value,
                i -> isColumnNameAt(i)
                        && !text.getToken(i).is("NULL")
                        && (hasOtherQualifier(table, i)
                                || table.findColumn(text.getToken(i).text()) == null));
    }

    private boolean mayReadColumn(WriteTable table, Span value, Set<String> columns) {
        return text.anyMatch(
                value,
                i -> isColumnNameAt(i)
                        && columns.contains(text.getToken(i).text())
                        && !hasOtherQualifier(table, i)
                        && !isSubqueryColumn(i));
    }

    /** Whether the unqualified name at {@code index} is a column of a table of the subquery that it is in. */
    private boolean isSubqueryColumn(int index) {
        return !text.getToken(index - 1).is(".")
                && refs.stream().anyMatch(ref -> {
                    ClauseRanges block = ClauseRanges.enclosing(text, ref);
                    return !ref.outermost()
                            && block.start() < index
                            && index < block.end()
                            && tables.hasColumn(
                                    ref.database(),
                                    ref.name(),
                                    text.getToken(index).text());
                });
    }

    /** Rejects a move whose DELETE and INSERT could differ from an UPDATE, and returns the foreign keys that refer to {@code table}. */
    private List<CoordinatedWrite.ChildKey> planMove(WriteTable table, List<CoordinatedWrite.Change> changes)
            throws UnsupportedStatementException {
        TableRule rule = Objects.requireNonNull(table.rule());
        if (tables.catalog.triggers().containsKey(tables.toPhysicalName(rule.name()))) {
            throw StatementPlan.createMoveError(rule, "the table has a trigger");
        } else if (text.anyMatch(
                new Span(text.getVerbIndex(), from.from()),
                i -> text.getToken(i).is("IGNORE"))) {
            throw StatementPlan.createMoveError(rule, "the statement has IGNORE");
        } else if (changes.stream()
                .anyMatch(change -> table.isRoutingColumn(change.column())
                        && change.inputs().isEmpty())) {
            throw StatementPlan.createMoveError(rule, "the new value is DEFAULT");
        } else if (rule.slotId() != null
                && changes.stream()
                        .noneMatch(change -> change.column()
                                .equalsIgnoreCase(
                                        Objects.requireNonNull(rule.slotId()).column()))) {
            throw StatementPlan.createMoveError(rule, rule.slotId().column() + " encodes the row's slot");
        }
        List<CoordinatedWrite.ChildKey> childKeys = new ArrayList<>();
        for (List<SchemaCatalog.ForeignKeyColumn> columns : findForeignKeys(table)
                .collect(Collectors.groupingBy(SchemaCatalog.ForeignKeyColumn::constraint))
                .values()) {
            TableRule child = tables.findRuleByPhysicalName(null, columns.get(0).child());
            if (child == null || !child.isSharded()) {
                throw StatementPlan.createMoveError(rule, "a table that is not sharded refers to it");
            }
            childKeys.add(new CoordinatedWrite.ChildKey(child, columns));
        }
        return childKeys;
    }
}
