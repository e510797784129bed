package io.ringshift.migrator.quarantine;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.idgen.ColumnIds;
import io.ringshift.idgen.IdTags;
import io.ringshift.migrator.row.ReplicatedTable;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Inserts a quarantined row on its owner, under the rules that the driver applies to an explicit ID. */
final class OwnerWriter implements AutoCloseable {
    private final AdminConnectionPool adminPool;
    private final Topology topology;
    private final IdTags tags;
    private final ShardTransaction transaction;
    private final Map<String, ColumnIds> columnsByTable = new ConcurrentHashMap<>();

    /** Rolls back the insert of a row whose ID is in use, or in a client's range. */
    private static final class IdConflictException extends RuntimeException {
        private static final long serialVersionUID = 1L;
    }

    OwnerWriter(RingStore store, AdminConnectionPool adminPool, Topology topology, ShardTransaction transaction) {
        this.adminPool = adminPool;
        this.topology = topology;
        this.tags = new IdTags(store, ShardIdCeilingStore.of(store, adminPool));
        this.transaction = transaction;
    }

    /** Returns false, and changes nothing, if the row conflicts with a unique key, a foreign key or an ID. */
    boolean tryInsert(Shard owner, ReplicatedTable table, RowKey key, String assignments) {
        String physical = SqlQuoting.quote(owner.getPhysicalName(table.getName()));
        try {
            transaction.run(owner, session -> {
                session.update(
                        "INSERT /*+ SET_VAR(foreign_key_checks = ON) */ INTO " + physical + " SET " + assignments);
                AutoIncrementColumn autoId = table.getRule().autoId();
                if (autoId != null && (topology.isSplit() || table.getRule().generatesSlotIds())) {
                    String column = SqlQuoting.quote(autoId.column());
                    requireUnusedId(
                            owner,
                            table,
                            column,
                            session.queryLong("SELECT " + column + " FROM " + physical + " WHERE "
                                    + table.getKeys().buildMatchSql(key)));
                }
            });
            return true;
        } catch (IdConflictException conflict) {
            return false;
        } catch (MysqlException e) {
            if (e.is(ErrorCategory.DUPLICATE_KEY) || e.is(ErrorCategory.OTHER)) {
                return false;
            }
            throw e;
        }
    }

    /** Runs after the insert, so that a concurrent insert of {@code id} through the driver sees the row. */
    private void requireUnusedId(Shard owner, ReplicatedTable table, String column, long id) {
        ColumnIds ids = columnsByTable.computeIfAbsent(table.getName(), name -> ColumnIds.open(tags, table.getRule()));
        ids.skipPast(id);
        if (!ids.awaitRelease(List.of(id), Duration.ZERO).isEmpty()) {
            throw new IdConflictException();
        }
        for (Shard other : topology.getOwners()) {
            String query = "SELECT COUNT(*) FROM " + SqlQuoting.quote(other.getPhysicalName(table.getName()))
                    + " WHERE " + column + " = " + id + " AND " + table.buildSlotFilter(other.slots()) + " FOR SHARE";
            if (table.hasCrossShardUniqueId()
                    && !other.name().equals(owner.name())
                    && adminPool.call(other, session -> session.queryLong(query)) > 0) {
                throw new IdConflictException();
            }
        }
    }

    @Override
    public void close() {
        columnsByTable.values().forEach(ColumnIds::close);
    }
}
