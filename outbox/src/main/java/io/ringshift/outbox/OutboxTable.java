package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import com.google.common.hash.Hashing;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.mysql.SqlQuoting;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * SQL access to the message table. Messages are selected by state, never by the highest sequence number seen, so one
 * that commits late is also delivered. A delivered message is deleted. Any number of relays may process the same
 * messages concurrently.
 */
record OutboxTable(OutboxConnection outboxConnection) {
    /** A longer body is read separately, so that a batch's size is known before it is loaded into memory. */
    private static final int MAX_INLINE_BODY_BYTES = 4096;

    private static final int MAX_BATCH_BYTES = 8 << 20;
    private static final int MAX_ERROR_LENGTH = 1000;
    private static final String IS_DELIVERABLE_SQL = "state <= " + OutboxRecord.State.WAITING.getCode();
    private static final String IS_FAILED_SQL =
            "state IN (" + OutboxRecord.State.WAITING.getCode() + ", " + OutboxRecord.State.DEAD.getCode() + ")";

    /** A failed message and its retry schedule. A null {@code delay} makes it a dead letter. */
    record FailedDelivery(
            OutboxRecord message, int attempts, @Nullable Duration delay, String error) {}

    private record Row(OutboxRecord message, int length) {}

    static String getTableName(OutboxSqlExecutor.ShardContext context, int slot) {
        return context.getOutboxTableName(OutboxTables.MESSAGES, slot);
    }

    /** The table that stores {@code messages}, which is one group of {@link OutboxSqlExecutor#runGroupedByShard}. */
    private static String getTableName(OutboxSqlExecutor.ShardContext context, List<OutboxRecord> messages) {
        return getTableName(context, messages.get(0).slot());
    }

    UUID insertMessage(ResolvedAddress from, String destination, ResolvedAddress to, byte[] body) {
        UUID id = OutboxRecord.generateId();
        long stream = Hashing.farmHashFingerprint64()
                .hashString(
                        from.slot() + " " + from.bytes().length() + " " + from.bytes() + destination + " " + to.slot()
                                + " " + to.bytes(),
                        UTF_8)
                .asLong();
        outboxConnection.writeWithKey(
                from,
                context -> context.session()
                        .update("INSERT INTO " + getTableName(context, from.slot())
                                + " (id, slot, destination, stream, to_slot, to_key, body, sent) VALUES ("
                                + OutboxRecord.toSqlLiteral(id) + ", " + from.slot() + ", "
                                + SqlQuoting.toStringLiteral(destination) + ", " + stream
                                + ", " + to.slot() + ", "
                                + SqlQuoting.toHexLiteral(to.toKeyBytes()) + ", " + SqlQuoting.toHexLiteral(body) + ", "
                                + OutboxTables.NOW_MICROS_SQL + ")"));
        return id;
    }

    /**
     * Returns the destinations for which {@code partition} may have due messages. The cost depends only on the number of
     * destinations.
     */
    Set<String> findDueDestinations(OutboxPartition partition) {
        Set<String> names = new HashSet<>();
        partition.queryList(
                outboxConnection,
                OutboxTables.MESSAGES,
                (table, inPartition) -> "SELECT CAST(destination AS BINARY), state, first <= "
                        + OutboxTables.NOW_MICROS_SQL + " FROM (SELECT destination, state, MIN(due) AS first FROM "
                        + table + " FORCE INDEX (queue) GROUP BY destination, state) queues LIMIT " + Integer.MAX_VALUE,
                row -> row.getInt(2) <= OutboxRecord.State.WAITING.getCode()
                        && row.getBoolean(3)
                        && names.add(new String(row.getBytes(1), UTF_8)));
        return names;
    }

    /**
     * Returns at most {@code limit} messages in {@code state}: ready messages in send order, or else failed messages
     * that are due.
     */
    List<OutboxRecord> fetchBatch(OutboxPartition partition, String destination, OutboxRecord.State state, int limit) {
        String dueClause = state == OutboxRecord.State.READY
                ? " AND due = 0 ORDER BY seq"
                : " AND due <= " + OutboxTables.NOW_MICROS_SQL + " ORDER BY due, seq";
        return loadBodies(partition.queryList(
                outboxConnection,
                OutboxTables.MESSAGES,
                (table, inPartition) -> buildFetchSql(table, destination) + " AND state = " + state.getCode() + " AND "
                        + inPartition + dueClause + " LIMIT " + limit,
                OutboxTable::readRow));
    }

    /** Uses one statement, so that each unblocked message is returned with all earlier messages of its stream. */
    private static String buildFetchSql(String table, String destination) {
        String queueCondition = "destination = " + SqlQuoting.toStringLiteral(destination);
        // The server evaluates this once, which usually avoids a lookup of each message's stream.
        String anyFailed = "EXISTS (SELECT 1 FROM " + table + " FORCE INDEX (queue) WHERE " + queueCondition
                + " AND state > " + OutboxRecord.State.READY.getCode() + ")";
        return "SELECT id, slot, seq, stream, to_slot, to_key, IF(LENGTH(body) > " + MAX_INLINE_BODY_BYTES
                + ", '', body), attempts, " + anyFailed + " AND EXISTS (SELECT 1 FROM " + table
                + " e FORCE INDEX (stream) WHERE e.stream = m.stream AND e.state > "
                + OutboxRecord.State.READY.getCode() + " AND e.seq < m.seq),"
                + " LENGTH(body) FROM " + table + " m FORCE INDEX (queue) WHERE " + queueCondition;
    }

    private static Row readRow(ResultSet row) throws SQLException {
        return new Row(
                new OutboxRecord(
                        OutboxRecord.decodeId(row.getBytes(1)),
                        row.getInt(2),
                        row.getLong(3),
                        row.getLong(4),
                        ResolvedAddress.of(row.getBytes(6), row.getInt(5)),
                        row.getBytes(7),
                        row.getInt(8),
                        row.getBoolean(9)),
                row.getInt(10));
    }

    private List<OutboxRecord> loadBodies(List<Row> rows) {
        int count = 0;
        for (long bytes = 0; count < rows.size() && bytes < MAX_BATCH_BYTES; count++) {
            bytes += rows.get(count).length();
        }
        List<Row> batch = rows.subList(0, count);
        Map<UUID, byte[]> bodies = new HashMap<>();
        List<OutboxRecord> large = batch.stream()
                .filter(row -> row.length() > MAX_INLINE_BODY_BYTES)
                .map(Row::message)
                .toList();
        if (!large.isEmpty()) {
            runInAutoCommit(large, false, (context, shardMessages) -> {
                String sql = "SELECT id, body FROM " + getTableName(context, shardMessages) + " WHERE "
                        + OutboxRecord.buildIdCondition(shardMessages, OutboxRecord::id) + " LIMIT "
                        + shardMessages.size();
                bodies.putAll(context.session()
                        .queryMap(sql, row -> OutboxRecord.decodeId(row.getBytes(1)), row -> row.getBytes(2)));
            });
        }
        return batch.stream()
                .filter(row -> row.length() <= MAX_INLINE_BODY_BYTES
                        || bodies.containsKey(row.message().id()))
                .map(row -> row.message()
                        .withBody(bodies.getOrDefault(
                                row.message().id(), row.message().body())))
                .toList();
    }

    /** Returns the IDs of the {@code items} whose messages still exist. */
    <T> Set<UUID> findExistingIds(Collection<T> items, Function<T, UUID> id, ToIntFunction<T> slot) {
        Set<UUID> found = new HashSet<>();
        outboxConnection.runGroupedByShard(items, slot, false, (context, shardItems) -> {
            String sql = "SELECT id FROM " + getTableName(context, slot.applyAsInt(shardItems.get(0)))
                    + " FORCE INDEX (PRIMARY) WHERE " + OutboxRecord.buildIdCondition(shardItems, id) + " LIMIT "
                    + shardItems.size();
            found.addAll(context.session().queryList(sql, row -> OutboxRecord.decodeId(row.getBytes(1))));
        });
        return found;
    }

    /** Deletes {@code messages}, and unblocks the messages that they blocked. */
    void remove(List<OutboxRecord> messages) {
        List<OutboxRecord> notReady = new ArrayList<>();
        runInAutoCommit(messages, true, (context, shardMessages) -> {
            if (delete(context, shardMessages, " AND state = " + OutboxRecord.State.READY.getCode())
                    < shardMessages.size()) {
                notReady.addAll(shardMessages);
            }
        });
        remove(notReady, null);
    }

    /**
     * Deletes the {@code messages} that are in {@code state}, or in any state if it is null, and unblocks their
     * successors.
     */
    void remove(List<OutboxRecord> messages, OutboxRecord.@Nullable State state) {
        modifyMessages(
                messages,
                (context, shardMessages) -> deleteAndRelease(
                        context, shardMessages, state == null ? "" : " AND state = " + state.getCode()));
    }

    private static void deleteAndRelease(
            OutboxSqlExecutor.ShardContext context, List<OutboxRecord> messages, String condition) {
        if (delete(context, messages, condition) > 0) {
            context.session()
                    .update("UPDATE " + getTableName(context, messages)
                            + " FORCE INDEX (stream) SET state = "
                            + OutboxRecord.State.READY.getCode() + " WHERE state = " + OutboxRecord.State.HELD.getCode()
                            + " AND "
                            + buildStreamCondition(messages));
        }
    }

    /**
     * Stores {@code claim}, which is unique, in the column {@code error} of the messages, replacing any earlier claim.
     *
     * @return false if one of the messages is deleted, held or dead
     */
    boolean claim(List<OutboxRecord> messages, String claim) {
        AtomicLong claimedCount = new AtomicLong();
        runInAutoCommit(
                messages,
                true,
                (context, shardMessages) -> claimedCount.addAndGet(updateMessages(
                        context, shardMessages, "error = " + SqlQuoting.toStringLiteral(claim), IS_DELIVERABLE_SQL)));
        return claimedCount.get() == messages.size();
    }

    /**
     * Deletes the messages of each shard on which all of them still have {@code claim}.
     *
     * @return whether that was so on every shard
     */
    boolean removeClaimed(List<OutboxRecord> messages, String claim) {
        AtomicLong removedCount = new AtomicLong();
        modifyMessages(messages, (context, shardMessages) -> {
            long claimedCount = context.session()
                    .queryLong("SELECT COUNT(*) FROM "
                            + getTableName(context, shardMessages) + " FORCE INDEX (PRIMARY) WHERE "
                            + OutboxRecord.buildIdCondition(shardMessages, OutboxRecord::id) + " AND error = "
                            + SqlQuoting.toStringLiteral(claim) + " FOR UPDATE");
            if (claimedCount == shardMessages.size()) {
                deleteAndRelease(context, shardMessages, "");
                removedCount.addAndGet(claimedCount);
            }
        });
        return removedCount.get() == messages.size();
    }

    static long delete(OutboxSqlExecutor.ShardContext context, List<OutboxRecord> messages, String condition) {
        // No alias, because a trigger extends the application's LOCK TABLES to this table only under its name.
        String table = getTableName(context, messages);
        return context.session()
                .update("DELETE " + table + " FROM " + table
                        + " FORCE INDEX (PRIMARY) WHERE " + OutboxRecord.buildIdCondition(messages, OutboxRecord::id)
                        + condition);
    }

    /** Makes dead letters due immediately, and resets their attempt counts. */
    void resetDeadLetters(List<OutboxRecord> messages) {
        modifyMessages(
                messages,
                (context, shardMessages) -> updateMessages(
                        context,
                        shardMessages,
                        "state = " + OutboxRecord.State.WAITING.getCode() + ", due = 0, attempts = 0",
                        "state = " + OutboxRecord.State.DEAD.getCode()));
    }

    void recordFailures(List<FailedDelivery> failures) {
        modifyByShard(
                failures,
                failure -> failure.message().slot(),
                (context, shardMessages) -> shardMessages.stream()
                        .collect(Collectors.groupingBy(
                                OutboxTable::buildAssignments,
                                Collectors.mapping(FailedDelivery::message, Collectors.toList())))
                        .forEach((assignments, group) ->
                                updateMessages(context, group, assignments, IS_DELIVERABLE_SQL)));
    }

    private static String buildAssignments(FailedDelivery failure) {
        Duration delay = failure.delay();
        return "state = " + (delay == null ? OutboxRecord.State.DEAD : OutboxRecord.State.WAITING).getCode()
                + ", attempts = "
                + failure.attempts()
                + ", due = " + OutboxTables.NOW_MICROS_SQL + " + " + (delay == null ? 0 : delay.toNanos() / 1000)
                + ", error = LEFT("
                + SqlQuoting.toStringLiteral(Ascii.truncate(failure.error(), MAX_ERROR_LENGTH, "...")) + ", "
                + MAX_ERROR_LENGTH + ")";
    }

    /**
     * Marks {@code messages} as held if an earlier message of their stream has failed. A row lock prevents that
     * message's deletion until they are marked.
     */
    void blockBehindFailures(List<OutboxRecord> messages) {
        modifyMessages(messages, (context, shardMessages) -> {
            Map<Long, Long> firstFailed = new HashMap<>();
            context.session()
                    .queryList(
                            "SELECT stream, seq FROM "
                                    + getTableName(context, shardMessages)
                                    + " FORCE INDEX (stream, PRIMARY) WHERE " + IS_FAILED_SQL + " AND "
                                    + buildStreamCondition(shardMessages)
                                    + " LIMIT " + Integer.MAX_VALUE + " FOR UPDATE",
                            row -> firstFailed.merge(row.getLong(1), row.getLong(2), Math::min));
            List<OutboxRecord> held = shardMessages.stream()
                    .filter(message -> firstFailed.getOrDefault(message.stream(), Long.MAX_VALUE) < message.seq())
                    .toList();
            if (!held.isEmpty()) {
                updateMessages(
                        context,
                        held,
                        "state = " + OutboxRecord.State.HELD.getCode() + ", due = 0",
                        IS_DELIVERABLE_SQL);
            }
        });
    }

    private static long updateMessages(
            OutboxSqlExecutor.ShardContext context, List<OutboxRecord> messages, String assignments, String condition) {
        return context.session()
                .update("UPDATE " + getTableName(context, messages) + " FORCE INDEX (PRIMARY) SET "
                        + assignments + " WHERE " + OutboxRecord.buildIdCondition(messages, OutboxRecord::id) + " AND "
                        + condition);
    }

    /** With their slots, because during a move a shard also has copies of messages that it does not own. */
    private static String buildStreamCondition(List<OutboxRecord> messages) {
        return messages.stream()
                        .map(message -> String.valueOf(message.stream()))
                        .distinct()
                        .collect(Collectors.joining(",", "stream IN (", ")"))
                + messages.stream()
                        .map(message -> String.valueOf(message.slot()))
                        .distinct()
                        .collect(Collectors.joining(",", " AND slot IN (", ")"));
    }

    private void runInAutoCommit(
            List<OutboxRecord> messages,
            boolean isWrite,
            BiConsumer<OutboxSqlExecutor.ShardContext, List<OutboxRecord>> action) {
        outboxConnection.runInAutoCommit(
                () -> outboxConnection.runGroupedByShard(messages, OutboxRecord::slot, isWrite, action));
    }

    private void modifyMessages(
            List<OutboxRecord> messages, BiConsumer<OutboxSqlExecutor.ShardContext, List<OutboxRecord>> action) {
        modifyByShard(messages, OutboxRecord::slot, action);
    }

    /** Locks no gaps, in which a sender would wait or become the victim of a deadlock. */
    private <T> void modifyByShard(
            List<T> items, ToIntFunction<T> slot, BiConsumer<OutboxSqlExecutor.ShardContext, List<T>> action) {
        if (!items.isEmpty()) {
            outboxConnection.inTransaction(
                    OutboxConnection.Isolation.READ_COMMITTED,
                    () -> outboxConnection.runGroupedByShard(items, slot, true, action));
        }
    }

    /**
     * Returns at most {@code limit} messages after {@code seq} that the open transaction's triggers have enqueued, by
     * destination.
     */
    static Map<String, List<OutboxRecord>> readTriggerMessages(
            OutboxSqlExecutor.ShardContext context, RoutingScope scope, long seq, int limit) {
        Map<String, List<OutboxRecord>> messages = new HashMap<>();
        context.session()
                .queryList(
                        "SELECT id, slot, seq, to_slot, body, CAST(destination AS BINARY) FROM "
                                + getTableName(context, scope.equals(RoutingScope.HOME) ? OutboxTables.HOME_SLOT : 0)
                                + " FORCE INDEX (stream, seq) WHERE stream = CONNECTION_ID() AND state = "
                                + OutboxRecord.State.READY.getCode() + " AND seq > " + seq + " AND "
                                + context.buildScopeCondition(scope) + " ORDER BY seq LIMIT " + limit,
                        row -> messages.computeIfAbsent(new String(row.getBytes(6), UTF_8), name -> new ArrayList<>())
                                .add(new OutboxRecord(
                                        OutboxRecord.decodeId(row.getBytes(1)),
                                        row.getInt(2),
                                        row.getLong(3),
                                        0,
                                        new ResolvedAddress("", row.getInt(4)),
                                        row.getBytes(5),
                                        0,
                                        false)));
        return messages;
    }
}
