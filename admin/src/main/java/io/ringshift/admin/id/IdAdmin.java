package io.ringshift.admin.id;

import io.ringshift.admin.KeyLocation;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardIdCeilingStore;
import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.IdType;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Creates, records and releases ID sequences. It connects to a shard only to record a ceiling or a reservation. */
public final class IdAdmin {
    private final RingStore store;
    private final IdTags tags;

    public IdAdmin(RingStore store, AdminConnectionPool adminPool) {
        this.store = store;
        this.tags = new IdTags(store, ShardIdCeilingStore.of(store, adminPool));
    }

    public IdTags getTags() {
        return tags;
    }

    /**
     * Returns false if the sequence already exists. A timed {@code type} uses {@code lease}; any other uses {@code start}
     * and {@code step}.
     */
    public boolean create(String tag, IdType type, long start, long step, Duration lease) {
        if (IdTag.isColumnTag(tag)) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "Names that begin with 'table.' are reserved for AUTO_INCREMENT columns. Choose another name.");
        }
        return switch (type) {
            case SEGMENT -> tags.create(tag, start, step, Long.MAX_VALUE);
            case SLOTTED -> tags.createSlotted(tag, start, step);
            case SNOWFLAKE -> tags.createSnowflake(tag, lease);
            case DATED -> tags.createDated(tag, lease);
        };
    }

    /** Records a ceiling for every sequence on the shards. Throws if the cluster has no shard. */
    public List<IdTag> recordAll() {
        store.read().getHomeShard();
        return tags.recordAll();
    }

    /** Allows explicit IDs of {@code tag} up to {@code lastId}. {@code confirmation} throws to abort. */
    public void release(String tag, long lastId, Consumer<String> confirmation) {
        tags.get(tag);
        confirmation.accept("This confirms that no running process holds a range of '" + tag + "' at or below " + lastId
                + ". If one does, an ID can be stored twice.");
        tags.release(tag, lastId);
    }

    /** Returns the slot that an ID for the shard key {@code key} encodes. Needs a cluster only if {@code table} is given. */
    public int computeSlot(@Nullable String table, String key) {
        Topology topology = table == null ? store.find().orElseGet(Topology::initial) : store.read();
        return KeyLocation.resolveKeyType(topology, table, key).slotOf(key);
    }
}
