package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.fileOption;
import static io.ringshift.shell.cli.OptionSpec.option;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import com.google.common.net.HostAndPort;
import io.netty.handler.ssl.SslContext;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.cli.ValueHint;
import io.ringshift.worker.http.HttpAccessPolicy;
import io.ringshift.worker.http.ServerCertificate;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The options of the commands that listen on a port. */
final class ListenerOptions {
    static final OptionSpec<Path> TOKEN_FILE = fileOption(
                    "--token-file",
                    "the file with the bearer token for HTTP requests (default " + HttpAccessPolicy.TOKEN_VARIABLE
                            + ")")
            .withValueHint(ValueHint.InputFile.validatedBy(ListenerOptions::readTokenFile));
    static final OptionSpec<Path> TLS_CERT = fileOption("--tls-cert", "the PEM certificate chain for TLS");
    static final OptionSpec<Path> TLS_KEY =
            fileOption("--tls-key", "that certificate's unencrypted PKCS #8 key, in PEM");

    private ListenerOptions() {}

    static OptionSpec<HostAndPort> createAddressOption(String name, String description) {
        return option(name, "HOST:PORT", description, ListenerOptions::parseAddress);
    }

    private static HostAndPort parseAddress(String text) {
        OptionConverters.requireMatch(
                text,
                "([\\w.-]+|\\[[\\p{XDigit}:.]+]):[0-9]{1,5}",
                "Expected a host and a port, such as 127.0.0.1:8470 or [::1]:8470.");
        return HostAndPort.fromString(text);
    }

    static void validateTlsOptions(Arguments args) {
        Arguments.rejectIf(args.has(TLS_CERT) != args.has(TLS_KEY), "--tls-cert and --tls-key must be given together.");
    }

    static @Nullable SslContext loadCertificate(Arguments args) {
        return args.has(TLS_CERT) ? ServerCertificate.load(args.get(TLS_CERT), args.get(TLS_KEY)) : null;
    }

    static @Nullable String findToken(Arguments args) {
        return args.find(TOKEN_FILE)
                .map(ListenerOptions::readTokenFile)
                .or(() -> Optional.ofNullable(System.getenv(HttpAccessPolicy.TOKEN_VARIABLE)))
                .map(text -> CharMatcher.is('\uFEFF').trimLeadingFrom(text).strip())
                .orElse(null);
    }

    private static String readTokenFile(Path file) {
        try (InputStream in = Files.newInputStream(file)) {
            return new String(in.readNBytes(4096), UTF_8);
        } catch (IOException e) {
            throw RingshiftException.usage(
                    ErrorCode.IO_ERROR,
                    "The token file " + file + " cannot be read ("
                            + e.getClass().getSimpleName() + ").");
        }
    }
}
