package io.ringshift.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.VersionedJson;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.apache.zookeeper.CreateMode;

/**
 * Manages the ephemeral nodes {@code members/ID}, one per running worker. They are informational, and not used for
 * coordination.
 */
public record WorkerRegistry(RingStore store) {
    private static final int FORMAT = 1;
    private static final String PARENT = "members";

    /** A worker process and the job types that it accepts. */
    public record WorkerInfo(String process, boolean rebalances, boolean syncs) {
        public String toJson() {
            return VersionedJson.ofFormat(FORMAT)
                    .put("process", process)
                    .put("rebalances", rebalances)
                    .put("syncs", syncs)
                    .toJson();
        }

        public static WorkerInfo fromJson(String json) {
            return VersionedJson.read(
                    "A worker's node",
                    json,
                    FORMAT,
                    node -> new WorkerInfo(
                            node.getString("process"), node.getBoolean("rebalances"), node.getBoolean("syncs")));
        }
    }

    public List<WorkerInfo> listWorkers() {
        return store.children(PARENT).stream()
                .flatMap(id -> store.readText(zk -> zk.getData().forPath(getNodePath(id))).stream())
                .map(WorkerInfo::fromJson)
                .toList();
    }

    public int countWorkers() {
        return store.children(PARENT).size();
    }

    /** Call periodically, because the node is deleted when the ZooKeeper session expires. */
    public void register(String id, WorkerInfo member) {
        if (store.call(zk -> Optional.ofNullable(zk.checkExists().forPath(getNodePath(id))))
                .isEmpty()) {
            store.call(zk -> zk.create()
                    .orSetData()
                    .creatingParentsIfNeeded()
                    .withMode(CreateMode.EPHEMERAL)
                    .forPath(getNodePath(id), member.toJson().getBytes(UTF_8)));
        }
    }

    /** Deletes the node asynchronously, so that a ZooKeeper outage does not block the caller. */
    public void unregister(String id) {
        store.call(zk -> {
            zk.delete().quietly().guaranteed().inBackground().forPath(getNodePath(id));
            return true;
        });
    }

    private String getNodePath(String id) {
        return store.path(PARENT + "/" + id);
    }

    /** Throws unless a running worker satisfies {@code acceptsJob}. */
    public void requireWorker(Predicate<WorkerInfo> acceptsJob) {
        if (listWorkers().stream().noneMatch(acceptsJob)) {
            throw RingshiftException.refused(
                    ErrorCode.WORKER_UNAVAILABLE,
                    "No worker is running that accepts this type of job. Start one with 'worker', or remove --detach.");
        }
    }
}
