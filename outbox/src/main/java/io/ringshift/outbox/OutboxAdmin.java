package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Utf8;
import com.google.common.collect.Comparators;
import com.google.common.collect.Multiset;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.ParallelTasks;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.Predicate;

/** Lists, retries and discards undelivered messages, for operators. */
public final class OutboxAdmin {
    private static final int PAGE_SIZE = 1000;

    private final OutboxConnection outboxConnection;

    /**
     * Counts of one destination's undelivered messages.
     *
     * @param retrying messages that have failed and will be retried
     * @param held messages that are blocked by an earlier failed message
     * @param relays the number of running relays that can deliver them
     * @param error the last error of a failed message; empty if none has failed
     */
    public record QueueStats(
            String destination,
            long ready,
            long retrying,
            long held,
            long dead,
            Duration oldest,
            int relays,
            String error) {
        QueueStats plus(QueueStats other) {
            return new QueueStats(
                    destination,
                    ready + other.ready,
                    retrying + other.retrying,
                    held + other.held,
                    dead + other.dead,
                    Comparators.max(oldest, other.oldest),
                    relays,
                    error.isEmpty() ? other.error : error);
        }
    }

    /**
     * A message that has exhausted its attempts. {@code key} is its recipient key, and empty for a derived table's
     * message.
     */
    public record DeadLetter(UUID id, String destination, String key, Instant sent, int attempts, String error) {}

    private record DeadLetterRow(DeadLetter deadLetter, OutboxRecord outboxRecord) {}

    /** {@code connection} is the driver's. */
    public OutboxAdmin(Connection connection) throws SQLException {
        this.outboxConnection = OutboxConnection.of(connection);
        Outbox.requireInstalled(outboxConnection.getTopology());
    }

    /** Returns the statistics of each destination. It scans every undelivered message. */
    public List<QueueStats> getQueueStats() {
        Multiset<String> relays = RelayMembership.countRunningRelays(outboxConnection.getStore());
        String select = "SELECT destination, " + buildCountSql(OutboxRecord.State.READY)
                + buildCountSql(OutboxRecord.State.WAITING) + buildCountSql(OutboxRecord.State.HELD)
                + buildCountSql(OutboxRecord.State.DEAD) + "GREATEST(0, " + OutboxTables.NOW_MICROS_SQL
                + " - MIN(sent)), MAX(error) FROM ";
        Map<String, QueueStats> queues = new TreeMap<>();
        for (OutboxPartition partition : OutboxPartition.listAll(outboxConnection.getTopology())) {
            partition
                    .queryList(
                            outboxConnection,
                            OutboxTables.MESSAGES,
                            (table, inPartition) -> select + table + " WHERE " + inPartition + " GROUP BY destination",
                            row -> readQueueStats(row, relays))
                    .forEach(queue -> queues.merge(queue.destination(), queue, QueueStats::plus));
        }
        return List.copyOf(queues.values());
    }

    private static QueueStats readQueueStats(ResultSet row, Multiset<String> relays) throws SQLException {
        return new QueueStats(
                row.getString(1),
                row.getLong(2),
                row.getLong(3),
                row.getLong(4),
                row.getLong(5),
                Duration.ofMillis(row.getLong(6) / 1000),
                relays.count(RelayMembership.getKind(row.getString(1))),
                row.getString(7));
    }

    private static String buildCountSql(OutboxRecord.State state) {
        return "SUM(state = " + state.getCode() + "), ";
    }

    /** Returns their count. */
    public long forEachDead(Predicate<DeadLetter> filter, Consumer<DeadLetter> action) {
        return forEachPage(filter, page -> page.forEach(deadLetterRow -> action.accept(deadLetterRow.deadLetter())));
    }

    /** Resets the attempts of the dead letters that match {@code filter}, and returns their count. */
    public long retry(Predicate<DeadLetter> filter) {
        return forEachPage(
                filter,
                page -> new OutboxTable(outboxConnection)
                        .resetDeadLetters(
                                page.stream().map(DeadLetterRow::outboxRecord).toList()));
    }

    /**
     * Permanently deletes the dead letters that match {@code filter}, unblocks their successors, and returns the deleted
     * count.
     */
    public long discard(Predicate<DeadLetter> filter) {
        return forEachPage(
                filter,
                page -> new OutboxTable(outboxConnection)
                        .remove(page.stream().map(DeadLetterRow::outboxRecord).toList(), OutboxRecord.State.DEAD));
    }

    private long forEachPage(Predicate<DeadLetter> filter, Consumer<List<DeadLetterRow>> action) {
        long count = 0;
        for (OutboxPartition partition : OutboxPartition.listAll(outboxConnection.getTopology())) {
            List<DeadLetterRow> page = List.of();
            do {
                ParallelTasks.throwIfInterrupted();
                String lastIdLiteral = OutboxRecord.toSqlLiteral(
                        page.isEmpty()
                                ? new UUID(0, 0)
                                : page.get(page.size() - 1).deadLetter().id());
                page = partition.queryList(
                        outboxConnection,
                        OutboxTables.MESSAGES,
                        (table, inPartition) ->
                                "SELECT id, destination, to_key, sent, attempts, error, slot, stream FROM " + table
                                        + " WHERE state = " + OutboxRecord.State.DEAD.getCode() + " AND id > "
                                        + lastIdLiteral + " AND " + inPartition + " ORDER BY id LIMIT " + PAGE_SIZE,
                        OutboxAdmin::readDeadLetterRow);
                List<DeadLetterRow> chosen = page.stream()
                        .filter(deadLetterRow -> filter.test(deadLetterRow.deadLetter()))
                        .toList();
                action.accept(chosen);
                count += chosen.size();
            } while (page.size() >= PAGE_SIZE);
        }
        return count;
    }

    private static DeadLetterRow readDeadLetterRow(ResultSet row) throws SQLException {
        UUID id = OutboxRecord.decodeId(row.getBytes(1));
        byte[] key = row.getBytes(3);
        return new DeadLetterRow(
                new DeadLetter(
                        id,
                        row.getString(2),
                        Utf8.isWellFormed(key) ? new String(key, UTF_8) : SqlQuoting.toHexLiteral(key),
                        Instant.EPOCH.plus(row.getLong(4), ChronoUnit.MICROS),
                        row.getInt(5),
                        row.getString(6)),
                new OutboxRecord(id, row.getInt(7), 0, row.getLong(8), ResolvedAddress.HOME, new byte[0], 0, false));
    }

    /** Like {@link #discard(Predicate)}. If any message matches, first passes their count to {@code confirmation}, which throws to abort. */
    public long discard(Predicate<DeadLetter> filter, LongConsumer confirmation) {
        long matchCount = forEachDead(filter, deadLetter -> {});
        if (matchCount == 0) {
            return 0;
        }
        confirmation.accept(matchCount);
        return discard(filter);
    }
}
