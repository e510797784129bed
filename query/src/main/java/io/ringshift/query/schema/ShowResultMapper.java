package io.ringshift.query.schema;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.query.plan.LogicalNames;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Rows;
import io.ringshift.query.sql.ShowStatement;
import io.ringshift.query.sql.TokenizedStatement;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.function.ToLongFunction;

/**
 * Gives the rows of a SHOW their logical names. A definition is edited as bytes, because its literals need not be valid
 * text. The server sends names as UTF-8.
 *
 * @param nextIds the lowest ID that no sequence has reserved, by logical table name; 0 if the server generates the IDs
 */
public record ShowResultMapper(TableResolver tables, ToLongFunction<String> nextIds) {
    private static final Set<ShowStatement.Kind> MAPPED_KINDS = EnumSet.of(
            ShowStatement.Kind.INDEXES,
            ShowStatement.Kind.CREATE_TABLE,
            ShowStatement.Kind.CREATE_VIEW,
            ShowStatement.Kind.CREATE_TRIGGER,
            ShowStatement.Kind.OPEN_TABLES,
            ShowStatement.Kind.ROUTINE_STATUS);
    private static final int TRIGGER_MODE_COLUMN = 1;
    private static final int TRIGGER_SQL_COLUMN = 2;

    public QueryResult toLogicalResult(ShowStatement show, TokenizedStatement text, QueryResult result) {
        if (!MAPPED_KINDS.contains(show.kind())
                || !tables.isHomeDatabase(show.findDatabase(text))
                || !(result.results().get(0).rows() instanceof Rows.Buffered rows)) {
            return result;
        }
        List<byte[][]> logicalRows = new ArrayList<>();
        for (byte[][] physicalRow : rows.values()) {
            byte[][] row = physicalRow.clone();
            boolean isVisible = true;
            switch (show.kind()) {
                case CREATE_TABLE, CREATE_VIEW -> mapTable(row);
                case CREATE_TRIGGER -> mapTrigger(row);
                case INDEXES -> row[0] = toLogicalTable(decodeName(row[0])).getBytes(UTF_8);
                default -> isVisible = mapListedObject(row, show.kind() == ShowStatement.Kind.OPEN_TABLES);
            }
            if (isVisible) {
                logicalRows.add(row);
            }
        }
        return QueryResult.of(new Rows.Computed(rows.columns(), logicalRows), result.warnings());
    }

    /** Maps a row that starts with a database and a name, and returns whether it is visible. */
    private boolean mapListedObject(byte[][] row, boolean isTable) {
        if (!tables.isHomeDatabase(decodeName(row[0]))) {
            return !tables.isShardDatabase(decodeName(row[0]));
        }
        String name = decodeName(row[1]);
        if (isTable) {
            row[1] = toLogicalTable(name).getBytes(UTF_8);
            return tables.getLogicalNames().toLogicalTable(name) != null;
        }
        return !LogicalNames.isInternal(name);
    }

    /** One of ringshift's own tables, which a statement has named, keeps its name. */
    private String toLogicalTable(String physical) {
        return Objects.requireNonNullElse(tables.getLogicalNames().toLogicalTable(physical), physical);
    }

    private void mapTable(byte[][] row) {
        LogicalNames names = tables.getLogicalNames();
        String physical = decodeName(row[0]);
        String sql = new String(row[1], ISO_8859_1);
        // The server prints strings in single quotes and with backslash escapes, whatever the session's mode is.
        SqlTokens tokens = SqlTokens.of(sql, "ANSI_QUOTES");
        boolean isView = !tokens.get(1).is("TABLE", "TEMPORARY");
        String logicalSql = replaceNames(
                isView ? sql : raiseAutoIncrement(sql, tokens, toLogicalTable(physical)), tokens, index -> {
                    String name = getName(tokens, index);
                    SqlToken previous = tokens.get(index - 1);
                    if (isView) {
                        return names.removeTableSuffix(name);
                    } else if (previous.is("TABLE", "REFERENCES")
                            && !tokens.get(index + 1).is(".")) {
                        return toLogicalTable(name);
                    }
                    return previous.is("CONSTRAINT") ? names.toLogicalObject(name, physical) : name;
                });
        row[0] = toLogicalTable(physical).getBytes(UTF_8);
        row[1] = logicalSql.getBytes(ISO_8859_1);
    }

    /** The home shard's counter is below the IDs on other shards. The edit follows all names that are replaced later. */
    private String raiseAutoIncrement(String sql, SqlTokens tokens, String table) {
        long nextId = nextIds.applyAsLong(table);
        int engine = tokens.findClosingParenthesis(tokens.indexOf("(")) + 1;
        while (engine < tokens.size() && !tokens.get(engine).is("ENGINE")) {
            engine++;
        }
        if (nextId <= 1 || engine == tokens.size()) {
            return sql;
        }
        boolean hasCounter = tokens.get(engine + 3).is("AUTO_INCREMENT");
        BigInteger counter = hasCounter ? new BigInteger(tokens.get(engine + 5).text()) : BigInteger.ZERO;
        return sql.substring(0, tokens.get(engine + 2).end()) + " AUTO_INCREMENT="
                + counter.max(BigInteger.valueOf(nextId))
                + sql.substring(tokens.get(engine + (hasCounter ? 5 : 2)).end());
    }

    private void mapTrigger(byte[][] row) {
        String sql = new String(row[TRIGGER_SQL_COLUMN], ISO_8859_1);
        SqlTokens tokens = SqlTokens.of(sql, decodeName(row[TRIGGER_MODE_COLUMN]));
        int tableIndex = tokens.indexOf("FOR", "EACH", "ROW") - 1;
        int nameIndex = tableIndex - (tokens.get(tableIndex - 1).is(".") ? 6 : 4);
        String table = getName(tokens, tableIndex);
        String logicalName = tables.getLogicalNames().toLogicalObject(decodeName(row[0]), table);
        row[0] = logicalName.getBytes(UTF_8);
        row[TRIGGER_SQL_COLUMN] = replaceNames(
                        sql,
                        tokens,
                        index -> index == nameIndex
                                ? logicalName
                                : index == tableIndex ? toLogicalTable(table) : getName(tokens, index))
                .getBytes(ISO_8859_1);
    }

    private static String replaceNames(String sql, SqlTokens tokens, IntFunction<String> newNames) {
        StringBuilder edited = new StringBuilder(sql);
        for (int i = tokens.size() - 1; i >= 0; i--) {
            SqlToken token = tokens.get(i);
            String name = token.isName() ? newNames.apply(i) : null;
            if (name != null && !name.equals(getName(tokens, i))) {
                String quote = sql.charAt(token.start()) == '"' ? "\"" : "`";
                String encoded = new String(name.getBytes(UTF_8), ISO_8859_1);
                edited.replace(token.start(), token.end(), quote + encoded.replace(quote, quote + quote) + quote);
            }
        }
        return edited.toString();
    }

    private static String getName(SqlTokens tokens, int index) {
        return decodeName(tokens.get(index).text().getBytes(ISO_8859_1));
    }

    private static String decodeName(byte[] name) {
        return new String(name, UTF_8);
    }
}
