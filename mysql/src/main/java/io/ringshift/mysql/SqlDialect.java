package io.ringshift.mysql;

/** The parts of {@code sql_mode} that change how text is read. */
public record SqlDialect(boolean ansiQuotes, boolean backslashEscapes) {
    public static final SqlDialect DEFAULT = of("");

    public static SqlDialect of(String sqlMode) {
        return new SqlDialect(sqlMode.contains("ANSI_QUOTES"), !sqlMode.contains("NO_BACKSLASH_ESCAPES"));
    }

    /** The string literal that has {@code value} in this dialect. */
    public String quoteString(String value) {
        return "'" + (backslashEscapes ? value.replace("\\", "\\\\") : value).replace("'", "''") + "'";
    }
}
