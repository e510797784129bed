package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.ringshift.query.sql.LoadStatement;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PushbackInputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Splits a file into lines and fields as {@code LOAD DATA} does. Each character of a field is one byte of the file. */
final class DelimitedFileReader {
    /** The server's default of {@code max_allowed_packet} must hold a line in hexadecimal. */
    private static final long MAX_LINE_BYTES =
            Math.min(30 << 20, Runtime.getRuntime().maxMemory() / 64);

    private static final String ESCAPE_CODES = "0bnrtZ";
    private static final String ESCAPED_BYTES = "\0\b\n\r\t\032";
    private static final int NONE = Integer.MAX_VALUE;

    private final PushbackInputStream input;
    private final LoadStatement.Format format;
    /** Empty if a line ends with its last field. */
    private final String lineEnd;

    private final int quote;
    private final int escape;
    private boolean isAtLineEnd;
    private long lineLength;

    DelimitedFileReader(InputStream input, LoadStatement.Format format) {
        this.input = new PushbackInputStream(
                new BufferedInputStream(input),
                2
                        + format.fieldEnd().length()
                        + format.lineStart().length()
                        + format.lineEnd().length());
        this.format = format;
        this.lineEnd = format.lineEnd().equals(format.fieldEnd()) ? "" : format.lineEnd();
        this.quote = format.quote().isEmpty() ? NONE : format.quote().charAt(0);
        this.escape = format.escape().isEmpty() ? NONE : format.escape().charAt(0);
    }

    /** Skips to the end of the line, regardless of quotes. Returns whether the rest of the line had any bytes. */
    boolean skipLine() throws IOException {
        boolean hasBytes = false;
        while (!isAtLineEnd && !lineEnd.isEmpty() && !accept(lineEnd) && !isAtEnd()) {
            if (input.read() == escape) {
                input.read();
            }
            hasBytes = true;
        }
        isAtLineEnd = false;
        return hasBytes;
    }

    /** Returns at most {@code maxFieldCount} fields, each empty for NULL, or null at the end of the file. {@link #skipLine} must follow. */
    @Nullable
    List<Optional<String>> readFields(int maxFieldCount) throws IOException {
        while (!format.lineStart().isEmpty() && !accept(format.lineStart()) && !isAtEnd()) {
            input.read();
        }
        lineLength = 0;
        List<Optional<String>> fields = new ArrayList<>(maxFieldCount);
        while (fields.size() < maxFieldCount && !isAtLineEnd && !isAtEnd()) {
            fields.add(Optional.ofNullable(readField()));
        }
        return fields.isEmpty() ? null : fields;
    }

    private @Nullable String readField() throws IOException {
        boolean isQuoted = accept(format.quote());
        boolean hasNullEscape = false;
        StringBuilder field = new StringBuilder();
        while (isQuoted || !acceptFieldEnd()) {
            int next = input.read();
            if (next < 0) {
                // The quote was never closed, so it is part of the value.
                isAtLineEnd = true;
                return format.quote() + field;
            } else if (++lineLength > MAX_LINE_BYTES) {
                throw new IOException(
                        "A line has more than " + MAX_LINE_BYTES + " bytes. Check the terminators, or raise -Xmx");
            }
            if (next == escape && !isAtEnd() && (escape != quote || peek() == escape)) {
                int code = input.read();
                int codeIndex = ESCAPE_CODES.indexOf(code);
                hasNullEscape |= code == 'N';
                field.append(codeIndex < 0 ? (char) code : ESCAPED_BYTES.charAt(codeIndex));
            } else if (isQuoted && next == quote && !accept(format.quote()) && acceptFieldEnd()) {
                break;
            } else {
                field.append((char) next);
            }
        }
        boolean isNull =
                (hasNullEscape && field.length() == 1) || (!isQuoted && quote != NONE && "NULL".contentEquals(field));
        return isNull ? null : field.toString();
    }

    private boolean acceptFieldEnd() throws IOException {
        isAtLineEnd = isAtEnd() || accept(lineEnd);
        return isAtLineEnd || accept(format.fieldEnd());
    }

    private boolean accept(String delimiter) throws IOException {
        for (int i = 0; i < delimiter.length(); i++) {
            if (peek() != delimiter.charAt(i)) {
                input.unread(delimiter.substring(0, i).getBytes(ISO_8859_1));
                return false;
            }
            input.read();
        }
        return !delimiter.isEmpty();
    }

    boolean isAtEnd() throws IOException {
        return peek() < 0;
    }

    private int peek() throws IOException {
        int next = input.read();
        if (next >= 0) {
            input.unread(next);
        }
        return next;
    }
}
