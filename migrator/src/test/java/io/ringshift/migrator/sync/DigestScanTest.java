package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.connectors.mysql.pipeline.DigestScan;
import io.ringshift.connectors.mysql.pipeline.TableSink;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncState;
import io.ringshift.verify.VerificationResult;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Checks which sync jobs are verified by digests, and that a damaged row is found whichever way it is compared. */
class DigestScanTest {
    private static final String TABLE =
            "CREATE TABLE %s (id INT PRIMARY KEY, amount DECIMAL(9, 2), note VARCHAR(20), doc JSON)";
    private static final String ROWS =
            "INSERT INTO %s SELECT n, n / 4, IF(n %% 7, CONCAT('n,', n), NULL), JSON_ARRAY(n) FROM"
                    + " (SELECT a.i * 50 + b.i AS n FROM numbers a, numbers b) t WHERE %s";

    private final SyncFixture fixture = new SyncFixture();
    private final SyncFixture.Db source = fixture.createDatabase(
            "from",
            "CREATE TABLE numbers (i INT PRIMARY KEY) WITH RECURSIVE t (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM t WHERE i < 49) SELECT i FROM t",
            TABLE.formatted("whole"),
            ROWS.formatted("whole", "TRUE"),
            TABLE.formatted("part_0"),
            ROWS.formatted("part_0", "n % 2 = 0"),
            TABLE.formatted("part_1"),
            ROWS.formatted("part_1", "n % 2 = 1"));
    private final SyncFixture.Db target = fixture.referenceDatabase("to");

    @AfterEach
    void closeFixture() {
        fixture.close();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            whole  | SELECT * FROM source                                       | 2500 | true
            part_* | SELECT id, amount, note AS remark FROM source WHERE id < 2400 | 2400 | true
            whole  | SELECT id, amount + 1 AS amount FROM source                | 2500 | false
            """)
    void damageIsFoundAndRepaired(String pattern, String select, long rowCount, boolean usesDigests) {
        fixture.createJob(
                source.getUrl(), target.getUrl(), "- source: " + pattern + "\n  target: copy\n  select: " + select);
        fixture.catchUp();
        List<String> expectedRows = target.queryRows("SELECT * FROM copy");
        assertThat(expectedRows).hasSize((int) rowCount);
        assertThat(countRowsWithEqualDigests()).isEqualTo(usesDigests ? rowCount : 0);

        target.executeSql(
                "UPDATE copy SET amount = amount + 0.01 WHERE id = 10",
                "DELETE FROM copy WHERE id = 1500",
                "INSERT INTO copy (id) VALUES (9999)");

        VerificationResult result = fixture.createSyncService().verify("job");
        assertThat(result.rowsChecked()).isEqualTo(rowCount);
        assertThat(result.differences())
                .extracting(difference -> difference.key() + " " + difference.kind())
                .containsExactly("id=10 CHANGED", "id=1500 MISSING", "id=9999 EXTRA");
        assertThat(fixture.createSyncService().repair("job", false).rowsRepaired())
                .isEqualTo(3);
        assertThat(target.queryRows("SELECT * FROM copy")).isEqualTo(expectedRows);
    }

    private long countRowsWithEqualDigests() {
        SyncState state = new SyncJobStore(fixture.store).read("job");
        AtomicLong rowCount = new AtomicLong();
        try (SyncEndpoints endpoints = fixture.openEndpoints(state)) {
            TargetTablePlan plan = TargetTablePlan.of(state.getSpec().tables(), endpoints.source())
                    .get(0);
            Optional<DigestScan> scan =
                    ((TableSink) endpoints.target()).open(plan, false).startDigestScan(endpoints.source());
            for (boolean hasMore = scan.isPresent(); hasMore; ) {
                hasMore = scan.orElseThrow().compareNextRange(rowCount::addAndGet, rows -> {}, keys -> {});
            }
        }
        return rowCount.get();
    }
}
