package io.ringshift.connectors.mysql.pipeline;

import com.google.common.collect.BiMap;
import com.google.common.collect.ImmutableBiMap;
import com.google.common.collect.Lists;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.replication.job.ExpectedRename;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/** Translates between a shard's current table names and those in its binlog at a job's position, across renames. */
final class LoggedNames {
    private final Shard shard;
    private final List<ExpectedRename> renames;
    /** Old name to new name, for each completed rename after the job's position, oldest first. */
    private final List<BiMap<String, String>> nameChanges;

    LoggedNames(SyncState state, Shard shard) {
        this.shard = shard;
        this.renames = state.getExpectedRenames().stream()
                .filter(expected -> expected.shards().contains(shard.name()))
                .toList();
        this.nameChanges = renames.stream()
                .filter(ExpectedRename::applied)
                .<BiMap<String, String>>map(
                        expected -> ImmutableBiMap.copyOf(expected.rename().getNewNames(shard)))
                .toList();
    }

    String toLoggedName(String currentName) {
        String name = currentName;
        for (BiMap<String, String> change : Lists.reverse(nameChanges)) {
            name = change.inverse().getOrDefault(name, name);
        }
        return name;
    }

    String toCurrentName(String loggedName) {
        String name = loggedName;
        for (BiMap<String, String> change : nameChanges) {
            name = change.getOrDefault(name, name);
        }
        return name;
    }

    <T> Map<String, T> toLoggedKeys(Map<String, T> byCurrentName) {
        return byCurrentName.entrySet().stream()
                .collect(Collectors.toMap(entry -> toLoggedName(entry.getKey()), Map.Entry::getValue));
    }

    /** The marker tables by which the statements of the expected renames are recognized. */
    List<String> getMarkers() {
        return renames.stream()
                .map(expected -> expected.rename().getDoneMarker(shard))
                .toList();
    }

    /** Returns the expected rename whose statement is {@code sql}. */
    Optional<ExpectedRename> findRename(String sql) {
        return renames.stream()
                .filter(expected ->
                        SqlQuoting.containsIdentifier(sql, expected.rename().getDoneMarker(shard)))
                .findFirst();
    }
}
