package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.hash.Hashing;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.VersionedJson;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.Watcher;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Assigns outbox partitions to the running relays, through ephemeral ZooKeeper nodes. It is only an optimization:
 * duplicate delivery attempts are harmless, so during a ZooKeeper outage each relay continues with its last member
 * list.
 */
final class RelayMembership implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(RelayMembership.class);
    private static final int FORMAT_VERSION = 1;
    /** Assignments rotate at this interval, so that a live relay which cannot deliver keeps no partition for long. */
    private static final long REASSIGNMENT_INTERVAL_MILLIS = 5000;

    private final RingStore store;
    private final String id = UUID.randomUUID().toString();
    private final Set<String> kinds;
    private final AtomicBoolean changed = new AtomicBoolean(true);
    private final Watcher watcher = event -> changed.set(true);
    private volatile Map<String, List<String>> kindsByRelay = Map.of();

    /** {@code kinds} are what this relay can deliver: the names of handlers, and the prefixes of other destinations. */
    RelayMembership(RingStore store, Set<String> kinds) {
        this.store = store;
        this.kinds = kinds;
    }

    static String getKind(String destination) {
        return destination.contains(":") ? destination.substring(0, destination.indexOf(':') + 1) : destination;
    }

    /** Reads the member list if it has changed, and registers this relay if its node is missing. */
    void refresh() {
        if (!changed.getAndSet(false)) {
            return;
        }
        try {
            if (store.call(zk -> zk.checkExists().forPath(getNodePath(id))) == null) {
                byte[] node = VersionedJson.ofFormat(FORMAT_VERSION)
                        .put("kinds", kinds)
                        .toJson()
                        .getBytes(UTF_8);
                store.call(zk -> zk.create()
                        .creatingParentsIfNeeded()
                        .withMode(CreateMode.EPHEMERAL)
                        .forPath(getNodePath(id), node));
            }
            Map<String, List<String>> refreshed = new HashMap<>();
            for (String other :
                    store.call(zk -> zk.getChildren().usingWatcher(watcher).forPath(store.path("relays")))) {
                Optional.ofNullable(kindsByRelay.get(other))
                        .or(() -> readKinds(store, other))
                        .ifPresent(relayKinds -> refreshed.put(other, relayKinds));
            }
            kindsByRelay = refreshed;
        } catch (RingshiftException e) {
            changed.set(true);
            LOG.debug("Cannot list the relays; using the previous member list", e);
        }
    }

    private static Optional<List<String>> readKinds(RingStore store, String relay) {
        return store.readText(store.path("relays/" + relay))
                .map(json -> VersionedJson.read(
                        "A relay's node", json, FORMAT_VERSION, node -> node.getStringList("kinds")));
    }

    /** How many relays run for each kind of destination. */
    static Multiset<String> countRunningRelays(RingStore store) {
        Multiset<String> kinds = HashMultiset.create();
        store.children("relays").forEach(relay -> readKinds(store, relay).ifPresent(kinds::addAll));
        return kinds;
    }

    boolean hasAnyAssignment(OutboxPartition partition) {
        return kinds.stream().anyMatch(kind -> isAssigned(partition, kind));
    }

    /** Whether {@code destination} in {@code partition} is currently assigned to this relay. */
    boolean isAssigned(OutboxPartition partition, String destination) {
        String kind = getKind(destination);
        // A topic has one producer at a time, so relays that shared its partitions of the outbox would fence each
        // other.
        String rankPrefix = (kind.equals(Outbox.KAFKA_PREFIX) ? kind : partition) + " "
                + System.currentTimeMillis() / REASSIGNMENT_INTERVAL_MILLIS + " ";
        long ownRank = computeRank(rankPrefix + id);
        return kinds.contains(kind)
                && kindsByRelay.entrySet().stream()
                        .noneMatch(other ->
                                other.getValue().contains(kind) && computeRank(rankPrefix + other.getKey()) > ownRank);
    }

    private static long computeRank(String text) {
        return Hashing.farmHashFingerprint64().hashString(text, UTF_8).asLong();
    }

    private String getNodePath(String relay) {
        return store.path("relays/" + relay);
    }

    /** Deletes this relay's node in the background, so that a ZooKeeper outage does not block the caller. */
    @Override
    public void close() {
        try {
            store.deleteInBackground(getNodePath(id));
        } catch (RingshiftException e) {
            LOG.debug("Cannot delete the relay's znode; it remains until its ZooKeeper session ends", e);
        }
    }
}
