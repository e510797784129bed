package io.ringshift.shell.cli;

import com.google.common.collect.ImmutableMap;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.ResourceBundle;

/** Reads the sections of a command's help from {@code help.properties}. Only {@code help} loads this class. */
final class CommandHelp {
    /** The heading of each section by its key suffix, in display order. */
    static final Map<String, String> HEADINGS = ImmutableMap.of(
            "details", "Details", "confirmation", "Confirmation", "json", "JSON fields", "manual", "Manual");

    private static final ResourceBundle TEXTS =
            ResourceBundle.getBundle(CommandHelp.class.getPackageName() + ".help", Locale.ROOT);

    private CommandHelp() {}

    /** Returns the sections that {@code command} has, by key suffix. Their text marks code with backticks. */
    static Map<String, String> getSections(String command) {
        Map<String, String> sections = new LinkedHashMap<>();
        for (String section : HEADINGS.keySet()) {
            String key = command.replace(' ', '.') + "." + section;
            if (TEXTS.containsKey(key)) {
                sections.put(section, TEXTS.getString(key));
            }
        }
        return sections;
    }
}
