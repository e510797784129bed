package io.ringshift.outbox;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** All message sinks of one relay. */
record MessageSinkRegistry(
        Map<String, MessageSink> handlers, @Nullable KafkaMessageSink kafka, RetryPolicy retryPolicy)
        implements AutoCloseable {
    /** The derived tables, to which every relay can deliver. */
    static final MessageSinkRegistry BUILT_IN = new MessageSinkRegistry(Map.of(), null, RetryPolicy.DEFAULT);

    Set<String> getKinds() {
        Set<String> kinds = new HashSet<>(handlers.keySet());
        kinds.add(OutboxTables.getDestination(""));
        if (kafka != null) {
            kinds.add(Outbox.KAFKA_PREFIX);
        }
        return kinds;
    }

    boolean hasHandlers() {
        return !handlers.isEmpty();
    }

    /** Creates a worker for the destination {@code name}, whose kind must be in {@link #getKinds}. */
    DeliveryWorker createWorker(OutboxPartition partition, String name) {
        MessageSink sink = kafka != null && name.startsWith(Outbox.KAFKA_PREFIX)
                ? kafka.getTopicSink(name.substring(Outbox.KAFKA_PREFIX.length()))
                : OutboxTables.parseTableName(name)
                        .<MessageSink>map(DerivedTableSink::new)
                        .orElseGet(() -> Objects.requireNonNull(handlers.get(name)));
        return new DeliveryWorker(partition, name, sink, retryPolicy);
    }

    /** Iterates over {@code partitions} until none has a due message, and returns the delivered count. */
    long drain(OutboxConnection outboxConnection, List<OutboxPartition> partitions) {
        DeliveryWorker.DeliveryCounts total = DeliveryWorker.DeliveryCounts.NONE;
        for (long previousDelivered = -1; total.delivered() > previousDelivered; ) {
            previousDelivered = total.delivered();
            for (OutboxPartition partition : partitions) {
                for (String name : new OutboxTable(outboxConnection).findDueDestinations(partition)) {
                    if (getKinds().contains(RelayMembership.getKind(name))) {
                        total = total.plus(createWorker(partition, name).drain(outboxConnection, Long.MAX_VALUE));
                    }
                }
            }
        }
        return total.delivered();
    }

    @Override
    public void close() {
        if (kafka != null) {
            kafka.close();
        }
    }
}
