package io.ringshift.mysql;

import io.ringshift.mysql.SqlToken.Kind;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Splits text into tokens by MySQL's lexical rules. It accepts any text, and leaves limits and errors to its caller. */
public final class SqlScanner {
    private static final char DELETE_CHARACTER = 0x7f;
    private static final int VERSION_LENGTH = 5;
    private static final Pattern NUMBER = Pattern.compile("-?(?:\\d++\\.?+\\d*+|\\.\\d++)(?:[eE][+-]?\\d++)?+");
    private static final Pattern PREFIXED = Pattern.compile("0x\\p{XDigit}++|0b[01]++");
    private static final List<String> OPERATORS =
            List.of("<=>", "->>", "<=", ">=", "<>", "!=", "<<", ">>", "&&", "||", ":=", "->");
    private static final Set<String> BEFORE_SIGN = Set.of("=", "(", ",");

    private final String sql;
    private final SqlDialect dialect;
    private final boolean readsExecutableComments;
    private SqlToken previous = SqlToken.NONE;
    private int start;
    private int offset;
    private int depth;
    private int parameterCount;
    private boolean inExecutableComment;

    /** Without {@code readsExecutableComments}, an executable comment is a plain comment. */
    public SqlScanner(String sql, SqlDialect dialect, boolean readsExecutableComments) {
        this.sql = sql;
        this.dialect = dialect;
        this.readsExecutableComments = readsExecutableComments;
    }

    /** Returns the next token or block comment, or {@link SqlToken#NONE} at the end of the text. */
    public SqlToken readNext() {
        while (offset < sql.length()) {
            start = offset;
            char c = sql.charAt(offset);
            if (c == ' ' || (c >= '\t' && c <= '\r')) {
                offset++;
            } else if (c == '#' || (c == '-' && peek(1) == '-' && (peek(2) <= ' ' || peek(2) == DELETE_CHARACTER))) {
                int end = sql.indexOf('\n', offset);
                offset = end < 0 ? sql.length() : end;
            } else if (c == '*' && inExecutableComment && peek(1) == '/') {
                inExecutableComment = false;
                offset += 2;
            } else if (c == '/' && peek(1) == '*') {
                return readComment();
            } else {
                previous = readToken(c);
                return previous;
            }
        }
        return SqlToken.NONE;
    }

    /** Continues at {@code newOffset}, which may be inside the last token. */
    public void skipTo(int newOffset) {
        offset = newOffset;
    }

    private SqlToken readComment() {
        if (peek(2) != '!' || !readsExecutableComments) {
            int end = sql.indexOf("*/", offset + 2);
            offset = end < 0 ? offset + 1 : end + 2;
            return end < 0 ? createToken(Kind.UNCLOSED, "comment") : createToken(Kind.COMMENT, "");
        }
        offset += 3;
        int digitCount = 0;
        while (isDigit(peek(digitCount))) {
            digitCount++;
        }
        offset += digitCount < VERSION_LENGTH ? 0 : digitCount;
        inExecutableComment = true;
        return createToken(Kind.EXECUTABLE_COMMENT, sql.substring(start + 3, offset));
    }

    private SqlToken readToken(char c) {
        boolean afterDot = previous.is(".");
        if (c == '\'' || (c == '"' && !dialect.ansiQuotes())) {
            return readQuoted(Kind.STRING, "", dialect.backslashEscapes());
        } else if (c == '`' || c == '"') {
            return readQuoted(Kind.NAME, "", false);
        } else if (c == '?') {
            return SqlToken.of(Kind.PARAMETER, "?", start, ++offset, depth, parameterCount++);
        } else if (c == '@') {
            return readVariable();
        } else if (!afterDot && peek(1) == '\'' && "xXbB".indexOf(c) >= 0) {
            offset++;
            return readQuoted(c == 'x' || c == 'X' ? Kind.HEX : Kind.BITS, "", false);
        }
        SqlToken number = afterDot ? null : readNumber(c);
        if (number != null) {
            return number;
        } else if (!isWordPart(c)) {
            return readSymbol(c);
        }
        while (isWordPart(peek(0))) {
            offset++;
        }
        boolean qualifier = peek(0) == '.' && (peek(1) == '`' || (isWordPart(peek(1)) && !isDigit(peek(1))));
        return createToken(afterDot || qualifier ? Kind.NAME : Kind.WORD, sql.substring(start, offset));
    }

    private @Nullable SqlToken readNumber(char c) {
        boolean signed = c == '-' && previous.isAnyOf(BEFORE_SIGN);
        boolean fraction = c == '.' && !(previous.isName() && previous.end() == offset);
        if (!isDigit(c) && !((signed || fraction) && isDigit(peek(1)))) {
            return null;
        }
        int end = offset + 1;
        while (isDigit(peek(end - offset))) {
            end++;
        }
        char after = peek(end - offset);
        if (after == '.' || isWordPart(after)) {
            Matcher prefixed = PREFIXED.matcher(sql).region(offset, sql.length());
            if (prefixed.lookingAt() && !isWordPart(peek(prefixed.end() - offset))) {
                offset = prefixed.end();
                return createToken(after == 'x' ? Kind.HEX : Kind.BITS, sql.substring(start + 2, offset));
            }
            Matcher number = NUMBER.matcher(sql).region(offset, sql.length());
            // A name may begin with digits.
            if (!number.lookingAt() || (number.end() == end && !fraction)) {
                return null;
            }
            end = number.end();
        }
        offset = end;
        return createToken(Kind.NUMBER, sql.substring(start, offset));
    }

    private SqlToken readVariable() {
        boolean system = peek(1) == '@';
        offset += system ? 2 : 1;
        int nameStart = offset;
        while (isWordPart(peek(0)) || peek(0) == '.') {
            offset++;
        }
        Kind kind = system ? Kind.SYSTEM_VARIABLE : Kind.USER_VARIABLE;
        String name = sql.substring(nameStart, offset);
        if ((name.isEmpty() || name.endsWith(".")) && "'\"`".indexOf(peek(0)) >= 0) {
            return readQuoted(kind, name, peek(0) != '`' && dialect.backslashEscapes());
        }
        return createToken(kind, name);
    }

    private SqlToken readSymbol(char c) {
        String symbol = String.valueOf(c);
        if ("<>-!&|:".indexOf(c) >= 0) {
            symbol = OPERATORS.stream()
                    .filter(operator -> sql.startsWith(operator, start))
                    .findFirst()
                    .orElse(symbol);
        }
        offset += symbol.length();
        depth -= c == ')' ? 1 : 0;
        SqlToken token = createToken(Kind.SYMBOL, symbol);
        depth += c == '(' ? 1 : 0;
        return token;
    }

    /** Reads from the opening quote. The token's text is {@code prefix} and the content. */
    private SqlToken readQuoted(Kind kind, String prefix, boolean escapes) {
        int quoteOffset = offset;
        char quote = sql.charAt(offset++);
        StringBuilder content = new StringBuilder(prefix);
        while (offset < sql.length()) {
            char c = sql.charAt(offset++);
            if (c == '\\' && escapes) {
                char escaped = peek(0);
                int escapeIndex = "0bnrtZ".indexOf(escaped);
                if (escaped == '%' || escaped == '_') {
                    content.append('\\');
                }
                content.append(escapeIndex < 0 ? escaped : "\0\b\n\r\t\032".charAt(escapeIndex));
                offset++;
            } else if (c != quote) {
                content.append(c);
            } else if (peek(0) == quote) {
                content.append(quote);
                offset++;
            } else {
                return createToken(kind, content.toString());
            }
        }
        offset = quoteOffset + 1;
        return createToken(Kind.UNCLOSED, "quote");
    }

    private SqlToken createToken(Kind kind, String text) {
        return SqlToken.of(kind, text, start, offset, depth, -1);
    }

    private char peek(int lookahead) {
        return offset + lookahead < sql.length() ? sql.charAt(offset + lookahead) : '\0';
    }

    private static boolean isDigit(char c) {
        return c >= '0' && c <= '9';
    }

    private static boolean isWordPart(char c) {
        return c >= 0x80 || c == '_' || c == '$' || Character.isLetterOrDigit(c);
    }
}
