package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.KeyRange;
import io.ringshift.mysql.KeyRangeSplitter.NumberedRange;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowSource;
import io.ringshift.replication.Sink;
import io.ringshift.replication.SnapshotCopier;
import io.ringshift.replication.Source;
import io.ringshift.replication.job.SyncState;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;

/**
 * Passes the chunks of one input of a sync job to its {@link SinkWriter}. The job's state has the key up to which all
 * chunks are copied; those beyond it are copied again after a crash.
 */
public final class InputSink implements Sink<NumberedRange> {
    private final TableMapping mapping;
    private final SourceTableInput input;
    private final RangeConsumer rangeConsumer;
    private final SyncState state;
    private final Map<Long, Map.Entry<KeyRange, Long>> completedRanges = new HashMap<>();
    private long nextRangeNumber;

    /** Consumes a range of rows. Each call of {@code range} reads it again, and passes it on in batches. */
    public interface RangeConsumer {
        void acceptRange(TableMapping mapping, SourceTableInput input, Consumer<Consumer<List<Row>>> range);
    }

    private InputSink(TableMapping mapping, SourceTableInput input, RangeConsumer rangeConsumer, SyncState state) {
        this.mapping = mapping;
        this.input = input;
        this.rangeConsumer = rangeConsumer;
        this.state = state;
    }

    /** Returns a task for each input of {@code mappings} that is not fully copied. */
    public static List<SnapshotCopier.Task<NumberedRange>> createTasks(
            MysqlEndpoint source, List<TableMapping> mappings, RangeConsumer rangeConsumer, SyncState state) {
        Map<String, String> copied = state.getCopyProgress();
        List<SnapshotCopier.Task<NumberedRange>> tasks = new ArrayList<>();
        for (TableMapping mapping : mappings) {
            for (SourceTableInput input : mapping.getInputs()) {
                String upTo = copied.getOrDefault(input.id(), "");
                if (!upTo.equals(SyncState.COPIED)) {
                    tasks.add(new SnapshotCopier.Task<>(
                            new InputSource(source, mapping, input, upTo.isEmpty() ? null : RowKey.parse(upTo)),
                            new InputSink(mapping, input, rangeConsumer, state)));
                }
            }
        }
        return tasks;
    }

    @Override
    public ChunkSize writeChunk(NumberedRange chunk, Source<NumberedRange> source) {
        LongSummaryStatistics rowBytes = new LongSummaryStatistics();
        rangeConsumer.acceptRange(mapping, input, batches -> {
            Consumer<RowSource> writeBatch = rows -> {
                List<Row> batch = rows.toList();
                batches.accept(batch);
                batch.forEach(row -> rowBytes.accept(row.estimateBytes()));
            };
            source.readChunk(chunk, writeBatch, () -> {});
        });
        recordCompletedRange(chunk, rowBytes.getCount());
        return new ChunkSize(rowBytes.getCount(), rowBytes.getSum());
    }

    private synchronized void recordCompletedRange(NumberedRange chunk, long rows) {
        completedRanges.put(chunk.number(), Map.entry(chunk.range(), rows));
        for (var done = completedRanges.remove(nextRangeNumber);
                done != null;
                done = completedRanges.remove(++nextRangeNumber)) {
            state.setCopyProgress(
                    input.id(), Objects.toString(done.getKey().upTo(), SyncState.COPIED), done.getValue());
        }
    }
}
