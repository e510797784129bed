package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.flag;
import static io.ringshift.shell.cli.OptionSpec.integerOption;

import com.google.common.net.HostAndPort;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.worker.Worker;
import io.ringshift.worker.http.HttpAccessPolicy;

/** The {@code worker} command, and the {@code --detach} option that delegates a job to the workers. */
final class WorkerCommand {
    static final OptionSpec<String> DETACH = flag("--detach", "assign the job to the workers, and return immediately");

    private static final OptionSpec<HostAndPort> LISTEN = ListenerOptions.createAddressOption(
                    "--listen", "the HTTP listen address; a non-loopback address requires a token and TLS")
            .withDefault("127.0.0.1:" + HttpAccessPolicy.DEFAULT_PORT);
    private static final OptionSpec<Integer> MAX_SYNCS = integerOption(
                    "--max-syncs", "the maximum number of concurrent sync jobs", 0, 1000)
            .withDefault("4");
    private static final OptionSpec<String> NO_REBALANCE = flag("--no-rebalance", "do not run rebalances");
    private static final OptionSpec<String> NO_RELAY = flag("--no-relay", "do not deliver outbox messages");

    private WorkerCommand() {}

    static CommandSpec getCommandSpec() {
        return CommandSpec.of(
                        "worker",
                        "Run jobs and relays, and serve metrics and IDs over HTTP, until stopped",
                        WorkerCommand::run)
                .accepting(
                        LISTEN,
                        ListenerOptions.TOKEN_FILE,
                        ListenerOptions.TLS_CERT,
                        ListenerOptions.TLS_KEY,
                        MAX_SYNCS,
                        NO_REBALANCE,
                        NO_RELAY)
                .accepting(RelayCommand.RELAY_OPTIONS)
                .rule(WorkerCommand::validateOptions)
                .example("--listen 10.0.0.5:8470 --token-file /etc/ringshift/token --tls-cert cert.pem"
                        + " --tls-key key.pem");
    }

    private static void validateOptions(Arguments args) {
        ListenerOptions.validateTlsOptions(args);
        for (OptionSpec<?> setting : RelayCommand.RELAY_OPTIONS) {
            Arguments.rejectIf(
                    args.has(NO_RELAY) && args.has(setting),
                    setting.name()
                            + " configures the relay and cannot be combined with --no-relay. Remove one of them.");
        }
    }

    private static void run(CommandInvocation call) {
        Worker.Settings settings = new Worker.Settings(
                new HttpAccessPolicy(
                        call.get(LISTEN), ListenerOptions.findToken(call), ListenerOptions.loadCertificate(call)),
                !call.has(NO_REBALANCE),
                call.get(MAX_SYNCS),
                call.has(NO_RELAY) ? null : RelayCommand.createRelayConfigurer(call));
        try (Worker worker =
                Worker.start(call.getStore(), call.getPasswords(), settings, call.getStderr()::printMessage)) {
            call.printMessage("Worker started for cluster " + call.getStore().cluster() + ", listening on "
                    + worker.getUrl() + ". Ctrl-C stops it.");
            Thread.sleep(Long.MAX_VALUE);
        } catch (InterruptedException stop) {
            call.getOutput().writeField("stopped", true).writeLine("The worker has stopped.");
        }
    }
}
