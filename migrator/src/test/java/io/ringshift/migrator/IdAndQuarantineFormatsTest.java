package io.ringshift.migrator;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.idgen.ColumnIds;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.Reservation;
import io.ringshift.idgen.ReservationLog;
import io.ringshift.idgen.ZooKeeperTrust;
import io.ringshift.migrator.quarantine.Quarantine;
import io.ringshift.migrator.quarantine.QuarantinedRow;
import io.ringshift.ring.Shard;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Opens the samples of the formats that protect IDs and quarantined rows. */
class IdAndQuarantineFormatsTest {
    private static final Path SAMPLES = Path.of("src/test/resources/formats/1");

    private final TestCluster cluster =
            new TestCluster("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL)");

    @AfterEach
    void closeCluster() {
        cluster.close();
    }

    private void storeSample(String node, String sample) throws IOException {
        byte[] data = Files.readAllBytes(SAMPLES.resolve(sample));
        cluster.store.call(zk -> zk.create().creatingParentsIfNeeded().forPath(cluster.store.path(node), data));
    }

    @Test
    void readsTrustReleasedRangesAndReservations() throws IOException {
        storeSample("id-trust", "id-trust.json");
        storeSample("ids/table.t", "column-tag.json");
        String clusterId = cluster.readTopology().getClusterId();
        String logId = UUID.nameUUIDFromBytes(("reservations/" + clusterId).getBytes(UTF_8))
                .toString();
        cluster.execute(
                0,
                "INSERT INTO _ringshift_ids VALUES ('" + logId + "', CONCAT(LEFT(SHA2('events', 256), 32), '/3'), 77, '"
                        + Files.readString(SAMPLES.resolve("id-reservation.json")) + "')");

        assertThat(new ZooKeeperTrust(cluster.store).isGranted()).isTrue();
        try (ColumnIds ids = ColumnIds.open(
                new IdTags(cluster.store),
                cluster.shardBy("k", "t").readTopology().getTable("t"))) {
            assertThat(ids.awaitRelease(List.of(500L, 501L, 10_001L), Duration.ZERO))
                    .containsExactly(501L);
        }
        ReservationLog log = ShardIdCeilingStore.of(cluster.store, cluster.adminPool)
                .findReservationLog()
                .orElseThrow();
        assertThat(log.claim(new Reservation("events", 3, "another", 70, 90)).conflict())
                .hasValue(77);
    }

    @Test
    void quarantineHasTheSampledColumnsAndRejectsALaterFormat() throws IOException {
        Shard home = cluster.readTopology().getHomeShard();
        new Quarantine(cluster.adminPool, home)
                .addAll(List.of(
                        new QuarantinedRow("r", "v", "s0", "t", "id=1", QuarantinedRow.Reason.MISPLACED, "`id` = 1")));

        assertThat(cluster.query(
                        0,
                        "SELECT CONCAT(column_name, ' ', column_type) FROM information_schema.columns WHERE table_schema ="
                                + " DATABASE() AND table_name = '_ringshift_quarantine' ORDER BY ordinal_position"))
                .isEqualTo(Files.readAllLines(SAMPLES.resolve("quarantine.txt")));
        cluster.execute(0, "ALTER TABLE _ringshift_quarantine COMMENT = 'format 2'");
        assertThatThrownBy(() -> Quarantine.findWarnings(cluster.adminPool, List.of(home)))
                .hasMessageContaining("Upgrade ringshift");
    }
}
