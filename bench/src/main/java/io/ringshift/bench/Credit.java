package io.ringshift.bench;

import com.google.common.base.Splitter;
import io.ringshift.outbox.Address;
import io.ringshift.outbox.Message;
import io.ringshift.outbox.Outbox;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;

/** A credit to an account: the message payload of {@link OutboxBench}. */
record Credit(long id, long from, long to, long cents) {
    /** The SQL statement that delivering a credit executes. */
    enum Effect {
        UPDATE("UPDATE accounts SET balance = balance + ?, last_credit = ? WHERE user_id = ?"),
        /** The same change in a form that Connector/J can send as one statement for a whole batch. */
        UPSERT(
                "INSERT INTO accounts (balance, last_credit, user_id) VALUES (?, ?, ?) AS credit ON DUPLICATE KEY UPDATE balance = accounts.balance + credit.balance, last_credit = credit.last_credit"),
        INSERT("INSERT INTO entries (cents, id, user_id) VALUES (?, ?, ?)");

        private final String sql;

        Effect(String sql) {
            this.sql = sql;
        }

        /** The name of its handler. */
        String getHandlerName() {
            return name().toLowerCase(Locale.ROOT);
        }

        void apply(Connection connection, Credit credit) throws SQLException {
            try (PreparedStatement statement = connection.prepareStatement(sql)) {
                credit.bind(statement).executeUpdate();
            }
        }

        void handle(Connection connection, Message message) throws SQLException {
            apply(connection, parse(message.text()));
        }

        void handleBatch(Connection connection, List<Message> messages) throws SQLException {
            try (PreparedStatement statement = connection.prepareStatement(sql)) {
                for (Message message : messages) {
                    parse(message.text()).bind(statement).addBatch();
                }
                statement.executeBatch();
            }
        }
    }

    static Credit parse(String text) {
        List<Long> words =
                Splitter.on(' ').splitToStream(text).map(Long::valueOf).toList();
        return new Credit(words.get(0), words.get(1), words.get(2), words.get(3));
    }

    String toPayload() {
        return id + " " + from + " " + to + " " + cents;
    }

    void send(Connection connection, Effect effect) throws SQLException {
        Outbox.send(
                connection,
                Address.of("accounts", from),
                effect.getHandlerName(),
                Address.of("accounts", to),
                toPayload());
    }

    private PreparedStatement bind(PreparedStatement statement) throws SQLException {
        statement.setLong(1, cents);
        statement.setLong(2, id);
        statement.setLong(3, to);
        return statement;
    }
}
