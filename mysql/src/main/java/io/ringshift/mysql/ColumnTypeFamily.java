package io.ringshift.mysql;

import com.fasterxml.jackson.jr.ob.JSON;

/** The families of column types, by how a value is read, written and hashed without changing it. */
public enum ColumnTypeFamily {
    /** Encoded as decimal digits. */
    INTEGER,
    DECIMAL,
    /** Encoded as a double's digits, because the text of a {@code FLOAT} keeps only six. */
    FLOATING,
    /** {@code ENUM}, {@code SET} and {@code BIT}: encoded as the numeric value, which is also the index order. */
    ORDINAL,
    /** Encoded as text, a {@code TIMESTAMP} in UTC. */
    TEMPORAL,
    /** Encoded as the stored bytes, in the column's own character set. */
    TEXT,
    /**
     * Encoded as UTF-8, between columns that store the value differently. No stored column is of this kind; see
     * {@link Column#asUnicode}.
     */
    UNICODE,
    /** Binary strings, geometry and vectors: encoded as the stored bytes. */
    BYTES,
    /** Encoded as UTF-8 text, plus the types that the text would lose; see {@link TypedJsonCodec}. */
    JSON,
    /** A type that this release does not know, and so does not move. */
    UNKNOWN;

    static ColumnTypeFamily of(String dataType) {
        return switch (dataType) {
            case "tinyint", "smallint", "mediumint", "int", "bigint" -> INTEGER;
            case "decimal" -> DECIMAL;
            case "float", "double" -> FLOATING;
            case "enum", "set", "bit" -> ORDINAL;
            case "date", "time", "datetime", "timestamp", "year" -> TEMPORAL;
            case "char", "varchar", "tinytext", "text", "mediumtext", "longtext" -> TEXT;
            case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector" -> BYTES;
            case "geometry", "point", "linestring", "polygon", "geomcollection", "geometrycollection" -> BYTES;
            case "multipoint", "multilinestring", "multipolygon" -> BYTES;
            case "json" -> JSON;
            case "unicode" -> UNICODE;
            default -> UNKNOWN;
        };
    }
}
