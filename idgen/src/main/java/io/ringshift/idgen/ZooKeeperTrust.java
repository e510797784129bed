package io.ringshift.idgen;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.VersionedJson;

/**
 * The operator's permission to issue IDs that only ZooKeeper has a record of. A process that reaches no shard cannot
 * distinguish a restored or re-created ZooKeeper from the original, so by default it issues nothing. The permission is
 * a node in ZooKeeper, and is therefore revoked when ZooKeeper loses its data.
 */
public final class ZooKeeperTrust {
    private static final String NODE = "id-trust";
    private static final int FORMAT = 1;

    private final RingStore store;

    public ZooKeeperTrust(RingStore store) {
        this.store = store;
    }

    public boolean isGranted() {
        return store.readText(store.path(NODE))
                .map(json -> VersionedJson.read("The node " + NODE, json, FORMAT, node -> node.getBoolean("granted")))
                .orElse(false);
    }

    public void setGranted(boolean granted) {
        store.putText(
                store.path(NODE),
                VersionedJson.ofFormat(FORMAT).put("granted", granted).toJson());
    }

    /** Fails unless a process with no {@link ReservationLog} may issue IDs of {@code tag}. */
    void requireGranted(IdTag tag) {
        if (!isGranted()) {
            throw RingshiftException.refused(
                    ErrorCode.ID_UNSAFE,
                    "Cannot issue IDs of sequence '" + tag.name()
                            + "': this process does not record its reservations on a shard, so IDs would repeat if ZooKeeper were"
                            + " restored from a backup or re-created. Add a shard and use the shell, the worker's HTTP API or"
                            + " new IdTags(store, ShardIdCeilingStore.of(store, pool)); or accept that risk with 'id trust-zookeeper'.");
        }
        if (tag.ceiling() == null
                && store.find().filter(found -> !found.getShards().isEmpty()).isPresent()) {
            throw RingshiftException.refused(
                    ErrorCode.ID_UNSAFE,
                    "Cannot issue IDs of sequence '" + tag.name()
                            + "': no shard has a record of it, so 'cluster recover' could not restore it. Run 'id record'.");
        }
    }
}
