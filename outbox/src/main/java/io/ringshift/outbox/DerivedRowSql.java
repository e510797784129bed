package io.ringshift.outbox;

import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.mysql.TypedJsonCodec;
import io.ringshift.ring.TableRule;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Collection;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The SQL that reads a table's rows from its source and writes them unchanged, under any settings of the session. */
final class DerivedRowSql {
    private static final String SESSION_HINTS = " /*+ SET_VAR(time_zone = '+00:00') SET_VAR(foreign_key_checks = OFF)"
            + " SET_VAR(sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES') SET_VAR(sql_safe_updates = OFF)"
            + " SET_VAR(sql_auto_is_null = OFF) SET_VAR(group_concat_max_len = 4294967295) SET_VAR(range_optimizer_max_mem_size = 0) */ ";
    /**
     * The error value of an ENUM, which only a non-strict SQL mode stores, with one warning. No other literal contains
     * a comment.
     */
    private static final String ENUM_ERROR_LITERAL = "0/**/";

    /** The warning for a literal in an old character set. */
    private static final int DEPRECATION_WARNING_CODE = 1287;

    private static final int MAX_STATEMENT_LENGTH = 1 << 20;
    /** The columns of a mirror or an index cannot change within an epoch. Those of a broadcast table are read each time. */
    private static final Cache<List<Object>, DerivedRowSql> CACHE =
            CacheBuilder.newBuilder().maximumSize(1000).build();

    final TableRule rule;
    final RowKeySqlBuilder keys;
    private final List<Column> columns;

    private DerivedRowSql(TableRule rule, TableDefinition definition) {
        this.rule = rule;
        this.keys = new RowKeySqlBuilder(definition);
        this.columns = rule.isSharded()
                ? rule.requireDerivedTableSpec().columns().stream()
                        .map(definition::getColumn)
                        .toList()
                : definition.getWritableColumns();
    }

    /** {@code context} has the table; for a broadcast one, it is on home. */
    static DerivedRowSql of(OutboxSqlExecutor.ShardContext context, TableRule rule) {
        List<Object> cacheKey =
                List.of(context.topology().getClusterId(), context.topology().getEpoch(), rule);
        DerivedRowSql rows = CACHE.getIfPresent(cacheKey);
        if (rows == null) {
            rows = new DerivedRowSql(
                    rule,
                    DatabaseSchema.readTable(
                            context.session(), context.getShard().getPhysicalName(rule.name())));
            if (rule.isSharded()) {
                CACHE.put(cacheKey, rows);
            }
        }
        return rows;
    }

    static DerivedRowSql of(OutboxSqlExecutor.ShardContext context, String table) {
        return of(context, context.topology().getTable(table));
    }

    /** Reads the source rows of {@code changes} from their shards, with the SQL that {@code sqlProvider} returns. */
    static Map<RowKey, String> readSource(
            OutboxSqlExecutor executor,
            Function<OutboxSqlExecutor.ShardContext, DerivedRowSql> sqlProvider,
            List<DerivedRowChange> changes,
            String lockClause) {
        Map<RowKey, String> sourceRows = new LinkedHashMap<>();
        executor.runGroupedByShard(changes, DerivedRowChange::slot, false, (context, shardChanges) -> {
            DerivedRowSql sql = sqlProvider.apply(context);
            String source = sql.rule.requireDerivedTableSpec().source();
            sourceRows.putAll(sql.readRows(context, source, shardChanges, lockClause));
        });
        return sourceRows;
    }

    /**
     * The rows that {@code table} has with the keys of {@code changes}, each as a list of literals. {@code lockClause}
     * is empty, or a locking clause.
     */
    Map<RowKey, String> readRows(
            OutboxSqlExecutor.ShardContext context, String table, List<DerivedRowChange> changes, String lockClause) {
        String select = Stream.concat(keys.getColumns().stream(), columns.stream())
                .map(DerivedRowSql::buildSelectSql)
                .collect(Collectors.joining(", "));
        Map<RowKey, String> rows = new LinkedHashMap<>();
        for (String condition : keys.buildMatchSql(DerivedRowChange.getDistinctKeys(changes))) {
            String sql = "SELECT" + SESSION_HINTS + select + " FROM " + context.getQuotedTableName(table) + " WHERE "
                    + condition + " LIMIT " + Integer.MAX_VALUE + lockClause;
            rows.putAll(context.session().queryMap(sql, keys::read, this::formatLiterals));
        }
        return rows;
    }

    /** Text is read as bytes, which no connection recodes. */
    static String buildSelectSql(Column column) {
        String bytes = "CAST(" + column.getQuotedName() + " AS BINARY)";
        return switch (column.getTypeFamily()) {
            case TEXT -> bytes;
            case JSON -> bytes + ", " + TypedJsonCodec.buildTypesSql(column.getQuotedName());
            default -> column.buildSelectSql();
        };
    }

    private String formatLiterals(ResultSet row) throws SQLException {
        StringJoiner literals = new StringJoiner(",", "(", ")");
        int columnIndex = keys.getColumns().size();
        for (Column column : columns) {
            byte[] value = row.getBytes(++columnIndex);
            String types = column.getTypeFamily() == ColumnTypeFamily.JSON ? row.getString(++columnIndex) : null;
            literals.add(
                    column.warnsWhenStored(value)
                            ? ENUM_ERROR_LITERAL
                            : value == null || types == null
                                    ? column.toLiteral(value)
                                    : TypedJsonCodec.buildExactSql(value, types)
                                            .orElseGet(() -> column.toLiteral(value)));
        }
        return literals.toString();
    }

    void deleteRows(OutboxSqlExecutor.ShardContext context, Collection<RowKey> deletedKeys) {
        String table = context.getQuotedTableName(rule.name());
        keys.buildMatchSql(deletedKeys)
                .forEach(condition -> context.session()
                        .update("DELETE" + SESSION_HINTS + table + " FROM " + table + " " + keys.buildIndexHint()
                                + " WHERE " + condition));
    }

    /**
     * Upserts {@code rows}. An existing row that conflicts on another unique key differs from its source, so a message
     * for it is still pending.
     */
    void upsertRows(OutboxSqlExecutor.ShardContext context, Collection<String> rows) {
        String into = SESSION_HINTS + "INTO " + context.getQuotedTableName(rule.name()) + " ("
                + SqlQuoting.quoteAll(columns.stream().map(Column::name).toList()) + ") VALUES ";
        String onDuplicateClause = !rule.isSharded()
                ? ""
                : columns.stream()
                        .map(column -> column.getQuotedName() + " = ringshift_new." + column.getQuotedName())
                        .collect(Collectors.joining(", ", " AS ringshift_new ON DUPLICATE KEY UPDATE ", ""));
        Iterator<String> iterator =
                rows.stream().filter(row -> !row.contains(ENUM_ERROR_LITERAL)).iterator();
        while (iterator.hasNext()) {
            StringBuilder sql = new StringBuilder(rule.isSharded() ? "INSERT" : "REPLACE")
                    .append(into)
                    .append(iterator.next());
            while (iterator.hasNext() && sql.length() < MAX_STATEMENT_LENGTH) {
                sql.append(',').append(iterator.next());
            }
            context.session().update(sql.append(onDuplicateClause).toString());
        }
        rows.stream()
                .filter(row -> row.contains(ENUM_ERROR_LITERAL))
                .forEach(row -> upsertNonStrict(context.session(), into, row));
    }

    /** One row at a time, since the server lists only so many warnings. */
    private void upsertNonStrict(AdminConnection session, String into, String row) {
        session.update("REPLACE" + into.replace("STRICT_ALL_TABLES,", "") + row);
        long warnings = session.queryList("SHOW WARNINGS", warning -> warning.getInt(2)).stream()
                .filter(code -> code != DEPRECATION_WARNING_CODE)
                .count();
        if (warnings != row.split(Pattern.quote(ENUM_ERROR_LITERAL), -1).length - 1) {
            throw new MysqlException(
                    session.getServerLabel(),
                    new SQLException("A value does not fit its column in " + rule.name(), "22000"));
        }
    }
}
