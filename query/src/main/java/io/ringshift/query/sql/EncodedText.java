package io.ringshift.query.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Utf8;
import org.jspecify.annotations.Nullable;

/**
 * As the {@link BindValue#argument} of a parameter, text whose bytes a conversion to UTF-8 and on to the connection's
 * character set would change. A server gets the bytes, labelled with {@code charset}.
 *
 * @param text what the bytes denote; null if they are ill-formed or denote no Unicode text
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record EncodedText(
        String charset, byte[] bytes, @Nullable String text) {
    public boolean isUtf8() {
        return charset.startsWith("utf8");
    }

    /** An expression over bytes may read them as UTF-8, so the value is opaque if they would then be other text. */
    public BindValue toBindValue() {
        boolean isAmbiguous = !isUtf8() && Utf8.isWellFormed(bytes) && !new String(bytes, UTF_8).equals(text);
        return new BindValue(isAmbiguous ? BindValue.Marker.OPAQUE : bytes, this);
    }
}
