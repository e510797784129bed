package io.ringshift.admin.table;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.SingleShardFixture;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.KeyCollation;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.SlotHash;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The slot function of mirrors and indexes, against each collation of the server. */
class DerivedKeyTest {
    private static void assertEqualTextsShareASlot(Predicate<String> collations) {
        try (SingleShardFixture site = SingleShardFixture.createWithHomeShard()) {
            site.executeSql(
                    "CREATE TABLE parts (c VARCHAR(9) COLLATE utf8mb4_0900_bin) WITH RECURSIVE r (n) AS (SELECT 0 UNION ALL"
                            + " SELECT n + 1 FROM r WHERE n < 383) SELECT CONVERT(CHAR(n USING utf32) USING utf8mb4) AS c FROM r",
                    "INSERT INTO parts VALUES (''), ('ss'), ('ae'), ('aa'), ('ch'), ('ccs'), ('cscs'), ('ﬃ'), ('ffi'), ('ﷺ'),"
                            + " ('\u3000'), ('あ'), ('ア'), ('ｱ'), ('й'), ('и\u0306'), ('e\u0301'), ('เก'), ('😀'), ('😁'), ('Ａ'), ('中')",
                    "CREATE TABLE texts (c VARCHAR(20) COLLATE utf8mb4_0900_bin) SELECT CONCAT(p, c, s) AS c FROM parts,"
                            + " (SELECT '' p, '' s UNION ALL SELECT 'a', '' UNION ALL SELECT 'a', ' ' UNION ALL SELECT 'a ', ''"
                            + " UNION ALL SELECT 'a', 'b') affixes");
            List<String> names = site
                    .queryColumn(site.home, "SELECT collation_name FROM information_schema.collations WHERE id <> 63")
                    .stream()
                    .filter(collations)
                    .toList();
            assertThat(names).hasSizeGreaterThan(9);
            SoftAssertions assertions = new SoftAssertions();
            site.fleet.run(site.home, session -> names.forEach(name -> checkCollation(session, name, assertions)));
            assertions.assertAll();
        }
    }

    private static void checkCollation(AdminConnection session, String name, SoftAssertions assertions) {
        KeyCollation collation = DerivedKey.readCollation(session, name);
        String slots = "(SELECT c, t, " + KeyType.COLLATED_TEXT.buildSlotSql("t") + " AS slot FROM (SELECT c, "
                + collation.toCollatedSql("c") + " AS t FROM texts LIMIT 9999) converted) slots";

        assertions
                .assertThat(session.queryList(
                        "SELECT GROUP_CONCAT(HEX(c)) FROM " + slots
                                + " GROUP BY t HAVING MIN(slot) <> MAX(slot) LIMIT 3",
                        row -> row.getString(1)))
                .as("equal texts in different slots under " + name)
                .isEmpty();
        assertions
                .assertThat(session.queryLong("SELECT COUNT(DISTINCT slot) FROM " + slots))
                .as("slots in use under " + name)
                .isGreaterThan(100);
        List<String> misrouted =
                session
                        .queryList("SELECT c, slot FROM " + slots, row -> Map.entry(row.getString(1), row.getInt(2)))
                        .stream()
                        .filter(entry -> {
                            byte[] keyBytes = collation.findKeyBytes(entry.getKey());
                            return keyBytes != null && SlotHash.of(keyBytes) != entry.getValue();
                        })
                        .map(Map.Entry::getKey)
                        .limit(3)
                        .toList();
        assertions
                .assertThat(misrouted)
                .as("texts that the driver misroutes under " + name)
                .isEmpty();
    }

    @Test
    void equalTextsShareASlotUnderCommonCollations() {
        assertEqualTextsShareASlot(
                name -> name.matches(
                        "utf8mb4_((hu_|ja_)?0900_.*|general_ci|unicode_ci)|latin1_(swedish|german2)_ci|utf16_bin|cp1250_czech_cs"));
    }

    @Test
    @Tag("long")
    void equalTextsShareASlotUnderEveryCollation() {
        assertEqualTextsShareASlot(name -> true);
    }
}
