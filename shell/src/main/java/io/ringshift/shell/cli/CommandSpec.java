package io.ringshift.shell.cli;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * A command as it is declared.
 *
 * @param name one word or two
 * @param example a whole line; the name alone until {@link #example(String)} adds to it
 * @param rule checks the parameters against each other, before anything runs
 */
public record CommandSpec(
        String name,
        String summary,
        List<OptionSpec<?>> parameters,
        String example,
        Consumer<Arguments> rule,
        Consumer<CommandInvocation> action) {

    public static CommandSpec of(String name, String summary, Consumer<CommandInvocation> action) {
        return new CommandSpec(name, summary, List.of(), name, arguments -> {}, action);
    }

    public CommandSpec accepting(OptionSpec<?>... added) {
        return accepting(List.of(added));
    }

    /** Appends to the parameters, whose order is that of the usage line. */
    public CommandSpec accepting(List<OptionSpec<?>> added) {
        return new CommandSpec(
                name,
                summary,
                Stream.concat(parameters.stream(), added.stream()).toList(),
                example,
                rule,
                action);
    }

    /** {@code arguments} is what follows the name. */
    public CommandSpec example(String arguments) {
        return new CommandSpec(name, summary, parameters, name + " " + arguments, rule, action);
    }

    /** Appends a check to the rule. */
    public CommandSpec rule(Consumer<Arguments> check) {
        return new CommandSpec(name, summary, parameters, example, rule.andThen(check), action);
    }

    /** Appends a check that fails with {@code message} if the given options satisfy {@code isConflict}. */
    public CommandSpec rejectIf(Predicate<Arguments> isConflict, String message) {
        return rule(arguments -> Arguments.rejectIf(isConflict.test(arguments), message));
    }

    String formatUsage() {
        return Stream.concat(Stream.of(name), parameters.stream().map(OptionSpec::formatUsage))
                .collect(joining(" "));
    }
}
