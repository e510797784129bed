package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.integerOption;
import static io.ringshift.shell.cli.OptionSpec.option;

import com.google.common.net.HostAndPort;
import io.netty.handler.ssl.SslContext;
import io.ringshift.proxy.ProxySettings;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.router.DriverUrl;
import io.ringshift.sandbox.SelfSignedCertificate;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.worker.ProxyService;
import io.ringshift.worker.http.HttpAccessPolicy;
import io.ringshift.worker.http.ServerCertificate;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.Map;

/** The {@code proxy} command. */
final class ProxyCommand {
    private static final int MAX_CONNECTION_LIMIT = 1_000_000;

    private static final OptionSpec<HostAndPort> LISTEN = ListenerOptions.createAddressOption(
                    "--listen", "the address for MySQL clients; a non-loopback address requires TLS")
            .withDefault("127.0.0.1:" + ProxySettings.DEFAULT_PORT);
    private static final OptionSpec<HostAndPort> HTTP = ListenerOptions.createAddressOption(
            "--http", "the address for /health and /metrics; a non-loopback address requires a token and TLS");
    private static final OptionSpec<Integer> MAX_CONNECTIONS = integerOption(
                    "--max-connections", "the maximum number of client connections", 1, MAX_CONNECTION_LIMIT)
            .withDefault(String.valueOf(ProxySettings.DEFAULT_MAX_CONNECTIONS));
    private static final OptionSpec<Integer> MAX_USER_CONNECTIONS = integerOption(
            "--max-user-connections",
            "the maximum for each account (default four fifths of --max-connections)",
            1,
            MAX_CONNECTION_LIMIT);
    private static final OptionSpec<Map<String, String>> DRIVER_OPTIONS = option(
            "--driver-options",
            "OPTIONS",
            "the driver's own URL options, for each account, such as poolSize=16&replicaLag=1s",
            DriverUrl::parseRoutingOptions);

    private ProxyCommand() {}

    static CommandSpec getCommandSpec() {
        return CommandSpec.of(
                        "proxy", "Serve the cluster to MySQL clients as one server, until stopped", ProxyCommand::run)
                .accepting(
                        LISTEN,
                        ListenerOptions.TLS_CERT,
                        ListenerOptions.TLS_KEY,
                        HTTP,
                        ListenerOptions.TOKEN_FILE,
                        MAX_CONNECTIONS,
                        MAX_USER_CONNECTIONS,
                        DRIVER_OPTIONS)
                .rule(ListenerOptions::validateTlsOptions)
                .example("--listen 10.0.0.5:3307 --tls-cert cert.pem --tls-key key.pem --http 127.0.0.1:8471");
    }

    private static void run(CommandInvocation call) {
        enableWarningLog();
        SslContext tls = ListenerOptions.loadCertificate(call);
        HostAndPort listen = call.get(LISTEN);
        InetSocketAddress address = new InetSocketAddress(listen.getHost(), listen.getPort());
        ProxySettings settings = new ProxySettings(
                address,
                tls == null ? createLoopbackCertificate(address) : tls,
                call.get(MAX_CONNECTIONS),
                call.find(MAX_USER_CONNECTIONS)
                        .orElse(ProxySettings.getDefaultMaxUserConnections(call.get(MAX_CONNECTIONS))),
                call.find(DRIVER_OPTIONS).orElse(Map.of()),
                ProxySettings.Timeouts.DEFAULT);
        HttpAccessPolicy httpAccess =
                call.has(HTTP) ? new HttpAccessPolicy(call.get(HTTP), ListenerOptions.findToken(call), tls) : null;
        try (ProxyService service = new ProxyService(call.getStore(), settings, httpAccess)) {
            call.printMessage("Proxy started for cluster " + call.getStore().cluster() + ", listening on "
                    + HostAndPort.fromParts(
                            listen.getHost(), service.getProxy().getAddress().getPort())
                    + service.getHttpUrl().map(url -> " and " + url).orElse("") + ". Ctrl-C stops it.");
            try {
                Thread.sleep(Long.MAX_VALUE);
            } catch (InterruptedException stop) {
                boolean drained = service.getProxy().drain();
                call.getOutput()
                        .writeField("stopped", true)
                        .writeField("drained", drained)
                        .writeLine(
                                drained
                                        ? "The proxy has stopped."
                                        : "The proxy has stopped, and has rolled back the transactions that were still open.");
            }
        }
    }

    /** The shell logs nothing without --debug. A logger reads its level when its class is first used. */
    private static void enableWarningLog() {
        if ("off".equals(System.getProperty("org.slf4j.simpleLogger.defaultLogLevel"))) {
            System.setProperty("org.slf4j.simpleLogger.log.io.ringshift", "warn");
        }
    }

    /** Without TLS, MySQL's clients refuse an account's first login unless they are given an option. */
    private static SslContext createLoopbackCertificate(InetSocketAddress address) {
        if (!address.isUnresolved() && !address.getAddress().isLoopbackAddress()) {
            throw RingshiftException.usage(
                    ErrorCode.TLS_ERROR,
                    "Non-loopback address " + address.getHostString()
                            + " needs TLS to protect passwords and rows. Add --tls-cert FILE --tls-key FILE.");
        }
        Path certificate = SelfSignedCertificate.create();
        return ServerCertificate.load(certificate, certificate.resolveSibling("key.pem"));
    }
}
