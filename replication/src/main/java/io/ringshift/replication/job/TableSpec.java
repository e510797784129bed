package io.ringshift.replication.job;

import io.ringshift.ring.VersionedJson;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One entry of a job's {@code tables} list.
 *
 * @param source a table name, in which {@code *} matches any text
 * @param target null if each table keeps its name
 * @param archive whether deleted rows stay on the target
 * @param shardKey the column by which a new table of the cluster is sharded
 * @param primaryKey the key of a new table; empty for the source's own
 * @param reverse the select that computes source rows from target rows
 * @param modulo the source column whose remainder determines which source table holds a row
 * @param reverseFilter in reverse replication, the condition for the old rows that the job copied
 * @param sourceTableIds in reverse replication, the IDs of the old tables, ordered by remainder; empty in the cluster
 */
public record TableSpec(
        String source,
        @Nullable String target,
        @Nullable String select,
        boolean archive,
        @Nullable String shardKey,
        List<String> primaryKey,
        @Nullable String reverse,
        @Nullable String modulo,
        @Nullable String reverseFilter,
        List<String> sourceTableIds) {

    public TableSpec {
        sourceTableIds = List.copyOf(sourceTableIds);
        primaryKey = List.copyOf(primaryKey);
    }

    /** Returns an entry that copies every row and column unchanged. */
    public static TableSpec ofUnfiltered(String source, String target) {
        return new TableSpec(source, target, null, false, null, List.of(), null, null, null, List.of());
    }

    /** Returns this entry with the names of its source and target swapped. */
    public TableSpec withSwappedNames() {
        return new TableSpec(
                Objects.requireNonNull(target),
                source,
                select,
                archive,
                null,
                primaryKey,
                reverse,
                modulo,
                reverseFilter,
                sourceTableIds);
    }

    VersionedJson toDocument() {
        return new VersionedJson()
                .put("source", source)
                .put("target", target)
                .put("select", select)
                .put("archive", archive)
                .put("shardKey", shardKey)
                .put("primaryKey", primaryKey)
                .put("reverse", reverse)
                .put("modulo", modulo)
                .put("within", reverseFilter)
                .put("parts", sourceTableIds);
    }

    static TableSpec from(VersionedJson table) {
        return new TableSpec(
                table.getString("source"),
                table.getOptionalString("target"),
                table.getOptionalString("select"),
                table.getBoolean("archive"),
                table.getOptionalString("shardKey"),
                table.getStringList("primaryKey"),
                table.getOptionalString("reverse"),
                table.getOptionalString("modulo"),
                table.getOptionalString("within"),
                table.getStringList("parts"));
    }
}
