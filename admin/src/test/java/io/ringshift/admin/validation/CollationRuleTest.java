package io.ringshift.admin.validation;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.SingleShardFixture;
import io.ringshift.admin.recovery.ClusterHealthCheck;
import io.ringshift.cluster.validation.KeyCollationValidator;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TableValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.function.Predicate;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class CollationRuleTest {
    private final SingleShardFixture site = SingleShardFixture.createWithHomeShard();

    @AfterEach
    void close() {
        site.close();
    }

    private static String toPrimaryWeightsSql(String text, Column column) {
        return "SUBSTRING_INDEX(WEIGHT_STRING(CONVERT(" + text + " USING " + column.charset() + ") COLLATE "
                + column.collation() + "), x'00000020', 1)";
    }

    /**
     * Equal strings have equal weight strings. If each character has one weight of a fixed width, whatever its
     * context, equal strings therefore match character by character, up to padding.
     */
    private static boolean isProvenSafe(AdminConnection session, Column column, String thirdCharacters) {
        String weights = "WITH w AS (SELECT c, " + toPrimaryWeightsSql("c", column) + " AS w FROM chars LIMIT 95) ";
        String convertedText = "CONVERT(c USING " + column.charset() + ")";
        return session.queryLong(weights
                                + "SELECT COUNT(DISTINCT w) = COUNT(DISTINCT w, LOWER(c)) AND MIN(LENGTH(w)) > 0"
                                + " AND MIN(LENGTH(w)) = MAX(LENGTH(w)) AND MIN(HEX(" + convertedText + ") = HEX(c))"
                                + " AND MAX(c <> ' ' AND CONCAT('a', " + convertedText + " COLLATE "
                                + column.collation()
                                + ") = 'a') = 0 FROM w")
                        == 1
                && session.queryLong(weights + "SELECT COUNT(*) FROM w a, w b, (SELECT c, w FROM w WHERE "
                                + thirdCharacters
                                + " UNION ALL SELECT '', x'') z WHERE "
                                + toPrimaryWeightsSql("CONCAT(a.c, b.c, z.c)", column) + " <> CONCAT(a.w, b.w, z.w)")
                        == 0;
    }

    private void assertAllowListIsProven(String thirdCharacters) {
        site.executeSql("CREATE TABLE chars (c VARCHAR(1) COLLATE utf8mb4_0900_bin) WITH RECURSIVE r (n) AS (SELECT 32"
                + " UNION ALL SELECT n + 1 FROM r WHERE n < 126) SELECT CHAR(n USING utf8mb4) AS c FROM r");
        site.fleet.run(site.home, session -> {
            List<Column> columns = session.queryList(
                    "SELECT character_set_name, collation_name FROM information_schema.collations",
                    row -> new Column(
                            "k",
                            "varchar",
                            "varchar(9)",
                            false,
                            row.getString(1),
                            row.getString(2),
                            9,
                            false,
                            "",
                            false));
            Predicate<Column> isSafe = column -> isProvenSafe(session, column, thirdCharacters);

            assertThat(columns.stream()
                            .filter(column ->
                                    KeyCollationValidator.check("k", column).isEmpty()))
                    .hasSizeGreaterThan(90)
                    .allMatch(isSafe);
            // A contraction, a shared weight, and a character set that does not store ASCII.
            assertThat(columns.stream()
                            .filter(column -> column.collation()
                                    .matches("utf8mb4_hu_0900_ai_ci|utf8mb4_roman_ci|swe7_swedish_ci")))
                    .hasSize(3)
                    .noneMatch(isSafe);
        });
    }

    @Test
    void allowListIsProvenForAllPairsOfCharacters() {
        assertAllowListIsProven("FALSE");
    }

    @Test
    @Tag("long")
    void allowListIsProvenForAllTriplesOfCharacters() {
        assertAllowListIsProven("TRUE");
    }

    @Test
    void rejectsACollationWithContractions() {
        site.executeSql("CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_hu_0900_ai_ci PRIMARY KEY)");
        assertThat(site.queryColumn(site.home, "SELECT _utf8mb4'ccs' = _utf8mb4'cscs' COLLATE utf8mb4_hu_0900_ai_ci"))
                .containsExactly("1");

        site.assertRejected(() -> site.tables.add("t", "k", false, List.of())).contains("utf8mb4_hu_0900_ai_ci");

        site.executeSql("ALTER TABLE t MODIFY k VARCHAR(9) COLLATE utf8mb4_0900_ai_ci");
        site.tables.add("t", "k", false, List.of());
    }

    @Test
    void reportsADeclaredUnsafeCollationAndBlocksMovesUntilItIsChanged() {
        Shard other = site.splitSlots();
        site.executeSql("CREATE TABLE t (k VARCHAR(9) PRIMARY KEY)");
        Topology topology = site.tables.add("t", "k", false, List.of());
        for (String collation : List.of("utf8mb4_hu_0900_ai_ci", "utf8mb4_0900_ai_ci")) {
            List.of(site.home, other)
                    .forEach(shard -> site.fleet.run(
                            shard,
                            session -> session.update("ALTER TABLE t MODIFY k VARCHAR(9) COLLATE " + collation)));
            boolean isUnsafe = collation.contains("_hu_");

            assertThat(ClusterHealthCheck.checkShards(site.store, site.fleet, topology))
                    .extracting(report -> String.valueOf(report.problem()))
                    .allMatch(problem ->
                            isUnsafe ? problem.contains("t.k") && problem.contains(collation) : problem.equals("null"));
            List<ValidationIssue> findings = site.fleet.call(
                    site.home,
                    session -> new TableValidator(session, ShardSchemaSnapshot.read(session, site.home))
                            .revalidate(topology, topology.getTable("t")));
            assertThat(findings).hasSize(isUnsafe ? 1 : 0);
        }
    }
}
