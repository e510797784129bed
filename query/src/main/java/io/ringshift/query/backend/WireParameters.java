package io.ringshift.query.backend;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlScanner;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.EncodedText;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.wire.FieldTypes;
import io.ringshift.query.wire.PayloadWriter;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Encodes the {@link BindValue#argument} of each parameter for a server: as a literal, or in the binary protocol. */
final class WireParameters {
    private static final byte[] NULL_LITERAL = "NULL".getBytes(US_ASCII);
    private static final byte[] BINARY_INTRODUCER = "_binary".getBytes(US_ASCII);

    private WireParameters() {}

    /** Writes the SQL of {@code statement}, with a literal in place of each {@code ?}. */
    static void writeInlined(PayloadWriter packet, ShardStatement statement, SqlDialect dialect) {
        String sql = statement.sql();
        List<BindValue> parameters = Objects.requireNonNullElse(statement.parameters(), List.of());
        int copiedOffset = 0;
        SqlScanner scanner = new SqlScanner(sql, dialect, true);
        SqlToken previous = SqlToken.NONE;
        for (int index = 0; index < parameters.size(); ) {
            SqlToken token = scanner.readNext();
            if (token.kind() == SqlToken.Kind.NONE) {
                break;
            } else if (token.kind() == SqlToken.Kind.PARAMETER) {
                packet.writeBytes(sql.substring(copiedOffset, token.start()).getBytes(UTF_8));
                // The spaces keep the literal apart from a keyword, as in LIMIT?OFFSET?.
                if (previous.isName() && previous.end() == token.start()) {
                    packet.writeByte(' ');
                }
                writeLiteral(
                        packet,
                        parameters.get(index++).argument(),
                        previous.word().startsWith("_"),
                        dialect);
                copiedOffset = token.end();
                if (copiedOffset < sql.length() && Character.isLetter(sql.charAt(copiedOffset))) {
                    packet.writeByte(' ');
                }
            }
            previous = token;
        }
        packet.writeBytes(sql.substring(copiedOffset).getBytes(UTF_8));
    }

    private static void writeLiteral(
            PayloadWriter packet, @Nullable Object argument, boolean hasIntroducer, SqlDialect dialect) {
        if (argument == null) {
            packet.writeBytes(NULL_LITERAL);
        } else if (argument instanceof byte[] bytes) {
            writeQuoted(hasIntroducer ? packet : packet.writeBytes(BINARY_INTRODUCER), bytes, dialect);
        } else if (argument instanceof EncodedText text) {
            // Ill-formed utf8mb4 is sent as the client sent it, since not every clause allows an introducer.
            if (!hasIntroducer && (text.text() != null || !text.charset().equals("utf8mb4"))) {
                packet.writeBytes(("_" + text.charset()).getBytes(US_ASCII));
            }
            writeQuoted(packet, text.bytes(), dialect);
        } else if (argument instanceof TemporalParameter temporal) {
            packet.writeBytes(temporal.toLiteral().getBytes(US_ASCII));
        } else if (argument instanceof Double || argument instanceof Float) {
            // Without an exponent, the literal would be a decimal.
            String text = Double.toString(((Number) argument).doubleValue());
            packet.writeBytes((text.contains("E") ? text : text + "E0").getBytes(US_ASCII));
        } else if (argument instanceof Number number) {
            packet.writeBytes(formatExactNumber(number));
        } else {
            writeQuoted(packet, ((String) argument).getBytes(UTF_8), dialect);
        }
    }

    private static byte[] formatExactNumber(Number number) {
        return (number instanceof BigDecimal decimal ? decimal.toPlainString() : number.toString()).getBytes(US_ASCII);
    }

    /** In the connection's character set, UTF-8, a quote or a backslash is never part of another character. */
    private static void writeQuoted(PayloadWriter packet, byte[] value, SqlDialect dialect) {
        packet.writeByte('\'');
        int copiedCount = 0;
        for (int i = 0; i < value.length; i++) {
            if (value[i] == '\'' || (value[i] == '\\' && dialect.backslashEscapes())) {
                // The next range starts with this byte again, which doubles it.
                packet.writeBytes(value, copiedCount, i + 1 - copiedCount);
                copiedCount = i;
            }
        }
        packet.writeBytes(value, copiedCount, value.length - copiedCount).writeByte('\'');
    }

    /** Writes the parameter block of {@code COM_STMT_EXECUTE}. {@code hasNames} says that query attributes were negotiated. */
    static void writeBinary(PayloadWriter packet, List<BindValue> parameters, boolean hasNames) {
        if (parameters.isEmpty()) {
            return;
        }
        if (hasNames) {
            packet.writeLengthEncodedInteger(parameters.size());
        }
        int bitmapIndex = packet.writeZeros((parameters.size() + Byte.SIZE - 1) / Byte.SIZE);
        packet.writeByte(1);
        for (BindValue parameter : parameters) {
            packet.writeShort(getType(parameter.argument())).writeZeros(hasNames ? 1 : 0);
        }
        for (int i = 0; i < parameters.size(); i++) {
            Object argument = parameters.get(i).argument();
            if (argument == null) {
                packet.setBit(bitmapIndex, i);
            } else {
                writeBinaryValue(packet, argument);
            }
        }
    }

    static int getType(@Nullable Object argument) {
        if (argument instanceof Long) {
            return FieldTypes.LONGLONG;
        } else if (argument instanceof String) {
            return FieldTypes.VAR_STRING;
        } else if (argument instanceof EncodedText text) {
            return text.isUtf8() ? FieldTypes.VAR_STRING : FieldTypes.BLOB;
        } else if (argument instanceof byte[]) {
            return FieldTypes.BLOB;
        } else if (argument instanceof TemporalParameter temporal) {
            return temporal.type();
        } else if (argument instanceof BigInteger integer
                && integer.signum() >= 0
                && integer.bitLength() <= Long.SIZE) {
            return FieldTypes.LONGLONG | FieldTypes.UNSIGNED_PARAMETER;
        } else if (argument instanceof Double) {
            return FieldTypes.DOUBLE;
        } else if (argument instanceof Float) {
            return FieldTypes.FLOAT;
        }
        return argument == null ? FieldTypes.NULL : FieldTypes.NEWDECIMAL;
    }

    private static void writeBinaryValue(PayloadWriter packet, Object argument) {
        if (argument instanceof EncodedText text) {
            packet.writeLengthEncodedBytes(text.bytes());
            return;
        }
        switch (getType(argument) & ~FieldTypes.UNSIGNED_PARAMETER) {
            case FieldTypes.LONGLONG -> packet.writeInteger(((Number) argument).longValue(), Long.BYTES);
            case FieldTypes.VAR_STRING -> packet.writeLengthEncodedBytes(((String) argument).getBytes(UTF_8));
            case FieldTypes.BLOB -> packet.writeLengthEncodedBytes((byte[]) argument);
            case FieldTypes.DOUBLE -> packet.writeInteger(Double.doubleToRawLongBits((Double) argument), Long.BYTES);
            case FieldTypes.FLOAT -> packet.writeInt(Float.floatToRawIntBits((Float) argument));
            case FieldTypes.NEWDECIMAL -> packet.writeLengthEncodedBytes(formatExactNumber((Number) argument));
            default -> packet.writeBytes(((TemporalParameter) argument).encoded());
        }
    }
}
