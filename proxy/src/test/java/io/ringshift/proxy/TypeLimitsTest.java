package io.ringshift.proxy;

import static io.ringshift.proxy.PacketComparison.createAllBytes;
import static io.ringshift.proxy.PacketComparison.encodeUtf8;
import static io.ringshift.proxy.PacketComparison.quote;
import static io.ringshift.proxy.PacketComparison.toByteString;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.common.base.Splitter;
import io.ringshift.proxy.PacketComparison.Parameter;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.FieldTypes;
import io.ringshift.router.WriteComparison;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Writes and reads every type at its limits through a proxy, and compares the packets and stored rows with one server's. */
class TypeLimitsTest {
    private static final int ROW_COUNT = 6;
    private static final int UNSIGNED = FieldTypes.UNSIGNED_PARAMETER;
    private static final String MAX_DECIMAL = "9".repeat(35) + "." + "9".repeat(30);

    private static final List<Column> COLUMNS = """
            TINYINT | -128 | 127 | 0
            TINYINT UNSIGNED | 255 | 0 | 128
            TINYINT(1) | 1 | -128 | 0
            SMALLINT | -32768 | 32767
            SMALLINT UNSIGNED | 65535 | 32768
            MEDIUMINT | -8388608 | 8388607
            MEDIUMINT UNSIGNED | 16777215 | 8388608
            INT | -2147483648 | 2147483647
            INT UNSIGNED | 4294967295 | 2147483648
            INT(7) ZEROFILL | 0 | 42 | 4294967295
            BIGINT | -9223372036854775808 | 9223372036854775807
            BIGINT UNSIGNED | 18446744073709551615 | 9223372036854775808 | 0
            DECIMAL(65, 30) | MAX_DECIMAL | -MAX_DECIMAL | -0.000000000000000000000000000001
            DECIMAL(6, 2) ZEROFILL | 1.5 | 9999.99
            FLOAT | 3.402823466e38 | -1.175494351e-38 | 16777215 | 1.2345678 | 1.4e-45
            FLOAT(7, 3) | 1234.567 | -0.001
            DOUBLE | 1.7976931348623157e308 | 4.9e-324 | 0.30000000000000004e0 | -2.2250738585072014e-308 | -0e0
            DOUBLE(12, 2) ZEROFILL | 0.1 | 9999999999.99
            BIT(1) | 1 | 0
            BIT(64) | x'ffffffffffffffff' | x'8000000000000001' | 0
            YEAR | 0 | 1901 | 2155
            DATE | '0000-00-00' | '9999-12-31' | '0001-01-01' | '2020-02-00' | '1582-10-10'
            DATETIME | '0000-00-00 00:00:00' | '9999-12-31 23:59:59' | '2020-01-01 00:00:00' | '0000-00-00 00:00:01'
            DATETIME(6) | 0 | '9999-12-31 23:59:59.999999' | '1000-01-01 00:00:00.000001'
            TIMESTAMP(3) NULL | 0 | FROM_UNIXTIME(1) | FROM_UNIXTIME(2147483647.999)
            TIME | '-838:59:59' | '838:59:59' | '00:00:00' | '24:00:00' | '-00:00:01'
            TIME(6) | '-00:00:00.000001' | '-838:59:58.999999' | '23:59:59.5'
            ENUM('2', '1', '', 'é') | '2' | '' | 'é' | 'no member'
            SET('b', 'a', 'é') | 'a,b,é' | '' | 'é'
            CHAR(3) | '' | 'a  ' | '😀😀😀'
            VARCHAR(300) | '' | 'NULL' | '\\0\\\\''"?' | REPEAT('é', 300)
            MEDIUMTEXT | REPEAT('😀', 17000) | ' '
            BINARY(4) | x'ab' | '' | x'fbfcfdfe'
            VARBINARY(300) | ALL_BYTES | '' | x'fb'
            BLOB | ALL_BYTES | _binary ALL_BYTES | REPEAT(x'fe', 65535)
            JSON | 'null' | '{"é": [18446744073709551615, -9223372036854775808, 1e308, "😀\\\\u0000"]}' | '""'
            GEOMETRY | POINT(1e308, -0e0) | ST_GeomFromText('LINESTRING(1 2, 3 4)', 4326) | ST_GeomFromText('GEOMETRYCOLLECTION()')
            """.lines().map(Column::parse).toList();

    /** Runs on one shard, merged across shards, and gathered on the home shard. {@code $} is the select list. */
    private static final List<String> QUERY_TEMPLATES = List.of(
            "SELECT $ FROM @ WHERE user_id = 1",
            "SELECT $ FROM @ WHERE user_id < 9 ORDER BY user_id",
            "SELECT $ FROM @ WHERE user_id < 9 AND user_id + 0 < (SELECT 9 + COUNT(*) FROM accounts) ORDER BY user_id");

    private static final Parameter NULL_PARAMETER = new Parameter(FieldTypes.NULL, "");
    private static final Parameter ILL_FORMED_TEXT = Parameter.ofBytes(FieldTypes.VAR_STRING, createAllBytes(0));
    private static final List<Parameter> PARAMETERS = List.of(
            ILL_FORMED_TEXT,
            Parameter.ofFixedLength(FieldTypes.TINY, -128, 1),
            Parameter.ofFixedLength(FieldTypes.TINY | UNSIGNED, 255, 1),
            Parameter.ofFixedLength(FieldTypes.SHORT, -32768, 2),
            Parameter.ofFixedLength(FieldTypes.SHORT | UNSIGNED, 65535, 2),
            Parameter.ofFixedLength(FieldTypes.LONG, Integer.MIN_VALUE, 4),
            Parameter.ofFixedLength(FieldTypes.LONG | UNSIGNED, -1, 4),
            Parameter.ofInteger(Long.MIN_VALUE),
            Parameter.ofInteger(Long.MAX_VALUE),
            Parameter.ofFixedLength(FieldTypes.LONGLONG | UNSIGNED, -1, 8),
            Parameter.ofFixedLength(FieldTypes.LONGLONG | UNSIGNED, 7, 8),
            createFloat(Float.MAX_VALUE),
            createFloat(0.1f),
            createDouble(Double.MAX_VALUE),
            createDouble(Double.MIN_VALUE),
            createDouble(0.1 + 0.2),
            createDouble(-0.0),
            Parameter.ofBytes(FieldTypes.NEWDECIMAL, "-" + MAX_DECIMAL),
            Parameter.ofBytes(FieldTypes.NEWDECIMAL, "1.50"),
            Parameter.ofBytes(FieldTypes.NEWDECIMAL, "7"),
            createTemporal(FieldTypes.DATE, "0f270c1f"),
            createTemporal(FieldTypes.DATE, ""),
            createTemporal(FieldTypes.DATETIME, "e407021d"),
            createTemporal(FieldTypes.DATETIME, "0f270c1f173b3b3f420f00"),
            createTemporal(FieldTypes.DATETIME, ""),
            createTemporal(FieldTypes.TIMESTAMP, "e407021d010203"),
            createTemporal(FieldTypes.TIME, "0122000000163b3b"),
            createTemporal(FieldTypes.TIME, "010000000000000001000000"),
            createTemporal(FieldTypes.TIME, ""),
            Parameter.ofBytes(FieldTypes.VAR_STRING, ""),
            Parameter.ofBytes(FieldTypes.VAR_STRING, encodeUtf8("12 😀'\\\0?")),
            Parameter.ofBytes(FieldTypes.BLOB, createAllBytes(0)),
            Parameter.ofBytes(FieldTypes.BLOB, "12"),
            NULL_PARAMETER,
            new Parameter(FieldTypes.LONGLONG, ""));

    private static ProxyFixture fixture;

    /** A column's type, and the SQL of its first values. The other rows have NULL. */
    private record Column(String type, List<String> values) {
        static Column parse(String line) {
            List<String> fields = Splitter.on(" | ").splitToList(line.replace("MAX_DECIMAL", MAX_DECIMAL));
            return new Column(fields.get(0), fields.subList(1, fields.size()));
        }

        String getName() {
            return "c_" + type.replaceAll("\\W+", "_");
        }

        String getValue(int rowIndex) {
            return rowIndex < values.size()
                    ? encodeUtf8(values.get(rowIndex)).replace("ALL_BYTES", quote(createAllBytes(rowIndex)))
                    : "NULL";
        }
    }

    private static Parameter createFloat(float value) {
        return Parameter.ofFixedLength(FieldTypes.FLOAT, Float.floatToIntBits(value), Float.BYTES);
    }

    private static Parameter createDouble(double value) {
        return Parameter.ofFixedLength(FieldTypes.DOUBLE, Double.doubleToLongBits(value), Double.BYTES);
    }

    private static Parameter createTemporal(int type, String hexFields) {
        return Parameter.ofBytes(type, toByteString(HexFormat.of().parseHex(hexFields)));
    }

    @BeforeAll
    static void startProxy() {
        fixture = new ProxyFixture();
    }

    @AfterAll
    static void stopProxy() {
        fixture.close();
    }

    private static PacketComparison openComparison() throws IOException {
        PacketComparison comparison = new PacketComparison(fixture);
        comparison.run("SET sql_mode = ''");
        return comparison;
    }

    /** Reads the servers directly. Adding zero shows all digits of a {@code FLOAT}. */
    private static void assertSameStoredRows(String table, List<String> columns) throws SQLException {
        try (WriteComparison comparison = new WriteComparison(fixture.cluster, "")) {
            comparison.assertSameRows(
                    table,
                    columns.stream()
                            .map(column -> "CAST(" + column + (column.matches("c_FLOAT.*|single") ? " + 0e0" : "")
                                    + " AS BINARY)")
                            .collect(Collectors.joining(", ")),
                    "the writes");
        }
    }

    private static String fillTemplate(String template, String selectList, String table) {
        return template.replace("@", table).replace("$", selectList);
    }

    @Test
    void literalsOfEveryTypeMatchOneServer() throws Exception {
        fixture.cluster.addShardedTable(
                "limits",
                COLUMNS.stream()
                        .map(column -> column.getName() + " " + column.type())
                        .collect(Collectors.joining(", ", "user_id BIGINT PRIMARY KEY, ", "")));
        List<String> names = COLUMNS.stream().map(Column::getName).toList();
        try (PacketComparison comparison = openComparison()) {
            String insert = "INSERT INTO limits VALUES ";
            comparison.run(insert + buildRows(1));
            comparison.comparePrepared(insert + buildRows(101));
            for (int userId = 1; userId <= ROW_COUNT; userId++) {
                comparison.run(insert + buildRow(200 + userId, userId - 1));
                comparison.compareQuery("SELECT * FROM limits WHERE user_id = " + userId);
            }
            for (String name : names) {
                for (String template : QUERY_TEMPLATES.subList(1, 3)) {
                    comparison.compareQuery(fillTemplate(template, name, "limits"));
                }
                comparison.compareQuery("SELECT user_id FROM limits ORDER BY " + name + " DESC, user_id");
                if (!name.equals("c_GEOMETRY")) {
                    comparison.compareQuery("SELECT MIN($), MAX($), COUNT(DISTINCT $) FROM limits".replace("$", name));
                }
            }
            // Geometry can be neither gathered nor a sort key, in either protocol.
            comparison.assertRejected(4, "GEOMETRY");
            comparison.run("UPDATE limits SET user_id = user_id + 1000 WHERE user_id > 100");
            assertSameStoredRows("limits", names);
            comparison.run("INSERT INTO limits (user_id, c_TINYINT) VALUES (500, 128)", "SHOW WARNINGS");
        }
    }

    private static String buildRows(int firstUserId) {
        return IntStream.range(0, ROW_COUNT)
                .mapToObj(index -> buildRow(firstUserId + index, index))
                .collect(Collectors.joining(", "));
    }

    private static String buildRow(int userId, int rowIndex) {
        return COLUMNS.stream()
                .map(column -> column.getValue(rowIndex))
                .collect(Collectors.joining(", ", "(" + userId + ", ", ")"));
    }

    @Test
    void parametersOfEveryTypeAreStoredAsOnOneServer() throws Exception {
        List<Column> columns = List.of(
                        "VARCHAR(300)",
                        "VARCHAR(300) CHARACTER SET latin1",
                        "VARBINARY(300)",
                        "TEXT",
                        "BIGINT",
                        "BIGINT UNSIGNED",
                        "DECIMAL(65, 30)",
                        "FLOAT",
                        "DOUBLE",
                        "BIT(64)",
                        "YEAR",
                        "DATE",
                        "DATETIME(6)",
                        "TIME(6)")
                .stream()
                .map(Column::parse)
                .toList();
        fixture.cluster.addShardedTable(
                "received",
                columns.stream()
                        .map(column -> column.getName() + " " + column.type())
                        .collect(Collectors.joining(", ", "user_id BIGINT PRIMARY KEY, ", "")));
        String row = "(?" + ", ?".repeat(columns.size()) + ")";
        try (PacketComparison comparison = openComparison()) {
            long userId = 0;
            for (Parameter parameter : PARAMETERS) {
                for (int rowCount : new int[] {1, 3}) {
                    List<Parameter> parameters = new ArrayList<>();
                    for (int i = 0; i < rowCount; i++) {
                        parameters.add(Parameter.ofInteger(++userId));
                        for (Column column : columns) {
                            parameters.add(
                                    isComparable(parameter, column.type(), rowCount > 1) ? parameter : NULL_PARAMETER);
                        }
                    }
                    comparison.comparePrepared(
                            "INSERT INTO received VALUES " + String.join(", ", Collections.nCopies(rowCount, row)),
                            parameters.toArray(Parameter[]::new));
                }
                comparison.compareText("SELECT * FROM received WHERE user_id > " + (userId - 4) + " ORDER BY user_id");
            }
            assertSameStoredRows(
                    "received", columns.stream().map(Column::getName).toList());
        }
    }

    /** Excludes the documented differences. The parameters of a write that {@code spansShards} are sent as literals. */
    private static boolean isComparable(Parameter parameter, String columnType, boolean spansShards) {
        if (parameter.equals(ILL_FORMED_TEXT)) {
            // One server rejects it for a text column, where the proxy sends a binary string.
            return columnType.startsWith("VARBINARY");
        } else if (parameter.type() == FieldTypes.TIME && columnType.matches("YEAR|DATE.*")) {
            // It gets the current date, which may change between the two executions.
            return false;
        } else if (!spansShards) {
            return true;
        }
        return switch (parameter.type()) {
            // A server drops the fraction of a parameter, and reads a zero literal as the year 2000.
            case FieldTypes.DATE, FieldTypes.DATETIME, FieldTypes.TIME -> !columnType.matches("VAR.*|TEXT|YEAR");
            // A server reads the largest parameter as -1.
            case FieldTypes.LONGLONG | UNSIGNED -> !columnType.startsWith("TIME");
            // Even without a strict mode, a server rejects a parameter whose characters the column lacks.
            case FieldTypes.VAR_STRING -> !columnType.endsWith("latin1");
            default -> true;
        };
    }

    @Test
    void parametersInSelectListMatchOneServer() throws IOException {
        try (PacketComparison comparison = openComparison()) {
            for (Parameter parameter : PARAMETERS) {
                // A text parameter that is ill-formed is a binary string.
                String selectList = parameter.equals(ILL_FORMED_TEXT) ? "CAST(? AS BINARY)" : "?";
                for (String template : QUERY_TEMPLATES.subList(0, 2)) {
                    comparison.comparePrepared(fillTemplate(template, selectList, "users"), parameter);
                }
            }
            // In a gathered query, the column of a parameter has the length and flags of a literal.
            comparison.setColumnMask(
                    column -> new ColumnPacket(column.names(), column.collationId(), 0, column.type(), 0, 0));
            for (Parameter parameter : PARAMETERS) {
                comparison.comparePrepared(
                        fillTemplate(QUERY_TEMPLATES.get(2), "CAST(? AS BINARY)", "users"), parameter);
            }
        }
    }

    @Test
    void parametersInLimitAndOrderByMatchOneServer() throws IOException {
        List<Parameter> counts = List.of(
                Parameter.ofInteger(2),
                Parameter.ofInteger(0),
                Parameter.ofFixedLength(FieldTypes.TINY, 3, 1),
                Parameter.ofFixedLength(FieldTypes.LONGLONG | UNSIGNED, -1, 8),
                Parameter.ofBytes(FieldTypes.VAR_STRING, "2"),
                Parameter.ofBytes(FieldTypes.NEWDECIMAL, "2"),
                createDouble(2),
                NULL_PARAMETER);
        try (PacketComparison comparison = openComparison()) {
            for (String filter : List.of("user_id = 2", "id < 9", "id < (SELECT COUNT(*) FROM accounts)")) {
                String query = "SELECT id, amount FROM orders WHERE " + filter + " ORDER BY ";
                for (Parameter count : counts) {
                    comparison.comparePrepared(query + "id LIMIT ?", count);
                    comparison.comparePrepared(query + "id LIMIT 3 OFFSET ?", count);
                    // MySQL 8.0.33 does not finish its reply to such a statement.
                    if (!comparison.getServerVersion().startsWith("8.0.")) {
                        comparison.comparePrepared(query + "?, id", count);
                    }
                }
                // MySQL 9 has the same error, with a message in other letter case.
                if (comparison.getServerVersion().startsWith("8.4.")) {
                    comparison.comparePrepared(query + "id LIMIT ?", Parameter.ofInteger(-1));
                }
                comparison.comparePrepared(
                        query + "id % ? DESC, id LIMIT ?, ?", counts.get(3), counts.get(0), counts.get(3));
            }
        }
    }

    /** Sessions share the statements that a connection has prepared on its shard. */
    @Test
    void earlierParametersDoNotChangeTheTypesOfLaterOnes() throws IOException {
        try (PacketComparison comparison = openComparison()) {
            String query = "SELECT user_id + ?, user_id + 9007199254740991 = ? FROM users WHERE user_id = 1";
            for (String number : List.of("1e0", "9007199254740993", "1.5", "2")) {
                Parameter parameter = Parameter.ofBytes(FieldTypes.VAR_STRING, number);
                comparison.comparePrepared(query, parameter, parameter);
            }
            comparison.comparePrepared(query, createDouble(1), createDouble(1));
            comparison.comparePrepared(query, Parameter.ofInteger(1), Parameter.ofInteger(9007199254740993L));
        }
    }

    @Test
    void keysAtTheirLimitsReachTheirShards() throws Exception {
        fixture.cluster.addShardedTable("binary_keys", "user_id VARBINARY(300) PRIMARY KEY");
        fixture.cluster.addShardedTable("unsigned_keys", "user_id BIGINT UNSIGNED PRIMARY KEY");
        try (PacketComparison comparison = openComparison()) {
            for (int i = 0; i < 6; i++) {
                String key = createAllBytes(i * 40);
                comparison.run(
                        "INSERT INTO binary_keys VALUES (" + quote(key) + "), (_binary" + quote(key + "1") + ")");
                comparison.comparePrepared(
                        "INSERT INTO binary_keys VALUES (?), (?), (" + quote(key + "4") + ")",
                        Parameter.ofBytes(FieldTypes.BLOB, key + "2"),
                        Parameter.ofBytes(FieldTypes.VAR_STRING, key + "3"));
                comparison.compareQuery("SELECT * FROM binary_keys WHERE user_id = " + quote(key + "2"));
                comparison.comparePrepared(
                        "SELECT * FROM binary_keys WHERE user_id = ?", Parameter.ofBytes(FieldTypes.VAR_STRING, key));

                Parameter number = Parameter.ofFixedLength(FieldTypes.LONGLONG | UNSIGNED, -1 - i, 8);
                comparison.comparePrepared("INSERT INTO unsigned_keys VALUES (?)", number);
                comparison.comparePrepared("SELECT * FROM unsigned_keys WHERE user_id = ?", number);
                comparison.compareQuery("SELECT * FROM unsigned_keys WHERE user_id = " + Long.toUnsignedString(-1 - i));
            }
            assertSameStoredRows("binary_keys", List.of("user_id"));
            assertSameStoredRows("unsigned_keys", List.of("user_id"));
        }
    }

    /** The table of shard s2 has a suffix. */
    @Test
    void valuesPastTheirConstraintsGiveErrorsWithLogicalNames() throws IOException {
        fixture.cluster.addShardedTable(
                "stock",
                "user_id BIGINT PRIMARY KEY, quantity INT CHECK (quantity > 0), FOREIGN KEY (user_id) REFERENCES users (user_id)");
        long userId = fixture.cluster.findUserOnShard(2);
        long absentUserId = LongStream.iterate(1000, id -> id + 1)
                .filter(id -> fixture.cluster.getShardIndex(id) == 2)
                .findFirst()
                .orElseThrow();
        try (PacketComparison comparison = openComparison()) {
            String insert = "INSERT INTO stock VALUES (";
            assertThat(comparison.compareText(insert + userId + ", 0)")).startsWith("ERR 3819");
            assertThat(comparison.compareText(insert + absentUserId + ", 1)")).startsWith("ERR 1452");
            comparison.run(insert + userId + ", 1)");
            assertThat(comparison.compareText(insert + userId + ", 1)")).startsWith("ERR 1062");
            assertThat(comparison.compareText("DELETE FROM users WHERE user_id = " + userId))
                    .startsWith("ERR 1451");
        }
    }

    /** The script is not part of the project, and the test is skipped without it. */
    @Tag("long")
    @Test
    void valuesThatCopyToolsHaveDamagedMatchOneServer() throws Exception {
        Path file = Path.of(System.getProperty("ringshift.data", "../../shared/data"), "hard-values.sql");
        assumeTrue(Files.exists(file), "Skipped: " + file + " is absent");
        String script = Files.readString(file).replaceAll("\\bk\\b", "user_id");
        String definitions =
                script.substring(script.indexOf("hard_values (") + "hard_values (".length(), script.indexOf("\n);"));
        fixture.cluster.addShardedTable("hard_values", definitions);
        List<String> names = definitions
                .strip()
                .lines()
                .map(line -> line.strip().replaceFirst(" .*", ""))
                .filter(name -> !name.equals("PRIMARY"))
                .toList();
        String insert = encodeUtf8(script.substring(script.indexOf("INSERT INTO"), script.indexOf("//\nDELIMITER ;")));
        try (PacketComparison comparison = openComparison()) {
            for (int userId = 1; userId <= 3; userId++) {
                comparison.run(insert.replace("new_key", String.valueOf(userId)));
                comparison.comparePrepared(insert.replace("new_key", String.valueOf(userId + 3)));
            }
            for (String name : names) {
                for (String template : QUERY_TEMPLATES) {
                    comparison.compareQuery(
                            fillTemplate(template, name, "hard_values") + (template.contains("ORDER") ? ", n" : ""));
                }
            }
            // JSON text cannot hold the document's decimal and date.
            comparison.assertRejected(2, "a value of doc");
            assertSameStoredRows("hard_values", names);
        }
    }
}
