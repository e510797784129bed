package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.fileOption;
import static io.ringshift.shell.cli.OptionSpec.option;

import io.ringshift.admin.recovery.ClusterExport;
import io.ringshift.admin.recovery.ZooKeeperRecovery;
import io.ringshift.idgen.IdTag;
import io.ringshift.migrator.backup.SyncRecovery;
import io.ringshift.replication.job.JobSnapshot;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.NameValidator;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.cli.ValueHint;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TextFormatter;
import io.ringshift.worker.operation.RecoveryOperations;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.stream.Collectors;

final class RecoveryCommands {
    private static final OptionSpec<Path> OUT =
            fileOption("--out", "the output file (default: standard output)").withValueHint(new ValueHint.OutputFile());
    private static final OptionSpec<String> URLS = option(
                    "--url",
                    "URL",
                    "any one shard or sync job's source; also each shard whose server has changed",
                    ShardConnectionOptions.URL.converter())
            .repeatable();
    private static final OptionSpec<Path> FROM = fileOption("--from", "a file written by 'cluster export', of any age")
            .withValueHint(ValueHint.InputFile.validatedBy(ClusterExport.FILE::read));
    private static final OptionSpec<Map.Entry<String, Long>> NEXT_ID = option(
                    "--next-id",
                    "TAG=N",
                    "confirm that the ID sequence has generated no ID at or above N",
                    RecoveryCommands::parseNextId)
            .repeatable();

    private RecoveryCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of(
                                "cluster export",
                                "Export the cluster's metadata from ZooKeeper",
                                RecoveryCommands::exportCluster)
                        .accepting(OUT)
                        .example("--out shop-cluster.json"),
                CommandSpec.of(
                                "cluster recover",
                                "Rebuild the cluster in ZooKeeper from the shards",
                                RecoveryCommands::recoverCluster)
                        .accepting(URLS, FROM, NEXT_ID, ClusterCommands.OPEN)
                        .accepting(ShardConnectionOptions.PASSWORD_OPTIONS)
                        .rule(RecoveryCommands::getSeedShards)
                        .rule(args -> args.getMap(NEXT_ID, "ID sequence"))
                        .example("--url mysql://admin@db0:3306/shop"));
    }

    private static Map.Entry<String, Long> parseNextId(String value) {
        String[] parts = value.split("=", 2);
        if (parts.length < 2) {
            throw new IllegalArgumentException("Expected TAG=N, such as invoices=500000.");
        }
        return Map.entry(
                NameValidator.requireValid("tag", parts[0]),
                OptionConverters.createLongParser(0, Long.MAX_VALUE).apply(parts[1]));
    }

    private static List<Shard> getSeedShards(Arguments args) {
        return args.getAll(URLS).stream()
                .map(url -> ShardConnectionOptions.buildShard(args, "given", url, 0, ""))
                .toList();
    }

    private static void exportCluster(CommandInvocation call) {
        ClusterExport export = RecoveryOperations.export(call.getStore());
        Path file = call.getOrNull(OUT);
        ResultWriter out =
                call.getOutput().writeField("epoch", export.topology().getEpoch());
        if (file == null) {
            String text = ClusterExport.FILE.serialize(export);
            out.writeField("export", text).writeLine(text);
            return;
        }
        ClusterExport.FILE.write(file, export);
        int jobCount = export.syncJobs().size();
        String jobs = jobCount == 0 ? "" : ", and " + TextFormatter.formatCount(jobCount, "sync job") + ",";
        out.writeField("file", file.toString())
                .writeLine("Saved " + describeContents(export.topology(), export.tags()) + jobs + " in " + file + ".");
    }

    private static void recoverCluster(CommandInvocation call) {
        RecoveryOperations.RecoveryRequest request = new RecoveryOperations.RecoveryRequest(
                getSeedShards(call),
                call.find(FROM).map(ClusterExport.FILE::read).orElse(null),
                call.getMap(NEXT_ID, "ID sequence"),
                call.has(ClusterCommands.OPEN));
        RingStore store = call.getStore();
        RecoveryOperations.RecoveryOutcome recovered = call.createService(RecoveryOperations::new)
                .recover(
                        request,
                        found -> {
                            call.confirm(formatPreview(call, found));
                            call.setResumeHint("Run 'cluster recover' again.");
                        },
                        plan -> call.confirm(
                                "This restores " + describeJobs(plan) + " in ZooKeeper at " + store.address() + "."));
        printOutcome(call, recovered.cluster(), recovered.syncPlan());
    }

    private static void printOutcome(
            CommandInvocation call, ZooKeeperRecovery.RecoveryResult outcome, SyncRecovery.Plan syncPlan) {
        RebalanceJob job = outcome.topology().getJob();
        call.getOutput()
                .writeField(
                        "recovered", outcome.wasDataLost() || !syncPlan.jobs().isEmpty())
                .writeField("epoch", outcome.topology().getEpoch())
                .writeField("job", job == null ? null : job.id())
                .writeArray(
                        "tags",
                        outcome.tags(),
                        tag -> JsonFields.of("tag", tag.name()).and("reserved", IdCommands.formatReservedId(tag)))
                .writeArray("syncJobs", syncPlan.jobs(), JobSnapshot::getName);
        if (outcome.wasDataLost()) {
            call.getOutput().writeLine("Recovered " + describeContents(outcome.topology(), outcome.tags()) + ".");
        }
        if (!syncPlan.jobs().isEmpty()) {
            call.getOutput().writeLine("Recovered " + describeJobs(syncPlan) + ". 'sync status' shows their phases.");
        } else if (!outcome.wasDataLost() && syncPlan.problems().isEmpty()) {
            call.getOutput().writeLine("ZooKeeper is up to date with the shards; there is nothing to recover.");
        }
        if (outcome.wasDataLost() && job != null) {
            call.printMessage("Next: job " + job.id()
                    + " is in progress. 'rebalance resume' resumes it, and stops before a cutover.");
        }
        if (!syncPlan.problems().isEmpty()) {
            throw RingshiftException.failed(
                    ErrorCode.RECOVERY_INCOMPLETE,
                    "The cluster is recovered, except for these sync jobs:"
                            + syncPlan.problems().stream()
                                    .map(problem -> "\n- " + problem)
                                    .collect(Collectors.joining()));
        }
    }

    private static String describeJobs(SyncRecovery.Plan plan) {
        return TextFormatter.formatCount(plan.jobs().size(), "sync job") + " ("
                + plan.jobs().stream().map(JobSnapshot::getName).collect(Collectors.joining(", ")) + ")";
    }

    private static String formatPreview(CommandInvocation call, ZooKeeperRecovery.RecoveryResult found) {
        StringJoiner lines = new StringJoiner("\n");
        for (Shard shard : found.topology().getShards()) {
            lines.add("Shard " + RingCommands.formatShardLabel(found.topology(), shard) + " at " + shard.url()
                    + " owns " + TextFormatter.formatCount(shard.slots().size(), "slot") + ".");
        }
        found.relocatedShards()
                .forEach(shard -> lines.add("Shard " + shard.name() + " gets the URL " + shard.url()
                        + ". Its old server must never accept writes again."));
        found.tags()
                .forEach(tag -> lines.add(
                        "ID sequence '" + tag.name() + "' continues " + IdCommands.describeNextPosition(tag) + "."));
        return lines.add("This stores them, and any sync jobs, as the cluster '"
                        + call.getStore().cluster() + "' in ZooKeeper at "
                        + call.getStore().address() + ", which replaces any other ZooKeeper that stored them.")
                .toString();
    }

    private static String describeContents(Topology topology, List<IdTag> tags) {
        long tableCount = topology.getRingTables().stream()
                .filter(table -> !table.isInternal())
                .count();
        return TextFormatter.formatCount(topology.getShards().size(), "shard") + ", "
                + TextFormatter.formatCount(tableCount, "table")
                + " and " + TextFormatter.formatCount(tags.size(), "ID sequence")
                + " at epoch " + topology.getEpoch();
    }
}
