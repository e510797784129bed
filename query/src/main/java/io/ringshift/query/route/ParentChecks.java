package io.ringshift.query.route;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.query.plan.OrphanValidator;
import io.ringshift.query.plan.ParentReference;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.ring.Topology;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Rejects the writes that would give a child row a parent with another shard key. Safe for many threads. */
public final class ParentChecks {
    private static final int NO_REFERENCED_ROW = 1452;
    /** By the identity of the plan, which is replaced whenever the schema or the tables change. */
    private static final Cache<StatementPlan, List<ParentReference>> REFERENCES =
            Caffeine.newBuilder().executor(Runnable::run).weakKeys().build();

    private final PlanCache plans;
    private final List<ParentReference> references;

    private ParentChecks(PlanCache plans, List<ParentReference> references) {
        this.plans = plans;
        this.references = references;
    }

    /** The checks of a statement. Before the first cutover there are none: the rebalance checks the rows. */
    public static ParentChecks forStatement(PlanCache plans, BoundStatement statement, Topology topology)
            throws QueryException {
        if (!topology.isSplit()) {
            return new ParentChecks(plans, List.of());
        }
        StatementPlan plan = plans.getPlan(statement.text(), topology);
        List<ParentReference> references = REFERENCES.getIfPresent(plan);
        if (references == null) {
            references = ParentReference.findAll(statement.text(), plan, plans.getTableResolver(topology));
            REFERENCES.put(plan, references);
        }
        return new ParentChecks(plans, references);
    }

    /** Rejects a statement that can orphan a child row, in a session that has {@code foreign_key_checks=0}. */
    public static void requireNoOrphans(PlanCache plans, BoundStatement statement, Topology topology)
            throws QueryException {
        if (topology.isSplit()) {
            OrphanValidator.validate(
                    statement.text(), plans.getPlan(statement.text(), topology), plans.getTableResolver(topology));
        }
    }

    public boolean isEmpty() {
        return references.isEmpty();
    }

    /** Whether {@link #createPrecheck} must run first, in the statement's transaction. */
    public boolean needsPrecheck() {
        return references.stream().anyMatch(ParentReference::needsOwnStatement);
    }

    /** The statement to run on {@code shardConnection} before {@code outgoing}, or null if none is needed. */
    public @Nullable ShardStatement createPrecheck(
            ShardConnections.ShardConnection shardConnection, ShardStatement outgoing) throws QueryException {
        return needsPrecheck()
                ? new ParentCheck(plans.bind(outgoing), shardConnection.shard(), references).toOwnStatement()
                : null;
    }

    /** {@code outgoing} with the checks that need no statement of their own. */
    public ShardStatement addChecks(ShardConnections.ShardConnection shardConnection, ShardStatement outgoing)
            throws QueryException {
        return references.isEmpty() || needsPrecheck()
                ? outgoing
                : new ParentCheck(plans.bind(outgoing), shardConnection.shard(), references).toCheckedStatement();
    }

    /** Replaces the error that a failed check raises by a foreign key violation. Returns any other unchanged. */
    public static QueryException translateError(QueryException error) {
        if (error.getErrorNumber() != ParentCheck.ERROR_CODE) {
            return error;
        }
        return new QueryException(
                QueryException.Kind.CONSTRAINT,
                "Cannot add or update a child row: the parent of the foreign key "
                        + String.valueOf(error.getMessage()).replaceFirst("(?s).*?'(.*)'.*", "$1")
                        + " has another shard key, or is missing under foreign_key_checks=0."
                        + " Give the row its parent's shard key, and insert parents before their children.",
                "23000",
                NO_REFERENCED_ROW,
                error);
    }
}
