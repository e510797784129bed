package io.ringshift.connectors.mysql.endpoint;

import com.google.common.base.CharMatcher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Standalone MySQL databases, specified by URL, as a sync source or target. */
public final class StandaloneEndpoint implements MysqlEndpoint {
    private static final Comparator<String> BY_NUMBER =
            Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder());

    private final List<Shard> servers;
    private final AdminConnectionPool adminPool;

    StandaloneEndpoint(List<Shard> servers, AdminConnectionPool adminPool) {
        this.servers = servers;
        this.adminPool = adminPool.withServerLabels(server -> {
            MysqlUrl endpoint = MysqlUrl.parse(server.url());
            return "The " + CharMatcher.inRange('0', '9').removeFrom(server.name()) + " " + endpoint.getAddress() + "/"
                    + endpoint.database();
        });
    }

    @Override
    public AdminConnectionPool getAdminPool() {
        return adminPool;
    }

    @Override
    public List<Shard> getServers() {
        return servers;
    }

    /** Rejects a server that applies another's binlog, because triggers do not fire for replicated rows. */
    public void requireNoReplica() {
        ParallelTasks.forEach(
                servers,
                server -> adminPool.run(server, connection -> {
                    String role = connection.getFlavor().getReplicaKeyword();
                    if (connection
                            .queryList("SHOW " + role + " STATUS", row -> row.getString(role + "_SQL_Running"))
                            .contains("Yes")) {
                        throw RingshiftException.refused(
                                ErrorCode.SERVER_MISCONFIGURED,
                                connection.getServerLabel()
                                        + " is a replica, and blocking its tables would not stop writes to its primary. Stop those"
                                        + " writes, wait until the replica has applied them, run STOP " + role
                                        + " on it, and retry.");
                    }
                }));
    }

    /** The catalog orders tables by server, then by numeric name suffix. */
    @Override
    public TableCatalog readCatalog() {
        List<DatabaseSchema> schemas =
                ParallelTasks.map(servers, server -> adminPool.call(server, DatabaseSchema::read));
        return pattern -> IntStream.range(0, servers.size())
                .boxed()
                .flatMap(i -> schemas.get(i).tables().keySet().stream()
                        .filter(MysqlEndpoint.compileTablePattern(pattern))
                        .sorted(BY_NUMBER)
                        .map(table -> buildLogicalTable(servers.get(i), table, schemas.get(i))))
                .toList();
    }

    private static LogicalTable buildLogicalTable(Shard server, String table, DatabaseSchema schema) {
        PhysicalTable physicalTable = new PhysicalTable(server, table);
        return new LogicalTable(
                buildTableId(server, table),
                table,
                physicalTable,
                schema.getTable(table),
                null,
                () -> LogicalTable.Placement.at(physicalTable, List.of()),
                log -> Optional.of(table).filter(name -> log.name().equals(server.name())));
    }

    private static String buildTableId(Shard server, String table) {
        return server.name() + "/" + table;
    }

    /**
     * Combines the tables in {@code ordered} into one logical table. A row's table index is its value of {@code column}
     * modulo the table count.
     */
    public static LogicalTable combineByModulo(List<LogicalTable> ordered, String column) {
        LogicalTable first = ordered.get(0);
        LogicalTable.Placement placement = LogicalTable.Placement.by(
                new FixedShardingLayout(ordered.stream().map(LogicalTable::id).toList(), List.of()),
                ordered.stream().map(LogicalTable::referenceTable).toList());
        return new LogicalTable(
                first.id(),
                first.name(),
                first.referenceTable(),
                first.definition(),
                column,
                () -> placement,
                first.binlogTableName());
    }

    /**
     * Sorts {@code tables} by numeric name suffix, regardless of server, if all names are distinct; otherwise keeps
     * their order.
     */
    public static List<LogicalTable> sortByNumber(List<LogicalTable> tables) {
        return tables.stream().map(LogicalTable::name).distinct().count() < tables.size()
                ? tables
                : tables.stream()
                        .sorted(Comparator.comparing(LogicalTable::name, BY_NUMBER))
                        .toList();
    }

    @Override
    public Set<String> findTableIds(String pattern) {
        return findPhysicalTables(List.of(pattern)).stream()
                .map(table -> buildTableId(table.server(), table.table()))
                .collect(Collectors.toSet());
    }

    @Override
    public List<PhysicalTable> findPhysicalTables(List<String> patterns) {
        return servers.stream()
                .flatMap(server -> adminPool.call(server, MysqlEndpoint::listTableNames).stream()
                        .filter(table -> patterns.stream()
                                .anyMatch(pattern -> MysqlEndpoint.compileTablePattern(pattern)
                                        .test(table)))
                        .map(table -> new PhysicalTable(server, table)))
                .toList();
    }

    @Override
    public <T> T retryOnTopologyChange(Supplier<T> work) {
        return work.get();
    }

    @Override
    public Consumer<AdminConnection> getTopologyLock(Shard server) {
        // No row moves between these servers.
        return connection -> {};
    }
}
