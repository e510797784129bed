package io.ringshift.replication.job;

import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.VersionedJson;
import java.util.Objects;

/**
 * The position up to which a job has applied the change log of one partition of its source.
 *
 * @param server the partition as it was at that position, since it may have left the cluster since
 * @param position a document that only the source's connector interprets
 * @param historyHash the hash of the stored schema history at that position; empty if none is stored yet
 */
public record SourceOffset(Shard server, VersionedJson position, String historyHash) {
    private static final int FORMAT = 1;

    /** Returns the stored form without {@code historyHash}. */
    public VersionedJson toStartDocument() {
        return VersionedJson.ofFormat(FORMAT)
                .put("name", server.name())
                .put("url", server.url())
                .put("suffix", server.suffix())
                .put("passwordEnv", server.passwordEnv())
                .put("passwordFile", server.passwordFile())
                .put("start", position);
    }

    VersionedJson toDocument() {
        return toStartDocument().put("columns", historyHash);
    }

    public static SourceOffset fromJson(String subject, String json) {
        return VersionedJson.read(subject, json, FORMAT, SourceOffset::from);
    }

    static SourceOffset from(VersionedJson document) {
        return new SourceOffset(
                new Shard(
                        document.getString("name"),
                        document.getString("url"),
                        0,
                        document.getString("suffix"),
                        document.getOptionalString("passwordEnv"),
                        document.getOptionalString("passwordFile"),
                        SlotSet.NONE),
                document.getObject("start"),
                Objects.requireNonNullElse(document.getOptionalString("columns"), ""));
    }
}
