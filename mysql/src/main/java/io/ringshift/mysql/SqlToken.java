package io.ringshift.mysql;

import java.util.Arrays;
import java.util.Set;

/**
 * One token of a {@link SqlScanner}.
 *
 * @param text an identifier without its quotes, the content of a string, or else the token as written
 * @param word a symbol, or an unquoted word in upper case; empty for tokens that cannot be a keyword
 * @param depth the number of enclosing parentheses; a parenthesis itself counts as outside
 * @param parameterIndex the zero-based index of a {@code ?} placeholder
 */
public record SqlToken(Kind kind, String text, String word, int start, int end, int depth, int parameterIndex) {
    public enum Kind {
        WORD,
        /** In backticks, or after a dot. */
        NAME,
        STRING,
        NUMBER,
        HEX,
        BITS,
        PARAMETER,
        USER_VARIABLE,
        SYSTEM_VARIABLE,
        SYMBOL,
        /** A block comment. Its text is empty. */
        COMMENT,
        /** The start of an executable comment, whose content follows as tokens. Its text is the version, or empty. */
        EXECUTABLE_COMMENT,
        /** The first character of a quote or comment that has no end. Its text is "quote" or "comment". */
        UNCLOSED,
        /** Sentinel for indexes before the first token and after the last. */
        NONE
    }

    public static final SqlToken NONE = new SqlToken(Kind.NONE, "", "", 0, 0, 0, -1);

    public static SqlToken of(Kind kind, String text, int start, int end, int depth, int parameterIndex) {
        String word = kind == Kind.SYMBOL ? text : kind == Kind.WORD ? toAsciiUpperCase(text) : "";
        return new SqlToken(kind, text, word, start, end, depth, parameterIndex);
    }

    /** Unicode case mapping would turn identifiers with a dotless i or a long s into keywords. */
    private static String toAsciiUpperCase(String text) {
        char[] upper = null;
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            if (c >= 'a' && c <= 'z') {
                upper = upper == null ? text.toCharArray() : upper;
                upper[i] = (char) (c - 'a' + 'A');
            }
        }
        return upper == null ? text : String.valueOf(upper);
    }

    public boolean is(String keyword) {
        return word.equals(keyword);
    }

    /** Whether it is one of {@code keywords}, which are symbols or in upper case. */
    public boolean is(String... keywords) {
        return Arrays.asList(keywords).contains(word);
    }

    /** The name that it denotes; empty for a literal, variable or symbol. */
    public String getIdentifier() {
        return isName() ? text : "";
    }

    public boolean isAnyOf(Set<String> keywords) {
        return keywords.contains(word);
    }

    public boolean isName() {
        return kind == Kind.WORD || kind == Kind.NAME;
    }

    /**
     * Returns whether the token is an identifier equal to {@code name}. Column and function names are case-insensitive.
     */
    public boolean matchesName(String name) {
        return isName() && text.equalsIgnoreCase(name);
    }

    public boolean isValue() {
        return switch (kind) {
            case STRING, NUMBER, HEX, BITS, PARAMETER -> true;
            default -> false;
        };
    }
}
