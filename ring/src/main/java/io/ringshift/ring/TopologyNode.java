package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.api.transaction.CuratorOp;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.data.Stat;

/**
 * The topology's znode, as a compare-and-set register in which applications can make only one change: clearing a
 * freeze.
 * <ol>
 *   <li>An authenticated process stores a freeze together with a child znode, the freeze marker.
 *   <li>Applications may delete the marker, but cannot write the topology or recreate the marker.
 *   <li>A frozen topology whose marker has been deleted is read as its successor without the freeze.
 *   <li>Every write over a topology with a marker deletes the marker in the same transaction, so either the cutover or
 *       the clearing succeeds, never both.
 * </ol>
 *
 * <p>One read returns both the data and the child count, so they are always consistent.
 */
final class TopologyNode {
    final String path;
    private final String markerPath;
    private final boolean usesFreezeMarker;

    TopologyNode(String path, boolean usesFreezeMarker) {
        this.path = path;
        this.markerPath = path + "/freeze";
        this.usesFreezeMarker = usesFreezeMarker;
    }

    static Topology decode(String json, Stat stat) {
        Topology stored = Topology.fromJson(json);
        // A freeze that never had a marker has no child either, but its children have not changed since it was written.
        boolean markerDeleted = stat.getNumChildren() == 0 && stat.getPzxid() > stat.getMzxid();
        return stored.getFreeze() != null && markerDeleted ? withoutFreeze(stored) : stored;
    }

    private static Topology withoutFreeze(Topology frozen) {
        return frozen.next(draft -> draft.freeze(null));
    }

    /** Stores {@code next}, whose bytes are {@code data}, if the node is still as it was {@code read}. */
    boolean write(CuratorFramework zk, Topology next, byte[] data, Stat read) throws Exception {
        boolean hasMarker = read.getNumChildren() > 0;
        boolean createsMarker = usesFreezeMarker && next.getFreeze() != null;
        try {
            if (!hasMarker && !createsMarker) {
                zk.setData().idempotent().withVersion(read.getVersion()).forPath(path, data);
                return true;
            }
            List<CuratorOp> operations = new ArrayList<>();
            operations.add(
                    zk.transactionOp().setData().withVersion(read.getVersion()).forPath(path, data));
            if (hasMarker) {
                operations.add(zk.transactionOp().delete().forPath(markerPath));
            }
            if (createsMarker) {
                operations.add(zk.transactionOp().create().forPath(markerPath));
            }
            zk.transaction().forOperations(operations);
            return true;
        } catch (KeeperException.BadVersionException e) {
            // A transaction that was retried after a lost reply conflicts with its own write.
            return (hasMarker || createsMarker) && Arrays.equals(zk.getData().forPath(path), data);
        } catch (KeeperException.NoNodeException e) {
            if (!hasMarker) {
                throw e;
            }
            return false;
        } catch (KeeperException.NoAuthException e) {
            if (!hasMarker) {
                throw e;
            }
            return clearFreeze(zk, next, e);
        }
    }

    private boolean clearFreeze(CuratorFramework zk, Topology requested, KeeperException denied) throws Exception {
        Topology current = read(zk);
        if (current.getEpoch() != requested.getEpoch() - 1) {
            return false;
        }
        if (current.getFreeze() == null || !withoutFreeze(current).toJson().equals(requested.toJson())) {
            throw denied;
        }
        // After a long pause this may delete a later freeze's marker. Aborting a freeze early is always safe.
        zk.delete().quietly().forPath(markerPath);
        return read(zk).toJson().equals(requested.toJson());
    }

    private Topology read(CuratorFramework zk) throws Exception {
        Stat stat = new Stat();
        return decode(new String(zk.getData().storingStatIn(stat).forPath(path), UTF_8), stat);
    }
}
