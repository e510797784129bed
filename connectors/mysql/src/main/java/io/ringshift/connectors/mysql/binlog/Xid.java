package io.ringshift.connectors.mysql.binlog;

import io.ringshift.cluster.BranchId;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.HexFormat;

/** The ID of an XA branch, in the form in which the binlog has it: {@code X'gtrid',X'bqual',formatID}. */
public record Xid(String sql) {
    /** Parses a logged statement, such as {@code XA COMMIT X'61',X'',1}. */
    public static Xid fromStatement(String statement) {
        return new Xid(statement.substring(statement.indexOf(' ', "XA ".length()) + 1));
    }

    /** Reads a row of {@code XA RECOVER}. */
    static Xid read(ResultSet row) throws SQLException {
        byte[] data = row.getBytes("data");
        int gtridLength = row.getInt("gtrid_length");
        HexFormat hex = HexFormat.of();
        return new Xid("X'" + hex.formatHex(data, 0, gtridLength) + "',X'"
                + hex.formatHex(data, gtridLength, data.length) + "'," + row.getLong("formatID"));
    }

    /** Whether anything other than ringshift's driver created the branch. */
    public boolean isForeign() {
        return !sql.endsWith("," + BranchId.FORMAT_ID);
    }

    @Override
    public String toString() {
        return sql;
    }
}
