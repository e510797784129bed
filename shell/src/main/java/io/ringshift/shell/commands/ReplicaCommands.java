package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.argument;
import static io.ringshift.shell.cli.OptionSpec.option;

import io.ringshift.admin.Removal;
import io.ringshift.admin.shard.ReplicaAdmin;
import io.ringshift.ring.ReadReplica;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.TablePrinter;
import java.net.URL;
import java.util.List;

final class ReplicaCommands {
    private static final OptionSpec<String> SHARD = argument(
                    "SHARD", "the shard that it replicates", OptionConverters.createNameParser("shard"))
            .withValueHint(ClusterNameProvider.SHARDS);
    private static final OptionSpec<String> URL = ShardConnectionOptions.URL.required();
    private static final OptionSpec<Integer> WEIGHT = option(
                    "--weight",
                    "W",
                    "its share of the shard's reads",
                    OptionConverters.createIntParser(0, Shard.MAX_WEIGHT))
            .withDefault("1");
    private static final OptionSpec<String> ZONE = option(
            "--zone",
            "Z",
            "the replica's zone; clients prefer replicas in their own zone",
            OptionConverters.createNameParser("zone"));

    private ReplicaCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of("replica add", "Add a read replica to a shard", ReplicaCommands::addReplica)
                        .accepting(SHARD, URL, WEIGHT, ZONE)
                        .example("s0 --url mysql://admin@db0b:3306/shop --zone east"),
                CommandSpec.of("replica remove", "Remove a read replica from a shard", ReplicaCommands::removeReplica)
                        .accepting(SHARD, URL)
                        .example("s0 --url mysql://admin@db0b:3306/shop"),
                CommandSpec.of("replica list", "List the replicas", ReplicaCommands::listReplicas));
    }

    private static void addReplica(CommandInvocation call) {
        ReadReplica replica = new ReadReplica(
                call.get(SHARD),
                call.get(URL),
                call.get(WEIGHT),
                call.find(ZONE).orElse(""));
        Topology topology = call.createService(ReplicaAdmin::new).add(replica);
        call.getOutput()
                .writeField("epoch", topology.getEpoch())
                .writeField("replica", toJsonFields(replica))
                .writeLine("Reads of shard " + replica.shard() + " outside transactions can go to " + replica.url()
                        + ", in applications whose URL sets replicaLag.");
    }

    private static void removeReplica(CommandInvocation call) {
        String shard = call.get(SHARD);
        String url = call.get(URL);
        Removal removal = call.createService(ReplicaAdmin::new).remove(shard, url);
        ShardCommands.printRemoval(
                call,
                removal,
                "Reads are no longer routed to " + url + ".",
                "Shard " + shard + " has no replica " + url + ". 'replica list' lists the replicas.");
    }

    private static void listReplicas(CommandInvocation call) {
        List<ReadReplica> replicas = call.getStore().read().getReplicas();
        call.getOutput().writeArray("replicas", replicas, ReplicaCommands::toJsonFields);
        TablePrinter table = call.getOutput().createTable("SHARD", "WEIGHT", "ZONE", "URL");
        replicas.forEach(replica -> table.addRow(replica.shard(), replica.weight(), replica.zone(), replica.url()));
        table.flush();
    }

    private static JsonFields toJsonFields(ReadReplica replica) {
        return JsonFields.of("shard", replica.shard())
                .and("url", replica.url())
                .and("weight", replica.weight())
                .and("zone", replica.zone());
    }
}
