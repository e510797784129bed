package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.argument;
import static io.ringshift.shell.cli.OptionSpec.option;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.Removal;
import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.homeshard.HomeShardMigration;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import java.net.URL;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;

final class ShardCommands {
    private static final OptionSpec<String> NEW_NAME =
            argument("NAME", "the shard's name", OptionConverters.createNameParser("shard"));
    private static final OptionSpec<String> NAME = NEW_NAME.withValueHint(ClusterNameProvider.SHARDS);
    private static final OptionSpec<String> URL = ShardConnectionOptions.URL.required();
    private static final OptionSpec<String> NEW_URL = argument(
                    "URL", "the new URL, which may also be given as --url", URL.converter())
            .optional();
    private static final OptionSpec<Duration> FREEZE_TIMEOUT =
            RebalanceCommands.createFreezeTimeoutOption(QuiescedTopologyChange.DEFAULT_FREEZE_TIMEOUT);
    private static final OptionSpec<Integer> WEIGHT = option(
                    "--weight",
                    "W",
                    "its share of the slots, relative to the other shards' weights",
                    OptionConverters.createIntParser(0, Shard.MAX_WEIGHT))
            .withDefault("1");
    private static final OptionSpec<String> SUFFIX =
            option("--suffix", "S", "the suffix of each registered table's name on this shard", suffix -> suffix);
    private static final OptionSpec<Integer> NEW_WEIGHT =
            argument("W", "the weight; 0 drains the shard at the next rebalance", WEIGHT.converter());

    private ShardCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of(
                                "shard add",
                                "Register an existing database as the first shard, or add an empty one",
                                ShardCommands::addShard)
                        .accepting(NEW_NAME, URL, WEIGHT, SUFFIX)
                        .accepting(ShardConnectionOptions.PASSWORD_OPTIONS)
                        .rule(ShardCommands::parseNewShard)
                        .example("s1 --url mysql://admin@db1:3306/shop --weight 2"),
                CommandSpec.of("shard weight", "Set a shard's weight for the next rebalance", ShardCommands::setWeight)
                        .accepting(NAME, NEW_WEIGHT)
                        .example("s1 0"),
                CommandSpec.of(
                                "shard set-url",
                                "Change a shard's URL, for example after a failover",
                                ShardCommands::setUrl)
                        .accepting(NAME, NEW_URL, ShardConnectionOptions.URL)
                        .accepting(ShardConnectionOptions.PASSWORD_OPTIONS)
                        .rule(ShardCommands::parseShardWithNewUrl)
                        .example("s1 mysql://admin@db1b:3306/shop"),
                CommandSpec.of(
                                "shard set-home",
                                "Change the home shard, and copy the unsharded tables to it",
                                ShardCommands::setHome)
                        .accepting(NAME, FREEZE_TIMEOUT)
                        .rule(ShardCommands::getFreezeTimeout)
                        .example("s1 --budget 3s"),
                CommandSpec.of("shard remove", "Remove an empty shard from the topology", ShardCommands::removeShard)
                        .accepting(NAME)
                        .example("s1"),
                CommandSpec.of("shard list", "List the shards", ShardCommands::listShards));
    }

    private static Shard parseNewShard(Arguments args) {
        return ShardConnectionOptions.buildShard(
                args,
                args.get(NAME),
                args.get(URL),
                args.get(WEIGHT),
                args.find(SUFFIX).orElse(""));
    }

    private static Shard parseShardWithNewUrl(Arguments args) {
        Arguments.rejectIf(
                args.has(NEW_URL) == args.has(ShardConnectionOptions.URL),
                "Specify the new URL exactly once: shard set-url NAME mysql://USER@HOST:PORT/DATABASE");
        return ShardConnectionOptions.buildShard(
                args, args.get(NAME), args.find(NEW_URL).orElseGet(() -> args.get(URL)), 0, "");
    }

    /** Returns the freeze timeout, validated against the same bounds as a cutover's. */
    private static Duration getFreezeTimeout(Arguments args) {
        return new CutoverOptions(100, args.get(FREEZE_TIMEOUT), false).freezeTimeout();
    }

    private static void addShard(CommandInvocation call) {
        Topology topology = call.createService(ShardAdmin::new).add(parseNewShard(call));
        Shard shard = printAllocation(call, topology);
        if (topology.getShards().size() == 1) {
            call.printMessage("Next: register tables with 'table add', and connect the application to jdbc:ringshift://"
                    + call.getStore().address() + "/" + call.getStore().cluster());
        } else if (shard.slots().isEmpty()) {
            call.printMessage("Next: 'rebalance plan' shows what would move to it.");
        }
    }

    private static void setWeight(CommandInvocation call) {
        printAllocation(call, call.createService(ShardAdmin::new).setWeight(call.get(NAME), call.get(NEW_WEIGHT)));
        call.printMessage("Next: 'rebalance plan' shows what would move.");
    }

    private static void setUrl(CommandInvocation call) {
        Topology topology = call.createService(ShardAdmin::new).setUrl(parseShardWithNewUrl(call), call::confirm);
        Shard shard = topology.getShard(call.get(NAME));
        writeShardFields(call, topology, shard)
                .writeLine("Shard " + RingCommands.formatShardLabel(topology, shard) + " is at " + shard.url() + ".");
        if (topology.getJob() != null) {
            call.printMessage("Next: 'rebalance resume'. If the job had streamed the old server's binlog, it stops"
                    + " and requires 'verify --repair'.");
        }
    }

    private static void setHome(CommandInvocation call) {
        String name = call.get(NAME);
        Duration freezeTimeout = getFreezeTimeout(call);
        Consumer<List<String>> confirmation = tables -> call.confirm("This buffers all application queries for up to "
                + freezeTimeout.toMillis() + " ms, and makes shard " + name + " the home shard."
                + (tables.isEmpty()
                        ? ""
                        : " It copies the tables that are not registered, and renames their originals to _ringshift_old_*: "
                                + String.join(", ", tables) + "."));
        Topology topology = call.createService(HomeShardMigration::new).run(name, freezeTimeout, confirmation);
        writeShardFields(call, topology, topology.getHomeShard()).writeLine("Shard " + name + " is the home shard.");
    }

    private static Shard printAllocation(CommandInvocation call, Topology topology) {
        Shard shard = topology.getShard(call.get(NAME));
        writeShardFields(call, topology, shard)
                .writeLine("Shard " + RingCommands.formatShardLabel(topology, shard) + " has weight " + shard.weight()
                        + " and owns " + TextFormatter.formatCount(shard.slots().size(), "slot") + ".");
        return shard;
    }

    private static ResultWriter writeShardFields(CommandInvocation call, Topology topology, Shard shard) {
        return call.getOutput()
                .writeField("epoch", topology.getEpoch())
                .writeField("shard", RingCommands.toJsonFields(topology, shard));
    }

    static void printRemoval(CommandInvocation call, Removal removal, String removedMessage, String absentMessage) {
        call.getOutput()
                .writeField("epoch", removal.topology().getEpoch())
                .writeField("removed", removal.existed())
                .writeLine(removal.existed() ? removedMessage : absentMessage);
    }

    private static void removeShard(CommandInvocation call) {
        String name = call.get(NAME);
        Removal removal = call.createService(ShardAdmin::new).remove(name);
        printRemoval(
                call,
                removal,
                "Shard " + name + " was removed. Its database is unchanged.",
                "There is no shard " + name + " to remove.");
    }

    private static void listShards(CommandInvocation call) {
        Topology topology = call.getStore().read();
        call.getOutput()
                .writeArray("shards", topology.getShards(), shard -> RingCommands.toJsonFields(topology, shard));
        TablePrinter table = call.getOutput().createTable("SHARD", "WEIGHT", "SLOTS", "SUFFIX", "URL");
        for (Shard shard : topology.getShards()) {
            table.addRow(
                    RingCommands.formatShardLabel(topology, shard),
                    shard.weight(),
                    shard.slots().size(),
                    shard.suffix(),
                    shard.url());
        }
        table.flush();
    }
}
