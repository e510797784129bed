package io.ringshift.ring;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Mutable builder of the next version of a {@link Topology}. */
public final class TopologyBuilder {
    String clusterId = "";
    long epoch;
    long layoutEpoch;
    boolean split;

    @Nullable
    String home;

    @Nullable
    RebalanceJob job;

    @Nullable
    SlotFreeze freeze;

    @Nullable
    PendingSchemaChange schemaChange;

    long schemaEpoch;

    @Nullable
    ShadowReadConfig shadow;

    @Nullable
    TableRename pendingRename;

    final List<ReadReplica> replicas = new ArrayList<>();
    final Map<String, StatementRule> rules = new LinkedHashMap<>();
    final Map<String, Shard> shards = new LinkedHashMap<>();
    final Map<String, TableRule> tables = new LinkedHashMap<>();
    /** Maps logical to stored table names: a permutation, without its identity mappings. */
    final Map<String, String> storedNames = new TreeMap<>();

    TopologyBuilder() {}

    TopologyBuilder copyAt(long epoch) {
        TopologyBuilder draft = new TopologyBuilder();
        draft.clusterId = clusterId;
        draft.epoch = epoch;
        draft.layoutEpoch = layoutEpoch;
        draft.split = split;
        draft.home = home;
        draft.job = job;
        draft.freeze = freeze;
        draft.schemaChange = schemaChange;
        draft.schemaEpoch = schemaEpoch;
        draft.shadow = shadow;
        draft.pendingRename = pendingRename;
        draft.replicas.addAll(replicas);
        draft.rules.putAll(rules);
        draft.shards.putAll(shards);
        draft.tables.putAll(tables);
        draft.storedNames.putAll(storedNames);
        return draft;
    }

    /** Adds or replaces a shard. The first one becomes home and owns every slot. */
    public TopologyBuilder put(Shard shard) {
        if (home == null) {
            home = shard.name();
            shards.put(home, shard.withSlots(SlotSet.ALL));
        } else {
            shards.put(shard.name(), shard);
        }
        return this;
    }

    /** Adds or replaces a table. One with a fixed layout is split already. */
    public TopologyBuilder put(TableRule table) {
        split |= table.layout() != null;
        if (tables.put(table.name(), table.withNames(table.name(), getStoredName(table.name()))) == null && split) {
            layoutEpoch = epoch;
        }
        return this;
    }

    /** Adds a replica, or replaces the one with its shard and URL. */
    public TopologyBuilder put(ReadReplica replica) {
        removeReplica(replica.shard(), replica.url());
        replicas.add(replica);
        return this;
    }

    public TopologyBuilder removeReplica(String shard, String url) {
        replicas.removeIf(
                replica -> replica.shard().equals(shard) && replica.url().equals(url));
        return this;
    }

    public TopologyBuilder put(StatementRule rule) {
        rules.put(rule.fingerprint(), rule);
        return this;
    }

    public TopologyBuilder removeRule(String fingerprint) {
        rules.remove(fingerprint);
        return this;
    }

    public TopologyBuilder shadow(@Nullable ShadowReadConfig shadow) {
        this.shadow = shadow;
        return this;
    }

    public TopologyBuilder removeShard(String name) {
        shards.remove(name);
        replicas.removeIf(replica -> replica.shard().equals(name));
        if (shards.isEmpty()) {
            home = null;
        }
        return this;
    }

    /** Removes a table. Swapped names stay swapped until the last table of their cycle is removed. */
    public TopologyBuilder removeTable(String name) {
        tables.remove(name);
        List<String> cycle = new ArrayList<>();
        for (String each = name; !cycle.contains(each); each = getStoredName(each)) {
            cycle.add(each);
        }
        if (cycle.stream().noneMatch(tables::containsKey)) {
            cycle.forEach(storedNames::remove);
        }
        return this;
    }

    /**
     * Swaps the names of the registered tables {@code a} and {@code b}. Each table's rule, ID sequence and physical
     * tables stay with its rows, until a {@link TableRename} renames the physical tables. Publish this only while no
     * client has an open transaction or statement.
     */
    public TopologyBuilder swapNames(String a, String b) {
        TableRule first = getTable(a);
        TableRule second = getTable(b);
        if (a.equals(b)) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The table " + a + " cannot swap names with itself. Specify two different tables.");
        }
        rename(first, b);
        rename(second, a);
        layoutEpoch = epoch;
        schemaEpoch = epoch;
        return this;
    }

    private void rename(TableRule table, String name) {
        tables.put(name, table.withNames(name, table.storedName()));
        storedNames.put(name, table.storedName());
        storedNames.remove(name, name);
    }

    /** Records that any shard may have run {@code rename}. Publish it only together with a freeze of all slots. */
    public TopologyBuilder beginRename(TableRename rename) {
        // Whatever relies on the layout must notice this before any physical name changes.
        layoutEpoch = epoch;
        pendingRename = rename;
        return this;
    }

    /** Records that every shard has run {@code rename}. The tables' ID tags change with their physical names. */
    public TopologyBuilder completeRename(TableRename rename) {
        for (String name : rename.storedNames().keySet()) {
            storedNames.remove(name);
            tables.computeIfPresent(name, (unused, table) -> table.withNames(name, name));
        }
        pendingRename = null;
        layoutEpoch = epoch;
        schemaEpoch = epoch;
        return this;
    }

    /**
     * Lets the driver generate no ID below {@code floor} for a table, not even from a range that it holds. Does
     * nothing if the floor is higher already, or if the driver fills no column of the table.
     */
    public TopologyBuilder raiseFloor(String name, long floor) {
        return put(getTable(name).withFloorAtLeast(floor));
    }

    String getStoredName(String name) {
        return storedNames.getOrDefault(name, name);
    }

    TableRule getTable(String name) {
        return Optional.ofNullable(tables.get(name))
                .orElseThrow(() -> RingshiftException.usage(
                        ErrorCode.TABLE_NOT_FOUND,
                        "The table '" + name + "' is not registered. 'table list' shows the registered tables."));
    }

    public TopologyBuilder home(String name) {
        home = name;
        layoutEpoch = epoch;
        return this;
    }

    public TopologyBuilder job(@Nullable RebalanceJob job) {
        this.job = job;
        return this;
    }

    /** Fences the runner of the current job, if there is one, which makes that runner stop. */
    public TopologyBuilder fenceRunner() {
        return job(job == null ? null : job.withRunner("none-" + epoch, epoch));
    }

    public TopologyBuilder freeze(@Nullable SlotFreeze freeze) {
        if (this.freeze != null && pendingRename != null) {
            // More shards may have been renamed during the freeze that ends here.
            schemaEpoch = epoch;
        }
        this.freeze = freeze;
        return this;
    }

    public TopologyBuilder schemaChange(@Nullable PendingSchemaChange change) {
        schemaEpoch = change == null || schemaChange == null ? epoch : schemaEpoch;
        schemaChange = change;
        return this;
    }

    /** Reassigns the slots of {@code move} to its target. */
    public TopologyBuilder apply(SlotMove move) {
        shards.computeIfPresent(move.from(), (name, s) -> s.withSlots(s.slots().minus(move.slots())));
        shards.computeIfPresent(move.to(), (name, s) -> s.withSlots(s.slots().plus(move.slots())));
        layoutEpoch = epoch;
        split = true;
        return this;
    }

    /** The epoch that the topology will have. */
    public long epoch() {
        return epoch;
    }
}
