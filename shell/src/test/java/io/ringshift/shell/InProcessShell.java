package io.ringshift.shell;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.ringshift.shell.cli.CommandRunner;
import io.ringshift.shell.commands.Commands;
import java.io.ByteArrayOutputStream;
import java.util.HashMap;
import java.util.Map;

/**
 * Runs shell commands in the test's JVM, each with its own connections. Unlike {@link ShellProcessFixture}, it starts no process, so
 * a test can run hundreds.
 */
final class InProcessShell {
    final Map<String, String> environment = new HashMap<>();

    /** Runs {@code line}, with the prompt's quoting rules, and asserts exit code 0. */
    @CanIgnoreReturnValue
    ShellProcessFixture.Result runSuccessfully(String line) {
        ShellProcessFixture.Result result = run(line);
        assertThat(result.code())
                .as("exit code of '%s': %s", line, result.err())
                .isZero();
        return result;
    }

    ShellProcessFixture.Result run(String line) {
        ByteArrayOutputStream stdout = new ByteArrayOutputStream();
        ByteArrayOutputStream stderr = new ByteArrayOutputStream();
        try (CommandRunner runner =
                CommandRunner.create(Commands.getAllCommandSpecs(), Map.copyOf(environment), stdout, stderr)) {
            return new ShellProcessFixture.Result(runner.run(line), stdout.toString(UTF_8), stderr.toString(UTF_8));
        }
    }
}
