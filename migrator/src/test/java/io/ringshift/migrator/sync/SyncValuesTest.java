package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import io.ringshift.migrator.sync.SyncFixture.Db;
import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The snapshot and the binlog produce the same values, which equal MySQL's own results for the transform query. */
class SyncValuesTest {
    private static final List<String> EXPRESSIONS = List.of(
            "a / b",
            "a DIV b",
            "a % 7 + d",
            "ROUND(d * 1.075, 2)",
            "d / 3",
            "f * 2",
            "POW(a % 9, 2)",
            "CAST(d AS NUMERIC(20, 1))",
            "CAST(a AS VARCHAR(20))",
            "a & 12",
            "CONCAT(s, ' ', l)",
            "CONCAT_WS('-', s, a, e)",
            "UPPER(l)",
            "s = 'STRASSE'",
            "s < 'b'",
            "l LIKE 'e%'",
            "SUBSTRING_INDEX(s, ' ', -1)",
            "LPAD(s, 6, '*')",
            "CHAR_LENGTH(s)",
            "SHA2(s, 256)",
            "NULLIF(s, '')",
            "COALESCE(l, 'none')",
            "IF(e = 'two', a, b)",
            "e + 0",
            "CASE WHEN a > b THEN 'more' WHEN a IS NULL THEN NULL ELSE 'less' END",
            "t + INTERVAL 1 MONTH",
            "DATE_FORMAT(t, '%x-%v %H')",
            "DATEDIFF(t, '2020-02-29')",
            "EXTRACT(YEAR FROM t)",
            "LAST_DAY(t)",
            "TIME(t)",
            "CONVERT_TZ(t, '+00:00', '+05:30')",
            "j ->> '$.name'",
            "j -> '$.list[1]'",
            "JSON_TYPE(j -> '$.price')",
            "JSON_OBJECT('d', d, 's', s)",
            "TRIM(LEADING 'a' FROM s)");

    private final SyncFixture fixture = new SyncFixture();

    @AfterEach
    void close() {
        fixture.close();
    }

    private static String buildRandomRow(int id, Random random) {
        Function<List<String>, String> pickValue =
                values -> random.nextInt(8) == 0 ? "NULL" : values.get(random.nextInt(values.size()));
        return Stream.of(
                        List.of("0", "-7", "2147483647", "" + random.nextInt()),
                        List.of("0", "3", "-2"),
                        List.of("0.005", "-12.345", "99999.999"),
                        List.of("0.1", "16777215", "-1e-20"),
                        List.of("''", "'straße'", "'Á b c '", "'a😀'"),
                        List.of("'é'", "'Eÿ€'"),
                        List.of("'one'", "'two'"),
                        List.of("'2020-01-31 23:59:59.999'", "'2021-01-03'", "'1000-01-01'"),
                        List.of(
                                "JSON_OBJECT('name', 'x\"é', 'list', JSON_ARRAY(1, 70000, 1e300, TRUE, NULL), 'price', 1.10)",
                                "JSON_OBJECT('list', JSON_ARRAY(REPEAT('y', 70000), -5), 'price', TIME '-01:02:03.5')",
                                "'[]'"))
                .map(pickValue)
                .collect(Collectors.joining(", ", "(" + id + ", ", ")"));
    }

    @Test
    void expressionResultsMatchMysql() {
        Db from = fixture.createDatabase(
                "from",
                "CREATE TABLE t (id INT PRIMARY KEY, a INT, b TINYINT, d DECIMAL(8, 3), f FLOAT, s VARCHAR(20) COLLATE utf8mb4_0900_ai_ci, l CHAR(5) CHARSET latin1, e ENUM('one', 'two'), t DATETIME(3), j JSON)");
        Db to = fixture.createDatabase("to");
        Random random = new Random(11);
        IntFunction<String> insert = first -> "INSERT INTO t VALUES "
                + IntStream.range(first, first + 80)
                        .mapToObj(id -> buildRandomRow(id, random))
                        .collect(Collectors.joining(", "));
        from.executeSql(insert.apply(0));
        String select = IntStream.range(0, EXPRESSIONS.size())
                .mapToObj(i -> EXPRESSIONS.get(i) + " AS c" + i)
                .collect(Collectors.joining(", ", "SELECT id, ", " FROM source WHERE NOT s <=> 'á B C '"));
        fixture.createJob(from.getUrl(), to.getUrl(), "- source: t\n  select: >\n    " + select);
        fixture.catchUp();
        from.executeSql(insert.apply(100), "UPDATE t SET s = IF(s = '', 'Á b c ', '') WHERE id % 3 = 0");
        fixture.catchUp();
        String referenceQuery = select.replace("FROM source", "FROM t")
                .replace("NUMERIC", "DECIMAL")
                .replace("AS VARCHAR", "AS CHAR");
        assertThat(to.queryRows("TABLE t")).hasSizeBetween(80, 159).isEqualTo(from.queryRows(referenceQuery));
        assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
    }

    @Test
    void edgeCaseValuesAreCopiedExactly() throws IOException {
        Db from = fixture.createEdgeCaseDatabase();
        Db to = fixture.createDatabase("to");
        String projectedColumns =
                "k, n, padded, raw, big, medium, bits, exact, single, dbl, y, t, d, dt, ts, western, chinese, `select`, choice, made, hidden, twice";
        fixture.createJob(
                from.getUrl(),
                to.getUrl(),
                "- source: hard_values\n- source: hard_values\n  target: projected\n  select: SELECT "
                        + projectedColumns + " FROM source");
        fixture.catchUp();
        from.executeSql("CALL add_hard_values(18446744073709551615)");
        assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
        String exact = Splitter.on(", ")
                .splitToStream(projectedColumns)
                .map(column -> "HEX(CAST(" + column + " AS BINARY))")
                .collect(Collectors.joining(", ", "SELECT single * 1e0, choice + 0, ", ""));
        assertThat(to.queryRows(exact + " FROM projected"))
                .hasSize(6)
                .isEqualTo(from.queryRows(exact + " FROM hard_values"));
        String all = exact
                + ", doc, JSON_TYPE(doc -> '$.price'), JSON_TYPE(doc -> '$.day'), JSON_TYPE(doc -> '$.raw') FROM hard_values";
        assertThat(to.queryRows(all)).isEqualTo(from.queryRows(all));
    }
}
