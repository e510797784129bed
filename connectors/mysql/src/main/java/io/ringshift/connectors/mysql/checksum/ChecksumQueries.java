package io.ringshift.connectors.mysql.checksum;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import java.math.BigInteger;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * Hashes rows inside the server, over an encoding that no two sequences of rows share. A range's digest is SHA-256 of
 * all its rows in the order of their key, which costs half as much as a digest of each.
 */
public final class ChecksumQueries {
    /**
     * Exceeds the row count of any range, unless the copy has diverged widely; then any subset of its rows shows the
     * difference.
     */
    static final int MAX_ROWS = 100_000;

    /** Maximum bytes that the server buffers for one range. */
    private static final int MAX_BYTES = 64 << 20;

    private final RowKeySqlBuilder keys;
    private final String row;
    private final String filter;

    /** The row count and the digest of a range. */
    public record RangeChecksum(long rowCount, BigInteger digest) {
        /** Returns the checksum of the rows of both, if both are unordered. */
        public RangeChecksum plus(RangeChecksum other) {
            return new RangeChecksum(rowCount + other.rowCount, digest.xor(other.digest));
        }
    }

    public ChecksumQueries(List<Column> columns, RowKeySqlBuilder keys, String filter) {
        this.keys = keys;
        this.filter = filter;
        this.row = columns.stream()
                .map(Column::buildDigestSql)
                .collect(Collectors.joining(", ", "CONCAT_WS(_binary',', ", ")"));
    }

    /**
     * Returns empty if the range is too large to hash in one query.
     *
     * @param isOrdered false for the XOR of the rows' digests, which can be combined over several tables
     */
    public Optional<RangeChecksum> computeRangeChecksum(
            AdminConnection session, String table, String condition, boolean isOrdered) {
        // Rows that came in another order would only make the digests differ, and be compared one by one.
        String digest =
                isOrdered ? "SHA2(GROUP_CONCAT(" + row + "), 256)" : "HEX(BIT_XOR(UNHEX(SHA2(" + row + ", 256))))";
        Optional<RangeChecksum> checksum = session.queryFirst(
                "SELECT /*+ SET_VAR(group_concat_max_len = " + MAX_BYTES + ") */ COUNT(*), IFNULL(" + digest + ", '')"
                        + buildFromClause(table, condition),
                result -> new RangeChecksum(result.getLong(1), new BigInteger("0" + result.getString(2), 16)));
        return session.queryLong("SHOW COUNT(*) WARNINGS") == 0 ? checksum : Optional.empty();
    }

    /** {@code lockClause} is empty, or a locking clause. */
    Map<RowKey, String> readDigestsByKey(AdminConnection session, String table, String condition, String lockClause) {
        Map<RowKey, String> digests = new HashMap<>();
        int column = keys.getColumns().size() + 1;
        session.queryList(
                        "SELECT " + keys.buildSelectSql() + ", IFNULL(SHA2(" + row + ", 256), '')"
                                + buildFromClause(table, condition) + " LIMIT " + MAX_ROWS + " " + lockClause,
                        result -> Map.entry(keys.read(result), result.getString(column)))
                .forEach(entry -> digests.put(entry.getKey(), entry.getValue()));
        requireNoTruncation(session, table);
        return digests;
    }

    private String buildFromClause(String table, String condition) {
        return " FROM " + SqlQuoting.quote(table) + " " + keys.buildIndexHint() + " WHERE " + condition + " AND "
                + filter;
    }

    /** A value that MySQL could not build becomes NULL with only a warning, and would then go unchecked. */
    private static void requireNoTruncation(AdminConnection session, String table) {
        session.queryList("SHOW WARNINGS", row -> {
            if (row.getInt(2) == 1301 || row.getInt(2) == 1260) {
                throw new SQLException("A row of " + table + " is too large to verify: " + row.getString(3)
                        + ". Raise max_allowed_packet");
            }
            return true;
        });
    }
}
