package io.ringshift.mysql;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** The base tables of one database, and the foreign keys that lead from or to them. */
public record DatabaseSchema(Map<String, TableDefinition> tables, List<ForeignKey> foreignKeys) {
    private static final String NEXT_AUTO_INCREMENT = "LEAST(IFNULL(auto_increment, 0), " + Long.MAX_VALUE + ")";

    public Optional<TableDefinition> find(String table) {
        return Optional.ofNullable(tables.get(table));
    }

    public TableDefinition getTable(String table) {
        return Objects.requireNonNull(tables.get(table), table);
    }

    /** Reads the session's database in four queries, however many tables it has. */
    public static DatabaseSchema read(AdminConnection session) {
        return new DatabaseSchema(readTables(session, ""), readForeignKeys(session));
    }

    public static TableDefinition readTable(AdminConnection session, String table) {
        return readTables(session, " AND table_name = " + SqlQuoting.toStringLiteral(table)).values().stream()
                .findFirst()
                .orElseThrow(() -> new MysqlException(
                        session.getServerLabel(), new SQLException("There is no table " + table, "42S02", 1146)));
    }

    private static Map<String, TableDefinition> readTables(AdminConnection session, String tableFilter) {
        Map<String, List<Column>> columns = queryGroupedByTable(
                session,
                "SELECT table_name, column_name, data_type, column_type, is_nullable, character_set_name,"
                        + " collation_name, character_maximum_length, extra, generation_expression"
                        + " FROM information_schema.columns WHERE table_schema = DATABASE()" + tableFilter
                        + " ORDER BY ordinal_position",
                DatabaseSchema::readColumn);
        Map<String, List<Index>> indexParts = queryGroupedByTable(
                session,
                "SELECT table_name, index_name, non_unique, column_name, sub_part, collation"
                        + " FROM information_schema.statistics WHERE table_schema = DATABASE()" + tableFilter
                        + " ORDER BY seq_in_index",
                row -> new Index(
                        row.getString(2),
                        !row.getBoolean(3),
                        List.of(new Index.Part(
                                getStringOrEmpty(row, 4),
                                row.getInt(5),
                                getStringOrEmpty(row, 6).equals("D")))));
        return session.queryMap(
                "SELECT table_name, engine, table_rows, data_length, " + NEXT_AUTO_INCREMENT
                        + " FROM information_schema.tables"
                        + " WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'" + tableFilter
                        + " ORDER BY 1",
                row -> row.getString(1),
                row -> new TableDefinition(
                        row.getString(1),
                        getStringOrEmpty(row, 2),
                        columns.getOrDefault(row.getString(1), List.of()),
                        mergeIndexParts(indexParts.getOrDefault(row.getString(1), List.of())),
                        row.getLong(3),
                        row.getLong(4),
                        row.getLong(5)));
    }

    /** {@link TableDefinition#nextAutoIncrement} of some tables, in one query. */
    public static Map<String, Long> readNextAutoIncrements(AdminConnection session, List<String> tables) {
        if (tables.isEmpty()) {
            return Map.of();
        }
        return session.queryMap(
                "SELECT table_name, " + NEXT_AUTO_INCREMENT + " FROM information_schema.tables"
                        + " WHERE table_schema = DATABASE() AND table_name IN (?"
                        + ",?".repeat(tables.size() - 1) + ")",
                row -> row.getString(1),
                row -> row.getLong(2),
                tables.toArray());
    }

    private static Column readColumn(ResultSet row) throws SQLException {
        return new Column(
                row.getString(2),
                row.getString(3),
                row.getString(4),
                row.getString(5).equals("YES"),
                getStringOrEmpty(row, 6),
                getStringOrEmpty(row, 7),
                row.getLong(8),
                getStringOrEmpty(row, 9).contains("auto_increment"),
                getStringOrEmpty(row, 10),
                getStringOrEmpty(row, 9).contains("VIRTUAL GENERATED"));
    }

    private static List<Index> mergeIndexParts(List<Index> singleParts) {
        Map<String, Index> indexes = new LinkedHashMap<>();
        for (Index part : singleParts) {
            indexes.merge(
                    part.name(), part, (a, b) -> new Index(a.name(), a.unique(), concatLists(a.parts(), b.parts())));
        }
        return List.copyOf(indexes.values());
    }

    private static List<ForeignKey> readForeignKeys(AdminConnection session) {
        Map<List<String>, ForeignKey> keys = new LinkedHashMap<>();
        List<ForeignKey> singleColumns = session.queryList(
                "SELECT k.constraint_name,"
                        + " IF(k.table_schema = DATABASE(), k.table_name, CONCAT(k.table_schema, '.', k.table_name)),"
                        + " k.column_name, IF(k.referenced_table_schema = DATABASE(), k.referenced_table_name,"
                        + " CONCAT(k.referenced_table_schema, '.', k.referenced_table_name)), k.referenced_column_name,"
                        + " r.delete_rule NOT IN ('RESTRICT', 'NO ACTION'), r.update_rule NOT IN ('RESTRICT', 'NO ACTION'),"
                        + " 'SET NULL' IN (r.delete_rule, r.update_rule)"
                        + " FROM information_schema.key_column_usage k JOIN information_schema.referential_constraints r"
                        + " ON r.constraint_schema = k.constraint_schema AND r.constraint_name = k.constraint_name"
                        + " AND r.table_name = k.table_name WHERE k.referenced_table_name IS NOT NULL"
                        + " AND DATABASE() IN (k.table_schema, k.referenced_table_schema)"
                        + " AND DATABASE() IN (r.constraint_schema, r.unique_constraint_schema)"
                        + " ORDER BY k.ordinal_position, k.constraint_name",
                row -> new ForeignKey(
                        row.getString(1),
                        row.getString(2),
                        List.of(row.getString(3)),
                        row.getString(4),
                        List.of(row.getString(5)),
                        row.getBoolean(6),
                        row.getBoolean(7),
                        row.getBoolean(8)));
        for (ForeignKey part : singleColumns) {
            keys.merge(
                    List.of(part.child(), part.name()),
                    part,
                    (a, b) -> new ForeignKey(
                            a.name(),
                            a.child(),
                            concatLists(a.columns(), b.columns()),
                            a.parent(),
                            concatLists(a.parentColumns(), b.parentColumns()),
                            a.cascadesDelete(),
                            a.cascadesUpdate(),
                            a.setsNull()));
        }
        return List.copyOf(keys.values());
    }

    /** Runs a query whose first column is a table's name. */
    private static <T> Map<String, List<T>> queryGroupedByTable(
            AdminConnection session, String sql, AdminConnection.RowReader<T> reader) {
        Map<String, List<T>> groups = new LinkedHashMap<>();
        session.queryList(sql, row -> Map.entry(row.getString(1), reader.read(row)))
                .forEach(entry -> groups.computeIfAbsent(entry.getKey(), table -> new ArrayList<>())
                        .add(entry.getValue()));
        return groups;
    }

    private static <T> List<T> concatLists(List<T> first, List<T> second) {
        List<T> all = new ArrayList<>(first);
        all.addAll(second);
        return all;
    }

    private static String getStringOrEmpty(ResultSet row, int column) throws SQLException {
        return Objects.requireNonNullElse(row.getString(column), "");
    }
}
