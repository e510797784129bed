package io.ringshift.query.monitor;

/**
 * Timing and outcome of a completed statement or batch. Contains no SQL values.
 *
 * @param kind {@code select}, {@code insert}, {@code replace}, {@code update}, {@code delete} or {@code other}
 * @param shard where it ran: a shard's name, {@link #MULTIPLE_SHARDS} or {@link #NO_SHARD}
 * @param replica whether a replica served at least part of it
 * @param outcome {@code ok}, {@code refused} or {@code failed}
 */
public record StatementEvent(
        String cluster, String kind, String shard, boolean replica, String outcome, long durationNanos) {
    // No shard can have these names.
    public static final String MULTIPLE_SHARDS = "(several)";
    public static final String NO_SHARD = "(none)";
}
