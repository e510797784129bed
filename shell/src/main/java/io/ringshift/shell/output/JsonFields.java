package io.ringshift.shell.output;

import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A JSON object inside a result. Unlike a stored document it keeps its nulls, so that scripts see a fixed shape. */
public final class JsonFields {
    final Map<String, @Nullable Object> values = new LinkedHashMap<>();

    private JsonFields() {}

    public static JsonFields of(String name, @Nullable Object value) {
        return new JsonFields().and(name, value);
    }

    public JsonFields and(String name, @Nullable Object value) {
        values.put(name, value);
        return this;
    }
}
