package io.ringshift.admin.schema;

import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Finds how an existing table differs from the expected definition, ignoring indexes and constraints that can be added.
 */
final class TableDefinitionDiff {
    private TableDefinitionDiff() {}

    static Optional<String> findDifference(ParsedCreateTable expected, ParsedCreateTable actual) {
        if (!actual.options().contains(" ENGINE=InnoDB")) {
            return Optional.of("its engine is not InnoDB");
        }
        return findColumnDifference(expected, actual)
                .or(() -> findMissingElement(expected, actual, TableElement.Kind.UNIQUE_KEY, TableElement.Kind.CHECK)
                        .map(sql -> "it lacks " + sql))
                .or(() -> findMissingElement(
                                actual,
                                expected,
                                TableElement.Kind.UNIQUE_KEY,
                                TableElement.Kind.CHECK,
                                TableElement.Kind.FOREIGN_KEY)
                        .map(sql -> "only it has " + sql));
    }

    private static Optional<String> findColumnDifference(ParsedCreateTable expected, ParsedCreateTable actual) {
        List<TableElement> expectedColumns = expected.getElements(TableElement.Kind.COLUMN);
        List<TableElement> actualColumns = actual.getElements(TableElement.Kind.COLUMN);
        for (int i = 0; i < expectedColumns.size(); i++) {
            TableElement column = expectedColumns.get(i);
            String name = column.getName();
            if (i == actualColumns.size()) {
                return Optional.of("it lacks the column " + name);
            }
            TableElement other = actualColumns.get(i);
            if (!column.toCanonicalSql().equals(other.toCanonicalSql())) {
                return Optional.of("its column " + (i + 1) + " is " + other.sql() + ", not " + column.sql());
            }
            String collation = actual.collations().get(name);
            if (!Objects.equals(expected.collations().get(name), collation)) {
                return Optional.of("its column " + name + " has the collation " + collation + ", not "
                        + expected.collations().get(name));
            }
        }
        return actualColumns.stream()
                .skip(expectedColumns.size())
                .findFirst()
                .map(extra -> "only it has the column " + extra.getName());
    }

    private static Optional<String> findMissingElement(
            ParsedCreateTable from, ParsedCreateTable in, TableElement.Kind... kinds) {
        return Stream.of(kinds)
                .flatMap(kind -> from.getElements(kind).stream())
                .filter(element -> !in.containsElement(element))
                .map(TableElement::sql)
                .findFirst();
    }
}
