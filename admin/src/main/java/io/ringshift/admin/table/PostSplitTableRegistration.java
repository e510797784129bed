package io.ringshift.admin.table;

import io.ringshift.admin.QuiescedTopologyChange;
import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Registers a table after the first cutover. It has no rows to move, so it is created on every shard and published
 * immediately.
 */
final class PostSplitTableRegistration implements QuiescedTopologyChange.Change {
    private final RingStore store;
    private final AdminConnectionPool adminPool;
    private final Topology topology;
    private final TableRule rule;
    private final List<Shard> shardsWithNewTable = new ArrayList<>();

    PostSplitTableRegistration(RingStore store, AdminConnectionPool adminPool, Topology topology, TableRule rule) {
        this.store = store;
        this.adminPool = adminPool;
        this.topology = topology;
        this.rule = rule;
    }

    static Optional<ValidationIssue> checkEmpty(AdminConnection session, Shard shard, String name) {
        return session.queryString("SELECT 1 FROM " + SqlQuoting.quote(shard.getPhysicalName(name)) + " LIMIT 1")
                .map(row -> ValidationIssue.blocksAdd(
                        "The table " + shard.getPhysicalName(name) + " has rows on shard " + shard.name()
                                + ", and after the first cutover only an empty table can be registered.",
                        "Register an empty table, and insert the rows through the driver."));
    }

    void publish() {
        Shard home = topology.getHomeShard();
        List<Shard> others = topology.getOwners().stream()
                .filter(shard -> !shard.equals(home))
                .toList();
        TableAdmin.callOrUndo(
                () -> {
                    TableSchemaCopier ddl =
                            adminPool.call(home, session -> TableSchemaCopier.read(session, home, rule));
                    adminPool.runSequentially(others, (session, shard) -> requireUsable(ddl, session, shard));
                    adminPool.runSequentially(others, (session, shard) -> createTable(ddl, session, shard));
                    return new QuiescedTopologyChange(store, adminPool)
                            .publish(topology, TableAdmin.formatRejection(rule.name()), this);
                },
                this::dropCreatedTables);
    }

    private void requireUsable(TableSchemaCopier ddl, AdminConnection session, Shard shard) {
        if (ddl.tableExists(session, shard)) {
            ddl.requireMatch(session, shard);
            throwIfPresent(checkEmpty(session, shard, rule.name()));
        }
    }

    private void createTable(TableSchemaCopier ddl, AdminConnection session, Shard shard) {
        if (!ddl.tableExists(session, shard)) {
            shardsWithNewTable.add(shard);
        }
        ddl.createForLoading(session, shard);
        ddl.addDeferredObjects(session, shard);
    }

    @Override
    public boolean isAppliedIn(Topology current) {
        return current.findTable(rule.name()).isPresent();
    }

    @Override
    public void requireApplicable(Topology current) {
        TableAdmin.requireNoJob(current, rule.name());
    }

    @Override
    public void runWhileQuiesced() {
        Shard home = topology.getHomeShard();
        throwIfPresent(adminPool.call(home, session -> checkEmpty(session, home, rule.name())));
    }

    @Override
    public void apply(TopologyBuilder draft) {
        draft.put(rule);
    }

    private void throwIfPresent(Optional<ValidationIssue> finding) {
        TableAdmin.rejectIfAny(
                ErrorCode.TARGET_NOT_EMPTY, rule.name(), finding.stream().toList());
    }

    private void dropCreatedTables() {
        // Another operator may have registered the same table meanwhile.
        if (store.read().findTable(rule.name()).isEmpty()) {
            adminPool.runSequentially(
                    shardsWithNewTable,
                    (session, shard) -> session.update("DROP /* ringshift */ TABLE IF EXISTS "
                            + SqlQuoting.quote(shard.getPhysicalName(rule.name()))));
        }
    }
}
