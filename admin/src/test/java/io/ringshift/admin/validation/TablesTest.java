package io.ringshift.admin.validation;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.SingleShardFixture;
import io.ringshift.cluster.validation.TableStructureValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.Index;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.PendingSchemaChange;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TablesTest {
    private final SingleShardFixture fixture = SingleShardFixture.createWithHomeShard();

    @AfterEach
    void close() {
        fixture.close();
    }

    private TableRule registerTable(String table, String... uniquePerShard) {
        return fixture.tables.add(table, "k", false, List.of(uniquePerShard)).getTable(table);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            TINYINT                                   | INTEGER     | -128                 | 127
            MEDIUMINT(5) ZEROFILL                     | INTEGER     | 0                    | 16777215
            BIGINT                                    | INTEGER     | -9223372036854775808 | 9223372036854775807
            BIGINT UNSIGNED                           | INTEGER     | 0                    | 18446744073709551615
            BINARY(16)                                | BINARY      | 16                   | 16
            VARBINARY(9)                              | BINARY      | 0                    | 9
            VARCHAR(20) COLLATE utf8mb4_0900_bin      | TEXT        | 0                    | 20
            TINYTEXT COLLATE utf8mb4_bin              | TEXT        | 0                    | 63
            CHAR(3) COLLATE latin1_bin                | TEXT        | 0                    | 3
            VARCHAR(20)                               | FOLDED_TEXT | 0                    | 20
            VARCHAR(20) COLLATE utf8mb4_turkish_ci    | FOLDED_TEXT | 0                    | 20
            VARCHAR(20) COLLATE latin1_swedish_ci     | FOLDED_TEXT | 0                    | 20
            """)
    void derivesTheKeyAndItsBounds(String type, KeyType keyType, BigInteger min, BigInteger max) {
        fixture.executeSql("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, K " + type + ")");

        assertThat(registerTable("t").key()).isEqualTo(new ShardKey("K", keyType, min, max));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            (k INT PRIMARY KEY) ENGINE = MyISAM                      | ENGINE = InnoDB
            (k INT NOT NULL)                                         | no primary key
            (k INT UNIQUE)                                           | no primary key
            (id INT PRIMARY KEY)                                     | no column k
            (id INT PRIMARY KEY, k INT AS (id + 1) STORED)           | t.k is generated
            (k DATE PRIMARY KEY)                                     | type date
            (k DECIMAL(5) PRIMARY KEY)                               | type decimal
            (id INT PRIMARY KEY, k POINT)                            | type point
            (k CHAR(5) COLLATE gbk_bin PRIMARY KEY)                  | character set gbk
            (k CHAR(5) COLLATE utf16_general_ci PRIMARY KEY)         | character set utf16
            (k CHAR(5) COLLATE swe7_swedish_ci PRIMARY KEY)          | character set swe7
            (k CHAR(5) COLLATE utf8mb4_roman_ci PRIMARY KEY)         | collation utf8mb4_roman_ci
            (id INT PRIMARY KEY, k INT)                              | --unique-per-shard PRIMARY
            (k CHAR(9) PRIMARY KEY, UNIQUE part (k(3)))              | --unique-per-shard part
            (k INT PRIMARY KEY, e INT, UNIQUE fn ((e + k)))          | --unique-per-shard fn
            """)
    void rejectsUnsupportedDefinition(String definition, String expected) {
        fixture.executeSql("CREATE TABLE t " + definition);

        fixture.assertRejected(() -> registerTable("t")).contains(expected);
        assertThat(fixture.tables.check("t", "k").get(0).severity()).isEqualTo(ValidationIssue.Severity.BLOCKS_ADD);
    }

    @Test
    void rejectsViewsAndMissingReservedOrKeylessTables() {
        fixture.executeSql(
                "CREATE TABLE Orders (k INT PRIMARY KEY)",
                "CREATE VIEW v AS SELECT 1 k",
                "CREATE TABLE keyless (a INT)");

        fixture.assertRejected(() -> registerTable("v")).contains("v is a view");
        fixture.assertRejected(() -> registerTable("absent")).contains("no table absent");
        fixture.assertRejected(() -> registerTable("orders")).contains("spells it Orders");
        fixture.assertRejected(() -> fixture.tables.addBroadcast("_ringshift_shard"))
                .contains("reserved for ringshift's internal tables");
        fixture.assertRejected(() -> fixture.tables.addBroadcast("keyless")).contains("no primary key");
    }

    @Test
    void rejectsUnknownColumnType() {
        Column id = new Column("id", "int", "int", false, "", "", 0, false, "", false);
        Column unknownTypeColumn = new Column("odd", "tensor", "tensor", true, "", "", 0, false, "", false);
        Index primary = new Index("PRIMARY", true, List.of(new Index.Part("id", 0, false)));

        assertThat(TableStructureValidator.check(
                        new TableDefinition("t", "InnoDB", List.of(id, unknownTypeColumn), List.of(primary), 0, 0, 0)))
                .singleElement()
                .asString()
                .contains("t.odd", "tensor");
    }

    @ParameterizedTest
    @ValueSource(strings = {"NULL", "'é'", "'a\\tb'", "'a\\n'"})
    void reportsRowWithoutSlot(String key) {
        fixture.executeSql(
                "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k VARCHAR(9))",
                "INSERT INTO t VALUES (1, 'a ~'), (7, " + key + ")");

        fixture.assertRejected(() -> registerTable("t")).contains("row id=7 of t has no slot");
    }

    @Test
    void acceptsPerShardUniqueKeyByName() {
        fixture.executeSql(
                "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT, e INT, UNIQUE Email (e), UNIQUE (k, e))");

        fixture.assertRejected(() -> registerTable("t", "email", "emial")).contains("no unique key emial");
        assertThat(registerTable("t", "email").uniquePerShard()).containsExactly("Email");
    }

    @Test
    void idsStartAtNextAutoIncrementValue() {
        fixture.executeSql(
                "CREATE TABLE small (k SMALLINT UNSIGNED AUTO_INCREMENT PRIMARY KEY)",
                "INSERT INTO small VALUES (1), (41)",
                "DELETE FROM small WHERE k = 41",
                "CREATE TABLE big (k BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY)");

        assertThat(registerTable("small").autoId()).isEqualTo(new AutoIncrementColumn("k", 42, 65_535));
        assertThat(registerTable("big").autoId()).isEqualTo(new AutoIncrementColumn("k", 1, Long.MAX_VALUE));
    }

    @Test
    void registrationIsIdempotentUnlessDefinitionChanged() {
        fixture.executeSql("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT, e INT UNIQUE)");
        registerTable("t", "e");
        long epoch = fixture.store.read().getEpoch();
        fixture.executeSql("INSERT INTO t VALUES (5, 5, 5)");

        registerTable("t");
        assertThat(fixture.store.read().getEpoch()).isEqualTo(epoch);
        fixture.assertRejected(() -> fixture.tables.add("t", "e", false, List.of()))
                .contains("with the key k", "table remove t");
        fixture.assertRejected(() -> fixture.tables.addBroadcast("t")).contains("already registered");

        fixture.executeSql("ALTER TABLE t MODIFY k BIGINT");
        assertThat(registerTable("t").requireShardKey().max()).isEqualTo(Long.MAX_VALUE);
        assertThat(fixture.tables.remove("t").getRingTables()).isEmpty();
        assertThat(fixture.tables.remove("t").getRingTables()).isEmpty();
    }

    @Test
    void rejectsTableChangesDuringRebalance() {
        fixture.executeSql("CREATE TABLE t (k INT PRIMARY KEY)", "CREATE TABLE u (k INT PRIMARY KEY)");
        TableRule rule = registerTable("t");
        fixture.shards.add(fixture.createEmptyShard("s1"));
        fixture.publishRebalanceJob();

        assertThat(registerTable("t")).isEqualTo(rule);
        fixture.assertRejected(() -> registerTable("u")).contains("during a rebalance");
        fixture.assertRejected(() -> fixture.tables.addBroadcast("u")).contains("during a rebalance");
        fixture.assertRejected(() -> fixture.tables.remove("t")).contains("during a rebalance");
    }

    @Test
    void foreignKeysViewsAndRoutinesDoNotBlockRegistration() {
        fixture.executeSql(
                "CREATE TABLE p (id INT PRIMARY KEY)",
                "CREATE TABLE t (k INT PRIMARY KEY, p INT, CONSTRAINT up FOREIGN KEY (p) REFERENCES p (id))",
                "CREATE VIEW v AS SELECT k FROM t",
                "CREATE PROCEDURE report() SELECT * FROM v");

        List<ValidationIssue> findings = fixture.tables.check("t", "k");

        assertThat(findings)
                .extracting(ValidationIssue::severity)
                .containsExactly(
                        ValidationIssue.Severity.BLOCKS_MOVE,
                        ValidationIssue.Severity.INFORMATION,
                        ValidationIssue.Severity.INFORMATION);
        assertThat(findings.toString()).contains("foreign key up", "routine report", "view v");
        assertThat(registerTable("t").isSharded()).isTrue();
    }

    @Test
    void rejectsAccountWithoutTriggerPrivilege() {
        try (SingleShardFixture limited = new SingleShardFixture()) {
            limited.executeSql("CREATE TABLE t (k INT PRIMARY KEY)");
            limited.shards.add(limited.createHomeAccount("SELECT, INSERT, UPDATE, CREATE"));

            limited.assertRejected(() -> limited.tables.add("t", "k", false, List.of()))
                    .contains("GRANT TRIGGER");
        }
    }

    @Test
    void abandonsOnlyTheConfirmedSchemaChangeOfTheNamedTable() {
        String statement = "ALTER TABLE t ADD note TEXT";
        fixture.store.update(current -> current.next(draft ->
                draft.schemaChange(new PendingSchemaChange(draft.epoch(), "t", statement, List.of("s0"), null))));
        List<String> confirmations = new ArrayList<>();

        assertThat(fixture.tables.abandonSchemaChange("other", confirmations::add))
                .isFalse();
        fixture.assertRejected(() -> fixture.tables.abandonSchemaChange("t", description -> {
            throw RingshiftException.refused(ErrorCode.CONFIRMATION_REQUIRED, description);
        }));
        assertThat(fixture.tables.abandonSchemaChange("t", confirmations::add)).isTrue();

        assertThat(confirmations).singleElement().asString().endsWith(statement);
        assertThat(fixture.store.read().getSchemaChange()).isNull();
    }
}
