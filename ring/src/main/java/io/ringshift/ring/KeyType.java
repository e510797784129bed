package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import java.math.BigInteger;
import java.util.HexFormat;
import java.util.Locale;
import java.util.regex.Pattern;

/** How the value of a key column becomes key bytes, such that values that MySQL treats as equal share a slot. */
public enum KeyType {
    /** Decimal digits without padding. */
    INTEGER,
    /** The bytes as stored. */
    BINARY,
    /** Text under a binary collation: UTF-8 without trailing spaces. */
    TEXT,
    /** Text under any other collation: printable ASCII only, in lower case, without trailing spaces. */
    FOLDED_TEXT,
    /**
     * Any text under a {@link KeyCollation}: its primary weights, without those of trailing spaces. Only mirrors and
     * indexes have such a key.
     */
    COLLATED_TEXT,
    /** The value is the slot itself. Only the outbox's tables have such a key. */
    SLOT;

    private static final CharMatcher SPACE = CharMatcher.is(' ');
    private static final CharMatcher PRINTABLE_ASCII = CharMatcher.inRange(' ', '~');
    private static final Pattern WHOLE_NUMBER = Pattern.compile("[+-]?[0-9]{1,65}");
    private static final Pattern HEX = Pattern.compile("(?i)x'((?:[0-9a-f]{2})*+)'|0x((?:[0-9a-f]{2})++)");

    /** The slot of an {@link #INTEGER} key. */
    public static int slotOf(long key) {
        return SlotHash.of(Long.toString(key).getBytes(US_ASCII));
    }

    /**
     * The key bytes of a value in its written form. A binary key is written {@code x'00ff'} or {@code 0x00ff}; other
     * text stands for its UTF-8 bytes.
     *
     * @throws RingshiftException if the value cannot be a key of this type
     */
    public byte[] keyBytes(String value) {
        return switch (this) {
            case INTEGER, SLOT -> {
                if (!WHOLE_NUMBER.matcher(value).matches()) {
                    throw RingshiftException.usage(
                            ErrorCode.INVALID_ARGUMENT, "The key '" + value + "' is not an integer.");
                }
                yield new BigInteger(value).toString().getBytes(US_ASCII);
            }
            case BINARY -> {
                var hex = HEX.matcher(value);
                yield hex.matches()
                        ? HexFormat.of().parseHex(hex.group(hex.group(1) != null ? 1 : 2))
                        : value.getBytes(UTF_8);
            }
            case COLLATED_TEXT ->
                throw RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT,
                        "The slot of '" + value
                                + "' in a mirror table or lookup index depends on the column's collation. Specify a"
                                + " table that applications write.");
            case TEXT -> SPACE.trimTrailingFrom(value).getBytes(UTF_8);
            case FOLDED_TEXT -> {
                if (!PRINTABLE_ASCII.matchesAllOf(value)) {
                    throw RingshiftException.usage(
                            ErrorCode.INVALID_ARGUMENT,
                            "The key '" + value + "' is not printable ASCII. Its column's"
                                    + " collation can treat it as equal to other text, so it has no single slot."
                                    + " Give the key column a binary collation, such as utf8mb4_bin.");
                }
                yield SPACE.trimTrailingFrom(value).toLowerCase(Locale.ROOT).getBytes(US_ASCII);
            }
        };
    }

    /** The slot of a value in the form that {@link #keyBytes} takes. */
    public int slotOf(String value) {
        return this == SLOT ? Integer.parseInt(value) : SlotHash.of(keyBytes(value));
    }

    /** Infers the most likely type of {@code value}, for when no table specifies it. */
    public static KeyType guess(String value) {
        if (WHOLE_NUMBER.matcher(value).matches()) {
            return INTEGER;
        }
        if (HEX.matcher(value).matches()) {
            return BINARY;
        }
        return PRINTABLE_ASCII.matchesAllOf(value) ? FOLDED_TEXT : TEXT;
    }

    /** A MySQL expression for the slot of a column, which is given as quoted SQL. */
    public String buildSlotSql(String column) {
        return switch (this) {
            // Adding zero drops the padding of ZEROFILL.
            case INTEGER -> SlotHash.buildSql(column + " + 0");
            case BINARY -> SlotHash.buildSql(column);
            case TEXT -> SlotHash.buildSql("RTRIM(CONVERT(" + column + " USING utf8mb4))");
            // Through ASCII, because a Turkish collation lowers I to a dotless i.
            case FOLDED_TEXT -> SlotHash.buildSql("LOWER(RTRIM(CONVERT(" + column + " USING ascii)))");
            case COLLATED_TEXT -> SlotHash.buildSql(KeyCollation.toKeyBytesSql(column));
            case SLOT -> column;
        };
    }

    /** A MySQL expression that is equal for two keys exactly if their key bytes are, whatever their collations. */
    public String toComparableSql(String keySql) {
        return switch (this) {
            case INTEGER, BINARY, SLOT -> keySql;
            case COLLATED_TEXT -> KeyCollation.toKeyBytesSql(keySql);
            case TEXT -> "CONVERT(" + keySql + " USING utf8mb4) COLLATE utf8mb4_bin";
            case FOLDED_TEXT -> "CONVERT(" + keySql + " USING ascii) COLLATE ascii_general_ci";
        };
    }

    /** A MySQL condition that holds where a column's value has no slot. */
    public String buildSlotlessSql(String column) {
        return this == FOLDED_TEXT
                ? "(" + column + " IS NULL OR CONVERT(" + column
                        + " USING utf8mb4) COLLATE utf8mb4_bin REGEXP _utf8mb4'[^ -~]')"
                : column + " IS NULL";
    }
}
