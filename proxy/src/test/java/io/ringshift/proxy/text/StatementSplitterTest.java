package io.ringshift.proxy.text;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.mysql.SqlDialect;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ShardStatement;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Splits the concatenation of random statements. In the grammar, {@code <e>} is an expression and {@code <s>} a statement. */
class StatementSplitterTest {
    private static final Pattern NONTERMINAL = Pattern.compile("<[es]>");
    private static final int MAX_DEPTH = 4;
    private static final int TERMINAL_COUNT = 6;

    /** The first {@link #TERMINAL_COUNT} entries of both lists contain no nested entry of the same list. */
    private static final List<String> EXPRESSIONS = List.of(
            "begin",
            "end",
            "t.end",
            "'a;''\\';END'",
            "1 /* ; END */",
            "`;` # ; BEGIN\n",
            "<e> + <e>",
            "(<e>)",
            "IF(<e>, <e>, <e>)",
            "REPEAT(<e>, 2)",
            "CASE WHEN <e> THEN <e> ELSE <e> END",
            "CASE <e> WHEN <e> THEN <e> END",
            "1 DIV CASE WHEN <e> THEN 1 END");

    private static final List<String> STATEMENTS = List.of(
            "SELECT <e>, <e> FROM t",
            "SET x = <e>",
            "INSERT INTO t (begin, end) VALUES (<e>, 1)",
            "DROP TABLE IF EXISTS t",
            "UPDATE t SET end = <e> ORDER BY <e>",
            "BEGIN END",
            "BEGIN <s>; <s>; END",
            "outer_block: BEGIN DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN <s>; END; <s>; END outer_block",
            "IF <e> THEN <s>; ELSEIF <e> THEN <s>; ELSE <s>; END IF",
            "IF (<e>) AND <e> THEN <s>; END IF",
            "IF EXISTS (SELECT 1, 2) THEN <s>; END IF",
            "CASE <e> WHEN <e> THEN <s>; ELSE <s>; END CASE",
            "again: LOOP <s>; END LOOP again",
            "WHILE <e> DO <s>; END WHILE",
            "REPEAT <s>; UNTIL <e> END REPEAT");

    private static final List<String> TOP_LEVEL_STATEMENTS = List.of(
            "BEGIN",
            "SELECT <e>",
            "CREATE TABLE event (begin INT, end INT)",
            "CREATE PROCEDURE IF NOT EXISTS p(begin INT, end INT) <s>",
            "CREATE DEFINER = 'a'@'%' FUNCTION f() RETURNS INT DETERMINISTIC BEGIN <s>; RETURN <e>; END",
            "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW <s>",
            "ALTER EVENT v DO <s>");

    private final Random random = new Random(1);

    private String expand(String template, int depth) {
        return NONTERMINAL.matcher(template).replaceAll(nonterminal -> {
            List<String> choices = nonterminal.group().equals("<e>") ? EXPRESSIONS : STATEMENTS;
            return Matcher.quoteReplacement(expand(
                    choices.get(random.nextInt(depth < MAX_DEPTH ? choices.size() : TERMINAL_COUNT)), depth + 1));
        });
    }

    private static List<ShardStatement> split(ShardStatement source) {
        StatementSplitter splitter = new StatementSplitter(source);
        List<ShardStatement> statements = new ArrayList<>();
        while (splitter.hasNext()) {
            statements.add(splitter.readNext(SqlDialect.DEFAULT));
        }
        return statements;
    }

    @Test
    void restoresTheStatementsThatWereJoined() {
        for (int round = 0; round < 3000; round++) {
            List<String> expected = Stream.generate(() -> expand(
                            TOP_LEVEL_STATEMENTS.get(random.nextInt(TOP_LEVEL_STATEMENTS.size())),
                            random.nextInt(MAX_DEPTH)))
                    .limit(2)
                    .toList();
            String ending = List.of("", ";", ";; \n", "; -- end").get(round % 4);

            assertThat(split(ShardStatement.of(String.join(";", expected) + ending)))
                    .map(ShardStatement::sql)
                    .isEqualTo(expected);
        }
    }

    @Test
    void givesEachStatementItsOwnParameters() {
        List<BindValue> values = List.of(BindValue.of(1), BindValue.of(2), BindValue.of(3));
        assertThat(split(new ShardStatement("DO ?, ?;DO '?';DO ?", values)))
                .containsExactly(
                        new ShardStatement("DO ?, ?", values.subList(0, 2)),
                        ShardStatement.of("DO '?'"),
                        new ShardStatement("DO ?", values.subList(2, 3)));
    }
}
