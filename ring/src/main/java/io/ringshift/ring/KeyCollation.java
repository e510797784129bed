package io.ringshift.ring;

import com.google.common.base.CharMatcher;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/**
 * The collation of a {@link KeyType#COLLATED_TEXT} key.
 *
 * @param name as MySQL names it, such as {@code utf8mb4_0900_ai_ci}
 * @param asciiWeights the primary weights of the printable ASCII characters in code point order, in hexadecimal and of
 *     equal width; empty if a string's weights are not the concatenation of its characters' weights
 */
public record KeyCollation(String name, String asciiWeights) {
    public static final char FIRST_PRINTABLE = ' ';
    public static final char LAST_PRINTABLE = '~';

    private static final CharMatcher PRINTABLE = CharMatcher.inRange(FIRST_PRINTABLE, LAST_PRINTABLE);

    /** The key bytes of {@code text}, or null if only a server can compute them. */
    public byte @Nullable [] findKeyBytes(String text) {
        // Under a collation with several levels, the weight string of an empty text is not empty.
        if (asciiWeights.isEmpty() || text.isEmpty() || !PRINTABLE.matchesAllOf(text)) {
            return null;
        }
        int width = asciiWeights.length() / (LAST_PRINTABLE - FIRST_PRINTABLE + 1);
        StringBuilder weights = new StringBuilder();
        CharMatcher.is(' ').trimTrailingFrom(text).chars().forEach(character -> {
            int offset = (character - FIRST_PRINTABLE) * width;
            weights.append(asciiWeights, offset, offset + width);
        });
        return HexFormat.of().parseHex(weights);
    }

    /** A MySQL expression that converts the text expression {@code textSql} to this collation. */
    public String toCollatedSql(String textSql) {
        return "(CONVERT(" + textSql + " USING `" + name.substring(0, name.indexOf('_')) + "`) COLLATE `" + name + "`)";
    }

    /** A MySQL expression for the primary weights of {@code textSql}, without those of trailing spaces. */
    public static String toKeyBytesSql(String textSql) {
        // LEFT(text, 0) gives the space the collation of the text.
        String space = "WEIGHT_STRING(CONCAT(LEFT(" + textSql + ", 0), ' '))";
        // Trailing spaces are removed only where the collation ignores them.
        String trimmed = "IF(" + textSql + " = RTRIM(" + textSql + "), RTRIM(" + textSql + "), " + textSql + ")";
        String unpadded = "TRIM(TRAILING " + space + " FROM WEIGHT_STRING(" + trimmed + "))";
        return "TRIM(TRAILING " + toPrimarySql(space) + " FROM " + toPrimarySql(unpadded) + ")";
    }

    /** A MySQL expression for the first level of a weight string. */
    public static String toPrimarySql(String weightsSql) {
        // In a collation with several levels, 0000 ends the first, and 0020 is the weight of "no accent".
        return "SUBSTRING_INDEX(" + weightsSql + ", x'00000020', 1)";
    }

    VersionedJson toDocument() {
        return new VersionedJson().put("name", name).put("asciiWeights", asciiWeights);
    }

    static KeyCollation parse(VersionedJson collation) {
        return new KeyCollation(collation.getString("name"), collation.getString("asciiWeights"));
    }
}
