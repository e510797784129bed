package io.ringshift.shell.cli;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.commands.Commands;
import java.util.List;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.shell.core.command.CommandArgument;

class ParserTest {
    static final CommandCatalog CATALOG = new CommandCatalog(
            Stream.concat(Commands.getAllCommandSpecs().stream(), BuiltinCommands.createCommands().stream())
                    .toList());

    private static Arguments parse(String line) {
        return CommandLineParser.parse(CATALOG, ShellTokenizer.split(line));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            rebalance apply --hodl                     | Did you mean '--hold'?
            rebalance apply -hold                      | Did you mean '--hold'?
            rebalance apply hold                       | Too many arguments
            rebalance apply \u2013hold                 | Too many arguments
            rebalance apply --hold=false               | takes no value
            rebalance apply --hold --hold              | given twice
            rebalance apply --plan --hold              | --plan needs a value
            rebalance apply --plan                     | --plan needs a value
            rebalance apply --plan=                    | must not be empty
            rebalance aply                             | Did you mean 'rebalance apply'?
            rebalnce apply                             | Did you mean 'rebalance'?
            rebalance                                  | requires a subcommand: plan, apply
            rebalance switch --percent 0               | from 0.1 to 100
            rebalance switch --percent NaN             | Expected a percentage
            rebalance switch --budget 250              | with its unit
            rebalance plan --add s1:x                  | Expected an integer
            shard add s1                               | needs --url URL
            shard add s1 --url db1                     | mysql://USER@HOST
            shard weight s1 -1                         | from 0 to 1000000
            table add orders                           | either --key COLUMN or --broadcast
            table add orders --key a --broadcast       | either --key COLUMN or --broadcast
            id next a --count 9223372036854775808      | Expected an integer
            id create a --type uuid                    | segment, slotted, snowflake or dated
            id create a --type snowflake --start 5     | --start does not apply to
            id create a --lease 5m                     | --lease does not apply to
            id next a --key 1 --slot 1                 | not both
            id next a --table t                        | needs --key
            id next a --slot 16384                     | from 0 to 16383
            id decode 12                               | Pass --tag or --type
            id decode 12 --tag a --type dated          | not both
            id decode 12x --type slotted               | digits
            sql SELECT 1                               | Put quotes around
            sql "SELECT 1                              | not closed
            ring show --zk a:1 --sandbox               | --zk cannot be combined with --sandbox
            ring show -f file                          | cannot be combined with a command
            rebalance apply --dry-run                  | Use it with -f FILE
            ring show --var a=b                        | Use it with -f FILE
            SELECT 1                                   | Pass SQL as a quoted argument
            status                                     | 'sandbox status' or 'rebalance status'
            """)
    void rejectsInvalidInputWithHint(String line, String expectedHint) {
        assertThatThrownBy(() -> parse(line))
                .isInstanceOfSatisfying(
                        RingshiftException.class, e -> assertThat(e.kind()).isEqualTo(RingshiftException.Kind.USAGE))
                .hasMessageContaining(expectedHint);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            ring locate -7                             | -7
            --json RING --yes Locate --cluster=a Ab    | Ab
            ring locate -- --json                      | --json
            ring locate 'a  # "b' # comment            | a  # "b
            ring locate a#b                            | a#b
            ring locate "a\\"b\\n"                     | a"b\\n
            sql "-- why"                               | -- why
            """)
    void preservesArgumentValue(String line, String argument) {
        assertThat(parse(line).input.arguments()).map(CommandArgument::value).containsExactly(argument);
    }

    @ParameterizedTest
    @CsvSource({
        "shard add s0 --url mysql://admin:hunter2@db0/shop",
        "shard add s0 --url=mysql://admin:a@b/hunter2@db0/shop",
        "shard add s0 --url mysql://admin@db0/shop?password=hunter2",
        "shard add s0 mysql://admin:hunter2@db0/shop",
        "shard add s0 --password=hunter2",
        "shard add s0 -phunter2",
        "RINGSHIFT_PASSWORD=hunter2 ring show"
    })
    void errorMessagesOmitPasswords(String line) {
        assertThatThrownBy(() -> parse(line)).hasMessageNotContaining("hunter2");
        assertThat(SecretMasker.mayContainSecret(line)).isTrue();
    }

    @Property(tries = 300, seed = "1")
    void quotedWordsRoundTrip(@ForAll List<String> words) {
        String line = words.stream()
                .map(word -> "'" + word.replace("'", "'\\''") + "'")
                .collect(joining(" "));

        assertThat(ShellTokenizer.split(line)).isEqualTo(words);
    }

    @Test
    void everyCommandHasAnExampleThatParses() {
        assertThat(CATALOG.commands())
                .allSatisfy(command ->
                        assertThat(parse(command.example()).getCommandName()).isEqualTo(command.name()))
                .filteredOn(command -> !command.parameters().isEmpty())
                .allSatisfy(command -> assertThat(command.example()).isNotEqualTo(command.name()));
    }
}
