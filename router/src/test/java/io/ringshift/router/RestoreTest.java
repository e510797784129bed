package io.ringshift.router;

import static io.ringshift.router.DefaultDatabaseTest.assertErrorNumber;
import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.admin.recovery.ClusterHealthCheck;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.Topology;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The DDL that dumps and migration frameworks send for registered tables. */
@Tag("long")
class RestoreTest {
    private static final String USERS = IntStream.rangeClosed(1, 30)
            .mapToObj(user -> "(" + user + ", 'de', 'x')")
            .collect(Collectors.joining(","));
    private static final String ORDERS = IntStream.rangeClosed(1, 30)
            .mapToObj(id -> "(" + id + "," + id + "," + id + ")")
            .collect(Collectors.joining(","));

    /** In the form that mysqldump writes. */
    private static final String[] DUMP = """
            /*!40014 SET FOREIGN_KEY_CHECKS=0 */
            DROP TABLE IF EXISTS `big`
            /*!50001 DROP VIEW IF EXISTS `big`*/
            /*!50001 CREATE VIEW `big` AS SELECT 1 AS `orders`*/
            DROP TABLE IF EXISTS `countries`
            CREATE TABLE `countries` (`code` char(2) NOT NULL, `label` varchar(20) DEFAULT NULL, `coupon` int, CONSTRAINT `has_coupon` FOREIGN KEY (`coupon`) REFERENCES `coupons` (`id`), PRIMARY KEY (`code`)) ENGINE=InnoDB
            /*!40000 ALTER TABLE `countries` DISABLE KEYS */
            INSERT INTO `countries` VALUES ('de','Germany',NULL),('fr','France',NULL)
            /*!40000 ALTER TABLE `countries` ENABLE KEYS */
            DROP TABLE IF EXISTS `orders`
            CREATE TABLE `orders` (`id` bigint NOT NULL AUTO_INCREMENT, `user_id` bigint NOT NULL, `amount` int DEFAULT NULL, PRIMARY KEY (`id`), UNIQUE KEY `once` (`user_id`,`amount`), CONSTRAINT `orders_ibfk_1` FOREIGN KEY (`user_id`) REFERENCES `users` (`user_id`), CONSTRAINT `orders_chk_1` CHECK ((`amount` >= 0))) ENGINE=InnoDB AUTO_INCREMENT=500000 /*!80016 COMMENT='restored' */
            INSERT INTO `orders` VALUES $orders
            /*!50003 CREATE*/ /*!50017 DEFINER=CURRENT_USER*/ /*!50003 TRIGGER `round_up` BEFORE INSERT ON `orders` FOR EACH ROW BEGIN SET NEW.amount = IFNULL(NEW.amount, 77); END */
            DROP TABLE IF EXISTS `users`
            CREATE TABLE `users` (`user_id` bigint NOT NULL, `country` char(2), `name` varchar(20), PRIMARY KEY (`user_id`), KEY `by_country` (`country`), CONSTRAINT `in_country` FOREIGN KEY (`country`) REFERENCES `countries` (`code`)) $padding
            INSERT INTO `users` VALUES $users
            /*!50001 DROP VIEW IF EXISTS `big`*/
            /*!50001 CREATE ALGORITHM=UNDEFINED */ /*!50013 DEFINER=CURRENT_USER SQL SECURITY DEFINER */ /*!50001 VIEW `big` AS select `orders`.`id` AS `id` from `orders` where (`orders`.`amount` > 10) */
            /*!40014 SET FOREIGN_KEY_CHECKS=1 */
            """.replace("$users", USERS)
            .replace("$orders", ORDERS)
            .replace("$padding", "/*" + " ".repeat(25_000) + "*/ ENGINE=InnoDB")
            .split("\n");

    /** As Django and Rails send them. */
    private static final String[] MIGRATIONS = """
            ALTER TABLE `orders` ADD COLUMN `stock` integer UNSIGNED DEFAULT 0 NOT NULL CHECK (`stock` >= 0)
            ALTER TABLE `orders` ALTER COLUMN `stock` DROP DEFAULT
            ALTER TABLE `orders` ADD COLUMN `country` char(2) NULL , ADD CONSTRAINT `orders_country_0123456789_0123456789_0123456789_fk_countries_cod` FOREIGN KEY (`country`) REFERENCES `countries`(`code`)
            ALTER TABLE `orders` ADD CONSTRAINT `orders_uniq` UNIQUE (`user_id`, `stock`)
            ALTER TABLE `orders` ADD CONSTRAINT `fk_rails_1` FOREIGN KEY (`user_id`) REFERENCES `accounts` (`user_id`)
            ALTER TABLE `orders` ADD CONSTRAINT small CHECK (stock < 100)
            ALTER TABLE `orders` DROP CHECK `orders_chk_1`
            ALTER TABLE `orders` DROP FOREIGN KEY `orders_ibfk_1`
            ALTER TABLE `orders` DROP CONSTRAINT small
            ALTER TABLE `orders` RENAME INDEX `orders_uniq` TO `index_orders`
            ALTER TABLE `orders` DROP FOREIGN KEY `fk_rails_1`
            ALTER TABLE `countries` ADD COLUMN `parent` char(2) NULL , ADD CONSTRAINT `has_parent` FOREIGN KEY (`parent`) REFERENCES `countries`(`code`)
            ALTER TABLE `countries` DROP FOREIGN KEY `has_parent`
            ALTER TABLE `coupons` ADD COLUMN `country` char(2), ADD CONSTRAINT `valid_in` FOREIGN KEY (`country`) REFERENCES `countries`(`code`)
            ALTER TABLE `wallets` CHANGE `user_id` `user_id` BIGINT NOT NULL COMMENT 'owner'
            CREATE TRIGGER first_one BEFORE INSERT ON orders FOR EACH ROW PRECEDES round_up SET NEW.stock = 1
            DROP TRIGGER IF EXISTS round_up
            DROP TABLE `wallets` CASCADE
            """.split("\n");

    private static List<String> findHealthProblems(SchemaFixture fixture) {
        return ClusterHealthCheck.checkShards(fixture.store, fixture.adminPool, fixture.store.read()).stream()
                .map(ClusterHealthCheck.Report::problem)
                .filter(Objects::nonNull)
                .toList();
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "_a"})
    void restoresADumpOnEveryShard(String homeSuffix) throws SQLException {
        try (SchemaFixture fixture = new SchemaFixture(homeSuffix);
                AnswerComparison comparison = fixture.openComparison()) {
            comparison.runOnBoth(
                    "INSERT INTO countries VALUES ('jp', 'Japan')", "INSERT INTO users (user_id) VALUES (99)");
            comparison.runOnBoth(DUMP);

            assertThat(fixture.queryShards("SELECT COUNT(*) FROM users%s"))
                    .hasSize(3)
                    .doesNotContain("0");
            assertThat(fixture.queryShards("SELECT user_id FROM users%s"))
                    .hasSize(30)
                    .doesNotHaveDuplicates();
            await().untilAsserted(() -> assertThat(
                            fixture.queryShards("SELECT GROUP_CONCAT(code ORDER BY code) FROM countries%s"))
                    .containsExactly("de,fr", "de,fr", "de,fr"));
            comparison.runOnBoth("INSERT INTO orders (user_id) SELECT user_id FROM users");
            assertThat(fixture.queryShards("SELECT id FROM orders%s WHERE amount = 77 AND id >= 500000"))
                    .hasSize(30);
            assertThat(fixture.queryShards("SHOW TRIGGERS LIKE 'orders%s'"))
                    .hasSize(3)
                    .allMatch(row -> row.contains("@ringshift_mover"));
            comparison.assertSameAnswers(
                    "SELECT COUNT(*) FROM big",
                    "SHOW FULL TABLES",
                    "SHOW CREATE TABLE users",
                    "SHOW COLUMNS FROM orders");
            assertThat(readRows(comparison.cluster, "SHOW CREATE VIEW big").get(0))
                    .contains("`orders`")
                    .doesNotContain("orders_a");
            assertThat(findHealthProblems(fixture)).isEmpty();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "_a"})
    void runsMigrationsOnEveryShard(String homeSuffix) throws SQLException {
        try (SchemaFixture fixture = new SchemaFixture(homeSuffix);
                AnswerComparison comparison = fixture.openComparison()) {
            comparison.runOnBoth(MIGRATIONS);

            assertThat(fixture.queryShards(
                            "SELECT GROUP_CONCAT(constraint_type ORDER BY constraint_type) FROM information_schema.table_constraints"
                                    + " WHERE table_schema = DATABASE() AND table_name = 'orders%s'"))
                    .hasSize(3)
                    .containsOnly("CHECK,FOREIGN KEY,PRIMARY KEY,UNIQUE,UNIQUE");
            assertThat(fixture.queryShards("SHOW CREATE TABLE orders%s")).allMatch(row -> row.contains("`stock` >= 0"));
            assertThat(fixture.queryShards("SHOW TRIGGERS LIKE 'orders%s'"))
                    .hasSize(3)
                    .allMatch(row -> row.startsWith("first_one"));
            assertThat(fixture.queryShards("SHOW TABLES LIKE 'wallets%'")).isEmpty();
            assertThat(findHealthProblems(fixture))
                    .hasSize(3)
                    .allMatch(problem -> problem.contains("'table remove wallets'"));

            new TableAdmin(fixture.store, fixture.adminPool).remove("wallets");
            assertThat(findHealthProblems(fixture)).isEmpty();
        }
    }

    @Test
    void rejectsDefinitionsThatDoNotFitTheRegistration() throws SQLException {
        try (SchemaFixture fixture = new SchemaFixture("");
                Connection connection = fixture.connectDriver("")) {
            for (String definition : List.of(
                    "user_id TINYINT NOT NULL",
                    "user_id BIGINT UNSIGNED NOT NULL",
                    "user_id BIGINT",
                    "owner BIGINT NOT NULL")) {
                assertRejected(connection, "ALTER TABLE wallets CHANGE user_id " + definition, "change the shard key");
            }
            assertErrorNumber(connection, 1050, "CREATE TABLE orders (id INT)");
            executeSql(connection, "CREATE TABLE IF NOT EXISTS orders (id INT)");
            assertErrorNumber(connection, 3730, "DROP TABLE users");
            executeSql(
                    connection,
                    "DROP TABLE orders",
                    "DROP TABLE IF EXISTS orders",
                    "SET foreign_key_checks = 0",
                    "DROP TABLE countries");
            assertErrorNumber(connection, 1051, "DROP TABLE orders");
            assertErrorNumber(connection, 1064, "CREATE TABLE orders (id NO_SUCH_TYPE)");

            String columns = "CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL";
            assertRejected(
                    connection, "CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY)", "has no column user_id");
            assertRejected(
                    connection,
                    columns.replace("user_id BIGINT", "user_id CHAR(9)") + ")",
                    "orders.user_id has changed");
            assertRejected(connection, columns.replace("AUTO_INCREMENT", "") + ")", "AUTO_INCREMENT column");
            assertRejected(connection, columns + ", code INT UNIQUE)", "unique key code");
            assertRejected(connection, columns + ") ENGINE = MyISAM", "InnoDB");
            assertRejected(
                    connection,
                    columns + ", c INT, FOREIGN KEY (c) REFERENCES coupons (id))",
                    "only on the home shard");
            assertRejected(connection, "CREATE TABLE orders LIKE coupons", "List its columns");
            assertRejected(
                    connection,
                    "CREATE TABLE countries (code CHAR(2) UNIQUE, id INT PRIMARY KEY)",
                    "primary key (code)");
            assertRejected(connection, "RENAME TABLE coupons TO orders", "registered table orders");
            assertRejected(connection, "CREATE VIEW orders AS SELECT 1", "registered table orders");
            assertRejected(
                    connection,
                    "CREATE TRIGGER t BEFORE INSERT ON users FOR EACH ROW SET NEW.user_id = 1",
                    "sets the shard key");
            assertThat(fixture.queryShards(
                            "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"
                                    + " AND table_name REGEXP '^(orders|countries|_ringshift_new)'"))
                    .isEmpty();
            assertThat(fixture.store.read().getSchemaChange()).isNull();

            executeSql(
                    connection,
                    columns + ")",
                    "DROP TABLE wallets",
                    "CREATE TABLE wallets (user_id BIGINT PRIMARY KEY, order_id BIGINT, FOREIGN KEY (order_id) REFERENCES orders (id))");
            assertRejected(connection, "DROP TABLE orders", "Drop wallets first");
        }
    }

    @Test
    void addsAForeignKeyByParentIdOnlyIfEachParentHasItsChildsShardKey() throws SQLException {
        try (SchemaFixture fixture = new SchemaFixture("");
                Connection connection = fixture.connectDriver("")) {
            String addKey = "ALTER TABLE wallets ADD CONSTRAINT paid FOREIGN KEY (order_id) REFERENCES orders (id)";
            String keyCount = "SELECT COUNT(*) FROM information_schema.referential_constraints"
                    + " WHERE constraint_schema = DATABASE() AND table_name = 'wallets%s'";
            Topology topology = fixture.store.read();
            long neighbour = LongStream.rangeClosed(2, 30)
                    .filter(user ->
                            topology.getOwner(KeyType.slotOf(user)).equals(topology.getOwner(KeyType.slotOf(1))))
                    .findFirst()
                    .orElseThrow();
            String setOtherParent = "UPDATE wallets SET order_id = " + neighbour + " WHERE user_id = 1";
            executeSql(
                    connection,
                    "INSERT INTO countries VALUES ('de', 'Germany')",
                    "SET foreign_key_checks = 0",
                    "INSERT INTO users VALUES " + USERS,
                    "SET foreign_key_checks = 1",
                    "INSERT INTO orders VALUES " + ORDERS,
                    "ALTER TABLE wallets ADD order_id BIGINT",
                    "INSERT INTO wallets SELECT user_id, 0, NULLIF(id, 30) FROM orders",
                    setOtherParent);

            assertErrorNumber(connection, 1452, addKey);
            assertErrorNumber(
                    connection,
                    1452,
                    "ALTER TABLE wallets ADD gift BIGINT DEFAULT 1, ADD FOREIGN KEY (gift) REFERENCES orders (id)");
            executeSql(connection, "CREATE TRIGGER link BEFORE INSERT ON wallets FOR EACH ROW SET NEW.order_id = 1");
            assertRejected(connection, addKey, "the trigger link");
            assertThat(fixture.queryShards(keyCount)).containsExactly("0", "0", "0");

            executeSql(
                    connection,
                    "DROP TRIGGER link",
                    "UPDATE wallets SET order_id = 1 WHERE user_id = 1",
                    addKey,
                    "ALTER TABLE wallets ADD COLUMN gift BIGINT NULL, ADD FOREIGN KEY (gift) REFERENCES orders (id)");
            assertThat(fixture.queryShards(keyCount)).containsExactly("2", "2", "2");
            assertErrorNumber(connection, 1452, setOtherParent);
            assertThat(findHealthProblems(fixture)).isEmpty();
        }
    }

    @Test
    void upsertsTheShardKeyIfOnlyTheGeneratedIdsKeyLacksIt() throws SQLException {
        try (SchemaFixture fixture = new SchemaFixture("");
                AnswerComparison comparison = fixture.openComparison()) {
            String assignments = " ON DUPLICATE KEY UPDATE user_id = VALUES(user_id), amount = amount + 10";
            comparison.runOnBoth(
                    "INSERT INTO users (user_id) VALUES (1), (2), (3)",
                    "INSERT INTO orders (user_id, amount) VALUES (1, 1), (2, 2)",
                    "INSERT INTO orders (user_id, amount) VALUES (1, 1), (2, 1), (3, 2)" + assignments);

            assertThat(fixture.queryShards("SELECT CONCAT(user_id, ' ', amount) FROM orders%s"))
                    .containsExactlyInAnyOrder("1 11", "2 1", "2 2", "3 2");
            assertRejected(comparison.cluster, "INSERT INTO orders VALUES (1, 2, 3)" + assignments, "assigns user_id");
        }
    }

    @Test
    void resumesACreateTableThatFailedOnOneShard() throws SQLException {
        try (SchemaFixture fixture = new SchemaFixture("");
                Connection connection = fixture.connectDriver("")) {
            MysqlServer server = SharedServers.mysql(0);
            String create = "CREATE TABLE IF NOT EXISTS countries (code CHAR(2) PRIMARY KEY)";
            executeSql(connection, "SET foreign_key_checks = 0", "DROP TABLE countries");
            server.execute(fixture.shardDatabase, "CREATE TABLE countries (code CHAR(2) PRIMARY KEY, stale INT)");

            assertThatThrownBy(() -> executeSql(connection, create))
                    .hasMessageContainingAll("Shard s1", "Run it again");
            assertThat(readRows(connection, "SHOW TABLES LIKE 'countries'")).isEmpty();
            server.execute(fixture.shardDatabase, "SET foreign_key_checks = 0", "DROP TABLE countries");
            executeSql(connection, create, "INSERT INTO countries VALUES ('de')");

            await().untilAsserted(() ->
                    assertThat(fixture.queryShards("SELECT * FROM countries%s")).containsExactly("de", "de", "de"));
            assertThat(findHealthProblems(fixture)).isEmpty();
        }
    }

    private static void assertRejected(Connection connection, String sql, String reason) {
        assertThatThrownBy(() -> executeSql(connection, sql), sql)
                .isInstanceOf(SQLFeatureNotSupportedException.class)
                .hasMessageContaining(reason);
    }
}
