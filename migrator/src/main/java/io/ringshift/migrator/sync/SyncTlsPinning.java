package io.ringshift.migrator.sync;

import io.ringshift.connectors.postgresql.PostgresUrl;
import io.ringshift.mysql.TlsPinning;
import io.ringshift.replication.job.EndpointConfig;
import io.ringshift.replication.job.SyncSpec;
import java.util.function.BiFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Applies {@link TlsPinning} to the URLs that a sync job stores, so that every process that runs it requires TLS. */
final class SyncTlsPinning {
    private SyncTlsPinning() {}

    /** Returns {@code requested} with each URL that {@code storedSpec} has pinned in its pinned form. */
    static SyncSpec restorePins(SyncSpec requested, SyncSpec storedSpec) {
        return mapUrls(
                requested,
                (kind, url) -> listUrls(storedSpec)
                        .filter(storedUrl -> switch (kind) {
                            case MYSQL -> TlsPinning.matches(storedUrl, url);
                            case POSTGRESQL -> storedUrl.equals(PostgresUrl.pinTls(url));
                            case CLUSTER, KAFKA -> false;
                        })
                        .findFirst()
                        .orElse(url));
    }

    /**
     * Returns {@code spec} with TLS required of each server that has offered it to this process. The URLs of
     * {@code stored} are unchanged, because a job that has started treats another URL as another database.
     */
    static SyncSpec pinNewUrls(SyncSpec spec, @Nullable SyncSpec stored) {
        return mapUrls(
                spec,
                (kind, url) -> stored != null && listUrls(stored).anyMatch(url::equals)
                        ? url
                        : switch (kind) {
                            case MYSQL -> TlsPinning.pinIfOffered(url);
                            case POSTGRESQL ->
                                TlsPinning.hasOfferedTls(PostgresUrl.parse(url).address())
                                        ? PostgresUrl.pinTls(url)
                                        : url;
                            case CLUSTER, KAFKA -> url;
                        });
    }

    private static Stream<String> listUrls(SyncSpec spec) {
        return Stream.concat(spec.from().urls().stream(), spec.to().urls().stream());
    }

    private static SyncSpec mapUrls(SyncSpec spec, BiFunction<EndpointConfig.Kind, String, String> mapper) {
        UnaryOperator<EndpointConfig> mapEndpoint = endpoint -> new EndpointConfig(
                endpoint.kind(),
                endpoint.urls().stream()
                        .map(url -> mapper.apply(endpoint.kind(), url))
                        .toList(),
                endpoint.passwordEnv(),
                endpoint.passwordFile(),
                endpoint.configFile());
        return new SyncSpec(
                spec.name(),
                mapEndpoint.apply(spec.from()),
                mapEndpoint.apply(spec.to()),
                spec.tables(),
                spec.twoWay());
    }
}
