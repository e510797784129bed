package io.ringshift.query.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Utf8;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Converts between Java strings and the bytes of one MySQL character set. A character that it lacks becomes {@code ?}. */
public interface TextCodec {
    /** Returns MySQL's name of the character set. */
    String name();

    String decode(byte[] bytes);

    byte[] encode(String text);

    /** Returns null unless {@code bytes} are valid text, from which the same bytes can be restored. */
    default @Nullable String decodeExactly(byte[] bytes) {
        String text = decode(bytes);
        return Arrays.equals(encode(text), bytes) ? text : null;
    }

    /** Returns null unless the character set has each character of {@code text}. */
    default byte @Nullable [] encodeExactly(String text) {
        byte[] bytes = encode(text);
        return decode(bytes).equals(text) ? bytes : null;
    }

    /** Returns the length of the East Asian character at {@code offset}, whose later bytes may look like ASCII; otherwise 1. */
    default int getSequenceLength(byte[] bytes, int offset) {
        return 1;
    }

    private static String replaceSupplementary(String text) {
        return text.replaceAll("[^\\x00-\\uffff]", "?");
    }

    /** {@code utf8mb4}; {@code utf8mb3}, which has no supplementary characters; or {@code binary}, in which names are UTF-8. */
    record Utf8Codec(String name, boolean hasSupplementary) implements TextCodec {
        @Override
        public String decode(byte[] bytes) {
            return new String(bytes, UTF_8);
        }

        @Override
        public byte[] encode(String text) {
            return (fits(text) ? text : replaceSupplementary(text)).getBytes(UTF_8);
        }

        private boolean fits(String text) {
            return hasSupplementary || text.codePointCount(0, text.length()) == text.length();
        }

        @Override
        public @Nullable String decodeExactly(byte[] bytes) {
            String text = Utf8.isWellFormed(bytes) ? decode(bytes) : null;
            return text != null && fits(text) ? text : null;
        }
    }

    /** A single-byte character set. {@code characters} has the character of each byte, as a server converts it. */
    record TableCodec(String name, String characters, Map<Integer, Byte> bytesByCharacter) implements TextCodec {
        /** {@code bytes} has the byte of each of {@code characters}, which may be another one if two have the same. */
        static TableCodec of(String name, String characters, byte[] bytes) {
            Map<Integer, Byte> bytesByCharacter = new HashMap<>();
            for (int i = 0; i < bytes.length; i++) {
                bytesByCharacter.putIfAbsent((int) characters.charAt(i), bytes[i]);
            }
            return new TableCodec(name, characters, bytesByCharacter);
        }

        @Override
        public String decode(byte[] bytes) {
            char[] text = new char[bytes.length];
            for (int i = 0; i < bytes.length; i++) {
                text[i] = characters.charAt(bytes[i] & 0xff);
            }
            return String.valueOf(text);
        }

        @Override
        public byte[] encode(String text) {
            ByteBuffer bytes = ByteBuffer.allocate(text.codePointCount(0, text.length()));
            text.codePoints().forEach(character -> bytes.put(bytesByCharacter.getOrDefault(character, (byte) '?')));
            return bytes.array();
        }
    }

    /** {@code ucs2}, {@code utf16}, {@code utf16le} or {@code utf32}, none of which a client can send statements in. */
    record WideCodec(String name, Charset charset) implements TextCodec {
        @Override
        public String decode(byte[] bytes) {
            return new String(bytes, charset);
        }

        @Override
        public byte[] encode(String text) {
            return (name.equals("ucs2") ? replaceSupplementary(text) : text).getBytes(charset);
        }
    }
}
