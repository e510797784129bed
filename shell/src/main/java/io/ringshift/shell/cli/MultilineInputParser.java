package io.ringshift.shell.cli;

import com.google.common.base.CharMatcher;
import java.util.regex.Pattern;
import org.jline.reader.EOFError;
import org.jline.reader.ParsedLine;
import org.jline.reader.impl.DefaultParser;

/**
 * Tells JLine whether the input is complete. A SELECT may be entered without the {@code sql} command, terminated by a
 * semicolon. Other SQL may not: each statement auto-commits, which a user of the mysql client would not expect.
 */
final class MultilineInputParser extends DefaultParser {
    private static final Pattern QUERY = Pattern.compile("(?i)\\s*+select\\b");

    MultilineInputParser() {
        escapeChars(null);
    }

    @Override
    public ParsedLine parse(String text, int cursor, ParseContext context) {
        if (context == ParseContext.ACCEPT_LINE
                && (isQuery(text) ? !text.strip().endsWith(";") : ShellTokenizer.isUnfinished(text))) {
            throw new EOFError(-1, -1, "Incomplete command");
        }
        return super.parse(text, cursor, context);
    }

    static boolean isQuery(String text) {
        return QUERY.matcher(text).lookingAt();
    }

    static BatchSource toBatchSource(String text) {
        String commands = isQuery(text)
                ? "sql " + ShellTokenizer.quote(CharMatcher.is(';').trimTrailingFrom(text.strip()))
                : text;
        return BatchSource.of("", commands + "\n");
    }
}
