package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.net.HostAndPort;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.state.ConnectionStateListener;
import org.apache.curator.retry.RetryUntilElapsed;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.data.Stat;
import org.jspecify.annotations.Nullable;

/** One cluster's nodes in ZooKeeper, under {@code /ringshift/NAME}. The topology changes by compare-and-set only. */
public final class RingStore implements AutoCloseable {
    private static final Duration SESSION_TIMEOUT = Duration.ofSeconds(10);
    private static final Duration CONNECTION_TIMEOUT = Duration.ofSeconds(4);
    /** ZooKeeper drops the connection of a client that sends more than 1 MiB. */
    private static final int MAX_TOPOLOGY_BYTES = 1_000_000;

    private final CuratorFramework zooKeeper;
    private final AtomicInteger referenceCount = new AtomicInteger(1);
    private final String address;
    private final String cluster;
    private final ZooKeeperAccess access;
    private final TopologyNode topology;

    /** Work on ZooKeeper. */
    @FunctionalInterface
    public interface Call<T> {
        T on(CuratorFramework zooKeeper) throws Exception;
    }

    private RingStore(String address, String cluster, ZooKeeperAccess access) {
        this.address = address;
        this.cluster = cluster;
        this.access = access;
        ZooKeeperLogin login = access.login();
        this.topology = new TopologyNode(path("topology"), login != null);
        CuratorFrameworkFactory.Builder client = CuratorFrameworkFactory.builder()
                .connectString(address)
                .sessionTimeoutMs((int) SESSION_TIMEOUT.toMillis())
                .connectionTimeoutMs((int) CONNECTION_TIMEOUT.toMillis())
                .retryPolicy(new RetryUntilElapsed((int) CONNECTION_TIMEOUT.toMillis(), 50))
                .ensembleTracker(false)
                .defaultData(new byte[0]);
        access.configure(client, address);
        if (login != null) {
            client.aclProvider(new RoleAclProvider(this, login));
        }
        this.zooKeeper = client.build();
    }

    /** Connects to {@code HOST:PORT[,…]}, or fails within a few seconds. The cluster need not exist yet. */
    public static RingStore connect(String address, String cluster) {
        return connect(address, cluster, ZooKeeperAccess.ANONYMOUS);
    }

    /** Like {@link #connect(String, String)}, with the login and TLS configuration in {@code access}. */
    public static RingStore connect(String address, String cluster, ZooKeeperAccess access) {
        NameValidator.requireValid("cluster", cluster);
        checkAddress(address);
        RingStore store = new RingStore(address, cluster, access);
        try {
            store.zooKeeper.start();
            if (!store.call(zk -> zk.blockUntilConnected((int) CONNECTION_TIMEOUT.toSeconds(), TimeUnit.SECONDS))) {
                throw RingshiftException.failed(ErrorCode.ZOOKEEPER_UNAVAILABLE, store.describeConnectionFailure());
            }
            return store;
        } catch (RuntimeException e) {
            store.close();
            throw e;
        }
    }

    private static void checkAddress(String address) {
        for (String server : Splitter.on(',').split(address)) {
            try {
                if (!HostAndPort.fromString(server).getHost().matches("[\\w.:%-]+")) {
                    throw new IllegalArgumentException();
                }
            } catch (IllegalArgumentException e) {
                throw RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT,
                        "'" + address
                                + "' is not a ZooKeeper address. Expected HOST:PORT, or a comma-separated list of them.");
            }
        }
    }

    public String cluster() {
        return cluster;
    }

    public String address() {
        return address;
    }

    public ZooKeeperAccess access() {
        return access;
    }

    /** The full path of one of this cluster's nodes. */
    public String path(String node) {
        return "/ringshift/" + cluster + "/" + node;
    }

    /** Runs {@code call} and turns its failure into a {@link RingshiftException}. */
    public <T> T call(Call<T> call) {
        try {
            return call.on(zooKeeper);
        } catch (RingshiftException e) {
            throw e;
        } catch (InterruptedException e) {
            Thread.interrupted();
            throw RingshiftException.interrupted();
        } catch (KeeperException.ConnectionLossException | KeeperException.SessionExpiredException e) {
            throw RingshiftException.failed(ErrorCode.ZOOKEEPER_UNAVAILABLE, describeConnectionFailure(), e);
        } catch (KeeperException.NoAuthException e) {
            throw new RingshiftException(
                    RingshiftException.Kind.REFUSED,
                    ErrorCode.ZOOKEEPER_ACCESS_DENIED,
                    describeAccessDenied(e.getPath()),
                    e);
        } catch (Exception e) {
            throw RingshiftException.failed(
                    ErrorCode.ZOOKEEPER_ERROR, "ZooKeeper at " + address + " failed: " + e.getMessage(), e);
        }
    }

    private String describeConnectionFailure() {
        return "ZooKeeper at " + address
                + " does not respond. Check that it is running and that the address is correct."
                + (access.usesTls()
                        ? " With TLS, the port must be its secure client port, its certificate must match that"
                                + " host and be signed by one of the configured CA certificates, and it may require a"
                                + " client certificate."
                        : "");
    }

    private String describeAccessDenied(@Nullable String path) {
        ZooKeeperLogin login = access.login();
        if (login == null) {
            return "The cluster '" + cluster
                    + "' is secured, and no ZooKeeper login was given. Specify the login file in"
                    + " RINGSHIFT_ZK_LOGIN_FILE, or in the driver's zkLoginFile.";
        }
        return "ZooKeeper denied the login '" + login.getName() + "' access" + (path == null ? "" : " to " + path)
                + ". Changes to the topology or to a registered table require an operator's login. Otherwise check the"
                + " secret, and that 'cluster secure' has authorized the login.";
    }

    /** Whether the cluster has a topology. */
    public boolean exists() {
        return call(zk -> zk.checkExists().forPath(topology.path) != null);
    }

    /** Creates the cluster, and returns false if it exists already. One that is made with a login admits only that. */
    public boolean init() {
        ClusterAclManager aclManager = new ClusterAclManager(this);
        if (access.login() != null && !exists()) {
            // A process that was killed may have stored the logins, and not yet the ACLs.
            AclRoles.of(this).ifPresentOrElse(aclManager::applyRoles, () -> aclManager.secure(List.of(), List.of()));
        }
        return create(Topology.initial());
    }

    private boolean create(Topology first) {
        return writeText(topology.path, serialize(first), null);
    }

    public Topology read() {
        return read(new Stat());
    }

    /**
     * As {@link #read}, but never older than the leader's topology, which a lagging ZooKeeper server can otherwise
     * return.
     */
    public Topology readLatest() {
        while (true) {
            Stat stat = new Stat();
            Topology candidate = read(stat);
            if (call(zk -> hasVersionOnLeader(zk, stat.getVersion()))) {
                return candidate;
            }
        }
    }

    private boolean hasVersionOnLeader(CuratorFramework zk, int version) throws Exception {
        try {
            zk.transaction()
                    .forOperations(
                            zk.transactionOp().check().withVersion(version).forPath(topology.path));
            return true;
        } catch (KeeperException.BadVersionException e) {
            return false;
        }
    }

    /** The topology, if the cluster exists. */
    public Optional<Topology> find() {
        return find(new Stat());
    }

    private Optional<Topology> find(Stat stat) {
        return readText(topology.path, stat).map(json -> TopologyNode.decode(json, stat));
    }

    /** Stores a topology that was rebuilt from elsewhere, if {@code found} is still what {@link #find} gives. */
    public boolean restore(Optional<Topology> found, Topology rebuilt) {
        Stat stat = new Stat();
        Optional<Topology> stored = find(stat);
        return stored.map(Topology::toJson).equals(found.map(Topology::toJson))
                && (stored.isEmpty() ? create(rebuilt) : write(rebuilt, stat));
    }

    /**
     * Reads the topology, and calls {@code watcher} once when it is next written. An application that clears a freeze
     * in a secured cluster does not write the topology, so a caller that sees a freeze must read again after the freeze
     * timeout.
     */
    public Topology readAndWatch(Watcher watcher) {
        Stat stat = new Stat();
        return readRequired(
                zk -> zk.getData().storingStatIn(stat).usingWatcher(watcher).forPath(topology.path), stat);
    }

    private Topology read(Stat stat) {
        return readRequired(zk -> zk.getData().storingStatIn(stat).forPath(topology.path), stat);
    }

    private Topology readRequired(Call<byte[]> read, Stat stat) {
        return readText(read)
                .map(json -> TopologyNode.decode(json, stat))
                .orElseThrow(() -> RingshiftException.refused(
                        ErrorCode.CLUSTER_NOT_FOUND,
                        "There is no cluster '" + cluster + "' in ZooKeeper at "
                                + address + ". Create it with 'cluster init', or check the cluster's name."
                                + " If ZooKeeper has lost its data, run 'cluster recover'."));
    }

    /** The text that {@code read} fetches, or nothing if its node does not exist. */
    public Optional<String> readText(Call<byte[]> read) {
        return ifPresent(read).map(bytes -> new String(bytes, UTF_8));
    }

    /** The text of the node at {@code path}, or empty if it does not exist. */
    public Optional<String> readText(String path) {
        return readText(path, new Stat());
    }

    /** As {@link #readText(String)}, and stores the node's metadata in {@code stat}. */
    public Optional<String> readText(String path, Stat stat) {
        return readText(zk -> zk.getData().storingStatIn(stat).forPath(path));
    }

    /**
     * Changes the text of the node at {@code path} by compare-and-set, and returns the result. {@code change} may be
     * called several times. It receives empty for a missing node, and returns empty or its argument to write nothing.
     */
    public Optional<String> updateText(String path, UnaryOperator<Optional<String>> change) {
        while (true) {
            Stat stat = new Stat();
            Optional<String> stored = readText(path, stat);
            Optional<String> next = change.apply(stored);
            if (next.isEmpty() || next.equals(stored) || writeText(path, next.get(), stored.isEmpty() ? null : stat)) {
                return next;
            }
        }
    }

    /**
     * Writes the node at {@code path} if it has the version of {@code expected}, or creates it if that is null. Returns
     * false on a conflict, which may be with this write itself if it was retried after a lost reply.
     */
    public boolean writeText(String path, String text, @Nullable Stat expected) {
        return call(zk -> {
            try {
                if (expected == null) {
                    zk.create().creatingParentsIfNeeded().forPath(path, text.getBytes(UTF_8));
                } else {
                    zk.setData().withVersion(expected.getVersion()).forPath(path, text.getBytes(UTF_8));
                }
                return true;
            } catch (KeeperException.BadVersionException
                    | KeeperException.NodeExistsException
                    | KeeperException.NoNodeException e) {
                return false;
            }
        });
    }

    /** Creates or overwrites the node at {@code path}. */
    public void putText(String path, String text) {
        call(zk -> zk.create().orSetData().creatingParentsIfNeeded().forPath(path, text.getBytes(UTF_8)));
    }

    /** Deletes the node at {@code path}, if it exists. */
    public void deleteNode(String path) {
        call(zk -> {
            zk.delete().quietly().forPath(path);
            return true;
        });
    }

    /** As {@link #deleteNode}, without waiting. The request is retried until ZooKeeper has received it. */
    public void deleteInBackground(String path) {
        call(zk -> {
            zk.delete().quietly().guaranteed().inBackground().forPath(path);
            return true;
        });
    }

    /** What {@code call} gives, or nothing if its node does not exist. */
    <T> Optional<T> ifPresent(Call<T> call) {
        return call(zk -> {
            try {
                return Optional.of(call.on(zk));
            } catch (KeeperException.NoNodeException e) {
                return Optional.empty();
            }
        });
    }

    /** The names of a node's children; none if it does not exist. */
    public List<String> children(String node) {
        return ifPresent(zk -> zk.getChildren().forPath(path(node))).orElse(List.of());
    }

    /**
     * Stores {@code next} if the stored topology is its immediate predecessor.
     *
     * <p>False means that another version is stored. That version may be a successor of {@code next}, if a reply was
     * lost and the request retried, so a caller that must know reads the topology and checks for its change.
     *
     * @throws RingshiftException of kind UNKNOWN if the change was sent and ZooKeeper stopped responding
     */
    public boolean compareAndSet(Topology next) {
        Stat stat = new Stat();
        Topology current = read(stat);
        return current.getEpoch() == next.getEpoch() - 1
                && current.getClusterId().equals(next.getClusterId())
                && write(next, stat);
    }

    /**
     * Applies {@code change} to the newest topology, and retries until the result is stored. {@code change} returns its
     * argument to store nothing, and must do so if it is already applied.
     */
    public Topology update(UnaryOperator<Topology> change) {
        while (true) {
            Stat stat = new Stat();
            Topology current = read(stat);
            Topology next = change.apply(current);
            if (next.getEpoch() == current.getEpoch() || write(next, stat)) {
                return next;
            }
        }
    }

    private boolean write(Topology next, Stat expected) {
        byte[] data = serialize(next).getBytes(UTF_8);
        return call(zk -> {
            try {
                return topology.write(zk, next, data, expected);
            } catch (KeeperException.ConnectionLossException
                    | KeeperException.SessionExpiredException
                    | InterruptedException e) {
                Thread.interrupted();
                throw new RingshiftException(
                        RingshiftException.Kind.UNKNOWN,
                        ErrorCode.OUTCOME_UNKNOWN,
                        "A change was sent to ZooKeeper at " + address + " and no reply was received."
                                + " 'rebalance status' and 'ring show' report whether it was stored.",
                        e);
            }
        });
    }

    private static String serialize(Topology next) {
        String json = next.toJson();
        int byteCount = json.getBytes(UTF_8).length;
        if (byteCount > MAX_TOPOLOGY_BYTES) {
            throw RingshiftException.refused(
                    ErrorCode.LIMIT_EXCEEDED,
                    "The topology would take " + byteCount + " bytes, and the limit is " + MAX_TOPOLOGY_BYTES
                            + ". Use fewer shards or tables in one cluster.");
        }
        return json;
    }

    /** Runs {@code action} after each lost connection comes back, until the returned handle is run. */
    public Runnable onReconnect(Runnable action) {
        ConnectionStateListener listener = (zk, state) -> {
            if (state.isConnected()) {
                action.run();
            }
        };
        zooKeeper.getConnectionStateListenable().addListener(listener);
        return () -> zooKeeper.getConnectionStateListenable().removeListener(listener);
    }

    /** Returns this store for a further owner. Its session ends when every owner has closed it. */
    public RingStore retain() {
        referenceCount.incrementAndGet();
        return this;
    }

    @Override
    public void close() {
        if (referenceCount.decrementAndGet() == 0) {
            zooKeeper.close();
        }
    }
}
