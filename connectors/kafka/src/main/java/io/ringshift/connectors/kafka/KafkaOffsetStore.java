package io.ringshift.connectors.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.pipeline.ChangeEvent;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.ring.VersionedJson;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/**
 * Stores the source positions that a job has sent, in a compacted topic that commits atomically with the changes. The
 * offsets in ZooKeeper lag, so a job re-reads part of its binlogs after a crash; this store prevents duplicate sends.
 * It is modified only within a transaction of its producer.
 */
final class KafkaOffsetStore {
    private static final int FORMAT = 1;
    private static final String TOPIC_PREFIX = "topic/";
    private static final String SERVER_PREFIX = "server/";

    private final TopicMetadata offsetTopic;
    private final String keyPrefix;
    private final TransactionalProducer producer;
    private final Map<String, String> entries = new HashMap<>();

    /** By server: the last change that an earlier producer sent, and the last that this one has seen. */
    private final Map<String, Optional<ChangePosition>> sentPositions = new HashMap<>();

    private final Map<String, ChangePosition> seenPositions = new HashMap<>();

    /**
     * The {@code count}th change among the events that end at one binlog position, as all events of a compressed
     * transaction do.
     */
    private record ChangePosition(BinlogOffset event, long count) {
        boolean covers(ChangePosition other) {
            BinlogPosition position = event.position();
            return event.serverUuid().equals(other.event.serverUuid())
                    && (position.equals(other.event.position())
                            ? count >= other.count
                            : position.isAfter(other.event.position()));
        }
    }

    /** The producer has ended any earlier transaction, so the entries read here are final. */
    KafkaOffsetStore(
            KafkaClients kafkaClients, TopicMetadata offsetTopic, String jobId, TransactionalProducer producer) {
        this.offsetTopic = offsetTopic;
        this.keyPrefix = jobId + "/";
        this.producer = producer;
        kafkaClients.readRecords(offsetTopic, kafkaClients.getStartOffsets(offsetTopic), record -> {
            String key = record.key() == null ? "" : new String(record.key(), UTF_8);
            if (key.startsWith(keyPrefix)) {
                entries.compute(
                        key.substring(keyPrefix.length()),
                        (name, old) -> record.value() == null ? null : new String(record.value(), UTF_8));
            }
        });
    }

    Optional<TopicMetadata> findTopic(String name) {
        return get(TOPIC_PREFIX + name, TopicMetadata::from);
    }

    void put(TopicMetadata topic) {
        put(TOPIC_PREFIX + topic.name(), topic.writeTo(VersionedJson.ofFormat(FORMAT)));
    }

    /** Of a server's next changes, those that have not been sent. They count as sent if the transaction commits. */
    List<ChangeEvent> filterUnsent(List<ChangeEvent> changes, SourceOffset resumeOffset) {
        String server = resumeOffset.server().name();
        Optional<ChangePosition> earlier = sentPositions.computeIfAbsent(
                server,
                name -> get(
                        SERVER_PREFIX + name,
                        entry -> new ChangePosition(BinlogOffset.from(entry.getObject("at")), entry.getLong("count"))));
        List<ChangeEvent> unsent = new ArrayList<>(changes.size());
        ChangePosition last = seenPositions.get(server);
        for (ChangeEvent change : changes) {
            last = last != null && last.event().position().equals(change.endPosition())
                    ? new ChangePosition(last.event(), last.count() + 1)
                    : new ChangePosition(BinlogOffset.from(resumeOffset).withPosition(change.endPosition()), 1);
            if (earlier.isEmpty() || !earlier.get().covers(last)) {
                unsent.add(change);
            }
        }
        if (last != null) {
            seenPositions.put(server, last);
            if (!unsent.isEmpty()) {
                put(
                        SERVER_PREFIX + server,
                        VersionedJson.ofFormat(FORMAT)
                                .put("at", last.event().toDocument())
                                .put("count", last.count()));
            }
        }
        return unsent;
    }

    /** For a job that restarts from the current position, in binlogs whose positions may have been reset. */
    void deleteServerOffsets() {
        deleteByPrefix(SERVER_PREFIX);
    }

    void deleteAllEntries() {
        deleteByPrefix("");
    }

    private void deleteByPrefix(String namePrefix) {
        for (String name : List.copyOf(entries.keySet())) {
            if (name.startsWith(namePrefix)) {
                entries.remove(name);
                producer.send(offsetTopic, (keyPrefix + name).getBytes(UTF_8), null);
            }
        }
    }

    private <T> Optional<T> get(String name, Function<VersionedJson, T> reader) {
        return Optional.ofNullable(entries.get(name))
                .map(json -> VersionedJson.read("A record of " + offsetTopic.name(), json, FORMAT, reader));
    }

    private void put(String name, VersionedJson value) {
        String json = value.toJson();
        if (!json.equals(entries.put(name, json))) {
            producer.send(offsetTopic, (keyPrefix + name).getBytes(UTF_8), json.getBytes(UTF_8));
        }
    }
}
