package io.ringshift.ring;

import java.util.List;
import java.util.stream.Stream;

/**
 * The results of the shadow reads for one {@link ShadowReadConfig}.
 *
 * @param pendingCount the number of reads that are still being compared
 * @param ownerMicros the total duration of the compared reads on the owning shards
 * @param targetMicros the total duration of the compared reads on the target shards
 * @param differences one for each kind of statement that differed, up to a limit
 */
public record ShadowReadStats(
        long fencingToken,
        long comparedCount,
        long mismatchCount,
        long pendingCount,
        long ownerMicros,
        long targetMicros,
        List<ClientStatus.Report> differences) {
    private static final int MAX_DIFFERENCES = 20;

    public ShadowReadStats {
        differences = differences.stream().distinct().limit(MAX_DIFFERENCES).toList();
    }

    public static ShadowReadStats empty(long fencingToken) {
        return new ShadowReadStats(fencingToken, 0, 0, 0, 0, 0, List.of());
    }

    public ShadowReadStats withPending(long pendingCount) {
        return new ShadowReadStats(
                fencingToken, comparedCount, mismatchCount, pendingCount, ownerMicros, targetMicros, differences);
    }

    public ShadowReadStats plus(ShadowReadStats other) {
        return new ShadowReadStats(
                fencingToken,
                comparedCount + other.comparedCount,
                mismatchCount + other.mismatchCount,
                pendingCount + other.pendingCount,
                ownerMicros + other.ownerMicros,
                targetMicros + other.targetMicros,
                Stream.concat(differences.stream(), other.differences.stream()).toList());
    }

    VersionedJson toDocument() {
        return new VersionedJson()
                .put("fence", fencingToken)
                .put("compared", comparedCount)
                .put("differed", mismatchCount)
                .put("pending", pendingCount)
                .put("ownerMicros", ownerMicros)
                .put("targetMicros", targetMicros)
                .putList("differences", differences, ClientStatus.Report::toDocument);
    }

    static ShadowReadStats from(VersionedJson stats) {
        return new ShadowReadStats(
                stats.getLong("fence"),
                stats.getLong("compared"),
                stats.getLong("differed"),
                stats.getLong("pending"),
                stats.getLong("ownerMicros"),
                stats.getLong("targetMicros"),
                stats.getList("differences", ClientStatus.Report::from));
    }
}
