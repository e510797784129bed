package io.ringshift.worker;

import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.ringshift.proxy.ProxyServer;
import io.ringshift.proxy.ProxySettings;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.VersionedJson;
import io.ringshift.worker.http.EndpointHandler;
import io.ringshift.worker.http.HttpAccessPolicy;
import io.ringshift.worker.http.HttpReply;
import io.ringshift.worker.http.HttpServer;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A proxy, with its health and metrics over HTTP. */
public final class ProxyService implements AutoCloseable {
    private final ProxyServer proxy;
    private final @Nullable HttpServer httpServer;
    private final Runnable stopRecording;

    /** {@code httpAccess} is null for no HTTP. The caller still owns {@code store}. */
    public ProxyService(RingStore store, ProxySettings settings, @Nullable HttpAccessPolicy httpAccess) {
        PrometheusRegistry metrics = new PrometheusRegistry();
        proxy = ProxyServer.start(store, settings);
        try {
            httpServer = httpAccess == null
                    ? null
                    : new HttpServer(
                            httpAccess,
                            Map.of(
                                    "/health",
                                    EndpointHandler.ofPage(this::checkHealth),
                                    "/metrics",
                                    EndpointHandler.ofMetrics(metrics)),
                            metrics);
        } catch (RuntimeException e) {
            proxy.close();
            throw e;
        }
        stopRecording = httpAccess == null ? () -> {} : ProxyMetrics.register(metrics, proxy);
    }

    /** An outage of a shard or of ZooKeeper does not fail the check: every proxy would fail it, although most statements work. */
    private HttpReply checkHealth() {
        VersionedJson health = new VersionedJson()
                .put("ok", !proxy.isDraining())
                .put("draining", proxy.isDraining())
                .put("zooKeeperUp", proxy.isZooKeeperAvailable());
        return HttpReply.json(proxy.isDraining() ? 503 : 200, health.toJson());
    }

    public ProxyServer getProxy() {
        return proxy;
    }

    public Optional<String> getHttpUrl() {
        return Optional.ofNullable(httpServer).map(HttpServer::getUrl);
    }

    @Override
    public void close() {
        proxy.close();
        stopRecording.run();
        if (httpServer != null) {
            httpServer.close();
        }
    }
}
