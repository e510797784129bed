package io.ringshift.admin.validation;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.SingleShardFixture;
import io.ringshift.admin.recovery.ClusterHealthCheck;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TableValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Triggers that use sharded tables. {@code payments} is sharded by {@code user_id}, and {@code accounts} by {@code id}. */
class TriggerKeyRuleTest {
    private static final String PAYMENTS = " (user_id INT, n INT, seller_id INT, amount INT, PRIMARY KEY (user_id, n))";
    private static final String ACCOUNTS = " (id INT PRIMARY KEY, balance INT)";
    private static final String UNBOUND = "UPDATE accounts SET balance = balance + NEW.amount WHERE id = NEW.seller_id";
    private static final String BOUND = UNBOUND.replace("seller_id", "user_id");

    private final SingleShardFixture site = SingleShardFixture.createWithHomeShard();

    @AfterEach
    void close() {
        site.close();
    }

    private void createTables() {
        site.executeSql("CREATE TABLE payments" + PAYMENTS, "CREATE TABLE accounts" + ACCOUNTS);
    }

    private void addTable(String table, String key, String... uniquePerShard) {
        site.tables.add(table, key, false, List.of(uniquePerShard));
    }

    private void replaceTrigger(String body) {
        site.executeSql(
                "DROP TRIGGER IF EXISTS credit",
                "CREATE TRIGGER credit AFTER INSERT ON payments FOR EACH ROW IF @ringshift_mover IS NULL THEN " + body
                        + "; END IF");
    }

    private List<String> getHealthProblems() {
        return ClusterHealthCheck.checkShards(site.store, site.fleet, site.store.read()).stream()
                .map(ClusterHealthCheck.Report::problem)
                .filter(Objects::nonNull)
                .toList();
    }

    private List<ValidationIssue> recheckTable(AdminConnection session, String table) {
        return new TableValidator(session, ShardSchemaSnapshot.read(session, site.home))
                .revalidate(site.store.read(), site.store.read().getTable(table));
    }

    @Test
    void acceptsOnlyStatementsThatAreBoundToTheRowsKey() {
        createTables();
        site.executeSql(
                "CREATE TABLE notes (id INT, email VARCHAR(9) UNIQUE, PRIMARY KEY (id))",
                "CREATE TABLE tags (name VARCHAR(9) PRIMARY KEY)",
                "CREATE TABLE flags (id TINYINT PRIMARY KEY)",
                "CREATE TABLE refunds (user_id INT PRIMARY KEY, account INT, FOREIGN KEY (account) REFERENCES accounts (id))");
        addTable("payments", "user_id");
        addTable("accounts", "id");
        addTable("notes", "id", "email");
        addTable("tags", "name");
        addTable("flags", "id");
        addTable("refunds", "user_id");
        String accepted = """
                UPDATE accounts SET balance = 1 WHERE id = NEW.user_id
                UPDATE accounts AS a SET a.balance = 1 WHERE balance BETWEEN 1 AND 2 AND (new.`USER_ID` = a.id AND (balance = 1 OR 2)) LIMIT 1
                DELETE FROM accounts WHERE accounts.id = NEW.user_id
                DELETE a FROM accounts a JOIN notes n ON n.id = a.id WHERE a.id = NEW.user_id
                DO (SELECT COUNT(*) FROM accounts a LEFT JOIN notes n ON n.id = NEW.user_id AND n.email > '' WHERE a.id = NEW.user_id)
                SELECT balance INTO @b FROM accounts WHERE id = NEW.user_id FOR UPDATE
                INSERT INTO accounts VALUES (NEW.user_id, 1), (NEW.user_id, IF(1, 2, 3))
                INSERT INTO accounts (balance, id) VALUES (1, NEW.user_id) ON DUPLICATE KEY UPDATE balance = balance + 1
                REPLACE accounts SET balance = 1, id = NEW.user_id
                INSERT INTO notes (id) SELECT NEW.user_id FROM accounts WHERE id = NEW.user_id
                INSERT INTO flags VALUES (NEW.user_id)
                INSERT INTO refunds VALUES (NEW.user_id, NULL)
                """;
        String rejected = """
                UPDATE accounts SET balance = 1 WHERE id = NEW.seller_id
                UPDATE accounts SET balance = 1
                UPDATE accounts SET balance = (id = NEW.user_id)
                UPDATE accounts SET balance = 1 WHERE id = NEW.user_id + 1
                UPDATE accounts SET balance = 1 WHERE id >= NEW.user_id
                UPDATE accounts SET balance = 1 WHERE NOT id = NEW.user_id
                UPDATE accounts SET balance = 1 WHERE id = NEW.user_id AND balance = 1 OR balance = 2
                UPDATE accounts SET balance = 1 WHERE id = NEW.user_id AND balance = 1 || balance = 2
                UPDATE accounts SET balance = 1 WHERE balance BETWEEN 0 AND id = NEW.user_id
                UPDATE accounts SET balance = 1 WHERE CASE WHEN 1 AND id = NEW.user_id AND 1 THEN 0 ELSE 1 END
                UPDATE accounts SET balance = 1 WHERE (SELECT 1 AND id = NEW.user_id AND 1) = 0
                UPDATE accounts SET id = 5 WHERE id = NEW.user_id
                BEGIN DECLARE x, id INT DEFAULT NEW.user_id; DELETE FROM accounts WHERE id = NEW.user_id; END
                BEGIN DECLARE c CURSOR FOR SELECT id FROM accounts; DELETE FROM accounts WHERE id = NEW.user_id; END
                DO (SELECT COUNT(*) FROM accounts a, notes n WHERE a.id = NEW.user_id)
                DO (SELECT COUNT(*) FROM accounts a, notes n WHERE a.id = n.id)
                DO (SELECT COUNT(*) FROM accounts a LEFT JOIN notes n ON n.id = NEW.user_id AND a.id = NEW.user_id)
                DO (SELECT COUNT(*) FROM accounts a RIGHT JOIN notes n ON n.id = NEW.user_id WHERE a.id <=> NULL)
                DO (SELECT COUNT(*) FROM accounts a FORCE INDEX FOR ORDER BY (PRIMARY), notes WHERE a.id = NEW.user_id)
                DO (SELECT 1 FROM accounts UNION SELECT 1 FROM accounts WHERE id = NEW.user_id)
                DO EXISTS (TABLE accounts)
                DO (SELECT COUNT(*) FROM { OJ accounts LEFT JOIN notes n ON n.id = NEW.user_id })
                INSERT INTO accounts VALUES (NEW.user_id, 1), (NEW.seller_id, 1)
                INSERT INTO accounts (balance, id) VALUES (NEW.user_id, 1)
                INSERT INTO accounts (balance) VALUES (NEW.user_id)
                INSERT INTO accounts SELECT NEW.user_id, 1 UNION SELECT 7, 1
                INSERT INTO accounts VALUES (NEW.user_id, 1) ON DUPLICATE KEY UPDATE id = 7
                INSERT INTO notes (id) SELECT NEW.user_id FROM accounts
                REPLACE INTO notes VALUES (NEW.user_id, 'a')
                INSERT IGNORE INTO flags VALUES (NEW.user_id)
                INSERT INTO refunds VALUES (NEW.user_id, NEW.seller_id)
                DELETE FROM tags WHERE name = NEW.user_id
                """;
        SoftAssertions assertions = new SoftAssertions();
        site.fleet.run(site.home, session -> {
            accepted.lines().forEach(body -> {
                replaceTrigger(body);
                assertions
                        .assertThat(recheckTable(session, "payments"))
                        .as(body)
                        .isEmpty();
            });
            rejected.lines().forEach(body -> {
                replaceTrigger(body);
                assertions
                        .assertThat(recheckTable(session, "payments").toString())
                        .as(body)
                        .contains("The trigger credit on payments");
            });
        });
        assertions.assertAll();
    }

    @Test
    void rejectsTheSecondDeclarationInEitherOrder() {
        createTables();
        replaceTrigger(UNBOUND);

        addTable("payments", "user_id");
        site.assertRejected(() -> addTable("accounts", "id"))
                .contains("trigger credit on payments", "id = NEW.user_id");
        site.tables.remove("payments");
        addTable("accounts", "id");
        site.assertRejected(() -> addTable("payments", "user_id")).contains("trigger credit on payments");
        assertThat(site.tables.check("payments", "user_id").get(0).severity())
                .isEqualTo(ValidationIssue.Severity.BLOCKS_ADD);

        replaceTrigger(UNBOUND + " AND id = NEW.user_id");
        addTable("payments", "user_id");
    }

    @Test
    void rejectsALateTableAndReportsATriggerCreatedAfterTheSplit() {
        site.splitSlots();
        createTables();
        addTable("accounts", "id");
        replaceTrigger(UNBOUND);
        site.assertRejected(() -> addTable("payments", "user_id")).contains("trigger credit on payments");

        replaceTrigger(BOUND);
        addTable("payments", "user_id");
        assertThat(getHealthProblems()).isEmpty();

        replaceTrigger(UNBOUND);
        assertThat(getHealthProblems()).anyMatch(problem -> problem.contains("trigger credit on payments"));
    }

    @Test
    void rejectsAnUnboundTriggerInAFixedLayout() {
        Shard other = site.createEmptyShard("s1");
        site.shards.add(other.withWeight(0));
        Consumer<String> executeOnBoth = sql ->
                List.of(site.home, other).forEach(shard -> site.fleet.run(shard, session -> session.update(sql)));
        String trigger =
                "CREATE TRIGGER credit AFTER INSERT ON payments FOR EACH ROW IF @ringshift_mover IS NULL THEN %s; END IF";
        List.of("CREATE TABLE payments" + PAYMENTS, "CREATE TABLE accounts" + ACCOUNTS, trigger.formatted(UNBOUND))
                .forEach(executeOnBoth);
        site.tables.addFixed("payments", "user_id", FixedShardingLayout.modulo("s0,s1"));

        site.assertRejected(() -> site.tables.addFixed("accounts", "id", FixedShardingLayout.modulo("s0,s1")))
                .contains("trigger credit on payments");

        List.of("DROP TRIGGER credit", trigger.formatted(BOUND)).forEach(executeOnBoth);
        site.assertRejected(() -> site.tables.addFixed("accounts", "id", FixedShardingLayout.modulo("s1,s0")))
                .contains("another shard key type or layout");
        site.tables.addFixed("accounts", "id", FixedShardingLayout.modulo("s0,s1"));
        assertThat(getHealthProblems()).isEmpty();
    }

    @Test
    void findsTriggersAndHiddenForeignKeysInOtherDatabases() {
        createTables();
        addTable("accounts", "id");
        String other = site.database + "_other";
        site.executeSql(
                "CREATE DATABASE " + other,
                "CREATE TABLE " + other + ".fees (account INT, CONSTRAINT payer FOREIGN KEY (account) REFERENCES "
                        + site.database + ".accounts (id))",
                "CREATE TRIGGER " + other + ".charge AFTER INSERT ON " + other + ".fees FOR EACH ROW UPDATE "
                        + site.database + ".accounts SET balance = 0");
        Shard restricted = site.createHomeAccount("ALL");

        assertThat(site.fleet.<String>call(
                        site.home, session -> recheckTable(session, "accounts").toString()))
                .contains("trigger " + other + ".charge");
        List<ValidationIssue> findings = site.fleet.call(restricted, session -> recheckTable(session, "accounts"));
        assertThat(findings).singleElement().asString().contains("other databases");

        site.executeSql(findings.get(0).remedy().replace("Run: ", ""));
        try (AdminConnection session = site.fleet.openServer(restricted)) {
            session.update("USE " + site.database);
            assertThat(recheckTable(session, "accounts").toString())
                    .contains("foreign key payer of " + other + ".fees", "trigger " + other + ".charge");
        }
    }
}
