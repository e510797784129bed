package io.ringshift.replication.job;

import com.google.common.collect.ImmutableSortedSet;
import com.google.common.collect.Sets;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.VersionedJson;
import java.util.Set;

/**
 * A rename of the cluster's physical tables that a job has yet to stream past.
 *
 * @param shards those whose binlog the job has not read up to the {@code RENAME TABLE}
 * @param applied whether the rename has completed, and the job's state uses the new names
 */
public record ExpectedRename(TableRename rename, Set<String> shards, boolean applied) {
    public ExpectedRename {
        shards = ImmutableSortedSet.copyOf(shards);
    }

    ExpectedRename removeShard(String shard) {
        return new ExpectedRename(rename, Sets.difference(shards, Set.of(shard)), applied);
    }

    VersionedJson toDocument() {
        return rename.toDocument().put("shards", shards).put("applied", applied);
    }

    static ExpectedRename fromDocument(VersionedJson document) {
        return new ExpectedRename(
                TableRename.fromDocument(document),
                Set.copyOf(document.getStringList("shards")),
                document.getBoolean("applied"));
    }
}
