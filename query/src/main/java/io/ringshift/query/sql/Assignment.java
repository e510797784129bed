package io.ringshift.query.sql;

import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One {@code column = value} of a {@code SET} or {@code ON DUPLICATE KEY UPDATE} list. */
public record Assignment(@Nullable String qualifier, String column, Span value) {
    public static List<Assignment> parseList(TokenizedStatement text, int from, int to)
            throws UnsupportedStatementException {
        List<Assignment> assignments = new ArrayList<>();
        for (Span item : text.splitItems(from, to)) {
            int name = item.from();
            while (text.getToken(name + 1).is(".")) {
                name += 2;
            }
            if (!text.getToken(name).isName()
                    || !(text.getToken(name + 1).is("=")
                            || text.getToken(name + 1).is(":="))) {
                throw new UnsupportedStatementException(
                        "Cannot parse the statement's assignments. Write each as column = value.");
            }
            String qualifier = name > item.from() ? text.getToken(name - 2).text() : null;
            assignments.add(new Assignment(qualifier, text.getToken(name).text(), new Span(name + 2, item.to())));
        }
        return assignments;
    }

    public boolean assignsColumn(String name) {
        return column.equalsIgnoreCase(name);
    }

    /** Returns whether the assignment has the form {@code column = column}. */
    public boolean isSelfAssignment(TokenizedStatement text) {
        int last = value.to() - 1;
        boolean sameTable = qualifier == null
                ? value.isSingle()
                : value.to() - value.from() == 3
                        && text.getToken(last - 1).is(".")
                        && text.getToken(value.from()).text().equals(qualifier);
        return sameTable && text.getToken(last).matchesName(column);
    }
}
