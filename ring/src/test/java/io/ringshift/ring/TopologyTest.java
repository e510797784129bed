package io.ringshift.ring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TopologyTest {
    /** Format 1 as clusters have stored it. It must stay readable. */
    private static final String STORED = """
            {"format":1,"cluster":"c1","epoch":9,"layoutEpoch":8,"split":true,"home":"s0","shards":[\
            {"name":"s0","url":"mysql://a@db0/shop","weight":1,"suffix":"","slots":"0-9999"},\
            {"name":"s1","url":"mysql://a@db1/shop","weight":2,"suffix":"_1","passwordEnv":"PW","passwordFile":"pw.txt",\
            "slots":"10000-16383"}],"tables":[\
            {"name":"orders","key":{"column":"user_id","type":"INTEGER","min":"0","max":"18446744073709551615"},\
            "autoId":{"column":"id","floor":7,"limit":9223372036854775807},"uniquePerShard":["email"]},\
            {"name":"countries","uniquePerShard":[]}],\
            "job":{"id":"j1","stage":"FOLLOWING","moves":[{"from":"s0","to":"s1","slots":"5461-16383"}],\
            "newShards":["s1"],"runner":"r1","fence":5},"freeze":{"slots":"5461-9999","budgetMillis":250}}""";

    @Test
    void theStoredFormIsReadAndWrittenUnchanged() {
        Topology topology = Topology.fromJson(STORED);

        assertThat(topology.toJson()).isEqualTo(STORED);
        assertThat(topology.getOwner(10_000))
                .isEqualTo(
                        new Shard("s1", "mysql://a@db1/shop", 2, "_1", "PW", "pw.txt", SlotSet.range(10_000, 16_383)));
        assertThat(topology.getTable("orders").autoId()).isEqualTo(new AutoIncrementColumn("id", 7, Long.MAX_VALUE));
        assertThat(topology.getSwitchedMoves())
                .containsExactly(new SlotMove("s0", "s1", SlotSet.range(10_000, 16_383)));
        assertThat(topology.getUnswitchedMoves()).containsExactly(new SlotMove("s0", "s1", topology.getFrozenSlots()));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            "format":1  | "format":99 | Upgrade ringshift
            0-9999      | 0-9998      | exactly one owner
            0-9999      | 1-10000     | exactly one owner
            "home":"s0" | "home":"s9" | must be the home shard
            "epoch":9   | "epoch":"9" | 'epoch' is missing
            INTEGER     | FLOAT       | cannot be read
            """)
    void rejectsCorruptOrNewerFormat(String from, String to, String expected) {
        assertThatThrownBy(() -> Topology.fromJson(STORED.replace(from, to)))
                .isInstanceOf(RingshiftException.class)
                .hasMessageContaining(expected);
    }

    @Test
    void reversingNameSwapsRestoresTopology() {
        List<String> names = List.of("a", "b", "c", "d");
        Topology first = Topology.fromJson(STORED)
                .next(draft -> names.forEach(name -> draft.put(new TableRule(name, null, null, List.of(name)))));
        Random random = new Random(1);
        Deque<List<String>> swaps = new ArrayDeque<>();
        Topology topology = first;
        for (int i = 0; i < 30; i++) {
            int index = random.nextInt(4);
            List<String> pair = List.of(names.get(index), names.get((index + 1 + random.nextInt(3)) % 4));
            swaps.push(pair);
            topology = Topology.fromJson(topology.next(draft -> draft.swapNames(pair.get(0), pair.get(1)))
                    .toJson());
            for (String name : names) {
                String origin = topology.getTable(name).uniquePerShard().get(0);
                assertThat(topology.getOwner(10_000).getPhysicalName(name)).isEqualTo(origin + "_1");
                assertThat(topology.getTable(name).getIdTag()).isEqualTo("table." + origin);
            }
        }
        Topology last = topology.next(draft -> swaps.forEach(pair -> draft.swapNames(pair.get(0), pair.get(1))));

        assertThat(last.getAllTables()).isEqualTo(first.getAllTables());
        assertThat(last.getShards()).isEqualTo(first.getShards());
        assertThat(last.toJson()).startsWith("{\"format\":1,");
    }

    @Test
    void onlyAMoveChangesTheLayoutEpoch() {
        Topology unsplit =
                Topology.initial().next(draft -> draft.put(Shard.of("a", "", 1)).put(Shard.of("b", "", 1)));
        Topology split = unsplit.next(draft -> draft.apply(new SlotMove("a", "b", SlotSet.of(3))));

        assertThat(unsplit.isSplit()).isFalse();
        assertThat(unsplit.getOwner(3).name()).isEqualTo("a");
        assertThat(split.isSplit()).isTrue();
        assertThat(split.getOwner(3).name()).isEqualTo("b");
        assertThat(split.next(draft -> {}).getLayoutEpoch()).isEqualTo(split.getEpoch());
    }
}
