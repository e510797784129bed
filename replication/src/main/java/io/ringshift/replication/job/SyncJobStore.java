package io.ringshift.replication.job;

import com.google.common.hash.Hashing;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.NameValidator;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.curator.framework.api.transaction.CuratorOp;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.data.Stat;

/**
 * The nodes that ZooKeeper keeps for sync jobs: {@code syncs/NAME} with the state, and below it {@code runner-FENCE}
 * for as long as a runner's session lasts, and {@code columns-HASH} for each schema history.
 */
public final class SyncJobStore extends JobStore<SyncState, SyncState> {
    private static final String HISTORY_PREFIX = "columns-";
    private static final String JOINS_NODE = "joins";

    public SyncJobStore(RingStore store) {
        super(store, "syncs", SyncState::fromJson);
    }

    public SyncState read(String name) {
        return find(name).orElseThrow(() -> createNotFoundError(name));
    }

    private static RingshiftException createNotFoundError(String name) {
        return RingshiftException.usage(
                ErrorCode.JOB_NOT_FOUND, "There is no sync job '" + name + "'. Run 'sync status' to list the jobs.");
    }

    /** Stores a new job, unless one has its name. */
    public void create(SyncSpec spec, String firstPhysicalName) {
        SyncState state = SyncState.of(spec);
        state.setFirstPhysicalName(firstPhysicalName);
        saveIf(spec.name(), state.toJson(), Optional::isEmpty);
    }

    /**
     * Acquires a job from its current owner. {@code status} is the initial content of the runner's znode.
     *
     * @param onAcquire runs inside the compare-and-set, and may throw or modify the state
     */
    public SyncOwnership acquire(String name, String status, Consumer<SyncState> onAcquire) {
        while (true) {
            Stat stat = new Stat();
            SyncState state = find(name, stat).orElseThrow(() -> createNotFoundError(name));
            onAcquire.accept(state);
            state.raiseFencingToken();
            // A request whose reply was lost may have created a runner znode without a runner, which would block other
            // processes.
            try {
                if (raiseTokenAndRegister(state, stat, status)) {
                    return new SyncOwnership(this, state);
                }
                if (isRegisteredByThisSession(state)) {
                    removeRunner(state);
                }
            } catch (RingshiftException e) {
                removeRunner(state);
                throw e;
            }
        }
    }

    private boolean raiseTokenAndRegister(SyncState state, Stat expected, String status) {
        byte[] data = encodeWithinLimit(state.toJson());
        return store.call(zk -> {
            CuratorOp raiseToken = zk.transactionOp()
                    .setData()
                    .withVersion(expected.getVersion())
                    .forPath(getJobPath(state.getName()), data);
            CuratorOp createRunnerNode = zk.transactionOp()
                    .create()
                    .withMode(CreateMode.EPHEMERAL)
                    .forPath(getRunnerPath(state), encodeWithinLimit(status));
            try {
                zk.transaction().forOperations(raiseToken, createRunnerNode);
                return true;
            } catch (KeeperException.BadVersionException | KeeperException.NoNodeException e) {
                return false;
            }
        });
    }

    private boolean isRegisteredByThisSession(SyncState state) {
        return store.call(zk -> {
            Stat runnerStat = zk.checkExists().forPath(getRunnerPath(state));
            return runnerStat != null
                    && runnerStat.getEphemeralOwner()
                            == zk.getZookeeperClient().getZooKeeper().getSessionId();
        });
    }

    /** Stores a runner's state, and returns false if another has taken the job or removed it. */
    boolean save(SyncState state) {
        return saveIf(
                state.getName(),
                state.toJson(),
                stored -> stored.map(SyncState::fromJson)
                        .filter(known -> known.getId().equals(state.getId())
                                && known.getFencingToken() == state.getFencingToken())
                        .isPresent());
    }

    /** Stores a history under its hash, which it returns. */
    String saveHistory(String name, String history) {
        byte[] data = encodeWithinLimit(history);
        String hash = Hashing.sha256().hashBytes(data).toString().substring(0, 24);
        store.call(zk -> zk.create().orSetData().forPath(getJobPath(name) + "/" + HISTORY_PREFIX + hash, data));
        return hash;
    }

    Optional<String> readHistory(String name, String hash) {
        return store.readText(zk -> zk.getData().forPath(getJobPath(name) + "/" + HISTORY_PREFIX + hash));
    }

    public List<JobSnapshot> listSnapshots() {
        return listNames().stream().flatMap(name -> findSnapshot(name).stream()).toList();
    }

    public Optional<JobSnapshot> findSnapshot(String name) {
        Stat stat = new Stat();
        return find(name, stat).map(state -> {
            String json = state.toJson();
            Map<String, String> childNodes = new HashMap<>();
            // Histories are never deleted, so only those whose hash the state has are still in use.
            Stream.concat(
                            store.children("syncs/" + name).stream()
                                    .filter(child -> child.equals(JOINS_NODE)
                                            || (child.startsWith(HISTORY_PREFIX)
                                                    && json.contains(child.substring(HISTORY_PREFIX.length())))),
                            store.children("syncs/" + name + "/" + JOINS_NODE).stream()
                                    .map(shard -> JOINS_NODE + "/" + shard))
                    .forEach(child -> store.readText(zk -> zk.getData().forPath(getJobPath(name) + "/" + child))
                            .ifPresent(data -> childNodes.put(child, data)));
            return new JobSnapshot(
                    store.cluster(), store.read().getClusterId(), stat.getVersion(), false, state, childNodes);
        });
    }

    /** Stores a job as of a snapshot, with a new fencing token and a pending full verification. */
    public void restore(JobSnapshot snapshot) {
        SyncState state = SyncState.fromJson(snapshot.state().toJson());
        state.raiseFencingToken();
        if (state.hasStarted()) {
            state.requestFullRepair();
        }
        String path = getJobPath(snapshot.getName());
        remove(snapshot.getName());
        store.call(zk -> {
            zk.create().orSetData().forPath(store.path("syncs"), new byte[0]);
            // One transaction, because a runner would take a missing history for the present columns.
            List<CuratorOp> creates = new ArrayList<>();
            creates.add(zk.transactionOp().create().forPath(path, encodeWithinLimit(state.toJson())));
            for (Map.Entry<String, String> child : new TreeMap<>(snapshot.childNodes()).entrySet()) {
                creates.add(zk.transactionOp()
                        .create()
                        .forPath(path + "/" + child.getKey(), encodeWithinLimit(child.getValue())));
            }
            try {
                zk.transaction().forOperations(creates);
            } catch (KeeperException.NodeExistsException e) {
                // An attempt whose reply was lost has stored it.
            }
            return true;
        });
    }

    @Override
    protected String getRunnerPath(SyncState state) {
        return getJobPath(state.getName()) + "/runner-" + state.getFencingToken();
    }

    @Override
    protected String getJobPath(String name) {
        return super.getJobPath(NameValidator.requireValid("job", name));
    }
}
