package io.ringshift.migrator.sync;

import static io.ringshift.migrator.preflight.PreflightFixture.assertError;
import static io.ringshift.ring.RingshiftException.Kind.FAILED;
import static io.ringshift.ring.RingshiftException.Kind.REFUSED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.ringshift.connectors.mysql.pipeline.SinkTable;
import io.ringshift.connectors.mysql.pipeline.TableSink;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.replication.JobFencedException;
import io.ringshift.replication.Row;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncState;
import io.ringshift.sandbox.PostgresServer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import org.assertj.core.api.AbstractStringAssert;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.api.io.TempDir;

@EnabledIf("io.ringshift.sandbox.PostgresServer#isAvailable")
class PostgresTest {
    private static final String USERS =
            "CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(40) NOT NULL, city VARCHAR(20), UNIQUE KEY by_email (email), KEY by_city (city(3), id DESC))";
    private static final String INSERT_USERS_SQL =
            "INSERT INTO users VALUES (1, 'a', 'Oslo'), (2, 'b', NULL), (3, 'c', 'Rome')";

    private final SyncFixture fixture = new SyncFixture();

    @AfterEach
    void close() {
        fixture.close();
    }

    @Test
    void tableIsCreatedReplicatedAndRepaired() {
        Db from = fixture.createDatabase(
                "from",
                USERS,
                "SET cte_max_recursion_depth = 6000",
                "INSERT INTO users WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 5500) SELECT i, CONCAT('u', i), 'Oslo' FROM n");
        PostgresFixture to = PostgresFixture.create();
        String table = "\"my \"\"s\".\"Us?e%rs\"";
        fixture.createJob(
                from.getUrl(), to.getTargetConfig("?schema=my%20%22s"), "- {source: users, target: 'Us?e%rs'}");
        assertThat(to.queryRows("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'my%'"))
                .isEmpty();
        fixture.catchUp();
        assertThat(
                        to.queryRows(
                                "SELECT indexdef LIKE '%UNIQUE%', split_part(indexdef, 'btree ', 2) FROM pg_indexes WHERE tablename LIKE 'Us%'"))
                .containsExactly("f|(substr(city, 1, 3), id DESC)", "t|(email)", "t|(id)");

        from.executeSql(
                "UPDATE users SET email = 'spare' WHERE id = 1",
                "UPDATE users SET email = 'u1' WHERE id = 2",
                "UPDATE users SET email = 'u2' WHERE id = 1",
                "UPDATE users SET id = 9000 WHERE id = 3");
        fixture.catchUp();
        assertThat(to.queryRows("TABLE " + table)).isEqualTo(from.queryRows("TABLE users"));

        from.executeSql("ALTER TABLE users ADD `a\"%s` TIME NOT NULL DEFAULT '30:00:00'");
        fixture.catchUp();
        assertThat(to.queryRows("SELECT DISTINCT \"a\"\"%s\"::text FROM " + table))
                .containsExactly("30:00:00");
        from.executeSql("ALTER TABLE users DROP email", "INSERT INTO users (id) VALUES (9001)");
        fixture.catchUp();
        assertThat(to.queryRows("SELECT id, email FROM " + table + " WHERE id >= 9000"))
                .containsExactly("9000|u3", "9001|null");

        to.executeSql(
                "DELETE FROM " + table + " WHERE id = 5",
                "UPDATE " + table + " SET city = 'Oslo ' WHERE id = 6",
                "INSERT INTO " + table + " (id) VALUES (9999)");
        assertThat(fixture.createSyncService().verify("job").differences())
                .extracting(row -> row.key() + " " + row.kind())
                .containsExactlyInAnyOrder("id=5 MISSING", "id=6 CHANGED", "id=9999 EXTRA");
        assertThat(fixture.createSyncService().repair("job", false).rowsRepaired())
                .isEqualTo(3);
        assertThat(to.queryRows("SELECT id, city FROM " + table))
                .isEqualTo(from.queryRows("SELECT id, city FROM users"));
    }

    @Test
    void existingTableKeepsUnmappedColumnsAndTriggersDoNotFire() {
        Db from = fixture.createDatabase("from", USERS, INSERT_USERS_SQL);
        PostgresFixture to = PostgresFixture.create(
                "CREATE TABLE cities (name text PRIMARY KEY)",
                "CREATE TABLE users (\"ID\" bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email varchar(9), city text REFERENCES cities, note text DEFAULT 'new')",
                "CREATE UNIQUE INDEX ON users (left(email, 1)) WHERE email <> ''",
                "CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.email = NULL; RETURN NEW; END'",
                "CREATE TRIGGER spoil BEFORE INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION spoil()");
        fixture.createJob(from.getUrl(), to.getTargetConfig(), "- source: users");
        fixture.catchUp();
        to.executeSql("SET session_replication_role = replica", "UPDATE users SET note = 'kept'");
        from.executeSql("UPDATE users SET city = 'Bern' WHERE id = 2", "INSERT INTO users VALUES (4, 'd', NULL)");
        fixture.catchUp();
        List<String> rows = List.of("1|a|Oslo|kept", "2|b|Bern|kept", "3|c|Rome|kept", "4|d|null|new");
        assertThat(to.queryRows("TABLE users")).isEqualTo(rows);

        from.executeSql("INSERT INTO users VALUES (5, 'another', NULL)");
        assertError(FAILED, fixture::catchUp).contains("id=5", "id=1", "unique key");
        from.executeSql("UPDATE users SET email = 'far too long' WHERE id = 5");
        assertError(FAILED, fixture::catchUp)
                .contains("The row id=5 does not fit users", "email is character varying(9)");
        assertThat(to.queryRows("TABLE users")).isEqualTo(rows);
    }

    @Test
    void createRejectsUnsupportedConfigurations() {
        Db from = fixture.createDatabase("from", USERS, INSERT_USERS_SQL);
        String role = fixture.name;
        PostgresFixture to = PostgresFixture.create(
                "CREATE TABLE filled AS SELECT 1 AS id; ALTER TABLE filled ADD PRIMARY KEY (id)",
                "CREATE TABLE keyless (id int)",
                "CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY)",
                "CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE)",
                "CREATE TABLE floating (id real PRIMARY KEY)",
                "CREATE TABLE needy (id int PRIMARY KEY, must int NOT NULL)",
                "CREATE TABLE child (id int PRIMARY KEY REFERENCES filled)",
                "CREATE TABLE ruled (id int PRIMARY KEY); CREATE RULE r AS ON INSERT TO ruled DO INSTEAD NOTHING; ALTER TABLE ruled ENABLE ALWAYS RULE r");
        to.executeSql("CREATE ROLE " + role + " LOGIN PASSWORD '" + to.server().password() + "'");
        BiFunction<String, String, AbstractStringAssert<?>> assertRejected = (url, entry) ->
                assertError(REFUSED, () -> fixture.createJob(from.getUrl(), url, "- {source: users, " + entry + "}"));
        String id = "select: SELECT id FROM source, target: ";
        assertRejected.apply(to.getTargetConfig(), id + "filled").contains("has rows");
        assertRejected.apply(to.getTargetConfig(), id + "keyless").contains("needs a primary key");
        assertRejected.apply(to.getTargetConfig(), id + "unlogged").contains("logged table");
        assertRejected.apply(to.getTargetConfig(), id + "deferred").contains("DEFERRABLE");
        assertRejected.apply(to.getTargetConfig(), id + "floating").contains("floating.id is real", "to integer");
        assertRejected.apply(to.getTargetConfig(), id + "needy").contains("needs a value for must");
        assertRejected.apply(to.getTargetConfig(), id + "ruled").contains("rule r");
        assertRejected.apply(to.getTargetConfig(), id + "é".repeat(32)).contains("63 bytes");
        assertRejected
                .apply(to.getTargetConfig(), "select: 'SELECT id, city AS " + "c".repeat(64) + " FROM source'")
                .contains("63 bytes");
        assertRejected
                .apply(to.getTargetConfig(), "select: 'SELECT id, city AS xmin FROM source'")
                .contains("xmin");
        assertRejected.apply(to.getTargetConfig(), "key: id").contains("no shard key");
        assertRejected.apply(to.getTargetConfig("_not"), id + "t").contains("127.0.0.1", "does not exist", "Create it");
        assertRejected.apply(to.server().url(to.name()), id + "t").contains("password authentication failed");
        assertRejected.apply(to.getTargetConfig("?sslmode=require"), id + "t").contains("SSL");
        assertRejected
                .apply(
                        PostgresFixture.create(to.server(), "ENCODING LATIN1 TEMPLATE template0")
                                .getTargetConfig(),
                        id + "t")
                .contains("UTF8");

        String unprivilegedTarget = to.getTargetConfig().replace("admin@", role + "@");
        to.executeSql("REVOKE CREATE ON SCHEMA public FROM PUBLIC");
        assertRejected.apply(unprivilegedTarget, id + "t").contains("grant USAGE and CREATE");
        to.executeSql("GRANT CREATE ON SCHEMA public TO " + role);
        assertRejected.apply(unprivilegedTarget, id + "child").contains("needs SELECT, INSERT");
        to.executeSql("GRANT ALL ON child TO " + role);
        assertRejected
                .apply(unprivilegedTarget, id + "child")
                .contains("foreign key child_id_fkey", "session_replication_role");
        assertThat(fixture.createSyncService().listStatuses()).isEmpty();

        fixture.createJob(from.getUrl(), unprivilegedTarget, "- source: users");
        fixture.catchUp();
        assertThat(to.queryRows("TABLE users")).isEqualTo(from.queryRows("TABLE users"));
    }

    @Test
    void replacedRunnerIsFencedAndWritesNothing() throws Exception {
        Db from = fixture.createDatabase("from", USERS, INSERT_USERS_SQL);
        PostgresFixture to = PostgresFixture.create();
        fixture.createJob(from.getUrl(), to.getTargetConfig(), "- source: users");
        fixture.catchUp();
        SyncState state = new SyncJobStore(fixture.store).read("job");
        try (SyncEndpoints staleEndpoints = fixture.openEndpoints(state)) {
            TargetTablePlan tablePlan = TargetTablePlan.of(state.getSpec().tables(), staleEndpoints.source())
                    .get(0);
            TableSink database = (TableSink) staleEndpoints.target();
            SinkTable table = database.openTable(tablePlan);
            List<Row> stale = staleEndpoints.rows().readFirstRows(table.getMapping(), 3);
            FutureTask<Boolean> staleWrite =
                    new FutureTask<>(() -> table.applyChanges(Set.of(), stale, Set.of()), true);
            try (Connection blocker = lockRows(to, "id = 3")) {
                // The old runner now holds locks on the fencing token and two rows, as a paused runner would.
                new Thread(staleWrite).start();
                awaitBlocked(to);
                from.executeSql("UPDATE users SET city = 'new' WHERE id = 1");
                fixture.catchUp();
                blocker.rollback();
            }
            assertThatThrownBy(() -> staleWrite.get(60, TimeUnit.SECONDS)).hasCauseInstanceOf(JobFencedException.class);
            fixture.createSyncService().remove("job", false);
            for (Runnable write : List.<Runnable>of(
                    database::fencePreviousRunners,
                    () -> table.insertRows(stale),
                    () -> database.makeColumnOptional(tablePlan, "email"))) {
                assertThatThrownBy(write::run).isInstanceOf(JobFencedException.class);
            }
        }
        assertThat(to.queryRows("TABLE users")).contains("1|a|new").isEqualTo(from.queryRows("TABLE users"));
    }

    @Test
    void continuousSyncSurvivesKilledConnectionsAndInterruptCancelsLockWait() throws Exception {
        Db from = fixture.createDatabase("from", USERS, INSERT_USERS_SQL);
        PostgresFixture to = PostgresFixture.create();
        fixture.createJob(from.getUrl(), to.getTargetConfig(), "- source: users");
        SyncFixture.BackgroundJob job = fixture.startJob();
        job.waitUntil(() -> assertThat(fixture.notices).anyMatch(notice -> notice.startsWith("Caught up")));
        assertThat(
                        to.queryRows(
                                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'ringshift%'"))
                .contains("t");
        from.executeSql("DELETE FROM users WHERE id = 1");
        job.waitUntil(() -> assertThat(to.queryRows("SELECT id FROM users")).containsExactly("2", "3"));
        try (Connection blocker = lockRows(to, "id = 2")) {
            from.executeSql("DELETE FROM users WHERE id = 2");
            awaitBlocked(to);
            await().atMost(Duration.ofSeconds(20)).untilAsserted(job::close);
            assertThat(job.awaitFailureMessage()).startsWith("Interrupted.");
            blocker.rollback();
        }
        fixture.catchUp();
        assertThat(to.queryRows("SELECT id FROM users")).containsExactly("3");
    }

    @Test
    @Tag("long")
    void verifiesServerCertificateWhenUrlRequiresIt(@TempDir Path directory) throws Exception {
        Db from = fixture.createDatabase("from", USERS, INSERT_USERS_SQL);
        try (PostgresServer server = PostgresServer.start()) {
            PostgresFixture to = PostgresFixture.create(server, "");
            Path data = Path.of(to.queryRows("SHOW data_directory").get(0));
            for (Path certificateDirectory : List.of(data, directory)) {
                String openssl =
                        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt";
                assertThat(new ProcessBuilder(openssl.split(" "))
                                .directory(certificateDirectory.toFile())
                                .start()
                                .waitFor())
                        .isZero();
            }
            Files.setOwner(data.resolve("server.key"), Files.getOwner(data));
            to.executeSql("ALTER SYSTEM SET ssl = on");
            server.restart();
            fixture.createJob(from.getUrl(), to.getTargetConfig(""), "- source: users");
            assertThat(new SyncJobStore(fixture.store)
                            .read("job")
                            .getSpec()
                            .to()
                            .toString())
                    .endsWith("?sslmode=require");
            String options = "?sslmode=verify-full&sslrootcert=";
            assertError(
                            REFUSED,
                            () -> fixture.createJob(
                                    from.getUrl(),
                                    to.getTargetConfig(options + directory.resolve("server.crt")),
                                    "- source: users"))
                    .contains("The target 127.0.0.1:", "SSL");
            fixture.createJob(
                    from.getUrl(), to.getTargetConfig(options + data.resolve("server.crt")), "- source: users");
            fixture.catchUp();
            assertThat(to.queryRows("TABLE users")).isEqualTo(from.queryRows("TABLE users"));
        }
    }

    private static Connection lockRows(PostgresFixture to, String row) throws SQLException {
        Connection connection = to.connect();
        connection.setAutoCommit(false);
        try (Statement statement = connection.createStatement()) {
            statement.execute("SELECT FROM users WHERE " + row + " FOR UPDATE");
        }
        return connection;
    }

    private static void awaitBlocked(PostgresFixture to) {
        await().atMost(Duration.ofSeconds(60))
                .until(() -> !to.queryRows(
                                "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
                        .isEmpty());
    }
}
