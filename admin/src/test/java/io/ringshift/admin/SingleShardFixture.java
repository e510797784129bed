package io.ringshift.admin;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotBalancedPlanner;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.util.List;
import java.util.Map;
import org.assertj.core.api.AbstractStringAssert;

/** A new cluster whose home is a new database on the first shared server. */
public final class SingleShardFixture implements AutoCloseable {
    public final MysqlServer server = SharedServers.mysql(0);
    public final String database = SharedServers.uniqueName("declare");
    public final RingStore store = RingStore.connect(SharedServers.zooKeeper().connectString(), database);
    public final AdminConnectionPool fleet = new AdminConnectionPool(
            new CredentialsProvider(Map.of(CredentialsProvider.DEFAULT_VARIABLE, server.password())));
    public final ShardAdmin shards = new ShardAdmin(store, fleet);
    public final TableAdmin tables = new TableAdmin(store, fleet);
    public final Shard home = Shard.of("s0", server.url(database), 1);

    public SingleShardFixture() {
        store.init();
        server.execute("", "CREATE DATABASE " + database + " CHARACTER SET utf8mb4");
    }

    public static SingleShardFixture createWithHomeShard() {
        SingleShardFixture fixture = new SingleShardFixture();
        fixture.shards.add(fixture.home);
        return fixture;
    }

    /** Runs statements as an application would. */
    public void executeSql(String... statements) {
        server.execute(database, statements);
    }

    public List<String> queryColumn(Shard shard, String query) {
        return fleet.call(shard, session -> session.queryList(query, row -> row.getString(1)));
    }

    public String showCreateTable(Shard shard, String table) {
        return fleet.call(
                        shard,
                        session -> session.queryList(
                                "SHOW CREATE TABLE " + SqlQuoting.quote(table),
                                row -> new String(row.getBytes(2), ISO_8859_1)))
                .get(0)
                .replaceFirst("InnoDB AUTO_INCREMENT=\\d+", "InnoDB");
    }

    public List<TriggerDefinition> readTriggers(Shard shard) {
        return fleet.call(shard, TriggerDefinition::readAll);
    }

    /** A shard in a database of its own, which exists and is empty. */
    public Shard createEmptyShard(String name) {
        Shard shard = Shard.of(name, server.url(database + "_" + name), 1);
        TableSchemaCopier.createDatabase(fleet, home, shard);
        return shard;
    }

    /** Gives half of the slots to a new shard, without moving any row. */
    public Shard splitSlots() {
        Shard other = createEmptyShard("s1");
        Topology before = shards.add(other);
        fleet.run(other, session -> ShardTopologyTable.install(session, other.name(), before));
        return store.update(current -> current.next(
                        draft -> SlotBalancedPlanner.plan(current.getShards()).forEach(draft::apply)))
                .getShard("s1");
    }

    public void publishRebalanceJob() {
        store.update(current -> current.next(draft -> draft.job(new RebalanceJob(
                "job",
                RebalanceJob.Stage.COPYING,
                SlotBalancedPlanner.plan(current.getShards()),
                List.of(),
                "runner",
                draft.epoch()))));
    }

    /**
     * Creates an account with {@code privileges} on the home database, and returns the home shard with that account.
     */
    public Shard createHomeAccount(String privileges) {
        executeSql(
                "CREATE USER " + database + " IDENTIFIED BY '" + server.password() + "'",
                "GRANT " + privileges + " ON " + database + ".* TO " + database);
        return home.withUrl(home.url().replace(server.user() + "@", database + "@"));
    }

    /**
     * Asserts that {@code action} is rejected and leaves the topology unchanged, and returns an assertion on the error
     * message.
     */
    public AbstractStringAssert<?> assertRejected(Runnable action) {
        String before = store.read().toJson();
        RingshiftException rejection = catchThrowableOfType(RingshiftException.class, action::run);
        assertThat(rejection).as("a refusal").isNotNull();
        assertThat(rejection.kind()).as(rejection.getMessage()).isEqualTo(RingshiftException.Kind.REFUSED);
        assertThat(store.read().toJson()).isEqualTo(before);
        return assertThat(rejection.getMessage());
    }

    @Override
    public void close() {
        fleet.close();
        store.close();
    }
}
