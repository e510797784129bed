package io.ringshift.idgen;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.SharedServers;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class SlottedIdsTest {
    private final RingStore store =
            RingStore.connect(SharedServers.zooKeeper().connectString(), SharedServers.uniqueName("ids"));
    private final IdTags tags = new IdTags(store, tag -> true);

    @BeforeEach
    void trustZooKeeper() {
        new ZooKeeperTrust(store).setGranted(true);
    }

    @AfterEach
    void close() {
        store.close();
    }

    @Test
    void idsEncodeSlotAndIncreaseAcrossSlots() {
        tags.createSlotted("t", 1, 100);
        Random random = new Random(1);
        try (SlottedIds ids = tags.openSlotted("t")) {
            long last = ids.nextForKey(42);
            assertThat(last).isEqualTo(16_384 + 14_337);
            for (int i = 0; i < 1000; i++) {
                long key = random.nextLong();
                long id = ids.nextForKey(key);
                assertThat(SlottedIds.slotOf(id)).isEqualTo(KeyType.INTEGER.slotOf(Long.toString(key)));
                assertThat(id).isGreaterThan(last);
                last = id;
            }
            assertThatThrownBy(() -> ids.nextInSlot(16_384)).hasMessageContaining("from 0 to 16383");
            assertThatThrownBy(() -> ids.nextInSlot(-1)).hasMessageContaining("from 0 to 16383");
        }
        assertThat(tags.get("t").ceiling()).isEqualTo(100_000_000_000L);
    }

    @Test
    void floorIsAnIdAndAppliesToEverySlot() {
        assertThat(tags.openSlottedColumn("table.a", 0).nextInSlot(0)).isEqualTo(16_384);
        assertThat(tags.openSlottedColumn("table.b", 32_768).nextInSlot(0)).isEqualTo(32_768);
        try (SlottedIds ids = tags.openSlottedColumn("table.c", 32_769)) {
            assertThat(ids.nextInSlot(0)).isEqualTo(49_152);
            ids.skipPast(1L << 40);
            assertThat(ids.nextInSlot(0)).isEqualTo((1L << 40) + 16_384);
        }
        tags.advance("table.c", (1L << 50) + 1);
        assertThat(tags.openSlotted("table.c", 1).nextInSlot(0)).isEqualTo((1L << 50) + 16_384);
    }

    @Test
    void stopsAtLongMaxValue() {
        tags.createSlotted("t", Long.MAX_VALUE - 16_383, 10);
        SlottedIds ids = tags.openSlotted("t");
        assertThat(ids.nextInSlot(16_383)).isEqualTo(Long.MAX_VALUE);
        assertThatThrownBy(() -> ids.nextInSlot(0)).hasMessageContaining("limit of " + Long.MAX_VALUE);
        assertThatThrownBy(() -> tags.advance("t", Long.MAX_VALUE)).hasMessageContaining("cannot advance");
        assertThatThrownBy(() -> tags.openSlottedColumn("table.t", Long.MAX_VALUE))
                .hasMessageContaining("no IDs left");
    }

    @Test
    void aTagKeepsItsType() {
        tags.createSlotted("t", 1, 10_000);
        assertThat(tags.get("t").ceiling()).isEqualTo((1L << 49) / 1000);
        assertThatThrownBy(() -> tags.open("t")).hasMessageContaining("type slotted, not segment");
        assertThatThrownBy(() -> tags.openSnowflake("t")).hasMessageContaining("type slotted, not snowflake");
        assertThatThrownBy(() -> tags.create("t", 1, 10_000, 5)).hasMessageContaining("exists with the type slotted");
    }
}
