package io.ringshift.connectors.postgresql;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.connectors.mysql.pipeline.SinkTable;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowRejectedException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A PostgreSQL target table. Statements bind any number of rows as one text array per column. */
final class PostgresTable implements SinkTable {
    private static final int KEYS_PER_PAGE = 5000;

    /** SQLStates for a unique violation, and for two keys in one statement that the server compares as equal. */
    private static final String DUPLICATE_SQL_STATES = "23505|21000";

    /** SQLStates for invalid data, a constraint violation, and a value too large for an index. */
    private static final String INVALID_VALUE_SQL_STATES = "2[23]...|54000";

    private final PostgresConnectionPool pool;
    private final PostgresFence token;
    private final String table;
    private final PostgresTableMetadata metadata;
    private final List<PostgresColumnBinding> bindings;
    private final List<PostgresColumnBinding> key;
    private final TableMapping mapping;
    private final String upsertSql;
    private final String hasKeySql;

    PostgresTable(
            PostgresConnectionPool pool,
            PostgresFence token,
            String table,
            PostgresTableMetadata metadata,
            TargetTablePlan tablePlan) {
        this.pool = pool;
        this.token = token;
        this.table = table;
        this.metadata = metadata;
        this.bindings = tablePlan.outputs().stream()
                .filter(output -> !metadata.getColumn(output.name()).generated())
                .map(output -> PostgresColumnBinding.of(tablePlan, output.type(), metadata.getColumn(output.name())))
                .toList();
        this.mapping = new TableMapping(
                tablePlan,
                bindings.stream().map(PostgresColumnBinding::from).toList(),
                metadata.getKeyColumns(),
                false);
        this.key = metadata.getKeyColumns().stream()
                .map(column -> bindings.get(mapping.indexOfColumn(column)))
                .toList();
        List<PostgresColumnBinding> nonKeyBindings =
                bindings.stream().filter(binding -> !key.contains(binding)).toList();
        this.upsertSql = "INSERT INTO " + table + " (" + joinColumnNames(bindings, "") + ") OVERRIDING SYSTEM VALUE "
                + buildUnnestSql(bindings)
                + " ON CONFLICT (" + joinColumnNames(key, "") + ") DO "
                + (nonKeyBindings.isEmpty()
                        ? "NOTHING"
                        : "UPDATE SET (" + joinColumnNames(nonKeyBindings, "") + ") = ROW("
                                + joinColumnNames(nonKeyBindings, "EXCLUDED.") + ")");
        this.hasKeySql = "(" + joinColumnNames(key, "t.") + ") IN (" + buildUnnestSql(key) + ")";
    }

    private static String joinSql(List<PostgresColumnBinding> bindings, Function<PostgresColumnBinding, String> sql) {
        return bindings.stream().map(sql).collect(Collectors.joining(", "));
    }

    private static String joinColumnNames(List<PostgresColumnBinding> bindings, String prefix) {
        return joinSql(bindings, binding -> prefix + binding.to().getQuotedName());
    }

    /** The query that turns {@link #encodeArrays} into rows. */
    private static String buildUnnestSql(List<PostgresColumnBinding> bindings) {
        String values = joinSql(bindings, binding -> {
            String name = binding.to().getQuotedName();
            return binding.buildCastSql("u." + name) + " AS " + name;
        });
        return "SELECT " + values + " FROM unnest(" + joinSql(bindings, binding -> "?::text[]") + ") AS u("
                + joinColumnNames(bindings, "") + ")";
    }

    private static <T> Object[] encodeArrays(
            List<PostgresColumnBinding> bindings, List<T> rows, BiFunction<T, Integer, byte @Nullable []> value) {
        Object[] arrays = new Object[bindings.size()];
        for (int i = 0; i < arrays.length; i++) {
            @Nullable String[] texts = new String[rows.size()];
            for (int row = 0; row < texts.length; row++) {
                byte[] text = bindings.get(i).encode(value.apply(rows.get(row), i));
                texts[row] = text == null ? null : new String(text, UTF_8);
            }
            arrays[i] = texts;
        }
        return arrays;
    }

    /** Skips keys that are invalid for the key's column types, because no stored row can match them. */
    private Object[] encodeArrays(Collection<RowKey> keys) {
        return encodeArrays(
                key,
                keys.stream()
                        .filter(each -> IntStream.range(0, key.size())
                                .allMatch(i -> key.get(i).codec().fits().test(each.getPart(i))))
                        .toList(),
                RowKey::getPart);
    }

    List<PostgresColumnBinding> getBindings() {
        return bindings;
    }

    boolean isKey(PostgresColumnBinding binding) {
        return key.contains(binding);
    }

    @Override
    public TableMapping getMapping() {
        return mapping;
    }

    @Override
    public boolean isEmpty() {
        return !pool.call(connection -> connection.queryBoolean("SELECT TRUE FROM " + table + " LIMIT 1"));
    }

    @Override
    public void insertRows(List<Row> rows) {
        CopyTextEncoder text = new CopyTextEncoder(bindings, rows);
        write(connection -> connection.copyIn(
                "COPY " + table + " (" + joinColumnNames(bindings, "") + ") FROM STDIN", text.open()));
    }

    @Override
    public void applyChanges(Collection<RowKey> deleted, List<Row> rows, Set<RowKey> relocatedKeys) {
        Object[] keys = encodeArrays(deleted);
        Object[] values = encodeArrays(bindings, rows, Row::getValue);
        write(connection -> {
            if (!deleted.isEmpty()) {
                connection.execute("DELETE FROM " + table + " AS t WHERE " + hasKeySql, keys);
            }
            if (!rows.isEmpty()) {
                connection.execute(upsertSql, values);
            }
        });
    }

    private void write(PostgresConnectionPool.Action work) {
        token.runFencedTransaction(connection -> {
            if (!metadata.sideEffects().isEmpty()) {
                connection.execute(PostgresDatabase.ACT_AS_REPLICA);
            }
            try {
                work.run(connection);
            } catch (SQLException e) {
                if (PostgresConnectionPool.getSqlState(e).matches(DUPLICATE_SQL_STATES)) {
                    throw RowRejectedException.ofDuplicateKey();
                }
                if (PostgresConnectionPool.getSqlState(e).matches(INVALID_VALUE_SQL_STATES)) {
                    throw RowRejectedException.ofInvalidValue(PostgresConnectionPool.getErrorMessage(e));
                }
                throw e;
            }
        });
    }

    @Override
    public List<Row> readRows(Collection<RowKey> keys) {
        return keys.isEmpty()
                ? List.of()
                : select(bindings, hasKeySql, row -> readRow(bindings, row), encodeArrays(keys));
    }

    @Override
    public List<RowKey> findExistingKeys(Collection<RowKey> keys) {
        return keys.isEmpty() ? List.of() : select(key, hasKeySql, this::readKey, encodeArrays(keys));
    }

    @Override
    public List<RowKey> findConflictingKeys(Row row) {
        // The server computes the row's entry in each index, because an index may contain expressions.
        String asRow = "(SELECT *"
                + metadata.attributes().stream()
                        .filter(column -> bindings.stream()
                                .noneMatch(binding -> binding.to().equals(column)))
                        .map(column -> ", NULL::" + column.baseType() + " AS " + column.getQuotedName())
                        .collect(Collectors.joining())
                + " FROM (" + buildUnnestSql(bindings) + ") AS given) AS n";
        Object[] values = encodeArrays(bindings, List.of(row), Row::getValue);
        return metadata.uniqueIndexes().stream()
                .flatMap(index -> {
                    String parts = String.join(", ", index.parts());
                    String entry = "(SELECT " + parts + " FROM " + asRow + " WHERE " + index.condition() + ")";
                    String conflictCondition = index.nullsNotDistinct()
                            ? "EXISTS (SELECT " + parts + " INTERSECT " + entry + ")"
                            : "(" + parts + ") = " + entry;
                    return select(key, index.condition() + " AND " + conflictCondition, this::readKey, values).stream();
                })
                .toList();
    }

    @Override
    public void forEachKey(Consumer<List<RowKey>> consumer) {
        String selectClause = "SELECT " + joinSql(key, PostgresColumnBinding::buildSelectSql) + ", "
                + joinSql(key, binding -> "t." + binding.to().getQuotedName() + "::text") + " FROM " + table + " AS t";
        String after = " WHERE (" + joinColumnNames(key, "t.") + ") > ("
                + joinSql(key, binding -> binding.buildCastSql("?::text")) + ")";
        String order = " ORDER BY " + joinColumnNames(key, "t.") + " LIMIT " + KEYS_PER_PAGE;
        List<String> last = new ArrayList<>();
        for (boolean hasMore = true; hasMore; ) {
            Object[] start = last.toArray();
            List<RowKey> page = pool.call(connection -> connection.queryList(
                    selectClause + (start.length == 0 ? "" : after) + order,
                    row -> {
                        last.clear();
                        for (int i = 1; i <= key.size(); i++) {
                            last.add(row.getString(key.size() + i));
                        }
                        return readKey(row);
                    },
                    start));
            hasMore = page.size() == KEYS_PER_PAGE;
            if (!page.isEmpty()) {
                consumer.accept(page);
            }
        }
    }

    private <T> List<T> select(
            List<PostgresColumnBinding> selectedBindings,
            String condition,
            PostgresConnection.RowReader<T> reader,
            Object[] parameters) {
        return pool.call(connection -> connection.queryList(
                "SELECT " + joinSql(selectedBindings, PostgresColumnBinding::buildSelectSql) + " FROM " + table
                        + " AS t WHERE " + condition,
                reader,
                parameters));
    }

    private static Row readRow(List<PostgresColumnBinding> selectedBindings, ResultSet result) throws SQLException {
        byte[][] values = new byte[selectedBindings.size()][];
        for (int i = 0; i < values.length; i++) {
            byte[] value = result.getBytes(i + 1);
            if (value != null) {
                values[i] = selectedBindings.get(i).codec().decode().apply(value);
            }
        }
        return new Row(values);
    }

    private RowKey readKey(ResultSet result) throws SQLException {
        Row row = readRow(key, result);
        for (int i = 0; i < key.size(); i++) {
            byte[] value = row.getValue(i);
            if (value != null && !key.get(i).isLiteral(value)) {
                throw RingshiftException.failed(
                        ErrorCode.VERIFICATION_FAILED,
                        pool.getLabel() + " has a row in " + mapping.getName() + " whose "
                                + key.get(i).to().name() + " is " + new String(value, UTF_8)
                                + ", which no row of the source can have. Delete it.");
            }
        }
        return mapping.toKeyFromKeyRow(row);
    }
}
