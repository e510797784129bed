package io.ringshift.shell.cli;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** In the tables, a semicolon stands for the end of a line. */
class ScriptTest {
    private static ParsedBatch parse(String text, String... options) {
        Arguments outerArguments = CommandLineParser.parse(ParserTest.CATALOG, List.of(options));
        return ParsedBatch.parse(
                ParserTest.CATALOG, BatchSource.of("the file", text), outerArguments, Variables.of(outerArguments));
    }

    private static String getLastWord(ParsedBatch script) {
        assertThat(script.syntaxErrors).isEmpty();
        List<String> words = script.commands.get(script.commands.size() - 1).words();
        return words.get(words.size() - 1);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            sql "SELECT '${a}', $b, '$.c'"             | SELECT '${a}', $b, '$.c'
            sql "UPDATE t;set a = '${b}'"              | UPDATE t;set a = '${b}'
            help # why \\;sql b                        | b
            help # it's;sql b                          | b
            sql a\\\\;sql b                            | b
            sql \\;    a                               | a
            sql a\\;b                                  | ab
            sql "a \\;b;;# c"                          | a b;;# c
            sql 'a \\;b'                               | a \\;b
            set a=1;sql x${a}y$a                       | x1y1
            SET a='x  "y" #$b';sql ${a}                | x  "y" #$b
            set a=1;set a=${a}2;sql "'${a}'"           | '12'
            set a=1;sql '${a}'\\${a}"\\${a}"           | ${a}${a}${a}
            set a=1;sql "'$.b' $[0] 5$"                | '$.b' $[0] 5$
            """)
    void parsesQuotesContinuationsAndVariables(String text, String word) {
        for (String end : List.of("\n", "\r\n")) {
            assertThat(getLastWord(parse(text.replace(";", end)))).isEqualTo(word.replace(';', '\n'));
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            set shard=a;;sql ${shrad}                  | 3 | Did you mean 'shard'?
            sql "${a}";set a=1                         | 1 | a is not set
            set a=1;sql ${HOME}                        | 2 | HOME is not set
            set a=1;sql ${a                            | 2 | Write ${NAME}
            set a = 1                                  | 1 | no space around
            sql "a;b";ring \\;shw                      | 3 | 'ring show'
            rebalance apply \\;                        | 1 | rest of its command is missing
            rebalance apply \\ ;--hold                 | 1 | A space follows the backslash
            help;sql "a;help                           | 2 | is not closed
            help;rebalance apply --dry-run             | 2 | Use it with -f
            -f other --dry-run                         | 1 | cannot run another
            """)
    void syntaxErrorReportsLineAndCause(String text, int line, String cause) {
        ParsedBatch.SyntaxError first =
                parse(text.replace(';', '\n')).syntaxErrors.get(0);

        assertThat(first.sourceLine().number()).isEqualTo(line);
        assertThat(first.error()).hasMessageContaining(cause);
    }

    @Test
    void varOptionOverridesSetAndMustBeUsed() {
        String text = "set shard=s1\nshard remove ${shard}";

        assertThat(getLastWord(parse(text, "--var", "shard=s2"))).isEqualTo("s2");
        assertThatThrownBy(() -> parse(text, "--var", "shrad=s2")).hasMessageContaining("Did you mean 'shard'?");
        assertThatThrownBy(() -> parse(text, "--var", "shard=a", "--var", "shard=b"))
                .hasMessageContaining("twice");
    }

    @Test
    void variablesCannotGrowWithoutBound() {
        ParsedBatch script = parse("set a=x\n" + "set a=$a$a\n".repeat(200));

        assertThat(script.syntaxErrors.get(0).error()).hasMessageContaining("16 MiB");
    }

    @Property(tries = 300, seed = "1")
    void quotedWordsRoundTripWithExpansionEnabled(@ForAll List<String> words) {
        Variables variables = new Variables();
        variables.beginBatch(true);

        assertThat(ShellTokenizer.split(
                        words.stream().map(ShellTokenizer::quote).collect(joining(" \\\n")), variables))
                .isEqualTo(words);
    }
}
