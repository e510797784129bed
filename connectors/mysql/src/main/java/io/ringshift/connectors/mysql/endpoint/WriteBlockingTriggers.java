package io.ringshift.connectors.mysql.endpoint;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import java.time.Duration;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Triggers that reject every write to a table but the job's own. Creating or dropping one waits for the table's open
 * transactions. The two sides of a job can share a database, so every method selects triggers by their table.
 */
public final class WriteBlockingTriggers {
    private static final List<String> EVENTS = List.of("INSERT", "UPDATE", "DELETE");

    private static final int LOCK_WAIT_TIMEOUT_SECONDS = 2;

    /** A plain SELECT, because a subquery in a condition may lock the rows that it reads. */
    private static final String IS_REGISTERED_SQL = "SELECT COUNT(*) INTO is_exempt FROM " + RegisteredConnection.TABLE
            + " WHERE connection_id = CONNECTION_ID() AND IS_USED_LOCK(lock_name) <=> connection_id";

    private final FencedMysqlWriter writer;
    private final String job;
    private final String prefix;
    private final String externalPrefix;

    private record BlockTrigger(String name, String table, String event, Duration age) {}

    public WriteBlockingTriggers(FencedMysqlWriter writer, SyncState state) {
        this.writer = writer;
        this.job = state.getName();
        this.prefix = getTriggerPrefix(state);
        this.externalPrefix = prefix + TriggerDefinition.DRIVER_EXEMPTION;
    }

    public static String getTriggerPrefix(SyncState state) {
        return TriggerDefinition.WRITE_BLOCK_PREFIX + state.getId().substring(0, 8) + "_";
    }

    /** Blocks all writes to {@code physicalTables}. When it fails, no trigger is still being created. */
    public void blockWrites(List<PhysicalTable> physicalTables) {
        createTriggers(physicalTables, prefix, "IF @ringshift_mover IS NULL THEN " + buildSignalSql() + "; END IF");
        dropTriggers(physicalTables, WriteBlockingTriggers::admitsDriver);
    }

    /** Blocks the writes to {@code physicalTables} that bypass the driver. */
    public void blockExternalWriters(List<PhysicalTable> physicalTables) {
        createTriggers(
                physicalTables,
                externalPrefix,
                "BEGIN DECLARE is_exempt INT; IF @ringshift_mover IS NULL THEN " + IS_REGISTERED_SQL
                        + "; IF is_exempt = 0 THEN " + buildSignalSql() + "; END IF; END IF; END");
    }

    private String buildSignalSql() {
        // The job's name has no quote in it.
        return "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'The sync job " + job
                + " has moved this table. Write to its new place.'";
    }

    private void createTriggers(List<PhysicalTable> physicalTables, String namePrefix, String body) {
        ParallelTasks.runAllToCompletion(
                groupTablesByServer(physicalTables).entrySet(),
                server -> writer.run(server.getKey(), connection -> {
                    // Reads queue up behind a statement that waits for a table.
                    connection.update("SET lock_wait_timeout = " + LOCK_WAIT_TIMEOUT_SECONDS);
                    List<BlockTrigger> triggers = readTriggers(connection, server.getValue()).stream()
                            .filter(trigger -> namePrefix.equals(externalPrefix) || !admitsDriver(trigger))
                            .toList();
                    for (String table : server.getValue()) {
                        for (String event : EVENTS) {
                            if (!hasTrigger(triggers, table, event)) {
                                String hash = Hashing.sha256()
                                        .hashString(table + event, UTF_8)
                                        .toString();
                                connection.update("CREATE TRIGGER /* ringshift */ " + namePrefix + hash.substring(0, 24)
                                        + " BEFORE " + event + " ON " + SqlQuoting.quote(table) + " FOR EACH ROW "
                                        + body);
                            }
                        }
                    }
                }));
    }

    /** Allows writes to {@code physicalTables} again. */
    public void unblockTables(List<PhysicalTable> physicalTables) {
        dropTriggers(physicalTables, trigger -> true);
    }

    private void dropTriggers(List<PhysicalTable> physicalTables, Predicate<BlockTrigger> filter) {
        ParallelTasks.runAllToCompletion(
                groupTablesByServer(physicalTables).entrySet(),
                server -> dropTriggers(
                        server.getKey(), filter.and(trigger -> server.getValue().contains(trigger.table()))));
    }

    /** Drops all of the job's triggers on {@code servers}, whichever side their tables belong to. */
    public void dropAllTriggers(List<Shard> servers) {
        ParallelTasks.runAllToCompletion(servers, server -> dropTriggers(server, trigger -> true));
    }

    private void dropTriggers(Shard server, Predicate<BlockTrigger> filter) {
        Retry.get(() -> writer.call(server, connection -> {
            connection.update("SET lock_wait_timeout = " + LOCK_WAIT_TIMEOUT_SECONDS);
            return readTriggers(connection).stream()
                    .filter(filter)
                    .mapToLong(trigger -> connection.update(
                            "DROP /* ringshift */ TRIGGER IF EXISTS " + SqlQuoting.quote(trigger.name())))
                    .sum();
        }));
    }

    /** Returns the tables among {@code physicalTables} that accept some kind of write, according to their servers. */
    public List<PhysicalTable> findWritableTables(List<PhysicalTable> physicalTables) {
        return queryServers(physicalTables, (server, triggers) -> {
            List<BlockTrigger> fullBlocks =
                    triggers.stream().filter(trigger -> !admitsDriver(trigger)).toList();
            return physicalTables.stream()
                    .filter(physicalTable -> physicalTable.server().equals(server))
                    .filter(physicalTable ->
                            !EVENTS.stream().allMatch(event -> hasTrigger(fullBlocks, physicalTable.table(), event)))
                    .toList();
        });
    }

    /** Returns the age of the job's oldest trigger on {@code physicalTables}, by the servers' clocks; empty if there is none. */
    public Optional<Duration> measureBlockedTime(List<PhysicalTable> physicalTables) {
        return queryServers(physicalTables, (server, triggers) -> triggers).stream()
                .map(BlockTrigger::age)
                .max(Comparator.naturalOrder());
    }

    private <T> List<T> queryServers(
            List<PhysicalTable> physicalTables, BiFunction<Shard, List<BlockTrigger>, List<T>> query) {
        return ParallelTasks.map(
                        groupTablesByServer(physicalTables).entrySet(),
                        server -> query.apply(
                                server.getKey(),
                                writer.call(
                                        server.getKey(), connection -> readTriggers(connection, server.getValue()))))
                .stream()
                .flatMap(List::stream)
                .toList();
    }

    private static Map<Shard, List<String>> groupTablesByServer(List<PhysicalTable> physicalTables) {
        return physicalTables.stream()
                .distinct()
                .collect(Collectors.groupingBy(
                        PhysicalTable::server, Collectors.mapping(PhysicalTable::table, Collectors.toList())));
    }

    private static boolean admitsDriver(BlockTrigger trigger) {
        return TriggerDefinition.exemptsDriver(trigger.name());
    }

    private static boolean hasTrigger(List<BlockTrigger> triggers, String table, String event) {
        return triggers.stream()
                .anyMatch(trigger ->
                        trigger.table().equals(table) && trigger.event().equals(event));
    }

    private List<BlockTrigger> readTriggers(AdminConnection connection, Collection<String> tables) {
        return readTriggers(connection).stream()
                .filter(trigger -> tables.contains(trigger.table()))
                .toList();
    }

    private List<BlockTrigger> readTriggers(AdminConnection connection) {
        return connection.queryList(
                "SELECT trigger_name, event_object_table, event_manipulation,"
                        + " TIMESTAMPDIFF(MICROSECOND, created, NOW(6)) DIV 1000 FROM information_schema.triggers"
                        + " WHERE trigger_schema = DATABASE() AND LOCATE(?, trigger_name) = 1",
                row -> new BlockTrigger(
                        row.getString(1),
                        row.getString(2),
                        row.getString(3),
                        Duration.ofMillis(Math.max(0, row.getLong(4)))),
                prefix);
    }
}
