package io.ringshift.query.backend;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.mysql.ErrorCategory;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.CommandCodes;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.query.wire.WireClient;
import io.ringshift.ring.Shard;
import java.io.IOException;
import java.sql.SQLException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** The statements that one connection has prepared on its server, for whichever sessions borrow it. */
final class WireStatementCache {
    /** Stands for a statement that the server cannot prepare. */
    static final int NO_STATEMENT = 0;

    /** With it, 250 connections stay within the server's default of {@code max_prepared_stmt_count}. */
    private static final int MAX_SIZE = 64;

    private static final int MAX_SQL_LENGTH = 16 << 10;

    private final WireConnection connection;

    /** By SQL, the least recently used first. */
    private final Map<String, CachedStatement> statements = new LinkedHashMap<>(16, 0.75f, true);

    /** A server binds a statement to the default database and the session variables with which it was prepared. */
    private record CachedStatement(int id, String database, Object settingsKey, ParameterTypes parameterTypes) {}

    /** A server's reply to {@code COM_STMT_PREPARE}. */
    record Preparation(int id, List<ColumnPacket> parameters, List<ColumnPacket> columns) {}

    WireStatementCache(WireConnection connection) {
        this.connection = connection;
    }

    /** Returns the ID of the prepared statement for {@code sql}, or {@link #NO_STATEMENT}. */
    @SuppressWarnings("ReferenceEquality") // Settings keys are interned.
    int findOrPrepare(String sql, List<BindValue> parameters, Shard shard, WireClient client)
            throws IOException, SQLException {
        if (sql.length() > MAX_SQL_LENGTH) {
            return NO_STATEMENT;
        }
        CachedStatement cached = statements.get(sql);
        if (cached != null
                && cached.settingsKey() == client.getSettingsKey()
                && cached.database().equals(connection.getDatabase())
                && cached.parameterTypes().tryRecord(parameters)) {
            return cached.id();
        }
        if (cached != null || statements.size() == MAX_SIZE) {
            String evictedSql =
                    cached != null ? sql : statements.keySet().iterator().next();
            closeStatement(Objects.requireNonNull(statements.remove(evictedSql)).id());
        }
        connection.beginCommand(CommandCodes.STMT_PREPARE).writeBytes(sql.getBytes(UTF_8));
        Preparation preparation = tryFinishPrepare(shard, client);
        if (preparation.id() != NO_STATEMENT) {
            ParameterTypes types = new ParameterTypes(preparation.parameters());
            types.tryRecord(parameters);
            statements.put(
                    sql,
                    new CachedStatement(preparation.id(), connection.getDatabase(), client.getSettingsKey(), types));
        }
        return preparation.id();
    }

    /**
     * As {@link #finishPrepare}, but the ID is {@link #NO_STATEMENT} if the server declines. The statement then runs as
     * text, which either works or gives the error again.
     */
    Preparation tryFinishPrepare(Shard shard, WireClient client) throws IOException, SQLException {
        try {
            return finishPrepare(shard, client);
        } catch (SQLException e) {
            // These errors may have ended the transaction or the connection.
            if (ErrorCategory.of(e) == ErrorCategory.CONTENTION || ErrorCategory.of(e) == ErrorCategory.CONNECTION) {
                throw e;
            }
            return new Preparation(NO_STATEMENT, List.of(), List.of());
        }
    }

    /** Sends the {@code COM_STMT_PREPARE} that was begun, and reads its reply. */
    Preparation finishPrepare(Shard shard, WireClient client) throws IOException, SQLException {
        connection.sendCommand();
        connection.peekReplyCode();
        PayloadReader reply = connection.packets.readPacket();
        reply.skip(1);
        int id = reply.readInt();
        int columnCount = reply.readShort();
        List<ColumnPacket> parameters = connection.readColumns(reply.readShort(), shard, client);
        Preparation preparation = new Preparation(id, parameters, connection.readColumns(columnCount, shard, client));
        connection.endCommand();
        return preparation;
    }

    /** The command has no reply. */
    void closeStatement(int id) throws IOException, SQLException {
        connection.beginCommand(CommandCodes.STMT_CLOSE).writeInt(id);
        connection.sendCommand();
        connection.endCommand();
    }
}
