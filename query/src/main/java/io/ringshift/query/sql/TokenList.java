package io.ringshift.query.sql;

import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlToken.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The tokens of a statement. The first {@link #MAX_OBJECT_COUNT} are objects, for speed. The rest are packed into 16
 * bytes plus their text, about a fifth of an object's size, and are unpacked on access.
 */
final class TokenList {
    private static final int MAX_OBJECT_COUNT = 4096;
    private static final int FIELD_COUNT = 4;
    private static final int PAGE_SIZE = 1024;
    private static final List<Kind> KINDS = List.of(Kind.values());
    private static final List<String> ASCII_STRINGS =
            IntStream.range(0, 128).mapToObj(Character::toString).toList();

    private final List<SqlToken> objects = new ArrayList<>();
    /** For each packed token: start, end, end offset in {@code texts}, and parameter index, depth and kind as bit fields. */
    private final List<int[]> pages = new ArrayList<>(0);

    private final StringBuilder texts = new StringBuilder(0);
    private int size;

    int size() {
        return size;
    }

    void add(SqlToken token) {
        int packedIndex = size++ - MAX_OBJECT_COUNT;
        if (packedIndex < 0) {
            objects.add(token);
            return;
        }
        if (packedIndex / PAGE_SIZE == pages.size()) {
            pages.add(new int[PAGE_SIZE * FIELD_COUNT]);
        }
        int[] page = pages.get(packedIndex / PAGE_SIZE);
        int offset = packedIndex % PAGE_SIZE * FIELD_COUNT;
        page[offset] = token.start();
        page[offset + 1] = token.end();
        page[offset + 2] = texts.append(token.text()).length();
        page[offset + 3] = ((token.parameterIndex() + 1) << 11) | (token.depth() << 4) | KINDS.indexOf(token.kind());
    }

    /** No token may be added afterwards. */
    void removeLast() {
        size--;
    }

    /** Returns {@link SqlToken#NONE} if {@code index} is out of range. */
    SqlToken get(int index) {
        if (index < 0 || index >= size) {
            return SqlToken.NONE;
        } else if (index < MAX_OBJECT_COUNT) {
            return objects.get(index);
        }
        int textStart = index == MAX_OBJECT_COUNT ? 0 : getField(index - 1, 2);
        int textEnd = getField(index, 2);
        String text = textEnd == textStart + 1 && texts.charAt(textStart) < ASCII_STRINGS.size()
                ? ASCII_STRINGS.get(texts.charAt(textStart))
                : texts.substring(textStart, textEnd);
        int bits = getField(index, 3);
        return SqlToken.of(
                KINDS.get(bits & 0xf),
                text,
                getField(index, 0),
                getField(index, 1),
                (bits >> 4) & 0x7f,
                (bits >>> 11) - 1);
    }

    private int getField(int index, int field) {
        int packedIndex = index - MAX_OBJECT_COUNT;
        return pages.get(packedIndex / PAGE_SIZE)[packedIndex % PAGE_SIZE * FIELD_COUNT + field];
    }
}
