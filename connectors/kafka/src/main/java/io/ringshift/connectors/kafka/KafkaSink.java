package io.ringshift.connectors.kafka;

import io.ringshift.connectors.mysql.pipeline.SinkConnector;
import io.ringshift.connectors.mysql.pipeline.SinkWriter;
import io.ringshift.connectors.mysql.pipeline.SourceReader;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.replication.job.EndpointConfig;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.admin.NewTopic;
import org.jspecify.annotations.Nullable;

/** A Kafka sink, with one topic for each of a job's target tables. */
public final class KafkaSink implements SinkConnector {
    private static final String WEEK_MILLIS = Long.toString(Duration.ofDays(7).toMillis());

    /** Every change is retained for a week, and each row's last version permanently. */
    private static final Map<String, String> DATA_TOPIC_CONFIG = Map.of(
            "cleanup.policy", "compact", "min.compaction.lag.ms", WEEK_MILLIS, "delete.retention.ms", WEEK_MILLIS);

    /** Small segments, since each start of the job reads all that is not compacted. */
    private static final Map<String, String> OFFSET_TOPIC_CONFIG =
            Map.of("cleanup.policy", "compact", "min.compaction.lag.ms", "0", "segment.bytes", "4194304");

    /** The kinds whose JSON depends on the column's exact type. */
    private static final Set<ColumnTypeFamily> TYPE_DEPENDENT_FAMILIES = EnumSet.of(
            ColumnTypeFamily.DECIMAL, ColumnTypeFamily.FLOATING, ColumnTypeFamily.ORDINAL, ColumnTypeFamily.TEMPORAL);

    private final SourceReader sources;
    private final SyncState state;
    private final String prefix;
    private final KafkaClients kafkaClients;
    private @Nullable TransactionalProducer currentProducer;

    public KafkaSink(EndpointConfig location, SourceReader sources, SyncState state) {
        KafkaUrl url = KafkaUrl.parse(location.urls().get(0));
        this.sources = sources;
        this.state = state;
        this.prefix = Objects.requireNonNullElse(url.prefix(), state.getName());
        this.kafkaClients = new KafkaClients(url.brokers(), location.configFile());
    }

    private String getTopicName(TargetTablePlan tablePlan) {
        return prefix + "." + tablePlan.name().replaceAll("[^\\w.-]", "_");
    }

    private String getOffsetTopicName() {
        return prefix + "-ringshift";
    }

    @Override
    public List<TableMapping> validatePlans(List<TargetTablePlan> tablePlans) {
        // The producer's properties are validated only when a producer is created.
        kafkaClients.createProducer(getTransactionalId()).close(Duration.ZERO);
        List<TableMapping> mappings = createMappings(tablePlans);
        mappings.forEach(sources::requireIndexedKey);
        return mappings;
    }

    private List<TableMapping> createMappings(List<TargetTablePlan> tablePlans) {
        Map<String, TargetTablePlan> byTopic = new HashMap<>();
        for (TargetTablePlan tablePlan : tablePlans) {
            TargetTablePlan other = byTopic.put(getTopicName(tablePlan), tablePlan);
            if (other != null) {
                throw RingshiftException.refused(
                        ErrorCode.TABLE_CONFLICT,
                        "The tables " + other.name() + " and " + tablePlan.name() + " would share the topic "
                                + getTopicName(tablePlan) + ". Give one of them another target.");
            }
        }
        List<String> newTopics = tablePlans.stream()
                .filter(tablePlan -> tablePlan.isNew(state))
                .map(this::getTopicName)
                .toList();
        for (TopicMetadata topic : kafkaClients.findTopics(newTopics).values()) {
            if (!kafkaClients.isEmpty(topic)) {
                throw RingshiftException.refused(
                        ErrorCode.TARGET_NOT_EMPTY,
                        "The topic " + topic.name()
                                + " has records, which the job could overwrite. Use another topic prefix in the URL."
                                + RECOVERY_HINT);
            }
        }
        return tablePlans.stream().map(KafkaSink::createMapping).toList();
    }

    private static TableMapping createMapping(TargetTablePlan tablePlan) {
        TableMapping mapping = TableMapping.asUnicode(tablePlan, tablePlan.getKeyColumns());
        for (Column column : mapping.getColumns()) {
            if (TYPE_DEPENDENT_FAMILIES.contains(column.getTypeFamily()) && !tablePlan.hasUniformType(column.name())) {
                throw RingshiftException.refused(
                        ErrorCode.SCHEMA_MISMATCH,
                        "The source tables of " + tablePlan.name() + " have different types for the column "
                                + column.name()
                                + ", which a consumer could not distinguish. CAST it to one type in the select.");
            }
        }
        return mapping;
    }

    @Override
    public SinkWriter open(List<TargetTablePlan> tablePlans, SyncOwnership ownership) {
        List<TableMapping> mappings = createMappings(tablePlans);
        mappings.stream().filter(mapping -> mapping.getTablePlan().isNew(state)).forEach(mapping -> {
            mapping.getTablePlan().requireUniformColumns();
            sources.requireIndexedKey(mapping);
        });
        List<NewTopic> requestedTopics = new ArrayList<>();
        requestedTopics.add(
                new NewTopic(getOffsetTopicName(), Optional.of(1), Optional.empty()).configs(OFFSET_TOPIC_CONFIG));
        tablePlans.forEach(tablePlan -> requestedTopics.add(
                new NewTopic(getTopicName(tablePlan), Optional.empty(), Optional.empty()).configs(DATA_TOPIC_CONFIG)));
        Map<String, TopicMetadata> topics = kafkaClients.ensureTopics(requestedTopics);
        TransactionalProducer producer = replaceProducer(ownership::save);
        KafkaOffsetStore offsetStore = new KafkaOffsetStore(
                kafkaClients, Objects.requireNonNull(topics.get(getOffsetTopicName())), state.getId(), producer);
        KafkaSession session = new KafkaSession(kafkaClients, producer, sources, prefix);
        Map<TableMapping, TopicWriter> topicWriters = new LinkedHashMap<>();
        for (TableMapping mapping : mappings) {
            TargetTablePlan tablePlan = mapping.getTablePlan();
            TopicMetadata currentTopic = Objects.requireNonNull(topics.get(getTopicName(tablePlan)));
            Optional<TopicMetadata> storedTopic = offsetStore
                    .findTopic(currentTopic.name())
                    .filter(topic -> topic.id().equals(currentTopic.id()));
            if (!tablePlan.isNew(state) && (storedTopic.isEmpty() || isTopicStale(tablePlan))) {
                state.requestFullRepair();
            }
            topicWriters.put(mapping, new TopicWriter(mapping, storedTopic.orElse(currentTopic), session));
        }
        // Store the repair requests before the state that caused them is overwritten.
        ownership.save();
        producer.runInTransaction(() -> {
            topicWriters.values().forEach(topicWriter -> offsetStore.put(topicWriter.getTopic()));
            if (state.getOffsets().isEmpty()) {
                offsetStore.deleteServerOffsets();
            }
        });
        tablePlans.forEach(tablePlan -> state.setColumns(tablePlan.name(), tablePlan.getColumnNames()));
        return new KafkaSinkWriter(topicWriters, session, offsetStore, state);
    }

    /** Whether the topic's records have other columns than the rows now, or the job has left the table out for a while. */
    private boolean isTopicStale(TargetTablePlan tablePlan) {
        return !state.getColumns(tablePlan.name()).equals(tablePlan.getColumnNames())
                || tablePlan.inputs().stream()
                        .map(SourceTableInput::id)
                        .noneMatch(state.getCopyProgress()::containsKey);
    }

    private TransactionalProducer replaceProducer(Runnable requireOwnership) {
        closeProducer();
        TransactionalProducer next = new TransactionalProducer(kafkaClients, getTransactionalId(), requireOwnership);
        currentProducer = next;
        return next;
    }

    private String getTransactionalId() {
        return getOffsetTopicName() + "-" + state.getId();
    }

    @Override
    public void finishSnapshot(List<TargetTablePlan> tablePlans) {}

    @Override
    public void revokeToken() {
        TopicMetadata topic =
                kafkaClients.findTopics(List.of(getOffsetTopicName())).get(getOffsetTopicName());
        TransactionalProducer producer = replaceProducer(() -> {});
        if (topic != null) {
            producer.runInTransaction(
                    new KafkaOffsetStore(kafkaClients, topic, state.getId(), producer)::deleteAllEntries);
        }
    }

    private void closeProducer() {
        if (currentProducer != null) {
            currentProducer.close();
        }
    }

    @Override
    public void close() {
        try {
            closeProducer();
        } finally {
            kafkaClients.close();
        }
    }
}
