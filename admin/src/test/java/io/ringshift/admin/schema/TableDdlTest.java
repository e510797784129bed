package io.ringshift.admin.schema;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.admin.SingleShardFixture;
import io.ringshift.cluster.validation.TriggerGuard;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TableDdlTest {
    private static final String GUARDED_TRIGGER_SQL =
            " BEFORE INSERT ON t FOR EACH ROW " + TriggerGuard.GUARD_PREFIX_SQL + " SET NEW.v = 1; END IF";
    private static final String TABLE_DEFINITION_SQL =
            "(k INT PRIMARY KEY, v INT DEFAULT 1, s VARCHAR(5), UNIQUE u (v), KEY (s))";

    private final SingleShardFixture fixture = SingleShardFixture.createWithHomeShard();
    private final Shard target = fixture.createEmptyShard("s1");

    @AfterEach
    void close() {
        fixture.close();
    }

    private TableSchemaCopier readDefinition(Shard source, String table) {
        TableRule rule = new TableRule(
                table, new ShardKey("k", KeyType.INTEGER, BigInteger.ZERO, BigInteger.TEN), null, List.of());
        return fixture.fleet.call(source, session -> TableSchemaCopier.read(session, source, rule));
    }

    private void copyTable(TableSchemaCopier ddl, Shard shard) {
        fixture.fleet.run(shard, session -> {
            for (int repetition = 0; repetition < 2; repetition++) {
                ddl.createForLoading(session, shard);
                ddl.addDeferredObjects(session, shard);
            }
            assertThat(ddl.findStrictMismatch(session, shard)).isEmpty();
            assertThat(session.queryLong("SELECT @@foreign_key_checks")).isEqualTo(1);
        });
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "(k INT PRIMARY KEY, `a\n  KEY ``b`` (` INT COMMENT 'x,\n'')', KEY `c\n)` (`a\n  KEY ``b`` (`) COMMENT '`') COMMENT ' ENGINE=x AUTO_INCREMENT=3'",
                "(k INT PRIMARY KEY, a TEXT, b TEXT, p POINT NOT NULL SRID 0, j JSON, h INT INVISIBLE, KEY (a(3) DESC), SPATIAL (p),"
                        + " KEY f ((k + 1)) INVISIBLE, KEY m ((CAST(j AS UNSIGNED ARRAY))), FULLTEXT (a) WITH PARSER ngram, FULLTEXT (b))",
                "(k INT, id INT AUTO_INCREMENT, v INT, PRIMARY KEY (k, id), KEY (v), KEY (id), KEY (v, k)) AUTO_INCREMENT = 9",
                "(k INT PRIMARY KEY, v INT, KEY (v), CHECK (v > 0), CONSTRAINT lax CHECK (v < 9) NOT ENFORCED) ROW_FORMAT = COMPACT"
                        + " PARTITION BY RANGE (k) (PARTITION a VALUES LESS THAN (5), PARTITION b VALUES LESS THAN MAXVALUE)",
                "(k INT NOT NULL UNIQUE, a CHAR(2), e ENUM('a)', 'b'), b CHAR(2) COLLATE utf8mb4_bin, c TEXT CHARSET latin1, KEY (a)) COLLATE utf8mb4_bin",
                "(k INT PRIMARY KEY, p INT, q INT, FOREIGN KEY (p) REFERENCES `t``` (k) ON DELETE RESTRICT ON UPDATE CASCADE,"
                        + " FOREIGN KEY (q) REFERENCES `t``` (k) ON DELETE SET NULL)"
            })
    void copyHasSameShowCreateTableAsSource(String definition) {
        fixture.executeSql("CREATE TABLE `t``` " + definition);

        copyTable(readDefinition(fixture.home, "t`"), target);

        assertThat(fixture.showCreateTable(target, "t`")).isEqualTo(fixture.showCreateTable(fixture.home, "t`"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "BINARY(4) DEFAULT x'ff0027'",
                "VARBINARY(9) DEFAULT x'c3a95c0a00'",
                "BIT(9) DEFAULT b'100100111'",
                "VARCHAR(5) DEFAULT '😀é'",
                "VARCHAR(5) CHARSET latin1 DEFAULT 'é'",
                "VARCHAR(5) CHARSET gbk DEFAULT '中'",
                "VARCHAR(5) CHARSET utf16 DEFAULT 'é😀'",
                "VARCHAR(5) CHARSET latin1 DEFAULT (_latin1 x'e9275c0a')",
                "VARCHAR(9) DEFAULT (CONCAT('é', '😀\\n'))",
                "VARCHAR(9) AS (CONCAT(k, 'é😀''')) STORED",
                "BLOB DEFAULT (x'ff00')",
                "ENUM('😀''\\\\', '?', 'é') NOT NULL",
                "SET('a', 'b😀') DEFAULT 'a,b😀'",
                "FLOAT DEFAULT 0.1",
                "FLOAT(7,3) NOT NULL DEFAULT 1.5",
                "TIMESTAMP(3) DEFAULT '2020-03-29 02:30:00.5'"
            })
    void preservesColumnDefault(String column) {
        fixture.executeSql("CREATE TABLE t (k INT PRIMARY KEY, i INT, c " + column + ", KEY (i))");

        copyTable(readDefinition(fixture.home, "t"), target);

        List<List<String>> values = new ArrayList<>();
        for (Shard shard : List.of(fixture.home, target)) {
            fixture.fleet.run(shard, session -> session.update("INSERT INTO t (k) VALUES (1)"));
            values.add(fixture.queryColumn(shard, "SELECT HEX(CONCAT(c)) FROM t"));
        }
        assertThat(values.get(1)).doesNotContainNull().isEqualTo(values.get(0));
    }

    @Test
    void createForLoadingDefersIndexesForeignKeysAndTriggers() {
        fixture.executeSql(
                "CREATE TABLE t (k INT AUTO_INCREMENT PRIMARY KEY, v INT UNIQUE CHECK (v > 0), p INT, s TEXT, FULLTEXT (s),"
                        + " FOREIGN KEY (p) REFERENCES t (k)) AUTO_INCREMENT = 7",
                "CREATE TRIGGER g" + GUARDED_TRIGGER_SQL);
        TableSchemaCopier ddl = readDefinition(fixture.home, "t");

        fixture.fleet.run(target, session -> ddl.createForLoading(session, target));

        assertThat(fixture.showCreateTable(target, "t"))
                .contains("UNIQUE KEY", "CHECK")
                .doesNotContain("  KEY", "FULLTEXT", "FOREIGN");
        assertThat(fixture.fleet
                        .call(target, DatabaseSchema::read)
                        .getTable("t")
                        .nextAutoIncrement())
                .isLessThan(2);
        assertThat(fixture.readTriggers(target)).isEmpty();
    }

    @Test
    void broadcastCopyHasNoForeignKeysOrTriggers() {
        fixture.executeSql(
                "CREATE TABLE t (k INT PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES t (k))",
                "CREATE TRIGGER g" + GUARDED_TRIGGER_SQL);

        copyTable(
                fixture.fleet.call(
                        fixture.home,
                        session -> TableSchemaCopier.read(session, fixture.home, TableRule.broadcast("t"))),
                target);

        assertThat(fixture.showCreateTable(target, "t")).contains("KEY `v`").doesNotContain("FOREIGN");
        assertThat(fixture.readTriggers(target)).isEmpty();
    }

    @Test
    void appliesSuffixToConstraintAndTriggerNames() {
        fixture.executeSql(
                "CREATE TABLE p (k INT PRIMARY KEY)",
                "CREATE TABLE t (k INT PRIMARY KEY, v INT, CONSTRAINT up FOREIGN KEY (v) REFERENCES p (k), CONSTRAINT "
                        + "c".repeat(64) + " CHECK (k > 0))",
                "CREATE TRIGGER g" + GUARDED_TRIGGER_SQL);
        Shard one = new Shard("one", fixture.home.url(), 1, "_1", null, null, SlotSet.NONE);
        Shard two = new Shard("two", fixture.home.url(), 1, "_2", null, null, SlotSet.NONE);
        String original = fixture.showCreateTable(fixture.home, "t");

        copyTable(readDefinition(fixture.home, "t"), one);
        copyTable(readDefinition(fixture.home, "p"), one);
        copyTable(readDefinition(one, "t"), two);
        copyTable(readDefinition(two, "t"), fixture.home);

        assertThat(fixture.showCreateTable(two, "t_2"))
                .contains("CONSTRAINT `up_2` FOREIGN KEY (`v`) REFERENCES `p_2`");
        assertThat(fixture.readTriggers(two))
                .extracting(TriggerDefinition::name)
                .containsExactlyInAnyOrder("g", "g_1", "g_2");
        assertThat(fixture.showCreateTable(fixture.home, "t")).isEqualTo(original);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ALTER TABLE t DROP s                                     | lacks the column s
            ALTER TABLE t ADD x INT                                  | only it has the column x
            ALTER TABLE t MODIFY s VARCHAR(5) FIRST                  | column 1 is `s`
            ALTER TABLE t MODIFY s VARCHAR(4)                        | varchar(4)
            ALTER TABLE t MODIFY s VARCHAR(5) NOT NULL               | NOT NULL
            ALTER TABLE t CONVERT TO CHARSET latin1                  | collation latin1_swedish_ci
            ALTER TABLE t ALTER v SET DEFAULT 2                      | DEFAULT '2'
            ALTER TABLE t DROP KEY u                                 | lacks UNIQUE KEY `u`
            ALTER TABLE t ADD UNIQUE w (s)                           | only it has UNIQUE KEY `w`
            ALTER TABLE t ADD CHECK (v > 5)                          | CHECK
            ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES t (k)       | FOREIGN KEY
            ALTER TABLE t ENGINE = MyISAM                            | not InnoDB
            CREATE TRIGGER x AFTER DELETE ON t FOR EACH ROW DO 1     | trigger x is not guarded
            CREATE TRIGGER x AFTER DELETE ON t FOR EACH ROW IF @ringshift_mover IS NULL THEN DO 1; END IF | only it has the trigger x
            """)
    void reportsDefinitionMismatch(String change, String expected) {
        fixture.executeSql("CREATE TABLE t " + TABLE_DEFINITION_SQL);
        TableSchemaCopier ddl = readDefinition(fixture.home, "t");
        copyTable(ddl, target);

        fixture.fleet.run(target, session -> {
            session.update(change);
            assertThat(ddl.findMismatch(session, target)).get().asString().contains("on shard s1", expected);
            assertThatThrownBy(() -> ddl.createForLoading(session, target)).hasMessageContaining(expected);
        });
    }

    @Test
    void ignoresCommentsAndNonUniqueIndexes() {
        fixture.executeSql("CREATE TABLE t " + TABLE_DEFINITION_SQL);
        TableSchemaCopier ddl = readDefinition(fixture.home, "t");

        fixture.fleet.run(target, session -> {
            session.update(
                    "CREATE TABLE t (k INT PRIMARY KEY COMMENT 'id', v INT DEFAULT 1, s VARCHAR(5) CHARSET utf8mb4,"
                            + " UNIQUE u (v), KEY (v, s)) CHARSET latin1");
            assertThat(ddl.findMismatch(session, target)).isEmpty();
        });
    }

    @Test
    void everyStatementIsMarkedInTheBinlog() {
        fixture.executeSql(
                "CREATE TABLE t (k INT PRIMARY KEY, v INT, e ENUM('?'), FOREIGN KEY (v) REFERENCES t (k))",
                "CREATE TRIGGER g" + GUARDED_TRIGGER_SQL);
        List<String> start = fixture.fleet.call(
                fixture.home,
                session -> session.queryList(
                        "SHOW BINARY LOGS", row -> "IN '" + row.getString(1) + "' FROM " + row.getLong(2)));

        copyTable(readDefinition(fixture.home, "t"), fixture.createEmptyShard("s2"));

        List<String> logged = fixture.fleet.call(
                fixture.home,
                session -> session.queryList(
                        "SHOW BINLOG EVENTS " + start.get(start.size() - 1), row -> row.getString("Info")));
        assertThat(logged)
                .filteredOn(info -> info.contains(fixture.database))
                .hasSize(5)
                .allMatch(info -> info.contains("/* ringshift */"));
    }

    @Test
    void newDatabaseInheritsCollationOfTemplate() {
        fixture.executeSql("ALTER DATABASE COLLATE latin1_german2_ci");

        assertThat(fixture.queryColumn(fixture.createEmptyShard("s2"), "SELECT @@collation_database"))
                .containsExactly("latin1_german2_ci");
        assertThat(fixture.queryColumn(fixture.createEmptyShard("s1"), "SELECT @@character_set_database"))
                .containsExactly("utf8mb4");
    }
}
