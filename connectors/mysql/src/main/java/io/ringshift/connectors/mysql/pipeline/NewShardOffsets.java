package io.ringshift.connectors.mysql.pipeline;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import java.util.List;
import org.apache.zookeeper.KeeperException;

/**
 * Binlog offsets at which the sync jobs that read a cluster must start on a shard that a rebalance adds. The rebalance
 * records them before its first cutover, so that a sync job misses no write even if it is not running then.
 */
public record NewShardOffsets(RingStore store) {

    /**
     * Records the current binlog position of the rebalance's new shards, for each sync job that has no offset for them.
     */
    public void recordOffsets(AdminConnectionPool adminPool, List<Shard> newShards) {
        List<String> jobs = store.children("syncs");
        for (Shard shard : jobs.isEmpty() ? List.<Shard>of() : newShards) {
            String name = shard.name();
            BinlogOffset start = adminPool.call(shard, session -> BinlogOffset.captureCurrent(session, name));
            byte[] document = new SourceOffset(shard, start.toDocument(), "")
                    .toStartDocument()
                    .toJson()
                    .getBytes(UTF_8);
            jobs.forEach(job -> store.call(zk -> {
                try {
                    return zk.create().forPath(getPath(job) + "/" + name, document);
                } catch (KeeperException.NodeExistsException | KeeperException.NoNodeException e) {
                    // An earlier position is already stored, or the job does not read the cluster.
                    return "";
                }
            }));
        }
    }

    /** Deletes the offsets recorded for {@code job}, and makes later rebalances record their new shards for it. */
    public void subscribe(String job) {
        store.call(zk -> zk.create().orSetData().forPath(getPath(job)));
        store.children(getNodeName(job)).forEach(shard -> deleteOffset(job, shard));
    }

    public List<SourceOffset> listOffsets(String job) {
        return store.children(getNodeName(job)).stream()
                .flatMap(shard -> store.readText(zk -> zk.getData().forPath(getPath(job) + "/" + shard)).stream())
                .map(json -> SourceOffset.fromJson("The new shard offset for the sync job " + job, json))
                .toList();
    }

    public void deleteOffset(String job, String shard) {
        store.call(zk -> {
            zk.delete().quietly().forPath(getPath(job) + "/" + shard);
            return true;
        });
    }

    private static String getNodeName(String job) {
        return "syncs/" + job + "/joins";
    }

    private String getPath(String job) {
        return store.path(getNodeName(job));
    }
}
