package io.ringshift.ring;

import com.fasterxml.jackson.jr.ob.JSON;
import com.google.common.collect.ImmutableMap;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A JSON object of a stored format. Formats name their fields through this class, not by reflection, so that renaming
 * something in Java cannot change what is stored.
 */
public final class VersionedJson {
    private final Map<String, Object> fields = new LinkedHashMap<>();

    /** An empty document that states its format's version. */
    public static VersionedJson ofFormat(int version) {
        return new VersionedJson().put("format", version);
    }

    /**
     * Reads a document made by {@link #ofFormat}.
     *
     * @param subject the subject of an error message, such as "The topology"
     * @param maxVersion the newest version that {@code reader} understands
     */
    public static <T> T read(String subject, String json, int maxVersion, Function<VersionedJson, T> reader) {
        try {
            VersionedJson document = wrap(JSON.std.anyFrom(json));
            long version = document.getLong("format");
            if (version > maxVersion) {
                throw RingshiftException.refused(
                        ErrorCode.UNSUPPORTED_FORMAT_VERSION,
                        subject + " has format " + version + ", and this release reads up to " + maxVersion
                                + ". Upgrade ringshift.");
            }
            return reader.apply(document);
        } catch (IOException | IllegalArgumentException e) {
            String cause = String.valueOf(e.getMessage()).lines().findFirst().orElse("");
            throw RingshiftException.failed(ErrorCode.CORRUPT_METADATA, subject + " cannot be read: " + cause, e);
        }
    }

    private static VersionedJson wrap(@Nullable Object value) {
        if (!(value instanceof Map<?, ?> map)) {
            throw new IllegalArgumentException("a JSON object was expected");
        }
        VersionedJson document = new VersionedJson();
        map.forEach((name, field) -> document.put(String.valueOf(name), field));
        return document;
    }

    /** Sets a field to a string, number, boolean, document, or collection of those. Null leaves it out. */
    public VersionedJson put(String name, @Nullable Object value) {
        if (value != null) {
            fields.put(name, toJsonValue(value));
        }
        return this;
    }

    /** Sets a field to the document that {@code writer} makes of {@code value}. Null leaves it out. */
    public <T> VersionedJson putObject(String name, @Nullable T value, Function<T, VersionedJson> writer) {
        return put(name, value == null ? null : writer.apply(value));
    }

    /** Sets a field to the list of documents that {@code writer} makes of {@code items}. */
    public <T> VersionedJson putList(String name, Collection<T> items, Function<T, VersionedJson> writer) {
        return put(name, items.stream().map(writer).toList());
    }

    public VersionedJson putUnlessEmpty(String name, Collection<?> items) {
        return put(name, items.isEmpty() ? null : items);
    }

    /** Stores {@code entries} as a list of objects, each with the fields {@code keyName} and {@code valueName}. */
    public VersionedJson putEntries(String name, String keyName, String valueName, Map<String, ?> entries) {
        List<VersionedJson> items = new ArrayList<>();
        entries.forEach(
                (key, value) -> items.add(new VersionedJson().put(keyName, key).put(valueName, value)));
        return put(name, items);
    }

    /** Reads what {@link #putEntries} has stored. */
    public <T> Map<String, T> getEntries(String name, String keyName, Function<VersionedJson, T> valueReader) {
        return ImmutableMap.copyOf(getList(name, item -> Map.entry(item.getString(keyName), valueReader.apply(item))));
    }

    private static Object toJsonValue(Object value) {
        if (value instanceof Collection<?> items) {
            return items.stream()
                    .map(item -> item == null ? "" : toJsonValue(item))
                    .toList();
        }
        return value instanceof VersionedJson document ? document.fields : value;
    }

    public boolean has(String name) {
        return fields.containsKey(name);
    }

    public String getString(String name) {
        return getField(name, String.class);
    }

    public @Nullable String getOptionalString(String name) {
        return has(name) ? getString(name) : null;
    }

    public long getLong(String name) {
        return getField(name, Number.class).longValue();
    }

    public boolean getBoolean(String name) {
        return getField(name, Boolean.class);
    }

    public VersionedJson getObject(String name) {
        return wrap(getField(name, Map.class));
    }

    public <T> @Nullable T getOptionalObject(String name, Function<VersionedJson, T> reader) {
        return has(name) ? reader.apply(wrap(fields.get(name))) : null;
    }

    public List<String> getStringList(String name) {
        List<?> items = getField(name, List.class);
        return items.stream().map(String::valueOf).toList();
    }

    public <T> List<T> getList(String name, Function<VersionedJson, T> reader) {
        List<?> items = getField(name, List.class);
        return items.stream().map(item -> reader.apply(wrap(item))).toList();
    }

    public <T> List<T> getOptionalList(String name, Function<VersionedJson, T> reader) {
        return has(name) ? getList(name, reader) : List.of();
    }

    private <T> T getField(String name, Class<T> type) {
        Object value = fields.get(name);
        if (!type.isInstance(value)) {
            throw new IllegalArgumentException("the field '" + name + "' is missing or of the wrong type");
        }
        return type.cast(value);
    }

    public String toJson() {
        return write(JSON.std);
    }

    public String toPrettyJson() {
        return write(JSON.std.with(JSON.Feature.PRETTY_PRINT_OUTPUT));
    }

    private String write(JSON json) {
        try {
            return json.asString(fields);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
