package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSortedMap;
import com.google.common.hash.Hashing;
import java.util.Map;

/**
 * A {@code RENAME TABLE} on every shard that makes physical table names equal to logical names.
 *
 * <p>Each shard's statement also renames an empty marker table, so the marker's name records atomically whether that
 * shard has been renamed.
 *
 * @param id the topology's layout epoch before the rename
 * @param storedNames by logical name, the name on the shards before the rename, without the suffix; a permutation
 */
public record TableRename(long id, Map<String, String> storedNames) {
    /** The prefix of the marker tables. The rename's id follows it. */
    public static final String MARKER_PREFIX = TableRule.INTERNAL_PREFIX + "rename_";

    public TableRename {
        storedNames = ImmutableSortedMap.copyOf(storedNames);
    }

    /** The name of the marker table on {@code shard} before the rename. */
    public String getPendingMarker(Shard shard) {
        return MARKER_PREFIX + id + "_pending" + shard.suffix();
    }

    /** The name of the marker table on {@code shard} after the rename. */
    public String getDoneMarker(Shard shard) {
        return MARKER_PREFIX + id + "_done" + shard.suffix();
    }

    /** The named lock that a session holds for as long as it may run the statement on {@code shard}. */
    public static String getLockName(Topology topology, Shard shard) {
        return "ringshift-rename-"
                + Hashing.sha256()
                        .hashString(topology.getClusterId() + "/" + shard.name(), UTF_8)
                        .toString()
                        .substring(0, 32);
    }

    /** Maps each physical name on {@code shard} before the rename to the name after it. */
    public ImmutableMap<String, String> getNewNames(Shard shard) {
        return storedNames.entrySet().stream()
                .collect(ImmutableMap.toImmutableMap(
                        entry -> entry.getValue() + shard.suffix(), entry -> entry.getKey() + shard.suffix()));
    }

    /** Whether {@code topology} shows that every shard has run this rename. */
    public boolean isCompleteIn(Topology topology) {
        return storedNames.keySet().stream().noneMatch(topology.getStoredNames()::containsKey);
    }

    /** The error for an operation that needs the physical name of {@code table} during a rename. */
    public static RingshiftException createIncompleteError(String table) {
        return RingshiftException.refused(
                ErrorCode.SCHEMA_CHANGE_PENDING,
                "The rename of table " + table + " on the shards is incomplete. Run 'table align-names' to finish it.");
    }

    public VersionedJson toDocument() {
        return new VersionedJson().put("id", id).put("storedNames", TopologySerializer.writeStoredNames(storedNames));
    }

    public static TableRename fromDocument(VersionedJson document) {
        return new TableRename(document.getLong("id"), TopologySerializer.readStoredNames(document));
    }
}
