package io.ringshift.query.wire;

import io.ringshift.query.result.ColumnType;

/** The protocol's codes for the types of columns and parameters. */
public final class FieldTypes {
    public static final int DECIMAL = 0;
    public static final int TINY = 1;
    public static final int SHORT = 2;
    public static final int LONG = 3;
    public static final int FLOAT = 4;
    public static final int DOUBLE = 5;
    public static final int NULL = 6;
    public static final int TIMESTAMP = 7;
    public static final int LONGLONG = 8;
    public static final int INT24 = 9;
    public static final int DATE = 10;
    public static final int TIME = 11;
    public static final int DATETIME = 12;
    public static final int YEAR = 13;
    public static final int BIT = 16;
    public static final int JSON = 245;
    public static final int NEWDECIMAL = 246;
    public static final int TINY_BLOB = 249;
    public static final int BLOB = 252;
    public static final int VAR_STRING = 253;
    public static final int GEOMETRY = 255;

    /** Added to the type of a parameter that is an unsigned integer. */
    public static final int UNSIGNED_PARAMETER = 0x8000;

    private FieldTypes() {}

    /** Whether {@code type} is one of the four sizes of {@code BLOB} or {@code TEXT}. */
    public static boolean isBlob(int type) {
        return type >= TINY_BLOB && type <= BLOB;
    }

    /** Returns the number of bytes of an integer in the binary protocol; 0 if {@code type} is no integer type. */
    public static int getIntegerLength(int type) {
        return switch (type) {
            case TINY -> 1;
            case SHORT, YEAR -> 2;
            case LONG, INT24 -> 4;
            case LONGLONG -> 8;
            default -> 0;
        };
    }

    public static ColumnType toColumnType(int type) {
        return switch (type) {
            case TINY -> ColumnType.TINYINT;
            case SHORT, INT24 -> ColumnType.SMALLINT;
            case LONG -> ColumnType.INT;
            case LONGLONG -> ColumnType.BIGINT;
            case DECIMAL, NEWDECIMAL -> ColumnType.DECIMAL;
            case FLOAT -> ColumnType.FLOAT;
            case DOUBLE -> ColumnType.DOUBLE;
            case YEAR -> ColumnType.YEAR;
            case DATE -> ColumnType.DATE;
            case TIME -> ColumnType.TIME;
            case DATETIME -> ColumnType.DATETIME;
            case TIMESTAMP -> ColumnType.TIMESTAMP;
            case BIT -> ColumnType.BIT;
            case JSON -> ColumnType.JSON;
            case GEOMETRY -> ColumnType.GEOMETRY;
            default -> ColumnType.STRING;
        };
    }
}
