package io.ringshift.connectors.mysql.pipeline;

import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import io.ringshift.mysql.Column;
import io.ringshift.ring.VersionedJson;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;

/** The columns of a server's tables at one binlog position. The binlog itself has no column names. */
public record SchemaHistory(Map<String, List<Column>> tables) {
    private static final int FORMAT = 1;

    public SchemaHistory {
        tables = Collections.unmodifiableMap(new TreeMap<>(tables));
    }

    public SchemaHistory withTable(String table, List<Column> columns) {
        Map<String, List<Column>> next = new HashMap<>(tables);
        next.put(table, columns);
        return new SchemaHistory(next);
    }

    /** {@code newNames} maps a table's old name to its new name. */
    public SchemaHistory renameTables(Map<String, String> newNames) {
        Map<String, List<Column>> next = new HashMap<>();
        tables.forEach((table, columns) -> next.put(newNames.getOrDefault(table, table), columns));
        return new SchemaHistory(next);
    }

    public SchemaHistory withoutTable(String table) {
        return new SchemaHistory(Maps.filterKeys(tables, name -> !name.equals(table)));
    }

    /** Tables with the same columns share one entry. */
    public String toJson() {
        Map<List<List<String>>, List<String>> tablesByColumns = new LinkedHashMap<>();
        tables.forEach((table, columns) -> tablesByColumns
                .computeIfAbsent(Lists.transform(columns, SchemaHistory::formatColumn), key -> new ArrayList<>())
                .add(table));
        List<VersionedJson> shapes = new ArrayList<>();
        tablesByColumns.forEach((columns, names) -> shapes.add(new VersionedJson()
                .put("tables", names)
                .put("columns", Lists.transform(columns, column -> new VersionedJson().put("is", column)))));
        return VersionedJson.ofFormat(FORMAT).put("shapes", shapes).toJson();
    }

    private static List<String> formatColumn(Column column) {
        return List.of(column.name(), column.dataType(), column.columnType(), column.charset(), column.collation());
    }

    public static SchemaHistory fromJson(String json) {
        return VersionedJson.read("The columns of a sync job", json, FORMAT, history -> {
            Map<String, List<Column>> tables = new HashMap<>();
            for (VersionedJson entry : history.getList("shapes", Function.identity())) {
                List<Column> columns = entry.getList("columns", column -> parseColumn(column.getStringList("is")));
                entry.getStringList("tables").forEach(table -> tables.put(table, columns));
            }
            return new SchemaHistory(tables);
        });
    }

    private static Column parseColumn(List<String> fields) {
        return new Column(
                fields.get(0), fields.get(1), fields.get(2), true, fields.get(3), fields.get(4), 0, false, "", false);
    }
}
