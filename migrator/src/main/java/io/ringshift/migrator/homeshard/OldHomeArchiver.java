package io.ringshift.migrator.homeshard;

import com.google.common.base.Ascii;
import io.ringshift.admin.shard.PendingHomeChange;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.MysqlFence;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.outbox.ChangeCaptureTriggers;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Archives the tables that a shard had only as the home shard. No row is deleted: tables are renamed, so that an
 * external writer fails instead of writing to them undetected. Every step is idempotent.
 */
final class OldHomeArchiver {
    /** Leaves room for the names that the server gives a table's constraints. */
    private static final int MAX_NAME_LENGTH = 54;

    private OldHomeArchiver() {}

    /** Returns the new names of the tables that were written between the final comparison and their renaming. */
    static List<String> archiveTables(AdminConnectionPool adminPool, PendingHomeChange change, Topology topology) {
        Shard shard = topology.getShard(change.from());
        try (AdminConnectionPool writers = adminPool.withInitializer(MysqlFence::enableReplicationMode)) {
            return writers.call(shard, session -> {
                renameTables(session, change, topology);
                // A shard that owns no slots keeps no change-capture trigger, even on a renamed table.
                ChangeCaptureTriggers.reconcile(
                        session, shard, shard.slots().isEmpty() ? Topology.initial() : topology);
                return checkRenamedTables(session, change);
            });
        }
    }

    /** In one statement. {@code session} may hold a {@link HomeTableLock}. */
    static void renameTables(AdminConnection session, PendingHomeChange change, Topology topology) {
        Shard shard = topology.getShard(change.from());
        List<String> tablesInUse = shard.slots().isEmpty() ? List.of() : listRegisteredTables(topology, shard);
        List<String> existingTables = listTables(session);
        List<String> tables = change.listRetiredTables();
        List<String> clauses = IntStream.range(0, tables.size())
                .filter(index -> existingTables.contains(tables.get(index))
                        && !existingTables.contains(getArchivedName(change, index))
                        && !tablesInUse.contains(tables.get(index)))
                .mapToObj(index ->
                        SqlQuoting.quote(tables.get(index)) + " TO " + SqlQuoting.quote(getArchivedName(change, index)))
                .toList();
        if (!clauses.isEmpty()) {
            session.update(clauses.stream().collect(Collectors.joining(", ", "RENAME /* ringshift */ TABLE ", "")));
        }
    }

    /** Drops the empty copies of registered tables, and returns the tables that differ from the recorded checksum. */
    private static List<String> checkRenamedTables(AdminConnection session, PendingHomeChange change) {
        List<String> existingTables = listTables(session);
        List<String> changedTables = new ArrayList<>();
        for (int index = 0; index < change.checksums().size(); index++) {
            String table = getArchivedName(change, index);
            if (!existingTables.contains(table)) {
                continue;
            }
            if (!HomeTableLock.readChecksum(session, table)
                    .equals(change.checksums().get(index))) {
                changedTables.add(table);
            } else if (index >= change.copiedTables().size()
                    && session.queryLong("SELECT 1 FROM " + SqlQuoting.quote(table) + " LIMIT 1") == 0) {
                session.update("DROP /* ringshift */ TABLE " + SqlQuoting.quote(table));
            }
        }
        return changedTables;
    }

    /** Their physical names on {@code shard}. */
    static List<String> listRegisteredTables(Topology topology, Shard shard) {
        return topology.getRingTables().stream()
                .map(rule -> shard.getPhysicalName(rule.name()))
                .toList();
    }

    static List<String> listTables(AdminConnection session) {
        return session.queryList("SHOW TABLES", row -> row.getString(1));
    }

    private static String getArchivedName(PendingHomeChange change, int index) {
        String name = "_ringshift_old_" + change.cutoverEpoch() + "_"
                + change.listRetiredTables().get(index);
        return Ascii.truncate(name, MAX_NAME_LENGTH, "_" + index);
    }
}
