package io.ringshift.shell.cli;

import io.ringshift.ring.NameValidator;
import java.math.BigInteger;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Converters that parse and validate the values of a {@link OptionSpec}. */
public final class OptionConverters {
    private OptionConverters() {}

    public static String parseText(String value) {
        if (value.isBlank()) {
            throw new IllegalArgumentException("The value must not be empty.");
        }
        return value;
    }

    public static Function<String, String> createNameParser(String kind) {
        return value -> NameValidator.requireValid(kind, value);
    }

    public static Function<String, Long> createLongParser(long min, long max) {
        return value -> {
            if (value.matches("[+-]?[0-9]{1,19}") && new BigInteger(value).bitLength() < Long.SIZE) {
                long number = Long.parseLong(value);
                if (number >= min && number <= max) {
                    return number;
                }
            }
            throw new IllegalArgumentException("Expected an integer from " + min + " to " + max + ".");
        };
    }

    public static Function<String, Integer> createIntParser(int min, int max) {
        return createLongParser(min, max).andThen(Long::intValue);
    }

    /** Returns {@code value}, or throws with {@code message} unless it matches {@code regex}. */
    public static String requireMatch(String value, String regex, String message) {
        if (!value.matches(regex)) {
            throw new IllegalArgumentException(message);
        }
        return value;
    }

    public static double parsePercent(String value) {
        requireMatch(value, "[0-9]{1,3}(\\.[0-9]{1,6})?%?", "Expected a percentage, such as 25 or 0.5.");
        return Double.parseDouble(value.replace("%", ""));
    }

    public static Duration parseDuration(String value) {
        Matcher parts =
                Pattern.compile("(?i)([0-9]{1,9}(?:\\.[0-9]{1,3})?)(ms|s|m|h)").matcher(value);
        if (!parts.matches()) {
            throw new IllegalArgumentException("Expected a duration with its unit, such as 250ms or 2s.");
        }
        int unitMillis = switch (parts.group(2).toLowerCase(Locale.ROOT)) {
            case "ms" -> 1;
            case "s" -> 1000;
            case "m" -> 60_000;
            default -> 3_600_000;
        };
        return Duration.ofMillis(Math.round(Double.parseDouble(parts.group(1)) * unitMillis));
    }

    /** At the prompt and in a batch file, no shell has expanded a leading {@code ~/}. */
    public static Path parsePath(String value) {
        return value.startsWith("~/") ? getHomeDirectory().resolve(value.substring(2)) : Path.of(parseText(value));
    }

    static Path getHomeDirectory() {
        return Path.of(System.getenv().getOrDefault("HOME", System.getProperty("user.home")));
    }
}
