package io.ringshift.admin.table;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.cluster.validation.ShardKeyValidator;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TableValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.util.List;

/** Registers an already sharded table in place. No row or definition changes. */
record FixedLayoutRegistration(Topology topology, TableRule rule, FixedShardingLayout layout)
        implements QuiescedTopologyChange.Change {

    static Topology register(
            RingStore store,
            AdminConnectionPool adminPool,
            Topology topology,
            String name,
            String keyColumn,
            FixedShardingLayout layout) {
        Shard home = topology.getHomeShard();
        List<Shard> shards = layout.shards().stream().map(topology::getShard).toList();
        if (!shards.contains(home)) {
            throw RingshiftException.refused(
                    ErrorCode.INVALID_ARGUMENT,
                    "The layout of " + name + " must include the home shard " + home.name()
                            + ", where the driver reads its definition. Add one of the layout's shards as the"
                            + " cluster's first shard.");
        }
        TableRule rule = adminPool
                .call(home, session -> buildRule(session, home, name, keyColumn, layout))
                .withNames(name, topology.getStoredName(name));
        FixedLayoutRegistration table = new FixedLayoutRegistration(topology, rule, layout);
        if (table.isAppliedIn(topology)) {
            return new TopologyPublisher(store, adminPool).propagateAndAwait(topology);
        }
        table.requireApplicable(topology);
        TableSchemaCopier ddl = adminPool.call(home, session -> TableSchemaCopier.read(session, home, rule));
        adminPool.runInParallel(shards, (session, shard) -> table.validateShard(session, shard, ddl));
        adminPool.runSequentially(
                shards, (session, shard) -> ShardTopologyTable.install(session, shard.name(), topology));
        return new QuiescedTopologyChange(store, adminPool).publish(topology, TableAdmin.formatRejection(name), table);
    }

    private static TableRule buildRule(
            AdminConnection session, Shard home, String name, String keyColumn, FixedShardingLayout layout) {
        ShardSchemaSnapshot catalog = ShardSchemaSnapshot.read(session, home);
        TableAdmin.rejectIfAny(
                ErrorCode.UNSUPPORTED_SCHEMA, name, new TableValidator(session, catalog).checkBasics(name, keyColumn));
        ShardKey key = ShardKeyValidator.toShardKey(catalog.getTable(name).getColumn(keyColumn));
        if (key.type() != KeyType.INTEGER) {
            throw RingshiftException.refused(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    "A layout by modulo or range needs an integer key, and " + name + "." + key.column()
                            + " is not an integer.");
        }
        return new TableRule(name, key, null, List.of()).withLayout(layout);
    }

    private void validateShard(AdminConnection session, Shard shard, TableSchemaCopier ddl) {
        String physical = shard.getPhysicalName(rule.name());
        TableAdmin.rejectIfAny(
                ErrorCode.SHARD_CONFLICT,
                rule.name(),
                ShardIdentityValidator.findForeignClaims(session, topology, shard));
        if (!ddl.tableExists(session, shard)) {
            throw RingshiftException.refused(
                    ErrorCode.TABLE_NOT_FOUND,
                    session.getServerLabel() + " has no table " + physical + ". Check the shard's URL and suffix.");
        }
        ddl.findStrictMismatch(session, shard).ifPresent(difference -> {
            throw RingshiftException.refused(
                    ErrorCode.SCHEMA_MISMATCH, difference + " Make the definitions identical.");
        });
        List<ValidationIssue> findings = new TableValidator(session, ShardSchemaSnapshot.read(session, shard))
                .checkTriggers(topology.next(this::apply), rule);
        TableAdmin.rejectIfAny(ErrorCode.UNSUPPORTED_SCHEMA, rule.name(), ValidationIssue.withShard(findings, shard));
        String key = SqlQuoting.quote(rule.requireShardKey().column());
        session.queryString("SELECT IFNULL(" + key + ", 'NULL') FROM " + SqlQuoting.quote(physical) + " WHERE ("
                        + layout.buildOwnershipSql(shard.name(), key) + ") IS NOT TRUE LIMIT 1")
                .ifPresent(value -> {
                    throw RingshiftException.refused(
                            ErrorCode.INVALID_ARGUMENT,
                            session.getServerLabel() + " has a row of " + physical + " with "
                                    + rule.requireShardKey().column() + " = " + value
                                    + ", which this layout assigns to a different shard or to none. Check the key and the"
                                    + " order of the shards, or move the row.");
                });
    }

    @Override
    public boolean isAppliedIn(Topology current) {
        return current.getFixedTables().contains(rule);
    }

    @Override
    public void requireApplicable(Topology current) {
        TableAdmin.requireNoJob(current, rule.name());
        layout.shards().forEach(current::getShard);
        boolean isReregistration = current.findFixedTable(rule.name())
                .filter(existing -> layout.equals(existing.layout())
                        && existing.requireShardKey()
                                .column()
                                .equals(rule.requireShardKey().column()))
                .isPresent();
        if (!isReregistration && current.findRegisteredTable(rule.name()).isPresent()) {
            throw RingshiftException.refused(
                    ErrorCode.TABLE_CONFLICT,
                    "The table " + rule.name() + " is already registered with different settings. Run 'table remove "
                            + rule.name() + "' first.");
        }
        if (!current.isSplit() && !current.getRingTables().stream().allMatch(TableRule::isInternal)) {
            throw RingshiftException.refused(
                    ErrorCode.TABLE_CONFLICT,
                    "Registering a fixed layout ends the driver's pass-through mode, which tables on the"
                            + " ring can leave only at their first cutover. Rebalance first, or run 'table remove'"
                            + " on them.");
        }
    }

    @Override
    public void apply(TopologyBuilder draft) {
        draft.put(rule);
    }
}
