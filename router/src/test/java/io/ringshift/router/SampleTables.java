package io.ringshift.router;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Sharded tables with a column of each type. No two values of a column differ only in case, so each group has one text.
 * A join with {@code one_row}, which only home has, makes the driver gather the rows.
 */
final class SampleTables {
    private static final String COLUMNS = "id INT, user_id BIGINT NOT NULL, i INT, u BIGINT UNSIGNED, n DECIMAL(8, 3),"
            + " f DOUBLE, fl FLOAT, fx DOUBLE(8, 2), s VARCHAR(20), c CHAR(4), l VARCHAR(10) CHARACTER SET latin1, tx TEXT,"
            + " b VARBINARY(16), bt BIT(9), flag TINYINT(1), z INT(4) ZEROFILL, e ENUM('z', 'a', 'mm'), st SET('y', 'b', 'k'),"
            + " d DATE NOT NULL, dt DATETIME(3), ts TIMESTAMP NULL, t TIME(1), y YEAR, j JSON, wkt VARCHAR(60),"
            + " PRIMARY KEY (user_id, id)";
    private static final String VALUES = "#, USER, NULLIF(# * 7 % 10 - 3, 5), IF(# = 3, 18446744073709551615, # % 6),"
            + " NULLIF(# * 37 % 11, 4) * 1.375 - 4, # * 5 % 9 / 8e0 - 0.25, # % 5 + 0.1, # % 7 * 1.25 + 0.01,"
            + " ELT(1 + # % 8, 'apple', 'Bob,x', 'çé ü', '12', '', '😀 z', ' 3.5'), ELT(1 + # % 3, 'ab', 'Q'),"
            + " ELT(1 + # % 4, 'Åre', 'zug', 'Öl'), REPEAT(ELT(1 + # % 3, 'p\\\\', 'q\"'), # % 5), UNHEX(LEFT(CONCAT('0a', SHA2(# % 5, 256)), # % 5 * 2)),"
            + " # * 67 % 5 * 100, # % 2, # % 4 * 9, 1 + # % 3, # * 3 % 8,"
            + " ELT(1 + # % 6, '2020-02-29', '1999-12-31', '2020-07-04', '9999-12-30', '1000-01-02', '2021-01-03'),"
            + " '2019-12-30 22:10:05.5' + INTERVAL # % 7 * 40000001 SECOND, FROM_UNIXTIME(NULLIF(# % 5, 0) * 400000007),"
            + " SEC_TO_TIME(# % 6 * 70001.5 - 90000), 1990 + # % 4 * 9, JSON_OBJECT('a', # % 4, 'b', JSON_ARRAY(# % 3, 'é')),"
            + " CONCAT('(0 0,', 2 + # % 3, ' 0,3 ', 1 + # % 2, ',0 0)')";
    static final int ROW_COUNT = 20;

    private SampleTables() {}

    /** Creates {@code samples}, and {@code legacy} with values that a non-strict mode has let in. */
    static void create(DifferentialFixture twins) throws SQLException {
        twins.addShardedTable("samples", COLUMNS);
        twins.addShardedTable("legacy", COLUMNS);
        try (Connection cluster = twins.connectDriver("?commit=best-effort");
                Connection single = twins.connectReference()) {
            for (Connection connection : new Connection[] {cluster, single}) {
                DifferentialFixture.executeSql(
                        connection,
                        "CREATE TABLE one_row (one INT)",
                        "INSERT INTO one_row VALUES (1)",
                        "SET sql_mode = ''",
                        buildInsert("samples"),
                        buildInsert("legacy"),
                        "UPDATE legacy SET d = 0, e = 'invalid', y = 0 WHERE id % 4 = 0",
                        "UPDATE legacy SET dt = 0, ts = 0 WHERE id % 5 = 0");
            }
        }
    }

    private static String buildInsert(String table) {
        return IntStream.rangeClosed(1, ROW_COUNT)
                .mapToObj(id -> VALUES.replace("#", String.valueOf(id)).replace("USER", String.valueOf(id % 7)))
                .collect(Collectors.joining("), (", "INSERT INTO " + table + " VALUES (", ")"));
    }
}
