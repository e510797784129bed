package io.ringshift.connectors.mysql.pipeline;

import com.google.common.collect.Maps;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.ForeignKeyCascade;
import io.ringshift.connectors.mysql.endpoint.ClusterEndpoint;
import io.ringshift.connectors.mysql.endpoint.FencedMysqlWriter;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.preflight.BinlogAccessCheck;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Decides where a job begins to read each of its sources' binlogs. */
public record StartOffsetResolver(SyncOwnership ownership, MysqlEndpoint source, List<TableMapping> mappings) {

    /** An offset with the schema history, routes and cascades needed to stream from it. */
    record StartState(
            SourceOffset offset,
            SchemaHistory history,
            List<TableRoute> routes,
            Map<String, List<ForeignKeyCascade>> cascades) {}

    /**
     * Subscribes to the start offsets of shards that rebalances add, and returns a supplier of all servers' current
     * offsets.
     */
    public Supplier<List<SourceOffset>> prepare() {
        findNewShardOffsets().ifPresent(joins -> joins.subscribe(getJobName()));
        List<SourceOffset> offsets = ParallelTasks.map(
                source.getServers(),
                server -> resolveStart(readCurrentOffset(server)).offset());
        return () -> ParallelTasks.map(offsets, offset -> {
            Shard server = offset.server();
            BinlogOffset current =
                    source.call(server, connection -> BinlogOffset.captureCurrent(connection, server.name()));
            return new SourceOffset(server, current.toDocument(), offset.historyHash());
        });
    }

    private SourceOffset readCurrentOffset(Shard server) {
        return source.call(server, connection -> {
            BinlogAccessCheck.requireBinlogAccess(
                    connection, server, source.getAdminPool().getCredentials(server));
            if (!MysqlEndpoint.listTableNames(connection).contains(JobMetadataTables.MARKS)) {
                JobMetadataTables.installMarkerTable(connection);
            }
            BinlogOffset start = BinlogOffset.captureCurrent(connection, server.name());

            return new SourceOffset(server, start.toDocument(), "");
        });
    }

    /** Assigns an offset to each server that has none, and returns all offsets. Must run before any row is copied. */
    public synchronized List<SourceOffset> ensureOffsets() {
        SyncState state = ownership.getState();
        boolean isFirstRun = state.getOffsets().isEmpty();
        if (isFirstRun) {
            findNewShardOffsets().ifPresent(joins -> joins.subscribe(getJobName()));
        }
        // List the servers first: a new shard's start offset is recorded before it serves.
        Map<String, Shard> servers = Maps.uniqueIndex(source.getServers(), Shard::name);
        findNewShardOffsets().stream()
                .flatMap(joins -> joins.listOffsets(getJobName()).stream())
                .filter(join -> !state.getOffsets().containsKey(join.server().name()))
                .forEach(state::putOffset);
        List<Shard> serversWithoutOffset = servers.values().stream()
                .filter(server -> !state.getOffsets().containsKey(server.name()))
                .toList();
        if (!isFirstRun
                && serversWithoutOffset.stream()
                        .anyMatch(server -> !server.slots().isEmpty())) {
            state.requestFullRepair();
        }
        ParallelTasks.map(serversWithoutOffset, this::readCurrentOffset).forEach(state::putOffset);
        // A two-way job also stores the other direction's offset.
        return state.getOffsets().values().stream()
                .filter(offset -> source instanceof ClusterEndpoint
                        || servers.containsKey(offset.server().name()))
                .map(offset -> new SourceOffset(
                        servers.getOrDefault(offset.server().name(), offset.server()),
                        offset.position(),
                        offset.historyHash()))
                .toList();
    }

    /** Like {@link #ensureOffsets}, and also stores the schema history of each table that is new to the job. */
    public void persistOffsets() {
        ParallelTasks.forEach(
                ensureOffsets(),
                offset -> ownership.getState().putOffset(resolveStart(offset).offset()));
        ownership.save();
    }

    StartState resolveStart(SourceOffset offset) {
        DatabaseSchema schema = source.call(offset.server(), DatabaseSchema::read);
        List<TableRoute> routes = TableRoute.from(offset.server(), mappings);
        Map<String, List<ForeignKeyCascade>> cascades = ForeignKeyCascade.findByParent(
                schema, routes.stream().map(TableRoute::table).collect(Collectors.toSet()));
        Map<String, List<Column>> tables = new HashMap<>();
        routes.forEach(route -> tables.put(
                route.table(),
                schema.find(route.table()).orElse(route.input().getDefinition()).columns()));
        Stream.concat(
                        cascades.keySet().stream(),
                        findNewShardOffsets().map(unused -> ShardTopologyTable.TABLE).stream())
                .forEach(table -> tables.put(table, schema.getTable(table).columns()));
        if (ownership.getState().getSpec().twoWay()) {
            tables.put(
                    FencedMysqlWriter.ORIGIN_TAG_TABLE,
                    schema.getTable(FencedMysqlWriter.ORIGIN_TAG_TABLE).columns());
        }
        LoggedNames names = new LoggedNames(ownership.getState(), offset.server());
        Map<String, List<Column>> loggedTables = new HashMap<>(names.toLoggedKeys(tables));
        Map<String, List<Column>> storedTables = ownership
                .readHistory(offset)
                .map(json -> SchemaHistory.fromJson(json).tables())
                .orElse(Map.of());
        // A dropped table stays in the history, so that the job stops at its DROP statement.
        loggedTables.putAll(Maps.filterKeys(
                storedTables,
                table -> tables.containsKey(names.toCurrentName(table))
                        || schema.find(names.toCurrentName(table)).isEmpty()));
        SchemaHistory history = new SchemaHistory(loggedTables);
        return new StartState(
                new SourceOffset(offset.server(), offset.position(), ownership.saveHistory(history.toJson())),
                history,
                routes.stream()
                        .map(route -> new TableRoute(names.toLoggedName(route.table()), route.mapping(), route.input()))
                        .toList(),
                names.toLoggedKeys(cascades));
    }

    /** Whether a shard has no rows left, and no rebalance can assign it new ones without recording a start offset. */
    boolean isDrained(String server) {
        BooleanSupplier isGone = () ->
                source.getServers().stream().noneMatch(other -> other.name().equals(server));
        if (!isGone.getAsBoolean()) {
            return false;
        }
        ownership.save();
        findNewShardOffsets().ifPresent(joins -> joins.deleteOffset(getJobName(), server));
        return isGone.getAsBoolean();
    }

    private Optional<NewShardOffsets> findNewShardOffsets() {
        return source instanceof ClusterEndpoint cluster
                ? Optional.of(new NewShardOffsets(cluster.getStore()))
                : Optional.empty();
    }

    private String getJobName() {
        return ownership.getState().getName();
    }
}
