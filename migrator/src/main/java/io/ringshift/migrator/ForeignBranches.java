package io.ringshift.migrator;

import io.ringshift.cluster.TransactionResolver;
import io.ringshift.connectors.mysql.binlog.PreparedBranches;
import io.ringshift.connectors.mysql.binlog.Xid;
import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.mysql.Retry;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import java.util.Collection;
import java.util.List;

/**
 * The XA branches that other applications have prepared on a rebalance's servers. No barrier settles them, and the stream
 * detects one as an external write only when it commits.
 */
record ForeignBranches(RebalanceOwnership ownership) {

    /** Throws if one stays prepared for {@link PreparedBranches#DEFAULT_TIMEOUT}. */
    void requireEnded() {
        ParallelTasks.forEach(
                selectServers(ownership.getShardNames()),
                shard -> Retry.run(() -> ownership.run(
                        shard,
                        session -> PreparedBranches.requireEnded(
                                session, Xid::isForeign, PreparedBranches.DEFAULT_TIMEOUT))));
    }

    /** Returns false if one is still prepared on the servers of {@code shards} at the deadline. */
    boolean awaitEnded(Collection<String> shards, long deadlineNanos) {
        return ParallelTasks.map(
                        selectServers(shards),
                        shard -> Retry.get(() -> ownership.call(
                                shard, session -> PreparedBranches.awaitEnded(session, Xid::isForeign, deadlineNanos))))
                .stream()
                .allMatch(List::isEmpty);
    }

    private List<Shard> selectServers(Collection<String> shards) {
        return TransactionResolver.selectOnePerServer(
                shards.stream().map(ownership.getTopology()::getShard).toList());
    }
}
