package io.ringshift.ring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SimulationTest {
    @ParameterizedTest
    @CsvSource({"3, 4, 0.25, 0.75", "4, 3, 0.25, 0.75", "1, 3, 0.667, 0.667", "5, 5, 0, 0"})
    void slotSchemeMovesMinimumAndStaysBalanced(int from, int to, double expectedMinimum, double expectedForModulo) {
        List<ShardingSchemeComparison.SchemeResult> outcomes = ShardingSchemeComparison.run(from, to);

        assertThat(outcomes)
                .extracting(ShardingSchemeComparison.SchemeResult::scheme)
                .containsExactly("ringshift", "modulo", "virtual nodes");
        assertThat(ShardingSchemeComparison.computeMinMovedFraction(from, to))
                .isCloseTo(expectedMinimum, within(0.001));
        assertThat(outcomes.get(0).moved()).isCloseTo(expectedMinimum, within(0.005));
        assertThat(outcomes.get(0).skew())
                .isLessThan(0.01)
                .isLessThan(outcomes.get(2).skew());
        assertThat(outcomes.get(1).moved()).isCloseTo(expectedForModulo, within(0.001));
    }

    @ParameterizedTest
    @CsvSource({"0, 3", "3, 2049"})
    void rejectsOutOfRangeShardCount(int from, int to) {
        assertThatThrownBy(() -> ShardingSchemeComparison.run(from, to)).hasMessageContaining("1 to 2048");
    }
}
