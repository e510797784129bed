package io.ringshift.admin.table;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.outbox.ChangeCaptureTriggers;
import io.ringshift.outbox.DerivedTableMaintenance;
import io.ringshift.outbox.OutboxTables;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.Supplier;

/**
 * Creates and drops the outbox tables and derived tables. Each step is idempotent, so it can be repeated after a crash.
 */
public record DerivedTableAdmin(RingStore store, AdminConnectionPool adminPool) {
    /** Leaves room for a shard's suffix. */
    private static final int MAX_NAME_LENGTH = 48;

    private static final String MANAGED_TABLE_COMMENT = "Kept by ringshift";

    private TopologyPublisher getPublisher() {
        return new TopologyPublisher(store, adminPool);
    }

    public static String getDefaultMirrorName(String table, String column) {
        return table + "_by_" + column;
    }

    /** The table that holds an index. */
    public static String getIndexTableName(String table, String column) {
        return OutboxTables.INDEX_TABLE_PREFIX
                + ChangeCaptureTriggers.hashName(table + "\0" + column.toLowerCase(Locale.ROOT));
    }

    /** Creates the outbox's tables, and any trigger that is missing. */
    public Topology installOutbox() {
        Topology topology = ValidationIssue.callRejectingOnError(() -> OutboxInstaller.install(store, adminPool));
        callWithLock(() -> {
            reconcileTriggers(store.read());
            return topology;
        });
        return getPublisher().propagateAndAwait(topology);
    }

    /** Runs {@link #installOutbox}, and {@link #tryEnableBroadcastWrites} for every broadcast table. */
    public Topology initOutbox(Consumer<String> notices) {
        installOutbox().getRingTables().stream()
                .filter(table -> !table.isSharded())
                .forEach(table -> tryEnableBroadcastWrites(table.name(), notices));
        return store.read();
    }

    /** A read-only broadcast table is still usable, so a rejection is only sent to {@code notices}. */
    void tryEnableBroadcastWrites(String name, Consumer<String> notices) {
        try {
            enableBroadcastWrites(name);
        } catch (RingshiftException e) {
            if (e.kind() != RingshiftException.Kind.REFUSED) {
                throw e;
            }
            notices.accept("The driver will reject writes to " + name + " after the first cutover. " + e.getMessage()
                    + " Then run 'outbox init'.");
        }
    }

    /**
     * Registers and backfills a mirror table or lookup index, or resumes that.
     *
     * @param maintenance called once, and only if the table needs a backfill
     * @param progress receives the row count of each batch
     */
    public Topology createDerivedTable(
            String sourceName,
            String name,
            String column,
            DerivedTableSpec.Kind kind,
            Supplier<DerivedTableMaintenance> maintenance,
            LongConsumer progress) {
        Topology registered = addDerivedTable(sourceName, name, column, kind);
        if (registered.getTable(name).requireDerivedTableSpec().backfilled()) {
            return registered;
        }
        maintenance.get().backfill(name, progress);
        return markBackfilled(name);
    }

    /** Lets applications write to a broadcast table. */
    public Topology enableBroadcastWrites(String name) {
        Topology topology = getPublisher().awaitUnfrozen();
        TableRule table = topology.getTable(name);
        if (table.derivedTableSpec() != null) {
            return getPublisher().propagateAndAwait(topology);
        }
        TableAdmin.requireNoJob(topology, name);
        ShardSchemaSnapshot catalog = adminPool.call(
                topology.getHomeShard(), session -> ShardSchemaSnapshot.read(session, topology.getHomeShard()));
        ValidationIssue.throwIfAny(
                ErrorCode.UNSUPPORTED_SCHEMA,
                "The broadcast table " + name + " cannot be made writable.",
                DerivedTableSchema.checkChangeCapture(catalog, table));
        List<String> key = new RowKeySqlBuilder(catalog.getTable(name))
                .getColumns().stream().map(Column::name).toList();
        return publish(
                table.withDerivedTableSpec(new DerivedTableSpec(DerivedTableSpec.Kind.BROADCAST, name, key, true)),
                (session, shard) -> {});
    }

    /**
     * Registers a mirror table or lookup index, which receives all later changes. The caller backfills it, and then
     * calls {@link #markBackfilled}.
     */
    public Topology addDerivedTable(String sourceName, String name, String column, DerivedTableSpec.Kind kind) {
        Topology topology = getPublisher().awaitUnfrozen();
        TableRule source = topology.getTable(sourceName);
        TableRule existing = topology.findRegisteredTable(name).orElse(null);
        if (existing != null) {
            DerivedTableSpec spec = existing.derivedTableSpec();
            if (spec == null
                    || spec.kind() != kind
                    || !spec.source().equals(sourceName)
                    || !existing.requireShardKey().column().equalsIgnoreCase(column)) {
                throw RingshiftException.refused(
                        ErrorCode.TABLE_CONFLICT,
                        "The table " + name
                                + " is already registered with a different definition. Choose another name.");
            }
            if (kind != DerivedTableSpec.Kind.INDEX
                    || existing.requireShardKey().type() != KeyType.FOLDED_TEXT) {
                // A killed run may not have waited for the clients' acknowledgements, which the backfill requires.
                return getPublisher().propagateAndAwait(topology);
            }
            // An index of release 0.1.0 takes only ASCII. Lookups query all shards while it is rebuilt.
            topology = removeDerivedTable(existing);
        }
        if (!source.isSharded() || source.layout() != null || source.isInternal() || source.isDerived()) {
            throw RingshiftException.refused(
                    ErrorCode.INVALID_ARGUMENT,
                    "Only an application table that is sharded on the ring can have a mirror or an"
                            + " index, and "
                            + sourceName + " is not one.");
        }
        if (kind == DerivedTableSpec.Kind.MIRROR) {
            TableAdmin.requireUnreservedName(name);
        }
        if (name.length() > MAX_NAME_LENGTH) {
            throw RingshiftException.usage(
                    ErrorCode.LIMIT_EXCEEDED,
                    "Mirror name " + name + " exceeds the maximum of " + MAX_NAME_LENGTH
                            + " characters. Pass a shorter name with --as.");
        }
        TableAdmin.requireNoJob(topology, name);
        List<Shard> hostingShards = topology.getRingShards();
        List<DerivedTableSchema> schemas =
                ValidationIssue.callRejectingOnError(() -> adminPool.callInParallel(hostingShards, (session, shard) -> {
                    checkManagedTableExists(session, shard.getPhysicalName(name));
                    return DerivedTableSchema.of(
                            session, ShardSchemaSnapshot.read(session, shard), source, name, column, kind);
                }));
        DerivedTableSchema derivedSchema = schemas.get(0);
        return publish(derivedSchema.rule(), (session, shard) -> {
            dropManagedTable(session, shard, name);
            session.update("CREATE /* ringshift */ TABLE " + SqlQuoting.quote(shard.getPhysicalName(name))
                    + " (" + derivedSchema.columnsSql() + ") ENGINE = InnoDB COMMENT = '"
                    + MANAGED_TABLE_COMMENT + "'");
        });
    }

    /**
     * Whether {@code table} exists from an earlier attempt. Throws if a table that ringshift did not create has that
     * name.
     */
    private static boolean checkManagedTableExists(AdminConnection session, String table) {
        Optional<String> comment = readTableComment(session, table);
        if (comment.isPresent() && !comment.get().equals(MANAGED_TABLE_COMMENT)) {
            throw RingshiftException.refused(
                    ErrorCode.TABLE_CONFLICT,
                    session.getServerLabel() + " already has a table " + table
                            + ". Pass another name for the mirror with --as.");
        }
        return comment.isPresent();
    }

    private static Optional<String> readTableComment(AdminConnection session, String table) {
        return session.queryString(
                "SELECT table_comment FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
                table);
    }

    private static void dropManagedTable(AdminConnection session, Shard shard, String name) {
        if (checkManagedTableExists(session, shard.getPhysicalName(name))) {
            session.update("DROP /* ringshift */ TABLE " + SqlQuoting.quote(shard.getPhysicalName(name)));
        }
    }

    /**
     * Creates the triggers first, and returns only after every client has acknowledged the table, so that a backfill
     * misses no change.
     */
    private Topology publish(TableRule rule, BiConsumer<AdminConnection, Shard> createTable) {
        TableChange change = new TableChange(
                current -> current.findTable(rule.name())
                        .map(TableRule::derivedTableSpec)
                        .isPresent(),
                current -> {
                    TableAdmin.requireNoJob(current, rule.name());
                    current.getTable(rule.requireDerivedTableSpec().source());
                },
                draft -> draft.put(rule));
        return callWithLock(() -> {
            Topology topology = ValidationIssue.callRejectingOnError(() -> OutboxInstaller.install(store, adminPool));
            if (change.isAppliedIn(topology)) {
                return topology;
            }
            return TableAdmin.callOrUndo(
                    () -> {
                        // An interrupted attempt may have left triggers and messages for another table of this name.
                        reconcileTriggers(topology);
                        deleteMessages(topology, rule);
                        adminPool.runSequentially(topology.getRingShards(), createTable);
                        reconcileTriggers(topology.next(change::apply));
                        return new QuiescedTopologyChange(store, adminPool)
                                .publish(topology, TableAdmin.formatRejection(rule.name()), change);
                    },
                    () -> dropTableAndTriggers(store.read(), rule));
        });
    }

    private void deleteMessages(Topology topology, TableRule rule) {
        adminPool.runSequentially(
                topology.getRingShards(),
                (session, shard) -> session.update(
                        "DELETE FROM " + SqlQuoting.quote(shard.getPhysicalName(OutboxTables.MESSAGES))
                                + " WHERE destination = ?",
                        OutboxTables.getDestination(rule.name())));
    }

    /** Lets applications read a mirror, and the driver use an index. */
    public Topology markBackfilled(String name) {
        Topology topology = store.read();
        TableRule derivedTable = topology.getTable(name);
        // A row may have been inserted between the initial validation and the creation of the triggers.
        adminPool.runInParallel(
                topology.getRingShards(), (session, shard) -> requireValidKeyValues(session, shard, derivedTable));
        return getPublisher().update(current -> {
            TableRule rule = current.getTable(name);
            return rule.requireDerivedTableSpec().backfilled()
                    ? current
                    : current.next(draft -> draft.put(rule.withDerivedTableSpec(
                            rule.requireDerivedTableSpec().asBackfilled())));
        });
    }

    private static void requireValidKeyValues(AdminConnection session, Shard shard, TableRule derivedTable) {
        TableDefinition source = DatabaseSchema.readTable(
                session,
                shard.getPhysicalName(derivedTable.requireDerivedTableSpec().source()));
        Optional<ValidationIssue> invalidKeyIssue =
                DerivedTableSchema.checkKeyValues(session, source, derivedTable.requireShardKey());
        ValidationIssue.throwIfAny(
                ErrorCode.UNSUPPORTED_SCHEMA,
                "The backfill of table " + derivedTable.name() + " cannot be completed.",
                invalidKeyIssue.stream().toList());
    }

    /**
     * Removes a derived table from the topology. A mirror table or lookup index is dropped; a broadcast table is kept.
     */
    Topology removeDerivedTable(TableRule rule) {
        TableChange change = new TableChange(
                current -> current.findTable(rule.name()).isEmpty(),
                current -> TableAdmin.requireNoJob(current, rule.name()),
                draft -> draft.removeTable(rule.name()));
        return callWithLock(() -> {
            Topology after = new QuiescedTopologyChange(store, adminPool)
                    .publish(getPublisher().awaitUnfrozen(), "The table " + rule.name() + " cannot be removed", change);
            dropTableAndTriggers(after, rule);
            return after;
        });
    }

    /**
     * Cleans up after an interrupted removal or registration of the table {@code name}, if it is not in the topology.
     */
    void dropOrphanedObjects(String name) {
        callWithLock(() -> {
            Topology topology = store.read();
            if (topology.getJob() == null && topology.findTable(name).isEmpty()) {
                reconcileTriggers(topology);
                adminPool.runSequentially(topology.getRingShards(), (session, shard) -> {
                    if (readTableComment(session, shard.getPhysicalName(name))
                            .filter(MANAGED_TABLE_COMMENT::equals)
                            .isPresent()) {
                        dropManagedTable(session, shard, name);
                    }
                });
            }
            return topology;
        });
    }

    private void dropTableAndTriggers(Topology topology, TableRule removedRule) {
        reconcileTriggers(topology);
        if (removedRule.isDerived() && topology.findTable(removedRule.name()).isEmpty()) {
            adminPool.runSequentially(
                    topology.getRingShards(), (session, shard) -> dropManagedTable(session, shard, removedRule.name()));
        }
    }

    private void reconcileTriggers(Topology topology) {
        adminPool.runSequentially(
                topology.getRingShards(),
                (session, shard) -> ChangeCaptureTriggers.reconcile(session, shard, topology));
    }

    /**
     * Runs {@code action} under a named lock: concurrent operators would drop each other's unpublished triggers as
     * obsolete.
     */
    private Topology callWithLock(Supplier<Topology> action) {
        Topology topology = store.read();
        try (AdminConnection lock =
                ValidationIssue.callRejectingOnError(() -> adminPool.openServer(topology.getHomeShard()))) {
            if (lock.queryLong("SELECT GET_LOCK(?, 5)", "ringshift-feeds-" + topology.getClusterId()) != 1) {
                throw RingshiftException.refused(
                        ErrorCode.CONCURRENT_CHANGE,
                        "Another process is registering or removing a mirror, an index or a broadcast table."
                                + " Wait for it, or stop it.");
            }
            return action.get();
        }
    }
}
