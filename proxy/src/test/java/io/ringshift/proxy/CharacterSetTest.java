package io.ringshift.proxy;

import static io.ringshift.proxy.PacketComparison.createAllBytes;
import static io.ringshift.proxy.PacketComparison.encodeUtf8;
import static io.ringshift.proxy.PacketComparison.quote;
import static io.ringshift.proxy.PacketComparison.toByteString;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.proxy.PacketComparison.Parameter;
import io.ringshift.query.wire.FieldTypes;
import io.ringshift.router.DifferentialFixture;
import io.ringshift.router.GlobalSettings;
import io.ringshift.router.WriteComparison;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.charset.Charset;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares the bytes that clients in each character set send and receive through a proxy with one server's. */
class CharacterSetTest {
    private static final List<String> COLLATIONS = List.of(
            "utf8mb4_0900_ai_ci",
            "utf8mb4_0900_bin",
            "utf8mb3_general_ci",
            "latin1_swedish_ci",
            "cp1251_general_ci",
            "gbk_chinese_ci",
            "sjis_japanese_ci",
            "ucs2_general_ci",
            "utf16_general_ci");
    private static final String TEXT_COLUMNS = String.join(", ", COLLATIONS);
    private static final String MIXED_TEXT = "aé€Ж表昞😀\\\\";
    private static final List<String> KEY_TABLES = List.of("binary_keys", "text_keys");

    private static ProxyFixture fixture;

    @BeforeAll
    static void createTables() throws IOException {
        fixture = new ProxyFixture();
        String columns = COLLATIONS.stream()
                .map(collation -> collation + " VARCHAR(40) COLLATE " + collation)
                .collect(Collectors.joining(", ", "user_id BIGINT PRIMARY KEY, ", ", bytes BLOB, doc JSON"));
        fixture.cluster.addShardedTable("written", columns);
        fixture.cluster.addShardedTable(
                "texts",
                columns
                        + ", `éЖ表` TEXT, choice ENUM('é', 'Ж'), amount DECIMAL(5, 2) DEFAULT 1.5, day DATE DEFAULT '2020-02-29'");
        fixture.cluster.addShardedTable("binary_keys", "user_id VARBINARY(700) PRIMARY KEY");
        fixture.cluster.addShardedTable("text_keys", "user_id VARCHAR(40) COLLATE utf8mb4_bin PRIMARY KEY");
        fixture.cluster.addShardedTable(
                "tickets",
                "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id VARCHAR(9) COLLATE utf8mb4_bin NOT NULL, hits INT");
        try (PacketComparison comparison = new PacketComparison(fixture)) {
            comparison.run("SET sql_mode = ''", encodeUtf8("INSERT INTO tickets VALUES (1, 'éЖ表😀', 0)"));
            for (int userId = 1; userId <= 4; userId++) {
                comparison.run(encodeUtf8("INSERT INTO texts VALUES (" + userId
                        + (", '" + MIXED_TEXT + "'").repeat(COLLATIONS.size() + 1) + ", JSON_ARRAY('" + MIXED_TEXT
                        + "'), 'é😀', 2, DEFAULT, DEFAULT)"));
            }
        }
    }

    @AfterAll
    static void stopProxy() {
        fixture.close();
    }

    private static void assertSameStoredRows(String table, String columns) throws SQLException {
        try (WriteComparison comparison = new WriteComparison(fixture.cluster, "")) {
            comparison.assertSameRows(table, columns.replaceAll("\\w+", "HEX($0)"), "the writes");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "NAMES utf8mb4 COLLATE utf8mb4_0900_as_cs",
                "NAMES utf8mb3",
                "NAMES latin1",
                "NAMES cp1251",
                "NAMES gbk",
                "NAMES sjis",
                "NAMES binary",
                "CHARACTER SET latin1",
                "character_set_results = NULL",
                "character_set_results = binary",
                "character_set_results = ascii",
                "character_set_results = utf16"
            })
    void resultsMatchOneServer(String setting) throws IOException {
        try (PacketComparison comparison = new PacketComparison(fixture)) {
            comparison.run("SET " + setting);
            for (String filter : List.of("user_id = 1", "TRUE", "user_id + 0 < (SELECT COUNT(*) FROM accounts)")) {
                comparison.compareQuery("SELECT * FROM texts WHERE " + filter + " ORDER BY user_id");
                comparison.compareQuery(
                        "SELECT JSON_ARRAY(doc), JSON_UNQUOTE(doc), CONCAT(user_id), user_id + 1, 'a' FROM texts WHERE "
                                + filter + " ORDER BY user_id");
            }
            assertThat(comparison.compareText("UPDATE texts SET amount = utf8mb4_0900_bin WHERE user_id = 1"))
                    .startsWith("ERR");
            assertThat(comparison.compareText("INSERT INTO texts VALUES (1" + ", NULL".repeat(COLLATIONS.size() + 2)
                            + ", x'ff', 1, 1, NULL)"))
                    .startsWith("ERR");
        }
    }

    /** In gbk and sjis, the second byte of the last character of {@code sample} is a backslash. */
    @ParameterizedTest
    @CsvSource({
        "utf8mb4, UTF-8, é😀Ж",
        "utf8mb3, UTF-8, é€Ж",
        "latin1, windows-1252, é€ÿ",
        "cp1251, windows-1251, Жяё",
        "gbk, GBK, 表昞",
        "sjis, Shift_JIS, ｱ日表",
        "binary, UTF-8, é😀Ж",
        "'latin1, collation_connection = utf8mb4_0900_ai_ci', windows-1252, é€ÿ",
        "'utf8mb4, character_set_connection = latin1', UTF-8, é€ÿ"
    })
    void statementsMatchOneServer(String charset, String javaCharset, String sample) throws Exception {
        String text = toByteString(sample.getBytes(Charset.forName(javaCharset)));
        try (PacketComparison comparison = new PacketComparison(fixture)) {
            comparison.run("SET NAMES " + charset, "DELETE FROM written");
            compareNames(comparison, text);
            compareKeys(comparison, text, charset);
            comparison.run("SET sql_mode = ''");
            String insert = "INSERT INTO written (user_id, bytes, " + TEXT_COLUMNS + ") VALUES ";
            int userId = 0;
            // The last two are ill-formed, or have no Unicode character, in some character sets.
            for (String value : List.of(text, text + "'", "a\\b", "\u00aa\u00a1\u0098", encodeUtf8("😀"))) {
                String literal = "'" + value.replace("a\\", "a\\\\").replace("'", "\\'") + "'";
                String values = (", " + literal).repeat(COLLATIONS.size() + 1) + ")";
                comparison.run(
                        insert + "(" + ++userId + values, insert + "(" + ++userId + values + ", (" + ++userId + values);
                // In a prepared statement, ill-formed text is a binary string, which only some columns treat the same
                // way.
                List<String> columns = value.startsWith(text) || value.equals("a\\b")
                        ? List.of("bytes", "utf8mb4_0900_bin", "utf16_general_ci")
                        : List.of("bytes");
                String preparedInsert = "INSERT INTO written (user_id, " + String.join(", ", columns) + ") VALUES (";
                Parameter parameter = Parameter.ofBytes(FieldTypes.VAR_STRING, value);
                if (columns.size() > 1 || !charset.contains(",")) {
                    comparison.comparePrepared(
                            preparedInsert + ++userId + (", " + literal).repeat(columns.size()) + ")");
                    comparison.comparePrepared(
                            preparedInsert + ++userId + ", ?".repeat(columns.size()) + ")",
                            Collections.nCopies(columns.size(), parameter).toArray(Parameter[]::new));
                    comparison.comparePrepared(
                            "SELECT user_id FROM written WHERE bytes = ? ORDER BY user_id", parameter);
                }
                comparison.compareText("SELECT * FROM written WHERE user_id > " + (userId - 5) + " ORDER BY user_id");
                comparison.compareText("SELECT user_id FROM written WHERE bytes = " + literal + " ORDER BY user_id");
            }
            comparison.run("INSERT INTO written (user_id, bytes) VALUES (100, " + quote(createAllBytes(0))
                    + "), (101, _binary" + quote(createAllBytes(0x80)) + ")");
            comparison.compareText("INSERT INTO written (user_id, doc) VALUES (102, '\"" + text + "\"')");
            comparison.compareQuery("SELECT * FROM written WHERE user_id >= 100 ORDER BY user_id");
            assertSameStoredRows("written", "user_id, bytes, doc, " + TEXT_COLUMNS);
        }
    }

    private static void compareNames(PacketComparison comparison, String text) throws IOException {
        String name = text.replace(encodeUtf8("😀"), "");
        for (String filter : List.of("user_id = 1", "user_id < 4", "user_id < (SELECT COUNT(*) FROM accounts)")) {
            comparison.compareQuery(
                    "SELECT user_id AS `$`, 1 AS '$', '$', HEX(\"$\") /* $ */ FROM users AS `$` WHERE # ORDER BY 1"
                            .replace("#", filter)
                            .replace("$", name));
            assertThat(comparison.compareText("SELECT `" + name + "` FROM users WHERE " + filter))
                    .startsWith("ERR 1054");
        }
    }

    private static void compareKeys(PacketComparison comparison, String text, String charset) throws Exception {
        for (String table : KEY_TABLES) {
            comparison.run("DELETE FROM " + table);
            for (int i = 0; i < 3; i++) {
                String key = text + i;
                comparison.compareText("INSERT INTO " + table + " VALUES ('" + key + "')");
                comparison.comparePrepared(
                        "INSERT INTO " + table + " VALUES (?)", Parameter.ofBytes(FieldTypes.VAR_STRING, key + "p"));
                comparison.compareText("SELECT * FROM " + table + " WHERE user_id = '" + key + "p'");
                comparison.comparePrepared(
                        "SELECT * FROM " + table + " WHERE user_id = ?", Parameter.ofBytes(FieldTypes.VAR_STRING, key));
            }
            assertThat(comparison.compareText("INSERT INTO " + table + " VALUES ('" + text + "0')"))
                    .as(charset)
                    .startsWith("ERR");
        }
        comparison.compareText(
                "INSERT INTO binary_keys VALUES (" + quote(createAllBytes(0)) + "), ('a\\\\b'), ('\u00c3\u00a9\\\\')");
        // A conversion to another character set would replace the ill-formed bytes of the key.
        comparison.assertRejected(charset.startsWith("utf8mb4,") ? 1 : 0, "stores unchanged");
        // The proxy looks this row's key up, and the client's character set may lack its characters.
        comparison.run("UPDATE tickets SET hits = hits + 1 WHERE id = 1");
        assertSameStoredRows("tickets", "user_id, hits");
        for (String table : KEY_TABLES) {
            assertSameStoredRows(table, "user_id");
        }
    }

    @Tag("long")
    @Test
    void statementsMatchOneServerWithOtherGlobalSettings() throws Exception {
        try (GlobalSettings home = new GlobalSettings(SharedServers.mysql(0))) {
            home.set("sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'", "collation_server = 'latin1_swedish_ci'");
            try (ProxyFixture other = new ProxyFixture();
                    PacketComparison comparison = new PacketComparison(other)) {
                other.cluster.addShardedTable(
                        "files", "user_id VARBINARY(300) PRIMARY KEY, body TEXT CHARACTER SET latin1");
                List<String> charsets = List.of("utf8mb4", "DEFAULT", "latin1", "gbk", "sjis", "binary");
                for (String charset : charsets) {
                    String key = charset + createAllBytes(charsets.indexOf(charset));
                    String literal = "'" + key.replace("'", "''") + "'";
                    comparison.run(
                            "SET NAMES " + charset,
                            "INSERT INTO \"files\" VALUES (" + literal + ", 'a\\'), ('" + charset + "\\', " + literal
                                    + ")");
                    Parameter parameter = Parameter.ofBytes(FieldTypes.VAR_STRING, key + "\\");
                    comparison.comparePrepared("INSERT INTO files VALUES (?, 'b\\')", parameter);
                    comparison.comparePrepared(
                            "SELECT \"body\" FROM files WHERE user_id <= ? ORDER BY user_id", parameter);
                    comparison.compareQuery("SELECT body FROM files WHERE user_id = " + literal);
                }
                try (WriteComparison rows = new WriteComparison(other.cluster, "")) {
                    rows.assertSameRows("files", "user_id, HEX(body)", "the writes");
                }
            }
        }
    }

    /** Sends each pair of bytes as a literal, and converts each character of the Basic Multilingual Plane both ways. */
    @Tag("long")
    @Test
    void everyCharacterOfEveryCharacterSetMatchesOneServer() throws Exception {
        List<String> charsets;
        try (Connection server = fixture.cluster.connectReference()) {
            charsets = DifferentialFixture.readRows(
                    server,
                    "SELECT character_set_name FROM information_schema.character_sets WHERE character_set_name <> 'binary'");
        }
        assertThat(charsets).hasSizeGreaterThan(35);
        String characters = IntStream.concat(IntStream.range(0, 0x10000), IntStream.of(0x10000, 0x1f600, 0x10ffff))
                .filter(character -> character < Character.MIN_SURROGATE || character > Character.MAX_SURROGATE)
                .mapToObj(Character::toString)
                .collect(Collectors.joining());
        try (PacketComparison comparison = new PacketComparison(fixture)) {
            comparison.run(
                    "CREATE TABLE plane (body MEDIUMTEXT)",
                    "INSERT INTO plane VALUES (" + quote(encodeUtf8(characters)) + ")");
            // The proxy omits the warning that ucs2 is deprecated.
            comparison.setComparesWarnings(false);
            for (String charset : charsets) {
                comparison.run(
                        "SET NAMES utf8mb4",
                        "SELECT CONVERT(body USING " + charset + ") AS converted FROM plane",
                        "SET character_set_results = " + charset,
                        "SELECT body AS body_in_" + charset + " FROM plane");
                if (!charset.matches("ucs2|utf16.*|utf32|swe7")) {
                    comparison.run(
                            "SET NAMES " + charset,
                            "SELECT SHA2(CONCAT(" + buildLiterals(charset) + "), 256) AS " + charset + "_digest");
                }
            }
        }
    }

    /** Returns a literal for each non-ASCII byte, or for each such pair. The space ends an escape that a second byte starts. */
    private static String buildLiterals(String charset) {
        boolean isMultibyte = charset.matches("big5|gb.*|sjis|cp932|ujis|euc.*");
        return IntStream.range(0x80, 0x100)
                .boxed()
                .flatMap(first -> IntStream.range(0x40, isMultibyte ? 0x100 : 0x41)
                        .mapToObj(second -> "CAST('" + (char) (int) first + (char) second + " ' AS BINARY)"))
                .collect(Collectors.joining(", "));
    }
}
