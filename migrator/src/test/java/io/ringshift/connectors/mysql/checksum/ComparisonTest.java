package io.ringshift.connectors.mysql.checksum;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.verify.Verifier;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Compares the table {@code original} with the table {@code copy}. */
class ComparisonTest {
    private final MysqlServer server = SharedServers.mysql(0);
    private final String database = SharedServers.uniqueName("compared");
    private AdminConnection owner;
    private AdminConnection copy;

    @BeforeEach
    void connect() {
        server.execute("", "CREATE DATABASE " + database);
        owner = openConnection();
        copy = openConnection();
    }

    private AdminConnection openConnection() {
        return AdminConnection.open(
                "s", MysqlUrl.parse(server.url(database)), new Credentials(server.user(), server.password()));
    }

    @AfterEach
    void close() {
        owner.close();
        copy.close();
    }

    private void createTables(String columns) {
        executeSql("CREATE TABLE original (id INT PRIMARY KEY, " + columns + ")", "CREATE TABLE copy LIKE original");
    }

    private void executeSql(String... sql) {
        Stream.of(sql).forEach(owner::update);
    }

    private List<String> findDifferences() {
        return findDifferences(work -> work.accept(owner), () -> {});
    }

    private List<String> findDifferences(
            Consumer<Consumer<AdminConnection>> ownerConnectionProvider, Runnable catchUp) {
        ChecksumComparator comparison = new ChecksumComparator(
                "t",
                DatabaseSchema.read(owner).getTable("original"),
                "TRUE",
                new ComparedTable("s0", "original", ownerConnectionProvider),
                new ComparedTable("s1", "copy", work -> work.accept(copy)),
                catchUp);
        return new Verifier<>(List.of(comparison), 1, 1)
                .verifyAllRows(rows -> {}).differences().stream()
                        .map(row -> row.key() + " " + row.kind())
                        .toList();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            a VARCHAR(9)                  | NULL                     | 'NULL'
            a VARCHAR(9)                  | NULL                     | ''
            a TEXT                        | NULL                     | ''
            a INT                         | NULL                     | 1
            a INT, b INT                  | NULL, 0                  | 0, NULL
            a INT, b INT                  | 1, 23                    | 12, 3
            a VARCHAR(9), b VARCHAR(9)    | 'x,0,1,y', ''            | 'x', 'y,0,0,'
            a VARCHAR(9)                  | 'a'                      | 'a '
            a VARCHAR(9)                  | 'e'                      | 'É'
            a CHAR(2) CHARSET latin1, b CHAR(2) CHARSET utf16 | x'81', '😀' | x'81', '😁'
            a VARBINARY(9)                | x'ff'                    | x'fe'
            a VARBINARY(9)                | x'61'                    | x'6100'
            a LONGBLOB                    | REPEAT('a', 3000000)     | CONCAT(REPEAT('a', 2999999), 'b')
            a FLOAT                       | 16777215                 | 16777214
            a DOUBLE                      | 0.3e0                    | 0.30000000000000004e0
            a DOUBLE                      | 3.1484652674247217e-251  | 3.148465267424722e-251
            a DOUBLE                      | 0e0                      | -0e0
            a DECIMAL(65, 30)             | 1                        | 1.000000000000000000000000000001
            a BIGINT UNSIGNED             | 18446744073709551615     | 18446744073709551614
            a BIT(64)                     | x'ffffffffffffffff'      | x'fffffffffffffffe'
            a ENUM('', 'x')               | 0                        | 1
            a SET('', 'x')                | 0                        | 1
            a TIME(6)                     | '00:00:00.000001'        | '-00:00:00.000001'
            a DATE                        | NULL                     | '0000-00-00'
            a YEAR                        | '0000'                   | 2000
            a JSON                        | NULL                     | 'null'
            a JSON                        | JSON_ARRAY(1.5)          | JSON_ARRAY(1.5e0)
            a JSON                        | JSON_OBJECT('d', JSON_ARRAY(DATE '2020-02-29')) | '{"d": ["2020-02-29"]}'
            a GEOMETRY                    | POINT(1, 2)              | ST_SRID(POINT(1, 2), 4326)
            """)
    void distinguishesValuesWithSimilarText(String columns, String one, String other) {
        createTables(columns);
        executeSql(
                "INSERT INTO original VALUES (1, %s), (2, %s)".formatted(one, other),
                "INSERT INTO copy VALUES (1, %s), (2, %s)".formatted(one, other));
        assertThat(findDifferences()).isEmpty();

        executeSql("REPLACE INTO copy VALUES (2, %s), (1, %s)".formatted(one, other));

        assertThat(findDifferences()).containsExactlyInAnyOrder("id=1 CHANGED", "id=2 CHANGED");
    }

    @Test
    void findsRowsBeforeBetweenAndAfterSourceRanges() {
        createTables("a INT");
        executeSql(
                buildSequenceInsert("original", 25_000, "2 * n, n"),
                "ANALYZE TABLE original",
                "INSERT INTO copy SELECT * FROM original");
        executeSql(
                "INSERT INTO copy VALUES (-1, 0), (20001, 0), (99999, 0)",
                "DELETE FROM copy WHERE id IN (2, 20000, 50000)");

        assertThat(findDifferences())
                .containsExactlyInAnyOrder(
                        "id=-1 EXTRA",
                        "id=20001 EXTRA",
                        "id=99999 EXTRA",
                        "id=2 MISSING",
                        "id=20000 MISSING",
                        "id=50000 MISSING");
    }

    @Test
    void continuouslyUpdatedRowIsNotReported() {
        createTables("a INT");
        executeSql("INSERT INTO original VALUES (1, 1)", "INSERT INTO copy VALUES (1, 0)");
        AtomicInteger writes = new AtomicInteger();

        List<String> found = findDifferences(work -> work.accept(owner), () -> {
            if (copy.queryLong("SELECT id FROM original FOR UPDATE SKIP LOCKED") == 1) {
                copy.update("UPDATE original SET a = a + 1");
                writes.incrementAndGet();
            }
            copy.update("REPLACE INTO copy SELECT * FROM original");
        });

        assertThat(found).isEmpty();
        assertThat(writes).hasPositiveValue();
    }

    @Test
    void releasesRowLockIfCatchUpWaitsForTheRowsWriter() {
        createTables("a INT");
        executeSql("INSERT INTO original VALUES (1, 1)", "INSERT INTO copy VALUES (1, 0)");
        copy.update("SET innodb_lock_wait_timeout = 20");
        AtomicInteger blockedWriteCount = new AtomicInteger();

        List<String> found = findDifferences(work -> work.accept(owner), () -> {
            if (copy.queryLong("SELECT COUNT(*) FROM original FOR UPDATE SKIP LOCKED") == 0
                    && blockedWriteCount.getAndIncrement() == 0) {
                copy.update("UPDATE original SET a = 2");
            }
        });

        assertThat(found).containsExactly("id=1 CHANGED");
        assertThat(owner.queryLong("SELECT a FROM original")).isEqualTo(2);
        assertThat(blockedWriteCount).as("comparisons under a lock").hasValueGreaterThan(1);
    }

    @Test
    void findsDifferenceInRangeThatGrowsAfterSplitting() {
        createTables("a INT");
        executeSql("INSERT INTO original VALUES (999999, 1)", "INSERT INTO copy VALUES (999999, 2)");
        AtomicInteger callCount = new AtomicInteger();

        List<String> found = findDifferences(
                work -> {
                    work.accept(owner);
                    if (callCount.incrementAndGet() == 1) {
                        executeSql(
                                buildSequenceInsert("original", 100_000, "n, n"),
                                buildSequenceInsert("copy", 100_000, "n, n"));
                    }
                },
                () -> {});

        assertThat(found).containsExactly("id=999999 CHANGED");
    }

    @Test
    void failsWhenRowCannotBeSelectedByItsOwnKey() {
        String members = IntStream.range(0, 64).mapToObj(i -> "'m" + i + "'").collect(Collectors.joining(","));
        executeSql(
                "CREATE TABLE original (id SET('m0'), n INT, PRIMARY KEY (id, n))",
                "CREATE TABLE copy (id SET(" + members + "), n INT, PRIMARY KEY (id, n))");
        // In comparisons, MySQL treats the 64th member's bit as a sign bit.
        executeSql("INSERT INTO copy VALUES ('m63', 1), ('m0,m63', 2)");

        assertThatThrownBy(this::findDifferences).hasMessageContaining("cannot be found by its own key");
    }

    private static String buildSequenceInsert(String table, int count, String values) {
        return "INSERT /*+ SET_VAR(cte_max_recursion_depth = 1M) */ INTO " + table
                + " WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < " + count
                + ") SELECT " + values + " FROM numbers";
    }
}
