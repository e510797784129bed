package io.ringshift.shell.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.jline.reader.Candidate;
import org.jline.reader.Parser.ParseContext;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests the completion candidates at each cursor position. PromptTest covers completion against a live cluster. */
class CompletionTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ring _                                     | show, locate, simulate
            --json RING _                              | show, locate, simulate
            help ring _                                | show, locate, simulate
            shard weight _                             | shard
            shard weight s1 _                          |
            shard add _                                |
            shard add s1 --weight _                    |
            rebalance plan --by _                      | slots, bytes
            rebalance plan --remove s1 --remove=_      | --remove=shard
            rebalance report --out a _                 | --plan
            verify --repair _                          | registered table
            table add orders --key _                   | column
            id next --count 5 _                        | ID sequence
            id create a --type _                       | segment, slotted, snowflake, dated
            sync run _                                 | sync job
            nonsense _                                 |
            """)
    void offersCandidatesForCursorPosition(String input, String expectedCandidates) {
        String line = input.replace("_", "");
        List<Candidate> candidates = new ArrayList<>();

        new CommandCompleter(ParserTest.CATALOG, (live, given) -> List.of(live.noun(), "\033[2J"))
                .complete(
                        null, new MultilineInputParser().parse(line, line.length(), ParseContext.COMPLETE), candidates);

        assertThat(candidates)
                .map(Candidate::value)
                .containsExactly(expectedCandidates == null ? new String[0] : expectedCandidates.split(", "));
    }
}
