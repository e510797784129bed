package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.ComparisonType;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.result.ColumnType;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.scatter.GatheredColumn;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.io.IOException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Collects the values of one column of a part, by which a later part is fetched. Few keys become a list of literals, which
 * routes a shard key. More become a JSON parameter, which needs no parsing. Keys that exceed the size limit, or that have no
 * exact literal, are dropped, and then restrict nothing.
 */
final class JoinKeys {
    /** The server's range optimizer holds this many within its default memory limit. */
    static final int MAX_LITERAL_COUNT = 10_000;

    private static final int MAX_LITERAL_CHARACTERS = 1 << 19;
    private static final SqlMode STRICT_DATES = SqlMode.parse("NO_ZERO_DATE,NO_ZERO_IN_DATE");

    private final PostProcessing.KeyFilter filter;
    private final ResultColumn field;
    private final ComparisonType type;
    private final long maxCharacterCount;
    private @Nullable Set<String> literals = new LinkedHashSet<>();
    private long literalCharacterCount;
    private @Nullable JsonTableBuffer document;

    JoinKeys(
            PostProcessing.KeyFilter filter,
            ResultColumn field,
            SchemaCatalog.ServerSettings server,
            long maxCharacterCount)
            throws IOException {
        SchemaCatalog.Column column = filter.edge().source().column();
        this.filter = filter;
        this.field = field;
        this.type = ComparisonType.of(column);
        this.maxCharacterCount = maxCharacterCount;
        // So many keys of a whole table are unlikely to exclude much.
        this.document = filter.isSourceRestricted()
                ? new JsonTableBuffer(
                        List.of(new GatheredColumn("join_key", column)), List.of(field), server, STRICT_DATES)
                : null;
    }

    void addRow(byte[][] row) throws IOException {
        byte[] value = row[filter.columnIndex()];
        if (isDropped() || (value == null && !filter.edge().isNullAware())) {
            return;
        }
        String literal = value == null ? null : toLiteral(value);
        if (literal == null) {
            drop();
        } else if (literals == null || literals.add(literal)) {
            literalCharacterCount += literal.length();
            if (literals != null
                    && (literals.size() > MAX_LITERAL_COUNT
                            || literalCharacterCount > Math.min(MAX_LITERAL_CHARACTERS, maxCharacterCount))) {
                literals = null;
            }
            addToDocument(value);
        }
    }

    private void addToDocument(byte[] value) throws IOException {
        try {
            if (document != null) {
                document.addRow(new byte[][] {value});
                document = document.getCharacterCount() > maxCharacterCount ? null : document;
            }
        } catch (UnsupportedStatementException lossyValue) {
            document = null;
        }
    }

    /** Returns null for a date that sql_mode may reject, and if the column's type has changed since the catalog was read. */
    private @Nullable String toLiteral(byte[] value) {
        return switch (type) {
            case EXACT_NUMBER -> field.getType().isNumber() ? new String(value, US_ASCII) : null;
            case TEXT -> field.isText() ? "_" + field.getCharsetName() + " " + SqlQuoting.toHexLiteral(value) : null;
            case BYTES -> field.isBytes() ? "_binary " + SqlQuoting.toHexLiteral(value) : null;
            case DATE -> {
                String date = new String(value, US_ASCII);
                boolean isDate = field.getType() == ColumnType.DATE || field.getType() == ColumnType.DATETIME;
                yield isDate && STRICT_DATES.allowDate(date).equals(STRICT_DATES) ? "'" + date + "'" : null;
            }
            case OTHER -> null;
        };
    }

    /** Returns the length of the JSON parameter, or 0 while the keys fit a list of literals. */
    long getParameterLength() {
        return literals != null || document == null ? 0 : document.getCharacterCount();
    }

    void drop() {
        literals = null;
        document = null;
    }

    boolean isDropped() {
        return literals == null && document == null;
    }

    /** Returns the condition on the later part; null if the keys were dropped. */
    @Nullable
    ShardStatement toCondition() throws IOException, UnsupportedStatementException {
        if (literals != null) {
            return literals.isEmpty()
                    ? ShardStatement.of("FALSE")
                    : filter.toCondition(ShardStatement.of(String.join(", ", literals)));
        }
        return document == null
                ? null
                : filter.toCondition(ShardStatement.fillTemplate(
                        "SELECT join_key FROM $0 AS _ringshift_keys", document.toDerivedTable()));
    }
}
