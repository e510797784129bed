package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Bytes;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.CommandCodes;
import io.ringshift.query.wire.FieldTypes;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.query.wire.PayloadWriter;
import io.ringshift.query.wire.ReplyCodes;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.UnaryOperator;

/**
 * Sends the same bytes to a proxy and to one server, and compares the bytes of their column definitions, rows and errors.
 * In all strings here, each character represents one byte.
 */
final class PacketComparison implements AutoCloseable {
    private static final String REJECTION = "ERR 1235 ";
    private static final int EXCERPT_LENGTH = 160;

    /** The statements that the proxy has rejected, each followed by its error. */
    private final List<String> rejections = new ArrayList<>();

    private final ProxyFixture fixture;
    private final RawClient proxy;
    private final RawClient reference;
    private final List<String> differences = new ArrayList<>();
    private boolean comparesWarnings = true;
    private UnaryOperator<ColumnPacket> columnMask = UnaryOperator.identity();

    /** A parameter of the binary protocol. {@code encoded} is its value as it is sent. */
    record Parameter(int type, String encoded) {
        static Parameter ofInteger(long value) {
            return ofFixedLength(FieldTypes.LONGLONG, value, Long.BYTES);
        }

        static Parameter ofFixedLength(int type, long bits, int length) {
            return new Parameter(type, toByteString(RawClient.toBytes(new PayloadWriter().writeInteger(bits, length))));
        }

        static Parameter ofBytes(int type, String bytes) {
            return new Parameter(
                    type,
                    toByteString(RawClient.toBytes(
                            new PayloadWriter().writeLengthEncodedBytes(bytes.getBytes(ISO_8859_1)))));
        }

        @Override
        public String toString() {
            return type + ":" + escape(encoded);
        }
    }

    PacketComparison(ProxyFixture fixture) throws IOException {
        this.fixture = fixture;
        this.proxy = connect(fixture.getPort(), fixture.cluster.database);
        this.reference = connect(SharedServers.mysql(0).port(), fixture.cluster.referenceDatabase);
    }

    private RawClient connect(int port, String database) throws IOException {
        RawClient client = new RawClient(port, RawClient.DEFAULT);
        assertThat(client.logIn(fixture.user, fixture.password, database, RawClient.SHA2_PLUGIN))
                .startsWith("OK");
        return client;
    }

    static String toByteString(byte[] bytes) {
        return new String(bytes, ISO_8859_1);
    }

    static String encodeUtf8(String text) {
        return toByteString(text.getBytes(UTF_8));
    }

    /** Returns all 256 byte values, starting with {@code first}. */
    static String createAllBytes(int first) {
        StringBuilder bytes = new StringBuilder();
        for (int i = 0; i < 256; i++) {
            bytes.append((char) ((first + i) & 0xff));
        }
        return bytes.toString();
    }

    /** Returns a literal in which each quote and backslash is doubled, whether or not it is part of a character. */
    static String quote(String bytes) {
        return "'" + bytes.replace("\\", "\\\\").replace("'", "''") + "'";
    }

    String getServerVersion() {
        return reference.serverVersion;
    }

    /** Whether the presence of warnings is compared from now on. */
    void setComparesWarnings(boolean enabled) {
        comparesWarnings = enabled;
    }

    /** Asserts that the statements since the last call had {@code count} rejections, each with {@code reason} in its error. */
    void assertRejected(int count, String reason) {
        assertThat(rejections).hasSize(count).allMatch(rejection -> rejection.contains(reason));
        rejections.clear();
    }

    /** Applies {@code mask} to both sides' column definitions from now on. */
    void setColumnMask(UnaryOperator<ColumnPacket> mask) {
        columnMask = mask;
    }

    /** Compares statements that must succeed, in the text protocol. */
    void run(String... statements) throws IOException {
        for (String sql : statements) {
            assertThat(compareText(sql)).as(escape(sql)).doesNotStartWith("ERR");
        }
    }

    /** Compares a query that must have rows on one server, in both protocols. */
    void compareQuery(String sql) throws IOException {
        assertThat(compareText(sql)).as(escape(sql)).containsPattern("^ERR 1235|\nROW ");
        comparePrepared(sql);
    }

    /** Returns one server's reply, or else the proxy's rejection. */
    String compareText(String sql) throws IOException {
        byte[] command = Bytes.concat(new byte[] {CommandCodes.QUERY}, sql.getBytes(ISO_8859_1));
        return compare("text: " + escape(sql), client -> {
            client.send(command);
            return readReply(client);
        });
    }

    /** Returns one server's reply, or else the proxy's rejection. */
    String comparePrepared(String sql, Parameter... parameters) throws IOException {
        return compare(
                "binary: " + escape(sql) + " " + List.of(parameters), client -> execute(client, sql, parameters));
    }

    @FunctionalInterface
    private interface Exchange {
        List<String> run(RawClient client) throws IOException;
    }

    private String compare(String description, Exchange exchange) throws IOException {
        List<String> actual = exchange.run(proxy);
        String last = actual.get(actual.size() - 1);
        if (last.startsWith(REJECTION)) {
            rejections.add(description + ": " + last);
            return last;
        }
        List<String> expected = exchange.run(reference);
        for (int i = 0; i < Math.min(actual.size(), expected.size()); i++) {
            if (!actual.get(i).equals(expected.get(i))) {
                differences.add(
                        getExcerpt(description, "") + "\n    actual:   " + getExcerpt(actual.get(i), expected.get(i))
                                + "\n    expected: " + getExcerpt(expected.get(i), actual.get(i)));
                if (actual.get(i).startsWith("OK")) {
                    differences.add("    warnings: " + proxy.queryRows("SHOW WARNINGS") + ", expected "
                            + reference.queryRows("SHOW WARNINGS"));
                }
                if (!actual.get(i).startsWith("COLUMN") || !expected.get(i).startsWith("COLUMN")) {
                    break;
                }
            }
        }
        return String.join("\n", expected);
    }

    /** Returns the part of {@code line} in which it first differs from {@code other}. */
    private static String getExcerpt(String line, String other) {
        int start = Math.max(0, Arrays.mismatch(line.toCharArray(), other.toCharArray()) - EXCERPT_LENGTH / 2);
        return line.substring(start, Math.min(line.length(), start + EXCERPT_LENGTH));
    }

    private List<String> execute(RawClient client, String sql, Parameter... parameters) throws IOException {
        client.send(Bytes.concat(new byte[] {CommandCodes.STMT_PREPARE}, sql.getBytes(ISO_8859_1)));
        PayloadReader prepared = readPacket(client);
        if (prepared.peekByte() == ReplyCodes.ERROR) {
            return List.of(formatCompletion(prepared));
        }
        prepared.skip(1);
        int id = prepared.readInt();
        for (int remainingCount = prepared.readShort() + prepared.readShort(); remainingCount > 0; remainingCount--) {
            client.readPacket();
        }
        PayloadWriter command = new PayloadWriter()
                .writeByte(CommandCodes.STMT_EXECUTE)
                .writeInt(id)
                .writeByte(0)
                .writeInt(1);
        int bitmapIndex = command.writeZeros((parameters.length + Byte.SIZE - 1) / Byte.SIZE);
        command.writeInteger(1, Math.min(1, parameters.length));
        for (int i = 0; i < parameters.length; i++) {
            command.writeShort(parameters[i].type());
            if (parameters[i].encoded().isEmpty()) {
                command.setBit(bitmapIndex, i);
            }
        }
        for (Parameter parameter : parameters) {
            command.writeBytes(parameter.encoded().getBytes(ISO_8859_1));
        }
        client.send(RawClient.toBytes(command));
        List<String> reply = readReply(client);
        client.send(RawClient.createCommand(CommandCodes.STMT_CLOSE, id));
        return reply;
    }

    private static PayloadReader readPacket(RawClient client) throws IOException {
        byte[] packet = client.readPacket();
        return new PayloadReader(packet, 0, packet.length);
    }

    private List<String> readReply(RawClient client) throws IOException {
        List<String> lines = new ArrayList<>();
        PayloadReader packet = readPacket(client);
        if (packet.peekByte() != ReplyCodes.OK && packet.peekByte() != ReplyCodes.ERROR) {
            for (long remainingCount = packet.readLengthEncodedInteger(); remainingCount > 0; remainingCount--) {
                lines.add(formatColumn(columnMask.apply(ColumnPacket.read(readPacket(client)))));
            }
            for (packet = readPacket(client); packet.peekByte() < ReplyCodes.END_OF_ROWS; packet = readPacket(client)) {
                lines.add("ROW " + escape(toByteString(packet.readRemainingBytes())));
            }
        }
        boolean hasFailed = packet.peekByte() == ReplyCodes.ERROR;
        lines.add(formatCompletion(packet));
        // Whether columns and rows precede an error depends on when a server meets it.
        return hasFailed ? lines.subList(lines.size() - 1, lines.size()) : lines;
    }

    /** The number of warnings depends on how often a plan evaluates an expression. */
    private String formatCompletion(PayloadReader packet) {
        if (packet.readByte() == ReplyCodes.ERROR) {
            return "ERR " + packet.readShort() + " " + formatText(packet.readRemainingBytes());
        }
        long updateCount = packet.readLengthEncodedInteger();
        packet.readLengthEncodedInteger();
        packet.readShort();
        return "OK count=" + updateCount + " hasWarnings=" + (packet.readShort() > 0 && comparesWarnings);
    }

    private String formatColumn(ColumnPacket column) {
        ColumnPacket.Names names = column.names();
        StringJoiner name = new StringJoiner(".");
        for (byte[] part :
                List.of(names.database(), names.tableAlias(), names.table(), names.label(), names.column())) {
            name.add(formatText(part));
        }
        return "COLUMN %s collation=%d length=%d type=%d flags=%x decimals=%d"
                .formatted(
                        name, column.collationId(), column.length(), column.type(), column.flags(), column.decimals());
    }

    /** Gives both databases one name, also in a character set with several bytes for each letter. */
    private String formatText(byte[] text) {
        String bytes = toByteString(text);
        for (String database : List.of(fixture.cluster.database, fixture.cluster.referenceDatabase)) {
            bytes = bytes.replaceAll(String.join("\0*", database.split("")), "db");
        }
        return escape(bytes);
    }

    private static String escape(String bytes) {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < bytes.length(); i++) {
            char value = bytes.charAt(i);
            if (value >= ' ' && value <= '~' && value != '%') {
                text.append(value);
            } else {
                text.append('%').append(HexFormat.of().toHexDigits((byte) value));
            }
        }
        return text.toString();
    }

    /** Asserts that no reply has differed, and that no statement is left in {@link #rejections}. */
    @Override
    public void close() throws IOException {
        proxy.close();
        reference.close();
        differences.addAll(rejections);
        differences.forEach(System.out::println);
        assertThat(differences.size())
                .as("the number of differences and rejections, which are printed above")
                .isZero();
    }
}
