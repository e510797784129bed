package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import com.google.common.hash.Hashing;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.ToIntFunction;

/**
 * A type of JSON file that an operator stores, with a checksum that detects changes to its content after it was
 * written.
 *
 * @param noun its name in messages, such as "plan"
 * @param format the newest version
 * @param formatOfValue returns the lowest version that can represent a value, in which the value is written
 * @param remedy the sentence that tells the user what to do about an unusable file
 */
public record ChecksummedJsonFile<T>(
        String noun,
        int format,
        ToIntFunction<T> formatOfValue,
        String remedy,
        BiConsumer<T, VersionedJson> writer,
        Function<VersionedJson, T> reader) {
    private static final int MAX_BYTES = 8 << 20;

    /** A kind of file that has only one version. */
    public ChecksummedJsonFile(
            String noun,
            int format,
            String remedy,
            BiConsumer<T, VersionedJson> writer,
            Function<VersionedJson, T> reader) {
        this(noun, format, value -> format, remedy, writer, reader);
    }

    public String serialize(T value) {
        return toDocument(value).put("checksum", computeChecksum(value)).toPrettyJson();
    }

    public void write(Path file, T value) {
        try {
            Files.writeString(file, serialize(value) + "\n");
        } catch (IOException e) {
            throw RingshiftException.usage(
                    ErrorCode.IO_ERROR,
                    "The " + noun + " cannot be written to " + file
                            + ". Specify a file in an existing, writable directory.");
        }
    }

    public T read(Path file) {
        String subject = "The " + noun + " file " + file;
        try (InputStream in = Files.newInputStream(file)) {
            byte[] bytes = in.readNBytes(MAX_BYTES + 1);
            if (bytes.length > MAX_BYTES) {
                throw RingshiftException.usage(
                        ErrorCode.INVALID_FILE,
                        subject + " is over " + (MAX_BYTES >> 20) + " MiB, the maximum file size. " + remedy);
            }
            return parse(subject, CharMatcher.is('\uFEFF').trimLeadingFrom(new String(bytes, UTF_8)));
        } catch (NoSuchFileException e) {
            throw RingshiftException.usage(ErrorCode.INVALID_FILE, subject + " does not exist. " + remedy);
        } catch (IOException e) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_FILE,
                    subject + " cannot be read. Check that it is a regular file with read permission.");
        }
    }

    private T parse(String subject, String json) {
        try {
            return VersionedJson.read(subject, json, format, document -> {
                if (!getKind().equals(document.getOptionalString("kind"))) {
                    throw new IllegalArgumentException("it is not a " + getKind());
                }
                T value = reader.apply(document);
                if (!computeChecksum(value).equals(document.getString("checksum"))) {
                    throw RingshiftException.refused(
                            ErrorCode.INVALID_FILE, subject + " was changed after it was written. " + remedy);
                }
                return value;
            });
        } catch (RingshiftException e) {
            if (e.kind() == RingshiftException.Kind.REFUSED) {
                throw e;
            }
            String cause = e.kind() == RingshiftException.Kind.USAGE
                    ? subject + " is damaged: " + e.getMessage()
                    : e.getMessage();
            throw RingshiftException.usage(
                    ErrorCode.INVALID_FILE, CharMatcher.is('.').trimTrailingFrom(cause) + ". " + remedy);
        }
    }

    private String getKind() {
        return "ringshift " + noun;
    }

    private VersionedJson toDocument(T value) {
        VersionedJson document =
                VersionedJson.ofFormat(formatOfValue.applyAsInt(value)).put("kind", getKind());
        writer.accept(value, document);
        return document;
    }

    private String computeChecksum(T value) {
        return Hashing.sha256().hashString(toDocument(value).toJson(), UTF_8).toString();
    }
}
