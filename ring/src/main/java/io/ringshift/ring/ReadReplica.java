package io.ringshift.ring;

import java.time.Duration;

/**
 * A server that replicates a shard, and may serve its reads.
 *
 * @param url in the same form as a shard's, never with a password
 * @param weight its share of the reads, relative to the shard's other replicas
 * @param zone an operator-defined location label; empty if none is set
 */
public record ReadReplica(String shard, String url, int weight, String zone) {
    /**
     * How long a client may rely on an epoch that it read from a primary. A barrier cannot list the readers of a
     * replica, so a change that affects them waits this long after storing the new epoch on the primary.
     */
    public static final Duration LEASE = Duration.ofSeconds(1);

    public ReadReplica {
        Shard.checkWeight(weight);
        if (!zone.isEmpty()) {
            NameValidator.requireValid("zone", zone);
        }
    }

    VersionedJson toDocument() {
        return new VersionedJson()
                .put("shard", shard)
                .put("url", url)
                .put("weight", weight)
                .put("zone", zone);
    }

    static ReadReplica from(VersionedJson replica) {
        return new ReadReplica(
                replica.getString("shard"),
                replica.getString("url"),
                (int) replica.getLong("weight"),
                replica.getString("zone"));
    }
}
