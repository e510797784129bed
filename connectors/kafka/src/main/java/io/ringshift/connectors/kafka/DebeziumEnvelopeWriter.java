package io.ringshift.connectors.kafka;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonFactoryBuilder;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.SerializableString;
import com.fasterxml.jackson.core.io.JsonStringEncoder;
import com.fasterxml.jackson.core.io.SerializedString;
import com.fasterxml.jackson.core.util.ByteArrayBuilder;
import com.fasterxml.jackson.jr.ob.JSON;
import io.ringshift.connectors.mysql.pipeline.ChangeEvent;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.replication.Row;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.DateTimeException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/** Writes a mapping's keys and values as Debezium's JSON converter does without schemas. For one thread at a time. */
final class DebeziumEnvelopeWriter {
    private static final JsonFactory JSON = new JsonFactoryBuilder()
            .rootValueSeparator((SerializableString) null)
            .build();
    private static final SerializedString BEFORE = new SerializedString("{\"before\":");
    private static final SerializedString AFTER = new SerializedString(",\"after\":");

    private final TableMapping mapping;
    private final String prefix;
    private final List<Field> keyFields;
    private final List<Field> fields;
    private final ByteArrayBuilder bytes = new ByteArrayBuilder();
    private final JsonGenerator json;
    private final Map<String, String> databases = new HashMap<>();
    private final long batchTimeMillis = System.currentTimeMillis();

    /** The records of one binlog event, or of one chunk, share their JSON suffix. */
    private @Nullable SuffixKey lastSuffixKey;

    private SerializedString cachedSuffix = AFTER;

    private record Field(SerializedString name, int position, DebeziumValueEncoder encoding) {}

    private record SuffixKey(
            KafkaChangeRecord.Op op,
            SourceTableInput input,
            @Nullable ChangeEvent change) {
        boolean matches(KafkaChangeRecord.Op nextOp, SourceTableInput nextInput, @Nullable ChangeEvent next) {
            return op == nextOp
                    && input.id().equals(nextInput.id())
                    && ((change == null || next == null)
                            ? (change == null && next == null)
                            : change.endPosition().equals(next.endPosition()));
        }
    }

    private interface WriteAction {
        void run() throws IOException;
    }

    /** Records get the construction time as their {@code ts_ms}, so an instance is used for one batch only. */
    DebeziumEnvelopeWriter(TableMapping mapping, String prefix) {
        this.mapping = mapping;
        this.prefix = prefix;
        BiFunction<Column, DebeziumValueEncoder, Field> createField = (column, encoding) ->
                new Field(new SerializedString(column.name()), mapping.indexOfColumn(column.name()), encoding);
        List<Column> keyColumns = mapping.getKeySqlBuilder().getColumns();
        this.keyFields = keyColumns.stream()
                .map(column -> createField.apply(column, DebeziumValueEncoder.createForRecordKey(column)))
                .toList();
        this.fields = mapping.getColumns().stream()
                .map(column -> createField.apply(column, DebeziumValueEncoder.of(column, keyColumns.contains(column))))
                .toList();
        try {
            this.json = JSON.createGenerator(bytes);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    byte[] encodeKey(Row row) {
        try {
            return captureBytes(() -> write(row, keyFields));
        } catch (DateTimeException e) {
            throw RingshiftException.failed(
                    ErrorCode.ROW_REJECTED,
                    "The row "
                            + mapping.formatKey(mapping.extractKey(row)) + " of "
                            + mapping.getName()
                            + " has an invalid date in its key, so its Kafka record key would not be unique."
                            + " CAST that column to text in the select.");
        }
    }

    /** A row as {@code after} has it. */
    byte[] encodeRow(Row row) {
        return captureBytes(() -> write(row, fields));
    }

    /** {@code server} names the one whose binlog has the event. Its {@link #encodeKey} must be written first. */
    byte[] encodeValue(KafkaChangeRecord event, @Nullable String server) {
        SerializedString suffix = getSuffix(event.op(), event.input(), event.change(), server);
        return captureBytes(() -> {
            json.writeRaw(BEFORE);
            write(event.before(), fields);
            json.writeRaw(AFTER);
            write(event.after(), fields);
            json.writeRaw(suffix);
        });
    }

    /** The delete of a row of which only the key is known. */
    byte[] encodeDeletion(byte[] key) {
        SerializedString suffix =
                getSuffix(KafkaChangeRecord.Op.DELETE, mapping.getInputs().get(0), null, null);
        return captureBytes(() -> {
            json.writeRaw(BEFORE);
            json.flush();
            bytes.write(key);
            json.writeRaw(AFTER);
            json.writeNull();
            json.writeRaw(suffix);
        });
    }

    private void write(@Nullable Row row, List<Field> selectedFields) throws IOException {
        if (row == null) {
            json.writeNull();
            return;
        }
        json.writeStartObject();
        for (Field field : selectedFields) {
            json.writeFieldName(field.name());
            byte[] value = row.getValue(field.position());
            if (value == null) {
                json.writeNull();
            } else {
                field.encoding().write(json, value);
            }
        }
        json.writeEndObject();
    }

    private SerializedString getSuffix(
            KafkaChangeRecord.Op op, SourceTableInput input, @Nullable ChangeEvent change, @Nullable String server) {
        if (lastSuffixKey == null || !lastSuffixKey.matches(op, input, change)) {
            lastSuffixKey = new SuffixKey(op, input, change);
            cachedSuffix = new SerializedString(",\"source\":{\"connector\":\"mysql\",\"name\":" + quoteJson(prefix)
                    + ","
                    + formatTimestamps(change == null ? batchTimeMillis : change.epochSecond() * 1000)
                    + ",\"snapshot\":\"" + (change == null) + "\",\"db\":" + quoteJson(getDatabaseName(input))
                    + ",\"table\":" + quoteJson(input.logicalTable().name())
                    + ",\"server\":" + (server == null ? "null" : quoteJson(server))
                    + ",\"file\":"
                    + quoteJson(change == null ? "" : change.endPosition().file())
                    + ",\"pos\":" + (change == null ? 0 : change.endPosition().offset())
                    + "},\"transaction\":null,\"op\":\"" + op.code + "\"," + formatTimestamps(batchTimeMillis) + "}");
        }
        return cachedSuffix;
    }

    private String getDatabaseName(SourceTableInput input) {
        return databases.computeIfAbsent(
                input.getReferenceTable().server().url(),
                url -> MysqlUrl.parse(url).database());
    }

    private static String formatTimestamps(long millis) {
        return "\"ts_ms\":" + millis + ",\"ts_us\":" + millis * 1000 + ",\"ts_ns\":" + millis * 1_000_000;
    }

    private static String quoteJson(String text) {
        return "\"" + new String(JsonStringEncoder.getInstance().quoteAsString(text)) + "\"";
    }

    private byte[] captureBytes(WriteAction action) {
        try {
            action.run();
            json.flush();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        byte[] result = bytes.toByteArray();
        bytes.reset();
        return result;
    }

    /**
     * Returns the raw bytes of a record's {@code after} field: null for a deletion, and all of {@code value} if it is
     * not an envelope.
     */
    static byte @Nullable [] extractAfter(byte @Nullable [] value) {
        if (value == null) {
            return null;
        }
        try (JsonParser parser = JSON.createParser(value)) {
            parser.nextToken();
            for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
                JsonToken token = parser.nextToken();
                int start = (int) parser.currentTokenLocation().getByteOffset();
                parser.skipChildren();
                if (name.equals("after")) {
                    return token == JsonToken.VALUE_NULL
                            ? null
                            : Arrays.copyOfRange(
                                    value, start, (int) parser.currentLocation().getByteOffset());
                }
            }
            return value;
        } catch (IOException e) {
            return value;
        }
    }
}
