package io.ringshift.worker.http;

import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** Handles the requests under one path prefix. */
@FunctionalInterface
public interface EndpointHandler {
    /**
     * Called on the event loop thread that serves all connections, so it must not block.
     *
     * @param subPath the path after {@code /NAME/}
     */
    CompletableFuture<HttpReply> handleRequest(String subPath, Map<String, List<String>> query);

    /** Returns the handler of a path that has no paths below it. */
    static EndpointHandler ofPage(Supplier<HttpReply> reply) {
        return (subPath, query) ->
                CompletableFuture.completedFuture(subPath.isEmpty() ? reply.get() : HttpReply.NO_SUCH_PATH);
    }

    static EndpointHandler ofMetrics(PrometheusRegistry metrics) {
        return ofPage(() -> {
            ByteArrayOutputStream text = new ByteArrayOutputStream();
            try {
                PrometheusTextFormatWriter.create().write(text, metrics.scrape());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            return new HttpReply(200, PrometheusTextFormatWriter.CONTENT_TYPE, text.toByteArray());
        });
    }
}
