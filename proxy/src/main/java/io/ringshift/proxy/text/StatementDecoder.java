package io.ringshift.proxy.text;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.base.CharMatcher;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlScanner;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.EncodedText;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.text.CharacterSets;
import io.ringshift.query.text.TextCodec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Decodes a client's SQL. Clients put arbitrary bytes in string literals, and these must reach the server unchanged,
 * so a literal that is not text in the client's character set becomes a parameter.
 */
public record StatementDecoder(TextCodec codec, SqlDialect dialect, String connectionCharset) {
    private static final int ER_INVALID_CHARACTER_STRING = 1300;

    /** After these keywords, the grammar allows no introducer. */
    private static final Set<String> BEFORE_PLAIN_STRING = Set.of("AS", "BY", "COMMENT", "INFILE", "SEPARATOR");

    /** Added to the later bytes of a character, so that the scanner does not take them for punctuation. */
    private static final int TRAIL_BYTE_MARK = 0x100;

    /** Returns the SQL, with null parameters if it has no binary literal. */
    public ShardStatement decode(byte[] bytes) throws QueryException {
        return decode(bytes, true);
    }

    /** Returns the SQL of a statement that has parameters of its own. Its binary literals become hexadecimal. */
    public String decodePrepared(byte[] bytes) throws QueryException {
        return decode(bytes, false).sql();
    }

    private ShardStatement decode(byte[] bytes, boolean createsParameters) throws QueryException {
        // The connection to a shard uses UTF-8, so well-formed UTF-8 arrives as it was sent.
        String text = codec instanceof TextCodec.Utf8Codec ? codec.decodeExactly(bytes) : null;
        if (text != null) {
            return ShardStatement.of(text);
        }
        StringBuilder sql = new StringBuilder();
        List<BindValue> parameters = new ArrayList<>();
        SqlScanner scanner = new SqlScanner(toScannableText(bytes), dialect, true);
        int decodedCount = 0;
        SqlToken previous = SqlToken.NONE;
        for (SqlToken token = scanner.readNext();
                token.kind() != SqlToken.Kind.NONE;
                previous = token, token = scanner.readNext()) {
            if (token.kind() == SqlToken.Kind.PARAMETER && createsParameters) {
                throw new QueryException(QueryException.Kind.SYNTAX, "Only a prepared statement may have a ?.", null);
            } else if (token.kind() != SqlToken.Kind.STRING) {
                continue;
            }
            sql.append(decodeSyntax(bytes, decodedCount, token.start()));
            decodedCount = token.end();
            byte[] value = toBytes(token.text());
            String source = codec.decode(Arrays.copyOfRange(bytes, token.start(), token.end()));
            String valueText = codec.decodeExactly(value);
            boolean hasIntroducer =
                    previous.word().startsWith("_") || (previous.is("N") && previous.end() == token.start());
            // A server does not convert the client's bytes for an introducer, or for a binary connection.
            boolean keepsBytes = hasIntroducer || keepsAllBytes();
            if (valueText != null && (!keepsBytes || CharMatcher.ascii().matchesAllOf(token.text()))) {
                sql.append(quote(valueText, source));
            } else if (previous.isAnyOf(BEFORE_PLAIN_STRING)
                    || (isConverted()
                            && !hasIntroducer
                            && !(createsParameters && codec.name().equals("utf8mb4")))) {
                sql.append(quote(
                        valueText != null ? valueText : codec.decode(value).replace('\ufffd', '?'), source));
            } else {
                if (previous.is("N") && hasIntroducer) {
                    sql.replace(sql.length() - 1, sql.length(), "_utf8mb3");
                }
                if (createsParameters) {
                    sql.append(" ? ");
                    parameters.add(keepsBytes ? BindValue.ofObject(value) : toEncodedValue(value));
                } else {
                    sql.append(hasIntroducer ? " " : " _" + selectHexCharset(value) + " ")
                            .append(SqlQuoting.toHexLiteral(value));
                }
            }
        }
        sql.append(decodeSyntax(bytes, decodedCount, bytes.length));
        return new ShardStatement(sql.toString(), parameters.isEmpty() ? null : parameters);
    }

    /** Returns the parameter for a literal with the bytes {@code text}, which must reach the shard unchanged. */
    private BindValue toEncodedValue(byte[] text) {
        return new EncodedText(codec.name(), text, decodeIfValid(text)).toBindValue();
    }

    /** Returns the value of a text parameter of the binary protocol. Bytes that are no valid text are a binary string. */
    public BindValue decodeParameter(byte[] bytes) {
        String text = codec.decodeExactly(bytes);
        if (text != null && !keepsAllBytes()) {
            return BindValue.ofObject(text);
        }
        text = codec.name().equals(CharacterSets.BINARY) ? null : decodeIfValid(bytes);
        if (text == null) {
            return BindValue.ofObject(bytes);
        }
        return isConverted() ? BindValue.ofObject(text) : toEncodedValue(bytes);
    }

    /** Whether a server would convert the client's text to another character set, which is then the connection's. */
    private boolean isConverted() {
        return !keepsAllBytes() && !connectionCharset.equals(codec.name());
    }

    private boolean keepsAllBytes() {
        return connectionCharset.equals(CharacterSets.BINARY) || codec.name().equals(CharacterSets.BINARY);
    }

    private @Nullable String decodeIfValid(byte[] bytes) {
        if (codec instanceof TextCodec.Utf8Codec) {
            return codec.decodeExactly(bytes);
        }
        return isValidText(bytes, codec) ? codec.decode(bytes) : null;
    }

    /** A server rejects a hexadecimal literal that is ill-formed in the character set of its introducer. */
    private String selectHexCharset(byte[] value) {
        return codec instanceof TextCodec.Utf8Codec || keepsAllBytes() || !isValidText(value, codec)
                ? CharacterSets.BINARY
                : codec.name();
    }

    /**
     * Returns the literal for {@code value}: its {@code source}, which is part of a column's label, unless a shard would read
     * that differently. A backslash escapes one byte in the client's text, and one character on the shard.
     */
    private String quote(String value, String source) {
        SqlToken token = new SqlScanner(source, dialect, true).readNext();
        return token.end() == source.length() && token.text().equals(value) ? source : dialect.quoteString(value);
    }

    /** Returns one character for each byte. */
    private String toScannableText(byte[] bytes) {
        char[] text = new char[bytes.length];
        int index = 0;
        while (index < bytes.length) {
            boolean isEscape = bytes[index] == '\\' && dialect.backslashEscapes() && index + 1 < bytes.length;
            int end = index + (isEscape ? 2 : codec.getSequenceLength(bytes, index));
            for (int i = index; i < end; i++) {
                text[i] = (char) ((bytes[i] & 0xff) | (i == index || isEscape ? 0 : TRAIL_BYTE_MARK));
            }
            index = end;
        }
        return String.valueOf(text);
    }

    private static byte[] toBytes(String scannedText) {
        byte[] bytes = new byte[scannedText.length()];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) scannedText.charAt(i);
        }
        return bytes;
    }

    /** Decodes keywords, names and comments. */
    private String decodeSyntax(byte[] bytes, int from, int to) throws QueryException {
        byte[] range = Arrays.copyOfRange(bytes, from, to);
        // Unlike other decoders, that of UTF-8 never turns a malformed character into a parameter marker.
        if (!(codec instanceof TextCodec.Utf8Codec) && !isValidText(range, codec)) {
            throw new QueryException(
                    "A name or a comment is not valid in the client's character set. Check SET NAMES.",
                    "HY000",
                    ER_INVALID_CHARACTER_STRING);
        }
        return codec.decode(range);
    }

    /** Whether decoding replaces no character with a question mark. */
    private static boolean isValidText(byte[] bytes, TextCodec codec) {
        CharMatcher questionMark = CharMatcher.is('?');
        return questionMark.countIn(codec.decode(bytes)) == questionMark.countIn(new String(bytes, ISO_8859_1));
    }
}
