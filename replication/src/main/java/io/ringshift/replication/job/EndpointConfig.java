package io.ringshift.replication.job;

import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.VersionedJson;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The source or target endpoint of a job.
 *
 * @param urls empty for the cluster; never contain a password
 * @param configFile a file with Kafka client properties
 */
public record EndpointConfig(
        Kind kind,
        List<String> urls,
        @Nullable String passwordEnv,
        @Nullable String passwordFile,
        @Nullable String configFile) {
    /** The endpoint type. Except for {@code CLUSTER}, each is named after its URL scheme. */
    public enum Kind {
        CLUSTER,
        MYSQL,
        POSTGRESQL,
        KAFKA
    }

    public EndpointConfig {
        urls = List.copyOf(urls);
    }

    public boolean isMysql() {
        return kind == Kind.CLUSTER || kind == Kind.MYSQL;
    }

    /** Its databases, named {@code role} and a number. */
    public List<Shard> getServers(String role) {
        return IntStream.range(0, urls.size())
                .mapToObj(i -> new Shard(role + (i + 1), urls.get(i), 0, "", passwordEnv, passwordFile, SlotSet.NONE))
                .toList();
    }

    @Override
    public String toString() {
        return kind == Kind.CLUSTER ? "the cluster" : String.join(", ", urls);
    }

    VersionedJson toDocument() {
        return new VersionedJson()
                .put("kind", kind.name())
                .put("urls", urls)
                .put("passwordEnv", passwordEnv)
                .put("passwordFile", passwordFile)
                .put("configFile", configFile);
    }

    static EndpointConfig from(VersionedJson location) {
        return new EndpointConfig(
                Kind.valueOf(location.getString("kind")),
                location.getStringList("urls"),
                location.getOptionalString("passwordEnv"),
                location.getOptionalString("passwordFile"),
                location.getOptionalString("configFile"));
    }
}
