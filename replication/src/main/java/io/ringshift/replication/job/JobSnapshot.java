package io.ringshift.replication.job;

import com.google.common.base.Strings;
import io.ringshift.ring.VersionedJson;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * What ZooKeeper held of a sync job at one time, as stored in an export and in the job's databases.
 *
 * @param nodeVersion the version of the job's node, which orders the snapshots of one runner
 * @param isRemoved whether this is the tombstone of a removed job
 * @param childNodes the text of the nodes below the job's, by relative path
 */
public record JobSnapshot(
        String clusterName,
        String clusterId,
        long nodeVersion,
        boolean isRemoved,
        SyncState state,
        Map<String, String> childNodes) {
    /** Orders the snapshots of one job, oldest first. */
    public static final Comparator<JobSnapshot> OLDEST_FIRST = Comparator.comparing(JobSnapshot::getSortKey);

    private static final int FORMAT = 1;

    public JobSnapshot {
        childNodes = Map.copyOf(childNodes);
    }

    public String getName() {
        return state.getName();
    }

    public JobSnapshot toTombstone() {
        return new JobSnapshot(clusterName, clusterId, nodeVersion, true, state, Map.of());
    }

    /**
     * Fixed-width digits that rise with each snapshot. The cutover count comes before the fencing token, which a runner
     * also raises in a ZooKeeper that was restored from an older backup.
     */
    public String getSortKey() {
        return (isRemoved ? "1" : "0") + pad(state.getCutoverCount()) + pad(state.getFencingToken()) + pad(nodeVersion);
    }

    private static String pad(long number) {
        return Strings.padStart(Long.toString(number), 19, '0');
    }

    /** Whether a job in the state {@code other} must not run, because it has missed a cutover or its removal. */
    public boolean supersedes(SyncState other) {
        return isRemoved || state.getCutoverCount() > other.getCutoverCount();
    }

    /** A value that changes with every part of {@code state} except the progress of copying and streaming. */
    public static String getFingerprint(SyncState state) {
        List<String> histories = state.getOffsets().values().stream()
                .map(offset -> offset.server().name() + " " + offset.historyHash())
                .toList();

        return VersionedJson.read(
                "A sync job",
                state.toJson(),
                Integer.MAX_VALUE,
                job -> job.put("marks", histories)
                        .put("copied", state.isSnapshotComplete())
                        .put("rowsCopied", 0)
                        .put("conflicts", 0)
                        .put("doubts", 0)
                        .toJson());
    }

    public VersionedJson toDocument() {
        return VersionedJson.ofFormat(FORMAT)
                .put("clusterName", clusterName)
                .put("cluster", clusterId)
                .put("nodeVersion", nodeVersion)
                .put("removed", isRemoved)
                .put("job", state.toJson())
                .putEntries("nodes", "path", "data", new TreeMap<>(childNodes));
    }

    public static JobSnapshot fromJson(String json) {
        return VersionedJson.read(
                "The backup of a sync job",
                json,
                FORMAT,
                snapshot -> new JobSnapshot(
                        snapshot.getString("clusterName"),
                        snapshot.getString("cluster"),
                        snapshot.getLong("nodeVersion"),
                        snapshot.getBoolean("removed"),
                        SyncState.fromJson(snapshot.getString("job")),
                        snapshot.getEntries("nodes", "path", node -> node.getString("data"))));
    }
}
