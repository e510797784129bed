package io.ringshift.ring;

import java.util.zip.CRC32;

/** The function from key bytes to slots. Stored rows depend on it, so it never changes. */
public final class SlotHash {
    public static final int COUNT = 16_384;

    private static final long MULTIPLIER = 2_654_435_761L;
    private static final long TOKEN_MASK = 0xFFFF_FFFFL;
    private static final int TOKEN_BITS_PER_SLOT = 18;

    private SlotHash() {}

    public static int of(byte[] keyBytes) {
        return (int) (computeToken(keyBytes) >>> TOKEN_BITS_PER_SLOT);
    }

    static long computeToken(byte[] keyBytes) {
        CRC32 crc = new CRC32();
        crc.update(keyBytes);
        return (crc.getValue() * MULTIPLIER) & TOKEN_MASK;
    }

    /** The same function in MySQL. The product stays below 2^64, so it cannot overflow there. */
    static String buildSql(String keyBytes) {
        return "(((CRC32(" + keyBytes + ") * " + MULTIPLIER + ") & " + TOKEN_MASK + ") >> " + TOKEN_BITS_PER_SLOT + ")";
    }
}
