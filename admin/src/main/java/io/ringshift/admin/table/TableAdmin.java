package io.ringshift.admin.table;

import io.ringshift.admin.TopologyPublisher;
import io.ringshift.admin.schema.TriggerGuardInstaller;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TriggerGuardValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.MysqlException;
import io.ringshift.outbox.OutboxTables;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.PendingSchemaChange;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Validates, registers and removes tables. Each change returns the resulting topology. */
public record TableAdmin(RingStore store, AdminConnectionPool adminPool) {
    /**
     * The options of {@link #register(Registration, Consumer, Consumer)}.
     *
     * @param keyColumn null for a broadcast table
     * @param layout not null for a table that is already sharded
     */
    public record Registration(
            String name,
            @Nullable String keyColumn,
            boolean guardTriggers,
            List<String> uniquePerShard,
            @Nullable String slotIdColumn,
            @Nullable FixedShardingLayout layout) {}

    /** The result of {@link #remove(String, Consumer)}. {@code rule} is null if the table was not registered. */
    public record TableRemoval(Topology topology, @Nullable TableRule rule) {}

    private TopologyPublisher getPublisher() {
        return new TopologyPublisher(store, adminPool);
    }

    /** Returns the issues with sharding the table {@code name} by {@code keyColumn}, most severe first. Read-only. */
    public List<ValidationIssue> check(String name, String keyColumn) {
        requireUnreservedName(name);
        Topology topology = store.read();
        TableRegistrationRequest request = new TableRegistrationRequest(name, keyColumn, false, List.of());
        return request.validate(adminPool, topology).findings().stream()
                .distinct()
                .sorted(Comparator.comparing(ValidationIssue::severity))
                .toList();
    }

    /**
     * Registers a sharded table. Registering it again with the same key picks up changes to its definition.
     *
     * @param guardTriggers whether to wrap its triggers in the guard
     * @param uniquePerShard the unique keys that may be enforced within each shard only
     */
    public Topology add(String name, String keyColumn, boolean guardTriggers, List<String> uniquePerShard) {
        return register(new TableRegistrationRequest(name, keyColumn, guardTriggers, uniquePerShard));
    }

    /**
     * Registers an already sharded table unchanged. Scans every row, to verify that it is on the shard that
     * {@code layout} assigns.
     */
    public Topology addFixed(String name, String keyColumn, FixedShardingLayout layout) {
        requireUnreservedName(name);
        return ValidationIssue.callRejectingOnError(() -> FixedLayoutRegistration.register(
                store, adminPool, getPublisher().awaitUnfrozen(), name, keyColumn, layout));
    }

    /**
     * Registers a table of any kind.
     *
     * @param confirmation receives a description of the triggers to rewrite, if there are any, and throws to abort
     * @param notices receives the reason if a broadcast table stays read-only
     */
    public Topology register(Registration request, Consumer<String> confirmation, Consumer<String> notices) {
        String name = request.name();
        String keyColumn = request.keyColumn();
        if (keyColumn == null) {
            addBroadcast(name);
            new DerivedTableAdmin(store, adminPool).tryEnableBroadcastWrites(name, notices);
            return store.read();
        }
        if (request.layout() != null) {
            return addFixed(name, keyColumn, request.layout());
        }
        if (request.guardTriggers()) {
            confirmTriggerRewrite(
                    new TableRegistrationRequest(name, keyColumn, true, request.uniquePerShard()), confirmation);
        }
        Topology registered = add(name, keyColumn, request.guardTriggers(), request.uniquePerShard());
        return request.slotIdColumn() == null ? registered : registerSlotEncodedId(name, request.slotIdColumn());
    }

    private void confirmTriggerRewrite(TableRegistrationRequest request, Consumer<String> confirmation) {
        String triggers = ValidationIssue.callRejectingOnError(() -> request.getHostingShards(store.read()).stream()
                .flatMap(shard -> TriggerGuardValidator.check(adminPool
                                .call(shard, session -> ShardSchemaSnapshot.read(session, shard))
                                .getTriggers(request.name()))
                        .stream())
                .map(ValidationIssue::problem)
                .distinct()
                .collect(Collectors.joining("\n")));
        if (!triggers.isEmpty()) {
            confirmation.accept(
                    triggers
                            + "\nThis briefly locks the table, and wraps the body of each such trigger in IF @ringshift_mover IS NULL.");
        }
    }

    /** Requires each new value of {@code column} in the sharded table {@code name} to encode its row's slot. */
    public Topology registerSlotEncodedId(String name, String column) {
        return ValidationIssue.callRejectingOnError(() -> SlotEncodedIdRegistration.register(
                store, adminPool, getPublisher().awaitUnfrozen(), name, column));
    }

    /** Applications can write to it only after {@link DerivedTableAdmin#enableBroadcastWrites}. */
    public Topology addBroadcast(String name) {
        return register(new TableRegistrationRequest(name, null, false, List.of()));
    }

    private Topology register(TableRegistrationRequest request) {
        String name = request.name();
        requireUnreservedName(name);
        return getPublisher().update(current -> {
            if (current.findFixedTable(name).isPresent()) {
                throw RingshiftException.refused(
                        ErrorCode.TABLE_CONFLICT,
                        "The table " + name
                                + " is already registered with a fixed layout, and its rows are not moved.");
            }
            TableRule existing = current.findTable(name).orElse(null);
            if (existing != null && !request.matchesRule(existing)) {
                throw RingshiftException.refused(
                        ErrorCode.TABLE_CONFLICT,
                        "The table " + name + " is already registered, "
                                + (existing.isSharded()
                                        ? "with the key "
                                                + existing.requireShardKey().column()
                                        : "as broadcast")
                                + ". Run 'table remove " + name + "' first.");
            }
            if (existing != null && current.getJob() != null) {
                return current;
            }
            requireNoJob(current, name);
            TableRule rule = request.validate(adminPool, current).getRuleOrThrow(name);
            if (request.guardTriggers()) {
                for (Shard shard : request.getHostingShards(current)) {
                    adminPool.run(
                            shard,
                            session -> TriggerGuardInstaller.installGuards(session, shard.getPhysicalName(name)));
                }
            }
            if (existing == null && current.isSplit()) {
                // This publishes the rule itself. The next iteration finds it already applied.
                new PostSplitTableRegistration(store, adminPool, current, rule).publish();
            }
            return rule.equals(existing) ? current : current.next(draft -> draft.put(rule));
        });
    }

    /** Like {@link #remove(String)}. If rows are dropped or become inaccessible, first calls {@code confirmation}, which throws to abort. */
    public TableRemoval remove(String name, Consumer<String> confirmation) {
        Topology topology = store.read();
        TableRule rule = topology.findRegisteredTable(name).orElse(null);
        if (rule != null && rule.layout() != null) {
            confirmation.accept("The rows of " + name + " stay on several shards, and the driver then "
                    + (rule.isRenamed()
                            ? "can no longer access them by that name."
                            : "reads and writes only the rows on the home shard.")
                    + " Stop using the table first.");
        } else if (rule != null && rule.isDerived()) {
            confirmation.accept("This drops the table " + name + " on every shard. Its source table is unchanged.");
        }
        return new TableRemoval(remove(name), rule);
    }

    /** Makes a table unsharded again, without changing its rows. A mirror table or lookup index is dropped. */
    public Topology remove(String name) {
        Topology topology = getPublisher().awaitUnfrozen();
        TableRule derived = topology.findTable(name)
                .filter(rule -> rule.derivedTableSpec() != null)
                .orElse(null);
        if (derived != null
                && (derived.isDerived() || topology.getHomeShard().slots().equals(SlotSet.ALL))) {
            return new DerivedTableAdmin(store, adminPool).removeDerivedTable(derived);
        }
        if (OutboxTables.isInstalled(topology)
                && topology.findRegisteredTable(name).isEmpty()) {
            new DerivedTableAdmin(store, adminPool).dropOrphanedObjects(name);
        }
        return getPublisher().update(current -> {
            boolean hasFixedLayout = current.findFixedTable(name).isPresent();
            if (!hasFixedLayout && current.findTable(name).isEmpty()) {
                return current;
            }
            requireUnreservedName(name);
            requireNoJob(current, name);
            if (current.getDerivedTables().stream()
                    .anyMatch(rule -> rule.isDerived()
                            && rule.requireDerivedTableSpec().source().equals(name))) {
                throw RingshiftException.refused(
                        ErrorCode.TABLE_IN_USE,
                        "The table " + name
                                + " has a mirror or an index, which 'table list' shows. Remove that first.");
            }
            if (!hasFixedLayout && !current.getHomeShard().slots().equals(SlotSet.ALL) && !isDropped(current, name)) {
                throw RingshiftException.refused(
                        ErrorCode.TABLE_IN_USE,
                        "The table " + name
                                + " is in use on shards other than the home shard. Move all slots to the home shard"
                                + " first: give the other shards weight 0, and rebalance.");
            }
            TableSwapValidator.requireRemovable(adminPool, current, name);
            return current.next(draft -> draft.removeTable(name));
        });
    }

    /** Whether no shard has the registered table {@code name}, and no statement is creating it. */
    private boolean isDropped(Topology topology, String name) {
        return topology.getSchemaChange() == null
                && topology.getRingShards().stream()
                        .allMatch(shard -> adminPool
                                .call(
                                        shard,
                                        session -> DatabaseSchema.read(session).find(shard.getPhysicalName(name)))
                                .isEmpty());
    }

    /**
     * Removes the pending schema change of {@code table} from the topology, regardless of which shards have applied it.
     * Returns false if there is none. {@code confirmation} throws to abort.
     */
    public boolean abandonSchemaChange(String table, Consumer<String> confirmation) {
        PendingSchemaChange change = store.read().getSchemaChange();
        if (change == null || !change.table().equals(table)) {
            return false;
        }
        confirmation.accept(
                "The shards are not modified, so their schemas may differ until you align them directly on the servers. This abandons: "
                        + change.statement());
        store.update(current ->
                current.getSchemaChange() != null && current.getSchemaChange().epoch() == change.epoch()
                        ? current.next(draft -> draft.freeze(null).schemaChange(null))
                        : current);
        return true;
    }

    /** Returns the tables that operators can name. Of ringshift's internal tables, only lookup indexes are included. */
    public static List<TableRule> getVisibleTables(Topology topology) {
        return topology.getAllTables().stream()
                .filter(rule -> !rule.isInternal() || rule.isIndex())
                .toList();
    }

    /** Returns the names of the application's tables on the home shard, registered or not. */
    public List<String> listHomeTables() {
        return adminPool.call(
                store.read().getHomeShard(),
                session -> session.queryList(
                        "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"
                                + " AND table_type = 'BASE TABLE' AND INSTR(table_name, '_ringshift') <> 1",
                        row -> row.getString(1)));
    }

    public List<String> listColumns(String table) {
        Topology topology = store.read();
        return adminPool.call(
                topology.getHomeShard(),
                session -> session.queryList(
                        "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ?",
                        row -> row.getString(1),
                        topology.getStoredName(table) + topology.getHomeShard().suffix()));
    }

    static void requireUnreservedName(String name) {
        if (name.toLowerCase(Locale.ROOT).startsWith(TableRule.INTERNAL_PREFIX)) {
            throw RingshiftException.refused(
                    ErrorCode.INVALID_ARGUMENT,
                    "The name " + name
                            + " has a prefix that is reserved for ringshift's internal tables. Specify an"
                            + " application table.");
        }
    }

    static void requireNoJob(Topology topology, String table) {
        topology.requireConsistentSchema();
        if (topology.getJob() != null) {
            throw RingshiftException.refused(
                    ErrorCode.JOB_IN_PROGRESS,
                    "The table " + table + " cannot be registered or removed during a rebalance."
                            + " End the rebalance first, with 'rebalance cleanup' or 'rebalance abort'.");
        }
    }

    /** Returns the prefix of an error that rejects the registration of {@code table}. */
    static String formatRejection(String table) {
        return "The table " + table + " cannot be registered";
    }

    static void rejectIfAny(ErrorCode code, String table, List<ValidationIssue> findings) {
        ValidationIssue.throwIfAny(code, formatRejection(table) + ".", findings);
    }

    /** Runs {@code registration}, and runs {@code undo} if that is rejected or a server fails. */
    static Topology callOrUndo(Supplier<Topology> registration, Runnable undo) {
        try {
            return ValidationIssue.callRejectingOnError(registration);
        } catch (RingshiftException e) {
            if (e.kind() == RingshiftException.Kind.REFUSED) {
                try {
                    undo.run();
                } catch (MysqlException | RingshiftException undoFailure) {
                    e.addSuppressed(undoFailure);
                }
            }
            throw e;
        }
    }
}
