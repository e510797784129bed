package io.ringshift.ring;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * DDL on a registered table that may not have been applied on every shard yet. No job starts while it is pending.
 *
 * @param epoch the epoch at which it began
 * @param pendingShards the shards that are not known to have applied it, in execution order
 * @param previousDigest if the DDL may have been sent to the first pending shard, a digest of the table's previous definition
 *     there
 */
public record PendingSchemaChange(
        long epoch,
        String table,
        String statement,
        List<String> pendingShards,
        @Nullable String previousDigest) {
    public PendingSchemaChange {
        pendingShards = List.copyOf(pendingShards);
    }

    public PendingSchemaChange withPreviousDigest(@Nullable String digest) {
        return new PendingSchemaChange(epoch, table, statement, pendingShards, digest);
    }

    /** Returns this change without its first pending shard; null if that was the last. */
    public @Nullable PendingSchemaChange withoutFirstPending() {
        return pendingShards.size() == 1
                ? null
                : new PendingSchemaChange(
                        epoch, table, statement, pendingShards.subList(1, pendingShards.size()), null);
    }

    /** Returns the message that explains how to finish or abandon this change. */
    public String getRemedy() {
        return "A schema change of " + table
                + " has not been applied on every shard. Run it again to finish it, or abandon it with"
                + " 'table alter " + table + " --abandon'. Statement: " + statement;
    }
}
