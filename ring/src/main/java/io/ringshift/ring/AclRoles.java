package io.ringshift.ring;

import static org.apache.zookeeper.ZooDefs.Perms.ALL;
import static org.apache.zookeeper.ZooDefs.Perms.CREATE;
import static org.apache.zookeeper.ZooDefs.Perms.DELETE;
import static org.apache.zookeeper.ZooDefs.Perms.READ;
import static org.apache.zookeeper.ZooDefs.Perms.WRITE;

import com.google.common.base.Stopwatch;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.curator.CuratorZookeeperClient;
import org.apache.curator.RetryLoop;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Id;

/** The operator and application identities of a secured cluster, each as {@code NAME:HASH}. */
record AclRoles(List<String> operators, List<String> applications) {
    static final String NODE = "access";

    /**
     * The nodes that applications write, with their rights on each and on all below it. ZooKeeper's CREATE and DELETE
     * are rights over a node's children.
     */
    static final Map<String, Integer> SUBTREE_PERMISSIONS = Map.of(
            "clients", READ | WRITE | CREATE | DELETE,
            "relays", READ | WRITE | CREATE | DELETE,
            "ids", READ | WRITE | CREATE,
            "workers", READ | WRITE | CREATE,
            "clock", READ | WRITE);

    /**
     * Applications' permissions on single znodes, without their descendants. Deleting the topology's only child
     * {@linkplain TopologyNode clears a freeze}.
     */
    private static final Map<String, Integer> NODE_PERMISSIONS =
            Map.of("", READ, NODE, READ, "id-trust", READ, "topology", READ | DELETE);

    private static final int FORMAT = 1;

    /** Reads the roles; empty if the cluster is not secured. */
    static Optional<AclRoles> of(RingStore store) {
        return store.readText(zk -> fetch(zk.getZookeeperClient(), store.path(NODE)))
                .map(json -> VersionedJson.read(
                        "The cluster's list of logins",
                        json,
                        FORMAT,
                        roles -> new AclRoles(roles.getStringList("operators"), roles.getStringList("applications"))));
    }

    /**
     * Outside Curator's retry loop. This runs within that loop when parents are created, and a thread's nested calls
     * share one loop, so that only the first of them is sent.
     */
    private static byte[] fetch(CuratorZookeeperClient client, String path) throws Exception {
        Stopwatch stopwatch = Stopwatch.createStarted();
        for (int retries = 0; ; retries++) {
            try {
                return client.getZooKeeper().getData(path, false, null);
            } catch (KeeperException.ConnectionLossException | KeeperException.SessionExpiredException e) {
                if (!client.getRetryPolicy()
                        .allowRetry(retries, stopwatch.elapsed().toMillis(), RetryLoop.getDefaultRetrySleeper())) {
                    throw e;
                }
            }
        }
    }

    String toJson() {
        return VersionedJson.ofFormat(FORMAT)
                .put("operators", operators)
                .put("applications", applications)
                .toJson();
    }

    /**
     * Returns the ACL for {@code node}, a path relative to the cluster. Only operators can access a znode that is not
     * listed above.
     */
    List<ACL> buildAcl(String node) {
        int permissions =
                NODE_PERMISSIONS.getOrDefault(node, SUBTREE_PERMISSIONS.getOrDefault(node.split("/", 2)[0], 0));
        List<ACL> acl = new ArrayList<>();
        operators.forEach(operator -> acl.add(createAclEntry(ALL, operator)));
        if (permissions != 0) {
            applications.forEach(application -> acl.add(createAclEntry(permissions, application)));
        }
        return acl;
    }

    static ACL createAclEntry(int permissions, String identity) {
        return new ACL(permissions, new Id("digest", identity));
    }
}
