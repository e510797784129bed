package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.checksum.ChecksumComparator;
import io.ringshift.connectors.mysql.checksum.ChecksumQueries;
import io.ringshift.connectors.mysql.checksum.ChecksumQueries.RangeChecksum;
import io.ringshift.connectors.mysql.endpoint.ChunkScanner;
import io.ringshift.connectors.mysql.endpoint.LogicalTable;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.Transform;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.Index;
import io.ringshift.mysql.KeyRange;
import io.ringshift.mysql.KeyRangeSplitter;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.replication.Row;
import io.ringshift.ring.ParallelTasks;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.stream.Stream;

/**
 * Compares a MySQL sink table with its sources by digests that the servers compute, one key range at a time. Equal
 * digests prove a range equal. Any other range is read row by row, so a digest never reports a difference by itself.
 */
public final class DigestScan {
    private final TableMapping mapping;

    private final List<DigestedTable> sourceTables;
    private final DigestedTable target;
    private final ChunkScanner targetScanner;
    private final BiConsumer<KeyRange, Consumer<List<RowKey>>> targetKeyReader;

    /** The {@code columns} of those rows of {@code table} that match {@code filter}. */
    public record DigestedTable(MysqlEndpoint endpoint, LogicalTable table, List<Column> columns, String filter) {}

    private DigestScan(
            TableMapping mapping,
            List<DigestedTable> sourceTables,
            DigestedTable target,
            BiConsumer<KeyRange, Consumer<List<RowKey>>> targetKeyReader) {
        this.mapping = mapping;

        this.sourceTables = sourceTables;
        this.target = target;
        // The target's statistics can be those from before the snapshot.
        int chunkRowCount = Math.min(
                ChecksumComparator.MAX_ROWS_PER_RANGE,
                KeyRange.computeChunkRowCount(sourceTables.get(0).table().definition()));
        this.targetScanner = new ChunkScanner(target.endpoint(), target.table(), null, chunkRowCount);
        this.targetKeyReader = targetKeyReader;
    }

    /**
     * Returns empty unless every column of {@code mapping} is copied unchanged into the same type, under the same key.
     *
     * @param targetKeyReader reads the target's keys in a range
     */
    public static Optional<DigestScan> start(
            TableMapping mapping,
            MysqlEndpoint source,
            DigestedTable target,
            BiConsumer<KeyRange, Consumer<List<RowKey>>> targetKeyReader) {
        List<SourceTableInput> inputs = mapping.getInputs();
        // A row that occurs twice cancels out of an unordered digest, so one side must be free of duplicates.
        if (mapping.isArchive()
                || !(target.table().hasGloballyUniqueKey() || mapping.isOneToOne())
                || !inputs.stream().allMatch(input -> isExactCopy(input, target))) {
            return Optional.empty();
        }
        List<DigestedTable> sourceTables = new ArrayList<>();
        for (SourceTableInput input : inputs) {
            Transform transform = input.transform();
            List<Column> origins = target.columns().stream()
                    .map(column -> Objects.requireNonNull(
                            transform.getOutput(column.name()).origin()))
                    .toList();
            sourceTables.add(new DigestedTable(source, input.logicalTable(), origins, transform.filter()));
        }
        return Optional.of(new DigestScan(mapping, sourceTables, target, targetKeyReader));
    }

    private static boolean isExactCopy(SourceTableInput input, DigestedTable target) {
        Index key = target.table().definition().findIdentityIndex().orElseThrow();
        Index sourceKey = input.getDefinition().findIdentityIndex().orElseThrow();
        return key.parts().equals(sourceKey.parts())
                && target.columns().stream().allMatch(column -> {
                    Column origin = input.transform().getOutput(column.name()).origin();
                    return origin != null
                            && origin.getTypeSql().equals(column.getTypeSql())
                            && origin.nullable() == column.nullable()
                            && (!key.covers(column.name()) || origin.name().equals(column.name()));
                });
    }

    /**
     * Compares the next unclaimed range, and returns false if none is left. Passes the row count of an equal range to
     * {@code equalRowCount}, and the rows and keys of any other to {@code sourceRows} and {@code targetKeys}.
     */
    public boolean compareNextRange(
            LongConsumer equalRowCount, Consumer<List<Row>> sourceRows, Consumer<List<RowKey>> targetKeys) {
        KeyRange range = targetScanner
                .claimNextRange(Integer.MAX_VALUE)
                .map(KeyRangeSplitter.NumberedRange::range)
                .orElse(null);
        if (range == null) {
            return false;
        }
        boolean isOrdered = sourceTables.size() == 1
                && Stream.of(sourceTables.get(0), target)
                        .allMatch(side -> side.table().getPhysicalTables().size() == 1);
        List<Optional<RangeChecksum>> checksums = ParallelTasks.map(
                List.of(sourceTables, List.of(target)),
                side -> sum(side.stream()
                        .map(table -> computeChecksum(table, range, isOrdered))
                        .toList()));
        if (checksums.get(0).isPresent() && checksums.get(0).equals(checksums.get(1))) {
            equalRowCount.accept(checksums.get(0).orElseThrow().rowCount());
        } else {
            for (SourceTableInput input : mapping.getInputs()) {
                new InputSource(sourceTables.get(0).endpoint(), mapping, input, null).readRange(range, sourceRows);
            }
            targetKeyReader.accept(range, targetKeys);
        }
        return true;
    }

    /** Returns empty if a server is too old for the digest's SQL, or the range is too large. */
    private static Optional<RangeChecksum> computeChecksum(DigestedTable side, KeyRange range, boolean isOrdered) {
        RowKeySqlBuilder keys = new RowKeySqlBuilder(side.table().definition());
        ChecksumQueries queries = new ChecksumQueries(side.columns(), keys, side.filter());
        return sum(side.endpoint().queryEach(side.table(), (connection, table) -> {
            String condition = range.toSql(keys) + " AND " + table.buildSlotFilter("");
            return List.of(
                    connection.getFlavor().hasJsonTable()
                            ? queries.computeRangeChecksum(connection, table.table(), condition, isOrdered)
                            : Optional.<RangeChecksum>empty());
        }));
    }

    private static Optional<RangeChecksum> sum(List<Optional<RangeChecksum>> checksums) {
        return checksums.contains(Optional.empty())
                ? Optional.empty()
                : checksums.stream().flatMap(Optional::stream).reduce(RangeChecksum::plus);
    }
}
