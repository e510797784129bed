package io.ringshift.connectors.kafka;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Lists;
import com.google.common.hash.Hashing;
import io.ringshift.connectors.mysql.pipeline.SyncStreamCoordinator;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.verify.RangeComparator;
import io.ringshift.verify.RowDifference;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Compares a topic's last value for each key with the source's row, while both are being written. A key that is sent
 * while the source is read is left out: that record has the whole row, and the read may be older or newer than it.
 */
final class TopicComparator implements RangeComparator<TopicComparator.KeyComparison> {
    private static final long MAX_RESEND_BYTES = 8 << 20;
    private static final int MAX_RESEND_ROWS = 20_000;
    private static final int SOURCE = 0;
    private static final int SENT_BEFORE_READ = 1;
    private static final int SENT_DURING_READ = 2;
    private static final long NO_ROW = 0;

    private final TopicWriter topicWriter;
    private final TableMapping mapping;
    private final KafkaSession session;
    private final SyncStreamCoordinator streams;
    private final LongConsumer progress;
    private final AtomicLong rowsRead = new AtomicLong();
    private final AtomicLong bytesRead = new AtomicLong();

    /** The offsets up to which the current scan has read the topic. */
    private Map<TopicPartition, Long> endOffsets = Map.of();

    /** The source's and the topic's digest for one key. */
    static final class KeyComparison {
        final ByteBuffer key;
        byte @Nullable [] sourceKey;
        long sourceDigest;
        long topicDigest;
        boolean readTwice;
        boolean sentDuringRead;

        KeyComparison(ByteBuffer key) {
            this.key = key;
        }
    }

    TopicComparator(
            TopicWriter topicWriter, KafkaSession session, SyncStreamCoordinator streams, LongConsumer progress) {
        this.topicWriter = topicWriter;
        this.mapping = topicWriter.getMapping();
        this.session = session;
        this.streams = streams;
        this.progress = progress;
    }

    @Override
    public Scan<KeyComparison> startScan() {
        return this::compareTopic;
    }

    /** Each partition of the spill files is one range. */
    private boolean compareTopic(Consumer<RangeResult<KeyComparison>> results) {
        // Catch up first; otherwise a change from before a cascade could be sent during the read, and hide the
        // cascade's effect on its row.
        streams.catchUp();
        Map<TopicPartition, Long> startOffsets = session.clients().getStartOffsets(topicWriter.getTopic());
        Map<TopicPartition, Long> initialEndOffsets = session.clients().getEndOffsets(topicWriter.getTopic());
        try (PartitionedSpillFiles spill =
                new PartitionedSpillFiles(estimateKeyCount(startOffsets, initialEndOffsets))) {
            spillSource(spill);
            streams.catchUp();
            // An event that was dropped in favour of another row's is superseded only by what that row's binlog had by
            // then, so catch up again.
            streams.catchUp();
            endOffsets = readRecords(startOffsets, record -> {
                long initialEnd =
                        initialEndOffsets.getOrDefault(new TopicPartition(record.topic(), record.partition()), 0L);
                int kind = record.offset() < initialEnd ? SENT_BEFORE_READ : SENT_DURING_READ;
                long digest = computeDigest(DebeziumEnvelopeWriter.extractAfter(record.value()));
                spill.add(new PartitionedSpillFiles.Entry(record.key(), kind, digest, new byte[0]));
            });
            for (int partitionIndex = 0; partitionIndex < spill.getPartitionCount(); partitionIndex++) {
                results.accept(
                        compareKeys(loadComparisons(spill, partitionIndex).values()));
            }
        }
        return false;
    }

    private long estimateKeyCount(Map<TopicPartition, Long> startOffsets, Map<TopicPartition, Long> endOffsets) {
        return Math.max(
                mapping.getTablePlan().estimateRowCount(),
                endOffsets.entrySet().stream()
                        .mapToLong(end -> end.getValue() - startOffsets.getOrDefault(end.getKey(), 0L))
                        .sum());
    }

    private void spillSource(PartitionedSpillFiles spill) {
        session.sources().waitUntilLoggedRowsVisible(mapping);
        session.sources().readAll(mapping, rows -> {
            DebeziumEnvelopeWriter envelope = topicWriter.createEnvelopeWriter();
            for (Row row : rows) {
                byte[] sourceKey = mapping.extractKey(row).toString().getBytes(US_ASCII);
                spill.add(new PartitionedSpillFiles.Entry(
                        envelope.encodeKey(row), SOURCE, computeDigest(envelope.encodeRow(row)), sourceKey));
                bytesRead.addAndGet(row.estimateBytes());
            }
            rowsRead.addAndGet(rows.size());
            progress.accept(rows.size());
        });
    }

    private static long computeDigest(byte @Nullable [] row) {
        return row == null ? NO_ROW : Hashing.murmur3_128().hashBytes(row).asLong() | 1;
    }

    private Map<TopicPartition, Long> readRecords(
            Map<TopicPartition, Long> from, Consumer<ConsumerRecord<byte[], byte[]>> recordHandler) {
        return session.clients().readRecords(topicWriter.getTopic(), from, record -> {
            if (record.key() != null) {
                recordHandler.accept(record);
            }
        });
    }

    private static Map<ByteBuffer, KeyComparison> loadComparisons(PartitionedSpillFiles spill, int partitionIndex) {
        Map<ByteBuffer, KeyComparison> comparisons = new LinkedHashMap<>();
        spill.read(partitionIndex, entry -> {
            KeyComparison comparison = comparisons.computeIfAbsent(ByteBuffer.wrap(entry.key()), KeyComparison::new);
            if (entry.kind() == SOURCE) {
                comparison.readTwice |= comparison.sourceKey != null;
                comparison.sourceKey = entry.payload();
                comparison.sourceDigest = entry.digest();
            } else {
                comparison.topicDigest = entry.digest();
                comparison.sentDuringRead |= entry.kind() == SENT_DURING_READ;
            }
        });
        return comparisons;
    }

    private RangeResult<KeyComparison> compareKeys(Collection<KeyComparison> comparisons) {
        // A range is read twice if its rows move meanwhile. This fails if it was two rows.
        partitionSourceKeys(comparisons.stream().filter(comparison -> comparison.readTwice))
                .forEach(keys -> session.sources().readCurrentRows(mapping, keys));
        List<KeyComparison> stableKeys = comparisons.stream()
                .filter(comparison -> !comparison.sentDuringRead)
                .toList();
        return new RangeResult<>(
                stableKeys.stream()
                        .filter(comparison -> comparison.sourceKey != null)
                        .count(),
                stableKeys.stream()
                        .filter(comparison -> comparison.sourceDigest != comparison.topicDigest
                                && (comparison.sourceKey != null || !mapping.isArchive()))
                        .collect(ImmutableSet.toImmutableSet()));
    }

    private List<List<RowKey>> partitionSourceKeys(Stream<KeyComparison> comparisons) {
        return Lists.partition(
                comparisons
                        .flatMap(comparison -> Stream.ofNullable(comparison.sourceKey))
                        .map(TopicComparator::parseKey)
                        .toList(),
                (int) Math.max(
                        1, Math.min(MAX_RESEND_ROWS, MAX_RESEND_BYTES * rowsRead.get() / (1 + bytesRead.get()))));
    }

    @Override
    public List<RowDifference> confirmDifferences(Set<KeyComparison> mismatches, int limit) {
        return mismatches.stream()
                .limit(limit)
                .map(mismatch -> new RowDifference(
                        mapping.getName(),
                        mismatch.sourceKey == null
                                ? UTF_8.decode(mismatch.key.duplicate()).toString()
                                : mapping.formatKey(parseKey(mismatch.sourceKey)),
                        RowDifference.Kind.of(mismatch.sourceKey != null, mismatch.topicDigest != NO_ROW),
                        "the topic " + topicWriter.getTopic().name()))
                .toList();
    }

    @Override
    public long repairRows(Set<KeyComparison> mismatches) {
        for (List<RowKey> keys : partitionSourceKeys(mismatches.stream())) {
            topicWriter.resend(streams, keys);
            progress.accept(0);
        }
        Set<ByteBuffer> extraKeys = mismatches.stream()
                .filter(mismatch -> mismatch.sourceKey == null)
                .map(mismatch -> mismatch.key)
                .collect(Collectors.toCollection(HashSet::new));
        int resentCount = mismatches.size() - extraKeys.size();
        deleteExtraKeys(extraKeys);
        return (long) resentCount + extraKeys.size();
    }

    private static RowKey parseKey(byte[] sourceKey) {
        return RowKey.parse(new String(sourceKey, US_ASCII));
    }

    /**
     * Deletes the keys that have no new record since {@code endOffsets}. Streaming is blocked only while the last few records
     * are read.
     */
    private void deleteExtraKeys(Set<ByteBuffer> keys) {
        if (keys.isEmpty()) {
            return;
        }
        Consumer<ConsumerRecord<byte[], byte[]>> excludeResentKey =
                record -> keys.remove(ByteBuffer.wrap(record.key()));
        Map<TopicPartition, Long> laterOffsets = readRecords(endOffsets, excludeResentKey);
        session.producer().runInTransaction(() -> {
            readRecords(laterOffsets, excludeResentKey);
            DebeziumEnvelopeWriter envelope = topicWriter.createEnvelopeWriter();
            for (ByteBuffer key : keys) {
                byte[] bytes = new byte[key.limit()];
                key.get(0, bytes);
                topicWriter.sendDeletion(envelope, bytes);
            }
        });
    }
}
