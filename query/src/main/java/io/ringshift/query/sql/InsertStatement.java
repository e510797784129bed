package io.ringshift.query.sql;

import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Parsed parts of an {@code INSERT} or {@code REPLACE} that has a value list or a {@code SET} list.
 *
 * @param columns the listed columns, or else the table's visible columns
 * @param listEnd the index of the parenthesis that ends the column list; negative if there is no list
 * @param rowAlias the name in {@code VALUES (…) AS name}
 * @param writesEveryRow whether each row is written if the statement succeeds, unlike with {@code IGNORE} or an upsert
 */
public record InsertStatement(
        TableRef table,
        List<String> columns,
        int listEnd,
        boolean setForm,
        List<Row> rows,
        @Nullable String rowAlias,
        List<Assignment> onDuplicate,
        boolean writesEveryRow) {
    /** A row with its parentheses, and its values. */
    public record Row(Span span, List<Span> values) {}

    /** Null if the rows come from a query. */
    public static @Nullable InsertStatement parse(TokenizedStatement text, TableRef table, List<String> visibleColumns)
            throws UnsupportedStatementException {
        int i = table.aliasIndex();
        List<String> columns = visibleColumns;
        int listEnd = -1;
        if (text.getToken(i).is("(")) {
            listEnd = text.findClosingParenthesis(i);
            columns = text.splitItems(i + 1, listEnd).stream()
                    .map(column -> text.getToken(column.to() - 1).text())
                    .toList();
            i = listEnd + 1;
        }
        int end = text.findKeyword(i, Set.of("AS", "ON"), 0);
        boolean setForm = text.getToken(i).is("SET");
        List<Row> rows = new ArrayList<>();
        if (setForm) {
            List<Assignment> assignments = Assignment.parseList(text, i + 1, end);
            columns = assignments.stream().map(Assignment::column).toList();
            rows.add(new Row(
                    new Span(i + 1, end),
                    assignments.stream().map(Assignment::value).toList()));
        } else if (text.getToken(i).is("VALUES") || text.getToken(i).is("VALUE")) {
            for (Span row : text.splitItems(i + 1, end)) {
                int open = text.getToken(row.from()).is("ROW") ? row.from() + 1 : row.from();
                if (!text.getToken(open).is("(") || text.findClosingParenthesis(open) != row.to() - 1) {
                    return null;
                }
                rows.add(new Row(row, text.splitItems(open + 1, row.to() - 1)));
            }
        }
        if (rows.isEmpty()) {
            return null;
        }
        // An empty column list is equivalent to no list, and empty rows assign no columns.
        if (rows.get(0).values().isEmpty()) {
            columns = List.of();
        } else if (columns.isEmpty()) {
            columns = visibleColumns;
        }
        String rowAlias = text.getToken(end).is("AS") && !text.getToken(end + 2).is("(")
                ? text.getToken(end + 1).text()
                : null;
        List<Assignment> onDuplicate = onDuplicate(text);
        boolean ignore = text.findKeyword(0, Set.of("IGNORE"), 0) < table.index();
        return new InsertStatement(
                table, columns, listEnd, setForm, rows, rowAlias, onDuplicate, !ignore && onDuplicate.isEmpty());
    }

    public static List<Assignment> onDuplicate(TokenizedStatement text) throws UnsupportedStatementException {
        int update = text.findKeyword(0, Set.of("UPDATE"), 0);
        while (update < text.size() && !text.getToken(update - 1).is("KEY")) {
            update = text.findKeyword(update + 1, Set.of("UPDATE"), 0);
        }
        return Assignment.parseList(text, update + 1, text.size());
    }

    /** Returns the index of {@code column} in each row's values, or -1. */
    public int indexOfColumn(String column) {
        for (int i = 0; i < columns.size(); i++) {
            if (columns.get(i).equalsIgnoreCase(column)) {
                return i;
            }
        }
        return -1;
    }

    public boolean rowsMatchColumns() {
        return rows.stream().allMatch(row -> row.values().size() == columns.size());
    }

    /** Whether an assignment gives a column the value that the row to be inserted has for it. */
    public boolean copiesNewValue(TokenizedStatement text, Assignment assignment) {
        return copiesNewValue(text, assignment, rowAlias);
    }

    public static boolean copiesNewValue(TokenizedStatement text, Assignment assignment, @Nullable String rowAlias) {
        int from = assignment.value().from();
        int length = assignment.value().to() - from;
        boolean function = length == 4 && text.matchesKeywords(from, "VALUES", "(");
        boolean aliased = length == 3
                && text.getToken(from).text().equals(rowAlias)
                && text.getToken(from + 1).is(".");
        return (function || aliased) && text.getToken(from + 2).matchesName(assignment.column());
    }
}
