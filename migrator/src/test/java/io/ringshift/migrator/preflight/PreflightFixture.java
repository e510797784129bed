package io.ringshift.migrator.preflight;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotBalancedPlanner;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.assertj.core.api.AbstractStringAssert;

/** A new cluster with a home database, and helpers to register shards and tables. No rows are ever moved in it. */
public final class PreflightFixture implements AutoCloseable {
    public final String name = SharedServers.uniqueName("rig");
    public final MysqlServer server = SharedServers.mysql(0);
    public final RingStore store = RingStore.connect(SharedServers.zooKeeper().connectString(), name);
    public final AdminConnectionPool fleet = new AdminConnectionPool(
            new CredentialsProvider(Map.of(CredentialsProvider.DEFAULT_VARIABLE, server.password())));
    public final ShardAdmin shards = new ShardAdmin(store, fleet);
    public final TableAdmin tables = new TableAdmin(store, fleet);

    public PreflightFixture(String... schema) {
        store.init();
        server.execute("", "CREATE DATABASE " + name + " CHARACTER SET utf8mb4");
        server.execute(name, schema);
        shards.add(Shard.of("s0", server.url(name), 1));
    }

    /** Adds a shard on the same server, whose database does not exist yet. */
    public void addShard(String shard) {
        shards.add(Shard.of(shard, server.url(name + "_" + shard), 1));
    }

    public void shardBy(String key, String... names) {
        Stream.of(names).forEach(table -> tables.add(table, key, true, List.of()));
    }

    /** Runs statements in a shard's database, which is created if need be. */
    public void executeSql(String shard, String... statements) {
        Topology topology = store.read();
        TableSchemaCopier.createDatabase(fleet, topology.getHomeShard(), topology.getShard(shard));
        fleet.run(topology.getShard(shard), session -> Stream.of(statements).forEach(session::update));
    }

    /** Gives a shard every declared table, with no rows. */
    public void copyTablesTo(String shard) {
        Topology topology = store.read();
        Shard target = topology.getShard(shard);
        executeSql(shard);
        for (TableRule rule : topology.getRingTables()) {
            TableSchemaCopier ddl = fleet.call(
                    topology.getHomeShard(), session -> TableSchemaCopier.read(session, topology.getHomeShard(), rule));
            fleet.run(target, session -> {
                ddl.createForLoading(session, target);
                ddl.addDeferredObjects(session, target);
            });
        }
    }

    /** Assigns the slots as the planner computes, without moving rows. */
    public Topology reassignSlots() {
        return store.update(current -> current.next(
                draft -> SlotBalancedPlanner.plan(current.getShards()).forEach(draft::apply)));
    }

    void runPreflight() {
        Topology topology = store.read();
        Preflight.check(topology, SlotBalancedPlanner.plan(topology.getShards()), fleet, new ClientRegistry(store));
    }

    AbstractStringAssert<?> assertPreflightRejected() {
        return assertError(RingshiftException.Kind.REFUSED, this::runPreflight);
    }

    public static AbstractStringAssert<?> assertError(RingshiftException.Kind kind, Runnable action) {
        return assertThat(assertThatThrownBy(action::run)
                .isInstanceOfSatisfying(
                        RingshiftException.class,
                        e -> assertThat(e.kind()).as(e.getMessage()).isEqualTo(kind))
                .actual()
                .getMessage());
    }

    @Override
    public void close() {
        fleet.close();
        store.close();
    }
}
