package io.ringshift.query.text;

import static java.nio.charset.StandardCharsets.UTF_16BE;
import static java.nio.charset.StandardCharsets.UTF_16LE;

import com.google.common.base.Ascii;
import com.google.common.base.Strings;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlQuoting;
import java.nio.charset.Charset;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A server's character sets and collations. */
public final class CharacterSets {
    public static final String BINARY = "binary";

    private static final int BYTE_VALUE_COUNT = 256;

    /** By server version and name. All tables together take 3 MiB. */
    private static final Map<List<String>, TextCodec> CODECS = new ConcurrentHashMap<>();

    private final Map<Integer, CharacterSet> byCollationId = new HashMap<>();
    private final Map<String, CharacterSet> byName = new HashMap<>();

    /** {@code minLength} and {@code maxLength} are the bytes of one character. */
    public record CharacterSet(String name, int minLength, int maxLength, TextCodec codec) {
        /** Whether any text in {@code source} has the same bytes in this character set. */
        public boolean includes(CharacterSet source) {
            return name.equals(source.name) || (name.equals("utf8mb4") && source.codec instanceof TextCodec.Utf8Codec);
        }
    }

    private CharacterSets() {}

    public static CharacterSets read(AdminConnection server) {
        String version = server.queryString("SELECT @@version").orElseThrow();
        CharacterSets sets = new CharacterSets();
        for (List<String> row :
                server.queryTextRows("SELECT character_set_name, maxlen FROM information_schema.character_sets")) {
            String name = row.get(0);
            TextCodec codec = readCodec(server, version, name);
            int minLength = name.equals("utf32") ? 4 : name.startsWith("utf16") || name.equals("ucs2") ? 2 : 1;
            sets.byName.put(name, new CharacterSet(name, minLength, Integer.parseInt(row.get(1)), codec));
        }
        for (List<String> row :
                server.queryTextRows("SELECT id, character_set_name FROM information_schema.collations")) {
            sets.byCollationId.put(Integer.valueOf(row.get(0)), sets.getByName(row.get(1)));
        }
        return sets;
    }

    /** Returns the codec of the character set {@code name}. It reads tables from {@code server} once for each {@code version}. */
    public static TextCodec readCodec(AdminConnection server, String version, String name) {
        return CODECS.computeIfAbsent(List.of(version, name), key -> createCodec(name, server));
    }

    private static TextCodec createCodec(String name, AdminConnection server) {
        return switch (name) {
            case "utf8mb4", BINARY -> new TextCodec.Utf8Codec(name, true);
            case "utf8mb3", "utf8" -> new TextCodec.Utf8Codec(name, false);
            case "ucs2", "utf16" -> new TextCodec.WideCodec(name, UTF_16BE);
            case "utf16le" -> new TextCodec.WideCodec(name, UTF_16LE);
            case "utf32" -> new TextCodec.WideCodec(name, Charset.forName("UTF-32BE"));
            default ->
                MultibyteCodec.FORMS_BY_NAME.containsKey(name)
                        ? new MultibyteCodec(name, server)
                        : readSingleByteCodec(name, server);
        };
    }

    private static TextCodec readSingleByteCodec(String name, AdminConnection server) {
        // A server does not convert the other bytes of ascii.
        byte[] allBytes = new byte[name.equals("ascii") ? Ascii.MAX + 1 : BYTE_VALUE_COUNT];
        for (int i = 0; i < allBytes.length; i++) {
            allBytes[i] = (byte) i;
        }
        byte[] characters = convert(server, allBytes, name, "utf16");
        return TextCodec.TableCodec.of(
                name,
                Strings.padEnd(new String(characters, UTF_16BE), BYTE_VALUE_COUNT, '?'),
                convert(server, characters, "utf16", name));
    }

    /** Has {@code server} convert {@code text} from the character set {@code source} to {@code target}. */
    static byte[] convert(AdminConnection server, byte[] text, String source, String target) {
        String sql = "SELECT HEX(CONVERT(CONVERT(" + SqlQuoting.toHexLiteral(text) + " USING "
                + SqlQuoting.quote(source) + ") USING " + SqlQuoting.quote(target) + "))";
        return HexFormat.of().parseHex(server.queryString(sql).orElseThrow());
    }

    public CharacterSet getByName(String name) {
        return Objects.requireNonNull(byName.get(name), name);
    }

    public @Nullable CharacterSet findByCollation(int collationId) {
        return byCollationId.get(collationId);
    }
}
