package io.ringshift.idgen;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.idgen.ReservationLog.Claim;
import io.ringshift.idgen.ReservationLog.Parity;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.VersionedJson;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.data.Stat;
import org.jspecify.annotations.Nullable;

/**
 * Reserves time ranges under a tag's worker IDs, in the znodes {@code workers/TAG/N}.
 * <ol>
 *   <li>Each znode stores the time up to which its worker ID is used or reserved, and changes by compare-and-set.
 *   <li>A new holder starts above that time.
 *   <li>Only the holder lowers that time, after it has stopped issuing IDs.
 * </ol>
 *
 * <p>So time ranges never overlap; clocks determine only which worker ID is acquired, and when.
 */
final class WorkerIdAllocator {
    private static final int FORMAT = 1;

    private final RingStore store;
    private final ZooKeeperClock clock;
    private final Supplier<IdTag> tagReader;
    private final IdCeilingStore ceilingStore;
    private final ZooKeeperTrust trust;
    private final String tag;
    private final long leaseMillis;

    /** A worker's node as it was read; {@code stat} is null for a number that has never been used. */
    private record WorkerNode(
            int workerId,
            @Nullable String holder,
            long until,
            @Nullable Stat stat) {}

    /** {@code tagReader} reads the tag again, whose floor may have risen. */
    WorkerIdAllocator(
            RingStore store,
            ZooKeeperClock clock,
            IdTag tag,
            Supplier<IdTag> tagReader,
            IdCeilingStore ceilingStore,
            ZooKeeperTrust trust) {
        this.ceilingStore = ceilingStore;
        this.trust = trust;
        this.store = store;
        this.clock = clock;
        this.tagReader = tagReader;
        this.tag = tag.name();
        this.leaseMillis = tag.step();
    }

    String getTag() {
        return tag;
    }

    long getLeaseMillis() {
        return leaseMillis;
    }

    /**
     * Extends {@code currentRange} to one lease duration ahead, or reserves a new range if it is null or its worker ID was
     * lost.
     */
    LeasedTimeRange reserve(@Nullable LeasedTimeRange currentRange, long lastUsedMillis) {
        Optional<ReservationLog> log = ceilingStore.findReservationLog();
        Parity parity = Parity.ANY;
        while (true) {
            long now = clock.read();
            IdTag current = tagReader.get();
            if (log.isEmpty()) {
                trust.requireGranted(current);
            }
            long floor = current.getFloorMillis();
            long startMillis = Math.max(Math.max(now, floor), lastUsedMillis);
            WorkerNode currentNode = currentRange == null || !parity.includes(currentRange.worker())
                    ? null
                    : read(currentRange.worker());
            WorkerNode worker;
            LeasedTimeRange timeRange;
            if (currentRange != null
                    && currentNode != null
                    && currentRange.holder().equals(currentNode.holder())) {
                worker = currentNode;
                long until = Math.max(currentNode.until(), startMillis + leaseMillis);
                timeRange = new LeasedTimeRange(
                        currentNode.workerId(), currentRange.holder(), Math.max(currentRange.from(), floor), until);
            } else {
                worker = findFreeWorker(now, startMillis, parity);
                long from = Math.max(worker.until() + 1, floor);
                timeRange = new LeasedTimeRange(
                        worker.workerId(), generateHolderId(), from, Math.max(from, startMillis) + leaseMillis);
            }
            if (compareAndSet(worker, timeRange.holder(), timeRange.until())) {
                Reservation reservation = toReservation(timeRange, timeRange.until());
                Claim claim = log.map(found -> found.claim(reservation)).orElse(Claim.UNLOGGED);
                parity = claim.parity();
                if (claim.conflict().isPresent()) {
                    // ZooKeeper was restored, and has lost this number's lease. Store it again, and take another
                    // number.
                    WorkerNode taken = read(timeRange.worker());
                    if (timeRange.holder().equals(taken.holder())) {
                        compareAndSet(
                                taken,
                                generateHolderId(),
                                Math.max(taken.until(), claim.conflict().getAsLong()));
                    }
                } else if (parity.includes(timeRange.worker())) {
                    return timeRange;
                } else if (!worker.equals(currentNode)) {
                    // The current number is not released, because the generator uses it until this method returns.
                    release(timeRange, timeRange.from() - 1);
                }
            }
        }
    }

    private Reservation toReservation(LeasedTimeRange timeRange, long until) {
        return new Reservation(tag, timeRange.worker(), timeRange.holder(), timeRange.from(), until);
    }

    long readUntil(int workerId) {
        return read(workerId).until();
    }

    /** Releases the time after {@code lastUsedMillis}, unless another holder has acquired the worker ID. */
    void release(LeasedTimeRange timeRange, long lastUsedMillis) {
        WorkerNode worker = read(timeRange.worker());
        if (timeRange.holder().equals(worker.holder())) {
            long until = Math.max(lastUsedMillis, timeRange.from() - 1);
            // The log comes first, so that it is never ahead of ZooKeeper.
            ceilingStore.findReservationLog().ifPresent(log -> log.claim(toReservation(timeRange, until)));
            compareAndSet(worker, null, until);
        }
    }

    /** Returns the lowest free worker ID. One that a wrong clock has reserved far into the future is chosen last. */
    private WorkerNode findFreeWorker(long now, long startMillis, Parity parity) {
        WorkerNode best = null;
        for (int workerId = 0; workerId < SnowflakeId.WORKERS; workerId++) {
            if (!parity.includes(workerId)) {
                continue;
            }
            WorkerNode worker = read(workerId);
            Stat stat = worker.stat();
            if (stat == null || worker.holder() == null || stat.getMtime() + leaseMillis < now) {
                if (worker.until() <= startMillis + leaseMillis) {
                    return worker;
                }
                best = best == null || worker.until() < best.until() ? worker : best;
            }
        }
        if (best == null) {
            throw RingshiftException.refused(
                    ErrorCode.ID_EXHAUSTED,
                    "All " + SnowflakeId.WORKERS + " worker numbers of ID sequence '" + tag
                            + "' are leased. Use one generator per process, and close it on exit; the worker number"
                            + " of an unclosed generator is released after " + leaseMillis / 1000 + " s.");
        }
        return best;
    }

    private static String generateHolderId() {
        return ProcessHandle.current().pid() + "/" + UUID.randomUUID();
    }

    private WorkerNode read(int workerId) {
        Stat stat = new Stat();
        return store.readText(getPath(workerId), stat)
                .map(json -> VersionedJson.read(
                        "Worker " + workerId + " of ID sequence '" + tag + "'",
                        json,
                        FORMAT,
                        node -> new WorkerNode(
                                workerId, node.getOptionalString("holder"), node.getLong("until"), stat)))
                .orElseGet(() -> new WorkerNode(workerId, null, 0, null));
    }

    private boolean compareAndSet(WorkerNode expected, @Nullable String holder, long until) {
        String path = getPath(expected.workerId());
        byte[] data = VersionedJson.ofFormat(FORMAT)
                .put("holder", holder)
                .put("until", until)
                .toJson()
                .getBytes(UTF_8);
        Stat stat = expected.stat();
        // A write that is retried after a lost reply recognizes its own bytes, because holder IDs are unique.
        return store.call(zk -> {
            try {
                if (stat == null) {
                    zk.create().idempotent().creatingParentsIfNeeded().forPath(path, data);
                } else {
                    zk.setData().idempotent().withVersion(stat.getVersion()).forPath(path, data);
                }
                return true;
            } catch (KeeperException.NodeExistsException
                    | KeeperException.BadVersionException
                    | KeeperException.NoNodeException e) {
                return false;
            }
        });
    }

    private String getPath(int workerId) {
        return store.path("workers/" + tag + "/" + workerId);
    }
}
