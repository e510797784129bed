package io.ringshift.bench;

import com.google.common.base.Splitter;
import com.google.common.primitives.Ints;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The {@code --name value} pairs of a command line. Reading an option consumes it, so that any remaining option is a
 * usage error.
 */
final class BenchOptions {
    private final Map<String, String> unread = new LinkedHashMap<>();

    static final class UsageException extends RuntimeException {
        private static final long serialVersionUID = 1L;

        UsageException(String message) {
            super(message);
        }
    }

    private enum Switch {
        ON,
        OFF
    }

    BenchOptions(List<String> words) {
        for (int i = 0; i < words.size(); i += 2) {
            if (i + 1 == words.size() || unread.put(words.get(i), words.get(i + 1)) != null) {
                throw new UsageException(words.get(i) + " must be passed once, with a value.");
            }
        }
    }

    int readInt(String name, int defaultValue, int min, int max) {
        String text = unread.remove(name);
        Integer value = text == null ? Integer.valueOf(defaultValue) : Ints.tryParse(text);
        if (value == null || value < min || value > max) {
            throw new UsageException(
                    name + " must be an integer from " + min + " to " + max + " (was '" + text + "').");
        }
        return value;
    }

    <E extends Enum<E>> E readEnum(String name, E defaultValue) {
        String text = unread.remove(name);
        return text == null ? defaultValue : parseEnum(name, text, defaultValue.getDeclaringClass());
    }

    /** Reads a comma-separated list of constants. The default is all constants of {@code type}. */
    <E extends Enum<E>> Set<E> readEnumSet(String name, Class<E> type) {
        String text = unread.remove(name);
        return text == null
                ? EnumSet.allOf(type)
                : EnumSet.copyOf(Splitter.on(',')
                        .splitToStream(text)
                        .map(item -> parseEnum(name, item, type))
                        .toList());
    }

    private static <E extends Enum<E>> E parseEnum(String name, String text, Class<E> type) {
        List<E> choices = List.of(type.getEnumConstants());
        List<String> choiceNames = choices.stream()
                .map(choice -> choice.name().toLowerCase(Locale.ROOT).replace('_', '-'))
                .toList();
        int index = choiceNames.indexOf(text.toLowerCase(Locale.ROOT));
        if (index < 0) {
            throw new UsageException(name + " must be one of " + choiceNames + ".");
        }
        return choices.get(index);
    }

    Optional<String> readString(String name) {
        return Optional.ofNullable(unread.remove(name));
    }

    boolean readBoolean(String name, boolean defaultValue) {
        return readEnum(name, defaultValue ? Switch.ON : Switch.OFF) == Switch.ON;
    }

    void requireAllRead() {
        unread.keySet().stream().findFirst().ifPresent(name -> {
            throw new UsageException("Unknown option " + name + ".");
        });
    }
}
