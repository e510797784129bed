package io.ringshift.migrator;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A column type with random parameters, and SQL for values of it that favour its limits. */
record RandomColumn(String type, boolean canBeKey, Function<Random, String> value) {
    private static final String SPECIAL_CHARACTERS = "a\\\t\n\r\0'\"N ,;%_éÿßж中表😀\u001a";

    static List<RandomColumn> createIntegerColumns(Random random) {
        List<RandomColumn> columns = new ArrayList<>();
        for (String type : List.of("TINYINT 8", "SMALLINT 16", "MEDIUMINT 24", "INT 32", "BIGINT 64")) {
            int bits = Integer.parseInt(type.substring(type.indexOf(' ') + 1));
            String name = type.substring(0, type.indexOf(' '));
            BigInteger half = BigInteger.ONE.shiftLeft(bits - 1);
            columns.add(new RandomColumn(
                    name, true, r -> generateUnsigned(r, bits).subtract(half).toString()));
            columns.add(new RandomColumn(
                    name + pickRandom(random, " UNSIGNED", " ZEROFILL"),
                    true,
                    r -> generateUnsigned(r, bits).toString()));
        }
        return columns;
    }

    /** One column of every type but JSON and VECTOR, and text in each of {@code collations}. */
    static List<RandomColumn> createAllTypes(Random random, List<String> collations) {
        List<RandomColumn> columns = createIntegerColumns(random);
        for (int i = 0; i < 4; i++) {
            int precision = 1 + random.nextInt(65);
            int scale = random.nextInt(Math.min(30, precision) + 1);
            BigInteger limit = BigInteger.TEN.pow(precision);
            columns.add(new RandomColumn(
                    "DECIMAL(" + precision + "," + scale + ")",
                    true,
                    r -> pickRandom(r, "", "-")
                            + new BigDecimal(
                                            r.nextInt(5) == 0
                                                    ? limit.subtract(BigInteger.ONE)
                                                    : new BigInteger(r.nextInt(220), r).mod(limit),
                                            scale)
                                    .toPlainString()));
            int bits = 1 + random.nextInt(64);
            columns.add(new RandomColumn(
                    "BIT(" + bits + ")", true, r -> generateUnsigned(r, bits).toString()));
        }
        columns.add(new RandomColumn(
                "FLOAT",
                true,
                r -> pickRandom(r, "16777215", "3.4028234e38", "1.4e-45", "-0e0", "" + r.nextGaussian() * 1e9)));
        columns.add(new RandomColumn("FLOAT(9,3)", true, r -> "" + r.nextInt(1_000_000) / 7.0));
        columns.add(new RandomColumn("DOUBLE(20,5)", true, r -> "" + r.nextInt() / 7.0));
        columns.add(new RandomColumn(
                "DOUBLE",
                true,
                r -> pickRandom(r, "1.7976931348623157e308", "5e-324", "-0e0", generateDouble(r), generateDouble(r))));
        columns.add(new RandomColumn(
                "YEAR", true, r -> pickRandom(r, "'0000'", "1901", "2155", "" + (1901 + r.nextInt(255)))));
        columns.add(new RandomColumn("DATE", true, r -> "'" + generateDate(r) + "'"));
        for (int digits = 0; digits <= 6; digits++) {
            columns.add(new RandomColumn(
                    "TIME(" + digits + ")",
                    true,
                    r -> "'" + pickRandom(r, "", "-")
                            + pickRandom(
                                    r,
                                    "838:59:59",
                                    "00:00:00" + generateFraction(r),
                                    r.nextInt(838) + ":" + generateMinutesAndSeconds(r) + generateFraction(r))
                            + "'"));
            columns.add(new RandomColumn(
                    "DATETIME(" + digits + ")",
                    true,
                    r -> "'" + generateDate(r) + " " + r.nextInt(24) + ":" + generateMinutesAndSeconds(r)
                            + generateFraction(r) + "'"));
            columns.add(new RandomColumn(
                    "TIMESTAMP(" + digits + ")",
                    true,
                    r -> pickRandom(
                            r,
                            "0",
                            "FROM_UNIXTIME(1)",
                            "FROM_UNIXTIME(2147483647)",
                            "FROM_UNIXTIME(" + (1 + r.nextInt(2_000_000_000)) + generateFraction(r) + ")")));
        }
        for (String collation : collations) {
            String charset = collation.substring(0, collation.indexOf('_'));
            String type = pickRandom(
                    random, "CHAR(" + (1 + random.nextInt(120)) + ")", "VARCHAR(" + (1 + random.nextInt(120)) + ")");
            columns.add(new RandomColumn(
                    type + " COLLATE " + collation,
                    true,
                    r -> "CONVERT(" + generateText(r, 12) + " USING " + charset + ")"));
        }
        columns.add(new RandomColumn("CHAR(255) CHARACTER SET utf8mb4", false, r -> generateText(r, 255)));
        columns.add(new RandomColumn("BINARY(" + (1 + random.nextInt(20)) + ")", true, r -> generateBytes(r, 20)));
        columns.add(new RandomColumn(
                "VARBINARY(" + pickRandom(random, "20", "300") + ")", true, r -> generateBytes(r, 20)));
        for (String size : List.of("TINY", "", "MEDIUM", "LONG")) {
            columns.add(new RandomColumn(size + "BLOB", false, r -> generateBytes(r, size.equals("TINY") ? 255 : 600)));
            columns.add(new RandomColumn(
                    size + "TEXT", false, r -> pickRandom(r, "'NULL'", "'\\\\N'", generateText(r, 60))));
        }
        columns.add(new RandomColumn("ENUM('2','1','','0')", true, r -> "" + r.nextInt(5)));
        columns.add(new RandomColumn("ENUM(" + buildEnumLabels(300) + ")", true, r -> "" + (1 + r.nextInt(300))));
        columns.add(new RandomColumn(
                "SET(" + buildEnumLabels(3) + ")",
                true,
                r -> generateUnsigned(r, 3).toString()));
        columns.add(new RandomColumn(
                "SET(" + buildEnumLabels(53) + ")",
                true,
                r -> generateUnsigned(r, 53).toString()));
        columns.add(new RandomColumn(
                "SET(" + buildEnumLabels(64) + ")",
                false,
                r -> generateUnsigned(r, 64).toString()));
        columns.add(new RandomColumn(
                "POINT SRID 4326", false, r -> "ST_SRID(POINT(" + r.nextDouble() + ", " + r.nextDouble() + "), 4326)"));
        columns.add(new RandomColumn(
                "GEOMETRY",
                false,
                r -> "ST_GeomFromText('"
                        + pickRandom(
                                r,
                                "LINESTRING(0 9, 10 92)",
                                "GEOMETRYCOLLECTION EMPTY",
                                "POLYGON((0 0, 1 0, 1 1, 0 0))")
                        + "')"));
        for (String shape : List.of(
                "LINESTRING(0 9, 10 92)",
                "POLYGON((0 0, 9 0, 1 1, 0 0))",
                "MULTIPOINT((9 1))",
                "MULTILINESTRING((0 9, 1 1))",
                "MULTIPOLYGON(((0 0, 9 0, 1 1, 0 0)))",
                "GEOMETRYCOLLECTION(POINT(9 0))")) {
            columns.add(new RandomColumn(
                    shape.substring(0, shape.indexOf('(')),
                    false,
                    r -> "ST_GeomFromText('" + shape.replace("9", "" + (2 + r.nextDouble())) + "')"));
        }
        return columns;
    }

    static RandomColumn createVectorColumn() {
        return new RandomColumn(
                "VECTOR(3)",
                false,
                r -> "STRING_TO_VECTOR('[" + pickRandom(r, "", "16777215, ", "-0.0, 1e-37, ") + r.nextFloat() + "]')");
    }

    static RandomColumn createJsonColumn() {
        return new RandomColumn(
                "JSON", false, r -> "JSON_EXTRACT(JSON_ARRAY(" + generateJsonValue(r, 3) + "), '$[0]')");
    }

    private static String generateJsonValue(Random r, int depth) {
        int size = r.nextInt(4);
        return switch (r.nextInt(depth == 0 ? 10 : 16)) {
            case 0 -> generateText(r, 10);
            case 1 ->
                pickRandom(r, "CAST('null' AS JSON)", "CAST('true' AS JSON)", "'2020-02-29'", "'base64:type15:AA=='");
            case 2 -> "CAST(" + (r.nextLong() >> r.nextInt(64)) + " AS SIGNED)";
            case 3 -> "CAST(" + generateUnsigned(r, 1 + r.nextInt(64)) + " AS UNSIGNED)";
            case 4 ->
                pickRandom(r, generateDouble(r), r.nextDouble() + "", "1.5").replaceAll("^([^E]*)$", "$1e0");
            case 5 -> "CAST(" + r.nextInt(10_000) + "." + r.nextInt(100) + " AS DECIMAL(8," + r.nextInt(4) + "))";
            // MySQL itself garbles a TIME of 32 hours or more as it puts it into JSON.
            case 6 -> pickRandom(r, "DATE '2020-02-29'", "TIME '-31:02:03.5'", "TIMESTAMP '2001-02-03 04:05:06.7'");
            case 7 -> "CAST(" + generateBytes(r, 90) + " AS BINARY)";
            case 8 ->
                "(SELECT JSON_EXTRACT(JSON_ARRAY(" + pickRandom(r, "stamp", "bits", "large", "fixed")
                        + "), '$[0]') FROM json_parts)";
            case 9 -> "CAST('{\"a\": [1, 2.5, 4294967296, \"x\"]}' AS JSON)";
            case 10, 11, 12 ->
                IntStream.range(0, size)
                        .mapToObj(i -> generateJsonValue(r, depth - 1))
                        .collect(Collectors.joining(",", "JSON_ARRAY(", ")"));
            default ->
                IntStream.range(0, size)
                        .mapToObj(i -> generateText(r, 4) + "," + generateJsonValue(r, depth - 1))
                        .collect(Collectors.joining(",", "JSON_OBJECT(", ")"));
        };
    }

    /** What {@link #createJsonColumn} values take the types from that only a column has. */
    static String[] getJsonPartsTableSql() {
        return new String[] {
            "CREATE TABLE json_parts (stamp TIMESTAMP(3), bits BIT(12), large BLOB, fixed BINARY(3))",
            "INSERT INTO json_parts VALUES ('2020-01-02 03:04:05.678', 2050, x'00ff', x'61')"
        };
    }

    private static BigInteger generateUnsigned(Random r, int bits) {
        BigInteger upperBound = BigInteger.ONE.shiftLeft(bits);
        return switch (r.nextInt(8)) {
            case 0 -> BigInteger.ZERO;
            case 1 -> upperBound.subtract(BigInteger.ONE);
            case 2 -> upperBound.shiftRight(1);
            default -> new BigInteger(bits, r);
        };
    }

    private static String generateDouble(Random r) {
        double value = Double.longBitsToDouble(r.nextLong());
        return Double.isFinite(value) ? Double.toString(value) : "1";
    }

    private static String generateDate(Random r) {
        return pickRandom(
                r,
                "0000-00-00",
                "9999-12-30",
                "2020-02-00",
                "1582-10-10",
                "2021-02-31",
                "0001-01-01",
                (1000 + r.nextInt(9000)) + "-" + (1 + r.nextInt(12)) + "-" + (1 + r.nextInt(28)));
    }

    private static String generateMinutesAndSeconds(Random r) {
        return r.nextInt(60) + ":" + r.nextInt(59);
    }

    private static String generateFraction(Random r) {
        return pickRandom(r, "", ".000001", ".5", "." + r.nextInt(1_000_000));
    }

    static String generateText(Random r, int maxLength) {
        int[] alphabet = SPECIAL_CHARACTERS.codePoints().toArray();
        int[] chosen = r.ints(r.nextInt(maxLength + 1), 0, alphabet.length)
                .map(i -> alphabet[i])
                .toArray();
        return "CONVERT(x'" + HexFormat.of().formatHex(new String(chosen, 0, chosen.length).getBytes(UTF_8))
                + "' USING utf8mb4)";
    }

    static String generateBytes(Random r, int maxLength) {
        byte[] bytes = new byte[r.nextInt(maxLength + 1)];
        r.nextBytes(bytes);
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = r.nextInt(3) == 0 ? (byte) "\0\\\t\n N".charAt(r.nextInt(6)) : bytes[i];
        }
        return "x'" + HexFormat.of().formatHex(bytes) + "'";
    }

    private static String buildEnumLabels(int count) {
        return IntStream.range(0, count).mapToObj(i -> "'" + (count - i) + "'").collect(Collectors.joining(","));
    }

    static String pickRandom(Random r, String... choices) {
        return choices[r.nextInt(choices.length)];
    }
}
