package io.ringshift.migrator;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * A column that can be a shard key.
 *
 * @param bytesSql its key bytes as the manual defines them, for a column named k
 */
record RandomShardKey(RandomColumn column, String bytesSql) {
    static final RandomShardKey INT = new RandomShardKey(new RandomColumn("INT", true, r -> "" + r.nextInt()), "k");

    static List<RandomShardKey> createAllKinds(Random random) {
        List<RandomShardKey> keys = new ArrayList<>();
        RandomColumn.createIntegerColumns(random).forEach(column -> keys.add(new RandomShardKey(column, "k + 0")));
        for (String type : List.of("BINARY(6)", "VARBINARY(6)", "BLOB")) {
            keys.add(new RandomShardKey(
                    new RandomColumn(type, !type.equals("BLOB"), r -> RandomColumn.generateBytes(r, 6)), "k"));
        }
        for (String collation : List.of("utf8mb4_bin", "utf8mb4_0900_bin", "utf8mb3_bin", "latin1_bin", "ascii_bin")) {
            String charset = collation.substring(0, collation.indexOf('_'));
            keys.add(new RandomShardKey(
                    new RandomColumn(
                            pickTextType(random, collation),
                            true,
                            r -> "CONVERT(" + RandomColumn.generateText(r, 6) + " USING " + charset + ")"),
                    "RTRIM(CONVERT(k USING utf8mb4))"));
        }
        for (String collation : List.of(
                "utf8mb4_0900_ai_ci",
                "utf8mb4_general_ci",
                "utf8mb4_0900_as_cs",
                "latin1_swedish_ci",
                "cp1251_general_ci")) {
            keys.add(new RandomShardKey(
                    new RandomColumn(
                            pickTextType(random, collation),
                            true,
                            r -> "'" + RandomColumn.pickRandom(r, "i", "I", " ", "@")
                                    + Integer.toString(r.nextInt(999), 36) + RandomColumn.pickRandom(r, "", "  ", "Z")
                                    + "'"),
                    "LOWER(RTRIM(CONVERT(k USING utf8mb4)))"));
        }
        return keys;
    }

    private static String pickTextType(Random random, String collation) {
        return RandomColumn.pickRandom(random, "CHAR", "VARCHAR") + "(8) COLLATE " + collation;
    }
}
