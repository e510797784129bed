package io.ringshift.worker.operation;

import io.ringshift.admin.WorkerRegistry;
import io.ringshift.migrator.sync.SyncService;
import io.ringshift.migrator.sync.SyncStatus;
import io.ringshift.ring.RingStore;
import io.ringshift.verify.VerificationResult;
import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** The sync job operations that need a confirmation or a worker. {@code confirmation} receives a description of the change. */
public record SyncOperations(RingStore store, SyncService service, Consumer<String> confirmation) {
    /** Replicates until the thread is interrupted or, with {@code untilCaughtUp}, until the target has caught up. */
    public SyncStatus run(String name, boolean untilCaughtUp) {
        confirmFirstRun(name);
        return untilCaughtUp ? service.catchUp(name) : service.run(name);
    }

    public SyncStatus detach(String name) {
        new WorkerRegistry(store).requireWorker(WorkerRegistry.WorkerInfo::syncs);
        confirmFirstRun(name);
        return service.detach(name);
    }

    private void confirmFirstRun(String name) {
        SyncStatus status = service.getStatus(name);
        if (status.phase() == SyncStatus.Phase.CREATED) {
            confirmation.accept("This copies rows from " + status.spec().from() + " to "
                    + status.spec().to() + ", and creates the tables that are missing there.");
        }
    }

    public VerificationResult repair(String name, boolean skipLog) {
        service.getStatus(name);
        confirmation.accept(
                "This overwrites each copy of a row that differs from its source, and deletes copies that have no source row.");
        return service.repair(name, skipLog);
    }

    public SyncStatus switchOver(String name, boolean withReverseReplication, Duration freezeTimeout) {
        SyncStatus status = service.getStatus(name);
        if (status.phase() != SyncStatus.Phase.SWITCHED && status.phase() != SyncStatus.Phase.FINISHED) {
            confirmation.accept("This compares every row, and then "
                    + (status.spec().isWithinCluster()
                            ? "cuts the application over to the new tables, which swap names with the old ones on every shard."
                            : "blocks all writes to the job's tables in "
                                    + status.spec().from() + ".")
                    + (withReverseReplication ? "" : " Rollback will not be possible."));
        } else if (status.spec().isWithinCluster()) {
            confirmRenames(status.spec().getTableNames()::contains);
        }
        return service.switchOver(name, withReverseReplication, freezeTimeout);
    }

    public SyncStatus rollback(String name, Duration freezeTimeout) {
        SyncStatus status = service.getStatus(name);
        if (status.phase() == SyncStatus.Phase.SWITCHED || status.phase() == SyncStatus.Phase.SWITCHING) {
            confirmation.accept(
                    "This brings the old tables up to date, compares every row, and switches writes back to "
                            + status.spec().from() + ".");
        } else if (status.spec().isWithinCluster()) {
            confirmRenames(status.spec().getTableNames()::contains);
        }
        return service.rollback(name, freezeTimeout);
    }

    /** Returns the previous physical name of each renamed table, by its logical name. */
    public Map<String, String> alignNames(Duration freezeTimeout) {
        Map<String, String> storedNames = confirmRenames(table -> true);
        service.alignNames(freezeTimeout);
        return storedNames;
    }

    /** A rename needs a confirmation because it affects tools that bypass the driver. Returns the selected tables' stored names. */
    private Map<String, String> confirmRenames(Predicate<String> isSelected) {
        Map<String, String> storedNames = new TreeMap<>(store.read().getStoredNames());
        storedNames.keySet().removeIf(isSelected.negate());
        if (!storedNames.isEmpty()) {
            confirmation.accept("This renames "
                    + storedNames.entrySet().stream()
                            .map(names -> names.getValue() + " to " + names.getKey())
                            .collect(Collectors.joining(", "))
                    + " on every shard. Queries through the driver are buffered briefly."
                    + " Backups, binlog readers and other tools that bypass it must use the new names afterwards.");
        }
        return storedNames;
    }

    /** Returns false if there is no such job. */
    public boolean remove(String name, boolean reopen) {
        if (service.listStatuses().stream()
                .noneMatch(status -> status.spec().name().equals(name))) {
            return false;
        }
        confirmation.accept("This permanently stops the job, so rollback is no longer possible. It deletes no"
                + " rows. Tables that a cutover or rollback has write-blocked "
                + (reopen ? "accept writes again." : "stay write-blocked."));
        service.remove(name, reopen);
        return true;
    }
}
