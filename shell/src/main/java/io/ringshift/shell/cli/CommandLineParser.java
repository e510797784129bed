package io.ringshift.shell.cli;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.cli.OptionSpec.Cardinality;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.shell.core.command.CommandArgument;
import org.springframework.shell.core.command.CommandOption;
import org.springframework.shell.core.command.ParsedInput;

/**
 * Parses tokens into a command with validated values, or throws a usage error. Replaces Spring Shell's parser and
 * executor, which ignore unknown options and extra arguments, so that {@code rebalance apply hold} would start a
 * cutover, and which report success for an unknown subcommand.
 */
final class CommandLineParser {
    /** Not a negative number, and not SQL that starts with a comment. */
    private static final Pattern OPTION = Pattern.compile("(?s)-(?![0-9.])[^\\s=]++(=.*)?");

    private static final String END_OF_OPTIONS = "--";

    private final CommandCatalog catalog;
    private final Deque<String> words;
    private final List<OptionSpec<?>> allowed = new ArrayList<>(GlobalOptions.ALL);
    private final List<CommandOption> options = new ArrayList<>();
    private final List<CommandArgument> arguments = new ArrayList<>();
    private final Arguments parsed = new Arguments(new ParsedInput("", List.of(), options, arguments));
    private String name = "";
    private @Nullable CommandSpec commandSpec;

    private CommandLineParser(CommandCatalog catalog, List<String> words) {
        this.catalog = catalog;
        this.words = new ArrayDeque<>(words);
    }

    static Arguments parse(CommandCatalog catalog, List<String> words) {
        return new CommandLineParser(catalog, words).parse();
    }

    /** Returns whether {@code words} contains {@code flag}, without parsing them; they may be invalid. */
    static boolean containsFlag(List<String> words, OptionSpec<?> flag) {
        return words.stream().takeWhile(word -> !word.equals(END_OF_OPTIONS)).anyMatch(flag.name()::equalsIgnoreCase);
    }

    /**
     * Describes what may follow a partial command line.
     *
     * @param command the part of the command name parsed so far
     * @param value the parameter that the next token supplies, unless that token is an option
     * @param options the options that may still be given; empty if an option's value is required next
     */
    record CompletionContext(
            String command,
            Arguments parsedArguments,
            @Nullable OptionSpec<?> value,
            List<OptionSpec<?>> options) {}

    static CompletionContext parsePrefix(CommandCatalog catalog, List<String> words) {
        return new CommandLineParser(catalog, words).parsePrefix();
    }

    private CompletionContext parsePrefix() {
        String last = words.isEmpty() ? "" : words.getLast();
        boolean endsWithOption = OPTION.matcher(last).matches() && !last.contains("=");
        if (endsWithOption) {
            words.removeLast();
        }
        consumeWords();
        if (endsWithOption) {
            OptionSpec<?> option = findOption(last.toLowerCase(Locale.ROOT));
            if (!option.isFlag()) {
                return new CompletionContext(name, parsed, option, List.of());
            }
            consumeOption(last);
        }
        List<OptionSpec<?>> remainingOptions = allowed.stream()
                .filter(option -> option.isOption() && (option.cardinality() == Cardinality.ANY || !parsed.has(option)))
                .filter(option -> name.isEmpty() || !GlobalOptions.BATCH_ONLY.contains(option))
                .toList();
        return new CompletionContext(
                name,
                parsed,
                commandSpec == null ? null : findNextArgument(commandSpec).orElse(null),
                remainingOptions);
    }

    private void consumeWords() {
        boolean optionsEnded = false;
        while (!words.isEmpty()) {
            String word = words.remove();
            if (!optionsEnded && word.equals(END_OF_OPTIONS)) {
                optionsEnded = true;
            } else if (!optionsEnded && OPTION.matcher(word).matches()) {
                consumeOption(word.equals("-h") ? GlobalOptions.HELP.name() : word);
            } else if (commandSpec == null) {
                consumeCommandWord(word);
            } else {
                consumeArgument(commandSpec, word);
            }
        }
    }

    private Arguments parse() {
        consumeWords();
        if (parsed.has(GlobalOptions.HELP)) {
            // Spring Shell would answer this option itself, without the usage line or JSON.
            options.removeIf(option -> GlobalOptions.HELP.getBareName().equals(option.longName()));
            List<CommandArgument> topic =
                    name.isEmpty() ? List.of() : List.of(createArgument(BuiltinCommands.TOPIC, name));
            return new Arguments(new ParsedInput(BuiltinCommands.NAME, List.of(), options, topic));
        }
        if (parsed.has(GlobalOptions.VERSION)) {
            return new Arguments(new ParsedInput(BuiltinCommands.VERSION, List.of(), options, List.of()));
        }
        validateCommandLine();
        return new Arguments(new ParsedInput(name, List.of(), options, arguments));
    }

    private void consumeCommandWord(String word) {
        name = (name + " " + word.toLowerCase(Locale.ROOT)).strip();
        commandSpec = catalog.find(name).orElse(null);
        if (commandSpec != null) {
            name = commandSpec.name();
            allowed.addAll(commandSpec.parameters());
        } else if (catalog.findByGroup(name).isEmpty()) {
            throw catalog.createUnknownCommandError(name);
        }
    }

    private void consumeOption(String word) {
        String[] parts = word.split("=", 2);
        OptionSpec<?> option = findOption(parts[0].toLowerCase(Locale.ROOT));
        if (option.cardinality() != Cardinality.ANY && parsed.has(option)) {
            throw createUsageError(ErrorCode.CONFLICTING_OPTIONS, option.name() + " is given twice. Specify it once.");
        }
        String value = "";
        if (option.isFlag()) {
            if (parts.length > 1) {
                throw createUsageError(
                        ErrorCode.INVALID_ARGUMENT, option.name() + " takes no value. Remove the value or the option.");
            }
        } else if (parts.length > 1) {
            value = parts[1];
        } else if (words.isEmpty() || OPTION.matcher(words.element()).matches()) {
            throw createUsageError(
                    ErrorCode.INVALID_ARGUMENT, option.name() + " needs a value: " + option.formatSyntax() + ".");
        } else {
            value = words.remove();
        }
        option.convertValue(value);
        options.add(Arguments.createOption(option, value));
    }

    private OptionSpec<?> findOption(String optionName) {
        for (OptionSpec<?> parameter : allowed) {
            if (parameter.name().equals(optionName)) {
                return parameter;
            }
        }
        List<String> names = allowed.stream()
                .filter(OptionSpec::isOption)
                .map(OptionSpec::name)
                .toList();
        // A password may directly follow -p, as in the mysql client, so it is not echoed.
        String displayName = optionName.startsWith("-p") ? "-p" : SecretMasker.maskAndTruncate(optionName);
        throw createUsageError(
                ErrorCode.UNKNOWN_COMMAND,
                "Unknown option " + displayName
                        + (commandSpec == null ? " before a command" : " for '" + name + "'") + "."
                        + CommandCatalog.suggestName(optionName, names));
    }

    private Optional<OptionSpec<?>> findNextArgument(CommandSpec commandSpec) {
        return commandSpec.parameters().stream()
                .filter(parameter -> !parameter.isOption())
                .skip(arguments.size())
                .findFirst();
    }

    private void consumeArgument(CommandSpec commandSpec, String word) {
        OptionSpec<?> next = findNextArgument(commandSpec)
                .orElseThrow(() -> createUsageError(
                        ErrorCode.INVALID_ARGUMENT,
                        "Too many arguments: '" + SecretMasker.maskAndTruncate(word) + "'."
                                + (arguments.isEmpty() ? "" : " Put quotes around a value that has spaces.")));
        next.convertValue(word);
        arguments.add(createArgument(next, word));
    }

    private CommandArgument createArgument(OptionSpec<?> parameter, String value) {
        return CommandArgument.with()
                .index(arguments.size())
                .description(parameter.name())
                .value(value)
                .build();
    }

    private void validateCommandLine() {
        if (parsed.has(GlobalOptions.ZK) && parsed.has(GlobalOptions.SANDBOX)) {
            throw createUsageError(
                    ErrorCode.CONFLICTING_OPTIONS, "--zk cannot be combined with --sandbox. Remove one of them.");
        }
        if (parsed.has(GlobalOptions.FILE) && !name.isEmpty()) {
            throw createUsageError(
                    ErrorCode.CONFLICTING_OPTIONS, "-f runs a batch file and cannot be combined with a command.");
        }
        for (OptionSpec<?> option : List.of(GlobalOptions.VAR, GlobalOptions.DRY_RUN)) {
            if (parsed.has(option) && !name.isEmpty()) {
                throw createUsageError(
                        ErrorCode.CONFLICTING_OPTIONS,
                        option.name() + " applies to a whole batch file. Use it with -f FILE and without a command.");
            }
        }
        if (commandSpec == null) {
            if (!name.isEmpty()) {
                throw catalog.createUnknownCommandError(name);
            }
            return;
        }
        for (OptionSpec<?> parameter : commandSpec.parameters()) {
            if (parameter.cardinality() == Cardinality.ONCE && !parsed.has(parameter)) {
                throw createUsageError(
                        ErrorCode.CONFLICTING_OPTIONS, "'" + name + "' needs " + parameter.formatSyntax() + ".");
            }
        }
        commandSpec.rule().accept(parsed);
    }

    private RingshiftException createUsageError(ErrorCode errorCode, String problem) {
        return RingshiftException.usage(
                errorCode,
                problem + (commandSpec == null ? " 'help' shows the usage." : "\nUsage: " + commandSpec.formatUsage()));
    }
}
