package io.ringshift.cluster;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.Topology;
import java.util.List;

/** Runs the barrier's statements on a MySQL connection to a shard. */
record MysqlBarrierCommands(AdminConnection session, String shard) implements BarrierCommands {
    @Override
    public TransactionCommands getTransactionCommands() {
        return TransactionCommands.of(session, shard);
    }

    @Override
    public RegisteredConnection register(String client) {
        return RegisteredConnection.register(session, shard, client);
    }

    @Override
    public List<RegisteredConnection> listLive() {
        return RegisteredConnection.listLive(session, shard);
    }

    @Override
    public boolean isLive(RegisteredConnection connection) {
        return connection.isLive(session);
    }

    @Override
    public void kill(RegisteredConnection connection) {
        RegisteredConnection.kill(session, connection.connectionId());
    }

    @Override
    public List<String> listReleasedLocks() {
        return RegisteredConnection.listReleasedLocks(session, shard);
    }

    @Override
    public void deleteRegistrations(List<String> locks) {
        RegisteredConnection.deleteRegistrations(session, locks);
    }

    @Override
    public long readEpoch(Topology known) {
        return ShardTopologyTable.readEpoch(session, shard, known);
    }

    @Override
    public Topology readTopology() {
        return ShardTopologyTable.readTopology(session, shard);
    }

    @Override
    public void storeTopology(Topology published) {
        ShardTopologyTable.storeIfNewer(session, shard, published);
    }
}
