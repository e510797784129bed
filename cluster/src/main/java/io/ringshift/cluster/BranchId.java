package io.ringshift.cluster;

import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The xid of a transaction's branch. Its gtrid is the transaction's key and {@code number}, and its bqual is the
 * name of the deciding shard, which may need all of the bqual's 64 bytes.
 *
 * @param number distinguishes the transaction's branches, of which one server can have several
 */
public record BranchId(TransactionId transaction, int number) {
    /** "RS" and version 1 of this format. */
    public static final int FORMAT_ID = 0x52530001;

    private static final Pattern GTRID = Pattern.compile("(" + TransactionId.KEY_PATTERN + ")\\.(\\d{1,9})");
    private static final Pattern BQUAL = Pattern.compile("[\\w.-]+");

    /** Parses an xid that has {@link #FORMAT_ID}; empty if ringshift has not created it. */
    public static Optional<BranchId> parse(String gtrid, String bqual) {
        Matcher parts = GTRID.matcher(gtrid);
        return parts.matches() && BQUAL.matcher(bqual).matches()
                ? Optional.of(new BranchId(new TransactionId(parts.group(1), bqual), Integer.parseInt(parts.group(2))))
                : Optional.empty();
    }

    /** Returns the argument of an XA statement. */
    public String toSql() {
        return "'" + transaction.key() + "." + number + "','" + transaction.decidingShard() + "'," + FORMAT_ID;
    }
}
