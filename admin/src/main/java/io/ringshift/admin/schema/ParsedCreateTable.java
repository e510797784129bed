package io.ringshift.admin.schema;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.mysql.StoredSql;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A table as SHOW CREATE TABLE prints it, in parts that can be sent back as UTF-8 without changing a value.
 *
 * @param options all that follows the elements, without the AUTO_INCREMENT counter
 * @param collations the collation of each column, which the elements leave out where it is the table's
 */
public record ParsedCreateTable(List<TableElement> elements, String options, Map<String, String> collations) {
    public static ParsedCreateTable read(AdminConnection session, String table) {
        String sql = StoredSql.decodeUtf8(
                session.queryFirst("SHOW CREATE TABLE " + SqlQuoting.quote(table), row -> row.getBytes(2))
                        .orElseThrow(),
                "");
        Map<String, String> collations = new HashMap<>();
        session.queryList(
                        "SELECT column_name, collation_name FROM information_schema.columns"
                                + " WHERE table_schema = DATABASE() AND table_name = ? AND collation_name IS NOT NULL",
                        row -> Map.entry(row.getString(1), row.getString(2).replace("utf8_", "utf8mb3_")),
                        table)
                .forEach(column -> collations.put(column.getKey(), column.getValue()));

        SqlTokens tokens = SqlTokens.of(sql);
        int open = tokens.indexOf("(");
        int close = tokens.findClosingParenthesis(open);
        List<TableElement> elements = new ArrayList<>();
        int separator = open;
        for (SqlTokens item : tokens.slice(open + 1, close).split(",")) {
            // The text between the separators includes the element's executable comments.
            int start = tokens.get(separator).end();
            separator += item.size() + 1;
            TableElement element = TableElement.of(
                    sql.substring(start, tokens.get(separator).start()).strip());
            elements.add(EnumValueReader.restoreLabels(session, table, element).withoutInheritedCollation());
        }
        String options =
                sql.substring(tokens.get(close).end()).replaceFirst("( ENGINE=\\w+)(?: AUTO_INCREMENT=\\d+)?", "$1");
        return new ParsedCreateTable(elements, options, collations);
    }

    public List<TableElement> getElements(TableElement.Kind kind) {
        return elements.stream().filter(element -> element.getKind() == kind).toList();
    }

    boolean containsElement(TableElement expected) {
        return getElements(expected.getKind()).stream()
                .anyMatch(element -> element.toCanonicalSql().equals(expected.toCanonicalSql()));
    }
}
