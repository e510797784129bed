package io.ringshift.query.backend;

import io.ringshift.cluster.FencedTransaction;
import io.ringshift.cluster.PinnedConnections;
import io.ringshift.cluster.ReplicaReadContext;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.query.result.QueryException;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** The pooled connections of one transaction, which it holds until it is closed. */
public final class ConnectionScope implements AutoCloseable {
    private final FencedTransaction fenced;
    private @Nullable ReplicaReadContext replicas;

    public ConnectionScope(FencedTransaction fenced) {
        this.fenced = fenced;
    }

    /** See {@link FencedTransaction#openAutonomousTransaction}. */
    public ConnectionScope openAutonomousScope() {
        return new ConnectionScope(fenced.openAutonomousTransaction());
    }

    /** See {@link PinnedConnections#pin}. */
    public void pin(PinnedConnections session, BackendConnection connection) {
        session.pin(fenced, connection.jdbc());
    }

    /** See {@link PinnedConnections#retainClaim}. */
    public void retainClaim(PinnedConnections session) {
        session.retainClaim(fenced);
    }

    /** Routes later statements to replicas where {@code context} allows it, and closes it with this scope. */
    public void allowReplicas(ReplicaReadContext context) {
        replicas = context;
    }

    /** See {@link FencedTransaction#routeStatement}. */
    public ShardConnections acquire(FencedTransaction.ScopeResolver<QueryException> scopeResolver)
            throws QueryException {
        try {
            return replicas == null
                    ? fenced.routeStatement(scopeResolver)
                    : replicas.routeStatement(fenced, scopeResolver);
        } catch (SQLException e) {
            throw JdbcErrors.wrap(e);
        }
    }

    /** See {@link ReplicaReadContext#isResultValid}. */
    public boolean isReplicaResultValid() throws QueryException {
        try {
            return replicas == null || replicas.isResultValid();
        } catch (SQLException e) {
            throw JdbcErrors.wrap(e);
        }
    }

    @Override
    public void close() {
        if (replicas != null) {
            replicas.close();
            replicas = null;
        }
        fenced.close();
    }
}
