package io.ringshift.admin.shard;

import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.outbox.OutboxTables;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.Optional;

/**
 * Validates a failover from a running server: the old primary must be read-only, and the new primary must have all its
 * writes.
 */
final class FailoverValidator {
    private FailoverValidator() {}

    static void requireSafeFailover(AdminConnection oldPrimary, AdminConnection newPrimary) {
        if (oldPrimary.queryLong("SELECT @@super_read_only") == 0) {
            throw RingshiftException.refused(
                    ErrorCode.FAILOVER_UNSAFE,
                    oldPrimary.getServerLabel() + " still accepts writes, which the new server would not receive."
                            + " Run SET PERSIST super_read_only = ON on it, and let the new server catch up.");
        }
        Optional<String> difference =
                ShardIdentityValidator.hasGtids(oldPrimary) && ShardIdentityValidator.hasGtids(newPrimary)
                        ? findMissingTransactions(oldPrimary, newPrimary)
                        : findDifferingTable(oldPrimary, newPrimary);
        difference.ifPresent(description -> {
            throw RingshiftException.refused(
                    ErrorCode.REPLICA_BEHIND,
                    newPrimary.getServerLabel() + " is behind the old server: " + description
                            + ". Let it catch up, and try again.");
        });
    }

    private static Optional<String> findMissingTransactions(AdminConnection oldPrimary, AdminConnection newPrimary) {
        return newPrimary
                .queryString(
                        "SELECT GTID_SUBTRACT(?, @@global.gtid_executed)",
                        oldPrimary.queryString("SELECT @@global.gtid_executed").orElse(""))
                .filter(missing -> !missing.isEmpty())
                .map(missing -> "it lacks the transactions " + missing.replace("\n", ""));
    }

    private static Optional<String> findDifferingTable(AdminConnection oldPrimary, AdminConnection newPrimary) {
        return DatabaseSchema.read(oldPrimary).tables().keySet().stream()
                .filter(table -> !OutboxTables.isMetadataTable(table))
                .filter(table -> !computeChecksum(oldPrimary, table).equals(computeChecksum(newPrimary, table)))
                .findFirst()
                .map(table -> "its table " + table + " differs");
    }

    private static String computeChecksum(AdminConnection session, String table) {
        return session.queryFirst("CHECKSUM TABLE " + SqlQuoting.quote(table), row -> String.valueOf(row.getString(2)))
                .orElseThrow();
    }
}
