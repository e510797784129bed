package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.integerOption;

import io.ringshift.sandbox.Sandbox;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import java.net.URI;
import java.util.List;
import java.util.Optional;

final class SandboxCommands {
    private static final int DEFAULT_SERVERS = 3;
    private static final OptionSpec<Integer> SERVERS = integerOption(
            "--servers", "the number of MySQL servers (default " + DEFAULT_SERVERS + ")", 1, Sandbox.MAX_SERVERS);

    private SandboxCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of(
                                "sandbox up",
                                "Start local ZooKeeper and MySQL servers for testing",
                                SandboxCommands::startSandbox)
                        .accepting(SERVERS)
                        .example("--servers 4"),
                CommandSpec.of("sandbox status", "Show the sandbox's addresses", SandboxCommands::printStatus),
                CommandSpec.of("sandbox down", "Stop the sandbox and delete its data", SandboxCommands::stopSandbox));
    }

    private static void startSandbox(CommandInvocation call) {
        Optional<Sandbox> running = Sandbox.findRunning();
        int serverCount = call.find(SERVERS).orElse(running.isPresent() ? 1 : DEFAULT_SERVERS);
        if (running.isEmpty()) {
            call.printMessage("Starting ZooKeeper and " + TextFormatter.formatCount(serverCount, "MySQL server") + ".");
        }
        Sandbox sandbox = Sandbox.up(serverCount);
        printAddresses(call, sandbox);
        String firstServerUrl = sandbox.getServerUrls().get(0);
        URI server = URI.create(firstServerUrl);
        String prefix = call.isInteractive() ? "" : "ringshift --sandbox ";
        call.printMessage("""

                Next, load a database into the first server with any MySQL client, such as
                  MYSQL_PWD=$(cat '%s') mysql -h %s -P %s -u %s < examples/shop.sql
                and register it as the first shard:
                  %scluster init
                  %sshard add s0 --url %sshop""".formatted(
                        sandbox.getPasswordFile(),
                        server.getHost(),
                        server.getPort(),
                        server.getUserInfo(),
                        prefix,
                        prefix,
                        firstServerUrl));
    }

    private static void printStatus(CommandInvocation call) {
        Optional<Sandbox> running = Sandbox.findRunning();
        if (running.isPresent()) {
            printAddresses(call, running.get());
        } else {
            call.getOutput().writeField("running", false).writeLine("No sandbox is running. 'sandbox up' starts one.");
        }
    }

    private static void printAddresses(CommandInvocation call, Sandbox sandbox) {
        call.getOutput()
                .writeField("running", true)
                .writeField("zk", sandbox.getZooKeeperConnectString())
                .writeField("servers", sandbox.getServerUrls())
                .writeField("passwordFile", sandbox.getPasswordFile().toString());
        TablePrinter table = call.getOutput().createTable("ZooKeeper", sandbox.getZooKeeperConnectString());
        sandbox.getServerUrls().forEach(url -> table.addRow("MySQL", url));
        table.addRow("Password file", sandbox.getPasswordFile().toString());
        table.flush();
    }

    private static void stopSandbox(CommandInvocation call) {
        Optional<Sandbox> running = Sandbox.findRunning();
        running.ifPresent(Sandbox::down);
        call.getOutput()
                .writeField("running", false)
                .writeLine(
                        running.isPresent() ? "Stopped the sandbox and deleted its data." : "No sandbox is running.");
    }
}
