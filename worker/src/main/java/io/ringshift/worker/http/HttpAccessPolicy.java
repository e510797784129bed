package io.ringshift.worker.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.ssl.SslContext;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.net.InetSocketAddress;
import java.security.MessageDigest;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The server's listen address and authorization policy. A non-loopback address requires both a token and TLS. */
public final class HttpAccessPolicy {
    public static final String TOKEN_VARIABLE = "RINGSHIFT_WORKER_TOKEN";
    public static final int DEFAULT_PORT = 8470;

    private static final Pattern TOKEN = Pattern.compile("[!-~]{16,1024}");
    private static final String BEARER = "Bearer ";
    private static final String TOKEN_GENERATION_HINT = " 'openssl rand -hex 32' generates one.";

    private final InetSocketAddress address;
    private final byte @Nullable [] token;
    private final @Nullable SslContext tls;

    public HttpAccessPolicy(HostAndPort listen, @Nullable String token) {
        this(listen, token, null);
    }

    /** {@code tls} comes from {@link ServerCertificate#load}; null serves plain HTTP. */
    public HttpAccessPolicy(HostAndPort listen, @Nullable String token, @Nullable SslContext tls) {
        this.tls = tls;
        if (token != null && !TOKEN.matcher(token).matches()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "Invalid token: expected 16 to 1,024 printable ASCII characters, without spaces."
                            + TOKEN_GENERATION_HINT);
        }
        this.token = token == null ? null : token.getBytes(UTF_8);
        this.address = new InetSocketAddress(listen.getHost(), listen.getPortOrDefault(DEFAULT_PORT));
        if (address.isUnresolved()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT, "Cannot resolve the host " + listen.getHost() + " of --listen.");
        }
        if (token == null && !address.getAddress().isLoopbackAddress()) {
            throw RingshiftException.usage(
                    ErrorCode.CREDENTIALS_MISSING,
                    "Non-loopback address " + listen + " needs a token. Set it in " + TOKEN_VARIABLE
                            + ", or in the file that --token-file names." + TOKEN_GENERATION_HINT);
        }
        if (tls == null && !address.getAddress().isLoopbackAddress()) {
            throw RingshiftException.usage(
                    ErrorCode.TLS_ERROR,
                    "Non-loopback address " + listen
                            + " needs TLS to protect the token. Add --tls-cert FILE --tls-key FILE.");
        }
    }

    @Nullable
    SslContext getTls() {
        return tls;
    }

    InetSocketAddress getAddress() {
        return address;
    }

    /** Returns the error reply, or null if the request is authorized. */
    @Nullable
    HttpReply checkAuthorization(HttpHeaders headers) {
        if (token != null) {
            return hasToken(headers.get(HttpHeaderNames.AUTHORIZATION, ""), token)
                    ? null
                    : HttpReply.error(
                            401, "Missing or invalid token. Send the worker's token as 'Authorization: Bearer TOKEN'.");
        }
        // A web page can make a local browser send requests, including under its own host name resolved to loopback
        // (DNS rebinding).
        boolean isFromWebPage = headers.contains(HttpHeaderNames.ORIGIN)
                || !headers.get("sec-fetch-site", "none").equals("none");
        return isFromWebPage || !isLoopback(headers.get(HttpHeaderNames.HOST, "localhost"))
                ? HttpReply.error(
                        403,
                        "A worker without a token accepts only requests whose Host is localhost or a loopback"
                                + " address, and rejects requests from web pages.")
                : null;
    }

    /** Constant-time comparison: the duration depends only on the length of {@code header}. */
    private static boolean hasToken(String header, byte[] token) {
        return header.regionMatches(true, 0, BEARER, 0, BEARER.length())
                && MessageDigest.isEqual(
                        header.substring(BEARER.length()).strip().getBytes(UTF_8), token);
    }

    private static boolean isLoopback(String header) {
        try {
            String host = HostAndPort.fromString(header).getHost();
            return host.equals("127.0.0.1")
                    || host.equalsIgnoreCase("localhost")
                    || InetAddresses.forString(host).isLoopbackAddress();
        } catch (IllegalArgumentException notAnAddress) {
            return false;
        }
    }
}
