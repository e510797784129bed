package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.outbox.DerivedTableMaintenance;
import io.ringshift.outbox.OutboxConnection;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import io.ringshift.router.jdbc.RoutedConnection;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Lookup indexes and mirrors on text columns, compared with one server. */
class TextIndexTest {
    private static final List<String> NAMES = List.of(
            "jose", "josé", "JOSÉ", "jose ", "jose\u00a0", "straße", "strasse", "ccs", "cscs", "Müller", "Mueller", "");

    private static DifferentialFixture twins;

    @BeforeAll
    static void createCluster() {
        twins = new DifferentialFixture(DifferentialFixture.State.SPLIT, true);
    }

    @AfterAll
    static void closeCluster() {
        twins.close();
    }

    private static void createTable(String table, String collation) throws SQLException {
        try (Connection home = twins.connectShard(0);
                Connection single = twins.connectReference();
                AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            String sql = "CREATE TABLE " + table + " (k INT PRIMARY KEY, name VARCHAR(20) COLLATE " + collation + ")";
            DifferentialFixture.executeSql(home, sql);
            DifferentialFixture.executeSql(single, sql);
            new TableAdmin(twins.store, fleet).add(table, "k", false, List.of());
        }
    }

    private static void addDerivedTable(String source, String name, DerivedTableSpec.Kind kind) throws SQLException {
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool();
                Connection connection = twins.connectDriver()) {
            DerivedTableAdmin mirrors = new DerivedTableAdmin(twins.store, fleet);
            mirrors.addDerivedTable(source, name, "name", kind);
            new DerivedTableMaintenance(OutboxConnection.of(connection)).backfill(name, rows -> {});
            mirrors.markBackfilled(name);
        }
    }

    private static void executeOnBoth(String sql) throws SQLException {
        try (Connection driver = twins.connectDriver();
                Connection single = twins.connectReference()) {
            DifferentialFixture.executeSql(driver, sql);
            DifferentialFixture.executeSql(single, sql);
        }
    }

    private static List<String> findByName(Connection connection, String table, String name) throws SQLException {
        try (PreparedStatement query =
                connection.prepareStatement("SELECT k, name FROM " + table + " WHERE name = ? ORDER BY k")) {
            query.setString(1, name);
            return DifferentialFixture.readRows(query.executeQuery());
        }
    }

    private static long countSelects(Connection server) throws SQLException {
        return Long.parseLong(DifferentialFixture.readRows(
                        server,
                        "SELECT SUM(count_star) FROM performance_schema.events_statements_summary_by_digest"
                                + " WHERE schema_name = DATABASE() AND digest_text LIKE 'SELECT `k` , NAME FROM `routed%'")
                .get(0)
                .replace("null", "0"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"utf8mb4_0900_ai_ci", "utf8mb4_hu_0900_ai_ci", "latin1_german2_ci"})
    void lookupsFindWhatOneServerFinds(String collation) throws SQLException {
        String table = "t_" + collation;
        String mirror = "m_" + collation;
        createTable(table, collation);
        addDerivedTable(table, DerivedTableAdmin.getIndexTableName(table, "name"), DerivedTableSpec.Kind.INDEX);
        for (int i = 0; i < NAMES.size(); i++) {
            executeOnBoth("INSERT INTO " + table + " VALUES (" + i + ", '" + NAMES.get(i) + "')");
        }
        addDerivedTable(table, mirror, DerivedTableSpec.Kind.MIRROR);
        executeOnBoth("UPDATE " + table + " SET name = 'jöse' WHERE k = 0");
        executeOnBoth("UPDATE " + table + " SET name = 'MÜLLER' WHERE k = 1");
        executeOnBoth("DELETE FROM " + table + " WHERE k = 5");

        try (Connection driver = twins.connectDriver();
                Connection single = twins.connectReference()) {
            for (String name : NAMES) {
                List<String> expected = findByName(single, table, name);
                assertThat(findByName(driver, table, name)).as(name).isEqualTo(expected);
                assertThat(findByName(driver, mirror, name)).as(name).isEqualTo(expected);
            }
            String list = "SELECT k FROM " + table + " WHERE name IN ('ccs', 'müller', NULL) ORDER BY k";
            assertThat(DifferentialFixture.readRows(driver, list))
                    .isNotEmpty()
                    .isEqualTo(DifferentialFixture.readRows(single, list));
            assertThat(driver.unwrap(RoutedConnection.class)
                            .explain("SELECT k FROM " + mirror + " WHERE name = 'jose'")
                            .parts())
                    .hasSize(collation.contains("_hu_") ? 3 : 1);
        }
    }

    @Test
    void nonAsciiLookupQueriesOnlyTheOwnerOfTheRow() throws SQLException {
        createTable("routed", "utf8mb4_0900_ai_ci");
        addDerivedTable("routed", DerivedTableAdmin.getIndexTableName("routed", "name"), DerivedTableSpec.Kind.INDEX);
        executeOnBoth("INSERT INTO routed VALUES (" + twins.findUserOnShard(1) + ", '山田😀')");
        try (Connection driver = twins.connectDriver();
                Connection home = twins.connectShard(0);
                Connection owner = twins.connectShard(1)) {
            for (Connection server : List.of(home, owner)) {
                // Earlier tests may have filled the table, which then records no new digest.
                DifferentialFixture.executeSql(
                        server, "TRUNCATE performance_schema.events_statements_summary_by_digest");
            }
            assertThat(findByName(driver, "routed", "山田😀")).hasSize(1);

            assertThat(List.of(countSelects(home), countSelects(owner))).containsExactly(0L, 1L);
        }
    }

    @Test
    void lookupFindsARowWhoseIndexEntryIsStillInTheOutbox() throws SQLException {
        createTable("imported", "utf8mb4_bin");
        String index = DerivedTableAdmin.getIndexTableName("imported", "name");
        addDerivedTable("imported", index, DerivedTableSpec.Kind.INDEX);
        try (Connection home = twins.connectShard(0);
                Connection driver = twins.connectDriver()) {
            // As a procedure does before the first cutover. The delay keeps the driver's relay from delivering it.
            home.setAutoCommit(false);
            DifferentialFixture.executeSql(
                    home,
                    "INSERT INTO imported VALUES (" + twins.findUserOnShard(0) + ", 'ann')",
                    "UPDATE _ringshift_outbox SET state = 1, due = 1e18 WHERE destination = 'table:" + index + "'");
            home.commit();

            assertThat(findByName(driver, "imported", "ann")).hasSize(1);
        }
    }

    @Test
    void indexOfTheFirstReleaseServesLookupsAndIsRebuiltByDeclaringItAgain() throws SQLException {
        createTable("legacy", "utf8mb4_0900_ai_ci");
        String index = DerivedTableAdmin.getIndexTableName("legacy", "name");
        addDerivedTable("legacy", index, DerivedTableSpec.Kind.INDEX);
        TableRule rule = twins.store.read().getTable(index);
        ShardKey key = rule.requireShardKey();
        TableRule legacyRule = new TableRule(
                        index, new ShardKey(key.column(), KeyType.FOLDED_TEXT, key.min(), key.max()), null, List.of())
                .withDerivedTableSpec(rule.derivedTableSpec());
        twins.store.update(current -> current.next(draft -> draft.put(legacyRule)));
        for (String trigger : twins.queryShards("SELECT trigger_name FROM information_schema.triggers"
                + " WHERE trigger_schema = DATABASE() AND event_object_table = 'legacy%s'")) {
            try (Connection shard = twins.connectShard(trigger.charAt(1) - '0')) {
                DifferentialFixture.executeSql(shard, "DROP TRIGGER " + trigger.substring(3));
            }
        }
        try (AdminConnectionPool fleet = DifferentialFixture.createAdminPool()) {
            new DerivedTableAdmin(twins.store, fleet).installOutbox();
        }
        RingshiftDriver.closeIdle();
        executeOnBoth("INSERT INTO legacy VALUES (1, 'Jose')");
        try (Connection driver = twins.connectDriver()) {
            assertThat(findByName(driver, "legacy", "JOSE")).containsExactly("1|Jose");
            assertThat(findByName(driver, "legacy", "josé")).containsExactly("1|Jose");

            addDerivedTable("legacy", index, DerivedTableSpec.Kind.INDEX);
            executeOnBoth("INSERT INTO legacy VALUES (2, 'josé')");

            assertThat(findByName(driver, "legacy", "jose")).containsExactly("1|Jose", "2|josé");
        }
    }
}
