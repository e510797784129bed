package io.ringshift.query.result;

import java.nio.charset.Charset;

/** The definition of a result's column. The backend implements it, and keeps what its protocol sent. */
public interface ResultColumn {
    int BINARY_COLLATION_ID = 63;

    /** Returns the column's label; empty for an expression, whose label can differ between shards. */
    String getTableColumnLabel();

    ColumnType getType();

    /** Returns the SQL name of the type, for messages. */
    String getTypeName();

    /** Returns the precision of a number, and otherwise the maximum length in bytes. */
    long getLength();

    int getScale();

    boolean isUnsigned();

    boolean isNotNull();

    boolean isEnumOrSet();

    int getCollationId();

    String getCharsetName();

    String getCollationName();

    /** Returns the encoding of the column's values, if they are text. */
    Charset getCharset();

    ResultColumn withLabel(String label);

    /** Returns this column with the type and flags of {@code other}. */
    ResultColumn withTypeOf(ResultColumn other);

    /** Returns this column with the collation and length of {@code other}. */
    ResultColumn withCollationOf(ResultColumn other);

    default boolean isText() {
        return getCollationId() != BINARY_COLLATION_ID
                && !getType().isNumber()
                && !getType().isTemporal();
    }

    default boolean isBytes() {
        return !isText() && !getType().isNumber() && !getType().isTemporal() && getType() != ColumnType.JSON;
    }

    /** Whether the text form of the values loses information that affects sorting or comparison. */
    default boolean isLossy() {
        ColumnType type = getType();
        return isEnumOrSet() || type == ColumnType.JSON || type == ColumnType.GEOMETRY || type == ColumnType.FLOAT;
    }
}
