package io.ringshift.migrator.sync;

import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.pipeline.SourceReader;
import io.ringshift.connectors.mysql.preflight.BinlogAccessCheck;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.util.List;

/** Checks a job against its servers, and reads its first rows. */
final class SyncPreviewer {
    private static final int PREVIEW_ROWS = 5;

    private SyncPreviewer() {}

    static List<TablePreview> preview(SyncState state, SyncEndpoints endpoints) {
        MysqlEndpoint source = endpoints.source();
        ParallelTasks.forEach(
                source.getServers(),
                server -> source.run(
                        server,
                        connection -> BinlogAccessCheck.requireBinlogAccess(
                                connection, server, source.getAdminPool().getCredentials(server))));
        requireSwappable(state.getSpec());
        List<TargetTablePlan> tablePlans = TargetTablePlan.of(state.getSpec().tables(), source);
        tablePlans.stream()
                .filter(tablePlan -> state.getColumns(tablePlan.name()).isEmpty())
                .forEach(TargetTablePlan::requireUniformColumns);
        endpoints.target().validatePlans(tablePlans);
        return tablePlans.stream()
                .map(tablePlan -> createPreview(tablePlan, endpoints.rows()))
                .toList();
    }

    private static void requireSwappable(SyncSpec spec) {
        if (spec.isWithinCluster()
                && spec.tables().stream()
                        .anyMatch(table ->
                                table.target() == null || table.source().contains("*"))) {
            throw RingshiftException.refused(
                    ErrorCode.INVALID_ARGUMENT,
                    "In a job within the cluster, each entry of 'tables' must name one source table"
                            + " (no '*') and a different target table.");
        }
    }

    private static TablePreview createPreview(TargetTablePlan tablePlan, SourceReader rows) {
        TableMapping mapping =
                TableMapping.asUnicode(tablePlan, tablePlan.getColumnNames().subList(0, 1));
        return new TablePreview(
                tablePlan.name(),
                tablePlan.inputs().stream()
                        .flatMap(input -> input.logicalTable().getPhysicalTables().stream())
                        .map(PhysicalTable::toString)
                        .toList(),
                tablePlan.getColumnNames(),
                tablePlan.outputs().stream()
                        .map(output -> output.type().columnType())
                        .toList(),
                rows.readFirstRows(mapping, PREVIEW_ROWS).stream()
                        .map(mapping::formatRow)
                        .toList());
    }
}
