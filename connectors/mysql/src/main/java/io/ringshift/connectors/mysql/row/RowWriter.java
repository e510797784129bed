package io.ringshift.connectors.mysql.row;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowRejectedException;
import io.ringshift.replication.RowSource;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Writes rows to one table, inside the session's open transaction. Modifies only rows that match its ownership
 * condition, and treats any unexpected warning as an altered value. A duplicate in a unique key throws {@link RowRejectedException}, possibly
 * after other rows were stored.
 */
public final class RowWriter {
    private static final int MAX_STATEMENT_LENGTH = 1 << 20;
    private static final int DUPLICATE_ENTRY = 1062;
    private static final int DATA_TRUNCATED = 1265;
    private static final int OUT_OF_RANGE = 1690;
    private static final String NEW_ROW_ALIAS = "ringshift_new";

    private final AdminConnection session;
    private final RowCodec codec;
    private final RowKeySqlBuilder keys;
    private final Function<String, RuntimeException> alteredValueError;
    private final String quotedTable;
    private final String insertPrefix;
    private final String ownedRowCondition;
    private final List<String> variables = new ArrayList<>();

    /** The key of a conflicting row, and whether that row belongs to this writer's slots. */
    public record ConflictingRow(RowKey key, boolean isOwned) {}

    /**
     * @param ownedRowCondition the condition, on qualified columns, for the rows that may be replaced
     * @param alteredValueError creates the exception for a truncated or altered value from the server's warning
     */
    public RowWriter(
            AdminConnection session,
            RowCodec codec,
            RowKeySqlBuilder keys,
            String physicalName,
            String ownedRowCondition,
            Function<String, RuntimeException> alteredValueError) {
        this.session = session;
        this.codec = codec;
        this.keys = keys;
        this.alteredValueError = alteredValueError;
        this.quotedTable = SqlQuoting.quote(physicalName);
        this.insertPrefix = "INSERT INTO " + quotedTable + " ("
                + SqlQuoting.quoteAll(
                        codec.getColumns().stream().map(Column::name).toList()) + ") VALUES ";
        this.ownedRowCondition = ownedRowCondition;
    }

    /** Inserts new rows, with {@code LOAD DATA} if the server allows it, and returns the row count. */
    public long bulkInsert(RowSource rows) {
        if (session.queryLong("SELECT @@local_infile") == 0) {
            return insert(rows);
        }
        long insertedCount = 0;
        LoadDataInputStream stream;
        do {
            stream = new LoadDataInputStream(codec, rows);
            AdminConnection.WriteResult written = session.load(buildLoadDataSql(), stream);
            // LOAD DATA LOCAL skips duplicates and clamps values, whatever the sql_mode.
            requireUnaltered(
                    written.warningCount() - stream.getExpectedWarningCount(), stream.getRowCount() - written.rows());
            insertedCount += stream.getRowCount() + write(RowSource.of(stream.getDeferredRows()), "");
        } while (stream.isFull());
        return insertedCount;
    }

    /** Inserts new rows with {@code INSERT} statements, and returns the row count. */
    public long insert(RowSource rows) {
        return write(rows, "");
    }

    /** Adds rows or replaces those with the same key, and counts them. */
    public long upsert(RowSource rows) {
        return upsert(rows, Function.identity());
    }

    /** Upserts rows, but does not replace a row whose key is equal only under its collation. */
    public long upsertByBinaryKey(RowSource rows) {
        return upsert(rows, value -> "CAST(" + value + " AS BINARY)");
    }

    private long upsert(RowSource rows, Function<String, String> comparisonSql) {
        boolean hasAlias = session.getFlavor().hasRowAlias();
        Function<Column, String> newValueSql = column ->
                hasAlias ? NEW_ROW_ALIAS + "." + column.getQuotedName() : "VALUES(" + column.getQuotedName() + ")";
        // A plain upsert would overwrite any conflicting row: one with another key, through a second unique index, or
        // one that the shard serves. The sum overflows for those, which is an error in every sql_mode.
        String sameRow = keys.getColumns().stream()
                .map(column -> comparisonSql.apply(quotedTable + "." + column.getQuotedName()) + " = "
                        + comparisonSql.apply(newValueSql.apply(column)))
                .collect(Collectors.joining(" AND ", "(", " AND " + ownedRowCondition + ")"));
        return write(
                rows,
                (hasAlias ? " AS " + NEW_ROW_ALIAS : "") + " ON DUPLICATE KEY UPDATE "
                        + buildNoOpAssignment("~0 + (NOT " + sameRow + ")")
                        + codec.getColumns().stream()
                                .map(column -> ", " + column.getQuotedName() + " = " + newValueSql.apply(column))
                                .collect(Collectors.joining()));
    }

    /** Inserts {@code row}, or returns the row that conflicts with it. Only the server can identify that row. */
    public Optional<ConflictingRow> insertOrFindConflict(Row row) {
        session.update("SET @ringshift_obstacle = NULL");
        StringBuilder sql = new StringBuilder(insertPrefix);
        appendValues(sql, row);
        String captureKeySql = "LENGTH(@ringshift_obstacle := CONCAT(" + ownedRowCondition + ", "
                + keys.buildKeyTextSql(quotedTable) + "))";
        session.update(sql + " ON DUPLICATE KEY UPDATE " + buildNoOpAssignment(captureKeySql));
        return session.queryString("SELECT CONVERT(@ringshift_obstacle USING ascii)")
                .map(found -> new ConflictingRow(RowKey.parse(found.substring(1)), found.startsWith("1")));
    }

    /** An assignment that evaluates {@code expression} and changes nothing. An ENUM would pass through it as text. */
    private String buildNoOpAssignment(String expression) {
        Column column = Stream.concat(keys.getColumns().stream(), codec.getColumns().stream())
                .min(Comparator.comparing(each -> each.getTypeFamily() == ColumnTypeFamily.ORDINAL))
                .orElseThrow();
        String value = quotedTable + "." + column.getQuotedName();
        return column.getQuotedName() + " = IF(" + expression + ", " + value + ", " + value + ")";
    }

    private long write(RowSource rows, String sqlSuffix) {
        long count = 0;
        clearVariables();
        Row row = rows.next();
        while (row != null) {
            StringBuilder sql = new StringBuilder(insertPrefix);
            long expectedWarnings = 0;
            for (; row != null && sql.length() < MAX_STATEMENT_LENGTH && variables.isEmpty(); row = rows.next()) {
                appendValues(sql.length() > insertPrefix.length() ? sql.append(',') : sql, row);
                expectedWarnings += codec.countExpectedWarnings(row);
                count++;
            }
            try {
                requireUnaltered(session.write(sql.append(sqlSuffix).toString()).warningCount() - expectedWarnings, 0);
            } catch (MysqlException e) {
                throw e.is(ErrorCategory.DUPLICATE_KEY) || e.getSqlException().getErrorCode() == OUT_OF_RANGE
                        ? RowRejectedException.ofDuplicateKey()
                        : e;
            }
            clearVariables();
        }
        return count;
    }

    private void appendValues(StringBuilder sql, Row row) {
        List<Column> columns = codec.getColumns();
        for (int i = 0; i < columns.size(); i++) {
            String expression = row.getExpression(i);
            sql.append(i == 0 ? '(' : ',')
                    .append(expression != null ? expression : toLiteral(columns.get(i), row.getValue(i)));
        }
        sql.append(')');
    }

    private String toLiteral(Column column, byte @Nullable [] value) {
        ColumnTypeFamily kind = column.getTypeFamily();
        boolean unicode = kind == ColumnTypeFamily.JSON || kind == ColumnTypeFamily.UNICODE;
        if (value == null || (kind != ColumnTypeFamily.TEXT && kind != ColumnTypeFamily.BYTES && !unicode)) {
            return column.toLiteral(value);
        }
        String bytes = value.length > MAX_STATEMENT_LENGTH
                ? uploadToVariables(value)
                : needsNoEscaping(value)
                        ? "_binary'" + new String(value, US_ASCII) + "'"
                        : SqlQuoting.toHexLiteral(value);
        return unicode ? "CONVERT(" + bytes + " USING utf8mb4)" : bytes;
    }

    /** Uploads a large value in chunks to session variables, because in hex it could exceed max_allowed_packet. */
    private String uploadToVariables(byte[] value) {
        int first = variables.size();
        for (int from = 0; from < value.length; from += MAX_STATEMENT_LENGTH) {
            String variable = "@ringshift_value_" + variables.size();
            variables.add(variable);
            session.update("SET " + variable + " = "
                    + SqlQuoting.toHexLiteral(
                            Arrays.copyOfRange(value, from, Math.min(value.length, from + MAX_STATEMENT_LENGTH))));
        }
        return "CONCAT(" + String.join(", ", variables.subList(first, variables.size())) + ")";
    }

    private void clearVariables() {
        variables.forEach(variable -> session.update("SET " + variable + " = NULL"));
        variables.clear();
    }

    private static boolean needsNoEscaping(byte[] value) {
        for (byte each : value) {
            if (each < ' ' || each == '\'' || each == '\\') {
                return false;
            }
        }
        return true;
    }

    private String buildLoadDataSql() {
        List<String> fields = new ArrayList<>();
        List<String> conversions = new ArrayList<>();
        for (Column column : codec.getColumns()) {
            String variable = "@ringshift_field_" + fields.size();
            String conversion = column.buildLoadSql(variable);
            fields.add(conversion == null ? column.getQuotedName() : variable);
            if (conversion != null) {
                conversions.add(column.getQuotedName() + " = " + conversion);
            }
        }
        return "LOAD DATA LOCAL INFILE 'rows' INTO TABLE " + quotedTable + " CHARACTER SET binary ("
                + String.join(", ", fields) + ")"
                + (conversions.isEmpty() ? "" : " SET " + String.join(", ", conversions));
    }

    private void requireUnaltered(long warnings, long rowsSkipped) {
        if (warnings == 0 && rowsSkipped == 0) {
            return;
        }
        List<Map.Entry<Integer, String>> serverWarnings =
                session.queryList("SHOW WARNINGS", row -> Map.entry(row.getInt(2), row.getString(3)));
        Optional<String> cause = serverWarnings.stream()
                .filter(warning -> warning.getKey() != DUPLICATE_ENTRY && warning.getKey() != DATA_TRUNCATED)
                .map(Map.Entry::getValue)
                .findFirst();
        if (cause.isEmpty() && rowsSkipped > 0) {
            throw RowRejectedException.ofDuplicateKey();
        }
        throw alteredValueError.apply(cause.orElseGet(() -> serverWarnings.isEmpty()
                ? "no reason given"
                : serverWarnings.get(0).getValue()));
    }
}
