package io.ringshift.admin.recovery;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.admin.SingleShardFixture;
import io.ringshift.cluster.ClientSettings;
import io.ringshift.cluster.ClusterClient;
import io.ringshift.cluster.FencedTransaction;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.idgen.DatedIds;
import io.ringshift.idgen.DatedNumber;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.SnowflakeId;
import io.ringshift.idgen.SnowflakeIds;
import io.ringshift.idgen.ZooKeeperTrust;
import io.ringshift.mysql.TlsPinning;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotFreeze;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class RecoveryTest {
    private final SingleShardFixture site = new SingleShardFixture();
    /** A ZooKeeper store without the cluster's data. */
    private final RingStore emptyStore = RingStore.connect(site.store.address(), site.database + "_blank");

    @AfterEach
    void close() {
        emptyStore.close();
        site.close();
    }

    private IdTags createIdTags(RingStore store) {
        return new IdTags(store, ShardIdCeilingStore.of(store, site.fleet));
    }

    private ZooKeeperRecovery.RecoveryResult recover(Shard... seedShards) {
        return new ZooKeeperRecovery(emptyStore, site.fleet).run(List.of(seedShards), null, Map.of(), found -> {});
    }

    private Topology storeTopology(Topology topology, Shard... shards) {
        for (Shard shard : shards) {
            site.fleet.run(shard, session -> ShardTopologyTable.storeIfNewer(session, shard.name(), topology));
        }
        return topology;
    }

    private Shard split() {
        site.shards.add(site.home);
        Shard other = site.splitSlots();
        storeTopology(site.store.read(), site.home, other);
        return other;
    }

    @Test
    void recoversClusterFromAnyShardWithoutDuplicateIds() {
        createIdTags(site.store).create("early", 1, 10, Long.MAX_VALUE);
        Shard other = split();
        createIdTags(site.store).create("late", 1, 10, Long.MAX_VALUE);
        createIdTags(site.store).advance("late", 1L << 50);
        createIdTags(site.store).open("early", 5000).next();
        Topology before = site.shards.setWeight("s1", 7);
        emptyStore.init();
        createIdTags(emptyStore).create("early", 1, 10, Long.MAX_VALUE);

        assertThat(recover(other).wasDataLost()).isTrue();

        Topology after = emptyStore.read();
        assertThat(after.getShards()).isEqualTo(before.getShards());
        assertThat(after.getClusterId()).isEqualTo(before.getClusterId());
        assertThat(after.getEpoch()).isGreaterThan(before.getEpoch());
        assertThat(createIdTags(emptyStore).open("early").next()).isGreaterThan(5000);
        assertThat(createIdTags(emptyStore).open("late").next()).isGreaterThan(1L << 50);
        assertThat(ClusterHealthCheck.checkShards(emptyStore, site.fleet, after))
                .allMatch(report -> report.problem() == null);
        assertThat(ClusterHealthCheck.findTagWarnings(emptyStore)).isEmpty();

        assertThat(recover(other).wasDataLost()).isFalse();
        assertThat(emptyStore.read().toJson()).isEqualTo(after.toJson());
    }

    @Test
    void slottedAndTimedTagsResumeAboveAllReservations() {
        site.shards.add(site.home);
        IdTags before = createIdTags(site.store);
        Duration lease = Duration.ofHours(1);
        before.createSlotted("slotted", 1, 10);
        before.createSlotted("given", 1, 10);
        before.createSnowflake("flake", lease);
        before.createDated("dated", lease);
        before.advance("flake", 1L << 62);
        ZooKeeperRecovery recovery = new ZooKeeperRecovery(emptyStore, site.fleet);
        assertThatThrownBy(() -> recovery.run(List.of(site.home), null, Map.of("dated", 5L), found -> {}))
                .hasMessageContaining("cannot be advanced");

        recovery.run(List.of(site.home), null, Map.of("given", 20_000L), found -> {});

        IdTags after = createIdTags(emptyStore);
        assertThat(after.openSlotted("slotted", 1).nextInSlot(0)).isGreaterThan(10_000_000_000L << 14);
        assertThat(after.openSlotted("given", 1).nextInSlot(0)).isEqualTo(32_768);
        try (SnowflakeIds snowflakeIds = after.openSnowflake("flake");
                DatedIds dated = after.openDated("dated")) {
            assertThat(SnowflakeId.decode(snowflakeIds.next()).time())
                    .isAfter(SnowflakeId.decode(1L << 62).time().plus(lease));
            assertThat(DatedNumber.decode(dated.nextInSlot(0, 0)).time())
                    .isAfter(Instant.now().plus(lease));
        }
        assertThat(ClusterHealthCheck.findTagWarnings(emptyStore)).isEmpty();
    }

    @Test
    void detectsAndRecoversStaleZooKeeper() {
        split();
        recover(site.home);
        site.executeSql("CREATE TABLE t (k INT PRIMARY KEY)");

        assertThat(ClusterHealthCheck.checkShards(site.store, site.fleet, site.store.read()))
                .allSatisfy(report -> assertThat(report.problem()).contains("cluster recover"));
        site.assertRejected(() -> site.tables.add("t", "k", false, List.of())).contains("another ZooKeeper");

        new ZooKeeperRecovery(site.store, site.fleet).run(List.of(), null, Map.of(), found -> {});

        assertThat(site.tables.add("t", "k", false, List.of()).getEpoch())
                .isGreaterThan(emptyStore.read().getEpoch());
    }

    @Test
    void idCeilingsSurviveShardRemoval() {
        site.shards.add(site.home);
        Shard spare = site.createEmptyShard("s1");
        Topology topology = site.shards.add(spare);
        site.fleet.run(spare, session -> ShardTopologyTable.install(session, "s1", topology));
        createIdTags(site.store).create("t", 1, 10, Long.MAX_VALUE);
        site.executeSql(
                "INSERT INTO " + site.database + "_s1._ringshift_ids SELECT * FROM _ringshift_ids",
                "DELETE FROM _ringshift_ids");

        assertThat(site.shards.remove("s1").existed()).isTrue();

        assertThat(recover(spare).tags()).singleElement().matches(tag -> tag.reserved() >= 10_000_000_000L);
    }

    @Test
    void requiresEveryOwnerAndAcceptsNewShardUrl() {
        Shard other = split();
        Shard moved = site.createEmptyShard("moved");
        site.executeSql(List.of(ShardTopologyTable.TABLE, ShardIdCeilingStore.TABLE).stream()
                .map(table -> "RENAME TABLE " + ShardIdentityValidator.getDatabaseName(other) + "." + table + " TO "
                        + ShardIdentityValidator.getDatabaseName(moved) + "." + table)
                .toArray(String[]::new));

        assertThatThrownBy(() -> recover(site.home)).hasMessageContainingAll("Shard s1", "--url");
        assertThatThrownBy(() -> recover(other)).hasMessageContaining("not initialized as a shard");
        assertThat(emptyStore.find()).isEmpty();

        assertThat(recover(site.home, moved).topology().getShard("s1"))
                .isEqualTo(other.withUrl(TlsPinning.pinIfOffered(moved.url())));
    }

    @Test
    void rejectsShardsOfAnotherCluster() {
        site.shards.add(site.home);
        try (SingleShardFixture second = SingleShardFixture.createWithHomeShard()) {
            assertThatThrownBy(() -> recover(site.home, second.home)).hasMessageContaining("different clusters");
            second.assertRejected(() -> new ZooKeeperRecovery(second.store, site.fleet)
                            .run(List.of(site.home), null, Map.of(), found -> {}))
                    .contains("another cluster");
        }
    }

    @Test
    void recoversNewestTopologyFromStaleExport() {
        site.shards.add(site.home);
        ClusterExport old = ClusterExport.of(site.store);
        storeTopology(site.store.read(), site.home, site.splitSlots());
        storeTopology(site.store.read(), site.home);

        new ZooKeeperRecovery(emptyStore, site.fleet).run(List.of(), old, Map.of(), found -> {});

        assertThat(emptyStore.read().getOwners()).hasSize(2);
    }

    @Test
    void unpersistedTagRequiresExplicitNextId() {
        createIdTags(site.store).create("t", 100, 10, Long.MAX_VALUE);
        ClusterExport export = ClusterExport.of(site.store);
        ZooKeeperRecovery recovery = new ZooKeeperRecovery(emptyStore, site.fleet);
        assertThat(ClusterHealthCheck.findTagWarnings(site.store))
                .singleElement()
                .asString()
                .contains("not recorded on any shard");

        for (var invalidCase : Map.of(
                        Map.<String, Long>of(), "--next-id t=N",
                        Map.of("t", 99L), "have reached 99",
                        Map.of("u", 5L), "no record")
                .entrySet()) {
            assertThatThrownBy(() -> recovery.run(List.of(), export, invalidCase.getKey(), found -> {}))
                    .hasMessageContaining(invalidCase.getValue());
        }
        assertThat(emptyStore.find()).isEmpty();

        recovery.run(List.of(), export, Map.of("t", 700L), found -> {});
        new ZooKeeperTrust(emptyStore).setGranted(true);
        assertThat(new IdTags(emptyStore).open("t").next()).isEqualTo(700);
    }

    /** Publishes a job from s0 to s1, and returns its move. */
    private SlotMove publishTestJob() {
        site.shards.add(site.home);
        Shard target = site.createEmptyShard("s1");
        Topology added = site.shards.add(target);
        site.fleet.run(target, session -> ShardTopologyTable.install(session, "s1", added));
        site.publishRebalanceJob();
        return site.store.read().getJob().moves().get(0);
    }

    /** Freezes on the shards too, and switches in ZooKeeper only. */
    private Topology switchInZooKeeperOnly(SlotMove move) {
        Topology frozen = site.store.update(
                current -> current.next(draft -> draft.freeze(new SlotFreeze(move.slots(), 600_000))));
        storeTopology(frozen, site.home, frozen.getShard("s1"));
        return site.store.update(
                current -> current.next(draft -> draft.freeze(null).apply(move)));
    }

    @Test
    void preservesCutoverStoredOnTargetDuringRecovery() {
        SlotMove move = publishTestJob();
        Topology switched = switchInZooKeeperOnly(move);

        new ZooKeeperRecovery(emptyStore, site.fleet).run(List.of(site.home), null, Map.of(), found -> {
            assertThat(found.topology().getSwitchedMoves()).isEmpty();
            storeTopology(switched, switched.getShard("s1"));
        });

        assertThat(emptyStore.read().getSwitchedMoves()).containsExactly(move);
        assertThat(emptyStore.read().getFreeze()).isNull();
        assertThat(emptyStore.read().getJob().runnerId())
                .isNotEqualTo(switched.getJob().runnerId());
    }

    @Test
    void clientDiscardsCutoverRevertedByRecovery() throws Exception {
        SlotMove move = publishTestJob();
        RoutingScope scope = RoutingScope.of(move.slots().stream().findFirst().orElseThrow());
        site.store.update(
                current -> current.next(draft -> draft.job(current.getJob().withStage(RebalanceJob.Stage.FOLLOWING))));
        try (ClusterClient client =
                ClusterClient.open(site.store, ClientSettings.defaults(site.fleet::getCredentials))) {
            // Its pool for the target is open, so no new connection will tell it of the recovery.
            await().until(() ->
                    new ClientRegistry(site.store).readAll().stream().anyMatch(status -> status.probedEpoch() > 0));
            Topology switched = switchInZooKeeperOnly(move);
            await().until(() -> client.getTopology().getEpoch() == switched.getEpoch());

            assertThat(recover(site.home).topology().getSwitchedMoves()).isEmpty();

            try (FencedTransaction work = client.begin()) {
                assertThat(work.routeStatement(topology -> scope)
                                .connections()
                                .get(0)
                                .shard()
                                .name())
                        .isEqualTo("s0");
            }
        }
    }
}
