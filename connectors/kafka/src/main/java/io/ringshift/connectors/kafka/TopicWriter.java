package io.ringshift.connectors.kafka;

import io.ringshift.connectors.mysql.pipeline.ChangeEvent;
import io.ringshift.connectors.mysql.pipeline.SyncStreamCoordinator;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.replication.job.SyncState;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Sends one mapping's rows and changes to its topic, so that no key receives an older version after a newer one. */
final class TopicWriter {
    private static final int MAX_TRACKED_KEYS = 200_000;

    private final TableMapping mapping;
    private final TopicMetadata topic;
    private final KafkaSession session;
    private final @Nullable KeyCollisionResolver collisionResolver;
    private final List<ReadWindow> windows = new CopyOnWriteArrayList<>();

    /** The keys sent from the binlogs since a read began. Accessed only within transactions. */
    private static final class ReadWindow {
        final Set<RowKey> keys = new HashSet<>();

        /** Whether it filled up before all rows were sent, so that they must be read again. */
        boolean missedRows;

        boolean isFull() {
            return keys.size() >= MAX_TRACKED_KEYS;
        }
    }

    TopicWriter(TableMapping mapping, TopicMetadata topic, KafkaSession session) {
        this.mapping = mapping;
        this.topic = topic;
        this.session = session;
        this.collisionResolver = mapping.isOneToOne() ? null : new KeyCollisionResolver(session.sources(), mapping);
    }

    TableMapping getMapping() {
        return mapping;
    }

    TopicMetadata getTopic() {
        return topic;
    }

    DebeziumEnvelopeWriter createEnvelopeWriter() {
        return new DebeziumEnvelopeWriter(mapping, session.prefix());
    }

    /** Within a transaction. {@code copyProgress} is as {@link SyncState#getCopyProgress} has it. */
    void writeChanges(List<ChangeEvent> changes, String server, Map<String, String> copyProgress) {
        boolean archive = mapping.isArchive();
        List<KafkaChangeRecord> events = new ArrayList<>(changes.size());
        for (ChangeEvent change : changes) {
            Row before = change.before();
            if (!archive || !change.deleted() || before == null) {
                events.addAll(KafkaChangeRecord.of(change));
            } else if (!SyncState.COPIED.equals(copyProgress.get(change.input().id()))
                    || (collisionResolver != null && !collisionResolver.canDistinguishRows())) {
                // The topic may not have this version yet, and an archive must still receive it.
                events.add(KafkaChangeRecord.read(mapping, change.input(), before));
            }
        }
        List<KafkaChangeRecord> sent = send(events, server);
        for (ReadWindow window : windows) {
            if (!window.isFull()) {
                sent.forEach(event -> window.keys.add(event.key()));
            }
        }
    }

    /**
     * Sends the rows that {@code read} reads from the tables, while the binlogs are streamed.
     * <ol>
     *   <li>Open a window that records the keys sent from the binlogs. The read sees everything sent before that.
     *   <li>Read the rows, and stream the binlogs past what the read saw.
     *   <li>Skip keys in the window: this version or a later one was sent. Send the others, which are the latest
     *       versions.
     * </ol>
     */
    void writeSnapshot(SyncStreamCoordinator streams, Consumer<Consumer<List<KafkaChangeRecord>>> read) {
        for (boolean isComplete = false; !isComplete; ) {
            ReadWindow window = new ReadWindow();
            windows.add(window);
            try {
                session.sources().waitUntilLoggedRowsVisible(mapping);
                read.accept(events -> {
                    streams.catchUp();
                    session.producer().runInTransaction(() -> {
                        if (window.isFull()) {
                            window.missedRows = true;
                        } else {
                            send(
                                    events.stream()
                                            .filter(event -> !window.keys.contains(event.key()))
                                            .toList(),
                                    null);
                        }
                    });
                });
            } finally {
                windows.remove(window);
            }
            isComplete = !window.missedRows;
        }
    }

    /** Sends the rows that the sources have under some keys now. */
    void resend(SyncStreamCoordinator streams, Collection<RowKey> keys) {
        writeSnapshot(
                streams,
                chunks -> chunks.accept(session.sources().readCurrentRows(mapping, keys).values().stream()
                        .map(found -> KafkaChangeRecord.read(mapping, found.input(), found.row()))
                        .toList()));
    }

    /** Sends a delete and a tombstone for the encoded record key {@code key}. Must run within a transaction. */
    void sendDeletion(DebeziumEnvelopeWriter envelope, byte[] key) {
        session.producer().send(topic, key, envelope.encodeDeletion(key));
        session.producer().send(topic, key, null);
    }

    private List<KafkaChangeRecord> send(List<KafkaChangeRecord> candidates, @Nullable String server) {
        List<KafkaChangeRecord> events = collisionResolver == null || candidates.isEmpty()
                ? candidates
                : collisionResolver.resolveEvents(candidates);
        DebeziumEnvelopeWriter envelope = createEnvelopeWriter();
        for (KafkaChangeRecord event : events) {
            byte[] key = envelope.encodeKey(event.getLatestRow());
            session.producer().send(topic, key, envelope.encodeValue(event, server));
            if (event.after() == null) {
                session.producer().send(topic, key, null);
            }
        }
        return events;
    }
}
