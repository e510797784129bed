package io.ringshift.proxy;

import io.ringshift.proxy.login.Account;
import io.ringshift.proxy.text.StatementSplitter;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.FieldTypes;
import io.ringshift.query.wire.PayloadReader;
import io.ringshift.query.wire.ReplyCodes;
import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.UnaryOperator;

/** The commands on one session's prepared statements. None holds anything on a shard between executions. */
final class PreparedStatements {
    /** MySQL's default of {@code max_prepared_stmt_count}, which there applies to all sessions together. */
    static final int MAX_COUNT = 16_382;

    private static final int MAX_PARAMETER_COUNT = 0xffff;
    private static final int CURSOR_TYPE_READ_ONLY = 1;
    private static final ColumnPacket PARAMETER = new ColumnPacket(
            ColumnPacket.Names.ofLabel("?"),
            ResultColumn.BINARY_COLLATION_ID,
            0,
            FieldTypes.VAR_STRING,
            ColumnPacket.BINARY_FLAG,
            0);

    private final Account account;
    private final Map<Integer, PreparedClientStatement> statements = new HashMap<>();
    private int lastId;

    PreparedStatements(Account account) {
        this.account = account;
    }

    void prepare(ProxySession session, String sql, ReplyWriter replies) throws IOException, QueryException {
        if (statements.size() == MAX_COUNT) {
            throw ServerError.TOO_MANY_STATEMENTS.create("Can't create more than " + MAX_COUNT
                    + " prepared statements in one connection. Close those that are no longer used.");
        }
        StatementSplitter splitter = new StatementSplitter(ShardStatement.of(sql));
        splitter.readNext(session.getDialect());
        if (splitter.hasNext()) {
            throw ServerError.PARSE_ERROR.create(
                    "You have an error in your SQL syntax; only one statement can be prepared at a time");
        }
        session.memory.reserveTokens(sql);
        PlanCache plans = session.getClientSession().getPlanCache();
        TokenizedStatement text = plans.tokenizeAndCache(ClauseParameters.disambiguate(plans.tokenizeAndCache(sql)));
        if (text.parameterCount > MAX_PARAMETER_COUNT) {
            throw ServerError.TOO_MANY_PARAMETERS.create("Prepared statement contains too many placeholders");
        }
        List<ColumnPacket> described = ClientStatement.ofPrepared(
                        session, replies, new BoundStatement(text, null), null)
                .describe();
        do {
            lastId++;
        } while (lastId == 0 || statements.containsKey(lastId));
        statements.put(lastId, new PreparedClientStatement(account, session.getClientSession(), text, described));

        List<ColumnPacket> columns = Objects.requireNonNullElse(described, List.of());
        replies.packets()
                .beginPacket()
                .writeByte(ReplyCodes.OK)
                .writeInt(lastId)
                .writeShort(columns.size())
                .writeShort(text.parameterCount)
                .writeZeros(3);
        replies.packets().endPacket();
        replies.writeColumns(
                Collections.nCopies(text.parameterCount, PARAMETER),
                UnaryOperator.identity(),
                session.getStatusFlags());
        replies.writeColumns(columns, session::convertColumn, session.getStatusFlags());
    }

    private PreparedClientStatement getStatement(int id) throws QueryException {
        PreparedClientStatement statement = statements.get(id);
        if (statement == null) {
            throw ServerError.UNKNOWN_STATEMENT.create(
                    "Unknown prepared statement handler (" + Integer.toUnsignedString(id) + ")");
        }
        return statement;
    }

    void execute(ProxySession session, PayloadReader arguments, ReplyWriter replies)
            throws IOException, QueryException {
        PreparedClientStatement prepared = getStatement(arguments.readInt());
        boolean requestsCursor = (arguments.readByte() & CURSOR_TYPE_READ_ONLY) != 0;
        arguments.skip(Integer.BYTES);
        prepared.closeCursor();
        Runnable databaseRestorer = prepared.selectDatabase(session.getClientSession());
        try {
            BoundStatement bound = prepared.bind(session, arguments);
            ClientStatement statement = ClientStatement.ofPrepared(session, replies, bound, prepared.getColumns());
            if (requestsCursor && bound.text().isQuery()) {
                prepared.openCursor(statement);
            } else {
                statement.runAndReply(false);
            }
        } finally {
            prepared.discardLongData();
            if (databaseRestorer != null) {
                databaseRestorer.run();
            }
        }
    }

    void fetch(ProxySession session, PayloadReader arguments, ReplyWriter replies) throws IOException, QueryException {
        int id = arguments.readInt();
        PreparedClientStatement prepared = getStatement(id);
        RowCursor cursor = prepared.getCursor();
        if (cursor == null) {
            throw ServerError.NO_OPEN_CURSOR.create(
                    "The statement (" + Integer.toUnsignedString(id) + ") has no open cursor.");
        }
        long remainingCount = arguments.readInteger(Integer.BYTES);
        while (remainingCount > 0 && cursor.writeNextRow(replies, session.getConverter())) {
            remainingCount--;
        }
        if (remainingCount > 0) {
            prepared.closeCursor();
        }
        replies.writeEndOfRows(
                session.getStatusFlags()
                        | (remainingCount > 0 ? ReplyCodes.STATUS_LAST_ROW_SENT : ReplyCodes.STATUS_CURSOR_EXISTS),
                0);
    }

    /** The command has no reply, so the next execution reports any error. */
    void appendLongData(PayloadReader arguments) {
        PreparedClientStatement statement = statements.get(arguments.readInt());
        if (statement != null) {
            statement.appendLongData(arguments.readShort(), arguments);
        }
    }

    int getLongDataBytes() {
        return statements.values().stream()
                .mapToInt(PreparedClientStatement::getLongDataBytes)
                .sum();
    }

    void reset(int id) throws QueryException {
        PreparedClientStatement statement = getStatement(id);
        statement.closeCursor();
        statement.discardLongData();
    }

    /** The command has no reply. */
    void close(int id) {
        PreparedClientStatement statement = statements.remove(id);
        if (statement != null) {
            statement.close();
        }
    }

    void closeAll() {
        statements.values().forEach(PreparedClientStatement::close);
        statements.clear();
    }
}
