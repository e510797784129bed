package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.sql.SQLDataException;
import java.sql.SQLException;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/**
 * Sends messages inside an application's own transaction. A message exists if and only if that transaction commits,
 * and a {@link Relay} then delivers it. Messages from one key to one destination and key arrive in the order in which
 * they were sent, unless their transactions overlapped.
 */
public final class Outbox {
    /** Half of what a Kafka topic takes by default. */
    public static final int MAX_BODY_BYTES = 512 * 1024;

    static final String KAFKA_PREFIX = "kafka:";

    private static final Pattern NAME_PATTERN = Pattern.compile("[A-Za-z0-9_.-]{1,249}");

    private Outbox() {}

    /**
     * Sends a message to a {@link Handler}, whose effect happens exactly once.
     *
     * @param from the key under which the transaction writes
     * @param to the key under which the handler writes
     * @return the id that the handler sees
     */
    public static UUID send(Connection connection, Address from, String handler, Address to, byte[] body)
            throws SQLException {
        return enqueue(connection, from, () -> requireValidName("handler", handler), to::resolve, body);
    }

    /** The same with a text, which {@link Message#text} returns. */
    public static UUID send(Connection connection, Address from, String handler, Address to, String body)
            throws SQLException {
        return send(connection, from, handler, to, body.getBytes(UTF_8));
    }

    /**
     * Sends a record to a Kafka topic, at least once.
     *
     * @return the id that each copy of the record has in its header {@code ringshift-id}
     */
    public static UUID publish(Connection connection, Address from, String topic, String key, byte[] value)
            throws SQLException {
        byte[] keyBytes = key.getBytes(UTF_8);
        requireMaxLength("key", keyBytes, Address.MAX_KEY_BYTES);
        return enqueue(
                connection,
                from,
                () -> KAFKA_PREFIX + requireValidName("topic", topic),
                topology -> ResolvedAddress.of(keyBytes, OutboxTables.HOME_SLOT),
                value);
    }

    static String requireValidName(String kind, String name) {
        if (!NAME_PATTERN.matcher(name).matches()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "'" + name + "' is not a valid " + kind + " name. Use 1 to 249 letters, digits, '_', '-' or '.'.");
        }
        return name;
    }

    static void requireInstalled(Topology topology) {
        if (!OutboxTables.isInstalled(topology)) {
            throw RingshiftException.refused(
                    ErrorCode.OUTBOX_NOT_INITIALIZED,
                    "The cluster has no outbox yet. Create its tables with 'outbox init'.");
        }
    }

    private static void requireMaxLength(String fieldName, byte[] bytes, int maxBytes) throws SQLException {
        if (bytes.length > maxBytes) {
            throw new SQLDataException(
                    "The message " + fieldName + " has " + bytes.length + " bytes; the maximum is " + maxBytes
                            + " bytes. Store the data in a row, and send the row's key.",
                    "22001");
        }
    }

    private static UUID enqueue(
            Connection connection,
            Address from,
            Supplier<String> destination,
            Function<Topology, ResolvedAddress> to,
            byte[] body)
            throws SQLException {
        requireMaxLength("body", body, MAX_BODY_BYTES);
        OutboxConnection outboxConnection = OutboxConnection.of(connection);
        // HikariCP commits what is left open on a connection that it has not seen used. This call counts as a use.
        connection.getMetaData();
        try {
            Topology topology = outboxConnection.getTopology();
            requireInstalled(topology);
            return new OutboxTable(outboxConnection)
                    .insertMessage(from.resolve(topology), destination.get(), to.apply(topology), body);
        } catch (MysqlException e) {
            throw e.getSqlException();
        } catch (RingshiftException e) {
            throw new SQLException(e.getMessage(), "42000", e);
        }
    }
}
