package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.fileOption;
import static io.ringshift.shell.cli.OptionSpec.integerOption;

import io.ringshift.admin.ClusterAdmin;
import io.ringshift.ring.AuditTrail;
import io.ringshift.ring.ClusterAclManager;
import io.ringshift.ring.ZooKeeperLogin;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.TablePrinter;
import java.nio.file.Path;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;

final class SecurityCommands {
    private static final OptionSpec<Path> APPLICATION =
            fileOption("--application", "the file with an application's login").repeatable();
    private static final OptionSpec<Path> OPERATOR = fileOption(
                    "--operator", "the file with an operator's login, in addition to yours")
            .repeatable();
    private static final OptionSpec<Integer> LAST = integerOption(
                    "--last", "the number of entries", 1, AuditTrail.MAX_ENTRIES)
            .withDefault("50");

    private SecurityCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of(
                                "cluster secure",
                                "Restrict the cluster in ZooKeeper to these logins",
                                SecurityCommands::secureCluster)
                        .accepting(APPLICATION, OPERATOR)
                        .example("--application shop.login"),
                CommandSpec.of(
                        "cluster open",
                        "Remove the cluster's access restrictions in ZooKeeper",
                        SecurityCommands::openCluster),
                CommandSpec.of("audit", "Show the audit trail", SecurityCommands::printAuditTrail)
                        .accepting(LAST)
                        .example("--last 10"));
    }

    private static void secureCluster(CommandInvocation call) {
        List<ZooKeeperLogin> operators = readLogins(call, OPERATOR);
        List<ZooKeeperLogin> applications = readLogins(call, APPLICATION);
        call.confirm("Access will be restricted to your login, other operators " + operators + " and applications "
                + applications + ". Any other process will be denied access in ZooKeeper.");
        call.setResumeHint("Run 'cluster secure' again.");
        ClusterAclManager access = new ClusterAclManager(call.getStore());
        access.secure(operators, applications);
        ClusterAclManager.AuthorizedLogins authorizedLogins =
                access.readAuthorizedLogins().orElseThrow();
        call.getOutput()
                .writeField("operators", authorizedLogins.operators())
                .writeField("applications", authorizedLogins.applications())
                .writeLine("Access is restricted to " + describeLogins(authorizedLogins) + ".");
        if (!call.getStore().exists()) {
            call.printMessage("There is no cluster '" + call.getStore().cluster()
                    + "' yet. Next: 'cluster init' or 'cluster recover'.");
        }
    }

    static String describeLogins(ClusterAclManager.AuthorizedLogins authorizedLogins) {
        return "operators " + authorizedLogins.operators() + " and applications " + authorizedLogins.applications();
    }

    private static List<ZooKeeperLogin> readLogins(CommandInvocation call, OptionSpec<Path> files) {
        return call.getAll(files).stream().map(ZooKeeperLogin::read).toList();
    }

    private static void openCluster(CommandInvocation call) {
        call.confirm("Any ZooKeeper client will be able to change the cluster.");
        call.setResumeHint("Run 'cluster open' again.");
        new ClusterAclManager(call.getStore()).open();
        call.getOutput().writeField("secured", false).writeLine("The cluster is open.");
    }

    private static void printAuditTrail(CommandInvocation call) {
        List<AuditTrail.Entry> entries = new ClusterAdmin(call.getStore()).readAuditTrail(call.get(LAST));
        Consumer<Object> items = call.getOutput().beginArray("entries");
        TablePrinter table = call.getOutput().createTable("STARTED", "USER", "LOGIN", "OUTCOME", "COMMAND");
        for (AuditTrail.Entry entry : entries) {
            Instant ended = entry.endTime();
            items.accept(JsonFields.of("began", entry.startTime().toString())
                    .and("ended", ended == null ? null : ended.toString())
                    .and("user", entry.user())
                    .and("login", entry.login())
                    .and("command", entry.command())
                    .and("outcome", entry.outcome()));
            table.addRow(
                    entry.startTime().truncatedTo(ChronoUnit.SECONDS).toString(),
                    entry.user(),
                    Objects.requireNonNullElse(entry.login(), "none"),
                    Objects.requireNonNullElse(entry.outcome(), "unfinished"),
                    entry.command());
        }
        table.flush();
    }
}
