package io.ringshift.shell.commands;

import com.google.common.base.Strings;
import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.Progress;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.Topology;
import io.ringshift.shell.output.StderrPrinter;
import io.ringshift.shell.output.TextFormatter;
import io.ringshift.shell.render.RingRenderer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;

/**
 * Live terminal view of a rebalance: the ring, the current step and its progress. Non-terminal output gets only the
 * progress line.
 */
final class RebalanceProgressView implements JobListener {
    private static final List<String> STEPS = List.of("check", "copy", "index", "follow", "verify", "switch", "clean");
    private static final int BAR_WIDTH = 32;

    private final StderrPrinter messages;
    private final RingStore store;
    private CompletableFuture<?> topologyRead = CompletableFuture.completedFuture(true);
    private volatile List<String> ringLines = List.of();

    RebalanceProgressView(StderrPrinter messages, RingStore store) {
        this.messages = messages;
        this.store = store;
    }

    @Override
    public void onProgress(Progress progress) {
        messages.showProgress(progress.step(), ProgressLine.formatLine(progress), () -> renderView(progress));
    }

    @Override
    public void onNotice(String message) {
        messages.printMessage(message);
    }

    private synchronized List<String> renderView(Progress progress) {
        // The rebalance blocks on its listener, so the topology is read asynchronously, and the ring is one frame
        // behind.
        if (topologyRead.isDone()) {
            topologyRead = CompletableFuture.runAsync(() -> ringLines = renderRing(store.read()));
        }
        List<String> lines = new ArrayList<>(ringLines);
        if (STEPS.contains(progress.step())) {
            lines.add(STEPS.stream()
                    .map(step -> step.equals(progress.step()) ? "[" + step + "]" : step)
                    .collect(Collectors.joining(" > ")));
        }
        if (progress.expectedRows() > 0) {
            lines.add("["
                    + Strings.padEnd(
                            TextFormatter.formatBar(ProgressLine.getPercent(progress) / 100.0, BAR_WIDTH),
                            BAR_WIDTH,
                            '-')
                    + "]");
        }
        lines.add(ProgressLine.formatMetrics(progress));
        if (progress.waitReason() != null) {
            lines.add("waiting: " + progress.waitReason());
        }
        return lines;
    }

    private static List<String> renderRing(Topology topology) {
        RebalanceJob job = topology.getJob();
        if (job == null) {
            return List.of();
        }
        return List.of(
                RingRenderer.renderInProgress(topology),
                RingRenderer.renderLegend(topology.getShards()),
                TextFormatter.formatNumber(SlotMove.collectSlots(topology.getSwitchedMoves())
                                .size()) + " of "
                        + TextFormatter.formatCount(job.getSlots().size(), "slot") + " switched; "
                        + RingRenderer.MOVING_SYMBOL
                        + " marks the others");
    }
}
