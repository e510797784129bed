package io.ringshift.shell.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;

/**
 * The unparsed text of a batch of commands.
 *
 * @param source name used in error messages; empty for interactive input
 */
record BatchSource(String source, String text) {
    static final Path STANDARD_INPUT = Path.of("-");

    static final int MAX_MEBIBYTES = 16;
    static final int MAX_BYTES = MAX_MEBIBYTES << 20;

    private static final int MAX_LINES = 100_000;

    static BatchSource read(Path file) {
        boolean piped = file.equals(STANDARD_INPUT);
        String source = piped ? "standard input" : file.toString();
        try (InputStream input = piped ? System.in : Files.newInputStream(file)) {
            byte[] bytes = input.readNBytes(MAX_BYTES + 1);
            if (bytes.length > MAX_BYTES) {
                throw createTooLongError(source);
            }
            return of(source, UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString());
        } catch (NoSuchFileException e) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_FILE, "File " + source + " does not exist. Check the path.");
        } catch (CharacterCodingException e) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_FILE, "The text of " + source + " is not UTF-8. Save it as UTF-8.");
        } catch (IOException e) {
            throw RingshiftException.usage(
                    ErrorCode.IO_ERROR,
                    "Cannot read " + source + " (" + e.getMessage() + "). Check the path and the file permissions.");
        }
    }

    static BatchSource of(String source, String text) {
        // Files that were joined with cat have a byte order mark at the start of any line.
        List<String> lines = text.lines()
                .limit(MAX_LINES + 1)
                .map(CharMatcher.is('\uFEFF')::trimLeadingFrom)
                .toList();
        if (lines.size() > MAX_LINES) {
            throw createTooLongError(source);
        }
        return new BatchSource(source, String.join("\n", lines));
    }

    private static RingshiftException createTooLongError(String source) {
        return RingshiftException.usage(
                ErrorCode.LIMIT_EXCEEDED,
                "A batch is limited to " + MAX_MEBIBYTES + " MiB and " + MAX_LINES + " lines, and " + source
                        + " exceeds that limit. Split it.");
    }
}
