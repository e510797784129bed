package io.ringshift.query.execute;

import io.ringshift.cluster.ReplicaReadContext;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.sql.BoundStatement;
import org.jspecify.annotations.Nullable;

/** A plain read in auto-commit mode, which replicas may answer. */
record ReplicaQuery(ClientSession session, BoundStatement query, ExecutionContext execution) {
    /**
     * Runs the query on replicas that have applied every commit before {@code sinceNanos}. Returns null if it must run
     * on the primaries instead.
     */
    @Nullable
    QueryResult tryOnReplicas(long sinceNanos) throws QueryException {
        execution.disableForwarding();
        ReplicaReadContext replicas = session.getOrBeginTransaction().allowReplicas(sinceNanos);
        try {
            return session.runInTransaction(execution, (transaction, executor) -> {
                QueryResult result = executor.run(query);
                if (!transaction.isReplicaResultValid()) {
                    throw new QueryException(
                            QueryException.Kind.TRANSIENT, "The topology changed during a read from a replica.", null);
                }
                execution.usedReplica = replicas.hasUsedReplicas();
                return result;
            });
        } catch (QueryException e) {
            if (e.getKind() == QueryException.Kind.UNSUPPORTED
                    || e.getKind() == QueryException.Kind.CANCELLED
                    || !replicas.hasUsedReplicas()
                    || session.isAborted()) {
                throw e;
            }
            if (e.getKind() == QueryException.Kind.CONNECTION_LOST) {
                replicas.recordConnectionFailure();
            }
            return null;
        }
    }
}
