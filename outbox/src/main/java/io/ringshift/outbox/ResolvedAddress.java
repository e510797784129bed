package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

/**
 * A shard key resolved to its key bytes and slot. Not for applications, which use {@link Address}.
 *
 * @param bytes the key bytes, one per character
 * @param slot {@link OutboxTables#HOME_SLOT} for unsharded tables
 */
public record ResolvedAddress(String bytes, int slot) {
    static final ResolvedAddress HOME = new ResolvedAddress("", OutboxTables.HOME_SLOT);

    static ResolvedAddress of(byte[] keyBytes, int slot) {
        return new ResolvedAddress(new String(keyBytes, ISO_8859_1), slot);
    }

    byte[] toKeyBytes() {
        return bytes.getBytes(ISO_8859_1);
    }
}
