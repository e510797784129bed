package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.endpoint.ChunkScanner;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.KeyRange;
import io.ringshift.mysql.KeyRangeSplitter.NumberedRange;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowSource;
import io.ringshift.replication.Source;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Reads the transformed rows of one input of a sync job, in batches of a few megabytes. */
final class InputSource implements Source<NumberedRange> {
    private final TableMapping mapping;
    private final SourceTableInput input;
    private final ChunkScanner scanner;

    /** {@code after} is the key at which an earlier scan ended, if one did. */
    InputSource(MysqlEndpoint endpoint, TableMapping mapping, SourceTableInput input, @Nullable RowKey after) {
        this.mapping = mapping;
        this.input = input;
        this.scanner = new ChunkScanner(endpoint, input.logicalTable(), after);
    }

    @Override
    public long estimateRowBytes() {
        return input.getDefinition().estimateRowBytes();
    }

    @Override
    public Optional<NumberedRange> claimChunk(int maxRows) {
        return scanner.claimNextRange(maxRows);
    }

    /** A batch is complete before {@code consumer} sees it, so there is never anything to undo. */
    @Override
    public void readChunk(NumberedRange chunk, Consumer<RowSource> consumer, Runnable undo) {
        readRange(chunk.range(), rows -> consumer.accept(RowSource.of(rows)));
    }

    void readRange(KeyRange range, Consumer<List<Row>> batches) {
        scanner.readRange(
                range,
                mapping::createRowCodec,
                (format, table, condition) -> input.transform().buildQuery(format, "", table, condition),
                rows -> {
                    rows.forEach(mapping::requireConvertedText);
                    batches.accept(rows);
                });
    }
}
