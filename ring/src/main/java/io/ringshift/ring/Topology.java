package io.ringshift.ring;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One immutable version of a cluster's layout: its shards, their slots, its tables, and the rebalance in progress. */
public final class Topology {
    public static final int MAX_SHARDS = 2048;

    private final TopologyBuilder state;
    private final List<Shard> shards;
    private final List<TableRule> tables;
    private final List<TableRule> derivedTables;
    private final Map<String, String> storedNames;
    private final List<ReadReplica> replicas;
    private final Map<String, List<ReadReplica>> replicasByShard;
    private final Shard[] owners = new Shard[SlotHash.COUNT];

    Topology(TopologyBuilder state) {
        this.state = state;
        this.storedNames = Map.copyOf(state.storedNames);
        if (!storedNames.keySet().equals(Set.copyOf(storedNames.values()))) {
            throw new IllegalArgumentException("every swapped name must be the stored name of exactly one other");
        }
        state.shards.replaceAll((name, shard) -> shard.withStoredNames(storedNames, state.pendingRename));
        this.shards = List.copyOf(state.shards.values());
        this.tables = state.tables.values().stream()
                .filter(table -> table.layout() == null)
                .toList();
        this.derivedTables = tables.stream()
                .filter(table -> table.derivedTableSpec() != null)
                .toList();
        this.replicas = List.copyOf(state.replicas);
        this.replicasByShard = replicas.stream().collect(Collectors.groupingBy(ReadReplica::shard));
        if (shards.size() > MAX_SHARDS) {
            throw RingshiftException.refused(
                    ErrorCode.LIMIT_EXCEEDED, "A cluster can have at most " + MAX_SHARDS + " shards.");
        }
        int ownedSlotCount = 0;
        for (Shard shard : shards) {
            shard.slots().stream().forEach(slot -> owners[slot] = shard);
            ownedSlotCount += shard.slots().size();
        }
        if (!shards.isEmpty()
                && (ownedSlotCount != SlotHash.COUNT
                        || Arrays.asList(owners).contains(null)
                        || !state.shards.containsKey(state.home))) {
            throw new IllegalArgumentException(
                    "every slot needs exactly one owner, and one shard must be the home shard");
        }
    }

    /** The first topology of a new cluster, with no shard. */
    public static Topology initial() {
        TopologyBuilder draft = new TopologyBuilder();
        draft.clusterId = UUID.randomUUID().toString();
        draft.epoch = 1;
        return new Topology(draft);
    }

    /** This topology with a change, at the next epoch. */
    public Topology next(Consumer<TopologyBuilder> change) {
        return withEpoch(state.epoch + 1, change);
    }

    /** This topology with a change, at a later epoch than any that may have been lost. */
    public Topology withEpoch(long epoch, Consumer<TopologyBuilder> change) {
        TopologyBuilder draft = state.copyAt(epoch);
        draft.shadow = getShadowReadConfig();
        change.accept(draft);
        return new Topology(draft);
    }

    /** Distinguishes this cluster from another of the same name. */
    public String getClusterId() {
        return state.clusterId;
    }

    public long getEpoch() {
        return state.epoch;
    }

    /**
     * Returns the epoch at which row placement last changed: slots changed owner, the home shard changed, a table was
     * distributed to the shards, or table names were swapped.
     */
    public long getLayoutEpoch() {
        return state.layoutEpoch;
    }

    /**
     * Whether a slot has ever left the home shard, or a fixed layout been registered. Until then the driver passes every statement
     * through and the server fills {@code AUTO_INCREMENT} columns.
     */
    public boolean isSplit() {
        return state.split;
    }

    public List<Shard> getShards() {
        return shards;
    }

    public Optional<Shard> findShard(String name) {
        return Optional.ofNullable(state.shards.get(name));
    }

    public Shard getShard(String name) {
        Shard shard = state.shards.get(name);
        if (shard == null) {
            throw RingshiftException.usage(
                    ErrorCode.SHARD_NOT_FOUND, "There is no shard '" + name + "'. 'shard list' shows the shards.");
        }
        return shard;
    }

    /** The shard that stores unsharded tables and the originals of broadcast tables. */
    public Shard getHomeShard() {
        if (state.home == null) {
            throw createNoShardError();
        }
        return getShard(state.home);
    }

    public Shard getOwner(int slot) {
        if (shards.isEmpty()) {
            throw createNoShardError();
        }
        return owners[slot];
    }

    /** The shards that own at least one slot. */
    public List<Shard> getOwners() {
        return shards.stream().filter(shard -> !shard.slots().isEmpty()).toList();
    }

    /** The shards that applications use: home first, then the others that own slots or are in a fixed layout. */
    public List<Shard> getServingShards() {
        return prependHomeShard(Stream.concat(
                getOwners().stream(), getFixedTables().stream().flatMap(table -> getShardsForTable(table).stream())));
    }

    /** The shards on which applications use a table, home first. */
    public List<Shard> getShardsForTable(TableRule table) {
        FixedShardingLayout layout = table.layout();
        return layout == null
                ? getRingShards()
                : prependHomeShard(layout.shards().stream().map(this::getShard));
    }

    /** The shards that have the tables of the ring, home first. */
    public List<Shard> getRingShards() {
        return prependHomeShard(getOwners().stream());
    }

    private List<Shard> prependHomeShard(Stream<Shard> others) {
        return shards.isEmpty()
                ? List.of()
                : Stream.concat(Stream.of(getHomeShard()), others).distinct().toList();
    }

    public List<ReadReplica> getReplicas() {
        return replicas;
    }

    public List<ReadReplica> getReplicasOf(String shard) {
        return replicasByShard.getOrDefault(shard, List.of());
    }

    private static RingshiftException createNoShardError() {
        return RingshiftException.refused(
                ErrorCode.SHARD_NOT_FOUND,
                "The cluster has no shard yet. Adopt your database with"
                        + " 'shard add NAME --url mysql://USER@HOST:PORT/DATABASE'.");
    }

    /** Returns the registered tables that have no fixed layout. */
    public List<TableRule> getRingTables() {
        return tables;
    }

    /** Returns the tables that the outbox writes. */
    public List<TableRule> getDerivedTables() {
        return derivedTables;
    }

    public Optional<TableRule> findTable(String name) {
        return findRegisteredTable(name).filter(table -> table.layout() == null);
    }

    /** The tables with a fixed layout, which jobs leave alone. */
    public List<TableRule> getFixedTables() {
        return state.tables.values().stream()
                .filter(table -> table.layout() != null)
                .toList();
    }

    public Optional<TableRule> findFixedTable(String name) {
        return findRegisteredTable(name).filter(table -> table.layout() != null);
    }

    /** The table of that name, on the ring or with a fixed layout. */
    public Optional<TableRule> findRegisteredTable(String name) {
        return Optional.ofNullable(state.tables.get(name));
    }

    public List<TableRule> getAllTables() {
        return List.copyOf(state.tables.values());
    }

    public TableRule getTable(String name) {
        return state.getTable(name);
    }

    /** The name on the shards, before any suffix, of the table that applications call {@code name}. */
    public String getStoredName(String name) {
        return state.getStoredName(name);
    }

    /** {@link #getStoredName} for each name that {@link TopologyBuilder#swapNames} has changed. Some may no longer be registered. */
    public Map<String, String> getStoredNames() {
        return storedNames;
    }

    /** The rename that any subset of the shards may have run, if there is one. */
    public @Nullable TableRename getPendingRename() {
        return state.pendingRename;
    }

    /** Returns the statement rules, by fingerprint. */
    public Map<String, StatementRule> getRules() {
        return Collections.unmodifiableMap(state.rules);
    }

    /** Returns the shadow read configuration of the job's current runner, if it has set one. */
    public @Nullable ShadowReadConfig getShadowReadConfig() {
        return state.shadow != null && state.job != null && state.shadow.fencingToken() == state.job.fencingToken()
                ? state.shadow
                : null;
    }

    public @Nullable RebalanceJob getJob() {
        return state.job;
    }

    public @Nullable SlotFreeze getFreeze() {
        return state.freeze;
    }

    public @Nullable PendingSchemaChange getSchemaChange() {
        return state.schemaChange;
    }

    /** The epoch at which a schema change last began or ended, or names were swapped. */
    public long getSchemaEpoch() {
        return state.schemaEpoch;
    }

    /** Throws if a pending schema change or rename means that the shards' tables may differ. */
    public void requireConsistentSchema() {
        if (state.schemaChange != null) {
            throw RingshiftException.refused(ErrorCode.SCHEMA_CHANGE_PENDING, state.schemaChange.getRemedy());
        }
        if (state.pendingRename != null) {
            throw TableRename.createIncompleteError(
                    state.pendingRename.storedNames().keySet().iterator().next());
        }
    }

    public SlotSet getFrozenSlots() {
        return state.freeze == null ? SlotSet.NONE : state.freeze.slots();
    }

    /** The parts of the job's moves that their sources still own. */
    public List<SlotMove> getUnswitchedMoves() {
        return filterMovesByOwner(false);
    }

    /** The parts of the job's moves that their targets own. */
    public List<SlotMove> getSwitchedMoves() {
        return filterMovesByOwner(true);
    }

    private List<SlotMove> filterMovesByOwner(boolean byTarget) {
        List<SlotMove> moves = state.job == null ? List.of() : state.job.moves();
        return moves.stream()
                .map(move -> move.limitedTo(
                        getShard(byTarget ? move.to() : move.from()).slots()))
                .filter(part -> !part.slots().isEmpty())
                .toList();
    }

    /** The stored form, which ZooKeeper and every shard keep. */
    public String toJson() {
        return toDocument().toJson();
    }

    public VersionedJson toDocument() {
        return TopologySerializer.write(state);
    }

    public static Topology fromJson(String json) {
        return VersionedJson.read("The topology", json, TopologySerializer.VERSION, TopologySerializer::read);
    }
}
