package io.ringshift.proxy.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.primitives.Bytes;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.text.CharacterSets;
import io.ringshift.query.text.TextCodec;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.FieldTypes;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Converts results to a session's {@code character_set_results}, as a server would. The shards send each column in its own
 * character set, because merging needs its collation.
 */
public final class ResultConverter {
    private static final long MAX_COLUMN_LENGTH = 0xffffffffL;

    private final CharacterSets characterSets;
    private final int collationId;

    /** Null if the session wants no conversion. */
    private final CharacterSets.@Nullable CharacterSet target;

    /** {@code collationId} is 0 if {@code character_set_results} is NULL. */
    public ResultConverter(CharacterSets characterSets, int collationId) {
        this.characterSets = characterSets;
        this.collationId = collationId;
        this.target = characterSets.findByCollation(collationId);
    }

    public int getCollationId() {
        return collationId;
    }

    /**
     * As a server does, it writes a character that the character set lacks as a backslash and its code point, and ends the
     * message at its first zero byte.
     */
    public byte[] encodeMessage(String text) {
        if (target == null) {
            return encode(text);
        }
        TextCodec codec = target.codec();
        ByteArrayOutputStream message = new ByteArrayOutputStream();
        text.codePoints().forEach(codePoint -> {
            byte[] character = codec.encode(Character.toString(codePoint));
            message.writeBytes(
                    codePoint == '?' || !codec.decode(character).equals("?")
                            ? character
                            : String.format(Character.isBmpCodePoint(codePoint) ? "\\%04X" : "\\+%06X", codePoint)
                                    .getBytes(UTF_8));
        });
        byte[] bytes = message.toByteArray();
        int end = Bytes.indexOf(bytes, (byte) 0);
        return end < 0 ? bytes : Arrays.copyOf(bytes, end);
    }

    private byte[] encode(String text) {
        return target == null ? text.getBytes(UTF_8) : target.codec().encode(text);
    }

    private CharacterSets.@Nullable CharacterSet findTextCharset(ColumnPacket column) {
        return column.collationId() == ResultColumn.BINARY_COLLATION_ID
                ? null
                : characterSets.findByCollation(column.collationId());
    }

    public ColumnPacket convertColumn(ColumnPacket column) {
        if (target == null) {
            return column;
        }
        ColumnPacket.Names names = column.names();
        ColumnPacket named = target.codec() instanceof TextCodec.Utf8Codec
                ? column
                : column.withNames(new ColumnPacket.Names(
                        convertName(names.database()),
                        convertName(names.tableAlias()),
                        convertName(names.table()),
                        convertName(names.label()),
                        convertName(names.column())));
        CharacterSets.CharacterSet source = findTextCharset(column);
        if (source == null) {
            return named;
        }
        // The limit of a TEXT column is in bytes, so it holds the most characters if all are short.
        long characterCount =
                column.length() / (FieldTypes.isBlob(column.type()) ? source.minLength() : source.maxLength());
        return named.withCollation(collationId, Math.min(MAX_COLUMN_LENGTH, characterCount * target.maxLength()));
    }

    private byte[] convertName(byte[] name) {
        return encode(new String(name, UTF_8));
    }

    /** Returns whether any of {@code columns} has values that {@link #convertRow} would change. */
    public boolean changesValues(List<ColumnPacket> columns) {
        for (ColumnPacket column : columns) {
            if (findSourceCodec(column) != null) {
                return true;
            }
        }
        return false;
    }

    /** Returns null if the values of {@code column} need no conversion. */
    private @Nullable TextCodec findSourceCodec(ColumnPacket column) {
        if (target == null || collationId == ResultColumn.BINARY_COLLATION_ID) {
            return null;
        }
        // The definition of a JSON column has the binary collation, but its values are text.
        CharacterSets.CharacterSet source =
                column.type() == FieldTypes.JSON ? characterSets.getByName("utf8mb4") : findTextCharset(column);
        return source == null || target.includes(source) ? null : source.codec();
    }

    public byte[][] convertRow(List<ColumnPacket> columns, byte[][] row) {
        byte[][] converted = row.clone();
        for (int i = 0; i < columns.size(); i++) {
            TextCodec source = findSourceCodec(columns.get(i));
            if (source != null && row[i] != null) {
                converted[i] = encode(source.decode(row[i]));
            }
        }
        return converted;
    }
}
