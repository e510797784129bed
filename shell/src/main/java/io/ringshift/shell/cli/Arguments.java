package io.ringshift.shell.cli;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.shell.core.command.CommandArgument;
import org.springframework.shell.core.command.CommandOption;
import org.springframework.shell.core.command.ParsedInput;

/** A parsed line, whose values are read by their {@link OptionSpec}. */
public sealed class Arguments permits CommandInvocation {
    static final Arguments NONE = new Arguments(new ParsedInput("", List.of(), List.of(), List.of()));

    final ParsedInput input;

    Arguments(ParsedInput input) {
        this.input = input;
    }

    public boolean has(OptionSpec<?> parameter) {
        return getRawValues(parameter).findAny().isPresent();
    }

    public <T> List<T> getAll(OptionSpec<T> parameter) {
        return getRawValues(parameter).map(parameter::convertValue).toList();
    }

    public <T> Optional<T> find(OptionSpec<T> parameter) {
        return getRawValues(parameter)
                .findFirst()
                .or(() -> Optional.ofNullable(parameter.defaultValue()))
                .map(parameter::convertValue);
    }

    /** Returns the values of a repeatable option by key, in order. Rejects a duplicate key, which {@code noun} describes. */
    public <V> Map<String, V> getMap(OptionSpec<Map.Entry<String, V>> option, String noun) {
        Map<String, V> values = new LinkedHashMap<>();
        for (Map.Entry<String, V> entry : getAll(option)) {
            rejectIf(
                    values.put(entry.getKey(), entry.getValue()) != null,
                    option.name() + " specifies " + noun + " " + entry.getKey() + " twice. Specify it once.");
        }
        return values;
    }

    public <T> @Nullable T getOrNull(OptionSpec<T> parameter) {
        return find(parameter).orElse(null);
    }

    /** The value of a parameter that is required or has a default. */
    public <T> T get(OptionSpec<T> parameter) {
        return find(parameter).orElseThrow();
    }

    /** Throws a usage error with {@code message} if {@code isConflict}, a condition on the given options, is true. */
    public static void rejectIf(boolean isConflict, String message) {
        if (isConflict) {
            throw RingshiftException.usage(ErrorCode.CONFLICTING_OPTIONS, message);
        }
    }

    Stream<String> getRawValues(OptionSpec<?> parameter) {
        String name = parameter.getBareName();
        return (parameter.isOption()
                        ? input.options().stream()
                                .filter(option -> name.equals(option.longName()))
                                .map(CommandOption::value)
                        : input.arguments().stream()
                                .filter(argument -> name.equals(argument.description()))
                                .map(CommandArgument::value))
                .map(Objects::requireNonNull);
    }

    /** The command's name; empty if the line has only global options. */
    String getCommandName() {
        return input.commandName();
    }

    /**
     * Returns these arguments plus the global options of {@code outer}, such as those given with {@code -f}. This
     * line's own options take precedence.
     */
    Arguments inheritGlobalOptions(Arguments outer) {
        boolean hasOwnAddress = has(GlobalOptions.ZK) || has(GlobalOptions.SANDBOX);
        List<CommandOption> options = new ArrayList<>(input.options());
        for (OptionSpec<?> global : GlobalOptions.INHERITED) {
            if (!(hasOwnAddress && (global.equals(GlobalOptions.ZK) || global.equals(GlobalOptions.SANDBOX)))) {
                outer.getRawValues(global).forEach(value -> options.add(createOption(global, value)));
            }
        }
        return new Arguments(new ParsedInput(getCommandName(), List.of(), options, input.arguments()));
    }

    static CommandOption createOption(OptionSpec<?> parameter, String value) {
        return CommandOption.with()
                .longName(parameter.getBareName())
                .value(value)
                .build();
    }
}
