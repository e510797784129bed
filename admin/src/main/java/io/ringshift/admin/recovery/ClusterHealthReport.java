package io.ringshift.admin.recovery;

import io.ringshift.admin.TransactionAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.StatementReports;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/**
 * The result of all health checks of a cluster.
 *
 * @param idProblems the ID sequences whose reservations ZooKeeper has lost
 * @param rejectsExternalWriters whether every shard is known to reject writes that bypass the driver
 */
public record ClusterHealthReport(
        List<ClusterHealthCheck.Report> shards,
        List<String> idProblems,
        boolean rejectsExternalWriters,
        List<String> warnings,
        List<ClientStatus> clients,
        StatementReports.Listing statementReports) {
    /** Runs the checks, and changes nothing. {@code extraWarnings} runs the checks of higher modules on the healthy shards. */
    public static ClusterHealthReport collect(
            RingStore store,
            AdminConnectionPool adminPool,
            Topology topology,
            BiFunction<AdminConnectionPool, List<Shard>, List<String>> extraWarnings) {
        List<ClusterHealthCheck.Report> shards = ClusterHealthCheck.checkShards(store, adminPool, topology);
        List<Shard> healthyShards = shards.stream()
                .filter(report -> report.problem() == null)
                .map(ClusterHealthCheck.Report::shard)
                .toList();
        List<String> idProblems = IdTagCheck.findProblems(store, adminPool, topology.getClusterId(), healthyShards);
        List<String> writeAccessWarnings = WriteAccessCheck.findWarnings(adminPool, topology);
        List<String> warnings = new ArrayList<>(ClusterHealthCheck.findTagWarnings(store));
        warnings.addAll(IdTagCheck.findWarnings(store));
        warnings.addAll(extraWarnings.apply(adminPool, healthyShards));
        warnings.addAll(new TransactionAdmin(store, adminPool)
                .findWarnings(healthyShards.stream()
                        .filter(shard -> topology.getServingShards().contains(shard))
                        .toList()));
        warnings.addAll(writeAccessWarnings);
        warnings.addAll(ClusterHealthCheck.findUnpinnedTlsWarnings(topology));
        if (!topology.getStoredNames().isEmpty()) {
            warnings.add("The tables "
                    + String.join(", ", new TreeSet<>(topology.getStoredNames().keySet()))
                    + " have swapped names on the shards. Run 'table align-names'.");
        }
        RebalanceJob job = topology.getJob();
        if (job != null) {
            warnings.add("Job " + job.id() + " has not been cleaned up. Run 'rebalance status'.");
        }
        List<ClientStatus> clients = new ClientRegistry(store).readAll();
        StatementReports.Listing reports = new StatementReports(store).readAll(clients);
        for (StatementReports.Entry entry : reports.warnings()) {
            warnings.add("Report " + entry.getId() + " from " + entry.process() + ": "
                    + entry.report().statement() + ". " + entry.report().reason());
        }
        return new ClusterHealthReport(
                shards, idProblems, !shards.isEmpty() && writeAccessWarnings.isEmpty(), warnings, clients, reports);
    }

    public List<String> getShardProblems() {
        return shards.stream()
                .flatMap(report -> Stream.ofNullable(report.problem()))
                .toList();
    }

    public boolean isHealthy() {
        return getShardProblems().isEmpty() && idProblems.isEmpty() && statementReports.isEmpty();
    }
}
