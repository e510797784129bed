package io.ringshift.cluster.validation;

import io.ringshift.mysql.Column;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Determines which references to sharded tables in a trigger body are restricted to the shard key of the triggering
 * row. The analysis is conservative: a construct that it does not recognize proves nothing.
 */
final class TriggerKeyAnalysis {
    private static final String[] CLAUSE_ENDS =
            "; UNION EXCEPT INTERSECT GROUP HAVING WINDOW ORDER LIMIT INTO FOR LOCK DUPLICATE".split(" ");
    private static final String[] JOIN_KEYWORDS = "JOIN STRAIGHT_JOIN INNER CROSS LEFT RIGHT NATURAL".split(" ");
    private static final String[] AFTER_TABLE = "WHERE SET ON USING USE FORCE IGNORE FROM PARTITION".split(" ");

    private final SqlTokens tokens;
    private final String rowKeyColumn;
    private final List<Reference> references;
    /** In an expression, a local variable takes precedence over an unqualified column of the same name. */
    private final List<String> localVariables = new ArrayList<>();

    /** One occurrence of a sharded table in the body. */
    record Reference(TriggerBodyAnalyzer.ObjectReference name, TableRule rule, TableDefinition definition) {
        String getKeyColumn() {
            return rule.requireShardKey().column();
        }
    }

    /** The token indexes from {@code start}, inclusive, to {@code end}, exclusive. */
    record Range(int start, int end) {}

    /** A value that a statement stores in a column. */
    record Assignment(String column, Range value) {}

    TriggerKeyAnalysis(TriggerBodyAnalyzer body, String rowKeyColumn, List<Reference> references) {
        this.tokens = body.tokens;
        this.rowKeyColumn = rowKeyColumn;
        this.references = references;
        for (int i = 0; i < tokens.size(); i++) {
            if (at(i).is("DECLARE")) {
                do {
                    localVariables.add(at(++i).getIdentifier());
                } while (at(++i).is(","));
            }
        }
    }

    /** Whether every row that the reference reads or writes has the triggering row's shard key. */
    boolean isBound(Reference reference) {
        if (reference.name().accessType() == TriggerBodyAnalyzer.AccessType.INSERT) {
            List<List<Assignment>> rows = getInsertedRows(reference);
            return !rows.isEmpty()
                    && rows.stream()
                            .allMatch(row -> row.stream()
                                    .anyMatch(
                                            assignment -> assignment.column().equalsIgnoreCase(reference.getKeyColumn())
                                                    && isRowColumn(assignment.value(), rowKeyColumn)));
        }
        return isRestricted(reference, new HashSet<>());
    }

    /** Whether {@code range} is exactly {@code NEW.column} or {@code OLD.column}. */
    boolean isRowColumn(Range range, String column) {
        return range.end() - range.start() == 3
                && isRowQualifier(at(range.start()))
                && at(range.start() + 1).is(".")
                && at(range.start() + 2).getIdentifier().equalsIgnoreCase(column);
    }

    boolean isNull(Range range) {
        return range.end() - range.start() == 1 && at(range.start()).is("NULL");
    }

    /** Whether the insert can modify or replace an existing row. */
    boolean isUpsert(Reference reference) {
        return hasModifier(reference, "REPLACE") || !getUpdates(reference).isEmpty();
    }

    /** Whether {@code keyword} is the verb of the insert or one of its modifiers. */
    boolean hasModifier(Reference reference, String keyword) {
        return IntStream.iterate(
                        reference.name().tokenIndex() - 1,
                        i -> at(i).is(
                                        "INSERT",
                                        "REPLACE",
                                        "INTO",
                                        "IGNORE",
                                        "LOW_PRIORITY",
                                        "HIGH_PRIORITY",
                                        "DELAYED"),
                        i -> i - 1)
                .anyMatch(i -> at(i).is(keyword));
    }

    /** The assignments of an {@code UPDATE} or {@code ON DUPLICATE KEY UPDATE} that may apply to the reference. */
    List<Assignment> getUpdates(Reference reference) {
        boolean inserts = reference.name().accessType() == TriggerBodyAnalyzer.AccessType.INSERT;
        int start = findToken(getNameEnd(reference), i -> at(i).is(";", inserts ? "DUPLICATE" : "SET"));
        if (reference.name().accessType() == TriggerBodyAnalyzer.AccessType.READ
                || !at(start).is("DUPLICATE", "SET")) {
            return List.of();
        }
        int listStart = start + (inserts ? 3 : 1);
        return parseAssignments(
                new Range(listStart, findToken(listStart, i -> at(i).is(";", "WHERE", "ORDER", "LIMIT"))), reference);
    }

    /** The rows of an insert, or none if the values cannot be matched with columns. */
    List<List<Assignment>> getInsertedRows(Reference reference) {
        int index = getNameEnd(reference);
        List<String> columns =
                reference.definition().columns().stream().map(Column::name).toList();
        if (at(index).is("(")) {
            Range list = getParenthesized(index);
            columns = splitList(list).stream()
                    .map(column -> at(column.end() - 1).getIdentifier())
                    .toList();
            index = list.end() + 1;
        }
        Range source =
                new Range(index + 1, findToken(index, i -> at(i).is(";") || tokens.matchesAt(i, "ON", "DUPLICATE")));
        if (at(index).is("SET")) {
            return List.of(parseAssignments(truncate(source, i -> at(i).is("AS")), reference));
        }
        List<Range> rows = List.of();
        if (at(index).is("VALUES", "VALUE")) {
            rows = splitList(truncate(source, i -> at(i).is("AS"))).stream()
                    .map(row -> getParenthesized(row.start() + (at(row.start()).is("ROW") ? 1 : 0)))
                    .toList();
        } else if (at(index).is("SELECT")
                && truncate(source, i -> at(i).is("UNION", "ROLLUP")).equals(source)) {
            rows = List.of(truncate(source, i -> at(i).is("FROM", "WHERE")));
        }
        List<List<Assignment>> assignments = new ArrayList<>();
        for (Range row : rows) {
            List<Range> values = splitList(row);
            if (values.size() != columns.size()) {
                return List.of();
            }
            List<Assignment> rowAssignments = new ArrayList<>();
            for (int i = 0; i < values.size(); i++) {
                rowAssignments.add(new Assignment(columns.get(i), values.get(i)));
            }
            assignments.add(rowAssignments);
        }
        return assignments;
    }

    private List<Assignment> parseAssignments(Range list, Reference target) {
        List<Assignment> assignments = new ArrayList<>();
        for (Range item : splitList(list)) {
            int equals = findToken(item.start(), i -> at(i).is("=", ":="));
            int column = equals - 1;
            if (!at(column - 1).is(".")
                    || target.name().accessType() == TriggerBodyAnalyzer.AccessType.INSERT
                    || at(column - 2).getIdentifier().equalsIgnoreCase(getLabel(target))) {
                assignments.add(new Assignment(at(column).getIdentifier(), new Range(equals + 1, item.end())));
            }
        }
        return assignments;
    }

    /** Follows equalities from the reference's key column to the row's key, through other tables of its query. */
    private boolean isRestricted(Reference reference, Set<Reference> visited) {
        if (!visited.add(reference)) {
            return false;
        }
        int fromEnd = findFromClauseEnd(reference);
        Map<Range, Integer> conditions = new HashMap<>();
        if (at(fromEnd).is("WHERE")) {
            conditions.put(new Range(fromEnd + 1, findToken(fromEnd, this::endsClause)), fromEnd);
        }
        // An ON condition restricts the table that it joins, unless that is the preserved side of a RIGHT JOIN.
        int join = reference.name().tokenIndex() - 1;
        int on = findToken(getNameEnd(reference), i -> at(i).is("ON") || endsJoin(i));
        if (at(join).is("JOIN", "STRAIGHT_JOIN")
                && !at(at(join - 1).is("OUTER") ? join - 2 : join - 1).is("RIGHT")
                && at(on).is("ON")) {
            conditions.put(new Range(on + 1, findToken(on + 1, i -> at(i).is("ON") || endsJoin(i))), on);
        }
        return conditions.entrySet().stream()
                .anyMatch(condition -> splitConjuncts(condition.getKey()).stream()
                        .flatMap(conjunct -> getEqualOperands(conjunct, reference))
                        .anyMatch(operand -> isRowColumn(operand, rowKeyColumn)
                                || references.stream()
                                        .anyMatch(other ->
                                                other.name().accessType() != TriggerBodyAnalyzer.AccessType.INSERT
                                                        && other.name().tokenIndex() < condition.getValue()
                                                        && findFromClauseEnd(other) == fromEnd
                                                        && isKeyColumn(operand, other)
                                                        && isRestricted(other, visited))));
    }

    /** The operand that {@code conjunct} equates with the key column of {@code reference}, if any. */
    private Stream<Range> getEqualOperands(Range conjunct, Reference reference) {
        Range left = truncate(conjunct, i -> at(i).is("="));
        Range right = new Range(left.end() + 1, conjunct.end());
        return isKeyColumn(left, reference)
                ? Stream.of(right)
                : isKeyColumn(right, reference) ? Stream.of(left) : Stream.empty();
    }

    private boolean isKeyColumn(Range range, Reference reference) {
        SqlToken first = at(range.start());
        int length = range.end() - range.start();
        boolean resolvesToTable = length == 1
                ? localVariables.stream().noneMatch(first.getIdentifier()::equalsIgnoreCase)
                : length == 3
                        && at(range.start() + 1).is(".")
                        && !isRowQualifier(first)
                        && first.getIdentifier().equals(getLabel(reference));
        SqlToken column = at(range.end() - 1);
        return resolvesToTable && column.getIdentifier().equalsIgnoreCase(reference.getKeyColumn());
    }

    /** The operands of a conjunction, with parentheses removed. A disjunction has none. */
    private List<Range> splitConjuncts(Range condition) {
        if (at(condition.start()).is("(") && getParenthesized(condition.start()).end() == condition.end() - 1) {
            return at(condition.start() + 1).is("SELECT", "WITH")
                    ? List.of()
                    : splitConjuncts(getParenthesized(condition.start()));
        }
        // The AND of a CASE expression is not a conjunction of the condition.
        if (!truncate(condition, i -> at(i).is("OR", "XOR", "||", "|", ":=", "CASE"))
                .equals(condition)) {
            return List.of();
        }
        int openBetweenCount = 0;
        List<Range> operands = new ArrayList<>();
        int start = condition.start();
        for (int i = start; i < condition.end(); i = findToken(i + 1, j -> at(j).is("AND", "BETWEEN"))) {
            if (at(i).is("BETWEEN")) {
                openBetweenCount++;
            } else if (at(i).is("AND") && openBetweenCount > 0) {
                openBetweenCount--;
            } else if (at(i).is("AND")) {
                operands.addAll(splitConjuncts(new Range(start, i)));
                start = i + 1;
            } else if (at(i).is("(")) {
                i = getParenthesized(i).end();
            }
        }
        operands.addAll(
                start == condition.start() ? List.of(condition) : splitConjuncts(new Range(start, condition.end())));
        return operands;
    }

    private int findFromClauseEnd(Reference reference) {
        return findToken(getNameEnd(reference), i -> at(i).is("WHERE") || endsClause(i));
    }

    private boolean endsClause(int index) {
        return (at(index).is(CLAUSE_ENDS) || tokens.matchesAt(index, "ON", "DUPLICATE"))
                && !at(index - 1).is("INDEX", "KEY", "FOR");
    }

    private boolean endsJoin(int index) {
        return endsClause(index)
                || at(index).is(",", "WHERE", "SET", "USING", "JOIN", "STRAIGHT_JOIN")
                || (at(index).is(JOIN_KEYWORDS) && !at(index + 1).is("("));
    }

    private String getLabel(Reference reference) {
        int index = getNameEnd(reference);
        SqlToken next = at(index);
        if (next.is("AS")) {
            return at(index + 1).getIdentifier();
        }
        boolean isAlias = !next.is(AFTER_TABLE) && next.isName() && !endsJoin(index);
        return isAlias ? next.getIdentifier() : reference.name().name();
    }

    private static int getNameEnd(Reference reference) {
        return reference.name().tokenIndex() + (reference.name().database().isEmpty() ? 1 : 3);
    }

    private List<Range> splitList(Range list) {
        List<Range> items = new ArrayList<>();
        for (int start = list.start(); start < list.end(); ) {
            Range item = truncate(new Range(start, list.end()), i -> at(i).is(","));
            items.add(item);
            start = item.end() + 1;
        }
        return items;
    }

    private Range getParenthesized(int openIndex) {
        return new Range(openIndex + 1, findToken(openIndex + 1, i -> false));
    }

    private Range truncate(Range range, Predicate<Integer> isEnd) {
        return new Range(range.start(), Math.min(range.end(), findToken(range.start(), isEnd)));
    }

    /** The first match at the nesting depth of {@code start}; else the enclosing parenthesis or the end of the body. */
    private int findToken(int start, Predicate<Integer> matches) {
        for (int i = start; i < tokens.size(); i = at(i).is("(") ? tokens.findClosingParenthesis(i) + 1 : i + 1) {
            if (at(i).is(")") || matches.test(i)) {
                return i;
            }
        }
        return tokens.size();
    }

    private static boolean isRowQualifier(SqlToken token) {
        return token.getIdentifier().equalsIgnoreCase("NEW")
                || token.getIdentifier().equalsIgnoreCase("OLD");
    }

    private SqlToken at(int index) {
        return tokens.get(index);
    }
}
