package io.ringshift.mysql;

import com.mysql.cj.ServerVersion;
import java.util.Optional;

/** The differences between the servers that ringshift connects to. MariaDB has the features of MySQL 5.7 here. */
public final class ServerFlavor {
    /** A large buffer saves merge passes for a large table, but takes longer to set up and to sort in. */
    private static final long SORT_BYTES_PER_ROW = 8;

    private static final long MAX_SORT_BYTES = 64 << 20;

    private final ServerVersion version;

    /** {@code productVersion} is the version in the server's handshake, such as {@code 8.4.2-log}. */
    ServerFlavor(String productVersion) {
        this.version = ServerVersion.parseVersion(productVersion.contains("MariaDB") ? "5.7.0" : productVersion);
    }

    private boolean isAtLeast(int major, int minor, int patch) {
        return version.meetsMinimum(new ServerVersion(major, minor, patch));
    }

    public boolean hasPartialRevokes() {
        return isAtLeast(8, 0, 16);
    }

    /** Whether it can list the types inside a JSON value and measure its size, which row digests require too. */
    public boolean hasJsonTable() {
        return isAtLeast(8, 0, 19);
    }

    /** Whether {@code INSERT} accepts a row alias in place of {@code VALUES()}. */
    public boolean hasRowAlias() {
        return isAtLeast(8, 0, 19);
    }

    /** Whether a prepared XA branch and its binlog events both survive a crash of the server. */
    public boolean hasCrashSafeXa() {
        return isAtLeast(8, 0, 30);
    }

    /** Returns the word for a replica in statements such as {@code SHOW REPLICA STATUS}, and in their columns. */
    public String getReplicaKeyword() {
        return isAtLeast(8, 0, 22) ? "REPLICA" : "SLAVE";
    }

    public String getReplicaLagColumn() {
        return isAtLeast(8, 0, 22) ? "Seconds_Behind_Source" : "Seconds_Behind_Master";
    }

    /** Returns the statement that shows the end of the binlog and its filters. */
    public String getBinlogStatusSql() {
        return isAtLeast(8, 2, 0) ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS";
    }

    /** Returns the prefix that explains a query as a table, whatever {@code explain_format} is. */
    public String getExplainSql() {
        return isAtLeast(8, 0, 32) ? "EXPLAIN FORMAT = TRADITIONAL " : "EXPLAIN ";
    }

    /** Whether every new transaction gets a MySQL GTID. MariaDB lacks the variable. */
    public static boolean usesGtids(AdminConnection session) {
        return session.queryFirst("SHOW GLOBAL VARIABLES LIKE 'gtid_mode'", row -> row.getString(2))
                .equals(Optional.of("ON"));
    }

    /** Sizes innodb_ddl_buffer_size for building the indexes of {@code rows} rows, if the server has that variable. */
    public static void sizeSortBuffer(AdminConnection session, long rows) {
        if (session.getFlavor().isAtLeast(8, 0, 27)) {
            session.update(
                    "SET innodb_ddl_buffer_size = CAST(GREATEST(@@GLOBAL.innodb_ddl_buffer_size, ?) AS UNSIGNED)",
                    Math.min(MAX_SORT_BYTES, rows * SORT_BYTES_PER_ROW));
        }
    }
}
