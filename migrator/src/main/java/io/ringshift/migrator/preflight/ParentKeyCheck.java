package io.ringshift.migrator.preflight;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.migrator.preflight.RowIntegrityCheck.UnpairedForeignKey;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.KeyRangeSplitter;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.Topology;
import io.ringshift.verify.RowDifference;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Finds the child rows whose parent, on any shard, has another shard key. A row with no parent is not reported. */
public final class ParentKeyCheck {
    private static final int CHUNK_ROWS = 1000;

    private final AdminConnectionPool adminPool;
    private final Topology topology;

    /**
     * A child row that has no parent under its own shard key.
     *
     * @param parentCondition matches its parents that have another shard key
     */
    private record Suspect(RowKey key, String parentCondition) {}

    public ParentKeyCheck(AdminConnectionPool adminPool, Topology topology) {
        this.adminPool = adminPool;
        this.topology = topology;
    }

    /** Checks the child tables whose logical names match {@code tables}. */
    public List<RowDifference> findDifferences(Predicate<String> tables) {
        return ParallelTasks.map(topology.getOwners(), shard -> checkShard(shard, tables)).stream()
                .flatMap(List::stream)
                .limit(RowDifference.MAX_REPORTED)
                .toList();
    }

    private List<RowDifference> checkShard(Shard shard, Predicate<String> tables) {
        List<RowDifference> differences = new ArrayList<>();
        DatabaseSchema schema = adminPool.call(shard, DatabaseSchema::read);
        for (UnpairedForeignKey link : new RowIntegrityCheck(topology, shard, schema).getUnpairedForeignKeys()) {
            if (!tables.test(link.child().getName())) {
                continue;
            }
            RowKeySqlBuilder keys = link.child().getKeys();
            KeyRangeSplitter chunks = new KeyRangeSplitter(link.foreignKey().child(), keys, CHUNK_ROWS, null);
            for (Optional<KeyRangeSplitter.NumberedRange> chunk = adminPool.call(shard, chunks::next);
                    chunk.isPresent() && differences.size() < RowDifference.MAX_REPORTED;
                    chunk = adminPool.call(shard, chunks::next)) {
                String range = chunk.get().range().toSql(keys);
                List<Suspect> suspects = adminPool.call(shard, session -> readSuspects(session, shard, link, range));
                topology.getOwners().stream()
                        .flatMap(owner -> findWithParentOn(owner, link, suspects).stream())
                        .distinct()
                        .forEach(suspect -> differences.add(new RowDifference(
                                link.child().getName(),
                                keys.formatKey(suspect.key()),
                                RowDifference.Kind.PARENT_KEY,
                                shard.name())));
            }
        }
        return differences;
    }

    private static List<Suspect> readSuspects(
            AdminConnection session, Shard shard, UnpairedForeignKey link, String range) {
        TableDefinition child = link.child().getDefinition();
        RowKeySqlBuilder keys = link.child().getKeys();
        List<Column> columns =
                link.foreignKey().columns().stream().map(child::getColumn).toList();
        ShardKey shardKey = link.child().getRule().requireShardKey();
        Column keyColumn = child.getColumn(shardKey.column());
        // During a rebalance a shard also has copies, which may be outdated.
        String sql = "SELECT " + keys.buildSelectSql() + ", " + keyColumn.buildSelectSql() + ", "
                + RowKeySqlBuilder.of(columns).buildSelectSql() + " FROM " + SqlQuoting.quote(child.name()) + " c "
                + keys.buildIndexHint() + " WHERE " + range + " AND "
                + link.child().buildSlotFilter(shard.slots())
                + columns.stream()
                        .map(column -> " AND " + column.getQuotedName() + " IS NOT NULL")
                        .collect(Collectors.joining())
                + " AND NOT " + link.getParentExistsSql("=");
        return session.queryList(sql, row -> {
            int index = keys.getColumns().size() + 1;
            StringJoiner condition = new StringJoiner(" AND ");
            condition.add(UnpairedForeignKey.buildKeySql(link.parent(), "") + " <> "
                    + shardKey.type().toComparableSql(keyColumn.toLiteral(row.getBytes(index))));
            for (int i = 0; i < columns.size(); i++) {
                condition.add(SqlQuoting.quote(link.foreignKey().parentColumns().get(i)) + " = "
                        + columns.get(i).toLiteral(row.getBytes(index + 1 + i)));
            }
            return new Suspect(keys.read(row), condition.toString());
        });
    }

    private List<Suspect> findWithParentOn(Shard owner, UnpairedForeignKey link, List<Suspect> suspects) {
        if (suspects.isEmpty()) {
            return List.of();
        }
        ShardKey key = link.parent().getRule().requireShardKey();
        String from = " AS n, " + key.type().buildSlotSql(SqlQuoting.quote(key.column())) + " AS slot FROM "
                + SqlQuoting.quote(owner.getPhysicalName(link.parent().getName())) + " WHERE ";
        String sql = IntStream.range(0, suspects.size())
                .mapToObj(i -> "SELECT " + i + from + suspects.get(i).parentCondition())
                .collect(Collectors.joining(
                        " UNION ",
                        "SELECT n FROM (",
                        ") p WHERE " + owner.slots().buildContainsSql("slot")));
        return adminPool.call(owner, session -> session.queryList(sql, row -> suspects.get(row.getInt(1))));
    }
}
