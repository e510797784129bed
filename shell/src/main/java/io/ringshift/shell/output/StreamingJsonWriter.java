package io.ringshift.shell.output;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import java.io.IOException;
import java.io.Writer;
import java.util.Collection;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Writes one single-line JSON object incrementally. An error field can be appended at any point, and the document stays
 * well-formed.
 */
final class StreamingJsonWriter {
    // Escaping all but ASCII keeps C1 controls and direction overrides away from a terminal.
    private static final JsonFactory FACTORY = JsonFactory.builder()
            .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
            .disable(StreamWriteFeature.AUTO_CLOSE_TARGET)
            .disable(StreamWriteFeature.FLUSH_PASSED_TO_STREAM)
            .build();

    private final JsonGenerator json;

    StreamingJsonWriter(Writer writer) throws IOException {
        json = FACTORY.createGenerator(writer);
        json.writeStartObject();
    }

    void writeField(String name, @Nullable Object value) throws IOException {
        endArray();
        json.writeFieldName(name);
        writeValue(value);
    }

    void beginArray(String name) throws IOException {
        endArray();
        json.writeArrayFieldStart(name);
    }

    void writeValue(@Nullable Object value) throws IOException {
        if (value instanceof JsonFields fields) {
            json.writeStartObject();
            for (Map.Entry<String, @Nullable Object> field : fields.values.entrySet()) {
                writeField(field.getKey(), field.getValue());
            }
            json.writeEndObject();
        } else if (value instanceof Collection<?> items) {
            json.writeStartArray();
            for (Object item : items) {
                writeValue(item);
            }
            json.writeEndArray();
        } else {
            json.writeObject(value instanceof Enum<?> constant ? TextFormatter.formatEnum(constant) : value);
        }
    }

    private void endArray() throws IOException {
        if (json.getOutputContext().inArray()) {
            json.writeEndArray();
        }
    }

    void endDocument() throws IOException {
        endArray();
        json.writeEndObject();
        json.writeRaw('\n');
        json.close();
    }
}
