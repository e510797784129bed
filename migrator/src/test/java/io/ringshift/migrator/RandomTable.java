package io.ringshift.migrator;

import io.ringshift.ring.SlotSet;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A table with the row number n, the shard key k and the columns c0, c1 and so on. */
record RandomTable(String name, KeyLayout keyLayout, RandomShardKey key, List<RandomColumn> columns) {
    /** How its rows are identified. All but the first make the first three columns part of that. */
    enum KeyLayout {
        PLAIN("PRIMARY KEY (k, n)", ""),
        IN_ANOTHER_ORDER("PRIMARY KEY (c2, c0 DESC, c1, k, n)", ""),
        NO_PRIMARY_KEY("UNIQUE KEY (c1 DESC, c2, c0, k, n)", ""),
        WITHOUT_THE_SHARD_KEY("PRIMARY KEY (c0, c1, c2, n)", ""),
        PARTITIONED("PRIMARY KEY (c0, c2, c1, k, n)", " PARTITION BY KEY (n) PARTITIONS 2"),
        PREFIX("words VARCHAR(99) NOT NULL DEFAULT (SHA2(RAND(), 256)), PRIMARY KEY (words(1), c0, c1, c2, k, n)", ""),
        INVISIBLE_ID(
                "id BIGINT UNSIGNED AUTO_INCREMENT /*!80023 INVISIBLE */ PRIMARY KEY, UNIQUE KEY (c0, c1, c2, k, n)",
                "");

        private final String keys;
        private final String options;

        KeyLayout(String keys, String options) {
            this.keys = keys;
            this.options = options;
        }
    }

    /** Columns that a copy could take for generated, overlook, or let the target fill in. */
    private static final String SPECIAL_COLUMNS_SQL = "made DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6),"
            + " touched TIMESTAMP(6) NULL ON UPDATE CURRENT_TIMESTAMP(6), hidden DOUBLE DEFAULT (RAND()) /*!80023 INVISIBLE */,"
            + " shown INT AS (n + 1) VIRTUAL, kept INT AS (n * 2) STORED, KEY (shown), ";

    String buildCreateSql() {
        return IntStream.range(0, columns.size())
                .mapToObj(i -> "c" + i + " " + columns.get(i).type() + (isNullable() ? " NULL, " : " NOT NULL, "))
                .collect(Collectors.joining(
                        "",
                        "CREATE TABLE " + name + " (n INT NOT NULL, k "
                                + key.column().type() + " NOT NULL, " + (isNullable() ? SPECIAL_COLUMNS_SQL : ""),
                        keyLayout.keys + ") STATS_AUTO_RECALC = 0" + keyLayout.options));
    }

    private boolean isNullable() {
        return keyLayout == KeyLayout.PLAIN;
    }

    String[] getPerShardUniqueKeys() {
        return keyLayout == KeyLayout.WITHOUT_THE_SHARD_KEY ? new String[] {"PRIMARY"} : new String[0];
    }

    String buildInsertSql(Random random, int from, int to) {
        String names = IntStream.range(0, columns.size()).mapToObj(i -> "c" + i).collect(Collectors.joining(", "));
        return IntStream.range(from, to)
                .mapToObj(n -> columns.stream()
                        .map(column -> generateValue(random, column))
                        .collect(Collectors.joining(
                                ", ", "(" + n + ", " + key.column().value().apply(random) + ", ", ")")))
                .collect(Collectors.joining(", ", "INSERT IGNORE INTO " + name + " (n, k, " + names + ") VALUES ", ""));
    }

    /** Sets one column of some rows. */
    String buildUpdateSql(Random random) {
        int column = random.nextInt(columns.size());
        return "UPDATE IGNORE " + name + " SET c" + column + " = " + generateValue(random, columns.get(column))
                + " WHERE n % 17 = " + random.nextInt(17);
    }

    String buildDeleteSql(Random random) {
        return "DELETE FROM " + name + " WHERE n % 11 = " + random.nextInt(11);
    }

    private String generateValue(Random random, RandomColumn column) {
        return isNullable() && random.nextInt(10) == 0 ? "NULL" : column.value().apply(random);
    }

    String buildSlotCondition(SlotSet slots) {
        return slots.buildContainsSql("((CRC32(" + key.bytesSql() + ") * 2654435761 % 4294967296) DIV 262144)");
    }
}
