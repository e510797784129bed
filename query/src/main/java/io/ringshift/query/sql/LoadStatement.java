package io.ringshift.query.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The parsed parts of {@code LOAD DATA LOCAL}.
 *
 * @param table the table with its partitions
 * @param charset that of the file; null for the database's
 * @param fields the index of the column or user variable that receives each field; empty for the table's visible columns
 */
public record LoadStatement(
        String fileName,
        boolean replaces,
        Span table,
        @Nullable String charset,
        Format format,
        long ignoredLineCount,
        List<Integer> fields,
        List<Assignment> assignments) {
    /** The delimiters of the file, with one character for each byte. */
    public record Format(String fieldEnd, String quote, String escape, String lineStart, String lineEnd) {}

    public static LoadStatement parse(BoundStatement statement, TableRef table) throws UnsupportedStatementException {
        return new Parser(statement).parse(table);
    }

    private static final class Parser {
        private final BoundStatement statement;
        private final TokenizedStatement text;
        private int index;

        Parser(BoundStatement statement) {
            this.statement = statement;
            this.text = statement.text();
        }

        LoadStatement parse(TableRef table) throws UnsupportedStatementException {
            if (!accept("LOAD", "DATA")
                    || !(accept("LOCAL") || accept("LOW_PRIORITY", "LOCAL") || accept("CONCURRENT", "LOCAL"))) {
                throw new UnsupportedStatementException("Only LOAD DATA LOCAL can load the sharded table "
                        + table.name() + ". Copy the file to the application's host, and add LOCAL.");
            }
            require(accept("INFILE") && statement.getValue(index) instanceof String);
            String fileName = statement.getValue(index++).toString();
            boolean replaces = !accept("IGNORE") && accept("REPLACE");
            require(accept("INTO", "TABLE") && index == table.getStartIndex());
            index = table.aliasIndex();
            String charset = accept("CHARACTER", "SET") || accept("CHARSET")
                    ? text.getToken(index++).text()
                    : null;
            Format format = parseFormat();
            long ignoredLineCount = 0;
            if (accept("IGNORE")) {
                require(statement.getValue(index) instanceof Number);
                ignoredLineCount = ((Number) statement.getValue(index++)).longValue();
                require(accept("LINES") || accept("ROWS"));
            }
            List<Integer> fields = List.of();
            if (text.getToken(index).is("(")) {
                int end = text.findClosingParenthesis(index);
                fields = text.splitItems(index + 1, end).stream()
                        .map(field -> field.to() - 1)
                        .toList();
                index = end + 1;
            }
            require(index == text.size() || accept("SET"));
            return new LoadStatement(
                    fileName,
                    replaces,
                    new Span(table.getStartIndex(), table.aliasIndex()),
                    charset,
                    format,
                    ignoredLineCount,
                    fields,
                    Assignment.parseList(text, index, text.size()));
        }

        private Format parseFormat() throws UnsupportedStatementException {
            Map<String, String> fields = accept("FIELDS") || accept("COLUMNS")
                    ? parseOptions(Set.of("TERMINATED", "ENCLOSED", "ESCAPED"))
                    : Map.of();
            Map<String, String> lines = accept("LINES") ? parseOptions(Set.of("STARTING", "TERMINATED")) : Map.of();
            Format format = new Format(
                    fields.getOrDefault("TERMINATED", "\t"),
                    fields.getOrDefault("ENCLOSED", ""),
                    fields.getOrDefault("ESCAPED", "\\"),
                    lines.getOrDefault("STARTING", ""),
                    lines.getOrDefault("TERMINATED", "\n"));
            if (format.fieldEnd().isEmpty()
                    || format.quote().length() > 1
                    || format.escape().length() > 1) {
                throw new UnsupportedStatementException(
                        "LOAD DATA into a sharded table needs a field terminator, and at most one byte each for ENCLOSED BY and ESCAPED BY. Convert the file to such a format.");
            }
            return format;
        }

        private Map<String, String> parseOptions(Set<String> keywords) throws UnsupportedStatementException {
            Map<String, String> options = new HashMap<>();
            while (accept("OPTIONALLY") || text.getToken(index).isAnyOf(keywords)) {
                String keyword = text.getToken(index++).word();
                require(keywords.contains(keyword) && accept("BY"));
                Object value = statement.getValue(index);
                require(value instanceof String || value instanceof byte[]);
                options.put(
                        keyword,
                        new String(
                                value instanceof byte[] bytes
                                        ? bytes
                                        : value.toString().getBytes(UTF_8),
                                ISO_8859_1));
                index++;
            }
            return options;
        }

        private boolean accept(String... keywords) {
            boolean matches = text.matchesKeywords(index, keywords);
            index += matches ? keywords.length : 0;
            return matches;
        }

        private void require(boolean isValid) throws UnsupportedStatementException {
            if (!isValid) {
                throw new UnsupportedStatementException(
                        "Cannot parse LOAD DATA near token " + (index + 1) + ". Check the statement's syntax.");
            }
        }
    }
}
