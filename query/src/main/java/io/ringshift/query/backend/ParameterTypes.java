package io.ringshift.query.backend;

import io.ringshift.query.sql.BindValue;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.FieldTypes;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The types with which a statement on a server has been executed. A server converts later parameters to the types of
 * earlier ones, such as a decimal to a double, so a session must not get a statement that another has used with other types.
 */
final class ParameterTypes {
    /** The classes of values that a server gives different types, although the protocol has one for them. */
    private static final int DECIMAL_TEXT = -1;

    private static final int OTHER_TEXT = -2;
    private static final int ZERO_TEMPORAL = -3;

    /** The length of the largest signed 64-bit number. */
    private static final int MAX_INTEGER_LENGTH = 19;

    /** Whether the server expects a number. It then takes the type of a text parameter from its value. */
    private final boolean[] expectsNumber;

    /** {@link FieldTypes#NULL} until the parameter has had a value. */
    private final int[] types;

    /** {@code definitions} are those of the parameters in the reply to {@code COM_STMT_PREPARE}. */
    ParameterTypes(List<ColumnPacket> definitions) {
        this.expectsNumber = new boolean[definitions.size()];
        this.types = new int[definitions.size()];
        Arrays.fill(types, FieldTypes.NULL);
        for (int i = 0; i < types.length; i++) {
            expectsNumber[i] =
                    FieldTypes.toColumnType(definitions.get(i).type()).isNumber();
        }
    }

    /** Records the types of {@code parameters}, and returns false if one differs from an earlier execution's. */
    boolean tryRecord(List<BindValue> parameters) {
        for (int i = 0; i < types.length && i < parameters.size(); i++) {
            int type = classify(parameters.get(i).argument(), expectsNumber[i]);
            if (types[i] == FieldTypes.NULL) {
                types[i] = type;
            } else if (type != FieldTypes.NULL && type != types[i]) {
                return false;
            }
        }
        return true;
    }

    private static int classify(@Nullable Object argument, boolean expectsNumber) {
        if (expectsNumber && argument instanceof String text) {
            return classifyNumber(text);
        }
        return argument instanceof TemporalParameter temporal && temporal.encoded().length == 1
                ? ZERO_TEMPORAL
                : WireParameters.getType(argument);
    }

    private static int classifyNumber(String text) {
        boolean isInteger = text.length() <= MAX_INTEGER_LENGTH;
        for (int i = text.startsWith("-") ? 1 : 0; i < text.length(); i++) {
            char character = text.charAt(i);
            if (character != '.' && (character < '0' || character > '9')) {
                return OTHER_TEXT;
            }
            isInteger &= character != '.';
        }
        return isInteger ? FieldTypes.VAR_STRING : DECIMAL_TEXT;
    }
}
