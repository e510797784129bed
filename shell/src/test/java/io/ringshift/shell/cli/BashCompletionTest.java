package io.ringshift.shell.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.shell.commands.Commands;
import java.io.IOException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BashCompletionTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            reb                        | rebalance
            --zk zk1 rebalance ap      | apply
            rebalance apply --ho       | --hold
            shard add s1 --url u --su  | --suffix
            shard list --js            | --json
            rebalance apply --plan ''  | ~~
            -f ''                      | ~~
            """)
    void completesInARealBash(String input, String expectedCompletions) throws IOException {
        String script = BashCompletion.generateScript(new CommandCatalog(Commands.getAllCommandSpecs()))
                + "\nCOMP_WORDS=(ringshift " + input
                + "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _ringshift; echo \"${COMPREPLY[*]}\"";
        Process bash = new ProcessBuilder("bash", "-c", script)
                .redirectErrorStream(true)
                .start();

        assertThat(new String(bash.getInputStream().readAllBytes(), UTF_8).strip())
                .isEqualTo(expectedCompletions);
    }
}
