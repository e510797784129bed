package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.base.Splitter;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.scatter.Volatility;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.BuiltInFunctions;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.ring.Shard;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Runs {@code GET_LOCK} and related functions. A named lock belongs to a connection, so a session has a dedicated
 * connection to the home shard for as long as it holds one. That connection is not registered, so no statement can
 * release a lock on which the barrier depends.
 */
final class NamedLocks implements AutoCloseable {
    private final Router router;
    private final ClientSession session;
    private volatile @Nullable BackendConnection connection;

    /** The names of the held locks, as hexadecimal UTF-8. */
    private List<String> heldNames = List.of();

    /** Whether a lock may be held under a name that could not be evaluated a second time. */
    private boolean hasUnknownName;

    private boolean used;

    NamedLocks(Router router, ClientSession session) {
        this.router = router;
        this.session = session;
    }

    /**
     * Whether {@code text} takes or releases a lock, or may compare a held lock's owner with {@code CONNECTION_ID()}. It
     * must access no table, because the connection is not fenced.
     */
    boolean canHandle(TokenizedStatement text) {
        return text.mayUseNamedLock
                && text.getToken(0).is("SELECT", "DO")
                && text.anyMatch(i -> changesLocks(text, i) || (connection != null && text.isCallAt(i, "IS_USED_LOCK")))
                && TableRef.findAll(text).isEmpty()
                && !text.anyMatch(i -> text.getToken(i).is("INTO", ":=", ";", "{")
                        || (BuiltInFunctions.mayCallStoredFunction(text, i) && !changesLocks(text, i)));
    }

    /** Whether the token is a {@code CONNECTION_ID} that may be compared with a lock's owner, and so must be the server's. */
    static boolean identifiesOwner(TokenizedStatement text, int index) {
        return text.mayUseNamedLock
                && text.isCallAt(index, "CONNECTION_ID")
                && text.anyMatch(i -> text.isCallAt(i, "IS_USED_LOCK"));
    }

    private static boolean changesLocks(TokenizedStatement text, int index) {
        return text.isCallAt(index, "GET_LOCK")
                || text.isCallAt(index, "RELEASE_LOCK")
                || text.isCallAt(index, "RELEASE_ALL_LOCKS");
    }

    /**
     * Whether the application has used a named lock. Its reads under the lock must then see the previous holder's
     * writes.
     */
    boolean isInUse() {
        return used;
    }

    QueryResult run(BoundStatement statement, ExecutionContext execution) throws QueryException {
        Shard home = router.client.getTopology().getHomeShard();
        BackendConnection current = connection;
        if (current != null && (!home.url().equals(current.shard().url()) || !current.ping())) {
            close();
            throw new QueryException(
                    "This connection's named locks were released: the connection to the home shard was"
                            + " lost, or the home shard has changed.",
                    "08S01",
                    0);
        }
        current = current == null ? router.dedicatedConnections.borrow(home) : current;
        connection = current;
        used = true;
        boolean succeeded = false;
        try {
            router.sessionVariableApplier.apply(current, session.getSessionVariables(), null);
            QueryResult result = current.execute(statement.toUnmodifiedStatement(), execution);
            succeeded = true;
            return result;
        } finally {
            updateHeldNames(current, statement, succeeded);
            if (heldNames.isEmpty() && !hasUnknownName) {
                connection = null;
                router.dedicatedConnections.release(current, succeeded);
            }
        }
    }

    /** Asks the server which of the earlier names, and of those in {@code statement}, the connection now holds. */
    private void updateHeldNames(BackendConnection current, BoundStatement statement, boolean succeeded) {
        TokenizedStatement text = statement.text();
        if (succeeded && text.isCallAt(1, "RELEASE_ALL_LOCKS")) {
            hasUnknownName = false;
        }
        List<ShardStatement> names = new ArrayList<>();
        heldNames.forEach(name -> names.add(ShardStatement.of("_utf8mb4 x'" + name + "'")));
        for (int i = 0; i < text.size(); i++) {
            if (text.isCallAt(i, "GET_LOCK") && !text.getToken(i + 2).is(")")) {
                Span name = text.splitItems(i + 2, text.findClosingParenthesis(i + 1))
                        .get(0);
                names.add(new SqlRewriter(statement).build(name));
                hasUnknownName |= text.anyMatch(name, j -> isVolatile(text, j));
            }
        }
        try {
            heldNames = names.isEmpty() ? List.of() : selectHeld(current, names);
        } catch (QueryException e) {
            // If the statement has failed too, as for an invalid name, closing the connection undoes it.
            hasUnknownName |= succeeded;
        }
    }

    private static boolean isVolatile(TokenizedStatement text, int index) {
        return Volatility.changesPerCall(text, index)
                || Volatility.readsClock(text, index)
                || changesLocks(text, index);
    }

    private static List<String> selectHeld(BackendConnection current, List<ShardStatement> names)
            throws QueryException {
        List<ShardStatement> items = names.stream()
                .map(name -> ShardStatement.fillTemplate(
                        "IF(IS_USED_LOCK($0) <=> CONNECTION_ID(), HEX(CONVERT($0 USING utf8mb4)), '')", name))
                .toList();
        QueryResult result = current.execute(
                ShardStatement.fillTemplate(
                        "SELECT CAST(CONVERT(CONCAT_WS(',', $0) USING ascii) AS BINARY) LIMIT 1",
                        ShardStatement.join(", ", items)),
                ExecutionContext.createDefault());
        return Splitter.on(',')
                .omitEmptyStrings()
                .splitToStream(new String(result.getBufferedRows().values().get(0)[0], US_ASCII))
                .distinct()
                .toList();
    }

    /** Ends a wait for a lock. May be called from any thread. */
    void abort() {
        BackendConnection current = connection;
        if (current != null) {
            current.abort();
        }
    }

    @Override
    public void close() {
        BackendConnection current = connection;
        connection = null;
        heldNames = List.of();
        hasUnknownName = false;
        if (current != null) {
            router.dedicatedConnections.release(current, false);
        }
    }
}
