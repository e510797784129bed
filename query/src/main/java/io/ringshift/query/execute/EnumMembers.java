package io.ringshift.query.execute;

import com.google.common.base.Splitter;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.SchemaCatalog;
import java.util.List;
import java.util.NavigableMap;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The type of a gathered ENUM or SET column. Its members are taken from the rows, which carry {@code NUMBER:TEXT},
 * because the server prints {@code ?} for each emoji in a column's type.
 */
final class EnumMembers {
    private static final int MAX_MEMBER_LENGTH = 255;
    /** The server reads it as the index of the error value, which a non-strict mode stores for an invalid string. */
    private static final String ERROR_VALUE = "+0000";

    private final boolean isSet;
    private final int width;
    /** By position, from 1. */
    private final NavigableMap<Integer, String> members = new TreeMap<>();

    EnumMembers(SchemaCatalog.Column column) {
        this.isSet = column.kind().equals("set");
        this.width = Math.min(MAX_MEMBER_LENGTH, column.type().length());
    }

    /** Records the members of a gathered value, and returns the string from which JSON_TABLE restores it.
     *
     * @return null for a SET value that includes an empty member, which JSON_TABLE would drop
     */
    @Nullable
    String add(String gathered) {
        int colon = gathered.indexOf(':');
        long number = Long.parseUnsignedLong(gathered, 0, colon, 10);
        String text = gathered.substring(colon + 1);
        if (!isSet) {
            if (number > 0) {
                members.put((int) number, text);
            }
            return number > 0 ? text : ERROR_VALUE;
        }
        List<String> names = Splitter.on(',').omitEmptyStrings().splitToList(text);
        if (names.size() != Long.bitCount(number)) {
            return null;
        }
        long bits = number;
        for (int i = 0; bits != 0; i++, bits &= bits - 1) {
            members.put(Long.numberOfTrailingZeros(bits) + 1, names.get(i));
        }
        return "+" + Long.toUnsignedString(number);
    }

    /**
     * Returns the type, with a placeholder at each position that no row has. A last one keeps the column as wide as the
     * original, since a recursive query truncates to the width of its first rows.
     *
     * @param encoder encodes text in the character set of the column
     */
    String toType(Function<String, byte[]> encoder) {
        int memberCount = members.isEmpty() ? 0 : members.lastKey();
        StringJoiner type = new StringJoiner(",", isSet ? "SET(" : "ENUM(", ")");
        for (int position = 1; position <= memberCount; position++) {
            String member = members.getOrDefault(position, "_ringshift_" + position);
            type.add(member.matches("[\\w .-]*") ? "'" + member + "'" : SqlQuoting.toHexLiteral(encoder.apply(member)));
        }
        if (!isSet || memberCount < Long.SIZE) {
            type.add("'" + "_".repeat(width) + "'");
        }
        return type.toString();
    }
}
