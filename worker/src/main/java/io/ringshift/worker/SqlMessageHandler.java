package io.ringshift.worker;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.base.Utf8;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.outbox.Handler;
import io.ringshift.outbox.Message;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;

/**
 * Outbox handler that executes one SQL statement, binding {@code :key}, {@code :body} and {@code :id} from the message.
 */
public record SqlMessageHandler(String name, String sql, List<Function<Message, Object>> values) implements Handler {
    private static final Map<String, Function<Message, Object>> PARAMETER_EXTRACTORS = Map.of(
            "key", message -> decodeIfUtf8(message.keyBytes()),
            "body", message -> decodeIfUtf8(message.body()),
            "id", message -> message.id().toString());

    /** Reads {@code NAME=STATEMENT}. */
    public static SqlMessageHandler parse(String definition) {
        List<String> parts = Splitter.on('=').limit(2).trimResults().splitToList(definition);
        if (parts.size() < 2 || !parts.get(1).matches("(?is)(INSERT|REPLACE|UPDATE|DELETE)\\b.*")) {
            throw new IllegalArgumentException("Expected NAME=STATEMENT, with an INSERT, REPLACE, UPDATE or DELETE.");
        }
        String statement = parts.get(1);
        SqlTokens tokens = SqlTokens.of(statement);
        List<Function<Message, Object>> values = new ArrayList<>();
        StringBuilder sql = new StringBuilder();
        int copiedUntil = 0;
        for (int i = 0; i < tokens.size(); i++) {
            if (tokens.get(i).is(":") || tokens.get(i).kind() == SqlToken.Kind.PARAMETER) {
                SqlToken name = tokens.get(i + 1);
                Function<Message, Object> value = tokens.get(i).is(":")
                        ? PARAMETER_EXTRACTORS.get(name.word().toLowerCase(Locale.ROOT))
                        : null;
                if (value == null) {
                    throw new IllegalArgumentException("The only supported parameters are :key, :body and :id.");
                }
                values.add(value);
                sql.append(statement, copiedUntil, tokens.get(i).start()).append('?');
                copiedUntil = name.end();
            }
        }
        return new SqlMessageHandler(
                parts.get(0),
                sql.append(statement, copiedUntil, statement.length()).toString(),
                values);
    }

    private static Object decodeIfUtf8(byte[] bytes) {
        return Utf8.isWellFormed(bytes) ? new String(bytes, UTF_8) : bytes;
    }

    @Override
    public void handle(Connection connection, Message message) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int i = 0; i < values.size(); i++) {
                statement.setObject(i + 1, values.get(i).apply(message));
            }
            // Fail on an update count of 0; otherwise a credit to a nonexistent account would count as delivered.
            if (statement.executeLargeUpdate() == 0) {
                throw new SQLException("The statement matched no row.");
            }
        }
    }
}
