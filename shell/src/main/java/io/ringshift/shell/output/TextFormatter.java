package io.ringshift.shell.output;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jline.utils.WCWidth;

/** Formats numbers, sizes, durations and text for display. */
public final class TextFormatter {
    private static final List<String> BYTE_UNITS = List.of("B", "kB", "MB", "GB", "TB", "PB");

    private TextFormatter() {}

    /** Escapes every character that a terminal would interpret as a control code. */
    public static String escapeControls(String text) {
        return escape(text, false);
    }

    static String escapeControlsKeepingLines(String text) {
        return escape(text, true);
    }

    private static String escape(String text, boolean keepLines) {
        StringBuilder result = new StringBuilder(text.length());
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            if (c == '\n') {
                result.append(keepLines ? "\n" : "\\n");
            } else if (c == '\t') {
                result.append(keepLines ? "\t" : "\\t");
            } else if (Character.isISOControl(c)) {
                result.append(String.format("\\x%02x", (int) c));
            } else if (isLayoutControl(c)) {
                result.append(String.format("\\u%04x", (int) c));
            } else {
                result.append(c);
            }
        }
        return result.toString();
    }

    /** Line and paragraph separators, and the overrides and isolates of text direction. */
    private static boolean isLayoutControl(char c) {
        return (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    }

    /** Returns the width of escaped {@code text} in terminal columns. */
    static int getDisplayWidth(String text) {
        return text.codePoints().map(TextFormatter::getDisplayWidth).sum();
    }

    private static int getDisplayWidth(int c) {
        return c < 0x7f ? 1 : Math.max(0, WCWidth.wcwidth(c));
    }

    /** Wraps escaped {@code text} into lines no wider than {@code columns}, breaking at spaces where possible. */
    static List<String> wrapText(String text, int columns) {
        List<String> lines = new ArrayList<>();
        int start = 0;
        int lastSpaceIndex = -1;
        int usedWidth = 0;
        for (int index = 0; index < text.length(); index += Character.charCount(text.codePointAt(index))) {
            int c = text.codePointAt(index);
            lastSpaceIndex = c == ' ' ? index : lastSpaceIndex;
            while (usedWidth + getDisplayWidth(c) > columns && index > start) {
                boolean atSpace = lastSpaceIndex > start;
                lines.add(text.substring(start, atSpace ? lastSpaceIndex : index));
                start = atSpace ? lastSpaceIndex + 1 : index;
                usedWidth = start > index ? -1 : getDisplayWidth(text.substring(start, index));
            }
            usedWidth += getDisplayWidth(c);
        }
        lines.add(text.substring(start));
        return lines;
    }

    /**
     * Formats {@code fraction} (0 to 1) as a bar of up to {@code maxWidth} characters. Any positive value gets at least
     * one.
     */
    public static String formatBar(double fraction, int maxWidth) {
        return "#".repeat(fraction <= 0 ? 0 : (int) Math.max(1, Math.round(Math.min(1, fraction) * maxWidth)));
    }

    /** Formats an integer, a duration or an enum constant by its type, and any other {@code value} as its string. */
    static String formatValue(Object value) {
        if (value instanceof Long || value instanceof Integer) {
            return formatNumber(((Number) value).longValue());
        }
        if (value instanceof Duration duration) {
            return formatDuration(duration);
        }
        return value instanceof Enum<?> constant ? formatEnum(constant) : value.toString();
    }

    public static String formatEnum(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT);
    }

    public static String formatNumber(long value) {
        return String.format(Locale.ROOT, "%,d", value);
    }

    /** "1 row", "2,000 rows". */
    public static String formatCount(long value, String noun) {
        return formatNumber(value) + " " + noun + (value == 1 ? "" : "s");
    }

    public static String formatPercent(double fraction) {
        return String.format(Locale.ROOT, "%.1f%%", fraction * 100);
    }

    public static String formatBytes(long bytes) {
        double value = (double) bytes;
        int unit = 0;
        while (value >= 1000 && unit < BYTE_UNITS.size() - 1) {
            value /= 1000;
            unit++;
        }
        return String.format(Locale.ROOT, unit == 0 ? "%.0f %s" : "%.1f %s", value, BYTE_UNITS.get(unit));
    }

    public static String formatDuration(Duration duration) {
        if (duration.toHours() > 0) {
            return duration.toHours() + "h" + String.format(Locale.ROOT, "%02dm", duration.toMinutesPart());
        }
        if (duration.toMinutes() > 0) {
            return duration.toMinutes() + "m" + String.format(Locale.ROOT, "%02ds", duration.toSecondsPart());
        }
        long millis = duration.toMillis();
        if (millis < 1000) {
            return millis + "ms";
        }
        return millis % 1000 == 0 ? duration.toSeconds() + "s" : String.format(Locale.ROOT, "%.1fs", millis / 1000.0);
    }
}
