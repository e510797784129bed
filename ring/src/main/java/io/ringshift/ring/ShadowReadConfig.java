package io.ringshift.ring;

/**
 * Requests that clients repeat a fraction of their reads on a job's target shards.
 *
 * @param fencingToken the fencing token of the runner that keeps the copies up to date; the request ends with its job
 *     ownership
 * @param perMillion the sampling rate, in reads per million
 * @param deadlineMillis the wall-clock time at which the request expires, even if that runner has crashed
 */
public record ShadowReadConfig(long fencingToken, int perMillion, long deadlineMillis) {
    VersionedJson toDocument() {
        return new VersionedJson()
                .put("fence", fencingToken)
                .put("perMillion", perMillion)
                .put("untilMillis", deadlineMillis);
    }

    static ShadowReadConfig from(VersionedJson shadow) {
        return new ShadowReadConfig(
                shadow.getLong("fence"), (int) shadow.getLong("perMillion"), shadow.getLong("untilMillis"));
    }
}
