package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.fileOption;
import static io.ringshift.shell.cli.OptionSpec.option;

import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.cli.ValueHint;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Command options for a shard's URL and password source. */
final class ShardConnectionOptions {
    static final OptionSpec<String> URL = option(
            "--url",
            "URL",
            "mysql://USER@HOST[:PORT]/DATABASE[?sslMode=MODE][&sslCa=FILE]",
            ShardConnectionOptions::validateUrl);
    static final OptionSpec<String> PASSWORD_ENV = option(
            "--password-env",
            "VARIABLE",
            "the environment variable with the password (default RINGSHIFT_PASSWORD)",
            ShardConnectionOptions::validateVariableName);
    static final OptionSpec<Path> PASSWORD_FILE = fileOption("--password-file", "the file with the password")
            .withValueHint(ValueHint.InputFile.validatedBy(ShardConnectionOptions::requireReadable));

    static final List<OptionSpec<?>> PASSWORD_OPTIONS = List.of(PASSWORD_ENV, PASSWORD_FILE);

    private ShardConnectionOptions() {}

    private static String validateUrl(String url) {
        MysqlUrl.parse(url);
        return url.strip();
    }

    private static void requireReadable(Path file) {
        if (!Files.isReadable(file)) {
            throw RingshiftException.usage(
                    ErrorCode.CREDENTIALS_MISSING,
                    "Cannot read the password file " + file + ". Check its path and permissions.");
        }
    }

    private static String validateVariableName(String name) {
        // The error omits the value: passing "$VARIABLE" instead of the variable's name would put the password here.
        if (!name.matches("[A-Za-z_][A-Za-z0-9_]*")) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "--password-env takes the name of an environment variable, such as DB1_PASSWORD.");
        }
        return name;
    }

    static Shard buildShard(Arguments args, String name, String url, int weight, String suffix) {
        Arguments.rejectIf(
                args.has(PASSWORD_ENV) && args.has(PASSWORD_FILE), "Pass --password-env or --password-file, not both.");
        return new Shard(
                name,
                url,
                weight,
                suffix,
                args.getOrNull(PASSWORD_ENV),
                args.find(PASSWORD_FILE)
                        .map(file -> file.toAbsolutePath().toString())
                        .orElse(null),
                SlotSet.NONE);
    }
}
