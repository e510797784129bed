package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class StoredProgramCopyTest {
    /** The server takes the UTF-8 bytes that follow {@code SET NAMES latin1} for latin1. */
    @Test
    void setHomePreservesLiteralsInEveryCharacterSet() {
        try (TestCluster cluster = new TestCluster("CREATE TABLE orders (id INT PRIMARY KEY)")) {
            cluster.execute(
                    0,
                    "CREATE TABLE notes (id INT PRIMARY KEY, note VARBINARY(20))",
                    "CREATE VIEW from_utf8 AS SELECT '😀' a, _latin1 x'e9' b, 'it''s \\\\' c",
                    "SET NAMES latin1",
                    "CREATE VIEW from_latin1 AS SELECT 'Á' a, _utf8mb4'é' b",
                    "CREATE FUNCTION get_mark() RETURNS VARBINARY(20) DETERMINISTIC RETURN 'Á'",
                    "CREATE TRIGGER marked BEFORE INSERT ON notes FOR EACH ROW SET NEW.note = 'é'",
                    "SET NAMES utf8mb4");
            cluster.shardBy("id", "orders");
            cluster.addShard().apply();
            cluster.createRebalancer().cleanup(false);

            cluster.setHome("s1");

            cluster.execute(1, "INSERT INTO notes VALUES (1, '')");
            assertThat(cluster.queryValue(1, "SELECT HEX(a), HEX(b), c FROM from_utf8"))
                    .isEqualTo("F09F9880|E9|it's \\");
            assertThat(cluster.queryValue(
                            1, "SELECT HEX(a), HEX(b), HEX(get_mark()), HEX(note) FROM from_latin1, notes"))
                    .isEqualTo("C381|C3A9|C381|C3A9");
        }
    }
}
