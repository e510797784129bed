package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import com.google.common.primitives.Longs;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.FieldTypes;
import io.ringshift.query.wire.RowFormat;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The statements and commands about connections. They concern this proxy's clients, and never reach a shard. */
record ProcessCommands(ProxySession session, ReplyWriter replies) {
    private static final int SHORT_INFO_LENGTH = 100;
    private static final int UTF8MB3_COLLATION_ID = 33;
    private static final Set<String> SECRET_KEYWORDS = Set.of("IDENTIFIED", "PASSWORD");
    private static final List<ColumnPacket> COLUMNS = List.of(
            createNumberColumn("Id", ColumnPacket.UNSIGNED_FLAG),
            createTextColumn("User"),
            createTextColumn("Host"),
            createTextColumn("db"),
            createTextColumn("Command"),
            createNumberColumn("Time", 0),
            createTextColumn("State"),
            createTextColumn("Info"));

    private static ColumnPacket createNumberColumn(String label, int flags) {
        return new ColumnPacket(
                ColumnPacket.Names.ofLabel(label),
                ResultColumn.BINARY_COLLATION_ID,
                22,
                FieldTypes.LONGLONG,
                flags | ColumnPacket.NOT_NULL_FLAG | ColumnPacket.BINARY_FLAG,
                0);
    }

    private static ColumnPacket createTextColumn(String label) {
        return new ColumnPacket(
                ColumnPacket.Names.ofLabel(label),
                UTF8MB3_COLLATION_ID,
                0xffff,
                FieldTypes.VAR_STRING,
                0,
                ColumnPacket.UNSPECIFIED_DECIMALS);
    }

    static boolean canHandle(TokenizedStatement text) {
        return text.getVerb().equals("KILL")
                || (text.getVerb().equals("SHOW")
                        && text.getToken(text.size() - 1).is("PROCESSLIST")
                        && text.size() == (text.getToken(1).is("FULL") ? 3 : 2));
    }

    void run(BoundStatement statement, RowFormat format, int extraFlags) throws IOException, QueryException {
        if (statement.text().getVerb().equals("KILL")) {
            kill(statement);
            replies.writeOk(session.getStatusFlags() | extraFlags);
            return;
        }
        replies.writeResultHeader(COLUMNS, session::convertColumn, session.getStatusFlags() | extraFlags);
        for (ClientConnection connection : session.context.sessions().list()) {
            ProxySession other = connection.getSession();
            if (other != null
                    && connection.getState() != ConnectionState.CLOSING
                    && session.getLogin().maySee(other.getLogin())) {
                replies.writeRow(
                        format,
                        COLUMNS,
                        session.getConverter()
                                .convertRow(
                                        COLUMNS,
                                        describe(
                                                other,
                                                statement.text().getToken(1).is("FULL"))));
            }
        }
        replies.writeEndOfRows(session.getStatusFlags() | extraFlags, 0);
    }

    private static byte[][] describe(ProxySession other, boolean isFull) {
        InetSocketAddress address = other.connection.getSocket().getAddress();
        ClientStatement statement = other.getRunningStatement();
        String info = statement == null ? null : formatInfo(statement.getText());
        return Stream.of(
                        other.connection.getId(),
                        other.getLogin().getUser(),
                        ProxySession.formatHost(address.getAddress()) + ":" + address.getPort(),
                        other.getClientSession().getDatabase(),
                        statement == null
                                ? "Sleep"
                                : statement.getRowFormat() == RowFormat.BINARY ? "Execute" : "Query",
                        TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - other.connection.getStateSinceNanos()),
                        statement == null ? "" : "executing",
                        info == null || isFull ? info : Ascii.truncate(info, SHORT_INFO_LENGTH, ""))
                .<byte @Nullable []>map(
                        value -> value == null ? null : value.toString().getBytes(UTF_8))
                .toArray(byte[][]::new);
    }

    private static String formatInfo(TokenizedStatement text) {
        return text.anyMatch(i -> text.getToken(i).isAnyOf(SECRET_KEYWORDS)) ? text.normalizedSql : text.sql;
    }

    private void kill(BoundStatement statement) throws QueryException {
        TokenizedStatement text = statement.text();
        boolean killsQuery = text.getToken(1).is("QUERY");
        long id = readConnectionId(statement, killsQuery || text.getToken(1).is("CONNECTION") ? 2 : 1);
        ClientConnection connection = session.context.sessions().find(id);
        ProxySession target = connection == null ? null : connection.getSession();
        if (target == null) {
            throw ServerError.NO_SUCH_THREAD.create("Unknown thread id: " + id);
        } else if (!session.getLogin().mayKill(target.getLogin())) {
            throw ServerError.KILL_DENIED.create("You are not owner of thread " + id);
        } else if (!killsQuery) {
            target.connection.terminate(Runnable::run);
        } else if (target.equals(session)) {
            throw ServerError.QUERY_INTERRUPTED.create("Query execution was interrupted");
        } else {
            target.cancelStatement();
        }
    }

    private long readConnectionId(BoundStatement statement, int index) throws QueryException {
        TokenizedStatement text = statement.text();
        if (text.size() == index + 3 && text.isCallAt(index, "CONNECTION_ID")) {
            return session.connection.getId();
        }
        Long id = text.size() == index + 1
                ? Longs.tryParse(statement.getValue(index).toString())
                : null;
        if (id == null) {
            throw new UnsupportedStatementException(
                    "KILL takes a number, a parameter or CONNECTION_ID(). SHOW PROCESSLIST has the numbers.");
        }
        return id;
    }

    /** Answers {@code COM_STATISTICS}, in the form that clients parse. */
    void writeStatistics() throws IOException {
        ProxyCounters counters = session.context.counters();
        long uptimeSeconds = Math.max(1, TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - counters.startNanos));
        long statementCount = counters.getCount(ProxyCounters.Event.STATEMENT);
        String statistics = String.format(
                Locale.ROOT,
                "Uptime: %d  Threads: %d  Questions: %d  Queries per second avg: %.3f",
                uptimeSeconds,
                session.context.sessions().list().size(),
                statementCount,
                (double) statementCount / uptimeSeconds);
        replies.packets().beginPacket().writeBytes(statistics.getBytes(UTF_8));
        replies.packets().endPacket();
    }
}
