package io.ringshift.query.backend;

import com.mysql.cj.jdbc.ClientPreparedStatement;
import com.mysql.cj.protocol.a.NativeConstants.StringLengthDataType;
import com.mysql.cj.protocol.a.NativePacketPayload;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ShardStatement;
import java.sql.PreparedStatement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;

/**
 * Runs a query whose large parameters were sent beforehand, in user variables. The variables are passed through {@code
 * PREPARE} and {@code EXECUTE}, because the server evaluates a subquery that names a user variable again for each outer row.
 *
 * <p>This needs no privilege, and works in a read-only transaction and in an XA branch. The pool closes a connection with such
 * session state instead of reusing it, which frees the variables, as a crash of the client does.
 */
public record UserVariableQuery(BackendConnection connection) {
    private static final String STATEMENT_NAME = "_ringshift_query";

    /** As the {@link BindValue#argument} of a parameter, denotes the value of a user variable. */
    public record Variable(int index) {
        private String toSql() {
            return "@_ringshift_" + index;
        }
    }

    public void setVariable(Variable variable, byte[] value) throws QueryException {
        assign(variable.toSql(), value);
    }

    private void assign(String variable, byte[] value) throws QueryException {
        connection.execute(
                new ShardStatement("SET " + variable + " = ?", List.of(BindValue.ofObject(value))),
                ExecutionContext.createDefault());
    }

    /** Prepares {@code query} on the server, and returns the statement that executes it. */
    public ShardStatement prepare(ShardStatement query) throws QueryException {
        StringJoiner execute = new StringJoiner(", ", "EXECUTE " + STATEMENT_NAME + " USING ", "");
        List<BindValue> parameters = new ArrayList<>(Objects.requireNonNull(query.parameters()));
        BitSet variableIndexes = new BitSet();
        for (int i = 0; i < parameters.size(); i++) {
            if (parameters.get(i).argument() instanceof Variable variable) {
                execute.add(variable.toSql());
                variableIndexes.set(i);
                parameters.set(i, BindValue.NULL);
            }
        }
        assign("@" + STATEMENT_NAME, inlineParameters(new ShardStatement(query.sql(), parameters), variableIndexes));
        connection.execute("PREPARE " + STATEMENT_NAME + " FROM @" + STATEMENT_NAME);
        return ShardStatement.of(execute.toString());
    }

    /** Returns the bytes that Connector/J would send for {@code query}, with a {@code ?} left at each of {@code keptIndexes}. */
    private byte[] inlineParameters(ShardStatement query, BitSet keptIndexes) throws QueryException {
        return connection.call(jdbc -> {
            try (PreparedStatement statement = jdbc.prepareStatement(query.sql())) {
                BackendConnection.bind(statement, query);
                ClientPreparedStatement prepared = statement.unwrap(ClientPreparedStatement.class);
                byte[][] fragments = prepared.getQueryInfo().getStaticSqlParts();
                NativePacketPayload sql = new NativePacketPayload(query.sql().length());
                for (int i = 0; i < fragments.length; i++) {
                    sql.writeBytes(StringLengthDataType.STRING_FIXED, fragments[i]);
                    if (keptIndexes.get(i)) {
                        sql.writeBytes(StringLengthDataType.STRING_FIXED, new byte[] {'?'});
                    } else if (i < fragments.length - 1) {
                        prepared.getQueryBindings().getBindValues()[i].writeAsText(sql);
                    }
                }
                return Arrays.copyOf(sql.getByteBuffer(), sql.getPosition());
            }
        });
    }
}
