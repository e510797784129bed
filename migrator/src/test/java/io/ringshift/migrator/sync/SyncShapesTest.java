package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static io.ringshift.ring.RingshiftException.Kind.FAILED;
import static io.ringshift.ring.RingshiftException.Kind.REFUSED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.migrator.VerificationFailedException;
import io.ringshift.migrator.sync.SyncFixture.Db;
import java.sql.Connection;
import java.sql.Statement;
import java.util.List;
import java.util.Random;
import java.util.function.BiFunction;
import org.assertj.core.api.AbstractStringAssert;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SyncShapesTest {
    private static final String USERS =
            "CREATE TABLE users (id INT NOT NULL AUTO_INCREMENT PRIMARY KEY, email VARCHAR(40) NOT NULL, city VARCHAR(20) DEFAULT 'Oslo', status TINYINT NOT NULL DEFAULT 0, UNIQUE KEY by_email (email), KEY by_city (city, status))";
    private static final String INSERT_USERS_SQL =
            "INSERT INTO users WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 900) SELECT i, CONCAT('u', i), CONCAT('c', i % 7), i % 10 FROM n";

    private final SyncFixture fixture = new SyncFixture();

    @AfterEach
    void close() {
        fixture.close();
    }

    private static String buildRandomWrite(Random random) {
        int id = 1 + random.nextInt(1000);
        return switch (random.nextInt(6)) {
            case 0 ->
                "INSERT IGNORE INTO users VALUES (" + id + ", 'u" + random.nextInt(1200) + "', NULL, "
                        + random.nextInt(10) + ")";
            case 1 -> "DELETE FROM users WHERE id = " + id;
            case 2 -> "UPDATE IGNORE users SET id = " + (1 + random.nextInt(1000)) + " WHERE id = " + id;
            case 3 -> "UPDATE IGNORE users SET email = 'U" + random.nextInt(1200) + "' WHERE id = " + id;
            default ->
                "UPDATE users SET status = " + random.nextInt(10) + ", city = 'é" + random.nextInt(9)
                        + "' WHERE id BETWEEN " + id + " AND " + (id + 3);
        };
    }

    @Test
    void copyWithoutTransformPreservesSchemaAndRows() throws Exception {
        Db from = fixture.createDatabase("from", USERS, INSERT_USERS_SQL);
        Db to = fixture.referenceDatabase("to");
        fixture.createJob(from.getUrl(), to.getUrl(), "- source: '*'");
        try (RandomWriteWorkload workload = new RandomWriteWorkload(
                1, () -> from.server().connect(from.name()), SyncShapesTest::buildRandomWrite)) {
            fixture.startJob();
            workload.awaitStatements(500);
            assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
            workload.awaitStatements(200);
        }
        fixture.startJob()
                .waitUntil(() -> assertThat(to.queryRows("TABLE users")).isEqualTo(from.queryRows("TABLE users")));
        String columns =
                "SELECT column_name, column_type, collation_name, column_default, is_nullable, extra FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'users'";
        String indexes =
                "SELECT index_name, non_unique, seq_in_index, column_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = 'users'";
        assertThat(to.queryRows(columns)).isEqualTo(from.queryRows(columns));
        assertThat(to.queryRows(indexes)).isEqualTo(from.queryRows(indexes));
    }

    @Test
    void splitsColumnsIntoTwoTablesWithFilterAndNewKey() throws Exception {
        Db from = fixture.createDatabase("from", USERS, INSERT_USERS_SQL);
        Db to = fixture.createDatabase("to");
        List<TablePreview> previews = fixture.createJob(from.getUrl(), to.getUrl(), """
    - source: users
      target: logins
      select: SELECT LOWER(email) AS login, CAST(id AS BIGINT) AS user_id FROM source WHERE status <> 9
      primary-key: login
    - source: users
      target: places
      select: SELECT s.id, UPPER(s.city) town, status / 3 AS third FROM source s
    """);
        assertThat(previews.get(0).rows().get(0)).containsExactly("'u1'", "1");
        assertThat(to.queryRows("SHOW TABLES")).isEmpty();
        try (RandomWriteWorkload workload = new RandomWriteWorkload(
                2, () -> from.server().connect(from.name()), SyncShapesTest::buildRandomWrite)) {
            fixture.catchUp();
            workload.awaitStatements(300);
            assertThat(fixture.createSyncService().verify("job").differences()).isEmpty();
        }
        fixture.catchUp();
        assertThat(to.queryRows("TABLE logins"))
                .isEqualTo(from.queryRows("SELECT LOWER(email), id FROM users WHERE status <> 9"));
        assertThat(to.queryRows("TABLE places"))
                .isEqualTo(from.queryRows("SELECT id, UPPER(city), status / 3 FROM users"));
    }

    @Test
    void rowMovedBetweenSourcesIsStoredOnce() throws Exception {
        Db a = fixture.createDatabase("a", USERS, INSERT_USERS_SQL);
        Db b = fixture.createDatabase("b", USERS);
        Db to = fixture.createDatabase("to");
        fixture.createJob("[" + a.getUrl() + ", " + b.getUrl() + "]", to.getUrl(), "- source: users");
        fixture.catchUp();
        List<Db> both = List.of(a, b);
        try (Connection connection = a.server().connect(a.name());
                Statement statement = connection.createStatement()) {
            Random random = new Random(3);
            SyncFixture.BackgroundJob job = fixture.startJob();
            connection.setAutoCommit(false);
            for (int i = 0; i < 300; i++) {
                int sourceIndex = random.nextInt(2);
                String row = both.get(sourceIndex).name() + ".users WHERE id = " + random.nextInt(20);
                statement.execute("INSERT INTO " + both.get(1 - sourceIndex).name() + ".users SELECT id, email, 'moved"
                        + i + "', status FROM " + row);
                statement.execute("DELETE FROM " + row);
                connection.commit();
            }
            job.waitUntil(() ->
                    assertThat(to.queryRows("TABLE users")).isEqualTo(SyncFixture.queryRows(both, "TABLE users")));
        }
    }

    @Test
    void anArchiveKeepsDeletedRows() {
        Db from = fixture.createDatabase("from", USERS, INSERT_USERS_SQL);
        Db to = fixture.createDatabase("to");
        fixture.createJob(from.getUrl(), to.getUrl(), "- {source: users, skip: [delete]}");
        fixture.catchUp();
        from.executeSql(
                "INSERT INTO users VALUES (1000, 'brief', 'x', 1)", "UPDATE users SET city = 'last' WHERE id < 10");
        List<String> all = from.queryRows("TABLE users");
        from.executeSql("DELETE FROM users WHERE id < 20 OR id = 1000");
        assertThat(fixture.createSyncService().verify("job").isSuccessful()).isTrue();
        assertThat(to.queryRows("TABLE users")).isEqualTo(all);
    }

    @Test
    void twoSourcesWithTheSameKeyStopTheJob() {
        Db a = fixture.createDatabase("a", USERS, "INSERT INTO users VALUES (1, 'a', 'a', 0), (2, 'a2', 'a', 0)");
        Db b = fixture.createDatabase("b", USERS, "INSERT INTO users VALUES (2, 'b', 'b', 0)");
        Db to = fixture.createDatabase("to");
        fixture.createJob("[" + a.getUrl() + ", " + b.getUrl() + "]", to.getUrl(), "- source: users");
        assertError(FAILED, fixture::catchUp)
                .contains("id=2", a.name() + ".users", b.name() + ".users", "neither was overwritten");
        b.executeSql("UPDATE users SET id = 3");
        fixture.catchUp();
        List<String> before = to.queryRows("TABLE users");
        assertThat(before).containsExactly("1|a|a|0", "2|a2|a|0", "3|b|b|0");

        b.executeSql("INSERT INTO users VALUES (1, 'late', 'b', 0)");
        assertError(FAILED, fixture::catchUp).contains("id=1", "neither was overwritten");
        assertThat(fixture.createSyncService().getStatus("job").problem()).contains("id=1");
        b.executeSql("UPDATE users SET id = 4, email = 'A' WHERE id = 1");
        assertError(FAILED, fixture::catchUp).contains("id=4", "id=1", "unique key");
        assertThat(to.queryRows("TABLE users")).isEqualTo(before);
    }

    @Test
    void twoRowsWithOneKeyInOneBatchStopTheJob() {
        Db from = fixture.createDatabase(
                "from", "CREATE TABLE t_0 (id INT PRIMARY KEY, v INT)", "CREATE TABLE t_1 LIKE t_0");
        fixture.createJob(from.getUrl(), fixture.createDatabase("to").getUrl(), "- {source: t_*, target: t}");
        fixture.catchUp();
        from.executeSql("BEGIN", "INSERT INTO t_0 VALUES (5, 0)", "INSERT INTO t_1 VALUES (5, 1)", "COMMIT");
        assertError(FAILED, fixture::catchUp).contains("id=5", "t_0", "t_1");
    }

    @Test
    void deleteKeepsRowEqualOnlyUnderTargetCollation() {
        Db from = fixture.createDatabase(
                "from", "CREATE TABLE t (k VARCHAR(5) COLLATE utf8mb4_bin PRIMARY KEY)", "INSERT INTO t VALUES ('a')");
        Db to = fixture.createDatabase("to", "CREATE TABLE t (k VARCHAR(5) COLLATE utf8mb4_general_ci PRIMARY KEY)");
        fixture.createJob(from.getUrl(), to.getUrl(), "- source: t");
        fixture.catchUp();
        from.executeSql("INSERT INTO t VALUES ('A')");
        assertError(FAILED, fixture::catchUp).contains("k='A'", "k='a'");
        from.executeSql("DELETE FROM t WHERE k = 'A'");
        fixture.catchUp();
        assertThat(to.queryRows("TABLE t")).containsExactly("a");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
    VARCHAR(20)   | VARCHAR(3)            | 'abc'        | 'abcd'
    VARCHAR(20)   | CHAR(9)               | 'abc'        | 'abc '
    VARCHAR(20)   | TEXT CHARSET latin1   | 'é'          | '😀'
    VARCHAR(20)   | ENUM('a')             | 'a'          | '1'
    BIGINT        | INT                   | 5            | 3000000000
    INT           | INT NOT NULL          | 5            | NULL
    DECIMAL(9,3)  | DECIMAL(9,2)          | 1.25         | 1.255
    DECIMAL(9,3)  | INT                   | 2            | 2.5
    DOUBLE        | FLOAT                 | 0.5          | 0.1
    DATETIME(3)   | DATETIME              | '2020-01-01' | '2020-01-01 00:00:00.4'
    """)
    @Tag("long")
    void valueInvalidForTargetColumnStopsJob(
            String sourceType, String targetType, String validValue, String invalidValue) {
        Db from = fixture.createDatabase(
                "from",
                "CREATE TABLE t (id INT PRIMARY KEY, v " + sourceType + ")",
                "INSERT INTO t VALUES (1, " + validValue + "), (2, " + invalidValue + ")");
        Db to = fixture.createDatabase("to", "CREATE TABLE t (id INT PRIMARY KEY, v " + targetType + ")");
        fixture.createJob(from.getUrl(), to.getUrl(), "- source: t");
        assertError(FAILED, fixture::catchUp).contains("The row id=2 does not fit t");
        assertThat(to.queryRows("SELECT id FROM t")).doesNotContain("2");
        from.executeSql("UPDATE t SET v = " + validValue);
        fixture.catchUp();
        from.executeSql("UPDATE t SET v = " + invalidValue + " WHERE id = 1");
        assertError(FAILED, fixture::catchUp).contains("The row id=1 does not fit t");
        assertThat(to.queryRows("SELECT id FROM t WHERE v = " + validValue)).containsExactly("1", "2");
        from.executeSql("UPDATE t SET v = " + validValue);
        assertThat(fixture.createSyncService().verify("job").isSuccessful()).isTrue();
    }

    @Test
    void characterWithoutUnicodeMappingStopsJob() {
        Db from = fixture.createDatabase(
                "from",
                "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9) CHARSET gbk)",
                "INSERT INTO t VALUES (1, '中?'), (2, x'a140')");
        Db to = fixture.createDatabase("to", "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9))");
        fixture.createJob(from.getUrl(), to.getUrl(), "- source: t");
        assertError(FAILED, fixture::catchUp).contains("id=2", "has no Unicode mapping");
        from.executeSql("UPDATE t SET v = NULL WHERE id = 2");
        fixture.catchUp();
        assertThat(to.queryRows("TABLE t")).containsExactly("1|中?", "2|null");
    }

    @Test
    void verifyReportsCorruptRowsAndRepairFixesThem() {
        Db from = fixture.createDatabase("from", USERS, INSERT_USERS_SQL);
        Db to = fixture.createDatabase("to");
        fixture.createJob(
                from.getUrl(),
                to.getUrl(),
                "- {source: users, select: 'SELECT id, CONCAT(email, city) AS both_ FROM source WHERE status > 0'}");
        fixture.catchUp();
        to.executeSql(
                "DELETE FROM users WHERE id = 1",
                "UPDATE users SET both_ = UPPER(both_) WHERE id = 2",
                "INSERT INTO users VALUES (10, 'filtered')");
        assertThat(fixture.createSyncService().verify("job").differences())
                .extracting(row -> row.key() + " " + row.kind())
                .containsExactlyInAnyOrder("id=1 MISSING", "id=2 CHANGED", "id=10 EXTRA");
        assertThatThrownBy(
                        () -> fixture.createSyncService().switchOver("job", false, SyncService.DEFAULT_FREEZE_TIMEOUT))
                .isInstanceOf(VerificationFailedException.class);
        from.executeSql("UPDATE users SET city = 'open' WHERE id = 3");
        assertThat(fixture.createSyncService().repair("job", false).rowsRepaired())
                .isEqualTo(3);
        assertThat(to.queryRows("TABLE users"))
                .isEqualTo(from.queryRows("SELECT id, CONCAT(email, city) FROM users WHERE status > 0"));
    }

    @Test
    void createRejectsUnsupportedConfigurations() {
        Db from = fixture.createDatabase(
                "from",
                USERS,
                INSERT_USERS_SQL,
                "CREATE TABLE keyless (a INT)",
                "CREATE FUNCTION f(a INT) RETURNS INT DETERMINISTIC RETURN a");
        Db to = fixture.createDatabase(
                "to",
                "CREATE TABLE full_ (id INT PRIMARY KEY)",
                "INSERT INTO full_ VALUES (1)",
                "CREATE TABLE dated (id DATE PRIMARY KEY)",
                "CREATE TABLE needy (id INT PRIMARY KEY, must INT NOT NULL)");
        BiFunction<String, String, AbstractStringAssert<?>> assertRejected = (target, list) -> assertError(
                REFUSED,
                () -> fixture.createJob(
                        from.getUrl(),
                        to.getUrl(),
                        "- source: users\n  target: " + target + "\n  select: SELECT " + list + " FROM source"));
        for (String call : List.of(
                "NOW()",
                "RAND()",
                "UUID()",
                "CURRENT_USER",
                "f(id)",
                "UNIX_TIMESTAMP()",
                "SLEEP(0)",
                "LOAD_FILE('x')")) {
            assertRejected.apply("t", "id, " + call + " AS x").contains("depend only on the row");
        }
        assertRejected.apply("t", "id, SUM(id) AS x").contains("group function");
        assertRejected.apply("t", "id, nope").contains("nope");
        assertRejected.apply("t", "email").contains("omits id");
        assertRejected.apply("full_", "id").contains("has rows");
        assertRejected.apply("dated", "id").contains("dated.id is date");
        assertRejected.apply("needy", "id").contains("needs a value for must");
        assertRejected.apply("needy", "id, id AS must, city").contains("no column city");
        assertError(REFUSED, () -> fixture.createJob(from.getUrl(), to.getUrl(), "- source: keyless"))
                .contains("primary key");
        assertError(REFUSED, () -> fixture.createJob(from.getUrl(), to.getUrl(), "- source: user"))
                .contains("no table user");
        assertError(REFUSED, () -> fixture.createJob(from.getUrl(), from.getUrl(), "- source: users"))
                .contains("own sources");
        assertThat(fixture.createSyncService().listStatuses()).isEmpty();
    }
}
