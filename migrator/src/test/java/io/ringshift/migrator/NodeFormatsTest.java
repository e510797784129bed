package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.connectors.mysql.throttle.MonitoredReplica;
import io.ringshift.connectors.mysql.throttle.ThrottleConfig;
import io.ringshift.connectors.mysql.throttle.ThrottleConfigStore;
import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.IdType;
import io.ringshift.migrator.job.DesiredState;
import io.ringshift.migrator.job.RebalanceJobRecord;
import io.ringshift.migrator.job.RebalanceJobStore;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.ShadowReadStats;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Reads the samples of the throttle, and of the optional fields and types of other nodes. The samples never change. */
class NodeFormatsTest {
    private static final Path SAMPLES = Path.of("src/test/resources/formats/1");

    private final RingStore store =
            RingStore.connect(SharedServers.zooKeeper().connectString(), SharedServers.uniqueName("formats"));

    @AfterEach
    void closeStore() {
        store.close();
    }

    private void storeSample(String node, String sampleFile) throws IOException {
        byte[] data = Files.readAllBytes(SAMPLES.resolve(sampleFile));
        store.call(zk -> zk.create().creatingParentsIfNeeded().forPath(store.path(node), data));
    }

    @Test
    void readsThrottle() throws IOException {
        storeSample("throttle", "throttle.json");

        assertThat(new ThrottleConfigStore(store).read())
                .isEqualTo(new ThrottleConfig(
                        5000,
                        20_000_000,
                        5000,
                        32,
                        80,
                        List.of(
                                new MonitoredReplica("mysql://admin@replica0:3306/shop", "REPLICA0_PASSWORD", null),
                                new MonitoredReplica(
                                        "mysql://admin@replica1:3306/shop", null, "/etc/ringshift/replica1"))));
    }

    @Test
    void readsDetachedRebalanceWithMoves() throws IOException {
        storeSample("jobs/j", "job-detached.json");

        RebalanceJobRecord record = new RebalanceJobStore(store).read("j");

        assertThat(record.getDesiredState().kind()).isEqualTo(DesiredState.Kind.ROLL_BACK);
        assertThat(record.isDetached()).isTrue();
        assertThat(record.getMoves()).containsExactly(new SlotMove("s0", "s1", SlotSet.parse("77,8192-16383")));
    }

    @Test
    void readsThrottledRunner() throws IOException {
        RunnerStatus runner = RunnerStatus.fromJson(Files.readString(SAMPLES.resolve("runner-throttled.json")));

        assertThat(runner.progress().waitReason()).isEqualTo("replica0:3306 is 12 s behind");
    }

    @Test
    void readsClientWithShadowReadsAndStoredReports() throws IOException {
        storeSample("clients/c1", "client-shadow.json");

        ClientStatus client = new ClientRegistry(store).readAll().get(0);

        assertThat(client.reportsStored()).isTrue();
        assertThat(client.shadow())
                .isEqualTo(new ShadowReadStats(
                        7, 100, 2, 3, 4000, 5000, List.of(new ClientStatus.Report("SELECT ?", "different rows"))));
    }

    @Test
    void readsSlottedAndDatedTags() throws IOException {
        assertThat(IdTag.fromJson("orders", Files.readString(SAMPLES.resolve("slotted-tag.json"))))
                .isEqualTo(new IdTag("orders", 1, 10_000, (1L << 49) - 1, 20_000, 562_949_953_421L, IdType.SLOTTED, 0));
        assertThat(IdTag.fromJson("payments", Files.readString(SAMPLES.resolve("dated-tag.json"))))
                .isEqualTo(new IdTag("payments", 0, 300_000, Long.MAX_VALUE, -1, -1L, IdType.DATED, 0));
    }
}
