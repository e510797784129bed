package io.ringshift.query.backend;

import com.google.common.base.Strings;
import com.mysql.cj.CharsetSettings;
import com.mysql.cj.result.Field;
import com.mysql.cj.util.LazyString;
import io.ringshift.query.result.ColumnType;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.FieldTypes;
import java.nio.charset.Charset;

/** A column definition as Connector/J has decoded it. */
record JdbcColumn(Field field, CharsetSettings charsets) implements ResultColumn {

    @Override
    public String getTableColumnLabel() {
        return Strings.isNullOrEmpty(field.getOriginalTableName()) ? "" : field.getName();
    }

    @Override
    public ColumnType getType() {
        return FieldTypes.toColumnType(field.getMysqlTypeId());
    }

    @Override
    public String getTypeName() {
        return field.getMysqlType().getName();
    }

    @Override
    public long getLength() {
        return field.getLength();
    }

    @Override
    public int getScale() {
        return field.getDecimals();
    }

    @Override
    public boolean isUnsigned() {
        return field.isUnsigned();
    }

    @Override
    public boolean isNotNull() {
        return field.isNotNull();
    }

    @Override
    public boolean isEnumOrSet() {
        return (field.getFlags() & ColumnPacket.ENUM_OR_SET_FLAGS) != 0;
    }

    @Override
    public int getCollationId() {
        return field.getCollationIndex();
    }

    @Override
    public String getCharsetName() {
        return charsets.getMysqlCharsetNameForCollationIndex(getCollationId());
    }

    @Override
    public String getCollationName() {
        return charsets.getCollationNameForCollationIndex(getCollationId());
    }

    @Override
    public Charset getCharset() {
        return Charset.forName(field.getEncoding());
    }

    @Override
    public ResultColumn withTypeOf(ResultColumn other) {
        return combine(field.getName(), ((JdbcColumn) other).field, field);
    }

    @Override
    public ResultColumn withCollationOf(ResultColumn other) {
        return combine(field.getName(), field, ((JdbcColumn) other).field);
    }

    @Override
    public ResultColumn withLabel(String label) {
        return combine(label, field, field);
    }

    private ResultColumn combine(String label, Field typeSource, Field collationSource) {
        return new JdbcColumn(
                new Field(
                        new LazyString(field.getDatabaseName()),
                        new LazyString(field.getTableName()),
                        new LazyString(field.getOriginalTableName()),
                        new LazyString(label),
                        new LazyString(field.getOriginalName()),
                        collationSource.getLength(),
                        typeSource.getMysqlTypeId(),
                        typeSource.getFlags(),
                        field.getDecimals(),
                        collationSource.getCollationIndex(),
                        collationSource.getEncoding(),
                        typeSource.getMysqlType()),
                charsets);
    }
}
