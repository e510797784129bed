package io.ringshift.router.jdbc;

import com.google.common.primitives.Ints;
import io.ringshift.query.backend.ExecutionContext.ExpectedResult;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.TokenizedStatement;
import java.io.InputStream;
import java.io.Reader;
import java.math.BigDecimal;
import java.net.URL;
import java.sql.Array;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.Date;
import java.sql.NClob;
import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.Ref;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.RowId;
import java.sql.SQLException;
import java.sql.SQLType;
import java.sql.SQLXML;
import java.sql.Time;
import java.sql.Timestamp;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Calendar;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The driver's {@link PreparedStatement}. It buffers the bind values, because they determine which shard prepares it.
 */
final class RoutedPreparedStatement extends RoutedStatement implements PreparedStatement {
    private final TokenizedStatement text;
    private final boolean returnGeneratedKeys;
    private final @Nullable BindValue[] parameters;

    RoutedPreparedStatement(
            RoutedConnection connection, int type, TokenizedStatement text, boolean returnGeneratedKeys) {
        super(connection, type);
        this.text = text;
        this.returnGeneratedKeys = returnGeneratedKeys;
        this.parameters = new BindValue[text.parameterCount];
    }

    private void setParameter(int index, BindValue parameter) throws SQLException {
        if (index < 1 || index > parameters.length) {
            throw new SQLException(
                    "Parameter index " + index + " is out of range: the statement's parameter count is "
                            + parameters.length + ".",
                    "S1009");
        }
        parameters[index - 1] = parameter;
    }

    private List<BindValue> getBindValues() throws SQLException {
        List<BindValue> values = new ArrayList<>(parameters.length);
        for (BindValue parameter : parameters) {
            if (parameter == null) {
                throw new SQLException("No value specified for parameter " + (values.size() + 1), "07001");
            }
            values.add(parameter);
        }
        return values;
    }

    private BoundStatement toBoundStatement() throws SQLException {
        return new BoundStatement(text, getBindValues());
    }

    @Override
    public ResultSet executeQuery() throws SQLException {
        return runQuery(toBoundStatement());
    }

    @Override
    public long executeLargeUpdate() throws SQLException {
        runStatement(toBoundStatement(), ExpectedResult.COUNT, returnGeneratedKeys);
        return getLargeUpdateCount();
    }

    @Override
    public int executeUpdate() throws SQLException {
        return Ints.saturatedCast(executeLargeUpdate());
    }

    @Override
    public boolean execute() throws SQLException {
        return runStatement(toBoundStatement(), ExpectedResult.EITHER, returnGeneratedKeys);
    }

    @Override
    public void addBatch() throws SQLException {
        checkOpen();
        List<BindValue> values = getBindValues();
        values.replaceAll(ParameterConverter::copyForBatch);
        batch.add(new BoundStatement(text, values));
    }

    @Override
    public void addBatch(String sql) throws SQLException {
        throw new SQLException("addBatch(String) is not supported on a PreparedStatement. Use a Statement.", "S1009");
    }

    @Override
    public long[] executeLargeBatch() throws SQLException {
        return runBatch(returnGeneratedKeys);
    }

    @Override
    public void clearParameters() {
        Arrays.fill(parameters, null);
    }

    /** Null before the statement has returned rows, as JDBC allows. */
    @Override
    public @Nullable ResultSetMetaData getMetaData() throws SQLException {
        ResultSet rows = getResultSet();
        return rows == null || rows.isClosed() ? null : rows.getMetaData();
    }

    @Override
    public ParameterMetaData getParameterMetaData() throws SQLException {
        return connection.callOnHome(home -> {
            try (PreparedStatement statement = home.prepareStatement(text.sql)) {
                return statement.getParameterMetaData();
            }
        });
    }

    @Override
    public void setNull(int index, int type) throws SQLException {
        setParameter(index, BindValue.NULL);
    }

    @Override
    public void setNull(int index, int type, String typeName) throws SQLException {
        setParameter(index, BindValue.NULL);
    }

    @Override
    public void setBoolean(int index, boolean value) throws SQLException {
        setParameter(index, new BindValue(value ? 1L : 0L, value));
    }

    @Override
    public void setByte(int index, byte value) throws SQLException {
        setParameter(index, BindValue.of(value));
    }

    @Override
    public void setShort(int index, short value) throws SQLException {
        setParameter(index, BindValue.of(value));
    }

    @Override
    public void setInt(int index, int value) throws SQLException {
        setParameter(index, BindValue.of(value));
    }

    @Override
    public void setLong(int index, long value) throws SQLException {
        setParameter(index, BindValue.of(value));
    }

    @Override
    public void setFloat(int index, float value) throws SQLException {
        setParameter(index, BindValue.ofObject(value));
    }

    @Override
    public void setDouble(int index, double value) throws SQLException {
        setParameter(index, BindValue.ofObject(value));
    }

    @Override
    public void setBigDecimal(int index, @Nullable BigDecimal value) throws SQLException {
        setParameter(
                index,
                ParameterConverter.ofUnconverted(
                        value, (target, targetIndex) -> target.setBigDecimal(targetIndex, value)));
    }

    @Override
    public void setString(int index, @Nullable String value) throws SQLException {
        setParameter(
                index,
                ParameterConverter.ofUnconverted(value, (target, targetIndex) -> target.setString(targetIndex, value)));
    }

    @Override
    public void setNString(int index, @Nullable String value) throws SQLException {
        setParameter(
                index,
                ParameterConverter.ofUnconverted(
                        value, (target, targetIndex) -> target.setNString(targetIndex, value)));
    }

    @Override
    public void setBytes(int index, byte @Nullable [] value) throws SQLException {
        setParameter(index, ParameterConverter.ofBytes(value));
    }

    @Override
    public void setDate(int index, @Nullable Date value) throws SQLException {
        setParameter(
                index, ParameterConverter.ofOpaque(value, (target, targetIndex) -> target.setDate(targetIndex, value)));
    }

    @Override
    public void setDate(int index, @Nullable Date value, @Nullable Calendar calendar) throws SQLException {
        Calendar calendarCopy = ParameterConverter.copyCalendar(calendar);
        setParameter(
                index,
                ParameterConverter.ofOpaque(
                        value, (target, targetIndex) -> target.setDate(targetIndex, value, calendarCopy)));
    }

    @Override
    public void setTime(int index, @Nullable Time value) throws SQLException {
        setParameter(
                index, ParameterConverter.ofOpaque(value, (target, targetIndex) -> target.setTime(targetIndex, value)));
    }

    @Override
    public void setTime(int index, @Nullable Time value, @Nullable Calendar calendar) throws SQLException {
        Calendar calendarCopy = ParameterConverter.copyCalendar(calendar);
        setParameter(
                index,
                ParameterConverter.ofOpaque(
                        value, (target, targetIndex) -> target.setTime(targetIndex, value, calendarCopy)));
    }

    @Override
    public void setTimestamp(int index, @Nullable Timestamp value) throws SQLException {
        setParameter(
                index,
                ParameterConverter.ofOpaque(value, (target, targetIndex) -> target.setTimestamp(targetIndex, value)));
    }

    @Override
    public void setTimestamp(int index, @Nullable Timestamp value, @Nullable Calendar calendar) throws SQLException {
        Calendar calendarCopy = ParameterConverter.copyCalendar(calendar);
        setParameter(
                index,
                ParameterConverter.ofOpaque(
                        value, (target, targetIndex) -> target.setTimestamp(targetIndex, value, calendarCopy)));
    }

    @Override
    public void setURL(int index, @Nullable URL value) throws SQLException {
        setParameter(
                index, ParameterConverter.ofOpaque(value, (target, targetIndex) -> target.setURL(targetIndex, value)));
    }

    @Override
    public void setRef(int index, @Nullable Ref value) throws SQLException {
        setParameter(
                index, ParameterConverter.ofOpaque(value, (target, targetIndex) -> target.setRef(targetIndex, value)));
    }

    @Override
    public void setArray(int index, @Nullable Array value) throws SQLException {
        setParameter(
                index,
                ParameterConverter.ofOpaque(value, (target, targetIndex) -> target.setArray(targetIndex, value)));
    }

    @Override
    public void setRowId(int index, @Nullable RowId value) throws SQLException {
        setParameter(
                index,
                ParameterConverter.ofOpaque(value, (target, targetIndex) -> target.setRowId(targetIndex, value)));
    }

    @Override
    public void setSQLXML(int index, @Nullable SQLXML value) throws SQLException {
        setParameter(
                index,
                ParameterConverter.ofOpaque(value, (target, targetIndex) -> target.setSQLXML(targetIndex, value)));
    }

    @Override
    public void setObject(int index, @Nullable Object value) throws SQLException {
        setParameter(index, ParameterConverter.of(value));
    }

    @Override
    public void setObject(int index, @Nullable Object value, int type) throws SQLException {
        setParameter(
                index,
                ParameterConverter.ofSqlType(
                        value,
                        type,
                        bufferedValue -> (target, targetIndex) -> target.setObject(targetIndex, bufferedValue, type)));
    }

    @Override
    public void setObject(int index, @Nullable Object value, int type, int scale) throws SQLException {
        setParameter(
                index,
                ParameterConverter.ofSqlType(
                        value,
                        Types.OTHER,
                        bufferedValue ->
                                (target, targetIndex) -> target.setObject(targetIndex, bufferedValue, type, scale)));
    }

    @Override
    public void setObject(int index, @Nullable Object value, SQLType type) throws SQLException {
        int code = RoutedConnection.requireArgument(type, "type").getVendorTypeNumber();
        setParameter(
                index,
                ParameterConverter.ofSqlType(
                        value,
                        code,
                        bufferedValue -> (target, targetIndex) -> target.setObject(targetIndex, bufferedValue, type)));
    }

    @Override
    public void setObject(int index, @Nullable Object value, SQLType type, int scale) throws SQLException {
        setParameter(
                index,
                ParameterConverter.ofSqlType(
                        value,
                        Types.OTHER,
                        bufferedValue ->
                                (target, targetIndex) -> target.setObject(targetIndex, bufferedValue, type, scale)));
    }

    @Override
    public void setBinaryStream(int index, @Nullable InputStream value) throws SQLException {
        setBytes(index, ParameterConverter.readBytes(value, -1));
    }

    @Override
    public void setBinaryStream(int index, @Nullable InputStream value, int length) throws SQLException {
        setBytes(index, ParameterConverter.readBytes(value, length));
    }

    @Override
    public void setBinaryStream(int index, @Nullable InputStream value, long length) throws SQLException {
        setBytes(index, ParameterConverter.readBytes(value, length));
    }

    @Override
    public void setBlob(int index, @Nullable Blob value) throws SQLException {
        setBinaryStream(index, value == null ? null : value.getBinaryStream());
    }

    @Override
    public void setBlob(int index, @Nullable InputStream value) throws SQLException {
        setBytes(index, ParameterConverter.readBytes(value, -1));
    }

    @Override
    public void setBlob(int index, @Nullable InputStream value, long length) throws SQLException {
        setBytes(index, ParameterConverter.readBytes(value, length));
    }

    @Override
    public void setAsciiStream(int index, @Nullable InputStream value) throws SQLException {
        setString(index, ParameterConverter.readAscii(value, -1));
    }

    @Override
    public void setAsciiStream(int index, @Nullable InputStream value, int length) throws SQLException {
        setString(index, ParameterConverter.readAscii(value, length));
    }

    @Override
    public void setAsciiStream(int index, @Nullable InputStream value, long length) throws SQLException {
        setString(index, ParameterConverter.readAscii(value, length));
    }

    @Override
    @Deprecated
    @SuppressWarnings("InlineMeSuggester")
    public void setUnicodeStream(int index, @Nullable InputStream value, int length) throws SQLException {
        setBinaryStream(index, value, length);
    }

    @Override
    public void setCharacterStream(int index, @Nullable Reader value) throws SQLException {
        setString(index, ParameterConverter.readText(value, -1));
    }

    @Override
    public void setCharacterStream(int index, @Nullable Reader value, int length) throws SQLException {
        setString(index, ParameterConverter.readText(value, length));
    }

    @Override
    public void setCharacterStream(int index, @Nullable Reader value, long length) throws SQLException {
        setString(index, ParameterConverter.readText(value, length));
    }

    @Override
    public void setNCharacterStream(int index, @Nullable Reader value) throws SQLException {
        setString(index, ParameterConverter.readText(value, -1));
    }

    @Override
    public void setNCharacterStream(int index, @Nullable Reader value, long length) throws SQLException {
        setString(index, ParameterConverter.readText(value, length));
    }

    @Override
    public void setClob(int index, @Nullable Clob value) throws SQLException {
        setCharacterStream(index, value == null ? null : value.getCharacterStream());
    }

    @Override
    public void setClob(int index, @Nullable Reader value) throws SQLException {
        setString(index, ParameterConverter.readText(value, -1));
    }

    @Override
    public void setClob(int index, @Nullable Reader value, long length) throws SQLException {
        setString(index, ParameterConverter.readText(value, length));
    }

    @Override
    public void setNClob(int index, @Nullable NClob value) throws SQLException {
        setCharacterStream(index, value == null ? null : value.getCharacterStream());
    }

    @Override
    public void setNClob(int index, @Nullable Reader value) throws SQLException {
        setString(index, ParameterConverter.readText(value, -1));
    }

    @Override
    public void setNClob(int index, @Nullable Reader value, long length) throws SQLException {
        setString(index, ParameterConverter.readText(value, length));
    }
}
