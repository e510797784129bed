package io.ringshift.shell.commands;

import io.ringshift.admin.ClusterAdmin;
import io.ringshift.admin.recovery.ClusterHealthCheck;
import io.ringshift.admin.recovery.ClusterHealthReport;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.migrator.quarantine.Quarantine;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.ClusterAclManager;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.StatementReports;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TextFormatter;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

final class ClusterCommands {
    static final OptionSpec<String> OPEN = OptionSpec.flag("--open", "allow a non-loopback ZooKeeper without a login");

    private ClusterCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of("cluster init", "Create the cluster in ZooKeeper", ClusterCommands::initCluster)
                        .accepting(OPEN)
                        .example("--open"),
                CommandSpec.of(
                        "cluster check",
                        "Check ZooKeeper, the shards, the ID sequences and the running clients",
                        ClusterCommands::checkCluster),
                StatementReportCommands.createDismissCommand());
    }

    private static void initCluster(CommandInvocation call) {
        RingStore store = call.getStore();
        boolean created = new ClusterAdmin(store).init(call.has(OPEN));
        call.getOutput()
                .writeField("cluster", store.cluster())
                .writeField("created", created)
                .writeLine("Cluster '" + store.cluster() + (created ? "' was created." : "' already exists."));
        if (created && store.access().login() != null) {
            call.printMessage(
                    "The cluster is secured. Run 'cluster secure' to authorize applications and other" + " operators.");
        }
        if (created) {
            call.printMessage("Next: 'shard add NAME --url mysql://USER@HOST:PORT/DATABASE' registers your"
                    + " existing database.");
        }
    }

    private static void checkCluster(CommandInvocation call) {
        RingStore store = call.getStore();
        Topology topology = store.read();
        ResultWriter out =
                call.getOutput().writeField("cluster", store.cluster()).writeField("epoch", topology.getEpoch());
        out.writeLine("ok    ZooKeeper " + store.address() + ": cluster " + store.cluster() + ", epoch "
                + topology.getEpoch());
        Optional<ClusterAclManager.AuthorizedLogins> authorizedLogins =
                new ClusterAclManager(store).readAuthorizedLogins();
        out.writeField("secured", authorizedLogins.isPresent())
                .writeLine(
                        authorizedLogins
                                .map(logins -> "ok    Access is restricted to "
                                        + SecurityCommands.describeLogins(logins) + ".")
                                .orElse(
                                        "note  Any ZooKeeper client can change the cluster; 'cluster secure' restricts access."));
        out.flush();

        ClusterHealthReport health =
                ClusterHealthReport.collect(store, call.getAdminPool(), topology, Quarantine::findWarnings);
        Consumer<Object> shards = out.beginArray("shards");
        for (ClusterHealthCheck.Report report : health.shards()) {
            Shard shard = report.shard();
            String problem = report.problem();
            shards.accept(JsonFields.of("name", shard.name())
                    .and("ok", problem == null)
                    .and("problem", problem));
            out.writeLine(
                    problem == null
                            ? "ok    " + AdminConnectionPool.describe(shard) + ": "
                                    + TextFormatter.formatCount(shard.slots().size(), "slot")
                            : "FAIL  " + problem);
        }
        out.writeField("tagProblems", health.idProblems())
                .writeField("rejectsExternalWriters", health.rejectsExternalWriters())
                .writeField("warnings", health.warnings());
        health.idProblems().forEach(problem -> out.writeLine("FAIL  " + problem));
        if (health.rejectsExternalWriters()) {
            out.writeLine("ok    Only the driver, the operator and administrators can write to the shards.");
        }
        health.warnings().forEach(warning -> out.writeLine("warn  " + warning));
        showClients(out, health.clients(), health.statementReports());
        StatementReportCommands.showReports(out, health.statementReports());
        out.writeField("ok", health.isHealthy());
        if (!health.isHealthy()) {
            throw createHealthError(health);
        }
    }

    private static RingshiftException createHealthError(ClusterHealthReport health) {
        List<String> problems = health.getShardProblems();
        if (!problems.isEmpty()) {
            return RingshiftException.failed(
                    ErrorCode.HEALTH_CHECK_FAILED,
                    problems.size() + " of "
                            + TextFormatter.formatCount(health.shards().size(), "shard") + " failed the health check. "
                            + problems.get(0));
        }
        if (!health.idProblems().isEmpty()) {
            return RingshiftException.failed(
                    ErrorCode.ID_UNSAFE, health.idProblems().get(0));
        }
        return RingshiftException.failed(
                ErrorCode.HEALTH_CHECK_FAILED,
                "Clients have run statements that would fail after the first cutover. Change them, and then run"
                        + (health.statementReports().truncated() ? "" : " 'cluster dismiss ID' or")
                        + " 'cluster dismiss --all'.");
    }

    private static void showClients(
            ResultWriter out, List<ClientStatus> clients, StatementReports.Listing statementReports) {
        Consumer<Object> items = out.beginArray("clients");
        if (clients.isEmpty()) {
            out.writeLine("ok    No client is running.");
        }
        for (ClientStatus client : clients) {
            items.accept(JsonFields.of("id", client.id())
                    .and("process", client.process())
                    .and("epoch", client.seenEpoch())
                    .and("problem", client.probeError())
                    .and(
                            "reports",
                            statementReports.entries().stream()
                                    .map(StatementReports.Entry::report)
                                    .filter(client.reports()::contains)
                                    .map(StatementReportCommands::toJsonFields)
                                    .toList()));
            out.writeLine((client.probeError() == null ? "ok    " : "warn  ") + "Client " + client.process()
                    + ": epoch " + client.seenEpoch());
            if (client.probeError() != null) {
                out.writeLine("      " + client.probeError());
            }
        }
    }
}
