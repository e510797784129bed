package io.ringshift.ring;

/** Slots on which clients buffer new queries. After {@code timeoutMillis}, any process may clear the freeze. */
public record SlotFreeze(SlotSet slots, long timeoutMillis) {}
