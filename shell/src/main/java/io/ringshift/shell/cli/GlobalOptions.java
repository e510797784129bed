package io.ringshift.shell.cli;

import static io.ringshift.shell.cli.OptionSpec.fileOption;
import static io.ringshift.shell.cli.OptionSpec.flag;
import static io.ringshift.shell.cli.OptionSpec.option;
import static io.ringshift.shell.cli.OptionSpec.textOption;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Options that are valid for every command, at any position. */
final class GlobalOptions {
    static final OptionSpec<String> ZK =
            textOption("--zk", "HOST:PORT[,...]", "ZooKeeper's address (default RINGSHIFT_ZK)");
    static final OptionSpec<String> CLUSTER = option(
            "--cluster",
            "NAME",
            "the cluster (default RINGSHIFT_CLUSTER, else 'default')",
            OptionConverters.createNameParser("cluster"));
    static final OptionSpec<String> SANDBOX = flag("--sandbox", "use the running sandbox");
    static final OptionSpec<String> JSON = flag("--json", "print one JSON document for each command");
    static final OptionSpec<String> YES = flag("--yes", "skip confirmation prompts");
    static final OptionSpec<String> DEBUG = flag("--debug", "show stack traces and library logs");
    static final OptionSpec<Path> FILE = fileOption("-f", "run a batch file; '-' is standard input");
    static final OptionSpec<Map.Entry<String, String>> VAR = option(
                    "--var", "NAME=VALUE", "set a batch file variable", Variables::parseAssignment)
            .repeatable();
    static final OptionSpec<String> DRY_RUN = flag("--dry-run", "validate a batch file without running it");
    static final OptionSpec<String> HELP = flag("--help", "show help");
    static final OptionSpec<String> VERSION = flag("--version", "show the version");

    static final List<OptionSpec<?>> ALL =
            List.of(ZK, CLUSTER, SANDBOX, JSON, YES, DEBUG, FILE, VAR, DRY_RUN, HELP, VERSION);

    /** Options inherited by every line of a batch file or interactive session. */
    static final List<OptionSpec<?>> INHERITED = List.of(ZK, CLUSTER, SANDBOX, JSON, YES, DEBUG);

    /** Options that apply to a whole batch and cannot be combined with a command. */
    static final List<OptionSpec<?>> BATCH_ONLY = List.of(FILE, VAR, DRY_RUN);

    private GlobalOptions() {}
}
