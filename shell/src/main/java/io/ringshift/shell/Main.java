package io.ringshift.shell;

import io.ringshift.shell.cli.CommandRunner;
import io.ringshift.shell.commands.Commands;
import io.ringshift.shell.commands.PromptStatusProvider;
import java.util.List;

/** The {@code ringshift} command. */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) {
        System.exit(CommandRunner.main(
                Commands.getAllCommandSpecs(), PromptStatusProvider::describeActiveJobs, List.of(arguments)));
    }
}
