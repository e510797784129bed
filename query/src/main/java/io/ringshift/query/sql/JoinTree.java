package io.ringshift.query.sql;

import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The table references of one query block, grouped as MySQL groups them. */
public sealed interface JoinTree {
    /**
     * Parses the table references in {@code span}.
     *
     * @param tablesByStart the statement's table references, by the index of their first token
     * @throws UnsupportedStatementException if {@code span} is not a list of table references
     */
    static JoinTree parse(TokenizedStatement text, Span span, Map<Integer, TableRef> tablesByStart)
            throws UnsupportedStatementException {
        return new JoinParser(text, tablesByStart).parseList(span);
    }

    /**
     * One table reference.
     *
     * @param table null for a derived table or a table function
     * @param query the query of a derived table, without its parentheses; otherwise empty
     * @param columnNames the column list after a derived table's alias, if it has one
     */
    record Leaf(@Nullable TableRef table, String label, Span query, List<String> columnNames) implements JoinTree {
        public Leaf(@Nullable TableRef table, String label) {
            this(table, label, new Span(0, 0), List.of());
        }
    }

    /** Table references in parentheses. */
    record Nested(JoinTree inner) implements JoinTree {}

    /** {@code condition} is empty without an ON clause. */
    record Join(
            JoinType type, boolean natural, JoinTree left, JoinTree right, Span condition, List<String> usingColumns)
            implements JoinTree {}

    enum JoinType {
        COMMA,
        INNER,
        LEFT,
        RIGHT
    }
}
