package io.ringshift.query.result;

import java.util.EnumSet;
import java.util.Set;

/** The types of the MySQL protocol's column definitions, as far as merging must distinguish them. */
public enum ColumnType {
    TINYINT,
    /** Also {@code MEDIUMINT}. */
    SMALLINT,
    INT,
    BIGINT,
    DECIMAL,
    FLOAT,
    DOUBLE,
    YEAR,
    DATE,
    TIME,
    DATETIME,
    TIMESTAMP,
    BIT,
    JSON,
    GEOMETRY,
    /** Text or bytes, depending on the collation. */
    STRING;

    private static final Set<ColumnType> NUMBERS = EnumSet.range(TINYINT, DOUBLE);
    private static final Set<ColumnType> TEMPORALS = EnumSet.range(YEAR, TIMESTAMP);

    public boolean isNumber() {
        return NUMBERS.contains(this);
    }

    public boolean isTemporal() {
        return TEMPORALS.contains(this);
    }
}
