package io.ringshift.shell.render;

import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import io.ringshift.shell.output.TerminalCapabilities;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Renders the ring as a line of text starting at slot 0. Each cell shows the symbol of the shard that owns most of its
 * slots.
 */
public final class RingRenderer {
    /** Symbol for slots whose cutover is pending. */
    public static final char MOVING_SYMBOL = '.';

    private static final int MAX_CELLS = 64;
    private static final int MIN_CELLS = 16;
    private static final int LABEL_WIDTH = "slot 0 [] 16383".length();
    private static final String SYMBOLS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

    private RingRenderer() {}

    public static char getSymbol(int shardIndex) {
        return shardIndex < SYMBOLS.length() ? SYMBOLS.charAt(shardIndex) : '*';
    }

    public static String renderLegend(List<Shard> shards) {
        return IntStream.range(0, shards.size())
                .mapToObj(i -> getSymbol(i) + " " + shards.get(i).name())
                .collect(Collectors.joining("  "));
    }

    public static String of(Topology topology) {
        return addSlotLabels(renderCells(getSlotsByShard(topology), SlotSet.NONE, computeCellCount()));
    }

    /** Renders a rebalance in progress at full width, for a redrawn view that the terminal clips. */
    public static String renderInProgress(Topology topology) {
        return addSlotLabels(renderCells(
                getSlotsByShard(topology), SlotMove.collectSlots(topology.getUnswitchedMoves()), MAX_CELLS));
    }

    /** Renders the ring before and after {@code diff}, on two lines. */
    public static String of(RingDiff diff) {
        int cells = computeCellCount();
        return "before " + renderCells(diff.getSlotsBefore(), SlotSet.NONE, cells) + "\nafter  "
                + renderCells(diff.getSlotsAfter(), SlotSet.NONE, cells);
    }

    private static List<SlotSet> getSlotsByShard(Topology topology) {
        return topology.getShards().stream().map(Shard::slots).toList();
    }

    private static String addSlotLabels(String cells) {
        return "slot 0 " + cells + " " + (SlotHash.COUNT - 1);
    }

    private static int computeCellCount() {
        return Integer.highestOneBit(
                Math.max(MIN_CELLS, Math.min(MAX_CELLS, TerminalCapabilities.getColumnCount() - LABEL_WIDTH)));
    }

    private static String renderCells(List<SlotSet> slotsByShard, SlotSet moving, int cellCount) {
        int[][] ownedSlotCounts = new int[cellCount][slotsByShard.size()];
        int[] movingSlotCounts = new int[cellCount];
        int slotsPerCell = SlotHash.COUNT / cellCount;
        IntStream.range(0, slotsByShard.size())
                .forEach(shard -> slotsByShard.get(shard).stream()
                        .forEach(slot -> ownedSlotCounts[slot / slotsPerCell][shard]++));
        moving.stream().forEach(slot -> movingSlotCounts[slot / slotsPerCell]++);
        StringBuilder cells = new StringBuilder("[");
        for (int cell = 0; cell < cellCount; cell++) {
            int majorityShard = 0;
            for (int shard = 1; shard < slotsByShard.size(); shard++) {
                majorityShard =
                        ownedSlotCounts[cell][shard] > ownedSlotCounts[cell][majorityShard] ? shard : majorityShard;
            }
            cells.append(2 * movingSlotCounts[cell] >= slotsPerCell ? MOVING_SYMBOL : getSymbol(majorityShard));
        }
        return cells.append(']').toString();
    }
}
