package io.ringshift.shell.cli;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Variables defined by {@code set} and {@code --var}. If neither is used, a dollar sign is literal. Environment
 * variables are never read, because they hold the passwords.
 */
final class Variables {
    static final String SET = "set";
    static final OptionSpec<Map.Entry<String, String>> ASSIGNMENT =
            OptionSpec.argument("NAME=VALUE", "the value of ${NAME} in subsequent lines", Variables::parseAssignment);

    private static final String NAME = "[A-Za-z_]\\w*+";
    private static final Pattern REFERENCE = Pattern.compile("\\{(" + NAME + ")}|(" + NAME + ")");

    private final Map<String, String> overrides = new HashMap<>();
    private final Map<String, String> values = new HashMap<>();
    private final Set<String> unused = new LinkedHashSet<>();
    private boolean inUse;
    private long expandedLength;

    /** With the values of a line's {@code --var} options. */
    static Variables of(Arguments arguments) {
        Variables variables = new Variables();
        for (Map.Entry<String, String> variable : arguments.getAll(GlobalOptions.VAR)) {
            Arguments.rejectIf(
                    variables.overrides.put(variable.getKey(), variable.getValue()) != null,
                    "--var sets " + variable.getKey() + " twice. Set it once.");
            variables.set(variable);
            variables.unused.add(variable.getKey());
        }
        return variables;
    }

    static CommandSpec createCommand() {
        return CommandSpec.of(
                        SET, "Set a variable in a batch file or the interactive shell", Variables::rejectOutsideBatch)
                .accepting(ASSIGNMENT)
                .example("db1=mysql://admin@db1:3306/shop");
    }

    /** Batch and REPL lines apply {@code set} during parsing, so this is reached only from the process arguments. */
    private static void rejectOutsideBatch(CommandInvocation call) {
        throw RingshiftException.usage(
                ErrorCode.INVALID_ARGUMENT,
                "'set' is valid only in a batch file or the interactive shell. Pass values to a"
                        + " batch file with --var NAME=VALUE.");
    }

    static Map.Entry<String, String> parseAssignment(String text) {
        String[] parts = text.split("=", 2);
        if (parts.length < 2 || !parts[0].matches(NAME)) {
            throw new IllegalArgumentException(
                    "Write NAME=VALUE, with no space around '=', and a name of letters, digits and '_'.");
        }
        return Map.entry(parts[0], parts[1]);
    }

    /**
     * Resets per-batch state. If {@code hasSetCommand} is true, expansion is enabled from the first line, so using a variable
     * before its {@code set} is an error.
     */
    void beginBatch(boolean hasSetCommand) {
        inUse |= hasSetCommand;
        expandedLength = 0;
    }

    boolean isInUse() {
        return inUse;
    }

    /** Sets {@code variable}. A value from {@code --var} takes precedence. */
    void set(Map.Entry<String, String> variable) {
        inUse = true;
        values.put(variable.getKey(), overrides.getOrDefault(variable.getKey(), variable.getValue()));
    }

    /**
     * Appends the expansion of the dollar sign before index {@code index} to {@code word}, and returns the index at which
     * parsing continues.
     */
    int expandReference(String text, int index, StringBuilder word) {
        Matcher reference = REFERENCE.matcher(text).region(index, text.length());
        if (!inUse || !reference.lookingAt()) {
            if (inUse && text.startsWith("{", index)) {
                throw RingshiftException.usage(
                        ErrorCode.SYNTAX_ERROR, "'${' begins a variable. Write ${NAME}, or \\$ for a dollar sign.");
            }
            word.append('$');
            return index;
        }
        word.append(resolveValue(reference.group(reference.group(1) == null ? 2 : 1)));
        return reference.end();
    }

    private String resolveValue(String name) {
        String value = values.get(name);
        if (value == null) {
            String displayName = SecretMasker.maskAndTruncate(name);
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The variable " + displayName + " is not set."
                            + CommandCatalog.suggestIdentifier(name, values.keySet()) + " Write 'set " + displayName
                            + "=VALUE' on an earlier line, pass --var " + displayName
                            + "=VALUE, or write \\$ for a dollar sign.");
        }
        unused.remove(name);
        expandedLength += value.length();
        if (expandedLength > BatchSource.MAX_BYTES) {
            throw RingshiftException.usage(
                    ErrorCode.LIMIT_EXCEEDED,
                    "Variable expansion in a batch is limited to " + BatchSource.MAX_MEBIBYTES
                            + " MiB in total. Split the batch.");
        }
        return value;
    }

    /** Rejects an unused {@code --var}: a mistyped name would silently leave the file's own value in effect. */
    void requireAllUsed(String source) {
        if (!unused.isEmpty()) {
            String name = unused.iterator().next();
            List<String> others = values.keySet().stream()
                    .filter(known -> !unused.contains(known))
                    .toList();
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "--var sets " + SecretMasker.maskAndTruncate(name) + ", which " + source + " does not use."
                            + CommandCatalog.suggestIdentifier(name, others));
        }
    }
}
