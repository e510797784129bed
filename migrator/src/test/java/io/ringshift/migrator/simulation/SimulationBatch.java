package io.ringshift.migrator.simulation;

import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/** Runs consecutive seeds, up to the first that violates an invariant. */
final class SimulationBatch {
    final Map<SimulationCounter, Long> counts = new EnumMap<>(SimulationCounter.class);
    /** The seed and the invariant that it violated, or null. */
    String failure;

    List<String> trace;

    SimulationBatch(long firstSeed, long seedCount) {
        for (long seed = firstSeed; seed < firstSeed + seedCount && failure == null; seed++) {
            SimulatedCluster cluster = new SimulatedCluster(seed);
            String prefix = "seed " + seed + ": ";
            failure = cluster.run().map(violation -> prefix + violation).orElse(null);
            trace = cluster.scheduler.getTrace();
            cluster.counts.forEach((counter, count) -> counts.merge(counter, count, Long::sum));
        }
    }

    /** Runs seeds from 1 up to the argument, and prints the failure if there is one. */
    public static void main(String[] arguments) {
        String failure = new SimulationBatch(1, Long.parseLong(arguments[0])).failure;
        System.out.println(failure == null ? "no failure" : failure);
    }
}
