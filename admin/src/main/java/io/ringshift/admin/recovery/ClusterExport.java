package io.ringshift.admin.recovery;

import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.IdTags;
import io.ringshift.ring.ChecksummedJsonFile;
import io.ringshift.ring.NameValidator;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Topology;
import io.ringshift.ring.VersionedJson;
import java.util.List;

/**
 * Snapshot of a cluster's ZooKeeper state. It contains no password.
 *
 * @param syncJobs snapshots in the format of the sync module, which writes and reads them
 */
public record ClusterExport(Topology topology, List<IdTag> tags, List<VersionedJson> syncJobs) {
    public static final ChecksummedJsonFile<ClusterExport> FILE = new ChecksummedJsonFile<>(
            "export",
            2,
            export -> export.syncJobs().isEmpty() ? 1 : 2,
            "Use another export, or recover from a shard with --url.",
            ClusterExport::writeDocument,
            ClusterExport::readDocument);

    public ClusterExport {
        tags = List.copyOf(tags);
        syncJobs = List.copyOf(syncJobs);
    }

    public static ClusterExport of(RingStore store) {
        return new ClusterExport(store.read(), new IdTags(store).list(), List.of());
    }

    public ClusterExport withSyncJobs(List<VersionedJson> jobs) {
        return new ClusterExport(topology, tags, jobs);
    }

    private void writeDocument(VersionedJson document) {
        document.put("topology", topology.toDocument())
                .put(
                        "tags",
                        tags.stream()
                                .map(tag -> tag.toDocument().put("name", tag.name()))
                                .toList())
                .putUnlessEmpty("syncJobs", syncJobs);
    }

    private static ClusterExport readDocument(VersionedJson document) {
        return new ClusterExport(
                Topology.fromJson(document.getObject("topology").toJson()),
                document.getList(
                        "tags",
                        tag -> IdTag.fromJson(NameValidator.requireValid("tag", tag.getString("name")), tag.toJson())),
                document.getOptionalList("syncJobs", job -> job));
    }
}
