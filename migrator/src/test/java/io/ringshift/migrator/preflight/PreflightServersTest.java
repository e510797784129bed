package io.ringshift.migrator.preflight;

import io.ringshift.ring.Shard;
import io.ringshift.sandbox.MysqlServer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PreflightServersTest {
    private static final String GLOBAL_PRIVILEGES =
            "REPLICATION CLIENT, REPLICATION SLAVE, CONNECTION_ADMIN, XA_RECOVER_ADMIN";
    private static final String DATABASE_PRIVILEGES =
            "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, REFERENCES, TRIGGER, EXECUTE";

    /** Its settings are changed, so it is not one of the shared servers. */
    private static MysqlServer dedicatedServer;

    private final PreflightFixture fixture = new PreflightFixture("CREATE TABLE t (k INT NOT NULL UNIQUE, v INT)");

    @BeforeAll
    static void startServer() {
        dedicatedServer = MysqlServer.start("--binlog-ignore-db=hidden");
    }

    @AfterAll
    static void stopServer() {
        dedicatedServer.close();
    }

    @BeforeEach
    void registerTables() {
        fixture.shardBy("k", "t");
    }

    @AfterEach
    void close() {
        fixture.close();
    }

    private void addTarget(String url) {
        fixture.shards.add(Shard.of("s1", url, 1));
    }

    private void addTargetWithNewAccount() {
        dedicatedServer.execute(
                "", "CREATE USER " + fixture.name + " IDENTIFIED BY '" + dedicatedServer.password() + "'");
        addTarget(dedicatedServer.url(fixture.name).replace(dedicatedServer.user() + "@", fixture.name + "@"));
    }

    private void grant(String privileges, String scope) {
        dedicatedServer.execute("", "GRANT " + privileges + " ON " + scope + " TO " + fixture.name);
    }

    @ParameterizedTest
    @CsvSource({
        "binlog_format, MIXED",
        "binlog_order_commits, OFF",
        "binlog_expire_logs_seconds, 600",
        "read_only, ON",
        "max_allowed_packet, 1048576",
        "sql_require_primary_key, ON"
    })
    void reportsUnsupportedServerVariable(String variable, String value) {
        addTarget(dedicatedServer.url(fixture.name));
        dedicatedServer.execute("", "SET GLOBAL " + variable + " = " + value);
        try {
            fixture.assertPreflightRejected().contains("Shard s1", variable).hasLineCount(1);
        } finally {
            dedicatedServer.execute("", "SET GLOBAL " + variable + " = DEFAULT");
        }
        fixture.runPreflight();
    }

    @Test
    void rejectsDatabaseIgnoredByBinlog() {
        addTarget(dedicatedServer.url("hidden"));

        fixture.assertPreflightRejected().contains("binlog-ignore-db", "hidden");
    }

    @Test
    @Tag("long")
    void rejectsDisabledBinlogNameCaseMismatchAndUnreachableServer() {
        try (MysqlServer misconfiguredServer = MysqlServer.start("--skip-log-bin", "--lower-case-table-names=1")) {
            addTarget(misconfiguredServer.url(fixture.name));
            fixture.assertPreflightRejected().contains("log_bin", "lower_case_table_names is 1");

            misconfiguredServer.kill();
            fixture.assertPreflightRejected()
                    .contains("Shard s1 (" + misconfiguredServer + ")", "Check that the server is running");
        }
    }

    @Test
    void rejectsWrongPassword() {
        addTargetWithNewAccount();
        dedicatedServer.execute("", "ALTER USER " + fixture.name + " IDENTIFIED BY 'changed'");

        fixture.assertPreflightRejected().contains("Shard s1", "Access denied", "RINGSHIFT_PASSWORD");
    }

    @Test
    void suggestedGrantsSufficeToCreateTables() {
        addTargetWithNewAccount();

        String message = fixture.assertPreflightRejected()
                .contains("REPLICATION SLAVE", "CONNECTION_ADMIN", "TRIGGER")
                .actual();
        message.lines().skip(1).forEach(line -> dedicatedServer.execute("", line.substring(line.indexOf("GRANT"))));

        fixture.runPreflight();
        fixture.copyTablesTo("s1");
    }

    @Test
    void acceptsPrivilegesFromActiveRolesAndWildcards() {
        addTargetWithNewAccount();
        String role = fixture.name + "_role";
        dedicatedServer.execute(
                "",
                "CREATE ROLE " + role,
                "GRANT " + GLOBAL_PRIVILEGES + " ON *.* TO " + role,
                "GRANT ALL ON `rig\\_%`.* TO " + role,
                "GRANT " + role + " TO " + fixture.name);
        fixture.assertPreflightRejected().contains("lacks privileges");

        dedicatedServer.execute("", "SET DEFAULT ROLE ALL TO " + fixture.name);

        fixture.runPreflight();
    }

    @Test
    void requiresUsableTriggerDefinerOnTarget() {
        String definer = fixture.name + "_definer";
        fixture.executeSql(
                "s0",
                "CREATE USER " + definer,
                "CREATE DEFINER = " + definer + " TRIGGER g BEFORE INSERT ON t FOR EACH ROW"
                        + " IF @ringshift_mover IS NULL THEN DO 1; END IF");
        addTargetWithNewAccount();
        grant(GLOBAL_PRIVILEGES, "*.*");
        grant(DATABASE_PRIVILEGES, fixture.name + ".*");
        fixture.assertPreflightRejected().contains("trigger g", "log_bin_trust_function_creators");

        dedicatedServer.execute("", "SET GLOBAL log_bin_trust_function_creators = ON");
        fixture.assertPreflightRejected().contains("may not use");
        grant(
                fixture.fleet
                                .call(
                                        fixture.store.read().getHomeShard(),
                                        session -> session.queryString("SELECT VERSION()"))
                                .orElseThrow()
                                .startsWith("8.0")
                        ? "SET_USER_ID"
                        : "SET_ANY_DEFINER",
                "*.*");
        fixture.assertPreflightRejected().contains("GRANT SELECT ON mysql.*");
        grant("SELECT", "mysql.*");
        fixture.assertPreflightRejected().contains("does not exist on this server");
        dedicatedServer.execute("", "CREATE USER " + definer);
        fixture.assertPreflightRejected().contains("lacks the privileges to run it");
        dedicatedServer.execute("", "GRANT TRIGGER, SYSTEM_USER ON *.* TO " + definer);
        fixture.assertPreflightRejected().contains("GRANT SYSTEM_USER");
        grant("SYSTEM_USER", "*.*");

        fixture.runPreflight();
        fixture.copyTablesTo("s1");
        fixture.executeSql("s1", "INSERT INTO t VALUES (1, 1)");
    }
}
