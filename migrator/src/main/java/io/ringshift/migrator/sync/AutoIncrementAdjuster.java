package io.ringshift.migrator.sync;

import io.ringshift.connectors.mysql.endpoint.ClusterEndpoint;
import io.ringshift.connectors.mysql.endpoint.LogicalTable;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.sink.MysqlSinkDatabase;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** Raises the {@code AUTO_INCREMENT} counters of a job's target above every id that its source has generated. */
final class AutoIncrementAdjuster {
    private final MysqlEndpoint source;
    private final MysqlEndpoint target;
    private final Map<TargetTablePlan, LogicalTable> tables = new LinkedHashMap<>();

    AutoIncrementAdjuster(
            MysqlEndpoint source, MysqlEndpoint target, MysqlSinkDatabase database, List<TargetTablePlan> tablePlans) {
        this.source = source;
        this.target = target;
        tablePlans.forEach(tablePlan -> database.findTable(tablePlan)
                .filter(table -> table.definition().columns().stream().anyMatch(Column::autoIncrement))
                .ifPresent(table -> tables.put(tablePlan, table)));
    }

    /** For a source whose writes have stopped. Returns the change to the topology, for the tables whose IDs the driver generates. */
    Consumer<TopologyBuilder> raiseCounters() {
        Map<String, Long> floors = new HashMap<>();
        tables.forEach((tablePlan, table) -> {
            long floor =
                    Math.max(readMaxNextId(target, table.getAllPhysicalTables()), readNextSourceId(source, tablePlan));
            Topology topology = target instanceof ClusterEndpoint cluster ? cluster.readTopology() : null;
            TableRule rule = topology == null || !topology.isSplit()
                    ? null
                    : topology.findTable(tablePlan.name()).orElse(null);
            if (rule != null && rule.autoId() != null) {
                floors.put(rule.name(), floor);
            } else {
                ParallelTasks.forEach(
                        table.getAllPhysicalTables(),
                        physicalTable -> target.run(
                                physicalTable.server(),
                                connection -> connection.update("ALTER /* ringshift */ TABLE "
                                        + physicalTable.getQuotedName() + " AUTO_INCREMENT = " + floor)));
            }
        });
        return draft -> floors.forEach(draft::raiseFloor);
    }

    /** The lowest ID that none of a table plan's source tables has generated. */
    static long readNextSourceId(MysqlEndpoint source, TargetTablePlan tablePlan) {
        return readMaxNextId(
                source,
                tablePlan.inputs().stream()
                        .flatMap(input -> input.logicalTable().getPhysicalTables().stream())
                        .toList());
    }

    private static long readMaxNextId(MysqlEndpoint endpoint, List<PhysicalTable> physicalTables) {
        return ParallelTasks.map(
                        physicalTables.stream()
                                .collect(Collectors.groupingBy(
                                        PhysicalTable::server,
                                        Collectors.mapping(PhysicalTable::table, Collectors.toList())))
                                .entrySet(),
                        server -> endpoint.call(
                                server.getKey(),
                                connection -> DatabaseSchema.readNextAutoIncrements(connection, server.getValue())))
                .stream()
                .flatMap(counters -> counters.values().stream())
                .reduce(1L, Math::max);
    }
}
