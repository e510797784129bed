package io.ringshift.query.sql;

import org.jspecify.annotations.Nullable;

/**
 * The value given for one {@code ?}. It can be bound any number of times.
 *
 * @param value what the server will see: a {@link Number}, {@link String} or {@code byte[]}, or else a {@link Marker};
 *     in an index lookup, also the key that a server has computed for a text
 * @param argument what the backend binds: a Java value, or an object of the backend's own that a front end has created
 */
public record BindValue(Object value, @Nullable Object argument) {
    public static final BindValue NULL = new BindValue(Marker.NULL, null);

    public enum Marker {
        NULL,
        /** Something that the driver does not evaluate. */
        OPAQUE
    }

    public static BindValue ofObject(Object value) {
        return new BindValue(value, value);
    }

    public static BindValue of(long number) {
        return ofObject(number);
    }
}
