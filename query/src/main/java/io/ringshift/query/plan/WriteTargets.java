package io.ringshift.query.plan;

import io.ringshift.query.plan.IndirectAccessAnalyzer.WriteEffect;
import io.ringshift.query.sql.Assignment;
import io.ringshift.query.sql.InsertStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** The tables that a statement writes, and which of them each assignment of an UPDATE changes. */
record WriteTargets(Map<TableRef, WriteEffect> changes, List<Map.Entry<Assignment, TableRef>> assignments) {
    private static final Set<String> DELETE_MODIFIERS = Set.of("LOW_PRIORITY", "QUICK", "IGNORE");

    static WriteTargets of(TokenizedStatement text, TableResolver tables, List<TableRef> refs)
            throws UnsupportedStatementException {
        WriteTargets targets = new WriteTargets(new LinkedHashMap<>(), new ArrayList<>());
        List<TableRef> outermost = refs.stream().filter(TableRef::outermost).toList();
        if (!outermost.isEmpty()) {
            switch (text.getVerb()) {
                case "INSERT" ->
                    targets.changes.put(
                            refs.get(0),
                            new WriteEffect(true, false, collectColumnNames(InsertStatement.onDuplicate(text))));
                case "REPLACE", "LOAD" ->
                    targets.changes.put(refs.get(0), new WriteEffect(true, text.hasKeyword("REPLACE"), Set.of()));
                case "UPDATE" -> targets.addUpdateTargets(text, tables, outermost);
                case "DELETE" -> targets.addDeleteTargets(text, tables, outermost);
                default -> {}
            }
        }
        return targets;
    }

    /** Whether a multi-table UPDATE sets a column that the catalog lacks, so that its table is uncertain. */
    boolean hasUnknownColumn(TableResolver tables) {
        return changes.size() > 1
                && assignments.stream()
                        .anyMatch(entry -> !tables.hasColumn(
                                entry.getValue().database(),
                                entry.getValue().name(),
                                entry.getKey().column()));
    }

    private static Set<String> collectColumnNames(List<Assignment> assignments) {
        return assignments.stream()
                .map(assignment -> assignment.column().toLowerCase(Locale.ROOT))
                .collect(Collectors.toSet());
    }

    private void addUpdateTargets(TokenizedStatement text, TableResolver tables, List<TableRef> refs)
            throws UnsupportedStatementException {
        int setIndex = text.findKeyword(0, Set.of("SET"), 0);
        List<Assignment> allAssignments = Assignment.parseList(
                text, setIndex + 1, text.findKeyword(setIndex, Set.of("WHERE", "ORDER", "LIMIT"), 0));
        for (TableRef ref : refs) {
            // An assignment that matches no table, such as one to a new column, may change any of them.
            List<Assignment> tableAssignments = allAssignments.stream()
                    .filter(assignment -> mayChange(assignment, ref, tables)
                            || refs.stream().noneMatch(other -> mayChange(assignment, other, tables)))
                    .toList();
            tableAssignments.forEach(assignment -> assignments.add(Map.entry(assignment, ref)));
            if (!tableAssignments.isEmpty()) {
                changes.put(ref, new WriteEffect(false, false, collectColumnNames(tableAssignments)));
            }
        }
    }

    private static boolean mayChange(Assignment assignment, TableRef ref, TableResolver tables) {
        String qualifier = assignment.qualifier();
        return qualifier != null
                ? tables.isSameName(qualifier, ref.getLabel())
                : tables.hasColumn(ref.database(), ref.name(), assignment.column())
                        || tables.getColumns(ref.database(), ref.name()).isEmpty();
    }

    private void addDeleteTargets(TokenizedStatement text, TableResolver tables, List<TableRef> refs) {
        int first = text.getVerbIndex() + 1;
        while (text.getToken(first).isAnyOf(DELETE_MODIFIERS)) {
            first++;
        }
        List<Span> listed = text.getToken(first).is("FROM")
                ? text.splitItems(first + 1, TableRef.findDeleteUsing(text))
                : text.splitItems(first, text.findKeyword(first, Set.of("FROM"), 0));
        List<String> labels = listed.stream()
                .map(item -> text.getToken(
                                item.to() - (text.getToken(item.to() - 1).is("*") ? 3 : 1))
                        .text())
                .toList();
        boolean allResolved = !labels.isEmpty()
                && labels.stream()
                        .allMatch(label -> refs.stream().anyMatch(ref -> tables.isSameName(label, ref.getLabel())));
        refs.stream()
                .filter(ref ->
                        !allResolved || labels.stream().anyMatch(label -> tables.isSameName(label, ref.getLabel())))
                .forEach(ref -> changes.put(ref, WriteEffect.DELETE));
    }
}
