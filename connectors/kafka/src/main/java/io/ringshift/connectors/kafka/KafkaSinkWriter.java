package io.ringshift.connectors.kafka;

import io.ringshift.connectors.mysql.pipeline.ChangeEvent;
import io.ringshift.connectors.mysql.pipeline.OrderedSinkWriter;
import io.ringshift.connectors.mysql.pipeline.SyncStreamCoordinator;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.replication.Row;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.replication.job.SyncState;
import io.ringshift.verify.Verifier;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;

/** Writes to Kafka topics. Each batch is one Kafka transaction. */
record KafkaSinkWriter(
        Map<TableMapping, TopicWriter> topicWriters,
        KafkaSession session,
        KafkaOffsetStore offsetStore,
        SyncState state)
        implements OrderedSinkWriter {

    @Override
    public List<TableMapping> getMappings() {
        return List.copyOf(topicWriters.keySet());
    }

    @Override
    public void copyRange(
            TableMapping mapping,
            SourceTableInput input,
            Consumer<Consumer<List<Row>>> range,
            SyncStreamCoordinator streams) {
        streams.refreshStreamers();
        getTopicWriter(mapping)
                .writeSnapshot(
                        streams,
                        chunks -> range.accept(rows -> chunks.accept(rows.stream()
                                .map(row -> KafkaChangeRecord.read(mapping, input, row))
                                .toList())));
        if (mapping.isArchive()) {
            // The deletes of rows that the range no longer had must arrive while it counts as not copied.
            streams.catchUp();
        }
    }

    @Override
    public void writeChanges(List<ChangeEvent> changes, SourceOffset resumeOffset) {
        session.producer()
                .runInTransaction(() -> offsetStore.filterUnsent(changes, resumeOffset).stream()
                        .collect(Collectors.groupingBy(ChangeEvent::mapping))
                        .forEach((mapping, tableChanges) -> getTopicWriter(mapping)
                                .writeChanges(
                                        tableChanges, resumeOffset.server().name(), state.getCopyProgress())));
    }

    @Override
    public Verifier<?> createVerifier(SyncStreamCoordinator streams, LongConsumer progress) {
        return new Verifier<>(
                topicWriters.values().stream()
                        .map(topicWriter -> new TopicComparator(topicWriter, session, streams, progress))
                        .toList(),
                1,
                1);
    }

    private TopicWriter getTopicWriter(TableMapping mapping) {
        return Objects.requireNonNull(topicWriters.get(mapping));
    }
}
