package io.ringshift.shell.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.shell.commands.Commands;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AuditedTest {
    private static final CommandCatalog CATALOG = new CommandCatalog(Commands.getAllCommandSpecs());

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            rebalance apply --yes --hold --budget 1s            | rebalance apply --hold --budget 1s
            verify orders --repair                              | verify orders --repair
            rebalance throttle --rows 5                         | rebalance throttle --rows 5
            rule remove 172849160741801e                        | rule remove 172849160741801e
            sql "CREATE USER u IDENTIFIED BY 'it''s' -- secret" | sql "CREATE USER u IDENTIFIED BY ?"
            sql 'UPDATE t SET a = "x", b = 0x41, c = 4111'      | sql "UPDATE t SET a = ?, b = ?, c = ?"
            sql "UPDATE t SET a = 'never closed"                | sql "UPDATE t SET a = ?"
            verify orders                                       |
            rebalance throttle                                  |
            sql " select 1"                                     |
            shard list                                          |
            sandbox down                                        |
            """)
    void recordsMutatingCommandsWithLiteralsRedacted(String line, String expectedEntry) {
        Arguments arguments = CommandLineParser.parse(CATALOG, ShellTokenizer.split(line));
        CommandSpec command = CATALOG.find(arguments.getCommandName()).orElseThrow();

        assertThat(
                        AuditInterceptor.isMutating(command, arguments)
                                ? AuditInterceptor.formatCommandLine(command, arguments)
                                : null)
                .isEqualTo(expectedEntry);
    }
}
