package io.ringshift.query.backend;

import com.mysql.cj.jdbc.exceptions.MySQLStatementCancelledException;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.mysql.MysqlException;
import io.ringshift.query.result.BatchException;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.Warning;
import io.ringshift.ring.Shard;
import java.sql.BatchUpdateException;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLIntegrityConstraintViolationException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLRecoverableException;
import java.sql.SQLSyntaxErrorException;
import java.sql.SQLTimeoutException;
import java.sql.SQLTransactionRollbackException;
import java.sql.SQLTransientException;
import java.sql.SQLWarning;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Converts between JDBC's exceptions and {@link QueryException}. An error of Connector/J converts back to itself. */
public final class JdbcErrors {
    private static final class BackendException extends QueryException {
        private static final long serialVersionUID = 1L;

        private final SQLException original;

        BackendException(SQLException original) {
            super(classify(original), original.getMessage(), original.getSQLState(), original.getErrorCode(), original);
            this.original = original;
        }
    }

    private JdbcErrors() {}

    private static QueryException.Kind classify(SQLException error) {
        if (error instanceof SQLTimeoutException || error instanceof MySQLStatementCancelledException) {
            return QueryException.Kind.CANCELLED;
        } else if (error instanceof SQLTransactionRollbackException) {
            return QueryException.Kind.ROLLED_BACK;
        }
        return String.valueOf(error.getSQLState()).startsWith("08")
                ? QueryException.Kind.CONNECTION_LOST
                : QueryException.Kind.GENERAL;
    }

    static QueryException wrap(SQLException error) {
        return new BackendException(error);
    }

    /** Returns the server's error inside {@code failure}. */
    public static QueryException unwrap(MysqlException failure) {
        return wrap(failure.getSqlException());
    }

    /** Returns {@code error} for callers that take only unchecked exceptions. {@link #unwrap} is the inverse. */
    public static MysqlException toUnchecked(String serverLabel, QueryException error) {
        return new MysqlException(serverLabel, toSqlException(error));
    }

    /** Returns the message of {@code error}, preceded by the name and address of {@code shard}. */
    public static String formatMessage(Shard shard, QueryException error) {
        return toUnchecked(AdminConnectionPool.describe(shard), error).getMessageWithoutRemedy();
    }

    public static SQLException toSqlException(QueryException error) {
        if (error instanceof BackendException backend) {
            return backend.original;
        }
        String message = error.getMessage();
        String state = error.getSqlState();
        int number = error.getErrorNumber();
        Throwable cause = error.getCause() instanceof QueryException nested ? toSqlException(nested) : error.getCause();
        if (error instanceof BatchException batch) {
            return new BatchUpdateException(message, state, number, batch.getUpdateCounts(), cause);
        }
        return switch (error.getKind()) {
            case GENERAL, CANCELLED -> new SQLException(message, state, number, cause);
            case UNSUPPORTED -> new SQLFeatureNotSupportedException(message, state, number, cause);
            case SYNTAX -> new SQLSyntaxErrorException(message, state, number, cause);
            case CONSTRAINT -> new SQLIntegrityConstraintViolationException(message, state, number, cause);
            case ROLLED_BACK -> new SQLTransactionRollbackException(message, state, number, cause);
            case TRANSIENT -> new SQLTransientException(message, state, number, cause);
            case CONNECTION_LOST -> new SQLRecoverableException(message, state, number, cause);
            case OUTCOME_UNKNOWN -> new SQLNonTransientConnectionException(message, state, number, cause);
        };
    }

    static List<Warning> toWarnings(@Nullable SQLWarning first) {
        return first == null
                ? List.of()
                : Stream.iterate(first, Objects::nonNull, SQLWarning::getNextWarning)
                        .map(warning -> new Warning(
                                String.valueOf(warning.getMessage()), warning.getSQLState(), warning.getErrorCode()))
                        .toList();
    }

    /** Returns the first warning of a chain, or null if there is none. */
    public static @Nullable SQLWarning toSqlWarning(List<Warning> warnings) {
        SQLWarning first = null;
        for (int i = warnings.size() - 1; i >= 0; i--) {
            Warning warning = warnings.get(i);
            SQLWarning previous = new SQLWarning(warning.message(), warning.sqlState(), warning.errorNumber());
            if (first != null) {
                previous.setNextWarning(first);
            }
            first = previous;
        }
        return first;
    }
}
