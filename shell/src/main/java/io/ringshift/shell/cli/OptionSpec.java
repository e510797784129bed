package io.ringshift.shell.cli;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * An option or argument of a command.
 *
 * @param name {@code --weight} for an option, {@code NAME} for an argument
 * @param placeholder what help calls an option's value; empty for a flag or an argument
 * @param converter checks and converts a value without touching a file or server; it throws {@link
 *     IllegalArgumentException} with the rule that the value breaks
 */
public record OptionSpec<T>(
        String name,
        String placeholder,
        String description,
        Function<String, T> converter,
        Cardinality cardinality,
        @Nullable String defaultValue,
        ValueHint valueHint) {

    /** How often it may be given. */
    public enum Cardinality {
        ONCE,
        AT_MOST_ONCE,
        ANY
    }

    public static OptionSpec<String> flag(String name, String description) {
        return option(name, "", description, Function.identity());
    }

    public static <T> OptionSpec<T> option(
            String name, String placeholder, String description, Function<String, T> converter) {
        return new OptionSpec<>(
                name, placeholder, description, converter, Cardinality.AT_MOST_ONCE, null, ValueHint.ANYTHING);
    }

    public static OptionSpec<String> textOption(String name, String placeholder, String description) {
        return option(name, placeholder, description, OptionConverters::parseText);
    }

    public static OptionSpec<Path> fileOption(String name, String description) {
        return option(name, "FILE", description, OptionConverters::parsePath);
    }

    public static OptionSpec<Duration> durationOption(String name, String description) {
        return option(name, "TIME", description, OptionConverters::parseDuration);
    }

    public static OptionSpec<Integer> integerOption(String name, String description, int min, int max) {
        return option(name, "N", description, OptionConverters.createIntParser(min, max));
    }

    public static OptionSpec<Long> longOption(String name, String description, long min, long max) {
        return option(name, "N", description, OptionConverters.createLongParser(min, max));
    }

    public static OptionSpec<String> textArgument(String name, String description) {
        return argument(name, description, OptionConverters::parseText);
    }

    public static <T> OptionSpec<T> argument(String name, String description, Function<String, T> converter) {
        return new OptionSpec<>(name, "", description, converter, Cardinality.ONCE, null, ValueHint.ANYTHING);
    }

    public OptionSpec<T> required() {
        return withCardinality(Cardinality.ONCE);
    }

    public OptionSpec<T> optional() {
        return withCardinality(Cardinality.AT_MOST_ONCE);
    }

    public OptionSpec<T> repeatable() {
        return withCardinality(Cardinality.ANY);
    }

    private OptionSpec<T> withCardinality(Cardinality cardinality) {
        return new OptionSpec<>(name, placeholder, description, converter, cardinality, defaultValue, valueHint);
    }

    public OptionSpec<T> withDefault(String defaultValue) {
        return new OptionSpec<>(name, placeholder, description, converter, cardinality, defaultValue, valueHint);
    }

    public OptionSpec<T> withValueHint(ValueHint valueHint) {
        return new OptionSpec<>(name, placeholder, description, converter, cardinality, defaultValue, valueHint);
    }

    public OptionSpec<T> withChoices(String... words) {
        return withValueHint(new ValueHint.OneOf(List.of(words)));
    }

    boolean isFile() {
        return name.equals("FILE") || placeholder.equals("FILE");
    }

    boolean isOption() {
        return name.startsWith("-");
    }

    boolean isFlag() {
        return isOption() && placeholder.isEmpty();
    }

    /** Returns the name without leading dashes, as Spring Shell stores it. */
    String getBareName() {
        return name.substring(name.startsWith("--") ? 2 : isOption() ? 1 : 0);
    }

    T convertValue(String value) {
        try {
            return converter.apply(value);
        } catch (IllegalArgumentException e) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "Invalid value '" + SecretMasker.maskAndTruncate(value) + "' for " + name + ". " + e.getMessage());
        }
    }

    /** Returns the command-line syntax, such as {@code --weight W}. */
    String formatSyntax() {
        return (name + " " + placeholder).strip();
    }

    /** The description, with the default. */
    String formatDescription() {
        return description + (defaultValue == null ? "" : " (default " + defaultValue + ")");
    }

    /** Returns the usage-line syntax, such as {@code [--weight W]}. */
    String formatUsage() {
        return switch (cardinality) {
            case ONCE -> formatSyntax();
            case AT_MOST_ONCE -> "[" + formatSyntax() + "]";
            case ANY -> "[" + formatSyntax() + "]...";
        };
    }
}
