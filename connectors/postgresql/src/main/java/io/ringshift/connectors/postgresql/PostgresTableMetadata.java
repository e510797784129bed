package io.ringshift.connectors.postgresql;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * Metadata of one table, read from the PostgreSQL catalog.
 *
 * @param durable whether it is a logged table, plain or partitioned, without inheritance children
 * @param writable whether the account may read and modify all its rows
 * @param sideEffects the triggers, foreign keys and rules that a write fires
 */
record PostgresTableMetadata(
        boolean durable,
        boolean writable,
        List<PostgresColumn> attributes,
        List<UniqueIndex> uniqueIndexes,
        List<WriteSideEffect> sideEffects) {
    private static final String TABLE_SQL = """
            SELECT c.oid::bigint, c.relpersistence = 'p' AND (c.relkind = 'p' OR c.relkind = 'r'
                    AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)),
                (SELECT bool_and(has_table_privilege(c.oid, p)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p)
                    AND NOT row_security_active(c.oid)
            FROM pg_class c WHERE c.oid = to_regclass(?)""";
    private static final String COLUMNS_SQL = """
            SELECT attname, format_type(atttypid, atttypmod), format_type(atttypid, -1), NOT attnotnull,
                attnotnull AND NOT atthasdef AND attidentity = '', attgenerated <> '', attidentity = 'a',
                COALESCE((SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation), TRUE),
                ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = atttypid), atthasdef OR attidentity <> ''
            FROM pg_attribute WHERE attrelid = ?::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum""";
    private static final String UNIQUE_INDEXES_SQL = """
            SELECT indisprimary, NOT indimmediate,
                ARRAY(SELECT pg_get_indexdef(indexrelid, n, FALSE) FROM generate_series(1, indnkeyatts) n ORDER BY n),
                ARRAY(SELECT attname::text FROM generate_series(1, indnkeyatts) n JOIN pg_attribute
                    ON attrelid = indrelid AND attnum = indkey[n - 1] AND attnotnull AND attgenerated = '' ORDER BY n),
                COALESCE(pg_get_expr(indpred, indrelid), 'TRUE'),
                COALESCE((to_jsonb(i) ->> 'indnullsnotdistinct')::boolean, FALSE)
            FROM pg_index i WHERE indrelid = ?::oid AND indisunique AND indisvalid ORDER BY indexrelid""";
    private static final String SIDE_EFFECTS_SQL = """
            WITH tree AS (SELECT ?::oid AS id UNION SELECT relid FROM pg_partition_tree(?::oid))
            SELECT CASE WHEN tgisinternal THEN 'foreign key ' || conname ELSE 'trigger ' || tgname END, tgenabled <> 'O'
            FROM pg_trigger JOIN tree ON tgrelid = id LEFT JOIN pg_constraint c ON c.oid = tgconstraint
            WHERE tgenabled <> 'D' AND (NOT tgisinternal OR contype = 'f') AND NOT starts_with(tgname, ?)
            UNION SELECT 'rule ' || rulename, ev_enabled <> 'O' FROM pg_rewrite JOIN tree ON ev_class = id
            WHERE ev_enabled <> 'D' ORDER BY 1""";

    /**
     * A unique index.
     *
     * @param parts its columns and expressions, as SQL
     * @param nonNullColumns the names of the parts that are non-generated NOT NULL columns
     * @param condition the partial-index predicate, or TRUE
     */
    record UniqueIndex(
            boolean primary,
            boolean deferrable,
            List<String> parts,
            List<String> nonNullColumns,
            String condition,
            boolean nullsNotDistinct) {}

    /**
     * A trigger, foreign key or rule. {@code firesOnReplica} is true if it also fires for sessions in the replica role.
     */
    record WriteSideEffect(String name, boolean firesOnReplica) {}

    static Optional<PostgresTableMetadata> read(PostgresConnection connection, String qualifiedName)
            throws SQLException {
        return connection
                .queryList(
                        TABLE_SQL,
                        table -> new PostgresTableMetadata(
                                table.getBoolean(2),
                                table.getBoolean(3),
                                connection.queryList(COLUMNS_SQL, PostgresTableMetadata::getColumn, table.getLong(1)),
                                connection.queryList(
                                        UNIQUE_INDEXES_SQL, PostgresTableMetadata::readUniqueIndex, table.getLong(1)),
                                connection.queryList(
                                        SIDE_EFFECTS_SQL,
                                        row -> new WriteSideEffect(row.getString(1), row.getBoolean(2)),
                                        table.getLong(1),
                                        table.getLong(1),
                                        ColumnDefaults.TRIGGER_PREFIX)),
                        qualifiedName)
                .stream()
                .findFirst();
    }

    private static PostgresColumn getColumn(ResultSet row) throws SQLException {
        return new PostgresColumn(
                row.getString(1),
                row.getString(2),
                row.getString(3),
                row.getBoolean(4),
                row.getBoolean(5),
                row.getBoolean(6),
                row.getBoolean(7),
                row.getBoolean(8),
                readStringArray(row, 9),
                row.getBoolean(10));
    }

    private static UniqueIndex readUniqueIndex(ResultSet row) throws SQLException {
        return new UniqueIndex(
                row.getBoolean(1),
                row.getBoolean(2),
                readStringArray(row, 3),
                readStringArray(row, 4),
                row.getString(5),
                row.getBoolean(6));
    }

    private static List<String> readStringArray(ResultSet row, int column) throws SQLException {
        return List.of((String[]) row.getArray(column).getArray());
    }

    /** Looks up {@code name} case-insensitively, as MySQL does, and prefers an exact match. */
    PostgresColumn getColumn(String name) {
        return attributes.stream()
                .filter(attribute -> attribute.name().equalsIgnoreCase(name))
                .min(Comparator.comparing(attribute -> !attribute.name().equals(name)))
                .orElseThrow();
    }

    /**
     * Returns the primary-key columns, else those of the NOT NULL unique index with the fewest columns; empty if
     * neither exists.
     */
    List<String> getKeyColumns() {
        return uniqueIndexes.stream()
                .filter(index -> index.nonNullColumns().size() == index.parts().size()
                        && index.condition().equals("TRUE"))
                .min(Comparator.comparing((UniqueIndex index) -> !index.primary())
                        .thenComparing(index -> index.parts().size()))
                .map(UniqueIndex::nonNullColumns)
                .orElse(List.of());
    }
}
