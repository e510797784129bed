package io.ringshift.query.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import com.google.common.hash.Hashing;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Normalized form shared by statements that differ only in values, comments, whitespace, quoting, letter case, or the
 * length of a value or row list. Statement rules store the ID, so it must not change between releases.
 *
 * @param id 16 hex digits
 * @param text the normalized statement, truncated if it is long
 */
public record Fingerprint(String id, String text) {
    private static final int MAX_TEXT_LENGTH = 1000;
    private static final Pattern PLAIN_NAME = Pattern.compile("[a-z_][a-z0-9_$]*+");
    private static final Set<String> NO_SPACE_AFTER = Set.of("(", ".");
    private static final Set<String> NO_SPACE_BEFORE = Set.of(")", ",", ".");

    static Fingerprint of(TokenizedStatement statement) {
        List<String> words = new ArrayList<>();
        Deque<Integer> openParenthesisIndexes = new ArrayDeque<>();
        for (int i = 0; i < statement.size(); i++) {
            SqlToken token = statement.getToken(i);
            if (token.is("(")) {
                openParenthesisIndexes.push(words.size());
            }
            words.add(normalizeToken(token));
            if (token.isValue() || token.is(")")) {
                dropIfRepeated(words, token.isValue() ? words.size() - 1 : openParenthesisIndexes.pop());
            }
        }
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < words.size(); i++) {
            boolean omitSpace =
                    i == 0 || NO_SPACE_AFTER.contains(words.get(i - 1)) || NO_SPACE_BEFORE.contains(words.get(i));
            text.append(omitSpace ? "" : " ").append(words.get(i));
        }
        return new Fingerprint(
                Hashing.sha256().hashString(text, UTF_8).toString().substring(0, 16),
                Ascii.truncate(text, MAX_TEXT_LENGTH, "..."));
    }

    private static String normalizeToken(SqlToken token) {
        String lower = token.isValue() ? "?" : token.text().toLowerCase(Locale.ROOT);
        return token.isName() && !PLAIN_NAME.matcher(lower).matches() ? SqlQuoting.quote(lower) : lower;
    }

    /** Drops the item from {@code start} on, with its comma, if the one before it is the same. */
    private static void dropIfRepeated(List<String> words, int start) {
        int previousItemStart = start - 1 - (words.size() - start);
        if (previousItemStart >= 0
                && words.get(start - 1).equals(",")
                && words.subList(previousItemStart, start - 1).equals(words.subList(start, words.size()))) {
            words.subList(start - 1, words.size()).clear();
        }
    }
}
