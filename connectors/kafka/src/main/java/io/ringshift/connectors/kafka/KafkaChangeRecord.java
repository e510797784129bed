package io.ringshift.connectors.kafka;

import io.ringshift.connectors.mysql.pipeline.ChangeEvent;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The content of one Kafka record for one key.
 *
 * @param change the binlog change; null for a row read from the table
 */
record KafkaChangeRecord(
        Op op,
        RowKey key,
        SourceTableInput input,
        @Nullable Row before,
        @Nullable Row after,
        @Nullable ChangeEvent change) {
    enum Op {
        READ("r"),
        CREATE("c"),
        UPDATE("u"),
        DELETE("d");

        final String code;

        Op(String code) {
            this.code = code;
        }
    }

    static KafkaChangeRecord read(TableMapping mapping, SourceTableInput input, Row row) {
        return new KafkaChangeRecord(Op.READ, mapping.extractKey(row), input, null, row, null);
    }

    /** A change of the key is a delete and a create. */
    static List<KafkaChangeRecord> of(ChangeEvent change) {
        Row before = change.before();
        Row after = change.after();
        RowKey from = change.extractKey(before);
        RowKey to = change.extractKey(after);
        if (to != null && to.equals(from)) {
            return List.of(new KafkaChangeRecord(Op.UPDATE, to, change.input(), before, after, change));
        }
        KafkaChangeRecord delete =
                from == null ? null : new KafkaChangeRecord(Op.DELETE, from, change.input(), before, null, change);
        KafkaChangeRecord create =
                to == null ? null : new KafkaChangeRecord(Op.CREATE, to, change.input(), null, after, change);
        return delete != null && create != null
                ? List.of(delete, create)
                : List.of(Objects.requireNonNullElse(delete, create));
    }

    /** Its newest version. */
    Row getLatestRow() {
        return Objects.requireNonNullElse(after, before);
    }
}
