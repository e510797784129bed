package io.ringshift.idgen;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.NameValidator;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.VersionedJson;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.apache.zookeeper.data.Stat;
import org.jspecify.annotations.Nullable;

/** The ZooKeeper nodes {@code ids/TAG}, which change by compare-and-set only. */
final class IdTagStore {
    private final RingStore store;

    /** The contents of one node. Only the tag of a column has released ranges. */
    record State(IdTag tag, ReleasedRanges released) {}

    IdTagStore(RingStore store) {
        this.store = store;
    }

    /** Returns false if a tag of that name already exists. */
    boolean create(IdTag tag) {
        return write(new State(tag, ReleasedRanges.NONE), null);
    }

    List<String> listNames() {
        return store.children("ids").stream().sorted().toList();
    }

    Optional<IdTag> find(String tag) {
        return find(tag, new Stat()).map(State::tag);
    }

    IdTag read(String tag) {
        return readState(tag).tag();
    }

    State readState(String tag) {
        return read(tag, new Stat());
    }

    /** Applies {@code change} to the newest state of a tag until that is stored, even if it is the same. */
    IdTag update(String tag, UnaryOperator<IdTag> change) {
        return updateState(tag, before -> new State(change.apply(before.tag()), before.released()))
                .tag();
    }

    /** As {@link #update}, for a change that also affects the released ranges. */
    State updateState(String tag, UnaryOperator<State> change) {
        while (true) {
            Stat stat = new Stat();
            State after = change.apply(read(tag, stat));
            if (write(after, stat)) {
                return after;
            }
        }
    }

    /**
     * Does not use Curator's idempotent write, which treats equal bytes as its own write: two processes that reserve
     * the same range write equal bytes. A write that is retried after a lost reply fails on the version, and its range
     * is never used.
     */
    private boolean write(State state, @Nullable Stat expected) {
        VersionedJson document = state.tag()
                .toDocument()
                .putUnlessEmpty("released", state.released().toTexts());
        return store.writeText(getPath(state.tag().name()), document.toJson(), expected);
    }

    private State read(String tag, Stat stat) {
        return find(tag, stat)
                .orElseThrow(() -> RingshiftException.usage(
                        ErrorCode.ID_TAG_NOT_FOUND,
                        "There is no ID sequence '" + tag + "'. Create it with 'id create " + tag
                                + "', or run 'cluster recover' if ZooKeeper has lost its data."));
    }

    private Optional<State> find(String tag, Stat stat) {
        return store.readText(getPath(tag), stat)
                .map(json -> new State(IdTag.fromJson(tag, json), parseReleased(tag, json)));
    }

    private static ReleasedRanges parseReleased(String tag, String json) {
        return VersionedJson.read(
                "ID sequence '" + tag + "'",
                json,
                IdTag.FORMAT,
                node -> node.has("released")
                        ? ReleasedRanges.fromTexts(node.getStringList("released"))
                        : ReleasedRanges.NONE);
    }

    private String getPath(String tag) {
        return store.path("ids/" + NameValidator.requireValid("tag", tag));
    }
}
