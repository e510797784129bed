package io.ringshift.connectors.mysql.row;

import io.ringshift.mysql.Column;
import io.ringshift.mysql.TypedJsonCodec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Lists the types inside a JSON value on a server that lacks {@code JSON_TABLE}, in the form that {@link TypedJsonCodec} takes.
 * The server extracts each value separately, which takes quadratic time, so it does so only where the text is not enough.
 */
final class LegacyJsonTypes {
    /** The limit of the three digits that number a document's values. */
    private static final int MAX_VALUE_COUNT = 1000;

    /** Up to this size, a decimal keeps its type even if a double would have the same value and text. */
    private static final int SMALL_VALUE_COUNT = 100;

    private static final String TEXT_IS_EXACT = "text";
    private static final String TOO_LARGE = "too large";
    private static final String ELEMENTS = "$**[*]";
    private static final String MEMBERS = "$**.*";
    private static final String DIGITS = IntStream.range(0, 10)
            .mapToObj(digit -> "SELECT " + digit + " AS ringshift_n")
            .collect(Collectors.joining(" UNION ALL ", "(", ")"));

    private LegacyJsonTypes() {}

    /** @param json an SQL expression of type JSON */
    static String getTypesSql(String json) {
        String text = "CAST(" + json + " AS CHAR)";
        String reparsed = "CAST(" + text + " AS JSON)";
        String valueCount = getCountSql(json, ELEMENTS) + " + " + getCountSql(json, MEMBERS);
        return "CASE WHEN " + json + " IS NULL THEN NULL"
                + " WHEN " + json + " = " + reparsed + " AND CAST(" + json + " AS BINARY) = CAST(" + reparsed
                + " AS BINARY)"
                + " AND (" + text + " NOT REGEXP '[0-9][.][0-9]' OR " + valueCount + " > " + SMALL_VALUE_COUNT + ")"
                + " THEN '" + TEXT_IS_EXACT + "'"
                + " WHEN " + valueCount + " > " + MAX_VALUE_COUNT + " THEN '" + TOO_LARGE + "'"
                + " ELSE CONCAT(JSON_TYPE(" + json + "), ';', " + getListSql(json, ELEMENTS) + ", ';', "
                + getListSql(json, MEMBERS) + ") END";
    }

    private static String getCountSql(String json, String path) {
        return "IFNULL(JSON_LENGTH(JSON_EXTRACT(" + json + ", '" + path + "')), 0)";
    }

    private static String getListSql(String json, String path) {
        String hundreds = "ringshift_h.ringshift_n * 100";
        String tens = hundreds + " + ringshift_t.ringshift_n * 10";
        String index = tens + " + ringshift_u.ringshift_n";
        String belowCount = " < " + getCountSql(json, path);
        return "IFNULL((SELECT GROUP_CONCAT(JSON_TYPE(JSON_EXTRACT(JSON_EXTRACT(" + json + ", '" + path
                + "'), CONCAT('$[', " + index + ", ']'))) ORDER BY " + index + ") FROM " + DIGITS
                + " ringshift_h STRAIGHT_JOIN " + DIGITS + " ringshift_t STRAIGHT_JOIN " + DIGITS
                + " ringshift_u WHERE "
                + hundreds + belowCount + " AND " + tens + belowCount + " AND " + index + belowCount + "), '')";
    }

    /** As {@link TypedJsonCodec#buildExactSql}, for the {@code types} that {@link #getTypesSql} gave for a value of {@code column}. */
    static Optional<String> getExactSql(Column column, byte[] text, String types) {
        if (types.equals(TOO_LARGE)) {
            throw RingshiftException.failed(
                    ErrorCode.LIMIT_EXCEEDED,
                    "A document in the JSON column " + column.name() + " has more than "
                            + MAX_VALUE_COUNT
                            + " values, some of which (decimals, dates or blobs) would change if copied as text,"
                            + " and MySQL 5.7 cannot list their types. Upgrade the source, or accept the change: select CAST(CAST("
                            + column.getQuotedName() + " AS CHAR) AS JSON) AS " + column.getQuotedName()
                            + " in the job's file.");
        }
        return types.equals(TEXT_IS_EXACT) ? Optional.empty() : TypedJsonCodec.buildExactSql(text, types);
    }
}
