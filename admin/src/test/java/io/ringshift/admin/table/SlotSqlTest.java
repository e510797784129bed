package io.ringshift.admin.table;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.SingleShardFixture;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.SlotSet;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.api.Test;

/** Java and MySQL must give every key the same slot. */
class SlotSqlTest {
    private static final String ASCII = "AaIiZz09 @._-'\"\\%~[{";

    @Property(tries = 3, seed = "1")
    void integerKeysHashEquallyInJavaAndSql(@ForAll @Size(200) List<Long> values) {
        assertSlotsMatch("BIGINT", values.stream().map(String::valueOf));
        assertSlotsMatch("BIGINT UNSIGNED", values.stream().map(Long::toUnsignedString));
        assertSlotsMatch("BIGINT(20) ZEROFILL", values.stream().map(Long::toUnsignedString));
        assertSlotsMatch("TINYINT(3) ZEROFILL", values.stream().map(value -> String.valueOf(value & 255)));
    }

    @Property(tries = 3, seed = "2")
    void binaryKeysHashEquallyInJavaAndSql(@ForAll @Size(200) List<Long> values) {
        assertSlotsMatch(
                "VARBINARY(8)",
                values.stream()
                        .map(value -> SqlQuoting.toHexLiteral(
                                BigInteger.valueOf(value).toByteArray())));
        assertSlotsMatch(
                "BINARY(8)",
                values.stream()
                        .map(value -> SqlQuoting.toHexLiteral(
                                Arrays.copyOf(BigInteger.valueOf(value).toByteArray(), 8))));
    }

    @Property(tries = 2, seed = "3")
    void textKeysHashEquallyInJavaAndSql(@ForAll long seed) {
        assertSlotsMatch("VARCHAR(12) COLLATE utf8mb4_bin", generateStrings(seed, ASCII + "é中😀\t\0"));
        assertSlotsMatch("VARCHAR(12) COLLATE utf8mb4_0900_bin", generateStrings(seed, ASCII + "é中😀\t"));
        assertSlotsMatch("CHAR(12) COLLATE utf8mb3_bin", generateStrings(seed, ASCII + "é中"));
        assertSlotsMatch("VARCHAR(12) COLLATE latin1_bin", generateStrings(seed, ASCII + "éÿ€\u00a0"));
        for (String collation : List.of(
                "utf8mb4_0900_ai_ci",
                "utf8mb4_0900_as_cs",
                "utf8mb4_turkish_ci",
                "latin1_swedish_ci",
                "cp1251_general_ci")) {
            assertSlotsMatch("VARCHAR(12) COLLATE " + collation, generateStrings(seed, ASCII));
        }
    }

    private static Stream<String> generateStrings(long seed, String alphabet) {
        Random random = new Random(seed);
        int[] codePoints = alphabet.codePoints().toArray();
        return Stream.generate(() -> random.ints(random.nextInt(9), 0, codePoints.length)
                                .mapToObj(i -> Character.toString(codePoints[i]))
                                .collect(Collectors.joining())
                        + " ".repeat(random.nextInt(3)))
                .limit(200);
    }

    private static void assertSlotsMatch(String columnType, Stream<String> keyValues) {
        List<String> keys = keyValues.toList();
        try (SingleShardFixture fixture = SingleShardFixture.createWithHomeShard()) {
            fixture.executeSql("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k " + columnType + ")");
            KeyType type = fixture.tables
                    .add("t", "k", false, List.of())
                    .getTable("t")
                    .requireShardKey()
                    .type();
            fixture.executeSql(keys.stream()
                    .map(key -> columnType.contains("CHAR") ? SqlQuoting.toStringLiteral(key) : key)
                    .collect(Collectors.joining("),(", "INSERT INTO t (k) VALUES (", ")")));

            assertThat(fixture.queryColumn(fixture.home, "SELECT " + type.buildSlotSql("k") + " FROM t ORDER BY id"))
                    .as(columnType)
                    .isEqualTo(keys.stream()
                            .map(key -> String.valueOf(type.slotOf(key)))
                            .toList());
            assertThat(fixture.queryColumn(
                            fixture.home,
                            "SELECT a.k FROM t a JOIN t b ON a.k = b.k WHERE " + type.buildSlotSql("a.k") + " <> "
                                    + type.buildSlotSql("b.k") + " OR " + type.buildSlotlessSql("a.k")))
                    .as(columnType)
                    .isEmpty();
        }
    }

    @Test
    void slotSetSqlSelectsSameSlots() {
        Random random = new Random(4);
        try (SingleShardFixture fixture = new SingleShardFixture()) {
            fixture.executeSql(
                    "CREATE TABLE s (slot BIGINT UNSIGNED PRIMARY KEY)",
                    SlotSet.ALL.stream()
                            .mapToObj(String::valueOf)
                            .collect(Collectors.joining("),(", "INSERT INTO s VALUES (", ")")));
            for (SlotSet set : List.of(
                    SlotSet.NONE,
                    SlotSet.ALL,
                    SlotSet.of(0),
                    SlotSet.of(16_383),
                    SlotSet.parse("1-2,4,9-900"),
                    SlotSet.of(random.ints(9000, 0, SlotHash.COUNT).toArray()))) {
                assertThat(fixture.queryColumn(
                                fixture.home,
                                "SELECT slot FROM s WHERE " + set.buildContainsSql("slot") + " ORDER BY slot"))
                        .isEqualTo(set.stream().mapToObj(String::valueOf).toList());
            }
        }
    }
}
