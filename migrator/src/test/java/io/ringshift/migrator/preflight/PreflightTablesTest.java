package io.ringshift.migrator.preflight;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PreflightTablesTest {
    private final PreflightFixture fixture = new PreflightFixture(
            "CREATE TABLE home (id INT PRIMARY KEY, v INT)",
            "CREATE TABLE lookup (id INT PRIMARY KEY, v INT)",
            "CREATE TABLE users (k INT PRIMARY KEY, home INT, lookup INT, FOREIGN KEY (lookup) REFERENCES lookup (id))",
            "CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, k INT, v INT, FOREIGN KEY (k) REFERENCES users (k))",
            "CREATE FUNCTION f(n INT) RETURNS INT DETERMINISTIC RETURN n",
            "CREATE PROCEDURE tidy() DELETE FROM orders");

    @BeforeEach
    void registerTables() {
        fixture.shardBy("k", "users", "orders");
        fixture.tables.addBroadcast("lookup");
        fixture.addShard("s1");
    }

    @AfterEach
    void close() {
        fixture.close();
    }

    private void createTrigger(String table, String body) {
        fixture.executeSql(
                "s0",
                "CREATE TRIGGER g BEFORE INSERT ON " + table + " FOR EACH ROW IF @ringshift_mover IS NULL THEN " + body
                        + "; END IF");
    }

    @Test
    void passesAndCreatesNothing() {
        long epoch = fixture.store.read().getEpoch();

        fixture.runPreflight();

        assertThat(fixture.store.read().getEpoch()).isEqualTo(epoch);
        assertThatThrownBy(() -> fixture.server.connect(fixture.name + "_s1")).hasMessageContaining("Unknown database");
    }

    @Test
    void requiresShardedTable() {
        fixture.tables.remove("orders");
        fixture.tables.remove("users");

        fixture.assertPreflightRejected().contains("No table is sharded");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            DROP TABLE orders                                                | no table orders
            ALTER TABLE orders MODIFY id INT, DROP PRIMARY KEY               | orders has no primary key
            ALTER TABLE orders MODIFY id BIGINT AUTO_INCREMENT               | AUTO_INCREMENT column of orders has changed
            ALTER TABLE orders ADD UNIQUE one (v)                            | --unique-per-shard one
            CREATE TRIGGER g AFTER DELETE ON orders FOR EACH ROW DO 1        | --guard-triggers
            ALTER TABLE users ADD FOREIGN KEY (home) REFERENCES home (id)    | references home, which exists only on the home shard
            ALTER TABLE home ADD FOREIGN KEY (v) REFERENCES users (k)        | of home, which is not sharded
            ALTER TABLE lookup ADD FOREIGN KEY (v) REFERENCES users (k)      | of lookup, which is not sharded
            ALTER TABLE users ADD FOREIGN KEY (k) REFERENCES lookup (id) ON UPDATE CASCADE | change the shard key k
            INSERT INTO orders VALUES (7, NULL, 1)                           | row id=7 of orders has no slot
            """)
    void rejectsIncompatibleChangesAfterRegistration(String change, String expected) {
        fixture.executeSql("s0", change);

        fixture.assertPreflightRejected().contains("Shard s0", expected);
    }

    @Test
    void changedShardKeyRequiresReregistration() {
        fixture.executeSql(
                "s0", "ALTER TABLE orders DROP FOREIGN KEY orders_ibfk_1", "ALTER TABLE orders MODIFY k BIGINT");
        fixture.assertPreflightRejected().contains("orders.k has changed", "table add orders --key k");

        fixture.shardBy("k", "orders");

        fixture.runPreflight();
    }

    @Test
    void rejectsCrossDatabaseForeignKeysAndListsAllErrors() {
        String other = fixture.name + "_other";
        fixture.executeSql(
                "s0",
                "CREATE DATABASE " + other,
                "CREATE TABLE " + other + ".t (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES " + fixture.name
                        + ".users (k))",
                "ALTER TABLE orders ADD FOREIGN KEY (v) REFERENCES " + other + ".t (id)");

        fixture.assertPreflightRejected()
                .contains("of " + other + ".t, which is not sharded", "references " + other + ".t")
                .hasLineCount(3);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            users  | INSERT INTO home VALUES (NEW.k, 1)                                | references home
            users  | SET NEW.home = (SELECT 1 FROM lookup l, `home` h LIMIT 1)         | references home
            users  | SET NEW.home = (SELECT 1 FROM (lookup JOIN (home) ON 1) LIMIT 1)  | references home
            users  | DELETE FROM other.t                                               | references other.t
            users  | SET NEW.home = f(1)                                               | stored routine f
            users  | CALL tidy                                                         | stored routine tidy
            users  | UPDATE IGNORE lookup SET v = 1                                    | writes the broadcast table lookup
            users  | REPLACE lookup VALUES (1, 1)                                      | writes the broadcast table lookup
            users  | DELETE FROM lookup                                                | writes the broadcast table lookup
            users  | SET NEW.home = 1, new.`K` := 2                                    | sets the shard key k
            users  | INSERT INTO orders (k) VALUES (NEW.k)                             | issue the same id
            home   | SET NEW.v = (SELECT COUNT(*) FROM orders)                         | uses the sharded table orders
            home   | CALL tidy()                                                       | uses the sharded table orders
            home   | UPDATE lookup SET v = 1                                           | copies would not change
            lookup | DELETE FROM users                                                 | uses the sharded table users
            """)
    void rejectsCrossShardTrigger(String table, String body, String expected) {
        createTrigger(table, body);

        fixture.assertPreflightRejected().contains("trigger g on " + table, expected);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SET NEW.home = LENGTH('FROM home') /* FROM home */ + IF(NEW.k = 1, NEW.k = 2, EXTRACT(DAY FROM NEW.lookup))",
                "UPDATE users u SET home = (SELECT v FROM lookup WHERE id = 1), lookup = 2 WHERE u.k = NEW.k",
                "INSERT INTO users (k, home) SELECT NEW.k, v FROM lookup ON DUPLICATE KEY UPDATE home = 1, lookup = 2"
            })
    void acceptsShardLocalTrigger(String body) {
        createTrigger("users", body);

        assertThatCode(fixture::runPreflight).doesNotThrowAnyException();
    }

    @Test
    void rejectsNamesAndTriggersIncompatibleWithSuffix() {
        String longName = "t".repeat(63);
        fixture.executeSql("s0", "CREATE TABLE " + longName + " (k INT PRIMARY KEY)");
        fixture.shardBy("k", longName);
        createTrigger("users", "DELETE FROM orders WHERE k = NEW.k");
        fixture.shards.add(new Shard("s2", fixture.server.url(fixture.name), 1, "_2", null, null, SlotSet.NONE));

        fixture.assertPreflightRejected().contains("another suffix", "longer than 64");
    }

    @Test
    void requiresMatchingEmptyTablesOnNewShard() {
        fixture.copyTablesTo("s1");
        fixture.runPreflight();

        fixture.executeSql("s1", "INSERT INTO lookup VALUES (3, 3)", "INSERT INTO users (k) VALUES (4)");
        fixture.assertPreflightRejected()
                .contains("Shard s1", "lookup holds the row id=3", "users holds the row k=4", "owns no slots");

        fixture.executeSql("s1", "ALTER TABLE orders DROP v");
        fixture.assertPreflightRejected()
                .contains("orders on shard s1 differs", "lacks the column v")
                .doesNotContain("holds the row");
    }

    @Test
    void rejectsTargetRowsInMovingSlots() {
        fixture.copyTablesTo("s1");
        fixture.reassignSlots();
        Topology topology = fixture.shards.setWeight("s0", 0);
        Function<String, Integer> findKeyOnShard = shard -> IntStream.range(1, 99)
                .filter(key -> topology.getOwner(KeyType.slotOf(key)).name().equals(shard))
                .findFirst()
                .orElseThrow();
        fixture.executeSql(
                "s1",
                "INSERT INTO lookup VALUES (3, 3)",
                "INSERT INTO users (k) VALUES (" + findKeyOnShard.apply("s1") + ")");
        fixture.runPreflight();

        fixture.executeSql("s1", "INSERT INTO users (k) VALUES (" + findKeyOnShard.apply("s0") + ")");
        fixture.assertPreflightRejected().contains("row k=" + findKeyOnShard.apply("s0"), "does not own its slot");

        fixture.executeSql("s1", "DROP TABLE orders");
        fixture.assertPreflightRejected().contains("orders is missing");
    }

    @Test
    void allowsMovingSlotsBackToHomeShard() {
        fixture.executeSql(
                "s0",
                "INSERT INTO lookup VALUES (3, 3)",
                "CREATE TRIGGER own AFTER DELETE ON lookup FOR EACH ROW DO 1");
        fixture.copyTablesTo("s1");
        fixture.shards.setWeight("s0", 0);
        fixture.reassignSlots();
        fixture.shards.setWeight("s0", 1);

        assertThatCode(fixture::runPreflight).doesNotThrowAnyException();
    }

    @Test
    void requiresIdenticalDefinitionsOnAllSources() {
        fixture.copyTablesTo("s1");
        fixture.reassignSlots();
        fixture.addShard("s2");
        fixture.runPreflight();

        fixture.executeSql("s1", "ALTER TABLE orders ADD extra INT");
        createTrigger("users", "SET NEW.home = 1");

        fixture.assertPreflightRejected().contains("only it has the column extra", "lacks the trigger g");
    }

    @Test
    void rejectsTargetOwnedByAnotherCluster() {
        fixture.executeSql("s1");
        fixture.fleet.run(
                fixture.store.read().getShard("s1"),
                session -> ShardTopologyTable.install(session, "theirs", Topology.initial()));

        fixture.assertPreflightRejected().contains("shard theirs of another cluster");
    }

    @Test
    void unsupportedStatementsBlockOnlyFirstCutover() {
        List<ClientStatus.Report> reports = IntStream.range(0, 25)
                .mapToObj(i -> new ClientStatus.Report("DELETE FROM orders LIMIT " + i, "it has no key"))
                .toList();
        ClientStatus client = new ClientStatus("c", "web-1:42", 1, 1, 0, null, reports, List.of(), null, false);
        new ClientRegistry(fixture.store).publish(client);

        fixture.assertPreflightRejected().contains("web-1:42", "DELETE FROM orders LIMIT 0", "it has no key", "5 more");
        PreflightFixture.assertError(
                        RingshiftException.Kind.REFUSED,
                        () -> UnsupportedStatementCheck.requireNone(new ClientRegistry(fixture.store).readReports()))
                .contains("web-1:42");

        fixture.copyTablesTo("s1");
        fixture.reassignSlots();
        fixture.addShard("s2");
        fixture.runPreflight();
    }
}
