package io.ringshift.query.sql;

import io.ringshift.mysql.SqlToken;
import java.math.BigInteger;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * The parameters of {@code LIMIT} and {@code OFFSET}. A server converts a text that is bound to one, and clients such as PDO
 * bind every value as text. Planners, and a shard that gets the value as a literal, need a number.
 */
public final class RowCountParameters {
    private static final RowCountParameters NONE = new RowCountParameters(new int[0]);
    private static final Pattern DIGITS = Pattern.compile("\\d{1,20}");

    private final int[] parameterIndexes;

    private RowCountParameters(int[] parameterIndexes) {
        this.parameterIndexes = parameterIndexes;
    }

    public static RowCountParameters find(TokenizedStatement text) {
        int[] indexes = IntStream.range(0, text.parameterCount == 0 ? 0 : text.size())
                .filter(i -> text.getToken(i).kind() == SqlToken.Kind.PARAMETER
                        && (text.getToken(i - 1).is("LIMIT")
                                || (text.getToken(i - 3).is("LIMIT")
                                        && text.getToken(i - 1).is(",", "OFFSET"))))
                .map(i -> text.getToken(i).parameterIndex())
                .toArray();
        return indexes.length == 0 ? NONE : new RowCountParameters(indexes);
    }

    /** Replaces each of these among {@code parameters} by its number, if it is a text of digits. */
    public void convertToIntegers(List<BindValue> parameters) {
        for (int index : parameterIndexes) {
            if (parameters.get(index).value() instanceof String text
                    && DIGITS.matcher(text).matches()) {
                parameters.set(index, BindValue.ofObject(new BigInteger(text)));
            }
        }
    }
}
