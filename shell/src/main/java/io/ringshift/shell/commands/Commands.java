package io.ringshift.shell.commands;

import io.ringshift.shell.cli.BashCompletion;
import io.ringshift.shell.cli.CommandSpec;
import java.util.List;
import java.util.stream.Stream;

/** Every command, in the order in which help lists them. */
public final class Commands {
    private Commands() {}

    public static List<CommandSpec> getAllCommandSpecs() {
        return Stream.of(
                        List.of(CommandSpec.of(
                                "demo",
                                "Scale a sample database from one temporary server to three, under load",
                                DemoCommand::run)),
                        SandboxCommands.getCommandSpecs(),
                        ClusterCommands.getCommandSpecs(),
                        RecoveryCommands.getCommandSpecs(),
                        SecurityCommands.getCommandSpecs(),
                        ShardCommands.getCommandSpecs(),
                        ReplicaCommands.getCommandSpecs(),
                        TableCommands.getCommandSpecs(),
                        TableCutoverCommands.getCommandSpecs(),
                        MirrorCommands.getCommandSpecs(),
                        RingCommands.getCommandSpecs(),
                        RebalanceCommands.getCommandSpecs(),
                        SqlCommands.getCommandSpecs(),
                        InDoubtCommands.getCommandSpecs(),
                        RuleCommands.getCommandSpecs(),
                        IdCommands.getCommandSpecs(),
                        OutboxCommands.getCommandSpecs(),
                        SyncCommands.getCommandSpecs(),
                        List.of(
                                WorkerCommand.getCommandSpec(),
                                ProxyCommand.getCommandSpec(),
                                BashCompletion.createCommand()))
                .flatMap(List::stream)
                .toList();
    }
}
