package io.ringshift.migrator.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Test;

class SimulationTest {
    private static final long FIRST_SEED = Long.getLong("seed", 1);
    private static final long SEEDS = Long.getLong("seeds", 100);

    @Test
    void invariantsHoldUnderEverySchedule() {
        SimulationBatch runs = new SimulationBatch(FIRST_SEED, SEEDS);

        System.out.println(runs.counts);
        assertThat(runs.failure).as(() -> String.join("\n", runs.trace)).isNull();
        if (SEEDS >= 100) {
            assertThat(runs.counts).as("the events that the runs covered").containsKeys(SimulationCounter.values());
        }
    }

    @Test
    void sameSeedProducesSameTrace() {
        for (long seed = 1; seed <= 5; seed++) {
            assertThat(new SimulationBatch(seed, 1).trace)
                    .isEqualTo(new SimulationBatch(seed, 1).trace)
                    .isNotEqualTo(new SimulationBatch(-seed, 1).trace);
        }
    }

    @Test
    void everyRulePatternMatchesSource() throws IOException {
        for (Rule rule : Rule.values()) {
            assertThat(rule.getSourceWithoutRule()).isNotEqualTo(Files.readString(rule.getSourceFile()));
        }
    }
}
