package io.ringshift.query.backend;

import io.ringshift.query.wire.BinaryValues;
import io.ringshift.query.wire.FieldTypes;
import io.ringshift.query.wire.PayloadReader;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.util.regex.Pattern;

/**
 * As the {@link BindValue#argument} of a parameter, a date or a time that a client has sent in the binary protocol.
 *
 * @param encoded the value with its length, as it was sent
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record TemporalParameter(int type, byte[] encoded) implements ParameterBinder {
    private static final int DATE_LENGTH = "YYYY-MM-DD".length();
    private static final Pattern VALID_TIME =
            Pattern.compile("-?(?!838:59:59\\.)([0-7]?\\d\\d|8[0-2]\\d|83[0-8]):[0-5]\\d:[0-5]\\d(\\.\\d{6})?");

    private String toText() {
        return BinaryValues.readTemporal(new PayloadReader(encoded, 0, encoded.length), type, false);
    }

    /** Returns a literal of the parameter's type, or a string if a server might reject that, as it does a zero date. */
    String toLiteral() {
        String text = toText();
        String keyword = type == FieldTypes.TIME ? "TIME" : type == FieldTypes.DATE ? "DATE" : "TIMESTAMP";
        return (isValid(text) ? keyword : "") + "'" + text + "'";
    }

    private boolean isValid(String text) {
        if (type == FieldTypes.TIME) {
            return VALID_TIME.matcher(text).matches();
        }
        try {
            DateTimeFormatter.ISO_LOCAL_DATE.parse(text.substring(0, DATE_LENGTH));
            return !text.startsWith("0000");
        } catch (DateTimeParseException e) {
            return false;
        }
    }

    @Override
    public void bind(PreparedStatement statement, int index) throws SQLException {
        statement.setString(index, toText());
    }
}
