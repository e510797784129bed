package io.ringshift.router;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.ringshift.admin.StatementRuleAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.Fingerprint;
import io.ringshift.query.sql.SqlLexer;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.StatementRule;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLFeatureNotSupportedException;
import java.util.Collections;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;

/** Rules, metrics and the slow log. */
class WatchTest {
    private static final DifferentialFixture FIXTURE = new DifferentialFixture(DifferentialFixture.State.SPLIT);

    @AfterAll
    static void close() {
        FIXTURE.close();
    }

    private static Fingerprint computeFingerprint(String sql) throws QueryException {
        return SqlLexer.tokenize(sql, SqlDialect.DEFAULT).getFingerprint();
    }

    private static void updateRules(Consumer<StatementRuleAdmin> change) {
        try (AdminConnectionPool adminPool = DifferentialFixture.createAdminPool()) {
            change.accept(new StatementRuleAdmin(FIXTURE.store, adminPool));
        }
        long epoch = FIXTURE.store.read().getEpoch();
        await().until(() ->
                new ClientRegistry(FIXTURE.store).readAll().stream().allMatch(client -> client.seenEpoch() >= epoch));
    }

    @Test
    void fingerprintIgnoresOnlyLiteralsAndFormatting() throws Exception {
        Fingerprint plain = computeFingerprint("select * from t where a in (?) and b = ?");

        assertThat(computeFingerprint("/* c */ SELECT *\r\nFROM `T` WHERE a IN (1,'x', -2) AND b=0x00; -- d"))
                .isEqualTo(plain);
        assertThat(computeFingerprint("select * from t where a in (?) and c = ?")
                        .id())
                .isNotEqualTo(plain.id());
        assertThat(computeFingerprint("INSERT INTO `a b` VALUES (1, NOW(), 2, 3), (4, NOW(), 5, 6)")
                        .text())
                .isEqualTo("insert into `a b` values (?, now (), ?)");
        // Stored rules depend on it: the first 16 hex digits of the text's SHA-256.
        assertThat(computeFingerprint("SELECT 1").id()).isEqualTo("e1c71d1661ae46e0");
    }

    @Test
    void blockRuleRejectsFingerprintOnOpenConnectionUntilRemoved() throws Exception {
        String id = computeFingerprint("UPDATE users SET friend = 1 WHERE user_id = 1")
                .id();
        try (Connection driver = FIXTURE.connectDriver();
                PreparedStatement update = driver.prepareStatement("update users set friend = 777 where user_id = ?")) {
            update.setInt(1, 5);
            updateRules(rules -> rules.put(new StatementRule(id, "", 0)));

            assertThatThrownBy(update::executeUpdate).hasMessageContainingAll("blocked", "rule remove " + id);
            update.addBatch();
            assertThatThrownBy(update::executeBatch).hasMessageContaining("blocked");
            assertThat(DifferentialFixture.readRows(driver, "SELECT COUNT(*) FROM users WHERE friend = 777"))
                    .containsExactly("0");

            updateRules(rules -> rules.remove(id));
            assertThat(update.executeUpdate()).isEqualTo(1);
        }
    }

    @Test
    void throttleRuleRejectsStatementsThatExceedPoolWait() throws Exception {
        String sql = "SELECT born FROM users WHERE user_id = 3";
        String id = computeFingerprint(sql).id();
        try (Connection shortTimeout = FIXTURE.connectDriver("?poolWait=250ms");
                Connection defaultTimeout = FIXTURE.connectDriver()) {
            updateRules(rules -> rules.put(new StatementRule(id, "", 1)));

            assertThatThrownBy(() -> DifferentialFixture.executeSql(
                            shortTimeout, Collections.nCopies(20, sql).toArray(String[]::new)))
                    .hasMessageContaining("limited this statement to 1 per second");
            DifferentialFixture.executeSql(defaultTimeout, sql, sql);
        }
    }

    @Test
    void timersCountStatementsByKindShardAndOutcome() throws Exception {
        SimpleMeterRegistry registry = new SimpleMeterRegistry();
        long user = FIXTURE.findUserOnShard(1);
        try (Connection driver = FIXTURE.connectDriver("?commit=single-key")) {
            try (RingshiftMetrics metrics = new RingshiftMetrics()) {
                metrics.bindTo(registry);
                String read = "SELECT name FROM users WHERE user_id = " + user;
                DifferentialFixture.executeSql(driver, read, read, "SELECT name FROM users");
                assertThatThrownBy(() -> DifferentialFixture.executeSql(driver, "DELETE FROM users"))
                        .isInstanceOf(SQLFeatureNotSupportedException.class);
                assertThatThrownBy(() -> DifferentialFixture.executeSql(
                                driver, "INSERT INTO users (user_id) VALUES (" + user + ")"))
                        .hasMessageContaining("Duplicate");
            }
            DifferentialFixture.executeSql(driver, "SELECT name FROM users");
        }

        assertThat(registry.get("ringshift.statements")
                        .tags("cluster", FIXTURE.cluster, "server", "primary")
                        .timers())
                .map(timer -> getTag(timer, "kind") + " " + getTag(timer, "shard") + " " + getTag(timer, "outcome")
                        + " " + timer.count())
                .containsExactlyInAnyOrder(
                        "select s1 ok 2", "select (several) ok 1", "delete (none) refused 1", "insert s1 failed 1");
    }

    private static String getTag(Timer timer, String name) {
        return timer.getId().getTag(name);
    }

    @Test
    void slowLogOmitsLiteralsAndComments() throws Exception {
        PrintStream originalStderr = System.err;
        ByteArrayOutputStream log = new ByteArrayOutputStream();
        String sql =
                "SELECT /* secret */ SLEEP(0.05) FROM accounts WHERE email = 'user3@example.com' AND credit <> 4711";
        System.setErr(new PrintStream(log, true, UTF_8));
        try (Connection driver = FIXTURE.connectDriver("?slowStatement=40ms");
                Connection slowLogDisabled = FIXTURE.connectDriver("?slowStatement=0s")) {
            DifferentialFixture.executeSql(driver, sql);
            DifferentialFixture.executeSql(slowLogDisabled, sql);
        } finally {
            System.setErr(originalStderr);
        }

        assertThat(log.toString(UTF_8))
                .containsOnlyOnce("fingerprint " + computeFingerprint(sql).id()
                        + ": select sleep (?) from accounts where email = ? and credit <> ?")
                .doesNotContain("secret", "example.com");
    }
}
