package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import io.ringshift.migrator.preflight.PreflightFixture;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.Index;
import io.ringshift.mysql.KeyRangeSplitter;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.TableDefinition;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Every type and every collation, as the first part of a key. */
class KeyOrderTest {
    private static final int ROWS = 40;
    private final Random random = new Random(Long.getLong("ringshift.seed", 0));

    @Test
    void rangesCoverEachRowOnceAndKeysSelectTheirRows() {
        try (PreflightFixture fixture = new PreflightFixture()) {
            fixture.fleet.run(fixture.store.read().getHomeShard(), session -> {
                List<String> collations = session.queryList(
                        "SELECT collation_name FROM information_schema.collations WHERE collation_name <> 'binary' ORDER BY id",
                        row -> row.getString(1));
                List<RandomColumn> columns = RandomColumn.createAllTypes(random, collations).stream()
                        .filter(RandomColumn::canBeKey)
                        .toList();
                for (List<RandomColumn> columnBatch : Lists.partition(columns, 20)) {
                    TableDefinition table = createPopulatedTable(session, columnBatch);
                    assertThat(table.indexes())
                            .hasSameSizeAs(columnBatch)
                            .allSatisfy(index -> assertKeyRanges(session, table, index));
                    session.update("DROP TABLE t");
                }
            });
        }
    }

    private TableDefinition createPopulatedTable(AdminConnection session, List<RandomColumn> columns) {
        session.update(IntStream.range(0, columns.size())
                .mapToObj(i -> "c" + i + " " + columns.get(i).type() + " NOT NULL, UNIQUE (c" + i
                        + RandomColumn.pickRandom(random, "", " DESC") + ", n)")
                .collect(Collectors.joining(", ", "CREATE TABLE t (n INT NOT NULL, ", ")")));
        session.update(IntStream.range(0, ROWS)
                .mapToObj(n -> columns.stream()
                        .map(column -> column.value().apply(random))
                        .collect(Collectors.joining(", ", "(" + n + ", ", ")")))
                .collect(Collectors.joining(", ", "INSERT IGNORE INTO t VALUES ", "")));
        return DatabaseSchema.read(session).getTable("t");
    }

    private static void assertKeyRanges(AdminConnection session, TableDefinition table, Index index) {
        RowKeySqlBuilder keys =
                new RowKeySqlBuilder(new TableDefinition("t", "InnoDB", table.columns(), List.of(index), 0, 0, 0));
        String type = keys.getColumns().get(0).toString();
        List<RowKey> all = keys.find(session, "t", "TRUE");
        assertThat(all).hasSize(ROWS);

        long readBefore = getRowsRead(session);
        List<RowKey> scannedKeys = new ArrayList<>();
        KeyRangeSplitter splitter = new KeyRangeSplitter("t", keys, 7, null);
        for (Optional<KeyRangeSplitter.NumberedRange> step = splitter.next(session);
                step.isPresent();
                step = splitter.next(session)) {
            assertThat(step.get().number()).as(type).isLessThan(ROWS);
            scannedKeys.addAll(readKeys(session, keys, step.get().range().toSql(keys)));
        }

        assertThat(scannedKeys).as(type).containsExactlyInAnyOrderElementsOf(all);
        // With more members than rows, the server rightly prefers a scan.
        if (keys.getColumns().get(0).columnType().split(",", -1).length < ROWS) {
            assertThat(getRowsRead(session) - readBefore)
                    .as("rows read for " + type)
                    .isLessThan(4 * ROWS);
        }
        List<RowKey> half = all.subList(0, ROWS / 2);
        assertThat(readKeys(session, keys, keys.buildMatchSql(half).get(0)))
                .as(type)
                .containsExactlyInAnyOrderElementsOf(half);
    }

    private static List<RowKey> readKeys(AdminConnection session, RowKeySqlBuilder keys, String condition) {
        return session.queryList(
                "SELECT " + keys.buildSelectSql() + " FROM t " + keys.buildIndexHint() + " WHERE " + condition,
                keys::read);
    }

    private static long getRowsRead(AdminConnection session) {
        return session.queryFirst("SHOW SESSION STATUS LIKE 'Handler_read_next'", row -> row.getLong(2))
                .orElseThrow();
    }
}
