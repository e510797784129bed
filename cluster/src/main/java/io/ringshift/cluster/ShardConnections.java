package io.ringshift.cluster;

import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The shard connections on which a statement must run.
 *
 * @param topology the topology from which the statement's scope was computed
 */
public record ShardConnections(Topology topology, List<ShardConnection> connections) {
    /**
     * One shard's connection for a statement. A shard can appear twice in a transaction, if it has gained slots since
     * the transaction began.
     *
     * @param connection owned by the {@link FencedTransaction}: do not close it. It starts in auto-commit mode, and is the same
     *     object each time the transaction uses it.
     * @param filter the slots to which the statement must be restricted, because the shard may also hold rows that it
     *     does not own; null if no restriction is needed
     */
    public record ShardConnection(
            Shard shard, Connection connection, @Nullable SlotSet filter) {
        /** Whether this connection covers {@code scope}, a scope of one slot or one named shard. */
        public boolean coversScope(RoutingScope scope) {
            return scope.shards().isEmpty()
                    ? (filter == null ? shard.slots() : filter).contains(scope.slot())
                    : scope.shards().contains(shard.name());
        }
    }
}
