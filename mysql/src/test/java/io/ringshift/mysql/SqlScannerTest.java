package io.ringshift.mysql;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.mysql.SqlToken.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SqlScannerTest {
    private static final long SEED = 20_270_109;
    private static final int CASE_COUNT = 2000;
    private static final String ALPHABET = "'\"`\\/*!-# \n\0()@?.,=<>:;01exbN_é";
    private static final List<String> SEPARATORS =
            List.of(" ", "\t", " /* ' */ ", " # \"\n", " -- `\n", " /*!80023 ' */ ");

    private record Sample(String source, Kind kind, String text) {}

    @ParameterizedTest
    @ValueSource(strings = {"", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "ANSI_QUOTES,NO_BACKSLASH_ESCAPES"})
    void generatedTokensAreReadBack(String sqlMode) {
        Random random = new Random(SEED);
        for (int i = 0; i < CASE_COUNT; i++) {
            List<Sample> expected = new ArrayList<>();
            StringBuilder sql = new StringBuilder();
            for (int count = random.nextInt(8); count > 0; count--) {
                Sample sample = generateSample(random, SqlDialect.of(sqlMode));
                expected.add(sample);
                sql.append(sample.source()).append(SEPARATORS.get(random.nextInt(SEPARATORS.size())));
            }
            SqlTokens tokens = SqlTokens.of(sql.toString(), sqlMode);
            assertThat(tokens.list())
                    .as(sql.toString())
                    .map(token -> new Sample(sql.substring(token.start(), token.end()), token.kind(), token.text()))
                    .isEqualTo(expected);
        }
    }

    private static Sample generateSample(Random random, SqlDialect dialect) {
        String text = generateText(random, 6);
        int number = random.nextInt(1000);
        String doubleQuoted = dialect.backslashEscapes() && !dialect.ansiQuotes() ? text.replace("\\", "\\\\") : text;
        List<Sample> samples = List.of(
                new Sample(dialect.quoteString(text), Kind.STRING, text),
                new Sample(SqlQuoting.quote(text), Kind.NAME, text),
                new Sample(
                        '"' + doubleQuoted.replace("\"", "\"\"") + '"',
                        dialect.ansiQuotes() ? Kind.NAME : Kind.STRING,
                        text),
                new Sample("@" + dialect.quoteString(text), Kind.USER_VARIABLE, text),
                new Sample("@@session.v" + number, Kind.SYSTEM_VARIABLE, "session.v" + number),
                new Sample(number + ".5e-3", Kind.NUMBER, number + ".5e-3"),
                new Sample(number + "z", Kind.WORD, number + "z"),
                new Sample("0x" + number, Kind.HEX, "" + number),
                new Sample("b'01'", Kind.BITS, "01"),
                new Sample("?", Kind.PARAMETER, "?"),
                new Sample("<=>", Kind.SYMBOL, "<=>"));
        return samples.get(random.nextInt(samples.size()));
    }

    private static String generateText(Random random, int maxLength) {
        StringBuilder text = new StringBuilder();
        random.ints(random.nextInt(maxLength + 1), 0, ALPHABET.length()).forEach(i -> text.append(ALPHABET.charAt(i)));
        return text.toString();
    }

    @Test
    void arbitraryTextYieldsOrderedTokensThatRestoreIt() {
        Random random = new Random(SEED);
        for (int i = 0; i < 10 * CASE_COUNT; i++) {
            String sql = generateText(random, 24);
            SqlTokens tokens = i % 2 == 0 ? SqlTokens.of(sql) : SqlTokens.ofExecuted(sql, sql.length() + 1);
            assertThat(tokens.list()).as(sql).allMatch(token -> token.start() < token.end());
            assertThat(tokens.replaceAll(tokens::getSource)).isEqualTo(sql);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            /* c */ alter table `a b`.`t` ADD x INT                          | ALTER    | TABLE     | false | a b | t
            TRUNCATE temporary                                               | TRUNCATE | TABLE     | false | ''  | temporary
            DROP /*!40005 TEMPORARY */ TABLE IF EXISTS t                     | DROP     | TABLE     | true  | ''  | t
            CREATE UNIQUE INDEX i USING BTREE ON d.t (a)                     | CREATE   | INDEX     | false | d   | t
            CREATE DEFINER=`a b`@`%` TRIGGER g AFTER INSERT ON t FOR EACH    | CREATE   | TRIGGER   | false | ''  | t
            CREATE DEFINER = CURRENT_USER() PROCEDURE p() DROP TABLE t       | CREATE   | PROCEDURE | false | ''  | ''
            CREATE OR REPLACE ALGORITHM=MERGE SQL SECURITY INVOKER VIEW v AS | CREATE   | VIEW      | false | ''  | ''
            INSERT INTO t TABLE u                                            | INSERT   | ''        | false | ''  | ''
            """)
    void headerHasVerbObjectKindAndTable(
            String sql, String verb, String objectKind, boolean isTemporary, String database, String table) {
        DdlHeader header = DdlHeader.of(sql);
        assertThat(header).isEqualTo(new DdlHeader(verb, objectKind, isTemporary, database, table, header.tableEnd()));
    }
}
