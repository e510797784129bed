package io.ringshift.shell;

import io.ringshift.outbox.Address;
import io.ringshift.outbox.Outbox;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Random;

/**
 * The application of {@link UpgradeTest}. It runs as a process on either release's driver, so it uses only JDBC and the
 * documented outbox API. It prints each acknowledged insert as {@code TABLE ID USER_ID TOKEN}, and exits with code 1
 * at the first unexpected error.
 */
final class UpgradeApplication {
    static final int USER_COUNT = 50;

    /** A file in the working directory. Once it exists, invoices are written to the cluster. */
    static final Path CUTOVER_MARKER = Path.of("invoices-switched");

    private static final String WRITE_BLOCKED_SQL_STATE = "45000";

    private UpgradeApplication() {}

    /** Takes the cluster's JDBC URL, the legacy database's, the user and the first token. Input on stdin stops it. */
    public static void main(String[] arguments) throws SQLException, IOException, InterruptedException {
        String password = System.getenv("RINGSHIFT_PASSWORD");
        Random random = new Random(1);
        try (Connection cluster = DriverManager.getConnection(arguments[0], arguments[2], password);
                Connection legacy = DriverManager.getConnection(arguments[1], arguments[2], password)) {
            boolean legacyWritable = true;
            for (long token = Long.parseLong(arguments[3]); System.in.available() == 0; token++) {
                long userId = 1L + random.nextInt(USER_COUNT);
                System.out.println(insertOrderAndSendMessage(cluster, userId, token));
                System.out.println(insertRow(cluster, "payments", userId, token));
                legacyWritable = legacyWritable && tryInsertLegacyInvoice(legacy, userId, token);
                if (!legacyWritable && Files.exists(CUTOVER_MARKER)) {
                    System.out.println(insertRow(cluster, "invoices", userId, token));
                }
                Thread.sleep(100);
            }
        }
    }

    /** Returns the recipient of the message that is sent with an order of {@code userId}. */
    static long getRecipient(long userId) {
        return userId % USER_COUNT + 1;
    }

    private static String insertOrderAndSendMessage(Connection cluster, long userId, long token) throws SQLException {
        cluster.setAutoCommit(false);
        String order = insertRow(cluster, "orders", userId, token);
        Outbox.send(
                cluster,
                Address.of("orders", userId),
                "credit",
                Address.of("credits", getRecipient(userId)),
                Long.toString(token));
        cluster.commit();
        cluster.setAutoCommit(true);
        return order;
    }

    /** Returns false if a cutover has blocked writes to the legacy table. */
    private static boolean tryInsertLegacyInvoice(Connection legacy, long userId, long token) throws SQLException {
        try {
            System.out.println(insertRow(legacy, "invoices", userId, token));
            return true;
        } catch (SQLException e) {
            if (WRITE_BLOCKED_SQL_STATE.equals(e.getSQLState())) {
                return false;
            }
            throw e;
        }
    }

    private static String insertRow(Connection connection, String table, long userId, long token) throws SQLException {
        try (PreparedStatement insert = connection.prepareStatement(
                "INSERT INTO " + table + " (user_id, token) VALUES (?, ?)", Statement.RETURN_GENERATED_KEYS)) {
            insert.setLong(1, userId);
            insert.setLong(2, token);
            insert.executeUpdate();
            try (ResultSet keys = insert.getGeneratedKeys()) {
                keys.next();
                return table + " " + keys.getLong(1) + " " + userId + " " + token;
            }
        }
    }
}
