package io.ringshift.ring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class KeyTypeTest {
    /** Stored rows depend on these numbers. */
    @ParameterizedTest
    @CsvSource(quoteCharacter = '"', textBlock = """
            INTEGER,     42,                   14337
            INTEGER,     +0042,                14337
            INTEGER,     -7,                   10323
            INTEGER,     18446744073709551615, 6896
            BINARY,      x'00ff10',            11377
            BINARY,      0x00FF10,             11377
            TEXT,        alice@example.com,    1602
            TEXT,        "alice@example.com ", 1602
            FOLDED_TEXT, "Alice@Example.com ", 1602
            """)
    void knownKeysKeepTheirSlots(KeyType type, String key, int slot) {
        assertThat(type.slotOf(key)).isEqualTo(slot);
    }

    @Property(tries = 200, seed = "1")
    void numericKeyHasSameSlotAsItsDecimalString(@ForAll long key) {
        assertThat(KeyType.slotOf(key))
                .isEqualTo(KeyType.INTEGER.slotOf(Long.toString(key)))
                .isBetween(0, SlotHash.COUNT - 1);
    }

    @ParameterizedTest
    @CsvSource({"INTEGER, 1.5", "INTEGER, 1e3", "INTEGER, ''", "INTEGER, ٤٢", "FOLDED_TEXT, é", "FOLDED_TEXT, a\tb"})
    void aValueWithoutASlotIsAUsageError(KeyType type, String key) {
        assertThat(catchThrowableOfType(RingshiftException.class, () -> type.slotOf(key))
                        .kind())
                .isEqualTo(RingshiftException.Kind.USAGE);
    }
}
