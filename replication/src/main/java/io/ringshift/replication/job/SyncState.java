package io.ringshift.replication.job;

import com.google.common.collect.Collections2;
import com.google.common.collect.ImmutableBiMap;
import com.google.common.collect.Lists;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.Topology;
import io.ringshift.ring.VersionedJson;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The persistent state of a sync job. Thread-safe; {@link SyncOwnership#save} stores a consistent snapshot of it. */
public final class SyncState {
    /** Version 2 is written only with {@code renames}, without which an earlier release would stream the wrong table. */
    private static final int FORMAT = 2;

    /** Sentinel for a key in the copy progress: the table is fully copied. */
    public static final String COPIED = "all";

    private final String id;
    private SyncSpec spec;
    private long fencingToken;
    private boolean switched;
    private boolean cutoverInProgress;
    private long cutoverCount;
    private boolean directionReversed;
    private boolean targetBlocked;
    private final List<ExpectedRename> renames = new ArrayList<>();
    private Runnable saver = () -> {};
    private List<TableSpec> reverseTables = List.of();
    private final Map<String, SourceOffset> offsets = new TreeMap<>();
    private final Map<String, SourceOffset> nextOffsets = new TreeMap<>();
    private final Map<String, String> copyProgress = new TreeMap<>();
    private final Map<String, List<String>> columns = new TreeMap<>();
    private final Set<String> nextInputs = new TreeSet<>();
    private final Map<String, List<String>> nextColumns = new TreeMap<>();
    private final Set<String> tablesWithDeferredIndexes = new TreeSet<>();
    private String firstPhysicalName = "";
    private long pendingRepairCount;
    private long rowsCopied;
    private long conflictCount;
    private @Nullable String lastError;

    private RunMode runMode = RunMode.OPERATOR;

    /** A job that has not begun. */
    public static SyncState of(SyncSpec spec) {
        return new SyncState(UUID.randomUUID().toString(), spec);
    }

    private SyncState(String id, SyncSpec spec) {
        this.id = id;
        this.spec = spec;
    }

    void setSaver(Runnable saver) {
        this.saver = saver;
    }

    /** Saves the state through its {@link SyncOwnership}. Fails if another process now owns the job. */
    public void save() {
        saver.run();
    }

    /** Distinguishes this job from an earlier one of the same name. */
    public String getId() {
        return id;
    }

    public synchronized SyncSpec getSpec() {
        return spec;
    }

    public String getName() {
        return getSpec().name();
    }

    /** Whether the job has switched without reverse replication, and so replicates nothing. */
    public boolean isFinished() {
        return getCurrentDirection().tables().isEmpty();
    }

    /** Replaces the spec. A changed select or source can change any row, so it requests a full repair. */
    public synchronized void updateSpec(SyncSpec next) {
        boolean readsSameRows = next.tables().equals(spec.tables())
                && next.from().urls().equals(spec.from().urls());
        if (hasStarted() && !switched && !readsSameRows) {
            requestFullRepair();
        }
        spec = next;
    }

    /** Returns the fencing token. Targets reject writes with a lower one. */
    public synchronized long getFencingToken() {
        return fencingToken;
    }

    /**
     * Raises the token to at least the current time, so that it still increases after ZooKeeper is restored from a
     * backup.
     */
    synchronized void raiseFencingToken() {
        fencingToken = Math.max(fencingToken + 1, System.currentTimeMillis());
    }

    public synchronized boolean hasStarted() {
        return switched || !columns.isEmpty();
    }

    /** Whether the cutover is complete: applications use the job's target, and any replication runs in reverse. */
    public synchronized boolean isSwitched() {
        return switched;
    }

    /** Returns the endpoint that rows are currently replicated from. */
    public EndpointRole getOriginRole() {
        return isSwitched() ? EndpointRole.TARGET : EndpointRole.SOURCE;
    }

    /** The number of switches and rollbacks so far. Of two copies of a job, the higher has the current direction. */
    public synchronized long getCutoverCount() {
        return cutoverCount;
    }

    /** Whether a switch or rollback has begun to stop writes, and has not ended. */
    public synchronized boolean isCutoverInProgress() {
        return cutoverInProgress;
    }

    public synchronized void setCutoverInProgress(boolean cutoverInProgress) {
        this.cutoverInProgress = cutoverInProgress;
        directionReversed = false;
    }

    /** Whether the cutover in progress has passed its commit point. */
    public synchronized boolean isDirectionReversed() {
        return directionReversed;
    }

    /** During a cutover within the cluster: whether the tables that rows are replicated to must be write-blocked when it ends. */
    public synchronized boolean isTargetBlocked() {
        return switched || directionReversed || targetBlocked;
    }

    public synchronized void setTargetBlocked(boolean targetBlocked) {
        this.targetBlocked = targetBlocked;
    }

    /** Returns the spec of the current direction. It has no tables after a cutover without reverse replication. */
    public synchronized SyncSpec getCurrentDirection() {
        return switched ? new SyncSpec(spec.name(), spec.to(), spec.from(), reverseTables, false) : spec;
    }

    /**
     * Stores what {@link #reverseDirection} needs, before the commit point of a cutover or rollback.
     *
     * @param inputs the inputs of the reverse direction, whose rows its target already has
     * @param columns the columns that those inputs write, by table
     */
    public synchronized void prepareReversal(
            List<TableSpec> reverseTables,
            Collection<SourceOffset> startOffsets,
            Collection<String> inputs,
            Map<String, List<String>> columns) {
        nextInputs.clear();
        nextInputs.addAll(inputs);
        nextColumns.clear();
        nextColumns.putAll(columns);
        this.reverseTables = switched ? this.reverseTables : List.copyOf(reverseTables);
        nextOffsets.clear();
        startOffsets.forEach(offset -> nextOffsets.put(offset.server().name(), offset));
    }

    /** Reverses the direction of replication. Source and target are equal, so nothing is left to copy. */
    public synchronized void reverseDirection() {
        switched = !switched;
        cutoverCount++;
        // The write blocks have not been updated yet.
        cutoverInProgress = true;
        directionReversed = true;
        renames.clear();
        offsets.clear();
        offsets.putAll(nextOffsets);
        nextOffsets.clear();
        copyProgress.clear();
        nextInputs.forEach(input -> copyProgress.put(input, COPIED));
        nextInputs.clear();
        columns.clear();
        columns.putAll(nextColumns);
        nextColumns.clear();
        pendingRepairCount = 0;
    }

    /** For a job within a cluster, whose direction the topology determines: whether its table names are swapped. */
    public synchronized boolean isSwitchedIn(Topology topology) {
        return !topology.getStoredName(spec.tables().get(0).source()).equals(firstPhysicalName);
    }

    /** Crash recovery: applies a rename or a swap of names that the topology shows and this state does not. */
    public synchronized void reconcileWithTopology(Supplier<Topology> topology) {
        if (spec.isWithinCluster() || !renames.isEmpty()) {
            Topology current = topology.get();
            applyRenames(current);
            if (spec.isWithinCluster() && isSwitchedIn(current) != switched) {
                reverseDirection();
            }
        }
    }

    /** The renames that the job has yet to stream past, oldest first. */
    public synchronized List<ExpectedRename> getExpectedRenames() {
        return List.copyOf(renames);
    }

    /** Records a rename before any shard runs it, in place of an earlier attempt on the same tables. */
    public synchronized void expectRename(ExpectedRename expected) {
        renames.removeIf(earlier -> !earlier.applied()
                && !Collections.disjoint(
                        earlier.rename().storedNames().keySet(),
                        expected.rename().storedNames().keySet()));
        renames.add(expected);
    }

    /** Switches to the new physical names of each expected rename that is complete in {@code topology}, if any is. */
    public synchronized boolean applyRenames(Topology topology) {
        boolean changed = false;
        for (int index = 0; index < renames.size(); index++) {
            ExpectedRename expected = renames.get(index);
            if (!expected.applied() && expected.rename().isCompleteIn(topology)) {
                Map<String, String> newNames =
                        ImmutableBiMap.copyOf(expected.rename().storedNames()).inverse();
                firstPhysicalName = newNames.getOrDefault(firstPhysicalName, firstPhysicalName);
                Map<String, String> oldInputs = new TreeMap<>(copyProgress);
                copyProgress.clear();
                oldInputs.forEach((input, upTo) -> copyProgress.put(renameInput(input, newNames), upTo));
                renames.set(index, new ExpectedRename(expected.rename(), expected.shards(), true));
                changed = true;
            }
        }
        removePassedRenames();
        return changed;
    }

    /** The id of an input from a sharded table is its physical name, {@code >} and the target's name. */
    private static String renameInput(String input, Map<String, String> newNames) {
        return newNames.entrySet().stream()
                .filter(names -> input.startsWith(names.getKey() + ">"))
                .map(names -> names.getValue() + input.substring(names.getKey().length()))
                .findFirst()
                .orElse(input);
    }

    /** Moves a shard's binlog position to {@code next}, which is just after the statement of {@code rename}. */
    public synchronized void passRename(TableRename rename, SourceOffset next) {
        putOffset(next);
        renames.replaceAll(expected -> expected.rename().equals(rename)
                ? expected.removeShard(next.server().name())
                : expected);
        removePassedRenames();
    }

    private void removePassedRenames() {
        renames.removeIf(expected -> expected.applied() && expected.shards().isEmpty());
    }

    /** {@code name} is the physical name of the first source before any switch. */
    public synchronized void setFirstPhysicalName(String name) {
        firstPhysicalName = name;
    }

    public synchronized Map<String, SourceOffset> getOffsets() {
        return new TreeMap<>(offsets);
    }

    public synchronized void putOffset(SourceOffset offset) {
        offsets.put(offset.server().name(), offset);
    }

    public synchronized void removeOffset(String server) {
        offsets.remove(server);
        renames.replaceAll(expected -> expected.removeShard(server));
        removePassedRenames();
    }

    /** For each input, the key up to which it is copied, empty at first and {@link #COPIED} at last. */
    public synchronized Map<String, String> getCopyProgress() {
        return new TreeMap<>(copyProgress);
    }

    public synchronized boolean isSnapshotComplete() {
        return copyProgress.values().stream().allMatch(COPIED::equals);
    }

    public synchronized void setCopyProgress(String input, String upTo, long rows) {
        copyProgress.put(input, upTo);
        rowsCopied += rows;
    }

    /** Sets the current inputs. Removing one requests a full repair, because its rows are still on the target. */
    public synchronized void setInputs(Collection<String> inputs) {
        pendingRepairCount += copyProgress.keySet().retainAll(Set.copyOf(inputs)) ? 1 : 0;
        inputs.forEach(input -> copyProgress.putIfAbsent(input, ""));
    }

    public synchronized long getRowsCopied() {
        return rowsCopied;
    }

    /** The columns that the job last wrote to a table; empty if it has not begun with it. */
    public synchronized List<String> getColumns(String target) {
        return columns.getOrDefault(target, List.of());
    }

    /** Removes the state of all tables except {@code targets}. They count as new if the job names them again. */
    public synchronized void retainTables(Collection<String> targets) {
        columns.keySet().retainAll(Set.copyOf(targets));
    }

    public synchronized void setColumns(String target, List<String> names) {
        columns.put(target, List.copyOf(names));
    }

    /** Whether the job has created a table, and has yet to build its indexes. */
    public synchronized boolean hasDeferredIndexes(String target) {
        return tablesWithDeferredIndexes.contains(target);
    }

    public synchronized void setDeferredIndexes(String target, boolean isDeferred) {
        if (isDeferred) {
            tablesWithDeferredIndexes.add(target);
        } else {
            tablesWithDeferredIndexes.remove(target);
        }
    }

    /** Returns the number of full repairs requested since the last one, for changes that the binlog does not show. */
    public synchronized long getPendingRepairCount() {
        return pendingRepairCount;
    }

    public synchronized void requestFullRepair() {
        pendingRepairCount++;
    }

    public synchronized void clearPendingRepairs(long completedCount) {
        pendingRepairCount -= completedCount;
    }

    public synchronized long getConflictCount() {
        return conflictCount;
    }

    public synchronized void countConflict() {
        conflictCount++;
    }

    public synchronized RunMode getRunMode() {
        return runMode;
    }

    public synchronized void setRunMode(RunMode runMode) {
        this.runMode = runMode;
    }

    /** Why its last run stopped, if that failed. */
    public synchronized @Nullable String getLastError() {
        return lastError;
    }

    public synchronized void setLastError(@Nullable String lastError) {
        this.lastError = lastError;
    }

    synchronized String toJson() {
        return VersionedJson.ofFormat(renames.isEmpty() ? 1 : FORMAT)
                .put("id", id)
                .put("spec", spec.toDocument())
                .put("fence", fencingToken)
                .put("switched", switched)
                .put("turning", cutoverInProgress)
                .put("cutoverCount", cutoverCount == 0 ? null : cutoverCount)
                .put("directionReversed", directionReversed ? true : null)
                .put("targetBlocked", (cutoverInProgress && targetBlocked) ? true : null)
                .putUnlessEmpty("renames", Lists.transform(renames, ExpectedRename::toDocument))
                .put("nextInputs", nextInputs)
                .putEntries("nextColumns", "table", "names", nextColumns)
                .put("back", Lists.transform(reverseTables, TableSpec::toDocument))
                .put("marks", Collections2.transform(offsets.values(), SourceOffset::toDocument))
                .put("nextMarks", Collections2.transform(nextOffsets.values(), SourceOffset::toDocument))
                .putEntries("copied", "input", "upTo", copyProgress)
                .putEntries("columns", "table", "names", columns)
                .put("bare", tablesWithDeferredIndexes)
                .put("firstStored", firstPhysicalName)
                .put("doubts", pendingRepairCount)
                .put("rowsCopied", rowsCopied)
                .put("conflicts", conflictCount)
                .put("problem", lastError)
                .put("keeper", runMode == RunMode.OPERATOR ? null : runMode.name())
                .toJson();
    }

    static SyncState fromJson(String json) {
        return VersionedJson.read("A sync job", json, FORMAT, job -> {
            SyncState state = new SyncState(job.getString("id"), SyncSpec.from(job.getObject("spec")));
            state.fencingToken = job.getLong("fence");
            state.switched = job.getBoolean("switched");
            state.cutoverInProgress = job.getBoolean("turning");
            state.cutoverCount = job.has("cutoverCount") ? job.getLong("cutoverCount") : 0;
            state.directionReversed = job.has("directionReversed");
            state.targetBlocked = job.has("targetBlocked");
            state.renames.addAll(job.getOptionalList("renames", ExpectedRename::fromDocument));
            state.nextInputs.addAll(job.getStringList("nextInputs"));
            state.nextColumns.putAll(job.getEntries("nextColumns", "table", table -> table.getStringList("names")));
            state.reverseTables = job.getList("back", TableSpec::from);
            job.getList("marks", SourceOffset::from).forEach(state::putOffset);
            job.getList("nextMarks", SourceOffset::from)
                    .forEach(offset -> state.nextOffsets.put(offset.server().name(), offset));
            state.copyProgress.putAll(job.getEntries("copied", "input", input -> input.getString("upTo")));
            state.columns.putAll(job.getEntries("columns", "table", table -> table.getStringList("names")));
            state.tablesWithDeferredIndexes.addAll(job.getStringList("bare"));
            state.firstPhysicalName = job.getString("firstStored");
            state.pendingRepairCount = job.getLong("doubts");
            state.rowsCopied = job.getLong("rowsCopied");
            state.conflictCount = job.getLong("conflicts");
            state.lastError = job.getOptionalString("problem");
            state.runMode = job.has("keeper") ? RunMode.valueOf(job.getString("keeper")) : RunMode.OPERATOR;
            return state;
        });
    }
}
