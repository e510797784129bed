package io.ringshift.ring;

import java.util.List;

/** Slots that go from one shard to another. */
public record SlotMove(String from, String to, SlotSet slots) {
    public static SlotSet collectSlots(List<SlotMove> moves) {
        return moves.stream().map(SlotMove::slots).reduce(SlotSet.NONE, SlotSet::plus);
    }

    public SlotMove reversed() {
        return new SlotMove(to, from, slots);
    }

    public SlotMove limitedTo(SlotSet limit) {
        return new SlotMove(from, to, slots.intersect(limit));
    }

    /** Reads the form of {@link #toDocument}. */
    public static SlotMove from(VersionedJson move) {
        return new SlotMove(move.getString("from"), move.getString("to"), SlotSet.parse(move.getString("slots")));
    }

    public VersionedJson toDocument() {
        return new VersionedJson().put("from", from).put("to", to).put("slots", slots.toString());
    }
}
