package io.ringshift.query.wire;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PacketStreamTest {
    private static final int MAX_FRAME_LENGTH = PacketStream.MAX_FRAME_LENGTH;

    private final Random random = new Random(1);

    private byte[] createPayload(int length) {
        byte[] payload = new byte[length];
        random.nextBytes(payload);
        return payload;
    }

    private static byte[] encode(List<byte[]> payloads) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        PacketStream packets = new PacketStream(InputStream.nullInputStream(), bytes, 0);
        for (byte[] payload : payloads) {
            packets.beginPacket().writeInt(-1);
            packets.beginPacket().writeBytes(payload);
            packets.endPacket();
        }
        packets.flush();
        return bytes.toByteArray();
    }

    /** Its input arrives in fragments of random lengths. */
    private PacketStream openFragmented(byte[] bytes, int inputCapacity) {
        InputStream in = new ByteArrayInputStream(bytes) {
            @Override
            public synchronized int read(byte[] target, int offset, int length) {
                return super.read(target, offset, 1 + random.nextInt(length));
            }
        };
        return new PacketStream(in, OutputStream.nullOutputStream(), inputCapacity);
    }

    private void assertRoundTrip(List<byte[]> payloads, int inputCapacity) throws IOException {
        byte[] bytes = encode(payloads);
        assertThat(bytes.length)
                .isEqualTo(payloads.stream()
                        .mapToInt(payload -> payload.length + 4 * (1 + payload.length / MAX_FRAME_LENGTH))
                        .sum());
        PacketStream reader = openFragmented(bytes, inputCapacity);
        PacketStream source = openFragmented(bytes, inputCapacity);
        ByteArrayOutputStream copy = new ByteArrayOutputStream();
        PacketStream target = new PacketStream(InputStream.nullInputStream(), copy, 0);
        for (byte[] payload : payloads) {
            assertThat(reader.peekFirstByte()).isEqualTo(payload.length == 0 ? -1 : payload[0] & 0xff);
            assertThat(Arrays.mismatch(reader.readPacket().readRemainingBytes(), payload))
                    .isNegative();
            source.copyPacketTo(target);
        }
        target.flush();
        assertThat(Arrays.mismatch(copy.toByteArray(), bytes)).isNegative();
        assertThatThrownBy(reader::readPacket).isInstanceOf(EOFException.class);
    }

    @Test
    void readsAndCopiesWhatItWrites() throws IOException {
        for (int round = 0; round < 20; round++) {
            assertRoundTrip(
                    IntStream.range(0, 300)
                            .mapToObj(i -> createPayload(random.nextInt(1 << random.nextInt(17))))
                            .toList(),
                    5 + random.nextInt(1 << round % 14));
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {MAX_FRAME_LENGTH - 1, MAX_FRAME_LENGTH, MAX_FRAME_LENGTH + 1, 2 * MAX_FRAME_LENGTH})
    void splitsLongPacketsIntoFrames(int length) throws IOException {
        assertRoundTrip(List.of(createPayload(3), createPayload(length), createPayload(3)), 4096);
    }

    @Test
    void skipsAPacketThatIsNotAdmitted() throws IOException {
        PacketStream reader =
                openFragmented(encode(List.of(new byte[MAX_FRAME_LENGTH + 9], new byte[] {1, 2, 3})), 4096);
        assertThat(reader.readPacket(length -> length <= MAX_FRAME_LENGTH)).isNull();
        assertThat(reader.readPacket().readRemainingBytes()).containsExactly(1, 2, 3);
    }

    @Test
    void neverReturnsATruncatedOrMisnumberedPacket() throws IOException {
        byte[] bytes = encode(List.of(createPayload(40)));
        for (int length = 0; length < bytes.length; length++) {
            PacketStream reader = openFragmented(Arrays.copyOf(bytes, length), length % 2 == 0 ? 16 : 64);
            assertThatThrownBy(reader::readPacket).isInstanceOf(EOFException.class);
        }
        bytes[3] = 1;
        assertThatThrownBy(openFragmented(bytes, 16)::readPacket).isInstanceOf(MalformedPacketException.class);
    }
}
