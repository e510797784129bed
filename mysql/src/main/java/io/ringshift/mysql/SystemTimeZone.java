package io.ringshift.mysql;

import java.time.ZoneOffset;
import org.jspecify.annotations.Nullable;

/**
 * What {@code time_zone = 'SYSTEM'} means on one server. The name alone does not identify a time zone, because each
 * server resolves it through its own operating system.
 *
 * @param fixedOffset the offset from UTC, such as {@code +02:00}, or null if the offset has ever changed
 * @param offsetDigest a checksum of the offsets in each week from 1970 to 2037; 0 if {@code fixedOffset} is set
 */
public record SystemTimeZone(@Nullable String fixedOffset, long offsetDigest) {
    public static final String NAME = "SYSTEM";

    private static final String WEEKLY_OFFSETS = "(SELECT utc, TIMESTAMPDIFF(SECOND, utc, CONVERT_TZ(utc, '+00:00',"
            + " 'SYSTEM')) seconds FROM (SELECT TIMESTAMP '1970-01-04 12:00:00' + INTERVAL n WEEK utc"
            + " FROM JSON_TABLE(CONCAT('[', REPEAT('0,', 3500), '0]'), '$[*]' COLUMNS (n FOR ORDINALITY)) n) weeks) offsets";
    private static final String DIGEST = "SUM(CRC32(CONCAT(utc, seconds)))";

    public static SystemTimeZone read(AdminConnection session) {
        if (session.queryString("SELECT @@system_time_zone").orElseThrow().equals("UTC")) {
            return new SystemTimeZone("+00:00", 0);
        }
        return session.queryFirst(
                        "SELECT MIN(seconds), MAX(seconds), " + DIGEST + " FROM " + WEEKLY_OFFSETS,
                        row -> row.getInt(1) == row.getInt(2)
                                ? new SystemTimeZone(formatOffset(row.getInt(1)), 0)
                                : new SystemTimeZone(null, row.getLong(3)))
                .orElseThrow();
    }

    private static String formatOffset(int seconds) {
        return seconds == 0 ? "+00:00" : ZoneOffset.ofTotalSeconds(seconds).getId();
    }

    /**
     * Returns an SQL expression that selects this time zone on any server. On a server that cannot provide it, assigning
     * the expression to {@code time_zone} fails with {@link ErrorCategory#TIME_ZONE}.
     */
    String toExpression() {
        return fixedOffset != null
                ? SqlQuoting.toStringLiteral(fixedOffset)
                : "IF((SELECT " + DIGEST + " FROM " + WEEKLY_OFFSETS + ") = " + offsetDigest
                        + ", 'SYSTEM', 'the SYSTEM time zone of the home shard')";
    }
}
