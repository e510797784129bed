package io.ringshift.migrator.preflight;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.RowKey;
import io.ringshift.ring.Topology;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RowChecksTest {
    private static RowKey createKey(int id) {
        return new RowKey(String.valueOf(id).getBytes(US_ASCII));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            INT                         | BIGINT                             | 1   | 1    | 2
            CHAR(3) COLLATE latin1_bin  | VARCHAR(3) COLLATE utf8mb4_bin     | 'é' | 'é ' | 'É'
            CHAR(3) CHARSET latin1      | VARCHAR(3) COLLATE utf8mb4_0900_ai_ci | 'a' | 'A'  | 'b'
            """)
    void reportsRowWhoseParentHasDifferentShardKey(
            String parentType, String childType, String key, String equalKey, String differentKey) {
        try (PreflightFixture fixture = new PreflightFixture(
                "CREATE TABLE rental (id INT AUTO_INCREMENT PRIMARY KEY, k " + parentType + ", UNIQUE (k, id))",
                "CREATE TABLE note (k " + parentType
                        + ", id INT, PRIMARY KEY (k, id), FOREIGN KEY (k, id) REFERENCES rental (k, id))",
                "CREATE TABLE payment (id INT AUTO_INCREMENT PRIMARY KEY, k " + childType + ", rental INT,"
                        + " CONSTRAINT paid FOREIGN KEY (rental) REFERENCES rental (id))",
                "INSERT INTO rental VALUES (5, " + key + ")",
                "INSERT INTO payment VALUES (1, " + equalKey + ", 5), (2, " + differentKey + ", NULL)")) {
            fixture.shardBy("k", "rental", "note", "payment");
            fixture.addShard("s1");
            fixture.runPreflight();
            Topology topology = fixture.store.read();

            fixture.fleet.run(topology.getHomeShard(), session -> {
                RowIntegrityCheck checks =
                        new RowIntegrityCheck(topology, topology.getHomeShard(), DatabaseSchema.read(session));
                assertThat(checks.getTablesToValidate()).containsExactly("payment");
                assertThat(checks.findProblem(session)).isEmpty();

                session.update("INSERT INTO payment VALUES (3, " + differentKey + ", 5), (4, NULL, NULL)");

                assertThat(checks.findProblem(session)).isPresent();
                assertThat(checks.findProblem(session, "payment", List.of(createKey(1), createKey(2))))
                        .isEmpty();
                assertThat(checks.findProblem(session, "payment", List.of())).isEmpty();
                assertThat(checks.findProblem(session, "payment", List.of(createKey(1), createKey(3))))
                        .get()
                        .asString()
                        .contains("id=3", "paid");
                assertThat(checks.findProblem(session, "payment", List.of(createKey(4))))
                        .get()
                        .asString()
                        .contains("id=4", "no slot");
            });
            fixture.assertPreflightRejected().contains("id=3 of payment references", "id=4 of payment has no slot");
        }
    }

    @Test
    void rejectsForeignKeyBetweenDifferentShardKeyTypes() {
        try (PreflightFixture fixture = new PreflightFixture(
                "CREATE TABLE p (id INT AUTO_INCREMENT PRIMARY KEY, k INT)",
                "CREATE TABLE c (k CHAR(3) PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id))")) {
            fixture.shardBy("k", "p", "c");
            fixture.addShard("s1");

            fixture.assertPreflightRejected().contains("shard key has another type");
        }
    }
}
