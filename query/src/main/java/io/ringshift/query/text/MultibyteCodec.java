package io.ringshift.query.text;

import static java.nio.charset.StandardCharsets.UTF_16BE;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import io.ringshift.mysql.AdminConnection;
import java.io.ByteArrayOutputStream;
import java.nio.charset.Charset;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * An East Asian character set, with the tables of a server. Java's tables map hundreds of characters differently, so text
 * that they have decoded would not get its bytes back on a shard. A code is the bytes of one character, as a big-endian number.
 */
final class MultibyteCodec implements TextCodec {
    private static final String GBK_FORMS = "81-fe 40-7e,80-fe";
    private static final String SHIFT_JIS_FORMS = "a1-df|81-9f,e0-fc 40-7e,80-fc";
    private static final String EUC_JP_FORMS = "a1-fe a1-fe|8e-8e a1-df|8f-8f a1-fe a1-fe";

    /** The well-formed sequences beyond ASCII. Each form, between bars, lists the ranges of each of its bytes. */
    static final Map<String, String> FORMS_BY_NAME = Map.of(
            "big5", "a1-f9 40-7e,a1-fe",
            "gb2312", "a1-f7 a1-fe",
            "gbk", GBK_FORMS,
            "gb18030", GBK_FORMS + "|81-84 30-39 81-fe 30-39",
            "sjis", SHIFT_JIS_FORMS,
            "cp932", SHIFT_JIS_FORMS,
            "ujis", EUC_JP_FORMS,
            "eucjpms", EUC_JP_FORMS,
            "euckr", "81-fe 41-5a,61-7a,81-fe");

    /** The form of gb18030's supplementary characters, whose mapping is arithmetic, and the same in Java. */
    private static final Form SUPPLEMENTARY_FORM = Form.parse("90-e3 30-39 81-fe 30-39");

    /** No sequence contains this byte, so it separates the characters that a server converts. */
    private static final char SEPARATOR = '\n';

    private final String name;
    private final List<Form> forms;
    private final boolean hasSupplementary;
    private final int[] codesByCharacter = new int[Character.MAX_VALUE + 1];

    /** Sorted. Each entry has a code, followed by its character in the lowest 16 bits. */
    private final long[] decodingEntries;

    /** The sequences whose bytes are in {@code byteRanges}, in that order. */
    private record Form(List<RangeSet<Integer>> byteRanges) {
        static Form parse(String text) {
            return new Form(
                    Splitter.on(' ').splitToStream(text).map(Form::parseRanges).toList());
        }

        private static RangeSet<Integer> parseRanges(String text) {
            return Splitter.on(',')
                    .splitToStream(text)
                    .map(range -> Range.closed(Integer.parseInt(range, 0, 2, 16), Integer.parseInt(range, 3, 5, 16)))
                    .collect(ImmutableRangeSet.toImmutableRangeSet());
        }

        boolean matches(byte[] bytes, int offset) {
            for (int i = 0; i < byteRanges.size(); i++) {
                if (offset + i == bytes.length || !byteRanges.get(i).contains(bytes[offset + i] & 0xff)) {
                    return false;
                }
            }
            return true;
        }

        LongStream streamCodes() {
            LongStream codes = LongStream.of(0);
            for (RangeSet<Integer> ranges : byteRanges) {
                long[] values = LongStream.range(0, 256)
                        .filter(value -> ranges.contains((int) value))
                        .toArray();
                codes = codes.flatMap(prefix -> Arrays.stream(values).map(value -> prefix << Byte.SIZE | value));
            }
            return codes;
        }
    }

    /** Reads the tables of the character set {@code name}, a key of {@link #FORMS_BY_NAME}, from {@code server}. */
    MultibyteCodec(String name, AdminConnection server) {
        this.name = name;
        this.forms = Splitter.on('|')
                .splitToStream(FORMS_BY_NAME.getOrDefault(name, ""))
                .map(Form::parse)
                .toList();
        this.hasSupplementary = name.equals("gb18030");
        this.decodingEntries = readDecodingEntries(server);
        readCodes(server);
    }

    private long[] readDecodingEntries(AdminConnection server) {
        long[] codes = forms.stream().flatMapToLong(Form::streamCodes).sorted().toArray();
        ByteArrayOutputStream sequences = new ByteArrayOutputStream();
        for (long code : codes) {
            writeCode(sequences, (int) code);
            sequences.write(SEPARATOR);
        }
        Iterator<String> characters = Splitter.on(SEPARATOR)
                .split(new String(CharacterSets.convert(server, sequences.toByteArray(), name, "utf16"), UTF_16BE))
                .iterator();
        LongStream.Builder entries = LongStream.builder();
        for (long code : codes) {
            char character = characters.next().charAt(0);
            if (character != '?') {
                entries.add(code << Character.SIZE | character);
            }
        }
        return entries.build().toArray();
    }

    private void readCodes(AdminConnection server) {
        int[] characters = IntStream.rangeClosed(0, Character.MAX_VALUE)
                .filter(character -> character != SEPARATOR && !Character.isSurrogate((char) character))
                .toArray();
        StringBuilder text = new StringBuilder();
        for (int character : characters) {
            text.append((char) character).append(SEPARATOR);
        }
        int index = 0;
        for (byte value : CharacterSets.convert(server, text.toString().getBytes(UTF_16BE), "utf16", name)) {
            if (value == SEPARATOR) {
                index++;
            } else {
                codesByCharacter[characters[index]] = codesByCharacter[characters[index]] << Byte.SIZE | (value & 0xff);
            }
        }
        codesByCharacter[SEPARATOR] = SEPARATOR;
        Arrays.fill(codesByCharacter, Character.MIN_SURROGATE, Character.MAX_SURROGATE + 1, '?');
    }

    private static void writeCode(ByteArrayOutputStream output, int code) {
        int highestBitIndex = Integer.SIZE - 1 - Integer.numberOfLeadingZeros(code | 1);
        for (int shift = highestBitIndex / Byte.SIZE * Byte.SIZE; shift >= 0; shift -= Byte.SIZE) {
            output.write(code >>> shift);
        }
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public String decode(byte[] bytes) {
        StringBuilder text = new StringBuilder(bytes.length);
        int offset = 0;
        while (offset < bytes.length) {
            int length = 1;
            if (bytes[offset] >= 0) {
                text.append((char) bytes[offset]);
            } else if (hasSupplementary && SUPPLEMENTARY_FORM.matches(bytes, offset)) {
                length = Integer.BYTES;
                text.append(new String(bytes, offset, length, Charset.forName(name)));
            } else {
                length = getSequenceLength(bytes, offset);
                text.append(decodeSequence(bytes, offset, length));
            }
            offset += length;
        }
        return text.toString();
    }

    @Override
    public int getSequenceLength(byte[] bytes, int offset) {
        for (Form form : forms) {
            if (bytes[offset] < 0 && form.matches(bytes, offset)) {
                return form.byteRanges.size();
            }
        }
        return 1;
    }

    private char decodeSequence(byte[] bytes, int offset, int length) {
        long code = 0;
        for (int i = offset; i < offset + length; i++) {
            code = code << Byte.SIZE | (bytes[i] & 0xff);
        }
        // No entry has the character 0, so the search returns the insertion point.
        int index = -Arrays.binarySearch(decodingEntries, code << Character.SIZE) - 1;
        return index < decodingEntries.length && decodingEntries[index] >>> Character.SIZE == code
                ? (char) decodingEntries[index]
                : '?';
    }

    @Override
    public byte[] encode(String text) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(text.length());
        text.codePoints().forEach(character -> {
            if (Character.isBmpCodePoint(character)) {
                writeCode(bytes, codesByCharacter[character]);
            } else if (hasSupplementary) {
                bytes.writeBytes(Character.toString(character).getBytes(Charset.forName(name)));
            } else {
                bytes.write('?');
            }
        });
        return bytes.toByteArray();
    }
}
