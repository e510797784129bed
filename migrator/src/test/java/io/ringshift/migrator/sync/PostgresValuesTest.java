package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static io.ringshift.ring.RingshiftException.Kind.FAILED;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.connectors.mysql.pipeline.SinkTable;
import io.ringshift.connectors.mysql.pipeline.TableSink;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.mysql.RowKey;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowRejectedException;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncState;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;

/** Each value is either written to PostgreSQL unchanged or rejected. */
@EnabledIf("io.ringshift.sandbox.PostgresServer#isAvailable")
class PostgresValuesTest {
    /** The type in MySQL and in PostgreSQL, a value that fits, and values that do not. */
    private static final List<List<String>> NARROWING_CASES =
            """
    VARCHAR(20)     | varchar(3)    | 'é😀c'   | 'abcd' | 'abc ' | CONCAT('a', CHAR(0 USING utf8mb4))
    VARCHAR(20)     | char(3)       | 'abc'    | 'ab' | 'ab '
    VARCHAR(20)     | mood          | 'ok'     | 'OK'
    VARCHAR(40)     | uuid          | 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' | 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'
    BIGINT          | integer       | -2147483648 | 2147483648
    BIGINT UNSIGNED | bigint        | 9223372036854775807 | 9223372036854775808
    INT             | boolean       | 1        | 2 | -1
    INT             | int NOT NULL  | 5        | NULL
    INT             | int CHECK (v < 9) | 5    | 9
    INT             | numeric(2)    | -99      | 100
    BIT(8)          | bit(3)        | 7        | 8
    DECIMAL(9,3)    | numeric(4,2)  | 99.25    | 1.255 | 100
    DECIMAL(9,3)    | smallint      | 20       | 2.5
    DOUBLE          | real          | 0.5      | 0.1
    DATETIME(3)     | timestamp(1)  | '2020-01-01 00:00:00.4' | '2020-01-01 00:00:00.45' | '0000-00-00'
    DATETIME        | date          | '2020-02-29' | '2020-01-01 00:00:01' | '2020-02-00' | '0000-01-01'
    TIME(2)         | time          | '24:00:00' | '24:00:00.01' | '-01:00:00'
    TIME(2)         | interval(0)   | '-838:00:00' | '00:00:00.5'
    JSON            | jsonb         | JSON_ARRAY(CONCAT(CHAR(92 USING utf8mb4), 'u0000')) | JSON_ARRAY(CHAR(0 USING utf8mb4))
    """.lines().map(line -> List.of(line.split(" *\\| *"))).toList();

    private final SyncFixture fixture = new SyncFixture();

    @AfterEach
    void close() {
        fixture.close();
    }

    @Test
    void edgeCaseValuesAreCopiedExactlyOrStopJob() throws IOException {
        Db from = fixture.createEdgeCaseDatabase();
        PostgresFixture to = PostgresFixture.create();
        fixture.createJob(from.getUrl(), to.getTargetConfig(), "- source: hard_values");
        assertError(FAILED, fixture::catchUp).contains("The row k=1, n=1 does not fit", "d is date", "'0000-00-00'");
        to.executeSql("ALTER TABLE hard_values ALTER d TYPE text, ALTER dt TYPE text, ALTER ts TYPE text");
        fixture.catchUp();
        from.executeSql("CALL add_hard_values(18446744073709551615)");
        assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();

        String common = "SELECT k, n, big, medium, exact, d, dt, ts, made, hidden, twice, choice, ";
        assertThat(to.queryRows(common + """
                upper(encode(padded, 'hex')), upper(encode(raw, 'hex')), bits::text, y, western, chinese, "select"
                FROM hard_values"""))
                .hasSize(6)
                .isEqualTo(from.queryRows(
                        common.replace("exact, d, dt, ts", "CONCAT(exact), CONCAT(d), CONCAT(dt), CONCAT(ts)") + """
                HEX(padded), HEX(raw), LPAD(BIN(bits), 64, '0'), y + 0, CONVERT(western USING utf8mb4), chinese, `select`
                FROM hard_values"""));
        assertThat(to.queryRows(
                        "SELECT DISTINCT n, single::float8::text, dbl::text, t::text, doc::text FROM hard_values"))
                .containsExactly(
                        "1|16777215|0.30000000000000004|-00:00:00.000001|{\"day\": \"2020-02-29\", \"raw\": \"base64:type15:/wA=\", \"price\": 1.10}",
                        "2|1.2345677614212036|1.7976931348623157e+308|-838:59:59|null",
                        "3|null|null|null|null");
    }

    @Test
    void everyTypePreservesValuesAndKeysAndVerifyDetectsChanges() {
        // The type in MySQL, a value, the type in PostgreSQL, the value there, and the nearest other.
        List<List<String>> types =
                """
        TINYINT UNSIGNED | 255 | smallint | 255 | 254
        SMALLINT UNSIGNED | 65535 | integer | 65535 | 1
        INT(6) UNSIGNED ZEROFILL | 42 | bigint | 42 | 43
        BIGINT UNSIGNED | 18446744073709551615 | numeric(20,0) | 18446744073709551615 | 18446744073709551614
        DECIMAL(6,3) | -0.5 | numeric(6,3) | -0.500 | -0.501
        FLOAT | 0.1 | real | 0.1 | 0.10000001
        DOUBLE | 5e-324 | double precision | 5e-324 | 0
        BIT(3) | 2 | bit(3) | 010 | 011
        YEAR | '0000' | smallint | 0 | 2000
        TIME(2) | '100:00:00.25' | interval(2) | 100:00:00.25 | 100:00:00.26
        DATE | '0001-01-01' | date | 0001-01-01 | 0001-01-02
        DATETIME(6) | '1582-10-10' | timestamp(6) without time zone | 1582-10-10 00:00:00 | 1582-10-10 00:00:00.000001
        TIMESTAMP(1) | '2021-11-07 01:30:00.5' | timestamp(1) with time zone | 2021-11-07 01:30:00.5+00 | 2021-11-07 01:30:00.5+01
        VARCHAR(9) CHARSET latin1 | 'É' | text | É | é
        ENUM('b','a') | 'a' | text | a | b
        SET('x','y') | 'y,x' | text | x,y | x
        BINARY(2) | x'5c' | bytea | \\x5c00 | \\x5c
        POINT | POINT(1, 2) | bytea | \\x000000000101000000000000000000f03f0000000000000040 | \\x00
        JSON | '{"b": 1e20, "a": [1.5]}' | jsonb | {"a": [1.5], "b": 100000000000000000000} | {"a": ["1.5"], "b": 1e20}
        """.lines().map(line -> List.of(line.split(" \\| "))).toList();
        int keyTypeCount = types.size() - 2;
        Db from = fixture.createDatabase("from");
        List<String> setUp = new ArrayList<>();
        List<String> inserts = new ArrayList<>(List.of("SET time_zone = '+00:00'"));
        for (int i = 0; i < types.size(); i++) {
            setUp.add("CREATE TABLE t" + i + " (n INT, v " + types.get(i).get(0) + ", PRIMARY KEY (n"
                    + (i < keyTypeCount ? ", v))" : "))"));
            inserts.add("INSERT INTO t" + i + " VALUES (#, " + types.get(i).get(1) + ")");
        }
        from.executeSql(setUp.toArray(String[]::new));
        from.executeSql(inserts.stream().map(sql -> sql.replace("#", "1")).toArray(String[]::new));
        PostgresFixture to = PostgresFixture.create();
        to.executeSql(
                "ALTER DATABASE " + to.name() + " SET TimeZone = 'Asia/Tokyo'",
                "ALTER DATABASE " + to.name() + " SET extra_float_digits = 0");
        fixture.createJob(from.getUrl(), to.getTargetConfig(), "- source: '*'");
        fixture.catchUp();
        for (String n : List.of("2", "3")) {
            from.executeSql(inserts.stream().map(sql -> sql.replace("#", n)).toArray(String[]::new));
        }
        from.executeSql(IntStream.range(0, types.size())
                .mapToObj(i -> "DELETE FROM t" + i + " WHERE n = 1")
                .toArray(String[]::new));
        assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();

        List<String> corruptionStatements = new ArrayList<>();
        List<String> expectedDifferences = new ArrayList<>();
        for (int i = 0; i < types.size(); i++) {
            List<String> type = types.get(i);
            assertThat(to.queryRows("SELECT n, format_type(atttypid, atttypmod), v::text FROM t" + i
                            + " JOIN pg_attribute ON attrelid = t" + i + ".tableoid AND attname = 'v'"))
                    .containsExactly("2|" + type.get(2) + "|" + type.get(3), "3|" + type.get(2) + "|" + type.get(3));
            corruptionStatements.add("UPDATE t" + i + " SET v = '" + type.get(4) + "' WHERE n = 2");
            expectedDifferences.addAll(
                    i < keyTypeCount
                            ? List.of("t" + i + " MISSING", "t" + i + " EXTRA")
                            : List.of("t" + i + " CHANGED"));
        }
        to.executeSql(corruptionStatements.toArray(String[]::new));
        assertThat(fixture.createSyncService().verify("job").differences())
                .extracting(row -> row.table() + " " + row.kind())
                .containsExactlyInAnyOrderElementsOf(expectedDifferences);
    }

    @Test
    void arbitraryTextAndBytesArePreservedByCopyAndUpsert() {
        Db from = fixture.createDatabase("from", "CREATE TABLE t (k VARBINARY(40) PRIMARY KEY, v TEXT)");
        List<String> pieces =
                List.of("\\", "\t", "\n", "\r", "\\.", "\\N", "NULL", "\"", "'", "{", "}", ",", " ", "?", "😀");
        Random random = new Random(5);
        Runnable fill = () -> from.executeSql(IntStream.range(0, 300)
                .mapToObj(i -> random.ints(random.nextInt(5), 0, pieces.size())
                        .mapToObj(pieces::get)
                        .collect(Collectors.joining()))
                .map(text -> HexFormat.of().formatHex(text.getBytes(UTF_8)))
                .map(hex -> "(x'" + hex + HexFormat.of().toHexDigits((byte) random.nextInt()) + "', x'" + hex + "')")
                .collect(Collectors.joining(", ", "REPLACE INTO t VALUES ", "")));
        PostgresFixture to = PostgresFixture.create();
        fixture.createJob(from.getUrl(), to.getTargetConfig(), "- source: t");
        for (int round = 0; round < 2; round++) {
            fill.run();
            fixture.catchUp();
            assertThat(to.queryRows("SELECT upper(encode(k, 'hex')), v FROM t"))
                    .hasSizeGreaterThan(250)
                    .isEqualTo(from.queryRows("SELECT HEX(k), v FROM t"));
        }
    }

    @Test
    void rejectsValueThatExistingColumnWouldAlter() {
        List<String> sources = new ArrayList<>(List.of("SET sql_mode = ''"));
        List<String> targets = new ArrayList<>(List.of("CREATE TYPE mood AS ENUM ('ok')"));
        for (int i = 0; i < NARROWING_CASES.size(); i++) {
            List<String> pair = NARROWING_CASES.get(i);
            sources.add("CREATE TABLE t" + i + " (id INT PRIMARY KEY, v " + pair.get(0) + ")");
            targets.add("CREATE TABLE t" + i + " (id int PRIMARY KEY, v " + pair.get(1) + ")");
            for (int id = 2; id < pair.size(); id++) {
                sources.add("INSERT INTO t" + i + " VALUES (" + id + ", " + pair.get(id) + ")");
            }
        }
        Db from = fixture.createDatabase("from", sources.toArray(String[]::new));
        PostgresFixture to = PostgresFixture.create(targets.toArray(String[]::new));
        fixture.createJob(from.getUrl(), to.getTargetConfig(), "- source: '*'");
        SyncState state = new SyncJobStore(fixture.store).read("job");
        try (SyncEndpoints endpoints = fixture.openEndpoints(state)) {
            TableSink target = (TableSink) endpoints.target();
            target.fencePreviousRunners();
            List<TargetTablePlan> tablePlans =
                    TargetTablePlan.of(state.getSpec().tables(), endpoints.source());
            assertThat(tablePlans).hasSameSizeAs(NARROWING_CASES);
            for (TargetTablePlan tablePlan : tablePlans) {
                SinkTable table = target.open(tablePlan, true);
                List<Row> rows = endpoints.rows().readFirstRows(table.getMapping(), 9);
                assertThat(rows).hasSizeGreaterThan(1);
                for (Row invalidRow : rows.subList(1, rows.size())) {
                    List<Row> both = List.of(rows.get(0), invalidRow);
                    for (Runnable write : List.<Runnable>of(
                            () -> table.insertRows(both), () -> table.applyChanges(Set.of(), both, Set.of()))) {
                        assertThatThrownBy(
                                        write::run,
                                        "%s %s",
                                        tablePlan.name(),
                                        table.getMapping().formatRow(invalidRow))
                                .isInstanceOfSatisfying(
                                        RowRejectedException.class,
                                        e -> assertThat(e.isDuplicate()).isFalse());
                    }
                }
                assertThat(table.isEmpty()).isTrue();
                table.insertRows(rows.subList(0, 1));
                List<RowKey> keys =
                        rows.stream().map(table.getMapping()::extractKey).toList();
                assertThat(table.readRows(keys))
                        .as(tablePlan.name())
                        .singleElement()
                        .matches(copy -> table.getMapping().areRowsEqual(copy, rows.get(0)));
            }
        }
    }
}
