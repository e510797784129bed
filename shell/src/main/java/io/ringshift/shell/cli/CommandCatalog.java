package io.ringshift.shell.cli;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.jline.utils.Levenshtein;

/** Looks up commands by name, and builds suggestions for unknown names. */
record CommandCatalog(List<CommandSpec> commands) {
    private static final int MAX_INPUT_LENGTH = 64;
    private static final Pattern SQL = Pattern.compile("select|with|insert|update|delete");

    Optional<CommandSpec> find(String name) {
        String canonicalName = name.equals("quit") ? "exit" : name;
        return commands.stream()
                .filter(command -> command.name().equals(canonicalName))
                .findFirst();
    }

    /** The commands whose first word this is, such as those of "shard". */
    List<CommandSpec> findByGroup(String word) {
        return commands.stream()
                .filter(command -> command.name().startsWith(word + " "))
                .toList();
    }

    /** Returns the distinct first words of all commands, in declaration order. */
    List<String> getFirstWords() {
        return commands.stream()
                .map(command -> command.name().split(" ", 2)[0])
                .distinct()
                .toList();
    }

    /** Returns the subcommand names of the group {@code first}; see {@link #findByGroup}. */
    List<String> getSubcommandNames(String first) {
        return findByGroup(first).stream()
                .map(command -> command.name().substring(first.length() + 1))
                .toList();
    }

    RingshiftException createUnknownCommandError(String name) {
        String first = name.split(" ", 2)[0];
        List<String> siblings =
                findByGroup(first).stream().map(CommandSpec::name).toList();
        if (SQL.matcher(first).matches()) {
            return RingshiftException.usage(
                    ErrorCode.UNKNOWN_COMMAND,
                    "Unknown command '" + first + "'. Pass SQL as a quoted argument: sql \""
                            + first.toUpperCase(Locale.ROOT) + " ...\"");
        }
        if (siblings.isEmpty()) {

            List<String> suffixMatches = commands.stream()
                    .filter(command -> command.name().endsWith(" " + first))
                    .map(command -> "'" + command.name() + "'")
                    .toList();
            String suggestion = suffixMatches.isEmpty()
                    ? suggestName(first, getFirstWords())
                    : " Did you mean " + String.join(" or ", suffixMatches) + "?";
            return RingshiftException.usage(
                    ErrorCode.UNKNOWN_COMMAND,
                    "Unknown command '" + SecretMasker.maskAndTruncate(name) + "'." + suggestion
                            + " 'help' lists the commands.");
        }

        String choice = "'" + first + "' requires a subcommand: " + String.join(", ", getSubcommandNames(first)) + ".";
        return RingshiftException.usage(
                ErrorCode.UNKNOWN_COMMAND,
                name.equals(first)
                        ? choice
                        : "Unknown command '" + SecretMasker.maskAndTruncate(name) + "'." + suggestName(name, siblings)
                                + " " + choice);
    }

    /**
     * Like {@link #suggestName}, but stricter, because user-defined names are short and similar: s3 is not a typo for
     * s1.
     */
    static String suggestIdentifier(String input, Collection<String> names) {
        String lower = input.toLowerCase(Locale.ROOT);
        return suggestNearest(
                lower,
                names,
                name -> Levenshtein.distance(lower, name.toLowerCase(Locale.ROOT)) <= Math.min(2, lower.length() / 3));
    }

    /**
     * Returns a suggestion with a leading space, or an empty string if none of {@code names} is similar to
     * {@code input}.
     */
    static String suggestName(String input, Collection<String> names) {
        return suggestNearest(
                input,
                names,
                name -> Levenshtein.distance(input, name) <= Math.min(2, input.length() - 1) || name.startsWith(input));
    }

    private static String suggestNearest(String input, Collection<String> names, Predicate<String> isNear) {
        if (input.length() > MAX_INPUT_LENGTH) {
            return "";
        }
        return names.stream()
                .filter(name -> name.length() <= 2 * MAX_INPUT_LENGTH)
                .filter(isNear)
                .min(Comparator.comparingInt(name -> Levenshtein.distance(input, name)))
                .map(name -> " Did you mean '" + name + "'?")
                .orElse("");
    }
}
