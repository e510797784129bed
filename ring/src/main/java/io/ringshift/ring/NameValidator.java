package io.ringshift.ring;

import java.util.regex.Pattern;

/** The rule for names that operators choose and that become ZooKeeper paths. */
public final class NameValidator {
    private static final Pattern NAME = Pattern.compile("[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}");

    private NameValidator() {}

    /** Returns {@code name}, or throws a usage error that calls it a {@code kind} name. */
    public static String requireValid(String kind, String name) {
        if (!NAME.matcher(name).matches()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "'" + name + "' is not a valid " + kind + " name."
                            + " Use 1 to 64 letters, digits, '_', '-' or '.', and start with a letter, digit or '_'.");
        }
        return name;
    }
}
