package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooDefs;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ClusterAccessTest {
    private static final String SECRET = "0123456789abcdef0123456789abcdef";
    private static final ZooKeeperLogin OPERATOR = ZooKeeperLogin.parse("ops:" + SECRET, "test");
    private static final ZooKeeperLogin APPLICATION = ZooKeeperLogin.parse("shop:" + SECRET, "test");

    private final String cluster = SharedServers.uniqueName("access");
    private final List<RingStore> stores = new ArrayList<>();
    private final RingStore operator = connect(OPERATOR);
    private final RingStore application = connect(APPLICATION);

    private RingStore connect(ZooKeeperLogin login) {
        RingStore store = RingStore.connect(
                SharedServers.zooKeeper().connectString(), cluster, new ZooKeeperAccess(login, null, null));
        stores.add(store);
        return store;
    }

    @AfterEach
    void close() {
        stores.forEach(RingStore::close);
    }

    private void secure() {
        new ClusterAclManager(operator).secure(List.of(), List.of(APPLICATION));
    }

    private static Topology freeze(RingStore store) {
        return store.update(current -> current.next(draft -> draft.freeze(new SlotFreeze(SlotSet.ALL, 250))));
    }

    private static Topology withoutFreeze(Topology frozen) {
        return frozen.next(draft -> draft.freeze(null));
    }

    private static Topology withSchemaChange(Topology topology) {
        return topology.next(draft -> draft.freeze(null)
                .schemaChange(new PendingSchemaChange(draft.epoch(), "t", "ALTER", List.of("s"), null)));
    }

    private static void create(RingStore store, String node, CreateMode mode) {
        store.call(zk -> zk.create().creatingParentsIfNeeded().withMode(mode).forPath(store.path(node)));
    }

    private static void assertDenied(RingStore store, RingStore.Call<?> call) {
        assertThatThrownBy(() -> store.call(call)).hasRootCauseInstanceOf(KeeperException.NoAuthException.class);
    }

    @Test
    void applicationCanWriteOnlyApplicationNodes() {
        operator.init();
        assertThatThrownBy(application::read).hasMessageContaining("'cluster secure' has authorized");
        secure();
        create(operator, "syncs/later/joins", CreateMode.PERSISTENT);
        create(operator, "ids/theirs", CreateMode.PERSISTENT);

        for (String own : List.of("clients/a", "relays/a", "ids/a", "workers/a/0")) {
            create(application, own, CreateMode.PERSISTENT);
            application.call(zk -> zk.setData().forPath(application.path(own)));
            operator.call(zk -> zk.setData().forPath(operator.path(own)));
        }
        application.call(zk -> zk.setData().forPath(application.path("ids/theirs")));
        for (String node : List.of("topology", "access", "syncs/later", "syncs/later/joins")) {
            String path = application.path(node);
            assertDenied(application, zk -> zk.setData().forPath(path));
            assertDenied(application, zk -> zk.delete().forPath(path));
            assertDenied(application, zk -> zk.create().forPath(path + "/freeze"));
            assertDenied(
                    application,
                    zk -> zk.setACL().withACL(ZooDefs.Ids.OPEN_ACL_UNSAFE).forPath(path));
        }
        assertDenied(application, zk -> zk.create().forPath(application.path("throttle")));
        assertDenied(application, zk -> zk.delete().forPath(application.path("ids/theirs")));
        assertThatThrownBy(() -> new ClusterAclManager(application).open()).hasMessageContaining("operator's login");
        assertThatThrownBy(() -> new ClusterAclManager(application).secure(List.of(), List.of()))
                .hasMessageContaining("operator's login");
        assertThatThrownBy(connect(null)::read).hasMessageContaining("RINGSHIFT_ZK_LOGIN_FILE");
        assertThatThrownBy(connect(ZooKeeperLogin.parse("ops:x" + SECRET, "test"))::read)
                .hasMessageContaining("check the secret");
    }

    @Test
    void applicationCanClearFreezeButNotChangeTopology() {
        operator.init();
        secure();
        Topology frozen = freeze(operator);

        assertThatThrownBy(() -> application.compareAndSet(withSchemaChange(frozen)))
                .hasMessageContaining("operator's login");
        assertThat(operator.read().getFreeze()).isNotNull();
        assertThat(application.compareAndSet(withoutFreeze(frozen))).isTrue();

        assertThat(operator.read().toJson()).isEqualTo(withoutFreeze(frozen).toJson());
        assertThat(operator.compareAndSet(withSchemaChange(frozen))).isFalse();
        assertThatThrownBy(() -> application.compareAndSet(withoutFreeze(withoutFreeze(frozen))))
                .hasMessageContaining("operator's login");
        assertThat(freeze(operator).getEpoch()).isEqualTo(frozen.getEpoch() + 2);
        assertThat(application.read().getFreeze()).isNotNull();
    }

    @Test
    void exactlyOneOfConcurrentCutoverAndUnfreezeSucceeds() {
        operator.init();
        secure();
        Random random = new Random(1);
        int switches = 0;
        for (int round = 0; round < 100; round++) {
            Topology frozen = freeze(operator);
            long delayNanos = random.nextInt(8_000_000) - 4_000_000L;
            CompletableFuture<Boolean> unfreeze = CompletableFuture.supplyAsync(() -> {
                LockSupport.parkNanos(delayNanos);
                return application.compareAndSet(withoutFreeze(frozen));
            });
            LockSupport.parkNanos(-3 * delayNanos);
            boolean switched = operator.compareAndSet(withSchemaChange(frozen));

            assertThat(unfreeze.join()).isNotEqualTo(switched);
            assertThat(List.of(application.read().toJson(), operator.read().toJson()))
                    .containsOnly((switched ? withSchemaChange(frozen) : withoutFreeze(frozen)).toJson());
            switches += switched ? 1 : 0;
        }
        assertThat(switches).isBetween(1, 99);
    }

    @Test
    void securesLiveClusterRotatesLoginsAndRemovesAcls() {
        RingStore anonymous = connect(null);
        anonymous.init();
        create(application, "clients/a", CreateMode.EPHEMERAL);
        create(anonymous, "relays/old", CreateMode.EPHEMERAL);
        freeze(anonymous);
        assertThat(application.read().getFreeze())
                .as("a freeze that never had a pin")
                .isNotNull();
        application.call(zk -> zk.setData()
                .forPath(
                        application.path("clients/a"),
                        new ClientStatus("a", "1@host", 0, 0, 0, null, List.of(), List.of(), null, false)
                                .toJson()
                                .getBytes(UTF_8)));

        assertThatThrownBy(this::secure).hasMessageContaining("relays/old");
        assertThat(new ClusterAclManager(anonymous).readAuthorizedLogins()).isEmpty();
        anonymous.call(zk -> zk.delete().forPath(anonymous.path("relays/old")));
        secure();
        assertThat(application.read().getFreeze()).isNull();
        assertDenied(anonymous, zk -> zk.setData().forPath(anonymous.path("clients/a")));

        ZooKeeperLogin successor = ZooKeeperLogin.parse("next:" + SECRET, "test");
        new ClusterAclManager(operator).secure(List.of(successor), List.of(APPLICATION));
        ClusterAclManager next = new ClusterAclManager(connect(successor));
        next.secure(List.of(), List.of(APPLICATION));
        create(application, "ids/late", CreateMode.PERSISTENT);
        assertDenied(operator, zk -> zk.getData().forPath(operator.path("ids/late")));
        assertThatThrownBy(operator::read).hasMessageContaining("'ops'");
        assertThatThrownBy(() -> next.secure(List.of(), List.of(successor))).hasMessageContaining("a separate login");

        next.open();
        assertThat(anonymous.compareAndSet(withSchemaChange(anonymous.read()))).isTrue();
    }

    @Test
    void auditTrailIsBoundedAndRestrictedToOperators() {
        operator.init();
        secure();
        AuditTrail trail = new AuditTrail(operator, 50);
        for (int i = 0; i < 60; i++) {
            trail.begin("deploy@host", "command " + i).end("done");
        }
        trail.begin("deploy@host", "x".repeat(2_000_000));

        List<AuditTrail.Entry> entries = trail.readLastEntries(1000);
        assertThat(entries).hasSizeBetween(49, 50);
        assertThat(entries.get(entries.size() - 2))
                .extracting("user", "login", "command", "outcome")
                .containsExactly("deploy@host", "ops", "command 59", "done");
        assertThat(trail.readLastEntries(1).get(0).command()).hasSize(1000);
        assertThat(trail.readLastEntries(1).get(0).endTime()).isNull();
        assertThatThrownBy(() -> new AuditTrail(application).begin("a", "b")).hasMessageContaining("operator's login");

        operator.call(zk -> zk.create()
                .forPath(
                        operator.path("audit/entry-9999999999"),
                        Files.readAllBytes(Path.of("src/test/resources/formats/1/audit.json"))));
        assertThat(trail.readLastEntries(1).get(0).command()).isEqualTo("shard weight s1 2");
    }

    @Test
    void readsRolesFormatVersion1() {
        operator.call(zk -> zk.create()
                .creatingParentsIfNeeded()
                .forPath(
                        operator.path("access"),
                        Files.readAllBytes(Path.of("src/test/resources/formats/1/access.json"))));

        assertThat(AclRoles.of(operator))
                .contains(new AclRoles(List.of(OPERATOR.getIdentity()), List.of(APPLICATION.getIdentity())));
    }

    @Test
    void readsLoginsFromFilesAndVariablesWithoutLeakingSecrets(@TempDir Path directory) throws IOException {
        Path saved = Files.writeString(directory.resolve("login"), "\uFEFF\r\n  ops:" + SECRET + " \r\n\r\n");
        ZooKeeperAccess access = ZooKeeperAccess.of(Map.of("RINGSHIFT_ZK_LOGIN_FILE", saved.toString()));

        assertThat(access.login().getIdentity()).isEqualTo(OPERATOR.getIdentity());
        assertThat(access.toString()).doesNotContain(SECRET);
        assertThat(ZooKeeperAccess.of(Map.of("RINGSHIFT_ZK_LOGIN", " "))).isEqualTo(ZooKeeperAccess.ANONYMOUS);
        assertThatThrownBy(() -> ZooKeeperAccess.of(Map.of("RINGSHIFT_ZK_LOGIN", "ops:short1")))
                .hasMessageContaining("24 to 256")
                .hasMessageNotContaining("short1");
        assertThatThrownBy(() -> ZooKeeperAccess.of(Map.of("RINGSHIFT_ZK_LOGIN_FILE", "ops:" + SECRET)))
                .hasMessageNotContaining(SECRET);
        assertThatThrownBy(() -> ZooKeeperAccess.of(Map.of(), "ops:" + SECRET, null, null, null))
                .hasMessageNotContaining(SECRET);
        // Only a builder is configured, so nothing connects.
        assertThatThrownBy(() -> access.configure(CuratorFrameworkFactory.builder(), "localhost:2181,zk.invalid:2181"))
                .hasMessageContaining("plain text");
        new ZooKeeperAccess(OPERATOR, "none", null).configure(CuratorFrameworkFactory.builder(), "zk.invalid:2181");
    }
}
