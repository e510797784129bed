package io.ringshift.mysql;

import io.ringshift.mysql.SqlToken.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Tokens of {@code sql}, without its comments. Malformed text is not an error here. */
public record SqlTokens(String sql, List<SqlToken> list) {
    /** Reads text in the default dialect. */
    public static SqlTokens of(String sql) {
        return of(sql, "");
    }

    /** Skips executable comments, in which the server prints the attributes that only some versions have. */
    public static SqlTokens of(String sql, String sqlMode) {
        return collect(sql, new SqlScanner(sql, SqlDialect.of(sqlMode), false), Integer.MAX_VALUE);
    }

    /** Reads at most {@code maxCount} tokens of a statement as the server runs it, with its executable comments. */
    public static SqlTokens ofExecuted(String sql, int maxCount) {
        return collect(sql, new SqlScanner(sql, SqlDialect.DEFAULT, true), maxCount);
    }

    private static SqlTokens collect(String sql, SqlScanner scanner, int maxCount) {
        List<SqlToken> list = new ArrayList<>();
        while (list.size() < maxCount) {
            SqlToken token = scanner.readNext();
            if (token.kind() == Kind.NONE) {
                break;
            } else if (token.kind() != Kind.COMMENT && token.kind() != Kind.EXECUTABLE_COMMENT) {
                list.add(token);
            }
        }
        return new SqlTokens(sql, list);
    }

    public int size() {
        return list.size();
    }

    /** Returns {@link SqlToken#NONE} if {@code index} is out of range. */
    public SqlToken get(int index) {
        return index >= 0 && index < size() ? list.get(index) : SqlToken.NONE;
    }

    /** The token at {@code index} as it was written. */
    public String getSource(int index) {
        return sql.substring(get(index).start(), get(index).end());
    }

    /** The tokens from {@code from}, inclusive, to {@code to}, exclusive. */
    public SqlTokens slice(int from, int to) {
        return new SqlTokens(sql, list.subList(from, to));
    }

    /** Returns the index of the first consecutive occurrence of {@code words}, or -1. */
    public int indexOf(String... words) {
        return IntStream.range(0, size())
                .filter(i -> matchesAt(i, words))
                .findFirst()
                .orElse(-1);
    }

    /** Returns whether the tokens starting at {@code index} match {@code words}. */
    public boolean matchesAt(int index, String... words) {
        return IntStream.range(0, words.length).allMatch(i -> get(index + i).is(words[i]));
    }

    /** The index of the parenthesis that closes the one at {@code open}; {@link #size} if there is none. */
    public int findClosingParenthesis(int open) {
        int index = open + 1;
        while (index < size() && get(index).depth() > get(open).depth()) {
            index++;
        }
        return index;
    }

    /** Whether each parenthesis has its counterpart. */
    public boolean isBalanced() {
        SqlToken last = get(size() - 1);
        return list.stream().allMatch(token -> token.depth() >= 0) && last.depth() == 0 && !last.is("(");
    }

    /** Splits at each of {@code separators} that is outside parentheses. */
    public List<SqlTokens> split(String... separators) {
        List<SqlTokens> parts = new ArrayList<>();
        int start = 0;
        for (int i = 0; i <= size(); i++) {
            if (i == size() || (get(i).depth() == get(0).depth() && get(i).is(separators))) {
                parts.add(slice(start, i));
                start = i + 1;
            }
        }
        return parts;
    }

    /** Replaces each string literal by the result of {@code replacer} for its index. */
    public String replaceStrings(IntFunction<String> replacer) {
        return replaceAll(index -> get(index).kind() == Kind.STRING ? replacer.apply(index) : getSource(index));
    }

    /** Replaces each token by the result of {@code replacer} for its index. Comments and spacing are kept. */
    public String replaceAll(IntFunction<String> replacer) {
        StringBuilder replaced = new StringBuilder();
        for (int i = 0; i < size(); i++) {
            int gapStart = get(i - 1).end();
            int gapEnd = get(i).start();
            replaced.append(sql, gapStart, gapEnd).append(replacer.apply(i));
        }
        return replaced.append(sql, get(size() - 1).end(), sql.length()).toString();
    }
}
