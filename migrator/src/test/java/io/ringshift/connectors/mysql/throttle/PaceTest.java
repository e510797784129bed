package io.ringshift.connectors.mysql.throttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import java.util.function.DoubleUnaryOperator;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class PaceTest {
    private static final double TICK_SECONDS = 0.25;

    private record Outcome(double keptFraction, double workTime) {}

    /**
     * Simulates an application that runs {@code baselineRate} statements per second while the job is paused, and
     * {@code busyShare} of that while it runs.
     */
    private static Outcome simulate(double seconds, DoubleUnaryOperator baselineRate, double busyShare, long seed) {
        Random random = new Random(seed);
        DutyCycleController controller = new DutyCycleController();
        double actualStatements = 0;
        double expectedStatements = 0;
        double workTime = 0;
        boolean isPaused = false;
        for (double time = 0; time < seconds; time += TICK_SECONDS) {
            double baselineCount = baselineRate.applyAsDouble(time) * TICK_SECONDS;
            double count = baselineCount * (isPaused ? 1 : busyShare) * (0.9 + 0.2 * random.nextDouble());
            actualStatements += count;
            expectedStatements += baselineCount;
            workTime += isPaused ? 0 : TICK_SECONDS;
            isPaused = controller.shouldPause(count, TICK_SECONDS, isPaused, 0.8);
        }
        return new Outcome(actualStatements / expectedStatements, workTime / seconds);
    }

    @Property(tries = 50, seed = "1")
    void applicationKeepsConfiguredThroughput(
            @ForAll @IntRange(min = 20, max = 70) int busyPercent, @ForAll long seed) {
        Outcome outcome = simulate(300, time -> 5000, busyPercent / 100.0, seed);
        assertThat(outcome.keptFraction()).isBetween(0.76, 0.85);
        assertThat(outcome.workTime()).isGreaterThan(0.15 / (1 - busyPercent / 100.0));
    }

    @Test
    void neverPausesShortJobOrOnIdleServer() {
        assertThat(simulate(3, time -> 5000, 0.3, 1).workTime()).isEqualTo(1);
        assertThat(simulate(300, time -> 50, 0.3, 1).workTime()).isEqualTo(1);
    }

    @Test
    void unaffectedApplicationCausesOnlyProbePauses() {
        assertThat(simulate(300, time -> 5000, 1, 1).workTime()).isGreaterThan(0.93);
    }

    @Test
    void baselineAdaptsToLowerTraffic() {
        assertThat(simulate(300, time -> time < 30 ? 5000 : 500, 1, 1).workTime())
                .isGreaterThan(0.85);
    }
}
