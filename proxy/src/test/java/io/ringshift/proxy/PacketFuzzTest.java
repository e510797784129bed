package io.ringshift.proxy;

import static io.ringshift.proxy.ProtocolFixture.CLUSTER;
import static io.ringshift.proxy.ProtocolFixture.PASSWORD;
import static io.ringshift.proxy.ProtocolFixture.awaitWithTimeout;
import static io.ringshift.proxy.RawClient.DEFAULT;
import static io.ringshift.proxy.RawClient.createCommand;
import static io.ringshift.proxy.RawClient.createFrame;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Bytes;
import io.ringshift.query.wire.CommandCodes;
import java.io.IOException;
import java.net.SocketException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Sends damaged packets to a proxy. The system property {@code seed} selects other ones. */
class PacketFuzzTest {
    private static final List<String> QUERIES = List.of(
            "SELECT id, note FROM orders WHERE user_id = 2 AND note <> 'é\\'' LIMIT 2",
            "SELECT status, COUNT(*) FROM orders GROUP BY status ORDER BY 2; SHOW WARNINGS",
            "BEGIN; UPDATE fuzzed SET body = _binary'ab' WHERE user_id IN (1, 2); SAVEPOINT a",
            "INSERT INTO fuzzed VALUES (1, 'a'), (2, x'ff') ON DUPLICATE KEY UPDATE body = NULL",
            "LOAD DATA LOCAL INFILE 'file' INTO TABLE fuzzed",
            "SET NAMES gbk, @a = /*!50000 1 */",
            "CREATE PROCEDURE p() BEGIN IF (1) THEN DO 1; END IF; END; DO 2",
            "KILL QUERY 5",
            "SHOW FULL PROCESSLIST",
            "USE information_schema");
    private static final List<String> PREPARED_STATEMENTS = List.of(
            "SELECT id, ratio FROM orders WHERE user_id = ? AND note <> ? LIMIT 9",
            "SELECT user_id FROM users WHERE friend > ? OR name = ? ORDER BY 1",
            "REPLACE INTO fuzzed VALUES (?, ?)");
    private static final byte[] BOUNDARY_BYTES = {
        0, 1, 7, 10, 11, 12, -128, -10, -5, -4, -3, -2, -1, '\'', '\\', ';', '?'
    };

    private final long seed = Long.getLong("seed", 1);
    private String user;
    private Random random;

    @BeforeAll
    static void addTable() {
        CLUSTER.addShardedTable("fuzzed", "user_id BIGINT PRIMARY KEY, body BLOB");
    }

    @Test
    void survivesDamagedPackets() throws Exception {
        runRounds(0, 150);
    }

    @Test
    @Tag("long")
    void survivesManyDamagedPackets() throws Exception {
        runRounds(150, Integer.getInteger("rounds", 2000));
    }

    private void runRounds(int firstRound, int roundCount) throws Exception {
        user = CLUSTER.createApplicationUser();
        try (LogCapture log = new LogCapture();
                ProtocolFixture fixture = ProtocolFixture.withDriverOptions(
                        Map.of("poolSize", "1", "poolWait", "20s", "slowStatement", "0s"))) {
            RawClient bystander = fixture.connect(user, DEFAULT);
            for (int round = firstRound; round < firstRound + roundCount; round++) {
                random = new Random(new Random(seed).nextLong() + round * 0x9e3779b97f4a7c15L);
                try {
                    runRound(fixture);
                } catch (IOException | AssertionError e) {
                    throw new AssertionError("Round " + round + " of seed " + seed + ": " + log.getText(), e);
                }
            }

            assertThat(log.getText()).as("the log of seed " + seed).isEmpty();
            assertThat(bystander.queryRows("SELECT COUNT(*) FROM users")).containsExactly("40");
            fixture.closeClients();
            awaitWithTimeout().untilAsserted(this::assertNothingInUse);
        }
    }

    private void assertNothingInUse() throws Exception {
        assertThat(ProtocolFixture.isAnyThreadServing()).isFalse();
        String ofUser = " performance_schema.processlist WHERE user = '" + user + "'";
        assertThat(ProtocolFixture.queryServers(
                        "SELECT trx_id FROM information_schema.innodb_trx," + ofUser + " AND id = trx_mysql_thread_id"))
                .isEmpty();
        // Three of the pools, one that describes statements, and one to each server that settles transactions.
        assertThat(ProtocolFixture.queryServers("SELECT command FROM" + ofUser))
                .hasSizeLessThanOrEqualTo(6)
                .containsOnly("Sleep");
    }

    /** Whatever it has received, the proxy must close the connection once the client has stopped sending. */
    private void runRound(ProtocolFixture fixture) throws IOException {
        int mode = random.nextInt(20);
        int capabilities = mode <= 1 ? DEFAULT | Capabilities.SSL : mode % 2 == 0 ? DEFAULT : RawClient.CLASSIC_EOF;
        try (RawClient client =
                mode == 0 || mode > 6 ? fixture.connect(user, capabilities) : fixture.open(capabilities)) {
            byte[] bytes;
            if (mode <= 1) {
                if (mode == 1) {
                    client.readGreeting();
                    client.startTls();
                }
                // A TLS record with random content.
                bytes = Bytes.concat(new byte[] {(byte) (mode == 0 ? 23 : 22), 3, 3, 0, 40}, createRandomBytes(40));
            } else {
                bytes = mode <= 6 ? createLogin(client) : createCommands(client);
            }
            sendFragments(client, random.nextInt(6) == 0 ? mutate(bytes) : bytes);
            client.tcp.getInputStream().readAllBytes();
        } catch (SocketException reset) {
            // The proxy has closed the connection without reading the rest.
        }
    }

    private byte[] createLogin(RawClient client) throws IOException {
        client.readGreeting();
        byte[] login = client.createLoginPacket(
                user, PASSWORD, CLUSTER.database, random.nextBoolean() ? RawClient.SHA2_PLUGIN : "other");
        return Bytes.concat(
                createFrame(1, mutate(login)),
                createFrame(3, createRandomBytes(random.nextInt(40))),
                createFrame(5, random.nextBoolean() ? new byte[] {2} : createRandomBytes(256)),
                createFrame(7, createRandomBytes(256)));
    }

    private byte[] createCommands(RawClient client) throws IOException {
        assertThat(client.prepare(choose(PREPARED_STATEMENTS)).get(0)).startsWith("PREPARED");
        byte[] bytes = new byte[0];
        for (int i = 0; i < 6; i++) {
            byte[] command = choose(List.of(
                    createCommand(CommandCodes.QUERY, choose(QUERIES)),
                    createCommand(CommandCodes.QUERY, choose(QUERIES)),
                    createCommand(
                            CommandCodes.STMT_PREPARE, choose(random.nextBoolean() ? QUERIES : PREPARED_STATEMENTS)),
                    client.createExecute(random.nextBoolean(), 2, "text"),
                    createExecuteWithRandomTypes(client),
                    client.createLongData(random.nextInt(3), createRandomBytes(random.nextInt(20_000))),
                    client.createFetch(3),
                    createCommand(choose(List.of(CommandCodes.INIT_DB, CommandCodes.FIELD_LIST)), "users"),
                    random.nextInt(4) == 0
                            ? client.createChangeUser(user, PASSWORD, "")
                            : createCommand(random.nextInt(0x22), client.statementId)));
            bytes = Bytes.concat(bytes, createFrame(0, random.nextInt(3) == 0 ? command : mutate(command)));
        }
        return bytes;
    }

    private byte[] createExecuteWithRandomTypes(RawClient client) {
        byte[] command = client.createExecute(false, createRandomBytes(random.nextInt(14)), createRandomBytes(12));
        for (int typeIndex : new int[] {12, 14}) {
            command[typeIndex] = (byte) (random.nextInt(32) - 12);
            command[typeIndex + 1] = (byte) (random.nextInt(2) << 7);
        }
        return command;
    }

    private <T> T choose(List<T> values) {
        return values.get(random.nextInt(values.size()));
    }

    private byte[] createRandomBytes(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    private byte[] mutate(byte[] original) {
        int index = random.nextInt(original.length);
        byte[] head = Arrays.copyOf(original, index);
        byte[] tail = Arrays.copyOfRange(original, index + 1, original.length);
        return switch (random.nextInt(8)) {
            case 0 -> head;
            case 1 -> Bytes.concat(head, tail);
            case 2 -> Bytes.concat(head, createRandomBytes(random.nextInt(100)));
            case 3 ->
                Bytes.concat(head, Arrays.copyOfRange(original, random.nextInt(original.length), original.length));
            case 4, 5 -> Bytes.concat(head, new byte[] {BOUNDARY_BYTES[random.nextInt(BOUNDARY_BYTES.length)]}, tail);
            default -> Bytes.concat(head, new byte[] {(byte) (original[index] ^ 1 << random.nextInt(8))}, tail);
        };
    }

    private void sendFragments(RawClient client, byte[] bytes) throws IOException {
        int fragmentLength = choose(List.of(1 + bytes.length / 200, 1 + bytes.length / 5, 1 + bytes.length));
        for (int offset = 0; offset < bytes.length; offset += fragmentLength) {
            client.tcp.getOutputStream().write(bytes, offset, Math.min(fragmentLength, bytes.length - offset));
        }
        client.tcp.shutdownOutput();
    }
}
