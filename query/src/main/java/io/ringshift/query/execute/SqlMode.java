package io.ringshift.query.execute;

import com.google.common.base.Splitter;
import java.time.YearMonth;
import java.util.Set;
import java.util.TreeSet;

/** A value of {@code sql_mode} as the server prints it, in which a combination mode comes with the modes that it implies. */
record SqlMode(Set<String> flags) {
    private static final String NO_ZERO_DATE = "NO_ZERO_DATE";
    private static final String NO_ZERO_IN_DATE = "NO_ZERO_IN_DATE";
    private static final String ALLOW_INVALID_DATES = "ALLOW_INVALID_DATES";

    static SqlMode parse(String value) {
        return new SqlMode(new TreeSet<>(Splitter.on(',').omitEmptyStrings().splitToList(value)));
    }

    /** A copy of a table has no keys, from which the server could tell that a column has one value in each group. */
    SqlMode allowAnyGrouping() {
        return without("ONLY_FULL_GROUP_BY").without("ANSI");
    }

    /** Returns the nearest mode that accepts {@code date}, which starts with {@code YYYY-MM-DD}. */
    SqlMode allowDate(String date) {
        int month = Integer.parseInt(date, 5, 7, 10);
        int day = Integer.parseInt(date, 8, 10, 10);
        if (month == 0 || day == 0) {
            return without(date.startsWith("0000-00-00") ? NO_ZERO_DATE : NO_ZERO_IN_DATE)
                    .without("TRADITIONAL");
        }
        int year = Integer.parseInt(date, 0, 4, 10);
        // To the server, year 0 is no leap year.
        if (flags.contains(ALLOW_INVALID_DATES)
                || YearMonth.of(Math.max(1, year), month).isValidDay(day)) {
            return this;
        }
        Set<String> changed = new TreeSet<>(flags);
        changed.add(ALLOW_INVALID_DATES);
        return new SqlMode(changed);
    }

    private SqlMode without(String flag) {
        if (!flags.contains(flag)) {
            return this;
        }
        Set<String> changed = new TreeSet<>(flags);
        changed.remove(flag);
        return new SqlMode(changed);
    }

    /** An empty string is a syntax error in a hint. */
    String toHintValue() {
        return flags.isEmpty() ? "0" : "'" + this + "'";
    }

    @Override
    public String toString() {
        return String.join(",", flags);
    }
}
