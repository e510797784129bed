package io.ringshift.shell.cli;

import com.google.common.base.CharMatcher;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Splits text into commands and words by the quoting rules of a POSIX shell, so that it means the same as arguments. */
final class ShellTokenizer {
    private static final CharMatcher WHITESPACE = CharMatcher.whitespace();
    private static final String LINE_CONTINUATION = "\\\n";

    private final String text;
    private final Variables variables;
    private int position;
    private @Nullable String incompleteReason;

    /** The text of one command, and the number of its first line. */
    record Statement(int line, String text) {}

    private ShellTokenizer(String text, Variables variables) {
        this.text = text;
        this.variables = variables;
    }

    /** A command ends with the first line that leaves no quote open and does not end in a backslash. */
    static List<Statement> splitStatements(String text) {
        ShellTokenizer words = new ShellTokenizer(text, new Variables());
        List<Statement> statements = new ArrayList<>();
        for (int line = 1; words.position < text.length(); words.position++) {
            int start = words.position;
            boolean empty = words.readCommand().isEmpty() && words.incompleteReason == null;
            String statement = text.substring(start, words.position);
            if (!empty) {
                statements.add(new Statement(line, statement));
            }
            line += 1 + CharMatcher.is('\n').countIn(statement);
        }
        return statements;
    }

    /** Returns whether the last command in {@code text} needs a continuation line. */
    static boolean isUnfinished(String text) {
        ShellTokenizer words = new ShellTokenizer(text, new Variables());
        for (; words.position < text.length(); words.position++) {
            words.readCommand();
        }
        return words.incompleteReason != null;
    }

    static List<String> split(String statement) {
        return split(statement, new Variables());
    }

    static List<String> split(String statement, Variables variables) {
        ShellTokenizer words = new ShellTokenizer(statement, variables);
        List<String> command = words.readCommand();
        if (words.incompleteReason != null) {
            throw RingshiftException.usage(ErrorCode.SYNTAX_ERROR, words.incompleteReason);
        }
        return command;
    }

    /** Quotes {@code word} so that tokenizing the result yields it unchanged. */
    static String quote(String word) {
        if (word.matches("[\\w@%+=:,./~-]+")) {
            return word;
        }
        return word.contains("'") && CharMatcher.anyOf("\"\\$").matchesNoneOf(word)
                ? '"' + word + '"'
                : "'" + word.replace("'", "'\\''") + "'";
    }

    private List<String> readCommand() {
        List<String> words = new ArrayList<>();
        while (position < text.length() && text.charAt(position) != '\n') {
            if (text.charAt(position) == '#') {
                int end = text.indexOf('\n', position);
                position = end < 0 ? text.length() : end;
            } else if (text.startsWith(LINE_CONTINUATION, position)) {
                position += LINE_CONTINUATION.length();
            } else if (WHITESPACE.matches(text.charAt(position))) {
                position++;
            } else {
                words.add(readWord());
            }
        }
        return words;
    }

    private String readWord() {
        StringBuilder word = new StringBuilder();
        while (position < text.length() && !WHITESPACE.matches(text.charAt(position))) {
            char c = text.charAt(position++);
            switch (c) {
                case '\'', '"' -> readQuoted(c, word);
                case '\\' -> readEscaped(word);
                case '$' -> position = variables.expandReference(text, position, word);
                default -> word.append(c);
            }
        }
        return word.toString();
    }

    private void readQuoted(char quote, StringBuilder word) {
        while (position < text.length()) {
            char c = text.charAt(position++);
            if (c == quote) {
                return;
            } else if (quote == '"'
                    && c == '\\'
                    && position < text.length()
                    && "\"\\$`\n".indexOf(text.charAt(position)) >= 0) {
                readEscaped(word);
            } else if (quote == '"' && c == '$') {
                position = variables.expandReference(text, position, word);
            } else {
                word.append(c);
            }
        }
        incompleteReason = "The quote " + quote + " is not closed. Close it.";
    }

    private void readEscaped(StringBuilder word) {
        if (position == text.length()) {
            incompleteReason = "The last line ends with a backslash, so the rest of its command is missing.";
        } else if (text.charAt(position++) != '\n') {
            word.append(text.charAt(position - 1));
        }
    }
}
