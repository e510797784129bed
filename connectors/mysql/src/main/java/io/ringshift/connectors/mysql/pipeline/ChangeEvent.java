package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import org.jspecify.annotations.Nullable;

/**
 * One transformed row change. An image is null if the row does not exist or the filter excludes it.
 *
 * @param deleted whether the source deleted the row
 * @param endPosition the end position of its binlog event
 */
public record ChangeEvent(
        TableMapping mapping,
        SourceTableInput input,
        @Nullable Row before,
        @Nullable Row after,
        boolean deleted,
        BinlogPosition endPosition,
        long epochSecond) {
    /** Returns the key of one of its images, or null if {@code image} is null. */
    public @Nullable RowKey extractKey(@Nullable Row image) {
        return image == null ? null : mapping.extractKey(image);
    }
}
