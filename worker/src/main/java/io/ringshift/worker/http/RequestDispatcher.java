package io.ringshift.worker.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.QueryStringDecoder;
import io.netty.handler.codec.http.TooLongHttpHeaderException;
import io.netty.handler.codec.http.TooLongHttpLineException;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.Histogram;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Dispatches requests to their handlers, and records request metrics. */
final class RequestDispatcher {
    private static final Logger LOG = LoggerFactory.getLogger(RequestDispatcher.class);

    /** Metric label for requests without a handler, so that clients cannot create label values. */
    private static final String NO_ROUTE = "none";

    private final HttpAccessPolicy accessPolicy;
    private final Map<String, EndpointHandler> handlers;
    private final Counter requests;
    private final Histogram durations;

    RequestDispatcher(
            HttpAccessPolicy accessPolicy, Map<String, EndpointHandler> handlers, PrometheusRegistry metrics) {
        this.accessPolicy = accessPolicy;
        this.handlers = Map.copyOf(handlers);
        this.requests = Counter.builder()
                .name("ringshift_http_requests_total")
                .help("HTTP requests served.")
                .labelNames("route", "code")
                .withoutExemplars()
                .register(metrics);
        this.durations = Histogram.builder()
                .name("ringshift_http_request_duration_seconds")
                .help("Latency from reading a request to completing its response.")
                .labelNames("route")
                .classicOnly()
                .classicUpperBounds(0.0001, 0.001, 0.01, 0.1, 1, 10)
                .withoutExemplars()
                .register(metrics);
    }

    /** Returns the error reply for an invalid request, which closes the connection, or null. Does not read the body. */
    @Nullable
    HttpReply validateRequest(HttpRequest request) {
        Throwable decodeError = request.decoderResult().cause();
        if (decodeError instanceof TooLongHttpLineException) {
            return HttpReply.error(414, "Request line exceeds " + HttpServer.MAX_LINE_BYTES + " bytes.");
        }
        if (decodeError instanceof TooLongHttpHeaderException) {
            return HttpReply.error(431, "Request headers exceed " + HttpServer.MAX_HEADER_BYTES + " bytes.");
        }
        if (decodeError != null) {
            return HttpReply.error(400, "Malformed HTTP/1.1 request.");
        }
        HttpReply denied = accessPolicy.checkAuthorization(request.headers());
        if (denied != null) {
            return denied;
        }
        if (request.headers().contains(HttpHeaderNames.TRANSFER_ENCODING)
                || !request.headers().get(HttpHeaderNames.CONTENT_LENGTH, "0").equals("0")) {
            return HttpReply.error(413, "A request body is not allowed. Pass the parameters in the URL.");
        }
        return request.method().equals(HttpMethod.GET) || request.method().equals(HttpMethod.POST)
                ? null
                : HttpReply.error(405, "Method not allowed. Use GET or POST.");
    }

    /** The returned future never completes exceptionally, and completes within the server's response timeout. */
    CompletableFuture<HttpReply> dispatchRequest(HttpRequest request) {
        long startNanos = System.nanoTime();
        String path;
        Map<String, List<String>> query;
        try {
            QueryStringDecoder uri =
                    new QueryStringDecoder(request.uri(), UTF_8, true, HttpServer.MAX_LINE_BYTES, true);
            path = uri.path();
            query = uri.parameters();
        } catch (IllegalArgumentException e) {
            return CompletableFuture.completedFuture(countReply(
                    HttpReply.error(400, "Invalid percent-encoding in the URL. Encode a literal % as %25.")));
        }
        int slash = path.indexOf('/', 1);
        String name = slash < 0 ? path : path.substring(0, slash);
        EndpointHandler route = handlers.get(name);
        if (route == null) {
            return CompletableFuture.completedFuture(countReply(HttpReply.NO_SUCH_PATH));
        }
        CompletableFuture<HttpReply> reply = route.handleRequest(slash < 0 ? "" : path.substring(slash + 1), query);
        return (reply.isDone() ? reply : reply.orTimeout(HttpServer.RESPONSE_TIMEOUT_SECONDS, TimeUnit.SECONDS))
                .handle((result, failure) -> {
                    durations.labelValues(name).observe((System.nanoTime() - startNanos) / 1e9);
                    return countReply(name, failure == null ? result : toErrorReply(failure));
                });
    }

    private static HttpReply toErrorReply(Throwable failure) {
        if (failure instanceof TimeoutException) {
            return HttpReply.error(
                    503,
                    "Request timed out after " + HttpServer.RESPONSE_TIMEOUT_SECONDS
                            + " seconds. Check that ZooKeeper is running, and retry.");
        }
        LOG.warn("A request failed", failure);
        return HttpReply.error(500, "Internal error. Run the worker with --debug to log the cause.");
    }

    HttpReply countReply(HttpReply rejection) {
        return countReply(NO_ROUTE, rejection);
    }

    private HttpReply countReply(String route, HttpReply reply) {
        requests.labelValues(route, reply.status() == 200 ? "200" : Integer.toString(reply.status()))
                .inc();
        return reply;
    }
}
