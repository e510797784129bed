package io.ringshift.cluster;

import com.google.common.base.Splitter;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.time.Instant;
import java.util.HexFormat;
import java.util.Optional;

/**
 * Identifies a transaction that spans shards, and tells any process where its decision is.
 *
 * @param key the key of the decision row, in hexadecimal fields: the start time, random digits, the coordinator's
 *     connection ID on the deciding shard, its topology's epoch, and a hash of the cluster's ID. Keys sort by start time.
 */
public record TransactionId(String key, String decidingShard) {
    static final String KEY_PATTERN = "\\p{XDigit}{12}-\\p{XDigit}{16}(?:-\\p{XDigit}{8}){3}";

    private static final HexFormat HEX = HexFormat.of();
    private static final Splitter FIELDS = Splitter.on('-');

    public static TransactionId create(
            Topology topology, String decidingShard, long connectionId, long startMillis, long random) {
        return new TransactionId(
                String.join(
                        "-",
                        HEX.toHexDigits(startMillis, 12),
                        HEX.toHexDigits(random),
                        HEX.toHexDigits((int) connectionId),
                        HEX.toHexDigits((int) topology.getEpoch()),
                        hashCluster(topology)),
                decidingShard);
    }

    private static String hashCluster(Topology topology) {
        return HEX.toHexDigits(topology.getClusterId().hashCode());
    }

    private long getField(int index) {
        return HexFormat.fromHexDigitsToLong(FIELDS.splitToList(key).get(index));
    }

    /** Whether it belongs to the cluster of {@code topology}. Several clusters can share a server. */
    public boolean belongsTo(Topology topology) {
        return key.endsWith(hashCluster(topology));
    }

    /** Returns when the transaction reached its second shard, by its client's clock. */
    public Instant getStartTime() {
        return Instant.ofEpochMilli(getField(0));
    }

    /** Returns the ID of the connection that holds the local transaction on the deciding shard. */
    public long getConnectionId() {
        return getField(2);
    }

    /**
     * Returns the deciding shard; empty if {@code topology} is older than the coordinator's. It could then name the
     * shard's previous server, where the missing decision row would be taken for a rollback.
     */
    public Optional<Shard> findDecidingShard(Topology topology) {
        return topology.getEpoch() < getField(3) ? Optional.empty() : topology.findShard(decidingShard);
    }
}
