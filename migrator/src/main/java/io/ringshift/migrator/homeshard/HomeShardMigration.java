package io.ringshift.migrator.homeshard;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.admin.shard.PendingHomeChange;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ErrorCodes;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.MysqlFence;
import io.ringshift.migrator.backup.SyncBackupTable;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SessionSettings;
import io.ringshift.replication.job.InterruptibleIo;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * Makes another shard the home shard. Suitable for the small tables that remain once the large ones are sharded.
 *
 * <ol>
 *   <li>Validate the unsharded objects, and record the pending change.
 *   <li>Copy the unregistered tables while applications run.
 *   <li>Quiesce the clients, compare and repair the copies, and publish the new home shard.
 *   <li>Archive the old home shard's tables.
 * </ol>
 */
public final class HomeShardMigration {
    /** A server releases a named lock shortly after its holder was killed. */
    private static final int LOCK_TIMEOUT_SECONDS = 2;

    private final RingStore store;
    private final AdminConnectionPool adminPool;

    public HomeShardMigration(RingStore store, AdminConnectionPool adminPool) {
        this.store = store;
        this.adminPool = adminPool;
    }

    /**
     * Returns the resulting topology. First completes or undoes a run that was killed.
     *
     * @param freezeTimeout the maximum time that one attempt may block clients
     * @param confirmation receives the tables to be copied before anything changes, and throws to cancel
     */
    public Topology run(String name, Duration freezeTimeout, Consumer<List<String>> confirmation) {
        store.read().getShard(name);
        PendingHomeChange.read(store).ifPresent(this::finishInterruptedChange);
        Topology snapshot = store.read();
        Shard target = snapshot.getShard(name);
        if (target.equals(snapshot.getHomeShard())) {
            return snapshot;
        }
        requireMigratable(snapshot, name);
        return ValidationIssue.callRejectingOnError(() -> callExclusively(snapshot, target, writer -> {
            Topology topology = store.read();
            return topology.getHomeShard().name().equals(name)
                    ? topology
                    : migrateHome(topology, name, writer, freezeTimeout, confirmation);
        }));
    }

    /**
     * Runs {@code work} on a connection that holds a named lock and makes every write to the target. While it is open
     * no other run can finish, so a paused run cannot resume and overwrite the tables of a shard that has become the
     * home shard.
     */
    private <T> T callExclusively(Topology topology, Shard target, Function<AdminConnection, T> work) {
        try (AdminConnectionPool writers = adminPool.withInitializer(MysqlFence::enableReplicationMode)) {
            return writers.call(target, writer -> {
                String lockName = "ringshift-home-" + topology.getClusterId();
                if (writer.queryLong("SELECT GET_LOCK(?, ?)", lockName, LOCK_TIMEOUT_SECONDS) != 1) {
                    throw RingshiftException.refused(
                            ErrorCode.JOB_IN_PROGRESS,
                            "Another process is making shard " + target.name()
                                    + " the home shard. Wait for that process, or stop it.");
                }
                return work.apply(writer);
            });
        }
    }

    /** Completes a killed run if it had published its cutover, and otherwise removes its copies. */
    private void finishInterruptedChange(PendingHomeChange snapshot) {
        Topology before = store.read();
        Shard target = before.findShard(snapshot.to()).orElse(before.getHomeShard());
        callExclusively(before, target, writer -> {
            Topology topology = clearFreeze();
            ShardTopologyTable.requireNotAhead(
                    writer, store, ShardIdentityValidator.requireShardIdentity(writer, topology, target));
            PendingHomeChange change = PendingHomeChange.read(store).orElse(null);
            if (change == null || !change.to().equals(snapshot.to())) {
                return false;
            }
            if (topology.getHomeShard().name().equals(change.from())) {
                removeCopy(writer, change, topology);
            } else {
                archiveOldHome(change, new TopologyPublisher(store, adminPool).propagateAndAwait(topology), () -> {});
            }
            return true;
        });
    }

    /** After this, a cutover that was sent under the freeze can no longer be stored. Any process may end a freeze. */
    private Topology clearFreeze() {
        return store.update(
                current -> current.getFreeze() == null ? current : current.next(draft -> draft.freeze(null)));
    }

    private Topology migrateHome(
            Topology topology,
            String name,
            AdminConnection writer,
            Duration freezeTimeout,
            Consumer<List<String>> confirmation) {
        requireSameSessionSettings(topology.getHomeShard(), writer);
        UnshardedObjects objects =
                UnshardedObjects.readAndValidate(adminPool, topology, topology.getShard(name), writer);
        confirmation.accept(objects.unregisteredTables());
        try (Cutover cutover = new Cutover(objects, writer, freezeTimeout)) {
            cutover.recordPendingChange();
            Topology published = cutover.copyAndPublish(topology);
            archiveOldHome(cutover.change, published, () -> cutover.renameOldTables(published));
            return published;
        }
    }

    private void archiveOldHome(PendingHomeChange change, Topology topology, Runnable renameUnderLock) {
        List<String> changedTables = List.of();
        try {
            renameUnderLock.run();
            Shard oldHome = topology.findShard(change.from()).orElse(null);
            if (oldHome != null) {
                // No freeze stops a sync job, so it may have written a backup between the last copy and the cutover.
                adminPool.run(
                        topology.getHomeShard(), session -> SyncBackupTable.copyBackups(adminPool, oldHome, session));
                changedTables = OldHomeArchiver.archiveTables(adminPool, change, topology);
            }
        } catch (MysqlException e) {
            throw RingshiftException.failed(
                    ErrorCodes.of(e),
                    "Shard " + change.to() + " is now the home shard, but the old tables are not yet archived. "
                            + e.getMessage() + " Run 'shard set-home " + change.to() + "' again.",
                    e);
        }
        change.delete(store);
        if (!changedTables.isEmpty()) {
            throw new RingshiftException(
                    RingshiftException.Kind.DIFFERS,
                    ErrorCode.EXTERNAL_WRITER,
                    "Shard " + change.to()
                            + " is now the home shard. An external writer that bypasses the driver changed "
                            + "tables on shard "
                            + change.from() + " after the cutover. Its changes are only in "
                            + String.join(", ", changedTables) + " there; repeat them through the driver.",
                    null);
        }
    }

    private void removeCopy(AdminConnection writer, PendingHomeChange change, Topology topology) {
        if (topology.findShard(change.to()).isPresent()) {
            AbandonedCopy.remove(writer, change, topology);
        }
        change.delete(store);
    }

    /** Clients copy the home shard's settings when they start, so a change of home must not change them. */
    private void requireSameSessionSettings(Shard home, AdminConnection newHome) {
        List<String> differences =
                adminPool.call(home, SessionSettings::readGlobal).findDifferences(SessionSettings.readGlobal(newHome));
        if (!differences.isEmpty()) {
            throw RingshiftException.refused(
                    ErrorCode.SERVER_MISCONFIGURED,
                    newHome.getServerLabel()
                            + " has different default settings from the home shard, so applications would get "
                            + "different results after their next restart. On its server, run: SET PERSIST "
                            + String.join(", PERSIST ", differences));
        }
    }

    private final class Cutover implements QuiescedTopologyChange.Change, AutoCloseable {
        private final AdminConnection writer;
        private final Duration freezeTimeout;
        private final UnshardedObjectCopier copy;
        private final HomeTableLock lock;
        private PendingHomeChange change;

        Cutover(UnshardedObjects objects, AdminConnection writer, Duration freezeTimeout) {
            this.writer = writer;
            this.freezeTimeout = freezeTimeout;
            this.copy = new UnshardedObjectCopier(adminPool, objects, writer);
            this.change = objects.toPendingChange(writer);
            this.lock = new HomeTableLock(
                    adminPool, objects.topology().getHomeShard(), change.listRetiredTables(), freezeTimeout);
        }

        void recordPendingChange() {
            lock.requireAvailable();
            change.create(store);
        }

        Topology copyAndPublish(Topology topology) {
            PendingHomeChange pending = change;
            try {
                copy.prepare();
                return new QuiescedTopologyChange(store, adminPool)
                        .publish(
                                topology,
                                freezeTimeout,
                                "Shard " + change.to() + " cannot become the home shard",
                                this);
            } catch (RuntimeException e) {
                lock.close();
                throw undoUnlessPublished(writer, pending, e);
            }
        }

        void renameOldTables(Topology published) {
            lock.runIfHeld(session -> OldHomeArchiver.renameTables(session, change, published));
            lock.close();
        }

        @Override
        public void close() {
            lock.close();
        }

        @Override
        public boolean isAppliedIn(Topology topology) {
            return topology.getHomeShard().name().equals(change.to());
        }

        @Override
        public void requireApplicable(Topology current) {
            HomeShardMigration.requireMigratable(current, change.to());
        }

        @Override
        public void runWhileQuiesced() {
            List<String> checksums = lock.compareAndLock(copy::finish);
            change = change.recordCutover(store, store.read().getEpoch() + 1, checksums);
        }

        @Override
        public void undoAbortedAttempt() {
            lock.close();
            copy.undoFinish();
        }

        @Override
        public void apply(TopologyBuilder draft) {
            draft.home(change.to());
        }
    }

    private static void requireMigratable(Topology topology, String name) {
        if (topology.getJob() != null) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_IN_PROGRESS,
                    "The home shard cannot change during a rebalance. End the rebalance first, with"
                            + " 'rebalance cleanup' or 'rebalance abort'.");
        }
        if (!topology.getFixedTables().isEmpty()) {
            throw RingshiftException.refused(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    "The home shard cannot change while it holds part of a table with a fixed layout."
                            + " Run 'table remove' on that table first.");
        }
        if (topology.getShard(name).slots().isEmpty()) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_STATE_CONFLICT,
                    "Shard " + name + " owns no slots, so it has no tables yet. Give it a"
                            + " weight and rebalance first.");
        }
    }

    /** Returns the exception to throw, which is a rejection only if nothing is left of the change. */
    private RuntimeException undoUnlessPublished(
            AdminConnection writer, PendingHomeChange change, RuntimeException failure) {
        boolean isOutcomeUnknown =
                failure instanceof RingshiftException e && e.kind() == RingshiftException.Kind.UNKNOWN;
        try {
            if (!isOutcomeUnknown) {
                Topology topology = clearFreeze();
                if (topology.getHomeShard().name().equals(change.from())) {
                    removeCopy(writer, change, topology);
                    return failure;
                }
            }
        } catch (RuntimeException e) {
            failure.addSuppressed(e);
        }
        return InterruptibleIo.isInterrupt(failure)
                ? failure
                : new RingshiftException(
                        isOutcomeUnknown ? RingshiftException.Kind.UNKNOWN : RingshiftException.Kind.FAILED,
                        failure instanceof RingshiftException ringshiftError
                                ? ringshiftError.getErrorCode()
                                : failure instanceof MysqlException ? ErrorCode.SERVER_ERROR : ErrorCode.INTERNAL_ERROR,
                        failure.getMessage() + " Run 'shard set-home " + change.to() + "' again.",
                        failure);
    }
}
