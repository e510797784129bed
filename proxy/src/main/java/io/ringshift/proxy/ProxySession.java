package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.net.InetAddresses;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.proxy.login.VerifiedLogin;
import io.ringshift.proxy.text.ResultConverter;
import io.ringshift.proxy.text.StatementDecoder;
import io.ringshift.proxy.text.StatementSplitter;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.execute.ClientSession;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.text.CharacterSets;
import io.ringshift.query.text.TextCodec;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.CommandCodes;
import io.ringshift.query.wire.PacketStream;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.query.wire.PayloadWriter;
import io.ringshift.query.wire.ReplyCodes;
import java.io.IOException;
import java.net.InetAddress;
import java.util.Locale;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The session of a client that has logged in. It dispatches commands, and keeps the state that belongs to the protocol. */
final class ProxySession implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ProxySession.class);

    final ProxyContext context;
    final ClientConnection connection;
    final RequestReader requests;
    final WorkingMemory memory = new WorkingMemory(this);

    private final VerifiedLogin login;
    private final VerifiedLogin.Backend backend;
    private final int loginCollationId;
    private final PreparedStatements preparedStatements;
    private Capabilities capabilities;
    private volatile ClientSession clientSession;
    private volatile @Nullable ClientStatement runningStatement;
    private ResultConverter converter;
    private @Nullable StatementDecoder decoder;

    private ProxySession(
            ProxyContext context, ClientConnection connection, VerifiedLogin login, Handshake.LoginRequest request)
            throws QueryException {
        this.context = context;
        this.connection = connection;
        this.login = login;
        this.capabilities = request.capabilities();
        this.backend = context.accounts().getBackend(login, capabilities.has(Capabilities.FOUND_ROWS));
        CharacterSets characterSets = context.home().getCharacterSets();
        this.loginCollationId = characterSets.findByCollation(request.collationId()) != null
                ? request.collationId()
                : context.home().getGreeting().collationId();
        this.converter = new ResultConverter(characterSets, loginCollationId);
        this.preparedStatements = new PreparedStatements(login.getAccount());
        this.requests =
                new RequestReader(login.getAccount(), this::holdsConnections, preparedStatements::getLongDataBytes);
        this.clientSession = new ClientSession(backend.router());
    }

    /** Verifies the request's password and opens its session, or throws the error that ends the login. */
    static ProxySession open(ProxyContext context, ClientConnection connection, Handshake.LoginRequest request)
            throws QueryException {
        InetAddress address = connection.getSocket().getAddress().getAddress();
        String denial = "Access denied for user '" + request.credentials().user() + "'@'" + formatHost(address) + "'";
        VerifiedLogin login = context.accounts().acquire(request.credentials());
        if (login == null || !login.allowsHost(address)) {
            if (login != null) {
                // The client gets the usual message, which does not reveal that its password is right.
                LOG.warn(
                        "{}: the host of the account that the shards select for the proxy does not match the client's",
                        denial);
                context.accounts().release(login);
            }
            throw ServerError.ACCESS_DENIED.create(denial + " (using password: "
                    + (request.credentials().password().isEmpty() ? "NO)" : "YES)"));
        }
        ProxySession session = null;
        try {
            session = new ProxySession(context, connection, login, request);
            session.initialize(request.database());
            return session;
        } catch (QueryException | RuntimeException e) {
            if (session != null) {
                session.clientSession.close();
            }
            context.accounts().release(login);
            throw e;
        }
    }

    static String formatHost(InetAddress address) {
        return address.isLoopbackAddress() ? "localhost" : InetAddresses.toAddrString(address);
    }

    private void initialize(@Nullable String database) throws QueryException {
        String user = SqlQuoting.toStringLiteral(login.getUser() + "@"
                + formatHost(connection.getSocket().getAddress().getAddress()));
        clientSession.setSessionFunctions(Map.of(
                "CONNECTION_ID",
                "CAST(" + connection.getId() + " AS UNSIGNED)",
                "USER",
                user,
                "SESSION_USER",
                user,
                "SYSTEM_USER",
                user));
        clientSession.setNames(loginCollationId);
        if (capabilities.has(Capabilities.IGNORE_SPACE)) {
            clientSession.execute(
                    new BoundStatement(
                            clientSession
                                    .getPlanCache()
                                    .tokenizeAndCache("SET sql_mode = CONCAT(@@sql_mode, ',IGNORE_SPACE')"),
                            null),
                    ExecutionContext.createDefault());
        }
        clientSession.useDatabase(database);
    }

    /** Reads one command, and writes its reply. An error that it throws ends the connection. */
    void runCommand(PacketStream packets) throws IOException, QueryException {
        ReplyWriter replies = new ReplyWriter(packets, capabilities);
        try {
            PayloadReader command = requests.readPacket(packets);
            try {
                dispatchCommand(command.readByte(), command, replies);
            } catch (QueryException e) {
                if (packets.hasPartialPacket()) {
                    throw new IOException("A shard has failed in the middle of a row", e);
                }
                clientSession.recordError(e);
                replies.writeError(e, getConverter().encodeMessage(String.valueOf(e.getMessage())));
            }
        } finally {
            requests.releaseMemory();
            memory.release();
        }
    }

    private void dispatchCommand(int code, PayloadReader arguments, ReplyWriter replies)
            throws IOException, QueryException {
        switch (code) {
            case CommandCodes.QUERY -> runQueries(getDecoder().decode(arguments.readRemainingBytes()), replies);
            case CommandCodes.STMT_EXECUTE -> preparedStatements.execute(this, arguments, replies);
            case CommandCodes.STMT_PREPARE ->
                preparedStatements.prepare(this, getDecoder().decodePrepared(arguments.readRemainingBytes()), replies);
            case CommandCodes.STMT_CLOSE -> preparedStatements.close(arguments.readInt());
            case CommandCodes.STMT_SEND_LONG_DATA -> {
                // The statement reserves the bytes itself, for longer than this command.
                requests.releaseMemory();
                preparedStatements.appendLongData(arguments);
            }
            case CommandCodes.STMT_FETCH -> preparedStatements.fetch(this, arguments, replies);
            case CommandCodes.FIELD_LIST -> listFields(decodeName(arguments), decodeName(arguments), replies);
            case CommandCodes.STATISTICS -> new ProcessCommands(this, replies).writeStatistics();
            case CommandCodes.PROCESS_INFO -> runQueries(ShardStatement.of("SHOW PROCESSLIST"), replies);
            case CommandCodes.PROCESS_KILL ->
                runQueries(ShardStatement.of("KILL " + Integer.toUnsignedString(arguments.readInt())), replies);
            case CommandCodes.SET_OPTION -> {
                int option = arguments.readShort();
                if (option > 1) {
                    throw ServerError.UNKNOWN_COMMAND.create("Unknown command: COM_SET_OPTION has no option " + option);
                }
                capabilities = capabilities.with(Capabilities.MULTI_STATEMENTS, option == 0);
                replies.writeEndOfRows(getStatusFlags(), 0);
            }
            default -> {
                runCommandWithoutResult(code, arguments);
                replies.writeOk(
                        getStatusFlags(),
                        code == CommandCodes.INIT_DB
                                ? SessionStateInfo.encodeDatabase(clientSession)
                                : SessionStateInfo.NONE);
            }
        }
    }

    private void runCommandWithoutResult(int code, PayloadReader arguments) throws QueryException {
        switch (code) {
            case CommandCodes.PING -> {}
            case CommandCodes.INIT_DB -> clientSession.useDatabase(decodeName(arguments));
            case CommandCodes.STMT_RESET -> preparedStatements.reset(arguments.readInt());
            case CommandCodes.RESET_CONNECTION -> {
                String database = clientSession.getDatabase();
                preparedStatements.closeAll();
                clientSession.close();
                clientSession = new ClientSession(backend.router());
                initialize(database);
            }
            default ->
                throw ServerError.UNKNOWN_COMMAND.create(
                        "Unknown command " + code + ". For replication and server administration, connect to a shard.");
        }
    }

    private void runQueries(ShardStatement sql, ReplyWriter replies) throws IOException, QueryException {
        memory.reserveTokens(sql.sql());
        StatementSplitter splitter = new StatementSplitter(sql);
        while (splitter.hasNext() && !clientSession.isReleased()) {
            ShardStatement statement = splitter.readNext(getDialect());
            if (splitter.hasNext() && !capabilities.has(Capabilities.MULTI_STATEMENTS)) {
                throw ServerError.PARSE_ERROR.create(
                        "You have an error in your SQL syntax; the text has several statements, and the client has not enabled those");
            }
            BoundStatement bound =
                    new BoundStatement(clientSession.getPlanCache().tokenize(statement.sql()), statement.parameters());
            if (bound.parameters() == null && bound.text().parameterCount > 0) {
                throw ServerError.PARSE_ERROR.create(
                        "You have an error in your SQL syntax; only a prepared statement may have a ?");
            }
            ClientStatement.ofText(this, replies, bound).runAndReply(splitter.hasNext());
        }
    }

    /** The mysql client sends this command for its completions. {@code pattern} is as for {@code LIKE}, or empty. */
    private void listFields(String table, String pattern, ReplyWriter replies) throws IOException, QueryException {
        Predicate<String> matchesName = backend.router()
                .getTableResolver()
                .compileLikePattern(pattern.isEmpty() ? "%" : pattern.toLowerCase(Locale.ROOT));
        BoundStatement query = clientSession
                .getPlanCache()
                .bind(ShardStatement.of("SELECT * FROM " + SqlQuoting.quote(table) + " LIMIT 0"));
        for (ColumnPacket column : ClientStatement.getColumns(ClientStatement.ofText(this, replies, query)
                .runWithoutForwarding()
                .getBufferedRows())) {
            if (!matchesName.test(new String(column.names().label(), UTF_8).toLowerCase(Locale.ROOT))) {
                continue;
            }
            PayloadWriter packet = replies.packets().beginPacket();
            convertColumn(column).writeTo(packet);
            // The default value.
            packet.writeLengthEncodedBytes(new byte[0]);
            replies.packets().endPacket();
        }
        replies.writeEndOfRows(getStatusFlags(), 0);
    }

    private String decodeName(PayloadReader arguments) {
        return getClientCodec().decode(arguments.readNullTerminatedBytes());
    }

    StatementDecoder getDecoder() {
        TextCodec codec = getClientCodec();
        SqlDialect dialect = getDialect();
        String connectionCharset =
                clientSession.getPlanCache().getServerSettings().connectionCharset();
        StatementDecoder current = decoder;
        if (current == null
                || !current.codec().name().equals(codec.name())
                || !current.dialect().equals(dialect)
                || !current.connectionCharset().equals(connectionCharset)) {
            current = new StatementDecoder(codec, dialect, connectionCharset);
            decoder = current;
        }
        return current;
    }

    TextCodec getClientCodec() {
        return context.home()
                .getCharacterSets()
                .getByName(clientSession.getSystemVariables().getClientCharset())
                .codec();
    }

    SqlDialect getDialect() {
        return clientSession.getPlanCache().getDialect();
    }

    ResultConverter getConverter() {
        if (converter.getCollationId() != clientSession.getSystemVariables().resultsCollationId()) {
            converter = new ResultConverter(
                    context.home().getCharacterSets(),
                    clientSession.getSystemVariables().resultsCollationId());
        }
        return converter;
    }

    /** Returns {@code column} in the session's character set, and with the name by which the application knows its table. */
    ColumnPacket convertColumn(ColumnPacket column) {
        TableResolver tables = backend.router().getTableResolver();
        if (tables.getSwappedTables().isEmpty()) {
            return getConverter().convertColumn(column);
        }
        ColumnPacket.Names names = column.names();
        byte[] table =
                tables.resolveSwappedName(new String(names.table(), UTF_8)).getBytes(UTF_8);
        return getConverter().convertColumn(column.withNames(names.withTable(names.database(), table)));
    }

    /** A client escapes strings according to these flags, and a pool checks them for an open transaction. */
    int getStatusFlags() {
        ClientSession session = clientSession;
        return (session.isAutoCommit() ? ReplyCodes.STATUS_AUTO_COMMIT : 0)
                | (session.isInTransaction() ? ReplyCodes.STATUS_IN_TRANSACTION : 0)
                | (session.isInReadOnlyTransaction() ? ReplyCodes.STATUS_IN_READ_ONLY_TRANSACTION : 0)
                | (getDialect().backslashEscapes() ? 0 : ReplyCodes.STATUS_NO_BACKSLASH_ESCAPES);
    }

    boolean holdsConnections() {
        return clientSession.holdsConnections();
    }

    ClientSession getClientSession() {
        return clientSession;
    }

    VerifiedLogin getLogin() {
        return login;
    }

    VerifiedLogin.Backend getBackend() {
        return backend;
    }

    int getLoginCollationId() {
        return loginCollationId;
    }

    @Nullable
    ClientStatement getRunningStatement() {
        return runningStatement;
    }

    void setRunningStatement(@Nullable ClientStatement statement) {
        runningStatement = statement;
    }

    /** Interrupts the running statement, if there is one. Called from other threads. */
    void cancelStatement() {
        ClientStatement statement = runningStatement;
        try {
            if (statement != null) {
                statement.cancel();
            }
        } catch (QueryException e) {
            // Closing the statement's connections at least ends its transaction and frees this session.
            LOG.debug("Cannot interrupt the statement of connection {}", connection.getId(), e);
            clientSession.abort();
        }
    }

    /** Rolls back the open transaction. */
    @Override
    public void close() {
        try {
            preparedStatements.closeAll();
            clientSession.close();
        } finally {
            context.accounts().release(login);
        }
    }
}
