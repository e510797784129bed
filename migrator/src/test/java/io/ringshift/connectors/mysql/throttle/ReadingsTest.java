package io.ringshift.connectors.mysql.throttle;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReadingsTest {
    private final MysqlServer server = SharedServers.mysql(0);
    private final CredentialsProvider passwords =
            new CredentialsProvider(Map.of(CredentialsProvider.DEFAULT_VARIABLE, server.password()));
    private final String url = server.url("mysql");

    /** A sample that threw would leave the previous throttle reason in effect indefinitely. */
    @Test
    void missingPasswordFileDoesNotThrottle(@TempDir Path directory) {
        List<Shard> shards = List.of(
                new Shard("s0", url, 1, "", null, directory.resolve("gone").toString(), SlotSet.NONE));
        try (AdminConnectionPool fleet = new AdminConnectionPool(passwords);
                ServerLoadMonitor load = new ServerLoadMonitor(() -> ThrottleConfig.DEFAULT, fleet, shards)) {
            assertThat(new QueryRateMonitor(fleet, shards).findPauseReason(90, true))
                    .isEmpty();
            assertThat(load.findOverload()).isEmpty();
        }
    }

    /** Two concurrent samples would share one controller, and give it a rate over a zero interval. */
    @Test
    void shardsInOneDatabaseAreSampledOnce() {
        List<Shard> shards = List.of(
                new Shard("s0", url, 1, "_0", null, null, SlotSet.NONE),
                new Shard("s1", url, 1, "_1", null, null, SlotSet.NONE));
        AtomicInteger sessions = new AtomicInteger();
        try (AdminConnectionPool fleet = new AdminConnectionPool(passwords)) {
            new QueryRateMonitor(fleet.withInitializer((shard, session) -> sessions.incrementAndGet()), shards)
                    .findPauseReason(90, false);
        }
        assertThat(sessions).hasValue(1);
    }
}
