package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The table of deduplication records. Each is in the slot of its message's recipient key. */
record DeduplicationTable(OutboxConnection outboxConnection) {
    private static final int PURGE_BATCH_SIZE = 1000;
    private static final int LOCK_WAIT_TIMEOUT_SECONDS = 2;

    private record DeduplicationRecord(UUID id, int slot, int fromSlot) {}

    private static String getTableName(OutboxSqlExecutor.ShardContext context, int slot) {
        return context.getOutboxTableName(OutboxTables.DEDUPLICATION_RECORDS, slot);
    }

    /**
     * Returns false if one of {@code messages} already has a record. Waits for a transaction that is inserting the same
     * record.
     */
    boolean tryInsert(List<OutboxRecord> messages) {
        try {
            outboxConnection.runGroupedByShard(
                    messages, message -> message.to().slot(), true, DeduplicationTable::insertRecords);
            return true;
        } catch (MysqlException e) {
            if (e.is(ErrorCategory.DUPLICATE_KEY)) {
                return false;
            }
            throw e;
        }
    }

    private static void insertRecords(OutboxSqlExecutor.ShardContext context, List<OutboxRecord> messages) {
        String rows = messages.stream()
                .sorted(Comparator.comparing(OutboxRecord::id))
                .map(message -> "(" + OutboxRecord.toSqlLiteral(message.id()) + ","
                        + message.to().slot() + "," + message.slot() + ")")
                .collect(Collectors.joining(","));
        executeWithLockTimeout(
                context.session(),
                "INSERT INTO " + getTableName(context, messages.get(0).to().slot()) + " VALUES " + rows);
    }

    /** A process that locks these rows for longer than the timeout is paused or disconnected. */
    private static void executeWithLockTimeout(AdminConnection session, String insert) {
        session.setUntracked("@ringshift_wait = @@innodb_lock_wait_timeout, innodb_lock_wait_timeout = "
                + LOCK_WAIT_TIMEOUT_SECONDS);
        try {
            session.update(insert);
        } finally {
            if (session.isOpen()) {
                session.setUntracked("innodb_lock_wait_timeout = CAST(@ringshift_wait AS UNSIGNED)");
            }
        }
    }

    Set<UUID> findDeliveredIds(List<OutboxRecord> messages) {
        Set<UUID> found = new HashSet<>();
        outboxConnection.runGroupedByShard(messages, message -> message.to().slot(), false, (context, shardItems) -> {
            String sql = "SELECT id FROM "
                    + getTableName(context, shardItems.get(0).to().slot()) + " WHERE "
                    + OutboxRecord.buildIdCondition(shardItems, OutboxRecord::id) + " LIMIT " + shardItems.size();
            found.addAll(context.session().queryList(sql, row -> OutboxRecord.decodeId(row.getBytes(1))));
        });
        return found;
    }

    /**
     * Blocks other writers of the rows of {@code table} in {@code slots} until the transaction ends; missing rows
     * cannot be locked themselves. A lock is a row whose ID sorts after those of all deduplication records.
     */
    static void lockSlots(OutboxSqlExecutor.ShardContext context, String table, IntStream slots) {
        long tableHash =
                Hashing.farmHashFingerprint64().hashString(table, UTF_8).asLong();
        executeWithLockTimeout(
                context.session(),
                slots.sorted()
                        .distinct()
                        .mapToObj(slot -> "(" + OutboxRecord.toSqlLiteral(new UUID(-1L << 16 | slot, tableHash)) + ","
                                + slot + "," + slot + ")")
                        .collect(Collectors.joining(
                                ",",
                                "INSERT INTO " + getTableName(context, 0) + " VALUES ",
                                " ON DUPLICATE KEY UPDATE slot = slot")));
    }

    /**
     * Deletes the records of messages that were sent before {@code sentBefore} and no longer exist, while {@code shouldContinue}
     * returns true.
     */
    void purge(OutboxPartition partition, Instant sentBefore, BooleanSupplier shouldContinue) {
        String upperBound = OutboxRecord.toSqlLiteral(new UUID(Math.max(0, sentBefore.toEpochMilli()) << 16, 0));
        List<DeduplicationRecord> expired = List.of();
        do {
            String lowerBound = OutboxRecord.toSqlLiteral(
                    expired.isEmpty()
                            ? new UUID(0, 0)
                            : expired.get(expired.size() - 1).id());
            expired = partition.queryList(
                    outboxConnection,
                    OutboxTables.DEDUPLICATION_RECORDS,
                    (table, inPartition) ->
                            "SELECT id, slot, from_slot FROM " + table + " WHERE id > " + lowerBound + " AND id < "
                                    + upperBound + " AND " + inPartition + " ORDER BY id LIMIT " + PURGE_BATCH_SIZE,
                    row -> new DeduplicationRecord(
                            OutboxRecord.decodeId(row.getBytes(1)), row.getInt(2), row.getInt(3)));
            deleteUnlessMessageExists(expired);
        } while (expired.size() >= PURGE_BATCH_SIZE && shouldContinue.getAsBoolean());
    }

    private void deleteUnlessMessageExists(List<DeduplicationRecord> records) {
        outboxConnection.runInAutoCommit(() -> {
            Set<UUID> needed = new OutboxTable(outboxConnection)
                    .findExistingIds(records, DeduplicationRecord::id, DeduplicationRecord::fromSlot);
            List<DeduplicationRecord> obsolete = records.stream()
                    .filter(entry -> !needed.contains(entry.id()))
                    .toList();
            outboxConnection.runGroupedByShard(obsolete, DeduplicationRecord::slot, true, (context, shardItems) -> {
                String table = getTableName(context, shardItems.get(0).slot());
                String condition = OutboxRecord.buildIdCondition(shardItems, DeduplicationRecord::id);
                context.session().update("DELETE r FROM " + table + " r FORCE INDEX (PRIMARY) WHERE " + condition);
            });
        });
    }
}
