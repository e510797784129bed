package io.ringshift.migrator.sync;

import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Two shards, the second with the suffix {@code _1}. The table {@code counts} is split by {@code id} modulo 2, and the
 * job copies it to {@code counts_v2} on the ring by {@code owner}. Only the copy has the column {@code is_new}.
 */
final class CutoverFixture implements AutoCloseable {
    static final int ROW_COUNT = 20;
    static final Duration FREEZE_TIMEOUT = Duration.ofSeconds(5);
    static final String JOB = "- {source: counts, target: counts_v2, key: owner}";
    static final String COLUMNS = "id, owner, n";

    private static final String DEFINITION = "owner INT NOT NULL, n INT NOT NULL CHECK (n >= 0)";

    final SyncFixture bed = new SyncFixture();
    final Db home =
            bed.createDatabase("s0", "CREATE TABLE counts (id INT AUTO_INCREMENT PRIMARY KEY, " + DEFINITION + ")");
    final Db other = bed.createDatabase("s1", "CREATE TABLE counts_1 LIKE " + home.name() + ".counts");

    CutoverFixture() {
        this(Db::getUrl);
    }

    /** {@code getUrl} returns the URL by which ringshift reaches a database. */
    CutoverFixture(Function<Db, String> getUrl) {
        home.executeSql(buildInsert("counts", 0));
        other.executeSql(buildInsert("counts_1", 1));
        ShardAdmin shards = new ShardAdmin(bed.store, bed.fleet);
        shards.add(Shard.of("s0", getUrl.apply(home), 1));
        shards.add(new Shard("s1", getUrl.apply(other), 1, "_1", null, null, SlotSet.NONE));
        TableAdmin tables = new TableAdmin(bed.store, bed.fleet);
        tables.addFixed("counts", "id", FixedShardingLayout.modulo("s0,s1"));
        // The ring has no table yet, so its slots move without a rebalance.
        bed.store.update(
                current -> current.next(draft -> draft.apply(new SlotMove("s0", "s1", SlotSet.parse("8192-16383")))));
        home.executeSql("CREATE TABLE counts_v2 (id BIGINT AUTO_INCREMENT PRIMARY KEY, " + DEFINITION
                + ", is_new BOOL NOT NULL DEFAULT TRUE)");
        tables.add("counts_v2", "owner", false, List.of());
    }

    static String buildInsert(String table, int remainder) {
        return IntStream.rangeClosed(1, ROW_COUNT)
                .filter(id -> id % 2 == remainder)
                .mapToObj(id -> "(" + id + ", " + id + ", 0)")
                .collect(Collectors.joining(", ", "INSERT INTO " + table + " VALUES ", ""));
    }

    CutoverFixture createJob() {
        bed.createJob("cluster", "cluster", JOB);
        return this;
    }

    SyncStatus runSwitch() {
        return bed.createSyncService().switchOver("job", true, FREEZE_TIMEOUT);
    }

    static boolean dropTable(SyncService syncs, String name) {
        return syncs.dropRetiredTable(name, table -> {});
    }

    /** Reads {@code columns} from both shards' parts of the physical table {@code table}. */
    List<String> readParts(String table, String columns) {
        return Stream.concat(
                        home.queryRows("SELECT " + columns + " FROM " + table).stream(),
                        other.queryRows("SELECT " + columns + " FROM " + table + "_1").stream())
                .sorted()
                .toList();
    }

    /** The physical tables that have the copy's definition. */
    List<String> findNewTables() {
        return SyncFixture.queryRows(
                List.of(home, other),
                "SELECT table_name FROM information_schema.columns"
                        + " WHERE table_schema = DATABASE() AND column_name = 'is_new'");
    }

    /** Runs {@code statements} through the driver, and returns the rows of the last. */
    List<String> executeInDriver(String... statements) throws SQLException {
        try (Connection connection = bed.openDriverConnection();
                Statement statement = connection.createStatement()) {
            List<String> rows = List.of();
            for (String sql : statements) {
                rows = statement.execute(sql) ? SyncFixture.queryRows(statement.getResultSet()) : List.of();
            }
            return rows;
        }
    }

    @Override
    public void close() {
        bed.close();
        bed.server.execute("", "DROP DATABASE " + home.name(), "DROP DATABASE " + other.name());
    }
}
