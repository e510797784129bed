package io.ringshift.migrator.preflight;

import io.ringshift.ring.RingshiftException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Preflight checks for columns whose values a rebalance could not look up, stream or recompute. */
class PreflightColumnsTest {
    private static PreflightFixture createFixture(String... schema) {
        PreflightFixture fixture = new PreflightFixture(schema);
        fixture.shardBy("k", "t");
        fixture.addShard("s1");
        return fixture;
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            DATE AS (ts)                                | +09:00 | true
            CHAR(9) AS (DATE_FORMAT(ts, '%H\\\\''h'))   | +09:00 | true
            CHAR(9) AS (DATE_FORMAT(ts, '%H\\\\''h'))   | +00:00 | false
            DATE AS (ts)                                | +00:00 | false
            INT AS (IF(ts IS NULL, 0, 1.5))             | +09:00 | false
            TIMESTAMP AS (ts + INTERVAL 1 DAY)          | +09:00 | false
            """)
    void rejectsStoredColumnComputedInAnotherTimeZone(String column, String zone, boolean isRejected) {
        try (PreflightFixture fixture = createFixture(
                "SET time_zone = '" + zone + "'",
                "CREATE TABLE t (k INT PRIMARY KEY, ts TIMESTAMP NULL, g " + column + " STORED)",
                "INSERT IGNORE INTO t (k, ts) VALUES (1, NULL), (2, '2020-01-02 03:00:00')")) {
            if (isRejected) {
                fixture.assertPreflightRejected().contains("column g of t", "time zone", "k=2");
            } else {
                fixture.runPreflight();
            }
        }
    }

    @Test
    void rejectsMinimalRowImageWithoutCascadeShardKey() {
        try (PreflightFixture fixture = createFixture(
                "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL)",
                "CREATE TABLE c (k INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)")) {
            fixture.shardBy("k", "c");
            fixture.runPreflight();
            fixture.server.execute("", "SET GLOBAL binlog_row_image = MINIMAL");
            try {
                fixture.assertPreflightRejected()
                        .contains("MINIMAL", "a change to t", "cascades")
                        .doesNotContain("a change to c");
            } finally {
                fixture.server.execute("", "SET GLOBAL binlog_row_image = DEFAULT");
            }
        }
    }

    @Test
    void rejectsForeignKeyThatSetsShardKeyToNull() {
        try (PreflightFixture fixture = createFixture(
                "CREATE TABLE t (k INT PRIMARY KEY)",
                "CREATE TABLE c (id INT AUTO_INCREMENT PRIMARY KEY, k INT, FOREIGN KEY (k) REFERENCES t (k) ON DELETE SET NULL)")) {
            fixture.shardBy("k", "c");

            fixture.assertPreflightRejected().contains("set the shard key k to NULL");
        }
    }

    @Test
    void rejectsSetKeyComparedAsDouble() {
        String members =
                IntStream.range(0, 54).mapToObj(i -> "'it''s " + i + "'").collect(Collectors.joining(","));
        try (PreflightFixture fixture =
                new PreflightFixture("CREATE TABLE t (k INT, s SET(" + members + "), PRIMARY KEY (k, s))")) {
            PreflightFixture.assertError(RingshiftException.Kind.REFUSED, () -> fixture.shardBy("k", "t"))
                    .contains("SET of over 53 members");
        }
    }
}
