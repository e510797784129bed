package io.ringshift.query.backend;

import com.mysql.cj.CharsetSettings;
import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.protocol.ColumnDefinition;
import com.mysql.cj.protocol.ResultsetRows;
import com.mysql.cj.protocol.a.result.ByteArrayRow;
import com.mysql.cj.protocol.a.result.ResultsetRowsStatic;
import com.mysql.cj.result.DefaultColumnDefinition;
import com.mysql.cj.result.Field;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Rows;
import java.util.AbstractList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** One server's reply as Connector/J has read it. The JDBC driver passes it on without copying a row or column. */
public record JdbcRows(ResultsetRows rows, JdbcConnection connection) implements Rows.Buffered {
    @Override
    public List<ResultColumn> columns() {
        CharsetSettings charsets = connection.getSession().getServerSession().getCharsetSettings();
        return Arrays.stream(rows.getMetadata().getFields())
                .<ResultColumn>map(field -> new JdbcColumn(field, charsets))
                .toList();
    }

    @Override
    public List<byte[][]> values() {
        return new AbstractList<>() {
            @Override
            public byte[][] get(int index) {
                byte[][] values = new byte[rows.getMetadata().getFields().length][];
                Arrays.setAll(values, rows.get(Objects.checkIndex(index, size()))::getBytes);
                return values;
            }

            @Override
            public int size() {
                return rows.size();
            }
        };
    }

    /** Returns {@code buffered} in the form that Connector/J's result set reads. */
    public static ResultsetRows toConnectorRows(Rows.Buffered buffered) {
        if (buffered instanceof JdbcRows reply) {
            return reply.rows;
        }
        return new ResultsetRowsStatic(
                buffered.values().stream()
                        .map(row -> new ByteArrayRow(row, null))
                        .toList(),
                toColumnDefinition(buffered.columns()));
    }

    public static ColumnDefinition toColumnDefinition(List<ResultColumn> columns) {
        return new DefaultColumnDefinition(
                columns.stream().map(column -> ((JdbcColumn) column).field()).toArray(Field[]::new));
    }
}
