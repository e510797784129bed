package io.ringshift.admin.schema;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.SingleShardFixture;
import io.ringshift.cluster.validation.TriggerGuard;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.Shard;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GuardTest {
    private static final String IF = "IF @ringshift_mover IS NULL THEN ";
    private static final String ON_T = " BEFORE INSERT ON t FOR EACH ROW ";

    private final SingleShardFixture site = SingleShardFixture.createWithHomeShard();

    @BeforeEach
    void createTable() {
        site.executeSql("CREATE TABLE t (k INT PRIMARY KEY, v VARCHAR(99) NOT NULL DEFAULT '', end INT)");
    }

    @AfterEach
    void close() {
        site.close();
    }

    private void installGuards() {
        site.tables.add("t", "k", true, List.of());
    }

    private String insert(int key, boolean asRebalancer) {
        site.executeSql(
                "SET @ringshift_mover = " + (asRebalancer ? "1" : "NULL"), "INSERT INTO t (k) VALUES (" + key + ")");
        return site.queryColumn(site.home, "SELECT v FROM t WHERE k = " + key).get(0);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                IF + "SET NEW.v = 'x'; END IF",
                "b: BEGIN /* why */ if (@RINGSHIFT_MOVER is null) then SET NEW.v = 'x'; end if; END b",
                IF + "IF NEW.k < 0 THEN DO 1; ELSEIF NEW.k = 0 THEN DO 2; ELSE SET NEW.v = 'x'; END IF; END IF",
                IF + "SET NEW.v = CASE WHEN NEW.end THEN IF(1, 'a', 'b') ELSE IF(1, 'x', '; END IF') END; END IF",
                IF + "CASE NEW.k WHEN 0 THEN DO IF(1, 2, 3); ELSE IF 1 THEN SET NEW.v = 'x'; END IF; END CASE; END IF",
                IF
                        + "l: LOOP IF 1 THEN LEAVE l; END IF; END LOOP l; WHILE NEW.v = '' DO IF 1 THEN SET NEW.v = 'x'; END IF; END WHILE; END IF"
            })
    void acceptsAHandWrittenGuardAsItIs(String body) {
        site.executeSql("CREATE TRIGGER g" + ON_T + body);

        site.tables.add("t", "k", false, List.of());

        assertThat(insert(1, false)).isEqualTo("x");
        assertThat(insert(2, true)).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SET NEW.v = 'x'",
                "SET NEW.v = 'x' -- " + IF,
                "SET NEW.v = 'x' # end\n",
                "SET NEW.v = 'x'; -- done",
                "SET NEW.v = 'x' /* ; */",
                "SET NEW.v = CONCAT('it''s \\\\ \\n😀', _latin1 x'e9', \"?\")",
                IF + "DO 1; ELSE SET NEW.v = 'x'; END IF",
                IF + "DO 1; ELSEIF 1 THEN SET NEW.v = 'x'; END IF",
                "BEGIN " + IF + "DO 1; END IF; SET NEW.v = 'x'; END",
                "BEGIN " + IF + "DO IF(1, 2, 3); END IF; IF 1 THEN SET NEW.v = 'x'; END IF; END",
                "BEGIN SET NEW.v = 'x'; " + IF + "DO 1; END IF; END",
                "IF @ringshift_mover IS NULL OR 1 THEN SET NEW.v = 'x'; END IF",
                "b: BEGIN DECLARE n INT; DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN IF 1 THEN SET n = 1; END IF; END; SET NEW.v = 'x'; END"
            })
    void wrapsUnguardedTriggerAndPreservesBehaviour(String body) {
        site.executeSql("CREATE TRIGGER g" + ON_T + body);
        String before = insert(1, false);
        assertThat(insert(2, true)).isNotEmpty();
        site.assertRejected(() -> site.tables.add("t", "k", false, List.of()))
                .contains("trigger g on t", "--guard-triggers");

        installGuards();

        assertThat(insert(3, false)).isEqualTo(before);
        assertThat(insert(4, true)).isEmpty();
        assertThat(site.tables.check("t", "k")).isEmpty();
    }

    @Test
    void keepsDefinerModeAndOrder() {
        site.createHomeAccount("ALL");
        site.executeSql(
                "CREATE TRIGGER z" + ON_T + "SET NEW.v = CONCAT(NEW.v, 'z')",
                "CREATE TRIGGER m" + ON_T + IF + "SET NEW.v = CONCAT(NEW.v, 'm'); END IF",
                "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', collation_connection = latin1_bin",
                "CREATE DEFINER = " + site.database + " TRIGGER `a ``b`" + ON_T
                        + "PRECEDES z SET NEW.\"v\" = NEW.v || 'é\\'");
        List<TriggerDefinition> before = site.readTriggers(site.home);

        installGuards();

        assertThat(site.readTriggers(site.home))
                .usingRecursiveFieldByFieldElementComparatorIgnoringFields("body")
                .isEqualTo(before);
        assertThat(insert(1, false)).isEqualTo("é\\zm");
        assertThat(insert(2, true)).isEmpty();
    }

    @Test
    void triggersFireForEveryWriteDuringRewrite() {
        for (int i = 0; i < 5; i++) {
            site.executeSql("CREATE TRIGGER g" + i + ON_T + "SET NEW.v = CONCAT(NEW.v, " + i + ")");
        }
        AtomicBoolean stop = new AtomicBoolean();
        AtomicInteger written = new AtomicInteger();
        CompletableFuture<Void> writer = CompletableFuture.runAsync(() -> site.fleet.run(site.home, session -> {
            while (!stop.get()) {
                session.update("INSERT INTO t (k) VALUES (" + written.incrementAndGet() + ")");
            }
        }));
        try {
            Awaitility.await().until(() -> written.get() > 1);
            installGuards();
        } finally {
            stop.set(true);
        }
        writer.join();

        assertThat(site.queryColumn(site.home, "SELECT DISTINCT v FROM t")).containsExactly("01234");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void interruptedRewriteFiresOnceAndCompletesOnRetry(boolean crashedAfterDrop) {
        site.executeSql(
                "CREATE TRIGGER `é`" + ON_T + "SET NEW.v = CONCAT(NEW.v, 'a')",
                "CREATE TRIGGER b" + ON_T + "SET NEW.v = CONCAT(NEW.v, 'b')");
        site.fleet.run(
                site.home,
                TriggerGuardInstaller.buildFallbackTrigger(
                        site.readTriggers(site.home).get(0))::create);
        if (crashedAfterDrop) {
            site.executeSql("DROP TRIGGER `é`");
        }
        assertThat(insert(1, false)).isEqualTo("ab");

        installGuards();

        assertThat(site.readTriggers(site.home))
                .extracting(TriggerDefinition::name)
                .containsExactly("é", "b");
        assertThat(insert(2, false)).isEqualTo("ab");
        assertThat(insert(3, true)).isEmpty();
    }

    @Test
    void doesNotRewriteTriggersItCannotRecreate() {
        site.executeSql("CREATE TRIGGER g" + ON_T + "SET NEW.v = 'x'");
        List<TriggerDefinition> before = site.readTriggers(site.home);
        Shard limited = site.createHomeAccount("ALL");
        site.store.update(current ->
                current.next(draft -> draft.put(current.getHomeShard().withUrl(limited.url()))));

        site.assertRejected(this::installGuards).contains("they are unchanged");

        assertThat(site.readTriggers(site.home)).isEqualTo(before);
        assertThat(insert(1, false)).isEqualTo("x");
    }

    @Tag("long")
    @Test
    void failsWhenBlockedByLongTransaction() throws SQLException {
        site.executeSql("CREATE TRIGGER g" + ON_T + "SET NEW.v = 'x'");
        try (Connection open = site.server.connect(site.database);
                Statement statement = open.createStatement()) {
            open.setAutoCommit(false);
            statement.execute("INSERT INTO t (k) VALUES (1)");

            site.assertRejected(this::installGuards).contains("Blocked by connection");
        }
    }

    @Test
    void rejectedRegistrationInstallsNoGuards() {
        site.executeSql("CREATE TRIGGER g" + ON_T + "SET NEW.v = 'x'", "ALTER TABLE t ADD UNIQUE (v)");

        site.assertRejected(this::installGuards).contains("unique key v");

        assertThat(site.readTriggers(site.home)).noneMatch(TriggerGuard::isGuarded);
    }
}
