package io.ringshift.admin.shard;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.ringshift.admin.SingleShardFixture;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.RegisteredConnection;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotFreeze;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ShardsTest {
    private final SingleShardFixture fixture = new SingleShardFixture();

    @AfterEach
    void close() {
        fixture.close();
    }

    @Test
    void firstShardOwnsAllSlotsAndStoresPublishedTopology() {
        Topology topology = fixture.shards.add(fixture.home);

        assertThat(topology.getHomeShard().slots()).isEqualTo(SlotSet.ALL);
        assertThat(fixture.queryColumn(fixture.home, "SELECT topology FROM _ringshift_shard"))
                .containsExactly(fixture.store.read().toJson());
    }

    @Test
    void additionalShardOwnsNoSlotsAndGetsNoDatabase() {
        fixture.shards.add(fixture.home);
        String database = fixture.database + "_later";

        assertThat(fixture.shards
                        .add(Shard.of("s1", fixture.server.url(database), 2))
                        .getShard("s1")
                        .slots())
                .isEqualTo(SlotSet.NONE);
        assertThat(fixture.queryColumn(fixture.home, "SHOW DATABASES")).doesNotContain(database);
    }

    @Test
    void commandsAreIdempotent() {
        fixture.shards.add(fixture.home);
        fixture.shards.add(fixture.createEmptyShard("s1"));
        assertThat(fixture.shards.remove("s1").existed()).isTrue();
        long epoch = fixture.shards.setWeight("s0", 3).getEpoch();

        fixture.shards.add(fixture.home.withWeight(3));
        assertThat(fixture.shards.remove("s1").existed()).isFalse();
        fixture.shards.setWeight("s0", 3);

        assertThat(fixture.store.read().getEpoch()).isEqualTo(epoch);
        assertThat(fixture.store.read().getShards()).extracting(Shard::name).containsExactly("s0");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "mysql://admin:hunter2@127.0.0.1/shop",
                "mysql://admin@127.0.0.1/shop?password=hunter2",
                "hunter2"
            })
    void invalidUrlIsUsageErrorThatOmitsUrl(String url) {
        RingshiftException error =
                catchThrowableOfType(RingshiftException.class, () -> fixture.shards.add(Shard.of("s0", url, 1)));

        assertThat(error.kind()).isEqualTo(RingshiftException.Kind.USAGE);
        assertThat(error.getMessage()).doesNotContain("hunter2");
    }

    @Test
    void rejectsWrongPasswordAndMissingDatabase() {
        try (AdminConnectionPool wrong = new AdminConnectionPool(
                new CredentialsProvider(Map.of(CredentialsProvider.DEFAULT_VARIABLE, "wrong")))) {
            fixture.assertRejected(() -> new ShardAdmin(fixture.store, wrong).add(fixture.home))
                    .contains("Shard s0", "RINGSHIFT_PASSWORD");
        }
        fixture.assertRejected(() -> fixture.shards.add(fixture.home.withUrl(fixture.server.url("absent"))))
                .contains("no database absent");
        assertThat(fixture.queryColumn(fixture.home, "SHOW TABLES")).isEmpty();
    }

    @Test
    void failedFirstShardInitializationIsUndone() {
        fixture.assertRejected(() -> fixture.shards.add(fixture.createHomeAccount("SELECT, CREATE, DROP")))
                .contains("INSERT");

        assertThat(fixture.queryColumn(fixture.home, "SHOW TABLES")).isEmpty();
    }

    @Test
    void rejectsSameDatabaseUnderHostAliasUnlessSuffixDiffers() {
        fixture.shards.add(fixture.home);
        String aliasUrl = fixture.home.url().replace("127.0.0.1", "localhost");

        fixture.assertRejected(() -> fixture.shards.add(Shard.of("s1", aliasUrl, 1)))
                .contains("same server as shard s0", "--suffix");
        fixture.assertRejected(() -> fixture.shards.add(fixture.home.withUrl(fixture.server.url("other"))))
                .contains("Shard s0 already exists");
        assertThat(fixture.shards
                        .add(new Shard("s1", aliasUrl, 1, "_1", null, null, SlotSet.NONE))
                        .getShards())
                .hasSize(2);
    }

    @Test
    void rejectsDatabaseOfAnotherClusterUntilIdentityIsDeleted() {
        fixture.shards.add(fixture.home);
        try (SingleShardFixture second = new SingleShardFixture()) {
            String message = second.assertRejected(() -> second.shards.add(fixture.home))
                    .contains("another cluster")
                    .actual();

            fixture.executeSql(message.substring(message.indexOf("DELETE FROM")));

            assertThat(second.shards.add(fixture.home).getShards()).hasSize(1);
        }
    }

    @Test
    void rejectsDatabaseOfFormerShard() {
        fixture.shards.add(fixture.home);
        Shard old = fixture.createEmptyShard("old");
        fixture.fleet.run(old, session -> ShardTopologyTable.install(session, "old", fixture.store.read()));

        fixture.assertRejected(() -> fixture.shards.add(Shard.of("s1", old.url(), 1)))
                .contains("shard old of this cluster");
        assertThat(fixture.shards.add(old).getShards()).hasSize(2);
    }

    @Test
    void rejectsRemovalOfHomeShardSlotOwnerAndRebalanceParticipant() {
        fixture.shards.add(fixture.home);
        fixture.splitSlots();
        fixture.shards.add(fixture.createEmptyShard("s2"));
        fixture.assertRejected(() -> fixture.shards.remove("s0")).contains("is the home shard");
        fixture.assertRejected(() -> fixture.shards.remove("s1")).contains("owns 8192 slots");
        fixture.publishRebalanceJob();
        fixture.assertRejected(() -> fixture.shards.remove("s2")).contains("part of a rebalance");
    }

    @Test
    void clearsOrphanedFreeze() {
        fixture.shards.add(fixture.home);
        fixture.store.update(current -> current.next(draft -> draft.freeze(new SlotFreeze(SlotSet.ALL, 50))));

        assertThat(fixture.shards.setWeight("s0", 2).getFreeze()).isNull();
    }

    @ParameterizedTest
    @CsvSource({"8.0.19,true", "8.0.18,false", "5.7.44-log,false", "8.4.2,true", "9.6.0,true", "11.4.2-MariaDB,false"})
    void recognizesSupportedVersions(String version, boolean supported) {
        assertThat(ServerVersion.isSupported(version)).isEqualTo(supported);
    }

    @Test
    void propagationWritesTheTopologyOnceToEachShard() {
        Topology topology = fixture.shards.add(fixture.home);
        // A new pool has one connection, whose session counts the statements.
        try (AdminConnectionPool adminPool = fixture.fleet.withInitializer((shard, session) -> {})) {
            new TopologyPublisher(fixture.store, adminPool).propagateAndAwait(topology);

            adminPool.run(
                    topology.getHomeShard(),
                    session -> assertThat(readSessionCounter(session, "Com_update"))
                            .isEqualTo(1));
        }
    }

    @Test
    void registrationsOfOneAccountShareOneReadOfItsGrants() {
        Shard home = fixture.shards.add(fixture.home).getHomeShard();
        fixture.fleet.run(home, session -> {
            long countBefore = readSessionCounter(session, "Com_show_grants");
            for (int i = 0; i < 3; i++) {
                assertThat(RegisteredConnection.register(session, home.name(), "client")
                                .isSystemUser())
                        .isTrue();
            }

            assertThat(readSessionCounter(session, "Com_show_grants") - countBefore)
                    .isLessThanOrEqualTo(1);
        });
    }

    private static long readSessionCounter(AdminConnection session, String name) {
        return session.queryFirst("SHOW SESSION STATUS LIKE '" + name + "'", row -> row.getLong(2))
                .orElseThrow();
    }
}
