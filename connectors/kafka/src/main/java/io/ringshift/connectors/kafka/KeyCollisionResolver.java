package io.ringshift.connectors.kafka;

import io.ringshift.connectors.mysql.pipeline.SourceReader;
import io.ringshift.connectors.mysql.pipeline.SourceReader.SourceRow;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Resolves events for a mapping in which two rows could have the same key. Their binlogs have no common order, so each
 * batch reads which row currently has each key, and fails the job if two do.
 */
final class KeyCollisionResolver {
    private final SourceReader sources;
    private final TableMapping mapping;
    private final boolean canDistinguishRows;

    KeyCollisionResolver(SourceReader sources, TableMapping mapping) {
        this.sources = sources;
        this.mapping = mapping;
        this.canDistinguishRows = mapping.getInputs().stream()
                .allMatch(input -> isUniqueWithinTable(input)
                        && (input.logicalTable().hasGloballyUniqueKey() || getShardKeyIndex(input) >= 0));
    }

    /** Whether two rows with the same key always differ in their table or shard key, which their events show. */
    boolean canDistinguishRows() {
        return canDistinguishRows;
    }

    private boolean isUniqueWithinTable(SourceTableInput input) {
        List<String> inKey = mapping.getKeyOrigins(input);
        return input.getDefinition().indexes().stream()
                .anyMatch(index -> index.unique() && inKey.containsAll(index.getColumnNames()));
    }

    /** Returns the index of the shard key column in a row, or -1 if it has none. */
    private int getShardKeyIndex(SourceTableInput input) {
        return Optional.ofNullable(input.logicalTable().shardingColumn())
                .flatMap(input.transform()::findOutputByOrigin)
                .map(output -> mapping.indexOfColumn(output.name()))
                .orElse(-1);
    }

    /** The events to send. No other may be sent from this call until they are. */
    List<KafkaChangeRecord> resolveEvents(List<KafkaChangeRecord> events) {
        Map<RowKey, KafkaChangeRecord> lastEvents = new LinkedHashMap<>();
        events.forEach(event -> lastEvents.put(event.key(), event));
        Map<RowKey, SourceRow> currentRows = sources.readCurrentRows(mapping, lastEvents.keySet());
        if (canDistinguishRows) {
            // The row that has the key now comes through its own log, and another's events could only undo that.
            return events.stream()
                    .filter(event -> !isOfAnotherRow(event, currentRows.get(event.key())))
                    .toList();
        }
        return lastEvents.values().stream()
                .flatMap(event -> replaceWithCurrentRow(event, currentRows.get(event.key())))
                .toList();
    }

    private boolean isOfAnotherRow(KafkaChangeRecord event, @Nullable SourceRow currentRow) {
        if (currentRow == null) {
            return false;
        }
        int shardKeyIndex = getShardKeyIndex(event.input());
        return !currentRow.input().id().equals(event.input().id())
                || (shardKeyIndex >= 0
                        && !Arrays.equals(
                                currentRow.row().getValue(shardKeyIndex),
                                event.getLatestRow().getValue(shardKeyIndex)));
    }

    /**
     * The image could belong to any row, so the current source row replaces it. For a deleted row, a final event will
     * follow.
     */
    private static Stream<KafkaChangeRecord> replaceWithCurrentRow(
            KafkaChangeRecord event, @Nullable SourceRow currentRow) {
        if (currentRow == null) {
            return event.op() == KafkaChangeRecord.Op.DELETE || event.op() == KafkaChangeRecord.Op.READ
                    ? Stream.of(event)
                    : Stream.of();
        }
        Row before = event.before();
        return Stream.of(new KafkaChangeRecord(
                before == null ? event.op() : KafkaChangeRecord.Op.UPDATE,
                event.key(),
                currentRow.input(),
                before,
                currentRow.row(),
                event.change()));
    }
}
