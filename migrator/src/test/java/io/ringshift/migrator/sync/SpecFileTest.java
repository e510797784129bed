package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.replication.job.SyncSpec;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SpecFileTest {
    private static final String JOB = """
    name: orders-v2
    from: [mysql://admin@old0:3306/shop, mysql://admin@old1:3306/shop?sslMode=REQUIRED]   # or: cluster
    to: cluster
    tables:
      - source: orders_*
        target: orders
        select: >
          SELECT CAST(id AS BIGINT) AS id, uid AS user_id, CONCAT(city, ' ', street) AS address
          FROM source WHERE status <> 9
        skip: [delete]
    """;

    @TempDir
    Path directory;

    private SyncSpec readSpec(String text) throws IOException {
        return SyncSpecParser.read(Files.writeString(directory.resolve("job.yaml"), text));
    }

    @Test
    void formattingVariantsParseToSameSpec() throws IOException {
        SyncSpec expected = readSpec(JOB);
        assertThat(expected.from().urls()).hasSize(2);
        assertThat(expected.tables().get(0).archive()).isTrue();
        for (String variant : List.of(
                "\uFEFF" + JOB,
                JOB.replace("\n", "\r\n"),
                "\n\n---\n" + JOB + "\n\n",
                JOB.indent(4),
                JOB.strip(),
                JOB.replace("tables:", "Tables:")
                        .replace("to: cluster", "TO: Cluster")
                        .replace("delete", "DELETE"))) {
            assertThat(readSpec(variant)).isEqualTo(expected);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
    target: orders      | taget: orders               | line 6: unknown key 'taget'
    to: cluster         | from: cluster               | line 3: 'from' is given twice
    to: cluster         | to:                         | line 3: 'to' has no value
    target: orders      | target: ~                   | line 6: 'target' has no value
    [delete]            | []                          | line 10: 'skip' is an empty list
    to: cluster         | to:\u00A0cluster            | line 3: column 4 has a no-break space
    target: orders      | target: orders\u00A0#       | line 6: column 19 has a no-break space
    to: cluster         | to: oracle://x              | line 3: expected 'cluster'
    to: cluster         | to: kafka://a:9092,b        | line 3: expected kafka://HOST:PORT
    to: cluster         | to: kafka://a:1/x?p=hunter2 | line 3: expected kafka://HOST:PORT
    to: cluster         | to: postgresql://h/d        | line 3: a PostgreSQL URL must have the form
    to: cluster         | to: postgres://u:hunter2@h/d | line 3: a job is stored in ZooKeeper
    to: cluster         | to: postgresql://u@h/d?shema=s | line 3: a PostgreSQL URL takes the options
    to: cluster         | to: postgresql://u@h/d?sslmode=on | line 3: sslmode must be one of
    admin@old0          | admin:hunter2@old0          | line 2: a job is stored in ZooKeeper
    [delete]            | [update]                    | line 10: only 'delete'
    [delete]            | [delete                     | invalid YAML
    name: orders-v2     | name: a/b                   | line 1: 'a/b' is not a valid job name
    FROM source         | FROM orders                 | line 7: a select must read FROM source
    <> 9                | <> 9 GROUP BY id            | line 7: a select is evaluated one row at a time
    <> 9                | IN (SELECT 1)               | cannot have a subquery
    <> 9                | <> 9; DROP TABLE orders     | one statement
    <> 9                | <> 9) OR (1                 | unbalanced parentheses
    <> 9                | <> 'x                       | quote is not closed
    street) AS address  | street)                     | needs a name
    """)
    void invalidSpecReportsErrorWithLineNumber(String original, String replacement, String message) {
        assertThatThrownBy(() -> readSpec(JOB.replace(original, replacement)))
                .isInstanceOf(RingshiftException.class)
                .hasMessageContaining(message)
                .hasMessageNotContaining("hunter2");
    }

    @Test
    void noBreakSpaceIsRejectedInIndentationAndKeptInQuotes() throws IOException {
        assertThatThrownBy(() -> readSpec(JOB.replace("    skip", "\u00A0   skip")))
                .hasMessageContaining("line 10: column 1");
        assertThat(readSpec(JOB.replace("' '", "'\u00A0'").replace("or: ", "or:\u00A0"))
                        .tables()
                        .get(0)
                        .select())
                .contains("'\u00A0'");
    }

    @Test
    void rejectsOversizedAndDeeplyNestedFiles() {
        assertThatThrownBy(() -> readSpec(JOB + "#".repeat(300_000))).hasMessageContaining("256 KiB");
        assertThatThrownBy(() -> readSpec("name: " + "[".repeat(50_000))).isInstanceOf(RingshiftException.class);
        assertThatThrownBy(() -> readSpec(JOB.replace("9", "(".repeat(5000) + "9" + ")".repeat(5000))))
                .hasMessageContaining("nesting depth of 64");
    }
}
