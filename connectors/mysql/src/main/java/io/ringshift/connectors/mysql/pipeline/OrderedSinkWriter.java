package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.replication.Row;
import java.util.List;
import java.util.function.Consumer;

/**
 * A sink writer whose consumers see every row version. Replaying the binlog after the snapshot would deliver older
 * versions after newer ones, so the snapshot is taken while the binlogs are streamed.
 */
public interface OrderedSinkWriter extends SinkWriter {
    /** Writes one range of the snapshot, as a {@link InputSink.RangeConsumer} does. */
    void copyRange(
            TableMapping mapping,
            SourceTableInput input,
            Consumer<Consumer<List<Row>>> range,
            SyncStreamCoordinator streams);
}
