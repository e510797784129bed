package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import io.ringshift.migrator.RandomTable.KeyLayout;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Iterator;
import java.util.List;
import java.util.Random;

/** Seeded tables and writes in a cluster of two shards, judged by reading both servers. Nothing is ever repaired. */
final class RandomSchema {
    private static final long SEED = Long.getLong("ringshift.seed", 0);
    private static final String NON_STRICT_MODE_SQL = "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'";
    private static final int ROWS = 60;

    private final TestCluster cluster;
    private final Random random;
    private final List<RandomTable> tables = new ArrayList<>();
    private int rows = ROWS;

    RandomSchema(TestCluster cluster, long seed) {
        this.cluster = cluster;
        this.random = new Random(SEED + seed);
    }

    /** A column of every type that both servers have, and text in a random collation of every character set. */
    private List<RandomColumn> createAllTypes() {
        List<String> collations = new ArrayList<>();
        for (String choices : cluster.query(
                0,
                "SELECT /*+ SET_VAR(group_concat_max_len = 1M) */ GROUP_CONCAT(collation_name ORDER BY id) FROM information_schema.collations"
                        + " WHERE character_set_name <> 'binary' GROUP BY character_set_name ORDER BY character_set_name")) {
            collations.add(RandomColumn.pickRandom(random, choices.split(",")));
        }
        List<RandomColumn> columns = RandomColumn.createAllTypes(random, collations);
        if (hasVectors(0) && hasVectors(1)) {
            columns.add(RandomColumn.createVectorColumn());
        }
        Collections.shuffle(columns, random);
        return columns;
    }

    private boolean hasVectors(int shard) {
        return !TestCluster.readVersion(cluster.getServer(shard)).startsWith("8.");
    }

    /** Tables that together hold every type. */
    RandomSchema withEveryValue() {
        cluster.execute(0, RandomColumn.getJsonPartsTableSql());
        List<RandomColumn> columns = createAllTypes();
        Lists.partition(columns, 30).forEach(partition -> addTable(KeyLayout.PLAIN, RandomShardKey.INT, partition));
        addTable(
                KeyLayout.PLAIN,
                RandomShardKey.INT,
                List.of(RandomColumn.createJsonColumn(), columns.get(0), RandomColumn.createJsonColumn()));
        return this;
    }

    /** Tables that together have every type in a row's key, every shape of key and every kind of shard key. */
    RandomSchema withEveryKey() {
        List<RandomColumn> columns =
                createAllTypes().stream().filter(RandomColumn::canBeKey).toList();
        List<RandomShardKey> keys = RandomShardKey.createAllKinds(random);
        Collections.shuffle(keys, random);
        Iterator<KeyLayout> shapes = Iterators.cycle(EnumSet.complementOf(EnumSet.of(KeyLayout.PLAIN)));
        for (int i = 0; 3 * i < columns.size(); i++) {
            RandomShardKey key = keys.get(i % keys.size());
            int from = Math.min(3 * i, columns.size() - 3);
            addTable(
                    key.column().canBeKey() ? shapes.next() : KeyLayout.WITHOUT_THE_SHARD_KEY,
                    key,
                    columns.subList(from, from + 3));
        }
        return this;
    }

    private void addTable(KeyLayout shape, RandomShardKey key, List<RandomColumn> columns) {
        RandomTable table = new RandomTable("t" + tables.size(), shape, key, columns);
        tables.add(table);
        cluster.execute(0, NON_STRICT_MODE_SQL, table.buildCreateSql(), table.buildInsertSql(random, 0, ROWS));
        cluster.forceChunkSize(25, table.name());
        cluster.shardBy("k", table.name(), table.getPerShardUniqueKeys());
    }

    /** Copies half of the rows, and compares them. */
    void copy() {
        cluster.addShard();
        assertCopiedBy(cluster::applyAndHold);
        assertThat(Integer.parseInt(cluster.queryValue(1, "SELECT COUNT(*) FROM _ringshift_ranges")))
                .as("ranges")
                .isGreaterThan(tables.size());
    }

    /** Inserts, updates and deletes with a setting for the binlog, switches, and compares. */
    void writeAndSwitch(String binlogSetting) {
        List<String> writes = new ArrayList<>(List.of(NON_STRICT_MODE_SQL, "SET " + binlogSetting));
        tables.forEach(table -> writes.add(table.buildInsertSql(random, rows, rows + ROWS)));
        rows += ROWS;
        applyRandomWrites(0, writes);
        assertCopiedBy(() -> cluster.createRebalancer().switchSlots(TestCluster.IGNORE_EXTERNAL_WRITERS));
    }

    /** Updates and deletes on the new owner, rolls back, and compares. */
    void writeAndRollBack(String binlogSetting) {
        cluster.execute(1, RandomColumn.getJsonPartsTableSql());
        applyRandomWrites(1, new ArrayList<>(List.of(NON_STRICT_MODE_SQL, "SET " + binlogSetting)));
        assertCopiedBy(() -> cluster.createRebalancer().rollback(TestCluster.IGNORE_EXTERNAL_WRITERS));
    }

    private void applyRandomWrites(int shard, List<String> writes) {
        for (RandomTable table : tables) {
            table.columns().stream().limit(12).forEach(ignored -> writes.add(table.buildUpdateSql(random)));
            writes.add(table.buildDeleteSql(random));
        }
        cluster.execute(shard, writes.toArray(String[]::new));
    }

    /** Deletes the old rows, and no others. */
    void cleanUp() {
        SlotSet remainingSlots = cluster.readTopology().getShard("s0").slots();
        List<List<String>> expected = tables.stream()
                .map(table -> cluster.dump(0, table.name(), table.buildSlotCondition(remainingSlots)))
                .toList();

        cluster.createRebalancer().cleanup(false);

        assertThat(tables.stream().map(table -> cluster.dump(0, table.name())).toList())
                .isEqualTo(expected);
    }

    /** Compares value by value before it checks the rebalance's own verification result, which names only rows. */
    private void assertCopiedBy(Runnable step) {
        Throwable failure = catchThrowable(step::run);
        if (failure == null || failure instanceof VerificationFailedException) {
            SlotSet movingSlots =
                    SlotMove.collectSlots(cluster.readTopology().getJob().moves());
            for (RandomTable table : tables) {
                List<String> copy = cluster.dump(1, table.name());
                List<String> original = cluster.dump(0, table.name(), table.buildSlotCondition(movingSlots));
                assertThat(copy).as(table.buildCreateSql()).isNotEmpty().hasSameSizeAs(original);
                for (int row = 0; row < copy.size(); row++) {
                    assertThat(copy.get(row).split("\\|", -1))
                            .as(table.buildCreateSql())
                            .isEqualTo(original.get(row).split("\\|", -1));
                }
            }
        }
        assertThat(failure).isNull();
    }
}
