package io.ringshift.router.jdbc;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.io.ByteStreams;
import com.google.common.io.CharStreams;
import io.ringshift.query.backend.ParameterBinder;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BindValue.Marker;
import java.io.IOException;
import java.io.InputStream;
import java.io.Reader;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Types;
import java.util.Calendar;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Converts JDBC bind values to {@link BindValue}s, which can be used for routing and sent more than once. */
final class ParameterConverter {

    /** The SQL types to which Connector/J sends a value of a class unchanged. */
    private static final Map<Class<?>, Set<Integer>> UNCONVERTED_SQL_TYPES = Map.of(
            Byte.class, Set.of(Types.TINYINT, Types.SMALLINT, Types.INTEGER, Types.BIGINT),
            Short.class, Set.of(Types.SMALLINT, Types.INTEGER, Types.BIGINT),
            Integer.class, Set.of(Types.INTEGER, Types.BIGINT),
            Long.class, Set.of(Types.BIGINT),
            BigDecimal.class, Set.of(Types.DECIMAL, Types.NUMERIC),
            BigInteger.class, Set.of(Types.DECIMAL, Types.NUMERIC),
            Double.class, Set.of(Types.DOUBLE),
            String.class, Set.of(Types.CHAR, Types.VARCHAR, Types.LONGVARCHAR, Types.NCHAR, Types.NVARCHAR),
            byte[].class, Set.of(Types.BINARY, Types.VARBINARY, Types.LONGVARBINARY));

    /** Binds a byte array that the application may reuse. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record ByteArrayBinder(byte[] bytes, Function<@Nullable Object, ParameterBinder> binder)
            implements ParameterBinder {
        @Override
        public void bind(PreparedStatement statement, int index) throws SQLException {
            binder.apply(bytes).bind(statement, index);
        }
    }

    private ParameterConverter() {}

    /** Wraps a value that the server receives unconverted. */
    static BindValue ofUnconverted(@Nullable Object value, ParameterBinder binder) {
        return value == null ? BindValue.NULL : new BindValue(value, binder);
    }

    /** A value that Connector/J converts. */
    static BindValue ofOpaque(@Nullable Object value, ParameterBinder binder) {
        return value == null ? BindValue.NULL : new BindValue(Marker.OPAQUE, binder);
    }

    static BindValue of(@Nullable Object input) throws SQLException {
        Object value = readAll(input);
        return of(
                value,
                value != null && UNCONVERTED_SQL_TYPES.containsKey(value.getClass()),
                bufferedValue -> (target, targetIndex) -> target.setObject(targetIndex, bufferedValue));
    }

    static BindValue ofBytes(byte @Nullable [] value) {
        return of(
                value,
                true,
                bufferedValue -> (target, targetIndex) -> target.setBytes(targetIndex, (byte[]) bufferedValue));
    }

    /** {@code binder} is given the value in a form that can be sent again. */
    static BindValue ofSqlType(@Nullable Object input, int type, Function<@Nullable Object, ParameterBinder> binder)
            throws SQLException {
        Object value = readAll(input);
        boolean unchanged = value != null
                && UNCONVERTED_SQL_TYPES
                        .getOrDefault(value.getClass(), Set.of())
                        .contains(type);
        return of(value, unchanged, binder);
    }

    private static BindValue of(
            @Nullable Object value, boolean unchanged, Function<@Nullable Object, ParameterBinder> binder) {
        ParameterBinder bound =
                value instanceof byte[] bytes ? new ByteArrayBinder(bytes, binder) : binder.apply(value);
        return unchanged ? ofUnconverted(value, bound) : ofOpaque(value, bound);
    }

    /** Copies a byte array, as Connector/J does in addBatch, because applications reuse one buffer for all rows. */
    static BindValue copyForBatch(BindValue parameter) {
        return parameter.argument() instanceof ByteArrayBinder buffer
                ? of(buffer.bytes().clone(), parameter.value() instanceof byte[], buffer.binder())
                : parameter;
    }

    /** Connector/J copies a calendar as it is bound, so applications may change it afterwards. */
    static @Nullable Calendar copyCalendar(@Nullable Calendar calendar) {
        return calendar == null ? null : (Calendar) calendar.clone();
    }

    private static @Nullable Object readAll(@Nullable Object value) throws SQLException {
        if (value instanceof InputStream stream) {
            return readBytes(stream, -1);
        }
        return value instanceof Reader reader ? readText(reader, -1) : value;
    }

    /** Reads up to {@code length} bytes, or the whole stream if {@code length} is negative. */
    static byte @Nullable [] readBytes(@Nullable InputStream stream, long length) throws SQLException {
        try {
            return stream == null ? null : (length < 0 ? stream : ByteStreams.limit(stream, length)).readAllBytes();
        } catch (IOException e) {
            throw createReadError(e);
        }
    }

    static @Nullable String readAscii(@Nullable InputStream stream, long length) throws SQLException {
        byte[] bytes = readBytes(stream, length);
        return bytes == null ? null : new String(bytes, ISO_8859_1);
    }

    static @Nullable String readText(@Nullable Reader reader, long length) throws SQLException {
        if (reader == null) {
            return null;
        }
        try {
            String content = CharStreams.toString(reader);
            return length >= 0 && length < content.length() ? content.substring(0, (int) length) : content;
        } catch (IOException e) {
            throw createReadError(e);
        }
    }

    private static SQLException createReadError(IOException cause) {
        return new SQLException("A parameter's stream could not be read: " + cause.getMessage(), "S1009", cause);
    }
}
